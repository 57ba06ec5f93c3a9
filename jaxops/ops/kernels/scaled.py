"""Floats with an integer exponent of their own, whose products never overflow or underflow."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

FARTHEST = 2**29  # exponent; the sum of two still fits int32


class Scaled(NamedTuple):
    """The number `special * fraction * 2 ** exponent`. Derivatives flow through the first two.

    Attributes:
        special: The product of the zeros, infinities and NaNs among the factors, or 1. Kept apart
            so that the rest is still scaled, for the derivative at a zero.
        fraction: From 1 to 4 in magnitude.
    """

    special: Array
    fraction: Array
    exponent: Array


def split(x: Array) -> Scaled:
    is_special = (x == 0) | ~jnp.isfinite(x)
    return _normalized(jnp.where(is_special, x, 1), jnp.where(is_special, 1, x), 0)


def multiply(a: Scaled, b: Scaled) -> Scaled:
    exponent = (a.exponent + b.exponent).clip(-FARTHEST, FARTHEST)
    return _normalized(a.special * b.special, a.fraction * b.fraction, exponent)


def divide(a: Scaled, b: Scaled) -> Scaled:
    return _normalized(a.special / b.special, a.fraction / b.fraction, a.exponent - b.exponent)


def add(a: Scaled, b: Scaled) -> Scaled:
    exponent = jnp.maximum(*(jnp.where(x.special == 0, -FARTHEST, x.exponent) for x in (a, b)))
    first, second = (
        x.special * x.fraction * _power_of_two(x.exponent - exponent, x.fraction.dtype)
        for x in (a, b)
    )
    total = split(first + second)
    return total._replace(exponent=total.exponent + jnp.where(total.special == 1, exponent, 0))


def value(a: Scaled) -> Array:
    return times(jnp.ones((), a.fraction.dtype), a)


def times(g: Array, a: Scaled) -> Array:
    """Return `g * a` as plain floats. This is linear in `g`, so a rule can end with it."""
    # Every step leads the same way, so none leaves the range unless the result does.
    info, dtype = jnp.finfo(a.fraction.dtype), a.fraction.dtype
    first = a.exponent.clip(info.minexp, info.maxexp - 3)
    second = (a.exponent - first).clip(info.minexp, info.maxexp - 1)
    is_zero = a.special == 0  # in forward mode the steps are reversed, and it would come too late
    y = g * (a.special * a.fraction * _power_of_two(first, dtype))
    for step in second, a.exponent - first - second:
        y = y * _power_of_two(jnp.where(is_zero, 0, step), dtype)
    return y


def span(x: Array, axes: Any) -> Array:
    """Return a bound on the exponent of any product of nonzero elements along `axes`."""
    info = jnp.finfo(x.dtype)
    # Read as an integer, a float is nearly its logarithm.
    distance = abs(_bits(abs(x)) - _bits(np.ones((), info.dtype))).astype(info.dtype)
    total = jnp.where(x == 0, 0, distance).sum(axes)
    return total.max(initial=0) * (1.5 / 2**info.nmant)


def _normalized(special: Array, x: Array, exponent: Any) -> Scaled:
    info = jnp.finfo(x.dtype)
    size = jnp.maximum(abs(x.real), abs(x.imag)) if jnp.iscomplexobj(x) else abs(x)
    shift = (_bits(size) >> info.nmant).astype(np.int32) + (info.minexp - 1)
    shift = shift.clip(info.minexp, -info.minexp)
    return Scaled(special, x * _power_of_two(-shift, x.dtype), exponent + shift)


def _bits(x: Any) -> Array:
    return lax.bitcast_convert_type(lax.stop_gradient(x), np.dtype(f"i{x.itemsize}"))


def _power_of_two(exponent: Array, dtype: Any) -> Array:
    """Return the nearest that is a normal float."""
    info = jnp.finfo(dtype)
    biased = exponent.clip(info.minexp, info.maxexp - 1) + (1 - info.minexp)
    return lax.bitcast_convert_type(biased.astype(f"i{info.bits // 8}") << info.nmant, info.dtype)
