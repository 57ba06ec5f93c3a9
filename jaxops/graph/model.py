"""A loaded graph."""

import collections
import copy
import functools
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from jaxops.core.errors import blaming
from jaxops.core.flags import usual_promotion
from jaxops.graph import files, x64
from jaxops.graph.evaluation import Run
from jaxops.graph.nodes import INPUT, Node, Tensor, TensorType, needed
from jaxops.graph.parameters import as_stored
from jaxops.graph.schedule import Schedule, ShortcutPlanner, Step
from jaxops.graph.stored import Stored
from jaxops.graph.support import UnsupportedOpError, missing_from, translated
from jaxops.graph.tensors import TensorInfo, described
from jaxops.graph.traced_body import MOST_STEPS
from jaxops.graph.weights import Choice

# Writes the model to a path, given every stored array by name.
Writer: TypeAlias = Callable[[Path, Mapping[str, np.ndarray]], None]


class Graph:
    """A model from `load_onnx`, `load_graphdef` or `load_samediff`.

    `function` makes it a JAX function, and `save` writes it back with new weights.

    Attributes:
        inputs: The shape and dtype of each input, by name.
        params: The trainable arrays, by name. For ONNX and TensorFlow, they are those that the
            loader's `trainable` chose, which by default is none.
        constants: The other stored float tensors, each with the reason why it is left out.
        outputs: The outputs that the file names, or else the results that no op but a loss reads.
        losses: The names that the file marks as losses.

    Examples:
        >>> graph = jo.load_samediff("notebooks/digits.fb")
        >>> graph.function("out")(graph.params, {"in": jnp.ones((3, 64))})["out"].shape
        (3, 10)
    """

    def __init__(
        self,
        source: str,
        nodes: list[Node],
        names: Mapping[str, Tensor],
        *,
        trainable: Choice,
        writer: Writer,
        max_bytes: int,
        data_files: Iterable[Path] = (),
        outputs: Iterable[str] | None = None,
        losses: Iterable[str] = (),
        holds_to_shapes: bool = True,
    ) -> None:
        """It takes `nodes` over, so as to let go of each weight once `params` has it."""
        self._source, self._nodes, self._names = source, nodes, dict(names)
        self._max_bytes, self._holds_to_shapes = max_bytes, holds_to_shapes
        self._writer, self._data_files = writer, list(data_files)
        needed(nodes, map(Tensor, range(len(nodes))))  # refuses a cycle
        self.inputs: dict[str, TensorType] = {
            node.name: node.type
            for node in nodes
            if node.op == INPUT and not (node.translate or node.is_made)
        }
        self.constants = dict(trainable.constants)
        self._stored = Stored(nodes, self._names, trainable)
        self.params = self._stored.take_params()
        self.losses = list(losses)
        self.outputs = self._unread() if outputs is None else list(outputs)

    @property
    def op_counts(self) -> dict[str, int]:
        """How many nodes there are of each op, the commonest first."""
        ops = (node.op for node in self._nodes if node.translate and not node.is_made)
        return dict(collections.Counter(ops).most_common())

    @functools.cached_property
    def tensors(self) -> dict[str, TensorInfo]:
        """The `op`, `shape`, `dtype` and `module` of each tensor, by name and in the file's order.

        Any of them can be an output or be fed. A size that depends on the inputs' is `None`.
        """
        return described(self._nodes, self._names, self._declared(), self._max_bytes)

    @property
    def unsupported(self) -> list[str]:
        """All that the graph uses and jaxops lacks. Only what an output needs is an obstacle."""
        nodes = [n for n in self._nodes if not (n.is_made and (n.is_inner or n.op == INPUT))]
        return missing_from(nodes, map(translated, nodes))

    def function(
        self,
        outputs: str | Iterable[str],
        *,
        feeds: Iterable[str] = (),
        max_steps: int | None = None,
    ) -> Callable[..., dict[str, Any]]:
        """Return the model as a pure JAX function, which runs only what the outputs need.

        Args:
            outputs: The name of a tensor, or a list of names.
            feeds: The names of any tensors, besides the inputs, that you will feed. Use it to get
                around a node that is unsupported.
            max_steps: A bound on any loop that stops on the data, which it needs to have a gradient
                under `jit`. Running past the bound is an error or, under `jit`, gives NaN in
                floats.

        Returns:
            The function `f(params, feeds, key=None)`. It takes two dicts of arrays by name, and
            returns a dict of the outputs. Random nodes draw from the JAX `key`.

        Raises:
            UnsupportedOpError: If the outputs need something that jaxops lacks.
            ValueError: If no tensor has one of the names.
        """
        with blaming(self._source):
            if max_steps is not None and not 0 <= operator.index(max_steps) <= MOST_STEPS:
                raise ValueError(f"max_steps must be from 0 to {MOST_STEPS}, got {max_steps}")
            names = [outputs] if isinstance(outputs, str) else outputs
            wanted = {name: self._stored.find(name) for name in names}
            self._planned([*wanted.values()], frozenset(map(self._stored.find, feeds)))
        return _Function(self, wanted, max_steps)

    def save(self, path: files.FilePath, params: Mapping[str, Any]) -> None:
        """Write the model in its own format, with new weights and all else as it was.

        Args:
            path: The file to write. If anything fails, a file that is already there stays whole.
            params: Arrays with the names, shapes and dtypes of `graph.params`. They may include
                other stored tensors too.

        Raises:
            ValueError: If `params` does not match, or holds a NaN or an infinity that the file did
                not.
            TypeError: If an array is traced.
            OSError: If the file cannot be written.
        """
        with blaming(str(files.as_path(path))):
            _require_dict(params, "params")
            if self._has_data_in(Path(path)):
                raise ValueError(f"this file holds the weights of {self._source}")
            checked = {
                name: self._stored.to_be_saved(name, value) for name, value in params.items()
            }
            arrays = self._stored.arrays_with(checked)
            self._stored.require_params(
                t for t in self._stored.required if self._nodes[t.node].name not in arrays
            )
            self._writer(Path(path), arrays)

    def __repr__(self) -> str:
        def brief(names: Sequence[str]) -> str:
            return f"[{', '.join(names[:4])}{', ...' * (len(names) > 4)}]"

        inputs = [f"{name}: {declared}" for name, declared in self.inputs.items()]
        size = sum(x.size for x in self.params.values())
        return (
            f"<Graph {self._source!r}: {sum(self.op_counts.values())} ops, {size:,} parameters,"
            f" inputs {brief(inputs)}, outputs {brief(self.outputs)}, losses {brief(self.losses)}>"
        )

    def _declared(self) -> Mapping[str, TensorInfo]:
        return {}

    def _unread(self) -> list[str]:
        scoring, nodes = {self._stored.find(name).node for name in self.losses}, self._nodes
        read = {t.node for i, node in enumerate(nodes) if i not in scoring for t in node.reads}
        read |= scoring | {i for node in nodes for i in node.awaits}
        return [
            name
            for name, (i, _) in self._names.items()
            if i not in read and nodes[i].inputs and not (nodes[i].is_check or nodes[i].is_inner)
        ]

    def _has_data_in(self, path: Path) -> bool:
        return path.exists() and any(f.exists() and f.samefile(path) for f in self._data_files)

    def _given(self, arrays: Mapping[str, Any], role: str) -> dict[Tensor, Any]:
        _require_dict(arrays, role)
        given = {}
        for name, value in as_stored(arrays, self._stored.originals).items():
            try:
                tensor = self._stored.find(name)
            except ValueError as error:
                error.add_note(f"The model's inputs are {', '.join(self.inputs) or 'none'}.")
                raise
            if tensor in given:
                raise ValueError(f"{role} names {name!r} twice")
            node = self._nodes[tensor.node]
            shape, dtype = TensorType(None, None) if tensor.position else node.type
            checked = self._holds_to_shapes or role == "params"
            given[tensor] = x64.fitted(name, value, TensorType(shape if checked else None, dtype))
        return given

    def _planned(
        self, wanted: list[Tensor], given: frozenset[Tensor]
    ) -> tuple[Schedule, dict[int, Step]]:
        planner = ShortcutPlanner(self._nodes, given)
        plan, steps = planner.plan(wanted), (planner.steps | planner.plain.steps).values()
        if missing := missing_from((s.node for s in steps), (s.translation for s in steps)):
            raise UnsupportedOpError(
                "\n  ".join([f"{self._source} needs what jaxops lacks:", *missing])
            )
        for step in (planner.steps[i] for i, _ in plan.readers.keys() - given):
            if step.node.is_gate:
                raise UnsupportedOpError(
                    f"{self._source}: an output lies in a loop or a conditional, past {step.node}"
                )
        return plan, planner.steps


