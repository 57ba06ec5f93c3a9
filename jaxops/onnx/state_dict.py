"""Finding a PyTorch module's parameters in the tensors that an exporter made of them."""

import collections
import itertools
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from jaxops.core.types import Shape
from jaxops.graph import tables
from jaxops.graph.nodes import TensorType
from jaxops.graph.parameters import Copy, Parameter, is_transpose
from jaxops.onnx.pytorch_notes import Export, module_of

# A tensor is named after the PyTorch op that gave it, or else numbered.
_NUMBERED = re.compile(r"val_\d+|onnx::\w+_\d+")
_UNNAMED = "unnamed/"
_RESULT = re.compile(r"(add|cat|embedding|expand|mul|repeat|slice|unsqueeze|view)(_\d+)?")
_FUSED = re.compile(r"Attention_\d+_qkv_(weight|bias)")
_TRANSPOSE = re.compile(r"(t|numpy_t|m_t|transpose|permute)(_\d+)?")
_EXPANSION = re.compile(r"(expand|expand_as|repeat)(_\d+)?")
_PRODUCTS = "MatMul", "FusedMatMul", "Gemm", "FusedGemm"
_BIAS_PLACES = dict(Add=(0, 1), BiasGelu=(0, 1), FastGelu=(1,), SkipLayerNormalization=(4,))


def is_nameless(name: str) -> bool:
    """Say whether a tool made the name up."""
    name = str(name).removeprefix(_UNNAMED)
    return any(pattern.fullmatch(name) for pattern in (_NUMBERED, _RESULT, _FUSED))


def originals_in(
    model: Any, export: Export, floats: Mapping[str, np.ndarray]
) -> dict[str, Parameter]:
    """Return the parameters that are not simply one stored tensor, by their author's names."""
    graph = model.graph
    names = [t.name for t in graph.initializer if isinstance(t.name, str) and t.name in floats]
    stored = {name: floats[name] for name in names}
    kernels, found = _kernels(graph, stored), _Found(graph, stored)
    if export.folded:
        for name in filter(export.sources_of, stored):
            _unfold(name, stored[name], export, name in kernels, found)
    elif not export.targets:
        for name, weight in dict([*_named_by_layers(graph, kernels), *_tied(stored)]).items():
            found.enter(weight, name, stored[name].shape[::-1], is_transposed=True)
        for name in _beside_the_data(graph, stored) if model.producer_name == "pytorch" else ():
            if (shape := _less_its_repeats(stored[name], False)) != stored[name].shape:
                found.enter(f"{_UNNAMED}{name}", name, shape)
    return found.parameters


class _Found:
    def __init__(self, graph: Any, stored: Mapping[str, np.ndarray]) -> None:
        self._stored, self.parameters = stored, dict[str, Parameter]()
        self._taken = {name for node in graph.node for name in node.output}
        self._taken |= {each.name for each in [*graph.input, *graph.initializer]}

    def enter(self, weight: str, name: str, shape: Shape, is_transposed: bool = False) -> bool:
        """Enter a copy of a weight, unless an earlier one differs: they may have trained apart."""
        x, first = self._stored[name], self.parameters.get(weight)
        if not first and weight in self._taken:
            if weight not in self._stored:
                return False
            first = _as_it_is(weight, self._stored[weight])
        if first:
            values = first.found_in(self._stored[first.copies[0].name])
            if not (is_transpose(values, x) if is_transposed else _repeats(x, values)):
                return False
        first = first or Parameter(TensorType(shape, x.dtype), ())
        copies = *first.copies, Copy(name, x.shape, is_transposed)
        self.parameters[weight] = first._replace(copies=copies)
        return True


