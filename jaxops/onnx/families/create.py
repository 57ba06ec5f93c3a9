"""ONNX's ops that make new arrays."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.attributes import countable
from jaxops.core.errors import describe
from jaxops.core.precision import is_inexact
from jaxops.core.values import constant, scalar
from jaxops.onnx.translation import dtype_of, translator
from jaxops.ops.create.fills import full
from jaxops.ops.create.ranges import arange
from jaxops.ops.math.casting import in_dtype

_ZERO = np.zeros(1, np.float32)


@translator.entry("ConstantOfShape")
def _constant_of_shape(shape: Array, *, value: Any = _ZERO) -> Array:
    return full(constant("shape", shape), value.reshape(()))


@translator.entry("Range")
def _range(start: Array, limit: Array, delta: Array, *, stash_type: int = 1) -> Array:
    """A step that points away from the limit gives nothing."""
    first, stop, step = scalar("start", start), scalar("limit", limit), scalar("delta", delta)
    if not step:
        raise ValueError("delta is 0")
    if not is_inexact(start):
        return arange(
            first, max(stop, first) if step > 0 else min(stop, first), step, dtype=start.dtype
        )
    # The count is ONNX's formula, even where the last number rounds to the limit.
    (n,) = countable(max(math.ceil((stop - first) / step), 0))
    wide = jnp.promote_types(start.dtype, jax.dtypes.canonicalize_dtype(dtype_of(stash_type)))
    return in_dtype(first + jnp.arange(n, dtype=wide) * step, start.dtype)


@translator.entry("EyeLike")
def _eye_like(x: Array, *, dtype: int | None = None, k: int = 0) -> Array:
    """A matrix of the input's shape, with ones on the diagonal `k`."""
    if x.ndim != 2:
        raise ValueError(f"takes a matrix, got {describe(x)}")
    rows, columns = x.shape
    ones = jnp.eye(rows, columns, min(max(k, -rows), columns), bool)
    return in_dtype(ones, x.dtype if dtype is None else dtype_of(dtype))


translator.bounded.add("EyeLike")
