"""A loaded graph."""

import collections
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import jax.numpy as jnp

from jaxops.core.errors import blaming
from jaxops.core.flags import usual_promotion
from jaxops.core.registry import suggest
from jaxops.graph import evaluation
from jaxops.graph.nodes import INPUT, Node, Tensor, TensorType, Translation, needed
from jaxops.graph.support import UnsupportedOpError, missing_from, translated


class Graph:
    """A model from `load_samediff` or `load_graphdef`. `function` makes it a JAX function.

    Attributes:
        inputs: The shape and dtype of each placeholder, by name.
        params: The trainable arrays, by name.
        outputs: The likely outputs: results that no other op, apart from a loss, reads.
        losses: The names that the file marks as losses.
    """

    def __init__(
        self,
        source: str,
        nodes: Sequence[Node],
        names: Mapping[str, Tensor],
        *,
        trainable: Iterable[str],
        losses: Iterable[str],
        max_bytes: int,
        holds_to_shapes: bool,
    ) -> None:
        self._source, self._nodes, self._names = source, nodes, dict(names)
        self._max_bytes, self._holds_to_shapes = max_bytes, holds_to_shapes
        needed(nodes, map(Tensor, range(len(nodes))), ())  # refuses a cycle
        self.inputs: dict[str, TensorType] = {
            node.name: node.type for node in nodes if not node.translate and node.op == INPUT
        }
        self._trainable = {name: self._find(name) for name in trainable}
        self.params: dict[str, Any] = {name: self._stored(name) for name in self._trainable}
        self.losses = list(losses)
        scoring = {self._find(name).node for name in self.losses}
        read = {t.node for i, node in enumerate(nodes) if i not in scoring for t in node.inputs}
        read |= scoring | {i for node in nodes for i in node.after}
        self.outputs = [
            name
            for name, (i, _) in names.items()
            if i not in read and nodes[i].inputs and not nodes[i].is_check
        ]

    @property
    def op_counts(self) -> dict[str, int]:
        """How many nodes there are of each op, the commonest first."""
        return dict(collections.Counter(n.op for n in self._nodes if n.translate).most_common())

    @property
    def unsupported(self) -> list[str]:
        """All that the graph uses and jaxops lacks. Only what an output needs is an obstacle."""
        return missing_from(self._nodes, map(translated, self._nodes))

    def function(
        self, outputs: str | Iterable[str], *, feeds: Iterable[str] = ()
    ) -> Callable[..., dict[str, Any]]:
        """Return the pure function `f(params, feeds, key=None)`, for a dict of the named outputs.

        Any named tensor can be fed, and only what the outputs need is run. If that includes
        something unsupported, `UnsupportedOpError` is raised here; name in `feeds` any tensors
        that you will feed to get around it. Random nodes draw from the JAX `key`.
        """
        with blaming(self._source):
            wanted = {
                name: self._find(name)
                for name in ([outputs] if isinstance(outputs, str) else outputs)
            }
            self._plan(wanted.values(), {self._find(name) for name in feeds})

        def graph_function(
            params: Mapping[str, Any], feeds: Mapping[str, Any], key: Any = None
        ) -> dict[str, Any]:
            with blaming(self._source), usual_promotion():
                given = self._given(params, "params") | self._given(feeds, "feeds")
                steps = self._plan(wanted.values(), given)
                for name, tensor in self._trainable.items():
                    if tensor.node in steps:
                        raise ValueError(f"params lacks {name!r}; start from graph.params")
                results = evaluation.run(
                    self._nodes, steps, given, [*wanted.values()], self._max_bytes, key
                )
                return dict(zip(wanted, results, strict=True))

        return graph_function

    def __repr__(self) -> str:
        def brief(names: Sequence[str]) -> str:
            return f"[{', '.join(names[:4])}{', ...' * (len(names) > 4)}]"

        inputs = [f"{name}: {declared}" for name, declared in self.inputs.items()]
        size = sum(x.size for x in self.params.values())
        return (
            f"<Graph {self._source!r}: {sum(self.op_counts.values())} ops, {size:,} parameters,"
            f" inputs {brief(inputs)}, outputs {brief(self.outputs)}, losses {brief(self.losses)}>"
        )

    def _find(self, name: str) -> Tensor:
        if name in self._names:
            return self._names[name]
        base, _, position = str(name).rpartition(":")
        if base in self._names and position.isdecimal():
            tensor = Tensor(self._names[base].node, int(position))
            if not tensor.position or self._nodes[tensor.node].translate:
                return tensor
        raise ValueError(f"no tensor is called {name!r}{suggest(str(name), self._names)}")

    def _stored(self, name: str) -> Any:
        node = self._nodes[self._trainable[name].node]
        if node.value is None:
            raise ValueError(f"{node} stores no array, so it cannot be trained")
        # A 64-bit array stays on the host while JAX would narrow it.
        return node.value if evaluation.is_narrowed(node.value.dtype) else jnp.asarray(node.value)

    def _given(self, arrays: Mapping[str, Any], role: str) -> dict[Tensor, Any]:
        if not isinstance(arrays, Mapping):
            raise TypeError(f"{role} must be a dict of arrays by name, got {type(arrays).__name__}")
        given = {}
        for name, value in arrays.items():
            if (tensor := self._find(name)) in given:
                raise ValueError(f"{role} names {name!r} twice")
            node = self._nodes[tensor.node]
            shape, dtype = TensorType(None, None) if tensor.position else node.type
            checked = self._holds_to_shapes or role == "params"
            given[tensor] = evaluation.fitted(
                name, value, TensorType(shape if checked else None, dtype)
            )
        return given

    def _plan(self, wanted: Iterable[Tensor], given: Any) -> dict[int, Translation]:
        """Return the translation of each node that has to run, in order."""
        order = needed(self._nodes, wanted, given)
        nodes = [self._nodes[i] for i in order]
        translations = [translated(node) for node in nodes]
        if missing := missing_from(nodes, translations):
            raise UnsupportedOpError(
                "\n  ".join([f"{self._source} needs what jaxops lacks:", *missing])
            )
        return dict(zip(order, translations, strict=True))
