"""Evenly spaced numbers."""

import math
from fractions import Fraction
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import DTypeLike

from jaxops.core.attributes import array_dtype, count, countable, is_integer
from jaxops.core.checks import Requirement
from jaxops.core.compat import default_platform, is_eager, is_tracing, max_dim
from jaxops.core.decorator import op
from jaxops.core.errors import first_element
from jaxops.core.implementation import Thresholds
from jaxops.core.index_ranges import IndexRange
from jaxops.core.precision import upcast
from jaxops.core.primitive import replaced
from jaxops.core.types import Arguments, ArrayLike, Axis, Shape, Spec
from jaxops.core.values import Constant, is_jax_array
from jaxops.ops.common.bounds import traced_if_symbolic
from jaxops.ops.create import spacing

MOST_POINTS = 2**31 - 1  # points are counted in int32


@op(
    family="create",
    arrays=("start", "stop", "step"),
    wide=True,
    linear="start stop step",
    nd4j=("linspace_random", "lin_space", "linspace"),
    tensorflow="LinSpace",
)
def linspace(
    start: ArrayLike,
    stop: ArrayLike | None = None,
    num: Axis = 50,
    *,
    step: ArrayLike | None = None,
    endpoint: bool = True,
    dtype: DTypeLike | None = None,
) -> Array:
    """Return `num` evenly spaced points from `start`, either up to `stop` or `step` apart.

    The ends are exact, the points are monotonic, and nothing overflows between finite ends. Floats
    are computed in float64 and rounded once; a TPU uses pairs of float32 for that. Integers are
    exact, and are truncated toward zero, where NumPy floors them. An end that is not finite gives
    NaN throughout.

    Args:
        start: The first point: a number, or an array that broadcasts with `stop` or `step`.
        stop: The last point. Give either this or `step`.
        num: The number of points, which is static.
        step: The distance from each point to the next.
        endpoint: Whether `stop` is the last point. If not, it lies one step past the last.
        dtype: The dtype of the result; by default, a float type that holds the ends.

    Returns:
        `[num, *ends]`, where `ends` is the shape that the two given arrays broadcast to.

    Gradient:
        With `t` running from 0 to 1, `start` gets `sum(g * (1 - t))` and `stop` gets `sum(g * t)`.
        With a step, `start` gets `sum(g)` and `step` gets `sum(g * arange(num))`.

    Raises:
        ValueError: If `num` is negative or above `2**31 - 1`, or an integer `dtype` cannot hold a
            point. Traced values are checked too.
        TypeError: If both or neither of `stop` and `step` are given, or `dtype` is real and an end
            is complex.

    Examples:
        >>> jo.linspace(-6, 0, 7)
        Array([-6., -5., -4., -3., -2., -1.,  0.], dtype=float32)
        >>> jo.linspace(9, step=-2, num=4, dtype=int)
        Array([9, 7, 5, 3], dtype=int32)
    """
    other: ArrayLike = step if stop is None else stop
    return spacing.points(start, other, _steps(stop, num, endpoint), num, np.dtype(dtype))


@linspace.backward
def _linspace_backward(
    g: Array, stop: Array | None, num: int, endpoint: bool
) -> tuple[Array | None, ...]:
    def weighted_sum(weights: Array, total: int = 1) -> Array:
        return jnp.tensordot(weights.astype(g.dtype) / total, g, 1, precision="highest")

    with jax.enable_x64(g.real.itemsize > 4):
        g, i, steps = upcast(g), jnp.arange(num, dtype=np.int32), _steps(stop, num, endpoint)
        if stop is None:
            return g.sum(0), None, weighted_sum(i)
        return weighted_sum(steps - i, steps), weighted_sum(i, steps), None


@linspace.measure
def _keep_64_bits_on_the_host(start: Any, stop: Any, step: Any) -> Arguments:
    """A TPU could not take them. An eager call elsewhere passes them, and so compiles only once."""
    if (is_eager() or not is_tracing()) and default_platform() != "tpu":
        return {}
    ends = dict(start=start, stop=stop, step=step)
    host = {name: end for name, end in ends.items() if end is not None and not is_jax_array(end)}
    return {
        name: Constant(end) for name, end in host.items() if np.real(np.asarray(end)).itemsize > 4
    }


