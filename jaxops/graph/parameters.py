"""A weight as its author had it, where the file stores it renamed, transposed or more than once."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxops.core.values import is_jax_array
from jaxops.graph import x64
from jaxops.graph.files import aligned_bytes
from jaxops.graph.nodes import TensorType

_ROWS = 64  # so many are transposed at a time, which keeps them in the cache


class Copy(NamedTuple):
    """A stored tensor that is the weight or its transpose, repeated along any axes of size 1."""

    name: str
    shape: tuple[int, ...]
    is_transposed: bool = False

    def of(self, weight: Any) -> Any:
        if self.is_transposed:
            return weight.T
        repeated = jnp.broadcast_to if is_jax_array(weight) else np.broadcast_to
        return weight if weight.shape == self.shape else repeated(weight, self.shape)


class Parameter(NamedTuple):
    type: TensorType
    copies: tuple[Copy, ...]

    def found_in(self, first_copy: np.ndarray) -> np.ndarray:
        if self.copies[0].is_transposed:
            return first_copy.T
        corner: Any = *map(slice, self.type.shape or ()), ...
        return first_copy[corner]


def as_stored(arrays: Mapping[str, Any], parameters: Mapping[str, Parameter]) -> dict[str, Any]:
    """Put the copies of each parameter in its place. One that is given by its own name stays."""
    copies: dict[str, Any] = {}
    for name in filter(parameters.__contains__, arrays):
        weight = x64.fitted(name, arrays[name], parameters[name].type)
        copies |= {copy.name: copy.of(weight) for copy in parameters[name].copies}
    return copies | {name: x for name, x in arrays.items() if name not in parameters}


def on_the_device(x: np.ndarray) -> Any:
    """On a CPU, the result shares aligned memory. A 64-bit array stays if JAX would narrow it."""
    if x64.is_narrowed(x.dtype):
        return x
    if not x.flags.c_contiguous:
        ordered = aligned_bytes(x.nbytes).view(x.dtype).reshape(x.shape)
        for i in range(0, x.shape[-1], _ROWS):
            ordered[..., i : i + _ROWS] = x[..., i : i + _ROWS]
        x = ordered
    return jax.device_put(x)


def is_transpose(a: np.ndarray, b: np.ndarray) -> bool:
    if (a.shape, a.dtype) != (b.shape[::-1], b.dtype):
        return False
    blocks = (slice(i, i + _ROWS) for i in range(0, len(a), _ROWS))
    return all(np.array_equal(a[rows], b[:, rows].T) for rows in blocks)
