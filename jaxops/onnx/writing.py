"""Writing an ONNX model back."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from jaxops.onnx.decoding import onnx_module

_LARGEST_MESSAGE = 2**31 - 2**20


def written(skeleton: bytes, path: Path, arrays: Mapping[str, np.ndarray]) -> dict[Path, list[Any]]:
    """Put the arrays back into a model that lacks its initializers' values."""
    model, helper = onnx_module().ModelProto.FromString(skeleton), onnx_module("numpy_helper")
    for node in model.graph.node:
        if node.op_type == "Constant" and node.output[0] in arrays:
            (attribute,), value = node.attribute, arrays[node.output[0]]
            if attribute.HasField("t"):
                attribute.t.CopyFrom(helper.from_array(value, attribute.t.name))
            else:
                attribute.CopyFrom(
                    onnx_module("helper").make_attribute(
                        attribute.name, value.tolist(), attr_type=attribute.type
                    )
                )
    tensors = [tensor for tensor in model.graph.initializer if tensor.name in arrays]
    contents = [np.ascontiguousarray(arrays[tensor.name]).ravel().view("u1") for tensor in tensors]
    if len(skeleton) + sum(map(len, contents)) < _LARGEST_MESSAGE:
        for tensor, content in zip(tensors, contents, strict=True):
            tensor.raw_data = content.tobytes()
        return {path: [model.SerializeToString()]}
    # Named by its contents, the data cannot spoil that of a model which is still in place.
    digest, offset = hashlib.sha256(), 0
    for content in contents:
        digest.update(content.data)
    data = path.with_name(f"{path.name}.{digest.hexdigest()[:8]}.data")
    for tensor, content in zip(tensors, contents, strict=True):
        if tensor.data_type in (tensor.INT32, tensor.INT64) and len(content) < 1024:
            tensor.raw_data = content.tobytes()  # a runtime reads shapes before external data
        else:
            tensor.data_location = tensor.EXTERNAL
            for key, entry in dict(location=data.name, offset=offset, length=len(content)).items():
                tensor.external_data.add(key=key, value=str(entry))
        offset += len(content)
    return {data: contents, path: [model.SerializeToString()]}
