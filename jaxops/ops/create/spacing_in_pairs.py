"""Evenly spaced points on a TPU, which has no 64-bit types: in pairs of float32, and in uint32."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.implementation import Call, Implementation, never
from jaxops.core.precision import is_inexact
from jaxops.core.samples import Sample, integers, normal
from jaxops.core.values import Constant
from jaxops.ops.common import pairs, scaled
from jaxops.ops.common.pairs import Pair
from jaxops.ops.create import spacing
from jaxops.ops.create.spacing import End

NOISE = 2.0**-43  # of the larger end: the most that a point can be off


def _has_no_64_bit_arrays(call: Call) -> bool | str:
    dtypes = [call.dtype, *(x.dtype for x in (call.start, call.other) if isinstance(x, Array))]
    return (
        all(each.itemsize <= 4 or each == np.complex64 for each in dtypes)
        or "64 bits are asked for"
    )


in_pairs = Implementation(
    "in_pairs",
    "Works in pairs of float32, in place of float64.",
    platforms=["tpu"],
    needs_whole_arrays=False,
    supports=_has_no_64_bit_arrays,
    beats_jax=never,
    samples=[
        Sample("linspace", normal(8), normal(mean=9), 4000),
        Sample("linspace", integers(8, below=2**31), integers(below=9), 4000, dtype="int32"),
        Sample("histogram", integers(4000, below=1025), 16),
    ],
)


def _in_32_bits(function: Callable[..., Array]) -> Callable[..., Array]:
    @functools.wraps(function)
    def narrow(start: End, other: End, steps: Any, num: Any, dtype: np.dtype[Any]) -> Array:
        ends = (np.asarray(x.value) if isinstance(x, Constant) else x for x in (start, other))
        with jax.enable_x64(False):
            return function(*ends, spacing.as_number(steps), num, dtype)

    return narrow


@spacing.points.implement(in_pairs)
@_in_32_bits
def points(start: End, other: End, steps: Any, num: Any, dtype: np.dtype[Any]) -> Array:
    i = spacing.positions(num, max(np.ndim(start), np.ndim(other)))
    if dtype.kind == "c":
        return lax.complex(*(_line(f(start), f(other), steps, i).high for f in (np.real, np.imag)))
    if jnp.issubdtype(dtype, jnp.integer):
        return _integers(start, other, steps, i).astype(dtype)
    y = _line(start, other, steps, i).high
    return (jnp.broadcast_to(pairs.of(start).high, y.shape) if num == 1 else y).astype(dtype)


@spacing.integers_fit.implement(in_pairs)
@_in_32_bits
def _fit(start: End, other: End, steps: Any, num: Any, dtype: np.dtype[Any]) -> Array:
    i = spacing.positions(2, max(np.ndim(start), np.ndim(other))) * (spacing.as_number(num) - 1)
    y, limits = _line(start, other, steps, i), np.iinfo(dtype)
    below, above = (pairs.subtract(y, pairs.of(n)).high for n in (limits.min - 1, limits.max + 1))
    return ((below > 0) & (above < 0)).all(0)


def _line(start: Any, other: Any, steps: Any, i: Array) -> Pair:
    """Work in a unit that brings the larger end near 1, so that no part leaves the range."""
    ends = pairs.of(start), pairs.of(other)
    exponent = scaled.split(jnp.maximum(*(abs(end.high) for end in ends))).exponent
    first, second = (end.scaled(scaled.power_of_two(-exponent, np.float32)) for end in ends)
    step = second
    if steps is not None:
        step = pairs.divide(pairs.subtract(second, first), pairs.of(steps))
    way = pairs.multiply(pairs.of(i), step)
    y = pairs.add(first, way)
    y = _where(abs(y.high) <= NOISE * abs(way.high), y.scaled(0), y)
    y, is_finite = y.scaled(scaled.power_of_two(exponent, np.float32)), jnp.isfinite(y.high)
    y = _where(is_finite & (i == 0), ends[0], y)
    return y if steps is None else _where(is_finite & (i == steps), ends[1], y)


def _where(condition: Array, a: Pair, b: Pair) -> Pair:
    return Pair(*(jnp.where(condition, *each) for each in zip(a, b, strict=True)))


def _integers(start: Any, other: Any, steps: Any, i: Array) -> Array:
    """Find the nearest integer modulo 2 ** 32, and step toward zero if the point falls short."""
    y = _line(start, other, steps, i)
    upper = jnp.floor(y.high / 2**16)
    rest = y.high - upper * 2**16
    units = (rest + y.low).round()
    nearest = (_word(upper.astype(np.int32)) << 16) + _word(units.astype(np.int32))
    if is_inexact(start) or is_inexact(other):
        excess, size = (rest - units) + y.low, abs(y.high) + abs(pairs.of(start).high)
        excess = jnp.where(abs(excess) <= NOISE * size, 0, excess)
    elif steps is None:
        return nearest
    else:  # times the steps, it is a whole number that int32 holds
        first, second = _word(start), _word(other)
        excess = ((first - nearest) * _word(steps) + (second - first) * _word(i)).astype(np.int32)
    is_short = (nearest != 0) & (excess != 0) & ((excess < 0) == (y.high > 0))
    return nearest - _word(is_short * jnp.sign(y.high).astype(np.int32))


def _word(x: Any) -> Any:
    return x.astype(np.uint32) if isinstance(x, Array) else np.asarray(x).astype(np.uint32)
