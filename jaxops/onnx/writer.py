"""Writing an ONNX model back."""

import contextlib
import dataclasses
import hashlib
import mmap
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from jaxops.graph.files import Budget
from jaxops.graph.replacing import is_stream, real, replace_with, require_replaceable
from jaxops.onnx.decoding import Tensors, clear_values, graphs_in, onnx_module

_LARGEST_MESSAGE = 2**31 - 2**20


@dataclasses.dataclass(frozen=True)
class Skeleton:
    """A model less its initializers' values. Calling it writes the model with these."""

    message: bytes

    def parsed(self) -> Any:
        return onnx_module().ModelProto.FromString(self.message)

    def __call__(self, path: Path, arrays: Mapping[str, np.ndarray]) -> None:
        _write(self, path, arrays)


def _write(skeleton: Skeleton, path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    require_replaceable(path)
    model = skeleton.parsed()
    _fill_constants(model.graph, path, arrays)
    tensors = [t for graph in graphs_in(model.graph) for t in graph.initializer if t.name in arrays]
    contents = [np.ascontiguousarray(arrays[tensor.name]).ravel().view("u1") for tensor in tensors]
    for tensor in tensors:
        clear_values(tensor)
    earlier = [data for data in real(path).parent.glob("*.????????.data") if _reads(path, data)]
    if len(skeleton.message) + sum(map(len, contents)) < _LARGEST_MESSAGE:
        for tensor, content in zip(tensors, contents, strict=True):
            tensor.raw_data = content.tobytes()
        replace_with(path, [model.SerializeToString()])
    else:
        _write_apart(model, tensors, contents, path)
    for data in earlier:
        with contextlib.suppress(OSError):  # what cannot be looked into stays
            if _is_ours(data) and not any(_reads(each, data) for each in data.parent.iterdir()):
                require_replaceable(data)
                data.unlink()


def _fill_constants(graph: Any, path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    """A sparse tensor that has changed becomes a dense one."""
    helper, from_array = onnx_module("helper"), onnx_module("numpy_helper").from_array

    def is_unchanged(sparse: Any, value: np.ndarray) -> bool:
        stored: Any = Tensors(path, Budget(2**63), {}).dense(sparse)
        return stored.tobytes() == value.tobytes()

    for node in graph.node:
        if node.op_type == "Constant" and node.output[0] in arrays:
            (attribute,), value = node.attribute, arrays[node.output[0]]
            if attribute.HasField("t"):
                attribute.t.CopyFrom(from_array(value, attribute.t.name))
            elif not attribute.HasField("sparse_tensor"):
                listed = value.tolist()
                attribute.CopyFrom(
                    helper.make_attribute(attribute.name, listed, attr_type=attribute.type)
                )
            elif not is_unchanged(attribute.sparse_tensor, value):
                attribute.CopyFrom(helper.make_attribute("value", from_array(value)))
    for sparse in list(graph.sparse_initializer):
        if (name := sparse.values.name) in arrays and not is_unchanged(sparse, arrays[name]):
            graph.initializer.add(name=name, dims=sparse.dims, data_type=sparse.values.data_type)
            graph.sparse_initializer.remove(sparse)


def _write_apart(model: Any, tensors: list[Any], contents: list[np.ndarray], path: Path) -> None:
    if is_stream(path):
        raise ValueError("this model needs a second file, so it cannot go to a pipe or a device")
    # Named by its contents, the data cannot spoil that of a model which is still in place.
    digest, offset = hashlib.sha256(), 0
    for content in contents:
        digest.update(content.data)
    data = Path(f"{real(path)}.{digest.hexdigest()[:8]}.data")
    for tensor, content in zip(tensors, contents, strict=True):
        if tensor.data_type in (tensor.INT32, tensor.INT64) and len(content) < 1024:
            tensor.raw_data = content.tobytes()  # a runtime reads shapes before external data
        else:
            tensor.data_location = tensor.EXTERNAL
            for key, entry in dict(location=data.name, offset=offset, length=len(content)).items():
                tensor.external_data.add(key=key, value=str(entry))
        offset += len(content)
    if is_new := not os.path.lexists(data):
        replace_with(data, contents, like=path)
    elif not data.is_file() or _digest(data) != digest.hexdigest():
        raise ValueError(f"its weights would replace {data.name}, which holds something else")
    try:
        replace_with(path, [model.SerializeToString()])
    except Exception:
        if is_new:
            data.unlink()
        raise


def _digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _is_ours(data: Path) -> bool:
    return data.is_file() and not data.is_symlink() and _digest(data)[:8] == data.suffixes[-2][1:]


def _reads(file: Path, data: Path) -> bool:
    """Say whether a file names the data, or leads to it. A copy of a model can have any suffix."""
    if file == data or not file.is_file():
        return False
    if real(file) == data:
        return True
    if not 0 < file.stat().st_size < 2**31:
        return False
    with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as whole:
        return whole.find(os.fsencode(data.name)) >= 0
