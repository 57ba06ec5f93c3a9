"""Turning TensorFlow's nodes into a graph."""

import functools
import os
from collections.abc import Callable, Iterable
from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxops.graph.files import MAX_BYTES, Budget, FilePath, reading
from jaxops.graph.model import Graph
from jaxops.graph.nodes import INPUT, Node, Tensor, TensorType
from jaxops.graphdef.decoding import EXPECTED, ForeignType, NodeDef, decode
from jaxops.graphdef.translation import translate

_RESULT_TYPES = "dtype", "DstT", "out_type", "output_type", "type", "Tparams", "T", "Tidx"
_COMPARISONS = {
    "Equal",
    "NotEqual",
    "Greater",
    "GreaterEqual",
    "Less",
    "LessEqual",
    "IsFinite",
    "All",
    "Any",
}


def load_graphdef(
    path: FilePath,
    *,
    trainable: bool | str | Iterable[str] | Callable[[str], bool] = (),
    max_bytes: int = MAX_BYTES,
) -> Graph:
    """Read a frozen TensorFlow graph: text if the name ends in `.pbtxt`, and otherwise binary.

    Args:
        trainable: The constants to move into `params`: their names, a test of a float constant's
            name, or `True` for every float constant that is not a scalar.
        max_bytes: The most that the file's tensors may take together, or any one result.
    """
    with reading(path, EXPECTED) as data:
        records = decode(data, os.fspath(path).lower().endswith(".pbtxt"), Budget(max_bytes))
        places: dict[str, int] = {}
        for i, record in enumerate(records):
            if places.setdefault(record.name, i) != i:
                raise ValueError(f"two nodes are called {record.name!r}")
        nodes = [_node(record, places) for record in records]
        return Graph(
            os.fspath(path),
            nodes,
            {name: Tensor(i) for name, i in places.items()},
            trainable=_chosen(trainable, nodes),
            losses=(),
            max_bytes=max_bytes,
            holds_to_shapes=True,
        )


def _node(record: NodeDef, places: dict[str, int]) -> Node:
    def find(reference: str) -> Tensor:
        name, _, position = reference.removeprefix("^").partition(":")
        if name not in places or not (position or "0").isdecimal():
            raise ValueError(f"node {record.name!r} reads {reference!r}, which does not exist")
        return Tensor(places[name], int(position or 0))

    name, op, attributes = record.name, record.op, record.attributes
    inputs = tuple(find(each) for each in record.inputs if each[:1] != "^")
    after = tuple(find(each).node for each in record.inputs if each[:1] == "^")
    dtype = _result_type(op, attributes)
    if op == "Const":
        if isinstance(value := attributes.get("value"), ForeignType):
            return Node(name, op, after=after)
        if not isinstance(value, np.ndarray):
            raise ValueError(f"node {name!r} (Const) has no tensor as its value")
        return Node(name, op, after=after, value=value, type=TensorType(value.shape, value.dtype))
    shape = attributes.get("shape") if op.startswith("Placeholder") else None
    declared = TensorType(shape if type(shape) is tuple else None, dtype)
    if op in ("Placeholder", "PlaceholderV2"):
        return Node(name, INPUT, after=after, type=declared)
    return Node(
        name,
        op,
        inputs[:1] if op == "Assert" else inputs,  # the rest is its message, mostly strings
        after,
        functools.partial(translate, record),
        type=declared,
        is_check=op == "Assert",
        closes_loop=op.endswith("NextIteration"),
    )


def _result_type(op: str, attributes: dict[str, Any]) -> np.dtype[Any] | None:
    if op in _COMPARISONS:
        return np.dtype(bool)
    if op == "Rank":
        return np.dtype(np.int32)
    dtype = next((attributes[name] for name in _RESULT_TYPES if name in attributes), None)
    return dtype if isinstance(dtype, np.dtype) else None


def _chosen(trainable: Any, nodes: list[Node]) -> Iterable[str]:
    floats = {
        node.name: node.value
        for node in nodes
        if node.value is not None and jnp.issubdtype(node.value.dtype, jnp.inexact)
    }
    if isinstance(trainable, bool):
        return [name for name, value in floats.items() if trainable and value.ndim]
    if callable(trainable):
        return filter(trainable, floats)
    return [trainable] if isinstance(trainable, str) else trainable
