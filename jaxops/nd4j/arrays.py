"""ND4J's arrays: a shape-info vector and a buffer, alone in a `.bin` file or inside a graph."""

import io
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxops.graph.files import MAX_BYTES, Budget, FilePath, reading

_EXPECTED = "an array saved by Nd4j.saveBinary or Nd4j.write"
_COUNT_BYTES = dict(HEAP=4, DIRECT=4, JAVACPP=4, LONG_SHAPE=8, MIXED_DATA_TYPES=8)
_TYPES = dict(
    BOOL="bool", BYTE="int8", SHORT="int16", INT="int32", LONG="int64", UBYTE="uint8",
    UINT16="uint16", UINT32="uint32", UINT64="uint64", HALF="float16", BFLOAT16="bfloat16",
    FLOAT="float32", DOUBLE="float64",
)  # fmt: skip
_EMPTY_FLAG = 1 << 3


def read_nd4j_array(path: FilePath, *, max_bytes: int = MAX_BYTES) -> np.ndarray:
    """Read an array that any generation of ND4J saved.

    Args:
        path: The `.bin` file.
        max_bytes: The most memory that the array may take.

    Returns:
        A NumPy array, in the file's own dtype.

    Raises:
        ValueError: If the file is empty, damaged, of another format or past a limit.
        OSError: If the file cannot be read.

    Examples:
        >>> jo.read_nd4j_array("notebooks/digits.bin").shape
        (32, 64)
    """
    with reading(path, _EXPECTED) as data:
        stream = io.BytesIO(data)
        info = _decode(*_record(stream), big_endian=True)
        if info.dtype.kind != "i":
            raise ValueError(f"the shape is stored as {info.dtype}; expected {_EXPECTED}")
        buffer, dtype = _record(stream)
        if stream.read(1):
            raise ValueError(f"more follows the array; expected {_EXPECTED}")
        return assemble(info.tolist(), buffer, dtype, True, Budget(max_bytes))


def assemble(
    info: Sequence[int], buffer: bytes, dtype: np.dtype[Any], big_endian: bool, budget: Budget
) -> np.ndarray:
    """Lay the buffer out as the shape-info says: rank, sizes, strides, flags and two more."""
    rank = info[0] if info else -1
    if rank < 0 or len(info) < 2 * rank + 4:
        raise ValueError(f"the shape-info {list(info[:12])} is corrupt")
    shape, strides, flags = info[1 : rank + 1], info[rank + 1 : 2 * rank + 1], info[-3]
    budget.spend(shape, dtype)
    if 0 in shape or (flags & _EMPTY_FLAG and not rank):
        return np.empty(shape or (0,), dtype)
    values = _decode(buffer, dtype, big_endian)
    strides = [stride * (n > 1) for stride, n in zip(strides, shape, strict=True)]
    last = sum((n - 1) * stride for n, stride in zip(shape, strides, strict=True))
    if min(strides, default=0) < 0 or last >= values.size:
        raise ValueError(f"{values.size} values cannot fill shape {shape} with strides {strides}")
    return np.ndarray(
        shape, dtype, values.view("u1"), 0, [s * dtype.itemsize for s in strides]
    ).copy()


def as_buffer(x: np.ndarray, info: Sequence[int], size: int, big_endian: bool) -> np.ndarray:
    """Return the `size` bytes that `assemble` makes `x` from."""
    buffer, width = np.zeros(size, "u1"), x.dtype.itemsize
    if x.size:
        strides = [s * width * (n > 1) for s, n in zip(info[x.ndim + 1 :], x.shape, strict=False)]
        words = np.ndarray(x.shape, f"{'>' if big_endian else '<'}u{width}", buffer, 0, strides)
        words[...] = x.view(f"u{width}")
    return buffer


def _decode(buffer: bytes, dtype: np.dtype[Any], big_endian: bool) -> np.ndarray:
    words = np.frombuffer(buffer, f"{'>' if big_endian else '<'}u{dtype.itemsize}")
    return words != 0 if dtype == np.bool_ else words.astype(f"u{dtype.itemsize}").view(dtype)


def _record(stream: io.BytesIO) -> tuple[bytes, np.dtype[Any]]:
    def take(size: int) -> bytes:
        if size > len(stream.getbuffer()) - stream.tell():
            raise ValueError(f"the file ends early; expected {_EXPECTED}")
        return stream.read(size)

    def word(known: dict[str, Any]) -> Any:
        text = take(int.from_bytes(take(2))).decode("latin-1")
        if text not in known:
            raise ValueError(
                f"found {text[:20]!r} for one of {', '.join(known)}; expected {_EXPECTED}"
            )
        return known[text]

    count = int.from_bytes(take(word(_COUNT_BYTES)))
    dtype = jnp.dtype(word(_TYPES))
    return take(count * dtype.itemsize), dtype