class _Function:
    """What `Graph.function` returns. Unlike a closure, it can be pickled."""

    __name__ = "graph_function"

    def __init__(self, graph: Graph, wanted: dict[str, Tensor], max_steps: int | None) -> None:
        self._graph, self._wanted, self._max_steps = graph, wanted, max_steps
        self._plan_for = functools.lru_cache(maxsize=8)(functools.partial(_plan, graph, wanted))

    def __call__(
        self, params: Mapping[str, Any], feeds: Mapping[str, Any], key: Any = None
    ) -> dict[str, Any]:
        graph = self._graph
        with blaming(graph._source), usual_promotion():
            given = graph._given(params, "params") | graph._given(feeds, "feeds")
            run = Run(graph._nodes, given, graph._max_bytes, self._max_steps, key)
            results = run.outputs(self._plan_for(frozenset(given)))
            return dict(zip(self._wanted, results, strict=True))

    def __reduce__(self) -> tuple[Any, ...]:
        graph = copy.copy(self._graph)
        del graph.params, graph._writer  # a call needs neither
        return _Function, (graph, self._wanted, self._max_steps)


def _plan(graph: Graph, wanted: Mapping[str, Tensor], given: frozenset[Tensor]) -> Schedule:
    plan, steps = graph._planned([*wanted.values()], given)
    graph._stored.require_params(
        tensor for tensor in graph._stored.required if tensor.node in steps
    )
    nodes = (step.node for step in steps.values())
    if unfed := [node for node in nodes if node.op == INPUT and not node.translate]:
        raise ValueError(f"feeds lacks {', '.join(f'{n.name!r} ({n.type})' for n in unfed)}")
    return plan


def _require_dict(arrays: Any, role: str) -> None:
    if not isinstance(arrays, Mapping):
        raise TypeError(f"{role} must be a dict of arrays by name, got {type(arrays).__name__}")
