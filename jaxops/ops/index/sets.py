"""Finding, filtering and deduplicating elements.

Most results have a length that depends on values. Under `jit`, give it as `size`: spare places
hold `fill_value`, and more elements than fit are refused, where `jnp` would drop them.
"""

import itertools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.attributes import count, countable, one_axis, option
from jaxops.core.checks import Requirement, all_of
from jaxops.core.decorator import op
from jaxops.core.errors import describe, first_element
from jaxops.core.precision import upcast
from jaxops.core.types import Arguments, ArrayLike, Axis, Spec
from jaxops.core.values import loses_digits
from jaxops.ops.common import extremes, rows
from jaxops.ops.common.bounds import concrete
from jaxops.ops.common.comparing import nearest, promotion_rounds
from jaxops.ops.common.fusion import with_materialized
from jaxops.ops.common.promotion import promotable
from jaxops.ops.common.search import places_among
from jaxops.ops.reduce.stable_argsort import stable_order


@op(family="index", differentiable=(), overflows=False, exact="x", nd4j="Where", tensorflow="Where")
def argwhere(x: ArrayLike, *, size: int | None = None, fill_value: int = 0) -> Array:
    """Return a row of indices for each element that is not zero, in row-major order.

    Args:
        x: An array of any shape.
        size: The length of the result; by default, as many as are found. It is needed under `jit`.
        fill_value: The index in the spare places.

    Returns:
        `[size, x.ndim]` integers.

    Gradient:
        None. The result is integers.

    Raises:
        ValueError: If more than `size` elements are found, where `jnp` would drop the rest. Traced
            values are checked too.
        TypeError: If `x` is traced while `size` is missing.

    Examples:
        >>> jo.argwhere([[0, 7], [np.nan, 0]], size=3, fill_value=-1).tolist()
        [[0, 1], [1, 0], [-1, -1]]
    """
    return jnp.stack(_indices(x, size, fill_value), 1) if x.ndim else jnp.zeros((size, 0), int)


@op(family="index", differentiable=(), overflows=False, exact="x", nd4j="where_np")
def nonzero(x: ArrayLike, *, size: int | None = None, fill_value: int = 0) -> tuple[Array, ...]:
    """Return the indices of the elements that are not zero, as a vector for each axis.

    Args:
        x: An array with at least one axis.
        size: The length of the result; by default, as many as are found. It is needed under `jit`.
        fill_value: The index in the spare places.

    Returns:
        A tuple of `x.ndim` integer vectors, each `[size]`.

    Gradient:
        None. The result is integers.

    Raises:
        ValueError: If `x` is a scalar, or more than `size` elements are found. Traced values are
            checked too.
        TypeError: If `x` is traced while `size` is missing.

    Examples:
        >>> jo.nonzero([0, 7, 8])
        (Array([1, 2], dtype=int32),)
    """
    if not x.ndim:
        raise ValueError("a scalar has no indices; reshape it to a vector")
    return _indices(x, size, fill_value)


