"""Floats narrower than float32, which are worked out in float32: in bfloat16, 256 + 1 is 256."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax


def is_inexact(x: Any) -> bool:
    return jnp.issubdtype(x.dtype, jnp.inexact)


def is_narrow(dtype: Any) -> bool:
    return jnp.issubdtype(dtype, jnp.floating) and np.dtype(dtype).itemsize < 4


def upcast(x: Array) -> Array:
    return x.astype(np.float32) if is_narrow(x.dtype) else x


def upcast_with_ties(x: Array) -> Array:
    """For an op that compares. XLA skips the rounding of a bfloat16 value that is widened again."""
    if x.dtype != jnp.bfloat16:
        return upcast(x)
    return lax.reduce_precision(upcast(lax.stop_gradient(x)), exponent_bits=8, mantissa_bits=7)


def narrow_result_type(arrays: Sequence[Array]) -> np.dtype[Any] | None:
    """Return the dtype that the arrays promote to, if it is narrow."""
    dtype = jnp.result_type(*arrays)
    return computable(dtype) if is_narrow(dtype) else None


def computable(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Refuse the storage formats in which a result that does not fit would look like any other."""
    if is_narrow(dtype):
        nan, minus_one = np.array([np.nan, -1], np.float32).astype(dtype).astype(np.float32)
        if nan == nan or minus_one != -1:
            raise TypeError(f"{dtype} has no NaN or no sign to compute with; cast it first")
    return dtype
