"""Comparing numbers of two dtypes by their values, which promotion could wrap or round."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.precision import is_narrow, upcast


def comparable(x: Array, y: Array) -> tuple[Array, Array]:
    """Return a pair in the same order as `x` and `y`."""
    if promotion_rounds(x, y):
        return _beside_floats(x, y) if x.dtype.kind in "iu" else _beside_floats(y, x)[::-1]
    if is_narrow(dtype := jnp.result_type(x, y)):
        return _beside_narrow(x, dtype), _beside_narrow(y, dtype)
    if x.dtype == y.dtype or not all(jnp.issubdtype(each.dtype, jnp.integer) for each in (x, y)):
        return x, y
    if max(jnp.iinfo(x.dtype).max, jnp.iinfo(y.dtype).max) <= jnp.iinfo(jnp.result_type(int)).max:
        return x.astype(int), y.astype(int)
    # One is of the widest unsigned type, and so above the other wherever that is negative.
    unsigned, is_mixed = jnp.result_type(jnp.uint), (x < 0) | (y < 0)
    return (
        jnp.where(is_mixed, y < 0, x.astype(unsigned)),
        jnp.where(is_mixed, x < 0, y.astype(unsigned)),
    )


def promotion_rounds(x: Array, y: Array) -> bool:
    """Say whether one holds floats, and the other integers with more digits than those have."""
    return any(
        jnp.issubdtype(other.dtype, jnp.floating)
        and whole.dtype.kind in "iu"
        and whole.itemsize >= max(other.itemsize, 4)
        for whole, other in [(x, y), (y, x)]
    )


def nearest(x: Array, dtype: Any) -> tuple[Array, Array, Array]:
    """Cast `x` to a neighbour in `dtype`, and say where `x` is below that, and where above.

    NaN is above every integer.
    """
    near = x.astype(dtype)
    if near.dtype.kind in "iu":
        near = jnp.where(x != x, np.array(jnp.iinfo(dtype).max, dtype), near)
    own, other = comparable(x, near)
    return near, own < other, ~(own <= other)


def _beside_floats(whole: Array, y: Array) -> tuple[Array, Array]:
    """Where the rounded integer ties with `y`, what the rounding lost decides."""
    y = upcast(y)
    rounded = whole.astype(y.dtype)
    back, is_past_the_end = rounded.astype(whole.dtype), rounded >= jnp.iinfo(whole.dtype).max + 1.0
    ties = rounded == y
    return (
        jnp.where(ties, whole > back, rounded),
        jnp.where(ties, (whole < back) | is_past_the_end, y),
    )


def _beside_narrow(x: Array, dtype: Any) -> Array:
    """A Python float is rounded as the array was, so that 0.1 equals 0.1, if it is in range."""
    if x.dtype == dtype or not jnp.issubdtype(x.dtype, jnp.floating):
        return x.astype(np.float32)
    rounded = upcast(x.astype(dtype))
    return jnp.where(jnp.isfinite(rounded) & (rounded != 0), rounded, x)
