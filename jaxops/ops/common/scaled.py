"""Floats with an integer exponent of their own, whose products never overflow or underflow.

The two parts must come from the same bits, so split only arrays that are `with_materialized`.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.ops.common.fusion import with_materialized

FARTHEST = 2**27  # exponent; the sum of a few still fits int32


class Scaled(NamedTuple):
    """The number `fraction * 2 ** exponent`. The fraction is near 1, or else 0 or not finite."""

    fraction: Array
    exponent: Array


def split(x: Array, exponent: Any = 0) -> Scaled:
    """Return `x * 2 ** exponent`."""
    info, size = jnp.finfo(x.dtype), ordinary_size(x)
    shift = (_bits(size) >> info.nmant).astype(np.int32) + (info.minexp - 1)
    shift = shift.clip(info.minexp, -info.minexp)
    return Scaled(x * power_of_two(-shift, x.dtype), (exponent + shift).clip(-FARTHEST, FARTHEST))


def ordinary_size(x: Array) -> Array:
    """Return `abs(x)` as a constant, with 1 for a zero, an infinity or a NaN."""
    size = abs(lax.stop_gradient(x))
    return jnp.where((size == 0) | ~jnp.isfinite(size), 1, size)


def balanced(x: Array, axis: int) -> Scaled:
    """Split `x` so that any run of fractions along `axis`, zeros aside, has a product near 1."""
    fraction, exponent = split(x)
    so_far = lax.cumsum(jnp.log2(ordinary_size(fraction)), axis)
    shift = with_materialized(lambda s: jnp.diff(s.round().astype(np.int32), 1, axis, 0), so_far)
    return Scaled(fraction * power_of_two(-shift, x.dtype), exponent + shift)


def multiply(a: Scaled, b: Scaled) -> Scaled:
    return split(a.fraction * b.fraction, a.exponent + b.exponent)


def divide(a: Scaled, b: Scaled) -> Scaled:
    return split(a.fraction / b.fraction, a.exponent - b.exponent)


def add(a: Scaled, b: Scaled) -> Scaled:
    exponent = jnp.maximum(*(jnp.where(x.fraction == 0, -FARTHEST, x.exponent) for x in (a, b)))
    first, second = (
        x.fraction * power_of_two(x.exponent - exponent, x.fraction.dtype) for x in (a, b)
    )
    return split(first + second, exponent)


def value(a: Scaled) -> Array:
    return times(jnp.ones((), a.fraction.dtype), a)


def times(g: Array, a: Scaled) -> Array:
    """Return `g * a` as plain floats. This is linear in `g`, so a rule can end with it."""
    # Every step leads the same way, so none leaves the range unless the result does.
    fraction, exponent = split(*a)
    info, dtype = jnp.finfo(fraction.dtype), fraction.dtype
    first = exponent.clip(info.minexp, info.maxexp - 3)
    second = (exponent - first).clip(info.minexp, info.maxexp - 1)
    y = g * (fraction * power_of_two(first, dtype))
    for step in second, exponent - first - second:
        # Forward mode takes the steps in reverse, and a zero would come after the overflow.
        y = y * power_of_two(jnp.where(fraction == 0, 0, step), dtype)
    return y


def stays_in_range(x: Array, axes: Any, share: float = 1) -> Array:
    """Say whether any product of nonzero elements along `axes` keeps to a share of the range."""
    x, info = lax.stop_gradient(x), jnp.finfo(x.dtype)
    # The second term leaves the zeros out. XLA's CPU sums fuse it, as they would not a select.
    distance = jnp.minimum(abs(jnp.log(abs(x))), jnp.sqrt(abs(-x)) * (info.max / 2))
    return distance.sum(axes).max(initial=0) < -np.log(info.tiny) * share


def _bits(x: Any) -> Array:
    return lax.bitcast_convert_type(lax.stop_gradient(x), np.dtype(f"i{x.itemsize}"))


def power_of_two(exponent: Array, dtype: Any) -> Array:
    """Return the nearest that is a normal float."""
    info = jnp.finfo(dtype)
    biased = exponent.clip(info.minexp, info.maxexp - 1) + (1 - info.minexp)
    return lax.bitcast_convert_type(biased.astype(f"i{info.bits // 8}") << info.nmant, info.dtype)
