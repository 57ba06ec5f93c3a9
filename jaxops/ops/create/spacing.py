"""The arithmetic of evenly spaced points. It needs 64-bit types to be on.

Throughout, `other` is the stop, `steps` steps from `start`; or, where `steps` is None, the step.
"""

from typing import Any, TypeAlias

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.dispatcher import dispatched
from jaxops.core.implementation import Call, Implementation, Thresholds, never
from jaxops.core.samples import Sample, normal
from jaxops.core.values import Constant
from jaxops.ops.common.fusion import materialize_if_large

End: TypeAlias = Any  # an array, or a `Constant` of 64 bits

_SIZES = Thresholds("0.10.2", "0.12.2", fewest_points=2**16)


@dispatched("arange linspace")
def points(start: End, other: End, steps: Any, num: Any, dtype: np.dtype[Any]) -> Array:
    """Return `num` points along a new first axis."""
    (start, other), steps = _as_arrays(start, other), as_number(steps)
    if dtype.kind == "c":
        part = jnp.finfo(dtype).dtype
        return lax.complex(
            *(_floats(f(start), f(other), steps, num, part) for f in (jnp.real, jnp.imag))
        )
    if jnp.issubdtype(dtype, jnp.integer):
        return _integers(start, other, steps, positions(num, start.ndim), dtype)
    return _floats(start, other, steps, num, dtype)


def _as_arrays(*ends: End) -> Any:
    return jnp.broadcast_arrays(
        *(_rebuilt(end.value) if isinstance(end, Constant) else end for end in ends)
    )


def _rebuilt(value: Any) -> Any:
    """JAX would hoist an array out of this platform's branch, so it goes in 32-bit words."""
    if not np.ndim(value):
        return jnp.asarray(value)
    if value.dtype.kind == "c":
        return lax.complex(_rebuilt(value.real), _rebuilt(value.imag))
    return lax.bitcast_convert_type(value[..., None].copy().view(np.uint32), value.dtype)


def as_number(size: Any) -> Any:
    """Count a symbolic size: JAX lowers one in 32 bits although it was traced in 64."""
    is_known = size is None or type(size) is int
    return size if is_known else jnp.ones(size, np.int32).sum(dtype=np.int32)


def positions(num: Any, rank: int) -> Array:
    return lax.broadcasted_iota(np.int32, (num,) + (1,) * rank, 0)


def _divide(x: Array, n: Any) -> Array:
    # XLA would multiply by the reciprocal of a constant or a broadcast: 49 * (1 / 49) is not 1.
    return x / lax.optimization_barrier(jnp.full_like(x, n))


def _floats(start: Array, other: Array, steps: Any, num: Any, dtype: np.dtype[Any]) -> Array:
    start, other = start.astype(np.float64), other.astype(np.float64)
    if num == 1:
        return _round(start[None], dtype)
    return _several_floats(start, other, steps, num, dtype)


@dispatched("arange linspace")
def _several_floats(
    start: Array, other: Array, steps: Any, num: Any, dtype: np.dtype[Any]
) -> Array:
    i = positions(num, start.ndim)
    finite = jnp.isfinite(start) & jnp.isfinite(other)
    y = jnp.where(finite & (i == 0), start, _line(start, other, steps, num, i))
    return _round(y if steps is None else jnp.where(finite & (i == steps), other, y), dtype)


def _is_one_range_of_float32(call: Call) -> bool | str:
    is_known = type(call.num) is int and call.num > 0 and call.steps is not None
    return (
        is_known and not call.start.ndim and call.dtype == np.float32
    ) or "it takes two numbers as ends, and gives float32"


tiled = Implementation(
    "tiled",
    "Counts the points as rows plus columns, which vectorises better.",
    supports=_is_one_range_of_float32,
    is_faster=lambda call: call.num >= _SIZES.fewest_points,
    thresholds=_SIZES,
    beats_jax=never,
    samples=[Sample("linspace", normal(), normal(mean=9), num) for num in (4000, 10**6)],
)


@_several_floats.implement(tiled)
def _in_rows(start: Array, other: Array, steps: Any, num: int, dtype: np.dtype[Any]) -> Array:
    # Ends that are float32 already come out exact by rounding alone, with no selects.
    start, other = (lax.reduce_precision(end, 11, 23) for end in (start, other))

    def compute() -> Array:
        return _line(start, other, steps, num, _positions_in_rows(num)).astype(dtype)

    return materialize_if_large(compute, jnp.broadcast_to(start, num)).ravel()