def _unfold(name: str, x: np.ndarray, export: Export, is_a_kernel: bool, found: _Found) -> None:
    """A transpose or an expansion is undone. Any other result is named after its parameters."""
    sources, steps = export.sources_of(name), export.folded[name]
    is_transposed = _TRANSPOSE.fullmatch(name) or (is_a_kernel and _NUMBERED.fullmatch(name))
    is_a_matrix = len(steps) == 1 and x.ndim == 2
    if is_transposed and is_a_matrix and found.enter(sources[0], name, x.shape[::-1], True):
        return
    shape = _less_its_repeats(x, is_expanded := bool(_EXPANSION.fullmatch(name)))
    is_whole = is_expanded and sum(not _NUMBERED.fullmatch(step) for step in steps) == 1
    if not (is_whole and found.enter(sources[0], name, shape)):
        found.enter(f"{'+'.join(sources)}/{name}", name, shape)


def _beside_the_data(graph: Any, stored: Mapping[str, np.ndarray]) -> list[str]:
    """Return the tensors with a batch's axes that are added to the data, or joined to it."""
    nodes = (n for n in graph.node if n.op_type in ("Add", "Concat", "SkipLayerNormalization"))
    read = dict.fromkeys(name for node in nodes for name in node.input if name in stored)
    return [name for name in read if stored[name].ndim > 2 and is_nameless(name)]


def _as_it_is(name: str, x: np.ndarray) -> Parameter:
    return Parameter(TensorType(x.shape, x.dtype), (Copy(name, x.shape),))


def _repeats(x: np.ndarray, weight: np.ndarray) -> bool:
    sizes = zip(weight.shape, x.shape, strict=False)
    fits = (x.ndim, x.dtype) == (weight.ndim, weight.dtype) and all(m in (1, n) for m, n in sizes)
    return fits and bool(np.all(x == weight))


def _less_its_repeats(x: np.ndarray, is_expanded: bool) -> Shape:
    """A class token is repeated for the batch. Equal values alone may be an untrained table."""
    if tables.is_uniform(x):
        return (1, *x.shape[1:]) if is_expanded and x.ndim > 1 and x.size else x.shape
    return tuple(1 if np.all(x == x.take([0], axis)) else n for axis, n in enumerate(x.shape))


def _kernels(graph: Any, stored: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """Return the matrices that a product takes as `[in, out]`, with that node."""
    return {
        node.input[1]: node
        for node in graph.node
        if node.op_type in _PRODUCTS
        and len(node.input) > 1
        and np.ndim(stored.get(node.input[1], 0)) == 2
        and not any(a.name == "transB" and a.i for a in node.attribute)
    }


def _named_by_layers(graph: Any, kernels: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """With no notes, a dense layer is known by its bias, or as a module of one product."""
    biases = collections.defaultdict[str, list[str]](list)
    for node in graph.node:
        places = [k for k in _BIAS_PLACES.get(node.op_type, ()) if k < len(node.input)]
        for name in node.input[:1] if node.op_type == "SkipLayerNormalization" else node.input:
            biases[name] += [node.input[k] for k in places]
    modules = collections.Counter(map(module_of, graph.node))
    for name, node in kernels.items():
        if _NUMBERED.fullmatch(name) and node.output:
            own = [b for b in [*node.input[2:], *biases[node.output[0]]] if _is_a_bias(b)]
            if len(own) == 1:
                yield name, own[0].removesuffix("bias") + "weight"
            elif (module := module_of(node)) and modules[module] == 1:
                yield name, f"{module}.weight"


def _is_a_bias(name: Any) -> bool:
    return isinstance(name, str) and name.rpartition(".")[2] == "bias"


def _tied(stored: Mapping[str, np.ndarray]) -> Iterator[tuple[str, str]]:
    """With no notes, a tied weight is known by its values. Yield the copy's name and the other."""
    alike = collections.defaultdict[Any, list[str]](list)
    for name, x in stored.items():
        if tables.is_table(x) and x.ndim == 2 and not tables.is_uniform(x.diagonal()):
            alike[max(x.shape), x.diagonal().tobytes()].append(name)
    for names in alike.values():
        for pair in itertools.combinations(names[:8], 2):
            a, b = sorted(pair, key=lambda name: bool(_NUMBERED.fullmatch(name)))
            if all(name.endswith("weight") for name in pair):  # the author had both
                continue
            if is_transpose(stored[a], stored[b]) and not is_transpose(stored[a], stored[a]):
                yield b, a
