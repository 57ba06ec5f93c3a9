"""Reducing the rows of an array that share an id."""

import functools
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.attributes import count, countable
from jaxops.core.checks import Requirement
from jaxops.core.decorator import op
from jaxops.core.errors import describe
from jaxops.core.op import Op
from jaxops.core.precision import is_inexact, upcast
from jaxops.core.types import ArrayLike, Axis, Shape
from jaxops.ops.common import extremes, rows, scaled
from jaxops.ops.common.bounds import OutOfRange, in_range
from jaxops.ops.common.fast_path import with_fast_path
from jaxops.ops.common.floats import as_float, as_totals, real_float
from jaxops.ops.common.fusion import with_materialized
from jaxops.ops.common.overflow import reduced_with_headroom
from jaxops.ops.index.gather import copies
from jaxops.ops.index.segment_products import products
from jaxops.ops.nn.softmax_rules import through_probabilities


@op(
    family="index",
    arrays=("x", "ids"),
    indices="ids",
    linear="x",
    nd4j=("unsorted_segment_sum", "segment_sum"),
    tensorflow=("UnsortedSegmentSum", "SegmentSum"),
)
def segment_sum(
    x: ArrayLike, ids: ArrayLike, num_segments: Axis, *, out_of_range: OutOfRange = "error"
) -> Array:
    """Sum the rows of `x` that share an id.

    The rounding error does not grow with a segment's length. Half types are added in float32.

    Args:
        x: `[*leading, ...]`.
        ids: `[*leading]`, the segment of each row, as integers in any order.
        num_segments: The number of segments, which is static.
        out_of_range: What an id that is negative or too large does. `"error"` refuses it, `"zero"`
            drops its row, and `"clip"` takes the nearest segment.

    Returns:
        `[num_segments, ...]`. An empty segment gives 0. Integers have at least 32 bits.

    Gradient:
        Each row gets the cotangent of its segment.

    Raises:
        ValueError: If an id is out of range, or `ids` does not have the leading shape of `x`. Under
            `jit`, a bad traced value makes a float result NaN instead.
        TypeError: If `ids` does not hold integers.

    Examples:
        >>> jo.segment_sum([1, 2, 3], [2, 0, 2], 3)
        Array([2, 0, 4], dtype=int32)
    """
    x = as_totals(x)
    return _sums(x, ids, num_segments, out_of_range).astype(x.dtype)


@segment_sum.backward
def _segment_sum_backward(g: Array, ids: Array, out_of_range: str) -> Array:
    return copies(upcast(g), ids, out_of_range)


@op(
    family="index",
    arrays=("x", "ids"),
    indices="ids",
    upcast=True,
    linear="x",
    nd4j=("unsorted_segment_mean", "segment_mean"),
    tensorflow="SegmentMean",
)
def segment_mean(
    x: ArrayLike, ids: ArrayLike, num_segments: Axis, *, out_of_range: OutOfRange = "error"
) -> Array:
    """Average the rows of `x` that share an id.

    Args:
        x: `[*leading, ...]`.
        ids: `[*leading]`, the segment of each row, as integers in any order.
        num_segments: The number of segments, which is static.
        out_of_range: What an id that is negative or too large does. `"error"` refuses it, `"zero"`
            drops its row, and `"clip"` takes the nearest segment.

    Returns:
        `[num_segments, ...]`, as floats. An empty segment gives 0.

    Gradient:
        Each row gets the cotangent of its segment, divided by the segment's length.

    Raises:
        ValueError: If an id is out of range, or `ids` does not have the leading shape of `x`. Under
            `jit`, a bad traced value makes a float result NaN instead.
        TypeError: If `ids` does not hold integers.

    Examples:
        >>> jo.segment_mean([1, 2, 4], [2, 0, 2], 3)
        Array([2. , 0. , 2.5], dtype=float32)
    """

    def means(x: Array) -> Array:
        return _per_member(_sums(x, ids, num_segments, out_of_range), ids, out_of_range)

    return reduced_with_headroom(means, as_float(x))


@segment_mean.backward
def _segment_mean_backward(g: Array, ids: Array, out_of_range: str) -> Array:
    return copies(_per_member(g, ids, out_of_range), ids, out_of_range)


@op(
    family="index",
    arrays=("x", "ids"),
    indices="ids",
    overflows=False,
    nd4j=("unsorted_segment_max", "segment_max"),
    tensorflow=("UnsortedSegmentMax", "SegmentMax"),
)
def segment_max(
    x: ArrayLike, ids: ArrayLike, num_segments: Axis, *, out_of_range: OutOfRange = "error"
) -> Array:
    """Take the largest of the rows that share an id, element by element. A NaN wins.

    Args:
        x: `[*leading, ...]`.
        ids: `[*leading]`, the segment of each row, as integers in any order.
        num_segments: The number of segments, which is static.
        out_of_range: What an id that is negative or too large does. `"error"` refuses it, `"zero"`
            drops its row, and `"clip"` takes the nearest segment.

    Returns:
        `[num_segments, ...]`. An empty segment gives the dtype's lowest value, such as `-inf`.

    Gradient:
        The cotangent goes to the largest value. Values that tie share it equally.

    Raises:
        ValueError: If an id is out of range, or `ids` does not have the leading shape of `x`. Under
            `jit`, a bad traced value makes a float result NaN instead.
        TypeError: If `ids` does not hold integers, or `x` is complex.

    Examples:
        >>> jo.segment_max([1.0, 2.0, 3.0], [2, 0, 2], 3)
        Array([  2., -inf,   3.], dtype=float32)
    """
    return _extremes("max", x, ids, num_segments, out_of_range)


