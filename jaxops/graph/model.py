"""A loaded graph."""

import collections
import copy
import dataclasses
import functools
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from jaxops.core.errors import blaming, describe, first_element
from jaxops.core.flags import usual_promotion
from jaxops.core.registry import suggest
from jaxops.core.values import as_array, holds_tracer
from jaxops.graph import files, x64
from jaxops.graph.evaluation import Run
from jaxops.graph.nodes import INPUT, Node, Tensor, TensorType, needed
from jaxops.graph.parameters import as_stored, on_the_device
from jaxops.graph.schedule import Schedule, ShortcutPlanner, Step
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
        inputs: The shape and dtype of each placeholder, by name.
        params: The trainable arrays, by name. For ONNX and TensorFlow, those that the loader's
            `trainable` chose, which by default is none.
        constants: The other stored float tensors, each with the reason why it is left out.
        outputs: Those that the file names, or else the results that no op but a loss reads.
        losses: The names that the file marks as losses.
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
        self._originals = trainable.originals
        self._max_bytes, self._holds_to_shapes = max_bytes, holds_to_shapes
        self._writer, self._data_files = writer, list(data_files)
        needed(nodes, map(Tensor, range(len(nodes))))  # refuses a cycle
        self.inputs: dict[str, TensorType] = {
            node.name: node.type
            for node in nodes
            if node.op == INPUT and not (node.translate or node.is_made)
        }
        self.constants = dict(trainable.constants)
        self._trainable = {name: self._places_of(name) for name in trainable.names}
        self._required = {
            tensor: name
            for name, tensors in self._trainable.items()
            if name not in trainable.optional
            for tensor in tensors
        }
        self._not_finite: dict[int, Any] = {}  # what `save` compares with
        self.params: dict[str, Any] = {}
        for name, tensors in self._trainable.items():
            self.params[name] = on_the_device(self._stored(name))
            for tensor in filter(self._required.__contains__, tensors):
                self._release(tensor.node)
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
        """Return the pure function `f(params, feeds, key=None)`, for a dict of the named outputs.

        Any named tensor can be fed, and only what the outputs need is run. If that includes
        something unsupported, `UnsupportedOpError` is raised here; name in `feeds` any tensors
        that you will feed to get around it. Random nodes draw from the JAX `key`.

        A loop that stops on the data needs `max_steps` to have a gradient under `jit`. Running
        past that bound is a bad value.
        """
        with blaming(self._source):
            if max_steps is not None and not 0 <= operator.index(max_steps) <= MOST_STEPS:
                raise ValueError(f"max_steps must be from 0 to {MOST_STEPS}, got {max_steps}")
            names = [outputs] if isinstance(outputs, str) else outputs
            wanted = {name: self._find(name) for name in names}
            self._planned([*wanted.values()], frozenset(map(self._find, feeds)))
        return _Function(self, wanted, max_steps)

    def save(self, path: files.FilePath, params: Mapping[str, Any]) -> None:
        """Write the model in its own format, with `params` as its weights and all else as it was.

        They must have the names, shapes and dtypes of `graph.params`, and no NaN or infinity that
        the file did not have. They may hold other stored tensors too. If anything fails, a file
        that is already at `path` stays whole.
        """
        with blaming(str(files.as_path(path))):
            _require_dict(params, "params")
            if self._has_data_in(Path(path)):
                raise ValueError(f"this file holds the weights of {self._source}")
            checked = {name: self._to_be_saved(name, value) for name, value in params.items()}
            arrays = self._arrays_with(checked)
            self._require_params(
                t for t in self._required if self._nodes[t.node].name not in arrays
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

    def _find(self, name: str) -> Tensor:
        if name in self._names:
            return self._names[name]
        base, _, position = str(name).rpartition(":")
        if base in self._names and position.isdecimal():
            tensor = Tensor(self._names[base].node, int(position))
            if not tensor.position or self._nodes[tensor.node].translate:
                return tensor
        if name in self._originals:
            stored = ", ".join(repr(copy.name) for copy in self._originals[name].copies)
            raise ValueError(f"{name!r} is a weight, which the graph reads as {stored}")
        raise ValueError(f"no tensor is called {name!r}{suggest(str(name), self._names)}")

    def _unread(self) -> list[str]:
        scoring, nodes = {self._find(name).node for name in self.losses}, self._nodes
        read = {t.node for i, node in enumerate(nodes) if i not in scoring for t in node.reads}
        read |= scoring | {i for node in nodes for i in node.awaits}
        return [
            name
            for name, (i, _) in self._names.items()
            if i not in read and nodes[i].inputs and not (nodes[i].is_check or nodes[i].is_inner)
        ]

    def _places_of(self, name: str) -> list[Tensor]:
        if original := self._originals.get(name):
            return [self._names[copy.name] for copy in original.copies]
        return [self._find(name)]

    def _stored(self, name: str) -> np.ndarray:
        node = self._nodes[self._places_of(name)[0].node]
        if node.value is None:
            raise ValueError(f"{node} stores no array, so it cannot be trained")
        return self._originals[name].found_in(node.value) if name in self._originals else node.value

    def _release(self, i: int) -> None:
        value = np.asarray(self._nodes[i].value)
        with np.errstate(all="ignore"):  # a sum needs no array of flags
            if not np.isfinite(value.sum()) and not np.isfinite(value).all():
                self._not_finite[i] = value
        self._nodes[i] = dataclasses.replace(self._nodes[i], value=None)

    def _arrays_with(self, params: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Return the stored arrays, by their names in the file."""
        arrays = {n.name: n.value for n in self._nodes if n.value is not None and not n.is_made}
        given = as_stored(params, self._originals)
        return arrays | {self._nodes[self._find(name).node].name: x for name, x in given.items()}

    def _require_params(self, missing: Iterable[Tensor]) -> None:
        for tensor in missing:
            raise ValueError(f"params lacks {self._required[tensor]!r}; start from graph.params")

    def _has_data_in(self, path: Path) -> bool:
        return path.exists() and any(f.exists() and f.samefile(path) for f in self._data_files)

    def _to_be_saved(self, name: str, value: Any) -> np.ndarray:
        original = self._originals.get(name)
        place = self._places_of(name)[0] if original or name in self._trainable else None
        place = place or self._names.get(name)
        if not place or (place not in self._required and self._nodes[place.node].value is None):
            raise ValueError(f"{name!r} is not in graph.params{suggest(str(name), self.params)}")
        if holds_tracer(value):
            raise TypeError(f"{name!r} is traced; save outside jit and grad")
        node, x = self._nodes[place.node], np.asarray(as_array(name, value))
        if (x.shape, x.dtype) != (declared := original.type if original else node.type):
            raise ValueError(f"{name!r} is {describe(x)}, but the model stores {declared}")
        if (is_new := ~np.isfinite(x)).any():
            if (old := self._not_finite.get(place.node, node.value)) is not None:
                old = original.found_in(old) if original else old
                is_new &= (x != old) & ~(np.isnan(x) & np.isnan(old))
            if found := first_element(repr(name), x, is_new):
                raise ValueError(f"{found}, which it was not in the file; nothing was saved")
        return x

    def _given(self, arrays: Mapping[str, Any], role: str) -> dict[Tensor, Any]:
        _require_dict(arrays, role)
        given = {}
        for name, value in as_stored(arrays, self._originals).items():
            try:
                tensor = self._find(name)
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
    graph._require_params(tensor for tensor in graph._required if tensor.node in steps)
    nodes = (step.node for step in steps.values())
    if unfed := [node for node in nodes if node.op == INPUT and not node.translate]:
        raise ValueError(f"feeds lacks {', '.join(f'{n.name!r} ({n.type})' for n in unfed)}")
    return plan


def _require_dict(arrays: Any, role: str) -> None:
    if not isinstance(arrays, Mapping):
        raise TypeError(f"{role} must be a dict of arrays by name, got {type(arrays).__name__}")