@linspace.prepare
def _settle_dtype(
    start: Spec, stop: Spec | None, step: Spec | None, num: Any, dtype: Any
) -> Arguments:
    ends = [end for end in (start, stop, step) if end is not None]
    if len(ends) != 2:
        raise TypeError("give exactly one of stop and step")
    countable(_countable_points("num", num), *jnp.broadcast_shapes(*(end.shape for end in ends)))
    natural = jax.eval_shape(lambda a, b: a * 1.0 + b * 1.0, *ends).dtype
    dtype = natural if dtype is None else array_dtype(dtype)
    if not jnp.issubdtype(dtype, jnp.number):
        raise TypeError(f"dtype must be an integer, float or complex type, got {dtype}")
    if natural.kind == "c" and dtype.kind != "c":
        raise TypeError(f"complex ends need a complex dtype, got {dtype}")
    return dict(dtype=dtype)


@linspace.requires
def _integers_fit(
    start: Any, stop: Any, step: Any, num: int, endpoint: bool, dtype: np.dtype[Any]
) -> Requirement | None:
    if dtype.kind not in "iu" or num == 0:
        return None
    name, other = ("step", step) if stop is None else ("stop", stop)
    settings = dict(steps=_steps(stop, num, endpoint), num=num, dtype=dtype)
    ends = start, other
    arrays = [i for i, end in enumerate(ends) if not isinstance(end, Constant)]

    def fit(*values: Any) -> Array:
        return spacing.integers_fit(*replaced(ends, arrays, values[: len(arrays)]), **settings)

    def fault(*values: Any) -> str | None:
        given = (
            np.asarray(getattr(end, "value", end))
            for end in replaced(ends, arrays, values[: len(arrays)])
        )
        return _point_that_does_not_fit(name, *given, **settings)

    values = [ends[i] for i in arrays] or [np.int32(0)]  # for a symbolic size to trace
    return Requirement((traced_if_symbolic(values[0], (num,)), *values[1:]), fit, fault)


@linspace.beats_jax(Thresholds("0.10.2", "0.12.2", fewest_points=2**20))
def _is_long(num: int, fewest_points: int) -> bool:
    return num >= fewest_points


@linspace.examples
def _unit_intervals(shape: Shape, dtype: np.dtype[Any]) -> tuple[np.ndarray, np.ndarray]:
    return np.zeros(shape, dtype), np.ones(shape, dtype)


@op(family="create", arrays=(), wide=True, nd4j="range", tensorflow="Range", onnx="Range")
def arange(
    start: float, stop: float | None = None, step: float = 1, *, dtype: DTypeLike | None = None
) -> Array:
    """Return the numbers from `start` (or 0), `step` apart, that come before `stop`.

    Floats are computed in float64 and rounded once, and none of them equals `stop`. A last point
    that would round to `stop` from less than half a step away is left out, and one from farther
    away is rounded the other way.

    Args:
        start: The first number. If it is the only argument, it is the `stop` of a range from 0.
        stop: The number at which the range ends, which is left out.
        step: The distance from each number to the next. Like the ends, it is static.
        dtype: The dtype of the result; by default, integers if all the arguments are.

    Returns:
        A vector.

    Gradient:
        None. The result is a constant.

    Raises:
        ValueError: If `step` is 0 or points away from `stop`, or `dtype` cannot hold the numbers.
        TypeError: If an argument is traced, or is not a finite number.

    Examples:
        >>> jo.arange(0, 2, 0.5)
        Array([0. , 0.5, 1. , 1.5], dtype=float32)
    """
    dtype = np.dtype(dtype)
    num = _range_length(start, stop, step, dtype)
    if jnp.issubdtype(dtype, jnp.integer):  # wrapping on the way does no harm, as the ends fit
        first, stride = (np.array(n % 2**64, np.uint64).astype(dtype) for n in (start, step))
        return jnp.arange(num, dtype=np.int32).astype(dtype) * stride + first
    points = spacing.points(_as_an_end(start), _as_an_end(step), None, num, dtype)
    if type(num) is not int or not num or not _reaches(start + (num - 1) * step, stop, dtype):
        return points
    if _reaches(start, stop, dtype):
        raise ValueError(f"{dtype} cannot tell {start} from {stop}")
    end = _rounded(stop, dtype)
    return jnp.where(points == end, np.nextafter(end, _rounded(start, dtype)), points)