def _indices(x: Array, size: Any, fill_value: int) -> tuple[Array, ...]:
    places = _places(_is_set(x).ravel(), size).astype(int)
    return tuple(
        jnp.where(places < 0, fill_value, places // math.prod(x.shape[axis + 1 :]) % n)
        for axis, n in enumerate(x.shape)
    )


@op(
    family="index",
    arrays=("x", "condition"),
    differentiable="x",
    linear="x",
    overflows=False,
    onnx="Compress",
)
def compress(
    condition: ArrayLike, x: ArrayLike, axis: Axis | None = None, *, size: int | None = None
) -> Array:
    """Keep the slices of `x` for which `condition` holds.

    Args:
        condition: A flag for each slice along `axis`, or with no axis for each element.
        x: An array of any shape.
        axis: The axis to filter. `None` flattens `x`.
        size: The length of the result; by default, as many as are found. It is needed under `jit`.

    Returns:
        `x`, with `size` slices along that axis. Spare slices are zeros.

    Gradient:
        A slice that was kept gets its cotangent, and the others get 0.

    Raises:
        ValueError: If `condition` has the wrong shape, or more than `size` slices are kept. Under
            `jit`, a bad traced value makes a float result NaN instead.
        TypeError: If `condition` is traced while `size` is missing.

    Examples:
        >>> jo.compress([True, False, True], [5, 6, 7])
        Array([5, 7], dtype=int32)
    """
    along: Any = axis
    places = _places(_is_set(condition).ravel(), size)
    return rows.take(x.ravel() if axis is None else x, places, "zero", along or 0)


@compress.backward
def _compress_backward(g: Array, condition: Array, x: Array, axis: int | None) -> Array:
    is_kept = _is_set(condition).ravel()
    slots = jnp.where(is_kept, is_kept.cumsum() - 1, -1)
    return rows.take(g, slots, "zero", axis or 0).reshape(x.shape)


@compress.prepare
def _match_the_condition(condition: Spec, x: Spec, axis: Any) -> Arguments:
    axis = None if axis is None else one_axis(axis, x.ndim)
    shapes = [x.shape, (x.size,)] if axis is None else [(x.shape[axis],)]
    if condition.shape not in shapes:
        raise ValueError(f"condition is {describe(condition)}, but needs shape {list(shapes[0])}")
    return dict(axis=axis)


compress.examples(lambda shape, dtype: (np.ones(shape, dtype), np.ones(shape[:1], bool)))


@op(
    family="index",
    overflows=False,
    nd4j=("unique", "unique_with_counts"),
    tensorflow=("Unique", "UniqueWithCounts"),
)
def unique(
    x: ArrayLike,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
    size: int | None = None,
) -> Any:
    """Return the distinct elements of `x`.

    Args:
        x: An array of any shape, which is read flat.
        return_index: Also return where each value first appears.
        return_inverse: Also return, for each element of `x`, the index of its value in the result.
        return_counts: Also return how often each value appears.
        equal_nan: Whether all NaNs count as one value.
        sorted: Whether the values rise. If not, they are in the order of their first appearance.
        size: The length of the result; by default, as many as are found. It is needed under `jit`.

    Returns:
        `[size]` values, or a tuple of those and what the flags add. Spare places are zeros, and
        have a count of 0.

    Gradient:
        Each value's cotangent goes to its first appearance.

    Raises:
        ValueError: If there are more than `size` values, or float32 would merge distinct float64
            values from NumPy. Under `jit`, a bad traced value makes a float result NaN instead.
        TypeError: If `x` is traced while `size` is missing.

    Examples:
        >>> jo.unique([7, 5, 7], return_counts=True)
        (Array([5, 7], dtype=int32), Array([1, 2], dtype=int32))
    """
    return _distinct(x, return_index, return_inverse, return_counts, equal_nan, sorted, size)[0]


@unique.forward_pass
def _distinct(
    x: Array,
    return_index: bool,
    return_inverse: bool,
    return_counts: bool,
    equal_nan: bool,
    sorted: bool,
    size: Any,
) -> tuple[Any, Array]:
    def grouped(flat: Array) -> tuple[Array, Array]:
        order = stable_order(flat)
        starts = _starts(flat[order], equal_nan, jnp)
        firsts = rows.take(order + 1, _places(starts, size), "zero") - 1
        return firsts, rows.combine("set", order, order, starts.cumsum() - 1, "clip")

    firsts, inverse = with_materialized(grouped, _comparable(jax.lax.stop_gradient(x), jnp).ravel())
    if not sorted:
        order = stable_order(jnp.where(firsts < 0, x.size, firsts))
        firsts, inverse = firsts[order], rows.take(stable_order(order), inverse, "clip")
    counts = rows.total(jnp.ones(x.size, int), inverse, (size,), "zero")
    extras = jnp.maximum(firsts, 0).astype(int), inverse.reshape(x.shape).astype(int), counts
    wanted = [*itertools.compress(extras, (return_index, return_inverse, return_counts))]
    values = rows.take(x.ravel(), firsts, "zero")
    return (values, *wanted) if wanted else values, firsts


@unique.measure
def _count_the_distinct(x: Any, size: Any, equal_nan: bool) -> Arguments:
    if loses_digits([x]):
        distinct = np.unique(x)
        rounded = _comparable(distinct, np)
        if merged := np.flatnonzero(rounded[:-1] == rounded[1:])[:1].tolist():
            low, high = distinct[merged[0] :][:2].tolist()
            raise ValueError(
                f"x holds {low} and {high}, which are one number in float32; set jax_enable_x64 to"
                " keep them apart, or cast x to merge them"
            )
    return _measured("x", x, size, _number_distinct(equal_nan))


@unique.backward
def _unique_backward(g: Any, x: Array, residuals: Array) -> Array:
    return rows.total(jax.tree.leaves(g)[0], residuals, (x.size,), "zero").reshape(x.shape)


@op(family="index", differentiable=(), overflows=False, exact=("a", "v"))
def searchsorted(a: ArrayLike, v: ArrayLike, side: str = "left") -> Array:
    """Return the index at which each of `v` would be inserted to keep `a` sorted.

    Args:
        a: A rising vector. Any NaN comes last.
        v: The values to place, of any shape.
        side: Among equal elements, `"left"` gives the first place and `"right"` the last.

    Returns:
        Integers in the shape of `v`.

    Gradient:
        None. The result is integers.

    Raises:
        ValueError: If `a` is not a sorted vector, or `side` is unknown. Traced values are checked
            too.

    Examples:
        >>> jo.searchsorted([1, 3, 3], [3, 9], "right")
        Array([3, 3], dtype=int32)
    """
    option("side", side, "left", "right")
    if a.ndim != 1:
        raise ValueError(f"a must be a vector, got {describe(a)}")
    a, v = _comparable(a, jnp), _comparable(v, jnp)
    if not promotion_rounds(a, v):
        return places_among(a, v, side).astype(int)
    near, is_below, is_above = nearest(v, a.dtype)
    first, last = (places_among(a, near, each) for each in ("left", "right"))
    return jnp.where(is_above if side == "left" else ~is_below, last, first).astype(int)


@searchsorted.requires
def _is_sorted(a: Array, v: Array) -> Requirement | None:
    def falls(a: Any) -> Any:
        return ~((a[:-1] <= a[1:]) | (a[1:] != a[1:]))

    def fault(a: np.ndarray) -> str | None:
        bad = first_element("a", a, falls(a))
        return bad and f"{bad}, which is above the next; a must be sorted"

    rises = Requirement((a,), lambda a: ~falls(a).any(), fault) if np.ndim(a) == 1 else None
    return all_of(rises, promotable(a=a, v=v))


searchsorted.examples(lambda shape, dtype: [np.zeros(shape, dtype)] * 2)


@op(
    family="index",
    differentiable=(),
    exact=("x", "candidates"),
    nd4j="listdiff",
    tensorflow="ListDiff",
)
def isin(x: ArrayLike, candidates: ArrayLike) -> Array:
    """Say where `x` equals one of the `candidates`. NaN equals nothing.

    Args:
        x: An array of any shape.
        candidates: The values to look for, of any shape.

    Returns:
        Booleans in the shape of `x`.

    Gradient:
        None. The result is booleans.

    Raises:
        ValueError: If an integer does not fit the dtype that the two promote to. Traced values are
            checked too.

    Examples:
        >>> jo.isin([1, 2, 3], [3, 1])
        Array([ True, False,  True], dtype=bool)
    """
    if candidates.size == 0:
        return jnp.zeros(x.shape, bool)
    is_kept = jnp.array(True)
    if promotion_rounds(x, candidates):
        candidates = upcast(candidates)
        x, is_below, is_above = nearest(x, candidates.dtype)
        is_kept = ~(is_below | is_above)
    elif x.dtype.kind in "iu" or candidates.dtype.kind in "iu":  # a half type would round them
        x, candidates = upcast(x), upcast(candidates)
    dtype = jnp.result_type(x, candidates)
    x, table = (_comparable(each.astype(dtype), jnp) for each in (x, candidates.ravel()))

    def found(x: Array, table: Array) -> Array:
        table = table[stable_order(table)]
        return rows.take(table, places_among(table, x), "clip") == x

    return with_materialized(found, x, table) & is_kept


@isin.requires
def _both_fit(x: Array, candidates: Array) -> Requirement | None:
    return promotable(x=x, candidates=candidates)


def _comparable(x: Any, xp: Any) -> Any:
    """Let NumPy and XLA agree: host floats are narrowed, and a subnormal number is zero."""
    extremes.require_order(x)
    if not jnp.issubdtype(x.dtype, jnp.floating):
        return x
    with np.errstate(over="ignore"):
        x = upcast(x.astype(jax.dtypes.canonicalize_dtype(x.dtype)))
    return xp.where(abs(x) < jnp.finfo(x.dtype).tiny, 0, x)


def _is_set(x: Any, xp: Any = jnp) -> Any:
    if x.dtype.kind == "c":
        return _is_set(x.real, xp) | _is_set(x.imag, xp)
    return _comparable(x, xp) != 0


def _starts(ordered: Any, equal_nan: bool, xp: Any) -> Any:
    """Mark the first of each run of equal elements."""
    before = xp.roll(ordered, 1)
    repeats = (ordered == before) | (equal_nan & (ordered != ordered) & (before != before))
    return ~repeats | (xp.arange(ordered.size) == 0)


def _places(mask: Array, size: Any) -> Array:
    """Return the positions where the vector is true, then -1."""
    slots = jnp.where(mask, mask.cumsum() - 1, -1)
    spare = jnp.full(countable(count("size", size)), -1, np.int32)
    return rows.combine("set", spare, slots, jnp.arange(mask.size), "zero")


def _measured(name: str, x: Any, size: Any, number: Callable[[Any, Any], Any]) -> Arguments:
    return dict(size=int(number(concrete(name, x, "size"), np))) if size is None else {}


def _fits(name: str, x: Any, size: Any, number: Callable[[Any, Any], Any]) -> Requirement:
    def fault(x: np.ndarray) -> str | None:
        n = number(x, np)
        return f"{name} gives {n} elements, but size is {size}" if n > size else None

    return Requirement((x,), lambda x: number(x, jnp) <= size, fault)


def _number_set(x: Any, xp: Any) -> Any:
    return _is_set(x, xp).sum()


def _number_distinct(equal_nan: bool) -> Callable[[Any, Any], Any]:
    def number(x: Any, xp: Any) -> Any:
        flat = _comparable(x, xp).ravel()
        return _starts(np.sort(flat) if xp is np else flat[stable_order(flat)], equal_nan, xp).sum()

    return number


for _op in argwhere, nonzero:
    _op.measure(lambda x, size: _measured("x", x, size, _number_set))
    _op.requires(lambda x, size: _fits("x", x, size, _number_set))
compress.measure(lambda condition, size: _measured("condition", condition, size, _number_set))
compress.requires(lambda condition, size: _fits("condition", condition, size, _number_set))
unique.requires(lambda x, size, equal_nan: _fits("x", x, size, _number_distinct(equal_nan)))
