"""Decoding a GraphDef into plain Python and NumPy values."""

import math
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from jaxops.core.errors import blaming
from jaxops.graph.files import Budget, optional, unreadable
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


def decode(data: bytes, is_text: bool, budget: Budget) -> list[NodeDef]:
    graph, nodes = _parse(data, is_text), []
    for node in graph.node:
        with blaming(f"node {node.name!r} ({node.op})"):
            # A leading underscore marks a hint to TensorFlow's runtime.
            given = {a.key: _attribute(a.value, budget) for a in node.attr if a.key[:1] != "_"}
            is_old_input = node.op == "Placeholder" and graph.versions.producer <= 21
            if is_old_input and type(given.get("shape")) is tuple and not given["shape"]:
                del given["shape"]  # these versions spell an unknown shape as a scalar's
            nodes.append(NodeDef(node.name, node.op, list(node.input), given))
    if not nodes:
        raise unreadable(f"{_READ_AS[is_text]}, it holds no nodes", EXPECTED)
    return nodes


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
                return _tensor(content, budget)
            case "func":
                return "a function"
        return content

    if (kind := value.WhichOneof("value")) in (None, "list"):
        return tuple(item(f.name, each) for f, items in value.list.ListFields() for each in items)
    return item(kind, getattr(value, kind))


def _dtype(number: int) -> Any:
    name, *ours = DATA_TYPES.get(number % 100, (str(number),))
    return jnp.dtype(ours[0]) if ours else ForeignType(name.lower())


def _tensor(tensor: Any, budget: Budget) -> Any:
    if isinstance(dtype := _dtype(tensor.dtype), ForeignType):
        return dtype
    shape = [dim.size for dim in tensor.tensor_shape.dim]
    budget.spend(shape, dtype)
    size, field = math.prod(shape), DATA_TYPES[tensor.dtype % 100][2]
    if content := tensor.tensor_content:
        if len(content) != size * dtype.itemsize:
            raise ValueError(f"{len(content)} bytes cannot fill {dtype}{shape}")
        return (
            np.frombuffer(content, "u1" if dtype.kind == "b" else dtype)
            .astype(dtype)
            .reshape(shape)
        )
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