@op(
    family="index",
    arrays=("x", "ids"),
    indices="ids",
    overflows=False,
    nd4j=("unsorted_segment_min", "segment_min"),
    tensorflow=("UnsortedSegmentMin", "SegmentMin"),
)
def segment_min(
    x: ArrayLike, ids: ArrayLike, num_segments: Axis, *, out_of_range: OutOfRange = "error"
) -> Array:
    """Take the smallest of the rows that share an id, element by element. A NaN wins.

    Args:
        x: `[*leading, ...]`.
        ids: `[*leading]`, the segment of each row, as integers in any order.
        num_segments: The number of segments, which is static.
        out_of_range: What an id that is negative or too large does. `"error"` refuses it, `"zero"`
            drops its row, and `"clip"` takes the nearest segment.

    Returns:
        `[num_segments, ...]`. An empty segment gives the dtype's highest value, such as `inf`.

    Gradient:
        The cotangent goes to the smallest value. Values that tie share it equally.

    Raises:
        ValueError: If an id is out of range, or `ids` does not have the leading shape of `x`. Under
            `jit`, a bad traced value makes a float result NaN instead.
        TypeError: If `ids` does not hold integers, or `x` is complex.

    Examples:
        >>> jo.segment_min([1.0, 2.0, 3.0], [2, 0, 2], 3)
        Array([ 2., inf,  1.], dtype=float32)
    """
    return _extremes("min", x, ids, num_segments, out_of_range)


def _extremes_and_winners(
    how: str, x: Array, ids: Array, num_segments: int, out_of_range: str
) -> tuple[Array, Array]:
    def find(x: Array) -> tuple[Array, Array]:
        out = _extremes(how, x, ids, num_segments, out_of_range)
        return out, extremes.attains(x, rows.take(out, ids, out_of_range))

    return with_materialized(find, x)


segment_max.forward_pass(functools.partial(_extremes_and_winners, "max"))
segment_min.forward_pass(functools.partial(_extremes_and_winners, "min"))


@segment_max.backward
@segment_min.backward
def _share_among_winners(g: Array, ids: Array, residuals: Array, out_of_range: str) -> Array:
    wins, g = residuals, upcast(g)
    winners = rows.total(wins.astype(g.dtype), ids, g.shape, out_of_range)
    return jnp.where(wins, copies(g / jnp.maximum(winners, 1), ids, out_of_range), 0)


@op(
    family="index",
    arrays=("x", "ids"),
    indices="ids",
    upcast=True,
    nd4j=("unsorted_segment_prod", "segment_prod"),
    tensorflow=("UnsortedSegmentProd", "SegmentProd"),
)
def segment_prod(
    x: ArrayLike, ids: ArrayLike, num_segments: Axis, *, out_of_range: OutOfRange = "error"
) -> Array:
    """Multiply the rows of `x` that share an id. No partial product overflows.

    Args:
        x: `[*leading, ...]`.
        ids: `[*leading]`, the segment of each row, as integers in any order.
        num_segments: The number of segments, which is static.
        out_of_range: What an id that is negative or too large does. `"error"` refuses it, `"zero"`
            drops its row, and `"clip"` takes the nearest segment.

    Returns:
        `[num_segments, ...]`. An empty segment gives 1. Integers have at least 32 bits.

    Gradient:
        Each row gets the cotangent times the product of the others, which is right at zeros.

    Raises:
        ValueError: If an id is out of range, or `ids` does not have the leading shape of `x`. Under
            `jit`, a bad traced value makes a float result NaN instead.
        TypeError: If `ids` does not hold integers.

    Examples:
        >>> jo.segment_prod([0, 5, 3], [0, 0, 1], 3)
        Array([0, 3, 1], dtype=int32)
    """
    x = as_totals(x)
    targets = rows.landing(ids, num_segments, out_of_range)
    if not is_inexact(x) or not x.size or not num_segments:
        return _products(x, targets, num_segments)
    return with_fast_path(
        x,
        lambda: _are_tame(x, targets, num_segments),
        lambda: _products(x, targets, num_segments),
        lambda: scaled.value(products(x, targets, num_segments)[0]),
    )


@segment_prod.backward
def _segment_prod_backward(
    g: Array, x: Array, ids: Array, out: Array, num_segments: int, out_of_range: str
) -> Array:
    targets = rows.landing(ids, num_segments, out_of_range)
    g_rows = copies(g, targets, "zero")
    if not x.size or not num_segments:
        return g_rows
    return with_fast_path(
        x,
        lambda: _are_tame(x, targets, num_segments),
        lambda: g_rows * (rows.take(out, targets, "zero") / x),
        lambda: scaled.times(g_rows, products(x, targets, num_segments)[1]),
    )


