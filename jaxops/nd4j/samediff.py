"""Turning SameDiff's variables and nodes into a graph."""

import dataclasses
import functools
import os
from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxops.core.errors import blaming
from jaxops.graph.files import MAX_BYTES, Budget, FilePath, reading
from jaxops.graph.frames import Role, structured
from jaxops.graph.lists import TensorList
from jaxops.graph.model import Graph
from jaxops.graph.nodes import INPUT, Node, Tensor, TensorType, Translation
from jaxops.graph.support import require_key
from jaxops.graph.weights import Choice, stored_floats
from jaxops.nd4j.convention import DTYPES, SYNONYMS, call, translator
from jaxops.nd4j.encoding import needs_a_key
from jaxops.nd4j.families.control import ARRAYS_TAKEN, CHANGING
from jaxops.nd4j.flatgraph import EXPECTED, FlatGraph, FlatNode, FlatVariable, decode
from jaxops.nd4j.writer import Skeleton
from jaxops.ops.math.casting import in_dtype

_TRAINABLE, _CONSTANT, _RESULT, _PLACEHOLDER = range(4)

# The types of node, apart from the declarable ops and the transforms, whose arguments are plain.
_REDUCTIONS, _SCALAR_OPS, _BROADCASTS = (5, 6, 7, 8, 9), (10, 11), (12, 13)
_OF_TWO_ARRAYS, _SPREADS, _RANDOM, _DECLARABLE = 16, 17, 20, 21
_FLOATS = dict(HALF=3, FLOAT=5, DOUBLE=6, BFLOAT16=17)


def load_samediff(path: FilePath, *, max_bytes: int = MAX_BYTES) -> Graph:
    """Read a model that SameDiff saved as a FlatBuffer. It needs the `samediff` extra.

    Args:
        path: The `.fb` file.
        max_bytes: The most memory that the file's tensors may take together, or any one result.

    Returns:
        A `Graph`, whose `params` are the model's trainable variables.

    Raises:
        ValueError: If the file is empty, damaged, of another format or past a limit.
        OSError: If the file cannot be read.

    Examples:
        >>> jo.load_samediff("notebooks/digits.fb").inputs
        {'in': float32[?, 64], 'label': float32[?, 10]}
    """
    with reading(path, EXPECTED) as data:
        flat = decode(data, Budget(max_bytes))
        if not flat.variables:
            raise ValueError(f"the file holds no variables; expected {EXPECTED}")
        nodes, names = _nodes_and_names(flat)
        counters = {nodes[t.node].name for node in nodes if node.is_made for t in node.inputs}
        stored = [v for v in flat.variables if v.kind in (_TRAINABLE, _CONSTANT)]
        trainable = [v.name for v in stored if v.kind == _TRAINABLE and v.name not in counters]
        reasons = {
            v.name: "a loop's counter"
            if v.kind == _TRAINABLE
            else "SameDiff marks it as a constant"
            for v in stored
            if v.kind == _CONSTANT or v.name in counters
        }
        constants = {name: reasons[name] for name in stored_floats(nodes) if name in reasons}
        layouts = {v.name: v.layout for v in stored if v.value is not None}
        skeleton = Skeleton.of(data, {n: each for n, each in layouts.items() if each and each.span})
    del data  # the arrays are a copy, and JAX will make another
    with blaming(os.fspath(path)):
        return Graph(
            os.fspath(path),
            structured(nodes, _roles(flat, nodes)),
            names,
            trainable=Choice(trainable, constants),
            writer=skeleton.write,
            max_bytes=max_bytes,
            losses=flat.losses,
            holds_to_shapes=False,  # nor does ND4J, and saved models rely on it
        )


def _roles(flat: FlatGraph, nodes: list[Node]) -> dict[int, Role]:
    return {
        i: Role(translator.wiring[node.op], tuple(node.iargs[:1]))
        for i, node in enumerate(flat.nodes, len(nodes) - len(flat.nodes))
        if node.op in translator.wiring and not nodes[i].is_made
    }


def _nodes_and_names(flat: FlatGraph) -> tuple[list[Node], dict[str, Tensor]]:
    variables = {variable.name: variable for variable in flat.variables}
    sources = [variable for variable in flat.variables if variable.kind != _RESULT]
    named = [(variable.name, Tensor(i)) for i, variable in enumerate(sources)]
    for i, node in enumerate(flat.nodes, len(sources)):
        named += [(name, Tensor(i, position)) for position, name in enumerate(node.outputs)]
    names = dict(named)
    by_id = {v.id: names[v.name] for v in flat.variables if v.name in names}
    if len(names) < len(named) or len({v.id for v in flat.variables}) < len(flat.variables):
        raise ValueError("two variables share a name or an id")
    places = {name: tensor.node for name, tensor in named}
    places |= {node.name: i for i, node in enumerate(flat.nodes, len(sources))}

    def find(table: dict[Any, Any], keys: list[Any], owner: str) -> tuple[Any, ...]:
        for key in keys:
            if key not in table:
                raise ValueError(f"node {owner!r} refers to {key!r}, which does not exist")
        return tuple(table[key] for key in keys)

    def operation(node: FlatNode) -> Node:
        results = find(variables, node.outputs, node.name)
        if node.family == _RANDOM and not node.inputs:  # some declare float64, whatever they draw
            drawn = _FLOATS.get("".join(node.properties.get("dataType", ())))
            results = tuple(v._replace(dtype=drawn or v.dtype) for v in results)
        return Node(
            node.name,
            node.op,
            find(by_id, node.inputs, node.name),
            find(places, node.after + [name for v in results for name in v.after], node.name),
            functools.partial(_translate, node, [v.dtype for v in results]),
            type=TensorType(None, _dtype(results[0].dtype) if results else None),
            is_check=node.op == "Assert",
            passes_on=node.op == "identity",
        )

    stored = [_source(v, find(places, v.after, v.name)) for v in sources]
    return _threaded(_without_counters([*stored, *map(operation, flat.nodes)])), names