def _as_an_end(number: Any) -> Any:
    return jnp.int32(number) if jax.export.is_symbolic_dim(number) else Constant(float(number))


@arange.prepare
def _settle_range(start: Any, stop: Any, step: Any, dtype: Any) -> Arguments:
    start, stop = (0, start) if stop is None else (start, stop)
    for name, value in dict(start=start, stop=stop, step=step).items():
        if not (math.isfinite(value) if type(value) is float else is_integer(value)):
            raise TypeError(f"{name} must be a finite number, got {value!r}")
    if dtype is None:
        dtype = float if float in map(type, (start, stop, step)) else int
    dtype = array_dtype(dtype)
    num = _range_length(start, stop, step, dtype)
    if dtype.kind in "iu":
        if start % 1 or step % 1:
            raise ValueError(
                f"a range from {start} by {step} holds fractions, which {dtype} cannot"
            )
        start, step, limits = int(start), int(step), np.iinfo(dtype)
        if type(num) is int and num:
            for end in start, start + (num - 1) * step:
                if not limits.min <= end <= limits.max:
                    raise ValueError(f"the range reaches {end}, which {dtype} cannot hold")
    elif not jnp.issubdtype(dtype, jnp.inexact):
        raise TypeError(f"dtype must be an integer, float or complex type, got {dtype}")
    return dict(start=start, stop=stop, step=step, dtype=dtype)


@arange.index_range
def _counts_from_zero(start: Any, stop: Any, step: Any, dtype: Any) -> IndexRange | None:
    if dtype.kind not in "iu" or {type(start), type(step)} != {int} or start < 0 or step < 0:
        return None
    return IndexRange(stop, 0 if (start, step) == (0, 1) else None)


def _range_length(start: Any, stop: Any, step: Any, dtype: np.dtype[Any]) -> Any:
    if jax.export.is_symbolic_dim(stop - start):
        return max_dim(-((start - stop) // step), 0)
    if step == 0 or (stop != start and (stop > start) != (step > 0)):
        raise ValueError(f"a step of {step} never leads from {start} to {stop}")
    num = math.ceil((Fraction(stop) - Fraction(start)) / Fraction(step))
    if 1 < num <= MOST_POINTS + 1:
        # The last number can round up to `stop`, as 1 + 3 * 0.1 does to 1.3.
        last = start + (num - 1) * step
        steps_left = (stop - last) / step
        num -= steps_left <= 0 or (steps_left < 0.5 and _reaches(last, stop, dtype))
    return _countable_points("the range's length", num)


def _reaches(point: Any, stop: Any, dtype: np.dtype[Any]) -> bool:
    if not jnp.issubdtype(dtype, jnp.inexact):
        return False
    end = _rounded(stop, dtype)
    return bool(np.isfinite(end) and _rounded(point, dtype) == end)


def _rounded(number: Any, dtype: np.dtype[Any]) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.array(float(number)).astype(jnp.finfo(dtype).dtype)


def _countable_points(name: str, num: Any) -> Any:
    if type(count(name, num)) is int and num > MOST_POINTS:
        raise ValueError(f"{name} is {num}, but at most {MOST_POINTS} points can be counted")
    return num


def _steps(stop: Any, num: Any, endpoint: bool) -> Any:
    """Return the number of steps from `start` to `stop`, or `None` where a step is given."""
    return None if stop is None else max_dim(num - 1 if endpoint else num, 1)


def _point_that_does_not_fit(
    name: str, start: Any, other: Any, *, steps: int | None, num: int, dtype: np.dtype[Any]
) -> str | None:
    # Python's own numbers, which do not wrap, all multiplied by `scale` to avoid dividing.
    start, other = np.broadcast_arrays(start.astype(object), other.astype(object))
    span, scale = (other, 1) if steps is None else (other - start, steps)
    limits = np.iinfo(dtype)
    low, high = (limits.min - 1) * scale, (limits.max + 1) * scale
    first, last = start * scale, start * scale + span * (num - 1)
    for culprit, given, point in ("start", start, first), (name, other, last):
        with np.errstate(invalid="ignore"):
            fits = np.asarray((low < point) & (point < high), bool)
        if fault := first_element(culprit, given, ~fits):
            return f"{fault}, but {dtype} holds only points from {limits.min} to {limits.max}"
    return None
