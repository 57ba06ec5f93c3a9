"""Sums, quotients and slopes whose steps stay in range wherever the result does."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.ops.common.fast_path import with_fast_path

HEADROOM = 2.0**40  # more than the number of terms in any sum


def is_normal(x: Array) -> Array:
    """Say where `x` has neither overflowed nor underflowed."""
    return jnp.isfinite(x) & (abs(x) >= jnp.finfo(x.dtype).tiny)


def with_headroom(linear: Callable[[Array], Array], x: Array) -> Array:
    """Return `linear(x)`, found again from smaller terms where a partial sum overflows."""
    y = linear(x)
    return jnp.where(jnp.isfinite(y), y, linear(x / HEADROOM) * HEADROOM)


def reduced_with_headroom(linear: Callable[[Array], Array], x: Array) -> Array:
    """The same for a small result, which a CPU inspects before it makes a second pass."""
    y = linear(x)
    if not jnp.issubdtype(x.dtype, jnp.inexact):
        return y
    return with_fast_path(
        x, lambda: jnp.isfinite(y).all(), lambda: y, lambda: with_headroom(linear, x)
    )


def quotient(x: Array, y: Array, divide: Callable[[Array, Array], Array] = jnp.divide) -> Array:
    """Return `x / y`. XLA may multiply by `1 / y`, which underflows for the largest `y`."""
    huge = is_huge(y)
    return divide(jnp.where(huge, x / 4, x), jnp.where(huge, y / 4, y))


def quotient_gradients(g: Array, x: Array, y: Array) -> tuple[Array, Array]:
    """Return `g / y` and `-g * x / y**2`."""
    inverse = 1 / jnp.where(is_huge(y), y / 4, y)
    return quotient(g, y), times(g, jnp.where(is_huge(y), x / -16, -x), inverse, inverse)


def is_huge(y: Array) -> Array:
    return abs(y) > 1 / jnp.finfo(y.dtype).tiny


def times(g: Array, slope: Array, *factors: Any) -> Array:
    """Multiply `g` by a slope that is a product, and may be out of range where the result is not.

    Two numbers whose product is out of range lie on one side of 1, so `g` can take them in turn.
    """
    for factor in factors:
        apart = ~is_normal(slope * factor) & (slope != 0) & (factor != 0)
        g, slope = g * jnp.where(apart, slope, 1), jnp.where(apart, 1, slope) * factor
    return g * slope


def times_ratio(g: Array, x: Any, y: Array, *factors: Any) -> Array:
    """Multiply `g` by `x / y`, as `times` does, even where `1 / y` would underflow."""
    quarter = jnp.where(is_huge(y), 0.25, 1).astype(y.dtype)
    return times(g, 1 / (y * quarter), x, quarter, *factors)


def exp_in_halves(x: Array) -> tuple[Array, Array]:
    """Return two factors of `exp(x)`: itself and 1, unless it would be out of range."""
    far = abs(x.real) > -np.log(jnp.finfo(x.dtype).tiny)
    first = jnp.exp(jnp.where(far, x / 2, x))
    return first, jnp.where(far, first, 1)