def _without_counters(nodes: list[Node]) -> list[Node]:
    """`whileLoop` adds a counter that nothing needs, whose merge reads itself."""
    unused = functools.partial(
        Translation, None, ("the counter of a whileLoop, which never advances",)
    )
    merges = {i for i, n in enumerate(nodes) if n.op == "merge" and n.inputs[1:] == (Tensor(i),)}
    for i, node in enumerate(nodes):
        if i in merges:
            changes: Any = dict(inputs=node.inputs[:1], translate=unused, is_made=True)
            nodes[i] = dataclasses.replace(node, is_inner=True, **changes)
        elif merges.intersection(tensor.node for tensor in node.inputs):
            nodes[i] = dataclasses.replace(node, is_inner=True)
    return nodes


def _threaded(nodes: list[Node]) -> list[Node]:
    """A list's op that was given no flow but the handle sees the last change made before it."""
    latest: dict[Tensor, Tensor] = {}
    for i, node in enumerate(nodes):
        if (name := SYNONYMS.get(node.op, node.op)) in ARRAYS_TAKEN and node.inputs:
            handle, last = node.inputs[0], node.inputs[-1]
            inputs = node.inputs[:-1] if last == handle and node.inputs[1:] else node.inputs
            if handle in latest and len(inputs) == 1 + ARRAYS_TAKEN[name]:
                nodes[i] = dataclasses.replace(node, inputs=(*inputs, latest[handle]))
            if name in CHANGING:
                latest[handle] = Tensor(i)
    return nodes


def _source(variable: FlatVariable, after: tuple[int, ...]) -> Node:
    dtype, value = _dtype(variable.dtype), variable.value
    if variable.kind == _PLACEHOLDER:  # a value stored with one is only the last that was fed
        sizes = tuple(None if n < 0 else n for n in variable.shape or ())
        return Node(
            variable.name, INPUT, type=TensorType(None if variable.shape is None else sizes, dtype)
        )
    if value is None:
        if dtype and variable.kind in (_TRAINABLE, _CONSTANT):
            raise ValueError(f"variable {variable.name!r} has no value")
        return Node(variable.name, "constant", after=after)
    value = value if value.size or not dtype else value.astype(dtype)  # empty ones can disagree
    return Node(
        variable.name, "constant", (), after, None, value, TensorType(value.shape, value.dtype)
    )


def _dtype(code: int) -> np.dtype[Any] | None:
    return jnp.dtype(DTYPES[code]) if code in DTYPES else None


def _translate(node: FlatNode, result_types: list[int]) -> Translation:
    if (translation := translator.unbound(name := _name(node))).missing:
        return translation
    if foreign := [code for code in result_types + node.dtypes if code and code not in DTYPES]:
        return Translation(None, (f"ND4J's dtype number {foreign[0]}",))
    iargs, targs, bargs = _arguments(node)
    if name == "linspace_random" and not iargs:
        return Translation(None, ("linspace_random without its length",))
    draws = needs_a_key(translator.find(name))
    dargs = node.dtypes or [code for code in result_types[:1] if code and draws]

    def run(*inputs: Any) -> list[Any]:
        key, inputs = (inputs[0], inputs[1:]) if draws else (None, inputs)
        if draws:
            require_key(key)
        results = call(name, inputs, iargs, targs, bargs, dargs=dargs, key=key)
        results = results if isinstance(results, list | tuple) else [results]
        # Operands can differ in dtype, and the file says what comes of it.
        codes = [0] if node.op == "Assert" else result_types
        return [
            in_dtype(y, DTYPES[code]) if code and not isinstance(y, TensorList) else y
            for y, code in zip(results, codes, strict=False)
        ]

    return translation._replace(run=run, draws=draws)


def _name(node: FlatNode) -> str:
    """Give the main name. Three have one meaning for a legacy op, and another otherwise."""
    if translator.find(node.op) is not translator.library.get(node.op):
        return node.op
    if node.family == _DECLARABLE and node.op == "dot":
        return "matmul"
    if node.family != _DECLARABLE and node.op in ("axpy", "dropout"):
        return f"legacy_{node.op}"
    return SYNONYMS.get(node.op, node.op)


def _arguments(node: FlatNode) -> tuple[list[int], list[float], list[bool]]:
    """Gather what a legacy op keeps in other fields, or only among its properties."""

    def saved(*names: str) -> list[Any]:
        return [value for name in names for value in node.properties.get(name, [])[:1]]

    if node.family in _REDUCTIONS:
        return node.axes, node.targs, node.bargs[:1]
    if node.family in (_OF_TWO_ARRAYS, _SPREADS):
        return node.axes, saved("eps"), (saved("keepDims") or [False]) + saved("biasCorrected")
    if node.family in _BROADCASTS:
        return node.axes, [], []
    if node.family in _SCALAR_OPS and node.scalar is not None:
        return node.iargs, node.scalar.ravel().tolist(), node.bargs
    if node.op == "linspace_random":
        return node.properties.get("length", []), node.targs, node.bargs
    if node.family == _RANDOM and not node.inputs:
        return node.properties.get("shape", []), node.targs, node.bargs
    if node.op == "stabilize":
        return [], node.targs or saved("realMin", "cutOff", "k"), []
    return node.iargs, node.targs, node.bargs
