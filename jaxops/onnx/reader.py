"""Loading an ONNX model."""

import functools
import os
from collections.abc import Sequence
from pathlib import Path

from jaxops.core.errors import blaming
from jaxops.graph import weights
from jaxops.graph.files import MAX_BYTES, Budget, FilePath
from jaxops.graph.model import Graph
from jaxops.graph.nodes import Node, Tensor, origin
from jaxops.onnx.building import Builder
from jaxops.onnx.decoding import Tensors, parse
from jaxops.onnx.writing import written

# From which input on an op's floats are settings or statistics, which no gradient step may move.
_SETTINGS_FROM = dict(
    BatchNormalization=3, Resize=1, Upsample=1, Range=0, Dropout=1, NonMaxSuppression=2, OneHot=1,
    Clip=1, QuantizeLinear=1, DequantizeLinear=1,
)  # fmt: skip


def load_onnx(
    path: FilePath, *, trainable: weights.Trainable = (), max_bytes: int = MAX_BYTES
) -> Graph:
    """Read an ONNX model, and any external data that lies in its folder.

    Args:
        trainable: The stored tensors to move into `params`: their names, a test of a float one's
            name, or `True` for the float initializers. That leaves out a batch norm's moving
            statistics, and settings such as the scales of a `Resize`.
        max_bytes: The most that the file's tensors may take together, or any one result.
    """
    nodes, names, outputs, skeleton = _read(path, max_bytes)
    floats = weights.stored_floats(node for node in nodes if not node.is_made)
    fixed = _settings(nodes)
    initializers = (n for n, node in floats.items() if node.op == "initializer" and n not in fixed)
    with blaming(os.fspath(path)):
        return Graph(
            os.fspath(path),
            nodes,
            names,
            trainable=weights.chosen(trainable, floats, initializers),
            writer=functools.partial(written, skeleton),
            max_bytes=max_bytes,
            outputs=outputs,
        )


def _read(path: FilePath, max_bytes: int) -> tuple[list[Node], dict[str, Tensor], list[str], bytes]:
    """The message goes out of scope here, before the weights are copied for JAX."""
    model = parse(path)
    with blaming(os.fspath(path)):
        built = Builder(model, Tensors(Path(path), Budget(max_bytes)))
    outputs = [value.name for value in model.graph.output]
    return built.nodes, built.names, outputs, model.SerializeToString()


def _settings(nodes: Sequence[Node]) -> set[str]:
    fixed: set[int] = set()
    for node in nodes:
        start = _SETTINGS_FROM.get(node.op, len(node.inputs))
        fixed |= {origin(nodes, tensor).node for tensor in node.inputs[start:]}
    for node in nodes:  # a function's nodes come before its call
        if called := node.subgraphs.get("definition"):
            pairs = zip(called.arguments, node.inputs, strict=True)
            fixed |= {origin(nodes, given).node for own, given in pairs if own.node in fixed}
    return {nodes[i].name for i in fixed if not nodes[i].is_made}