def _line(start: Array, other: Array, steps: Any, num: Any, i: Array) -> Array:
    """Return the points at positions `i`, measured from the point nearest to zero.

    One anchor keeps them monotonic. This one keeps small points accurate, and no product can
    overflow, since none is larger than an end.
    """
    if steps is None:
        step, last = other, as_number(num) - 1
    else:
        span, last = other - start, steps
        halved = 2 * _divide(other / 2 - start / 2, steps)
        step = jnp.where(jnp.isfinite(span), _divide(span, steps), halved)
    k = jnp.clip(jnp.where(step == 0, 0, -start / step).round(), 0, last)
    nearer, offset = start, k
    if steps is not None:
        nearer, offset = jnp.where(2 * k > last, other, start), jnp.where(2 * k > last, k - last, k)
    anchor = nearer + offset * step
    is_noise = abs(anchor) <= 4 * np.finfo(np.float64).eps * abs(nearer)
    anchor = jnp.where(jnp.isfinite(step + start), jnp.where(is_noise, 0, anchor), jnp.nan)
    return anchor + (i - k) * step


def _positions_in_rows(num: int) -> Array:
    width = next((width for width in range(1024, 255, -1) if num % width == 0), num)
    rows, columns = jnp.arange(0, num, width, np.int32), jnp.arange(width, dtype=np.int32)
    rows, columns = lax.optimization_barrier((rows.astype(np.float64), columns.astype(np.float64)))
    return rows[:, None] + columns


def _round(y: Array, dtype: np.dtype[Any]) -> Array:
    """Round once: XLA converts float64 to a half type by way of float32, which rounds twice."""
    if dtype.itemsize < 4:
        info = jnp.finfo(dtype)
        tiny = float(info.smallest_subnormal)
        normal = lax.reduce_precision(y, exponent_bits=11, mantissa_bits=info.nmant)
        y = jnp.where(abs(y) < float(info.smallest_normal), (y / tiny).round() * tiny, normal)
    return y.astype(dtype)


def _estimate(start: Array, other: Array, steps: Any, i: Array) -> Array:
    """Multiply before dividing, so that a point that is a whole number comes out as one."""
    start, other = start.astype(np.float64), other.astype(np.float64)
    if steps is None:
        return start + i * other
    return jnp.where(i == steps, other, start + _divide(i * (other - start), steps))


def _are_whole(*ends: Array) -> bool:
    return not any(jnp.issubdtype(end.dtype, jnp.inexact) for end in ends)


def _integers(start: Array, other: Array, steps: Any, i: Array, dtype: np.dtype[Any]) -> Array:
    if not _are_whole(start, other):
        return _estimate(start, other, steps, i).astype(dtype)
    # Modulo 2**64, where every signed and unsigned end, and every distance, has a place.
    first, second, i = (x.astype(np.uint64) for x in (start, other, i))
    if steps is None:
        return (first + i * second).astype(dtype)
    steps = jnp.asarray(steps, np.uint64)
    rising = jnp.where((start < 0) == (other < 0), first <= second, start < 0)
    whole, rest = jnp.divmod(jnp.where(rising, second - first, first - second), steps)
    carried, fraction = jnp.divmod(rest * i, steps)
    distance = whole * i + carried
    y = jnp.where(rising, first + distance, first - distance)
    # So far the fraction was dropped toward `start`; it has to be dropped toward zero.
    sign = y if dtype == np.uint64 else y.astype(np.int64)
    up, down = (fraction > 0) & rising & (sign < 0), (fraction > 0) & ~rising & (sign > 0)
    return (y + up - down).astype(dtype)


@dispatched("linspace")
def integers_fit(start: End, other: End, steps: Any, num: Any, dtype: np.dtype[Any]) -> Array:
    """Return whether the first and the last point of each range fit the integer `dtype`."""
    (start, other), steps = _as_arrays(start, other), as_number(steps)
    i = positions(2, start.ndim) * (as_number(num) - 1)
    estimate, limits = _estimate(start, other, steps, i), np.iinfo(dtype)
    if _are_whole(start, other):  # float64 cannot place a 64-bit limit, but it can see a wrap
        error = _integers(start, other, steps, i, dtype).astype(np.float64) - estimate
        return (abs(error) < 2.0 ** (limits.bits - 1)).all(0)
    return ((jnp.trunc(estimate) >= float(limits.min)) & (estimate < float(limits.max + 1))).all(0)
