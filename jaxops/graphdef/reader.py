"""Loading a frozen TensorFlow graph."""

import functools
import os

from jaxops.core.errors import blaming
from jaxops.graph import weights
from jaxops.graph.files import MAX_BYTES, Budget, FilePath
from jaxops.graph.model import Graph
from jaxops.graph.nodes import Tensor
from jaxops.graphdef.building import Builder
from jaxops.graphdef.decoding import decode
from jaxops.graphdef.statistics import moving_statistics
from jaxops.graphdef.writing import written


def load_graphdef(
    path: FilePath, *, trainable: weights.Trainable = (), max_bytes: int = MAX_BYTES
) -> Graph:
    """Read a frozen TensorFlow graph: text if the name ends in `.pbtxt`, and otherwise binary.

    Args:
        trainable: The constants to move into `params`: their names, a test of a float constant's
            name, or `True` for every float constant but the scalars and a batch norm's moving
            statistics.
        max_bytes: The most that the file's tensors may take together, or any one result.
    """
    records, functions, skeleton = decode(path, Budget(max_bytes))
    with blaming(os.fspath(path)):
        built = Builder(records, functions)
        floats = weights.stored_floats(built.nodes[: len(records)])
        statistics = moving_statistics(built.nodes)
        arrays = (n for n, node in floats.items() if node.type.shape and n not in statistics)
        return Graph(
            os.fspath(path),
            built.nodes,
            {name: Tensor(i) for name, i in built.places.items()},
            trainable=weights.chosen(trainable, floats, arrays),
            writer=functools.partial(written, skeleton),
            max_bytes=max_bytes,
            statistics=statistics,
        )
