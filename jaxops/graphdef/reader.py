"""Loading a frozen TensorFlow graph."""

import functools
import os

from jaxops.core.errors import blaming
from jaxops.graph import weights
from jaxops.graph.files import MAX_BYTES, Budget, FilePath
from jaxops.graph.model import Graph
from jaxops.graph.nodes import Tensor
from jaxops.graph.uses import Flow
from jaxops.graphdef.builder import Builder
from jaxops.graphdef.decoding import decode
from jaxops.graphdef.parameters import PARTS, notes_of
from jaxops.graphdef.writer import write


def load_graphdef(
    path: FilePath, *, trainable: weights.Trainable = (), max_bytes: int = MAX_BYTES
) -> Graph:
    """Read a frozen TensorFlow graph. It needs the `graphdef` extra, and not TensorFlow.

    Args:
        path: The file, which is read as text if its name ends in `.pbtxt`, and otherwise as binary.
        trainable: Which stored tensors to move into `params`. `True` takes the weights, a function
            of a name chooses among the weights, and a list of names takes any stored tensors.
            `graph.constants` says why each other float tensor is left out.
        max_bytes: The most memory that the file's tensors may take together, or any one result.

    Returns:
        A `Graph`.

    Raises:
        ValueError: If the file is empty, damaged, of another format or past a limit, or `trainable`
            selects nothing.
        OSError: If the file cannot be read.

    Examples:
        >>> graph = jo.load_graphdef("frozen.pb", trainable=True)
        >>> graph.inputs, graph.outputs
        ({'x': float32[?, 64]}, ['y'])
        >>> graph.function("y")(graph.params, {"x": jnp.ones((3, 64))})["y"].shape
        (3, 10)
    """
    records, functions, skeleton = decode(path, Budget(max_bytes))
    with blaming(os.fspath(path)):
        built = Builder(records, functions)
        flow = Flow(built.nodes, PARTS)
        notes = notes_of(built.nodes, flow)
        return Graph(
            os.fspath(path),
            built.nodes,
            {name: Tensor(i) for name, i in built.places.items()},
            trainable=weights.chosen(
                trainable, built.nodes, flow, notes, lambda n: not n.type.shape
            ),
            writer=functools.partial(write, skeleton),
            max_bytes=max_bytes,
        )
