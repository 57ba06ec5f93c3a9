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
    """Read a frozen TensorFlow graph: text if the name ends in `.pbtxt`, and otherwise binary.

    Args:
        trainable: The constants to move into `params`: `True` for the weights, a test of a
            weight's name, or the names of any constants. `graph.constants` says why each other
            float is left out.
        max_bytes: The most that the file's tensors may take together, or any one result.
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
