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

    It needs the `onnx` extra. Where the file records them, the weights have the names and layouts
    of PyTorch's `state_dict`. A warning tells of any that you ask for and the exporter has
    destroyed.

    Args:
        path: The `.onnx` file.
        trainable: Which stored tensors to move into `params`. `True` takes the weights, a function
            of a name chooses among the weights, and a list of names takes any stored tensors.
            `graph.constants` says why each other float tensor is left out.
        max_bytes: The most memory that the file's tensors may take together, or any one result.

    Returns:
        An `OnnxGraph`.

    Raises:
        ValueError: If the file is empty, damaged, of another format or past a limit, or `trainable`
            selects nothing.
        OSError: If the file cannot be read.

    Examples:
        >>> graph = jo.load_onnx("model.onnx", trainable=True)
        >>> graph.inputs, graph.outputs
        ({'x': float32[?, 64]}, ['y'])
        >>> graph.function("y")(graph.params, {"x": jnp.ones((3, 64))})["y"].shape
        (3, 10)
    """
    model, contents = parse(as_path(path))
    with blaming(source := os.fspath(path)):
        graph = OnnxGraph(source, model, contents, trainable, max_bytes)
    if trainable is True or (callable(trainable) and trainable is not weights.if_any):
        for loss in graph.lost_in_export:
            warnings.warn(f"{source}: {loss}", stacklevel=2)
    return graph
