"""Writing a frozen graph back."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from jaxops.graph.files import Budget, optional
from jaxops.graph.replacing import replace_with
from jaxops.graphdef.decoding import array_in, is_text
from jaxops.graphdef.schema import DATA_TYPES, graph_def


def write(skeleton: bytes, path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    """Put the arrays back into a graph that lacks its constants' contents."""
    graph = graph_def().FromString(skeleton)
    for node in graph.node:
        for attribute in node.attr if node.name in arrays else ():
            if attribute.key == "value":
                _fill(attribute.value.tensor, arrays[node.name])
    if is_text(path):
        text = optional("google.protobuf.text_format", "graphdef").MessageToString(graph)
        replace_with(path, [text.encode()])
    else:
        replace_with(path, [graph.SerializeToString()])


def _fill(tensor: Any, value: np.ndarray) -> None:
    """Values that the file lists, or leaves to be zeros, stay so unless they have changed."""
    field, is_filled = DATA_TYPES[tensor.dtype % 100][2], value.size < 2 or not any(value.strides)
    if getattr(tensor, field) or is_filled:
        stored, bits = array_in(tensor, Budget(value.nbytes)), f"V{value.itemsize}"
        if np.array_equal(stored.view(bits), value.view(bits)):
            return
    tensor.ClearField(field)
    tensor.tensor_content = value.tobytes()
