"""Loading an ONNX model."""

import functools
import os
from pathlib import Path

from jaxops.core.errors import blaming
from jaxops.graph import weights
from jaxops.graph.files import MAX_BYTES, Budget, FilePath, as_path
from jaxops.graph.model import Graph
from jaxops.graph.uses import Flow
from jaxops.onnx.builder import Builder
from jaxops.onnx.decoding import Tensors, parse
from jaxops.onnx.parameters import PARTS, notes_of
from jaxops.onnx.writer import write


def load_onnx(
    path: FilePath, *, trainable: weights.Trainable = (), max_bytes: int = MAX_BYTES
) -> Graph:
    """Read an ONNX model, and any external data that lies in its folder.

    Args:
        trainable: The stored tensors to move into `params`: `True` for the weights, a test of a
            weight's name, or the names of any stored tensors. `graph.constants` says why each
            other float is left out.
        max_bytes: The most that the file's tensors may take together, or any one result.
    """
    tensors = Tensors(Path(as_path(path)), Budget(max_bytes))
    model = parse(path)
    with blaming(os.fspath(path)):
        built, notes = Builder(model, tensors), notes_of(model)
        outputs, skeleton = [value.name for value in model.graph.output], model.SerializeToString()
        initializers = {tensor.name for tensor in model.graph.initializer}
        nodes, names = built.nodes, built.names
        del model, built  # which hold the message, before the weights are copied for JAX
        flow = Flow(nodes, PARTS)
        return Graph(
            os.fspath(path),
            nodes,
            names,
            trainable=weights.chosen(
                trainable, nodes, flow, notes, lambda node: node.name not in initializers
            ),
            writer=functools.partial(write, skeleton),
            max_bytes=max_bytes,
            data_files=tensors.files,
            outputs=outputs,
        )