@op(family="index", arrays=("x", "ids"), indices="ids", upcast=True)
def segment_softmax(
    x: ArrayLike, ids: ArrayLike, num_segments: Axis, *, out_of_range: OutOfRange = "error"
) -> Array:
    """Take the softmax across the rows of `x` that share an id.

    Args:
        x: `[*leading, ...]`.
        ids: `[*leading]`, the segment of each row, as integers in any order.
        num_segments: The number of segments, which is static.
        out_of_range: What an id that is negative or too large does. `"error"` refuses it, `"zero"`
            drops its row, and `"clip"` takes the nearest segment.

    Returns:
        Floats in the shape of `x`. A row that `out_of_range="zero"` drops gives 0.

    Gradient:
        That of `softmax`, within each segment.

    Raises:
        ValueError: If an id is out of range, or `ids` does not have the leading shape of `x`. Under
            `jit`, a bad traced value makes a float result NaN instead.
        TypeError: If `ids` does not hold integers, or `x` is complex.

    Examples:
        >>> jo.segment_softmax([1000, 5, 1000], [0, 1, 0], 2)
        Array([0.5, 1. , 0.5], dtype=float32)
    """
    targets = rows.landing(ids, num_segments, out_of_range)

    def normalized(x: Array) -> Array:
        x = _kept(x, targets, 0)
        top = _extremes("max", lax.stop_gradient(x), targets, num_segments, "zero")
        weights = jnp.exp(x - rows.take(top, targets, "zero"))
        return _kept(
            weights / _kept(_own_sums(weights, targets, num_segments), targets, 1), targets, 0
        )

    return with_materialized(normalized, real_float("x", x))


@segment_softmax.backward
def _segment_softmax_backward(
    g: Array, ids: Array, out: Array, num_segments: int, out_of_range: str
) -> Array:
    targets = rows.landing(ids, num_segments, out_of_range)
    return through_probabilities(
        _kept(g, targets, 0), out, lambda y: _own_sums(y, targets, num_segments)
    )


def _segments_exist(
    x: Array, ids: Array, num_segments: int, out_of_range: str
) -> Requirement | None:
    if np.shape(x)[: ids.ndim] != ids.shape:
        raise ValueError(
            f"ids is {describe(ids)}, but must have the leading shape of {describe(x)}"
        )
    countable(count("num_segments", num_segments), *np.shape(x)[ids.ndim :])
    return in_range("ids", ids, num_segments, out_of_range)


@segment_max.examples
@segment_min.examples
def _two_segments(shape: Shape, dtype: np.dtype[Any]) -> tuple[np.ndarray, np.ndarray]:
    return np.ones(shape, dtype), np.arange(shape[0], dtype=np.int32) % 2


_each: Op[..., Array]

for _each in segment_sum, segment_mean, segment_max, segment_min, segment_prod, segment_softmax:
    _each.requires(_segments_exist)


def _result_shape(x: Array, ids: Array, num_segments: Any) -> Shape:
    return (num_segments, *x.shape[ids.ndim :])


def _sums(x: Array, ids: Array, num_segments: Any, out_of_range: str) -> Array:
    return rows.total(x, ids, _result_shape(x, ids, num_segments), out_of_range)


def _own_sums(x: Array, targets: Array, num_segments: Any) -> Array:
    """Give each row the sum of its segment."""
    return copies(_sums(x, targets, num_segments, "zero"), targets, "zero")


def _kept(x: Array, targets: Array, fill: int) -> Array:
    return jnp.where(jnp.expand_dims(targets >= 0, range(targets.ndim, x.ndim)), x, fill)


def _per_member(totals: Array, ids: Array, out_of_range: str) -> Array:
    sizes = rows.total(jnp.ones((), np.int32), ids, totals.shape[:1], out_of_range)
    return totals / jnp.expand_dims(jnp.maximum(sizes, 1), range(1, totals.ndim))


def _extremes(how: str, x: Array, ids: Array, num_segments: Any, out_of_range: str) -> Array:
    extremes.require_order(x)
    nothing = (extremes.lowest if how == "max" else extremes.highest)(x.dtype)
    start = jnp.full(_result_shape(x, ids, num_segments), nothing)
    return rows.combine(how, start, ids, x, out_of_range).astype(x.dtype)


def _products(x: Array, targets: Array, num_segments: Any) -> Array:
    ones = jnp.ones_like(x, shape=_result_shape(x, targets, num_segments))
    return rows.combine("multiply", ones, targets, x, "zero")


def _are_tame(x: Array, targets: Array, num_segments: Any) -> Array:
    """Say whether no factor is 0, and no product within a segment can leave the range."""
    distances = _sums(abs(jnp.log(abs(lax.stop_gradient(x)))), targets, num_segments, "clip")
    return (distances < -np.log(jnp.finfo(x.dtype).tiny) / 2).all()
