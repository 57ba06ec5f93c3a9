"""Decoding a GraphDef into plain Python and NumPy values."""

import math
import os
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from jaxops.core.errors import blaming
from jaxops.graph.files import Budget, FilePath, optional, reading, unreadable
from jaxops.graphdef.schema import DATA_TYPES, graph_def

EXPECTED = "a frozen GraphDef, binary or in a .pbtxt file"
_READ_AS = {
    True: "UTF-8 text, because its suffix is .pbtxt",
    False: "binary, because its suffix is not .pbtxt",
}


class ForeignType(str):
    """The name of a dtype that JAX lacks."""


class NodeDef(NamedTuple):
    name: str
    op: str
    inputs: list[str]
    attributes: dict[str, Any]


class FunctionName(str):
    """An attribute that names a function of the file's library."""


class FunctionDef(NamedTuple):
    arguments: list[tuple[str, Any]]  # with their dtypes
    nodes: list[NodeDef]
    results: list[str]
    checks: list[str]


def is_text(path: FilePath) -> bool:
    return os.fspath(path).lower().endswith(".pbtxt")


def decode(path: FilePath, budget: Budget) -> tuple[list[NodeDef], dict[str, FunctionDef], bytes]:
    """Return the nodes, the functions, and the graph in binary less its constants' contents."""
    with reading(path, EXPECTED) as data:
        graph = _parse(data, is_text(path))
    del data  # the message has a copy, and the arrays will be another
    with blaming(os.fspath(path)):
        if not graph.node:
            raise unreadable(f"{_READ_AS[is_text(path)]}, it holds no nodes", EXPECTED)
        nodes = [_node(node, graph.versions.producer, budget) for node in graph.node]
        functions = {f.signature.name: _function(f, graph, budget) for f in graph.library.function}
    for node, record in zip(graph.node, nodes, strict=True):
        if record.op == "Const" and isinstance(record.attributes.get("value"), np.ndarray):
            for attribute in node.attr:
                if attribute.key == "value" and attribute.value.tensor.tensor_content:
                    attribute.value.tensor.ClearField("tensor_content")
    return nodes, functions, graph.SerializeToString()


def _node(node: Any, version: int, budget: Budget) -> NodeDef:
    with blaming(f"node {node.name!r} ({node.op})"):
        # A leading underscore marks a hint to TensorFlow's runtime.
        given = {a.key: _attribute(a.value, budget) for a in node.attr if a.key[:1] != "_"}
    is_old_input = node.op == "Placeholder" and version <= 21
    if is_old_input and type(given.get("shape")) is tuple and not given["shape"]:
        del given["shape"]  # these versions spell an unknown shape as a scalar's
    return NodeDef(node.name, node.op, list(node.input), given)


def _function(function: Any, graph: Any, budget: Budget) -> FunctionDef:
    returned = {result.key: result.value for result in function.ret}
    return FunctionDef(
        [(argument.name, _dtype(argument.type)) for argument in function.signature.input_arg],
        [_node(node, graph.versions.producer, budget) for node in function.node_def],
        [returned.get(result.name, "") for result in function.signature.output_arg],
        [check.value for check in function.control_ret],
    )


def _parse(data: bytes, is_text: bool) -> Any:
    graph = graph_def()()
    message, text = (
        optional(f"google.protobuf.{m}", "graphdef") for m in ("message", "text_format")
    )
    try:
        if not is_text:
            return graph.FromString(data)
        source = data.decode("utf-8-sig")
        try:
            return text.Parse(source, graph)
        except text.ParseError as error:
            if '"Unread" has no field' not in str(error):  # anywhere else, that is a misspelling
                raise
            return text.Parse(source, graph_def()(), allow_unknown_field=True)
    except (message.DecodeError, text.ParseError, UnicodeDecodeError, RecursionError) as error:
        where = f" ({str(error)[:200]})" if is_text else ""
        raise unreadable(f"{_READ_AS[is_text]}, it does not parse{where}", EXPECTED) from None


def _attribute(value: Any, budget: Budget) -> Any:
    def item(kind: str, content: Any) -> Any:
        match kind:
            case "s":
                return content.decode(errors="replace")
            case "type":
                return _dtype(content)
            case "shape":
                sizes = tuple(None if dim.size < 0 else dim.size for dim in content.dim)
                return None if content.unknown_rank else sizes
            case "tensor":
                return array_in(content, budget)
            case "func":
                return FunctionName(content.name)
        return content

    if (kind := value.WhichOneof("value")) in (None, "list"):
        return tuple(item(f.name, each) for f, items in value.list.ListFields() for each in items)
    return item(kind, getattr(value, kind))


def _dtype(number: int) -> Any:
    name, *ours = DATA_TYPES.get(number % 100, (str(number),))
    return jnp.dtype(ours[0]) if ours else ForeignType(name.lower())


def array_in(tensor: Any, budget: Budget) -> Any:
    if isinstance(dtype := _dtype(tensor.dtype), ForeignType):
        return dtype
    shape = [dim.size for dim in tensor.tensor_shape.dim]
    budget.spend(shape, dtype)
    size, field = math.prod(shape), DATA_TYPES[tensor.dtype % 100][2]
    if content := tensor.tensor_content:
        if len(content) != size * dtype.itemsize:
            raise ValueError(f"{len(content)} bytes cannot fill {dtype}{shape}")
        stored = np.frombuffer(content, "u1" if dtype.kind == "b" else dtype)
        return stored.astype(dtype, copy=False).reshape(shape)
    listed = np.array(getattr(tensor, field), np.uint64 if dtype == np.uint64 else None)
    if field == "half_val":  # the bits
        values = listed.astype(np.uint16).view(dtype)
    elif dtype.kind == "c":  # real and imaginary parts in turn
        values = listed.astype(np.finfo(dtype).dtype).view(dtype)
    else:
        values = listed.astype(dtype)
    if values.size > size:
        raise ValueError(f"{values.size} values do not fit {dtype}{shape}")
    if values.size <= 1:  # the last value fills the rest, and none means zeros
        return np.broadcast_to(values.reshape(()) if values.size else np.zeros((), dtype), shape)
    return np.pad(values, (0, size - values.size), "edge").reshape(shape)
