"""Loading an ONNX model."""

import os
import warnings

from jaxops.core.errors import blaming
from jaxops.graph import weights
from jaxops.graph.files import MAX_BYTES, FilePath, as_path
from jaxops.onnx.decoding import parse
from jaxops.onnx.model import OnnxGraph


def load_onnx(
    path: FilePath, *, trainable: weights.Trainable = (), max_bytes: int = MAX_BYTES
) -> OnnxGraph:
    """Read an ONNX model, and any external data that lies in its folder.

    Where the file records them, weights have the names and layouts of PyTorch's `state_dict`. A
    warning tells of any that `trainable` asks for and the exporter has destroyed.

    Args:
        trainable: The stored tensors to move into `params`: `True` for the weights, a test of a
            weight's name, or the names of any stored tensors. `graph.constants` says why each
            other float is left out.
        max_bytes: The most that the file's tensors may take together, or any one result.
    """
    model, contents = parse(as_path(path))
    with blaming(source := os.fspath(path)):
        graph = OnnxGraph(source, model, contents, trainable, max_bytes)
    if trainable is True or (callable(trainable) and trainable is not weights.if_any):
        for loss in graph.lost_in_export:
            warnings.warn(f"{source}: {loss}", stacklevel=2)
    return graph
