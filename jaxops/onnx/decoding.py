"""Decoding the `onnx` package's messages into plain Python and NumPy values."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxops.core.errors import blaming
from jaxops.graph.files import (
    Budget,
    FilePath,
    hub_stores,
    opening,
    optional,
    read_aligned,
    unreadable,
)
from jaxops.graph.nodes import TensorType
from jaxops.graph.replacing import real
from jaxops.onnx import wire
from jaxops.onnx.translation import DTYPES

EXPECTED = "an ONNX model"


def onnx_module(name: str = "") -> Any:
    return optional(f"onnx.{name}".rstrip("."), "onnx")


def parse(path: FilePath) -> tuple[Any, dict[str, np.ndarray]]:
    """Return the model, and by name the bytes that were taken out of its initializers."""
    onnx, message = onnx_module(), optional("google.protobuf.message", "onnx")
    with opening(path, EXPECTED) as stream:
        try:
            skeleton, contents = wire.split(stream)
            model = onnx.ModelProto.FromString(skeleton)
        except (EOFError, message.DecodeError, RecursionError, UnicodeDecodeError):
            raise unreadable("binary, it does not parse", EXPECTED) from None
        if not model.graph.output:
            raise unreadable("binary, it has no outputs", EXPECTED)
        return model, {model.graph.initializer[i].name: data for i, data in contents.items()}


def qualified(domain: str, name: str) -> str:
    return name if domain in ("", "ai.onnx") else f"{domain}.{name}"


def dtype_or_none(code: Any) -> np.dtype[Any] | None:
    return jnp.dtype(DTYPES[code]) if type(code) is int and code in DTYPES else None


def declared_type(value: Any) -> TensorType:
    tensor = value.type.tensor_type
    # Some exporters write a free size as -1.
    sizes = (d.dim_value if d.HasField("dim_value") else -1 for d in tensor.shape.dim)
    shape = tuple(None if n < 0 else n for n in sizes) if tensor.HasField("shape") else None
    return TensorType(shape, dtype_or_none(tensor.elem_type))


def graphs_in(graph: Any) -> Iterator[Any]:
    """Yield a graph, and the branches and bodies in it."""
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs_in(attribute.g)


def clear_values(tensor: Any) -> None:
    for field, _ in tensor.ListFields():
        if field.name.endswith("_data"):
            tensor.ClearField(field.name)


class Tensors:
    """Reads the tensors of the model at `path`. `files` gathers those with its external data.

    `contents` has the bytes or arrays of the initializers that lack them, and gives them up.
    """

    def __init__(self, path: Path, budget: Budget, contents: dict[str, np.ndarray]) -> None:
        self._budget, self._contents, self.files = budget, contents, set[Path]()
        self._folders = real(path.parent), real(path).parent  # these differ if it is a link
        self._homes = [*self._folders, *hub_stores(self._folders[0])]

    def attribute(self, attribute: Any) -> Any:
        def plain(x: Any) -> Any:
            if isinstance(x, bytes):
                return x.decode(errors="replace")
            if isinstance(x, onnx_module().TensorProto):
                return self.array(x)
            if isinstance(x, onnx_module().SparseTensorProto):
                return self.dense(x)
            return x if isinstance(x, int | float) else "a message"

        value = onnx_module("helper").get_attribute_value(attribute)
        return tuple(map(plain, value)) if isinstance(value, list) else plain(value)

    def array(self, tensor: Any, detach: bool = False) -> np.ndarray | None:
        """Return `None` for a dtype that JAX lacks.

        With `detach`, an array's values leave the message. Otherwise all of them end up in it.
        """
        with blaming(f"tensor {tensor.name!r}"):
            dtype, shape = dtype_or_none(tensor.data_type), list(tensor.dims)
            if dtype is not None:
                self._budget.spend(shape, dtype)
            size = None if dtype is None else math.prod(shape) * dtype.itemsize
            content: Any = self._contents.pop(tensor.name, None) if detach else None
            if content is not None and (content.dtype, [*content.shape]) == (dtype, shape):
                return content
            if tensor.data_location == tensor.EXTERNAL:
                content = self._external({e.key: e.value for e in tensor.external_data}, size)
                tensor.ClearField("data_location")
                tensor.ClearField("external_data")
            if content is not None:
                if dtype is None or not detach:
                    tensor.raw_data = content.tobytes()
            elif dtype is None or tensor.HasField("raw_data"):
                content = tensor.raw_data
            else:
                content = onnx_module("numpy_helper").to_array(tensor).tobytes()
            if dtype is None:
                return None
            if len(content) != size:
                raise ValueError(f"{len(content)} bytes cannot fill {dtype}{shape}")
            if detach:
                clear_values(tensor)
            if dtype.kind == "b":
                return np.frombuffer(content, "u1").astype(bool).reshape(shape)
            return np.frombuffer(content, dtype).reshape(shape)

    def dense(self, sparse: Any) -> np.ndarray | None:
        """Its indices count through the whole array, or have a column for each axis."""
        values, indices = self.array(sparse.values), self.array(sparse.indices)
        if values is None:
            return None
        with blaming(f"tensor {sparse.values.name!r}"):
            self._budget.spend(shape := list(sparse.dims), values.dtype)
            if indices is None or indices.dtype.kind != "i" or values.shape != indices.shape[:1]:
                raise ValueError("it needs an integer index for each value")
            whole = np.zeros(shape, values.dtype)
            places = indices.T if indices.ndim > 1 else np.unravel_index(indices, shape)
            whole.flat[np.ravel_multi_index(tuple(places), shape)] = values
            return whole

    def _external(self, place: dict[str, str], size: int | None) -> np.ndarray:
        location = Path(place.get("location", ""))
        beside = [real(folder / location) for folder in self._folders]
        file = next(filter(Path.exists, beside), beside[0])
        is_below = not location.is_absolute() and ".." not in location.parts
        if not is_below or not any(map(file.is_relative_to, self._homes)):
            raise ValueError(f"its data is in {str(location)!r}, outside the model's folder")
        if not file.is_file():
            raise ValueError(f"its data is in {str(location)!r}, which is not beside the model")
        start, available = int(place.get("offset") or 0), file.stat().st_size
        length = int(place.get("length") or (available - start if size is None else size))
        if min(start, length) < 0 or start + length > available or size not in (None, length):
            raise ValueError(f"{length} bytes from {start} in {str(location)!r} cannot hold it")
        if size is None:
            self._budget.spend([length], np.dtype("u1"))
        self.files.add(file)
        with file.open("rb") as stream:
            stream.seek(start)
            return read_aligned(stream, length)
