"""Reductions over axes. `None` names every axis and an empty list none, as in NumPy.

Half types accumulate in float32. An element that the booleans in `where` leave out counts for
nothing and has no gradient, even if it is NaN.
"""

import math
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.attributes import axis_set
from jaxops.core.decorator import op
from jaxops.core.implementation import Thresholds
from jaxops.core.index_ranges import IndexRange
from jaxops.core.precision import upcast_with_ties
from jaxops.core.types import ArrayLike, Axes, Shape
from jaxops.ops.common import extremes
from jaxops.ops.common.axes import dropped, kept, list_the_axes, number_along
from jaxops.ops.common.floats import as_float
from jaxops.ops.common.fusion import with_materialized
from jaxops.ops.common.masks import check_the_axes_and_mask, number_shown, only
from jaxops.ops.common.overflow import reduced_with_headroom
from jaxops.ops.reduce import products

_masked: Any = dict(family="reduce", arrays=("x", "where"), differentiable="x")


@op(**_masked, upcast=True, linear="x", nd4j="reduce_sum", tensorflow="Sum", onnx="ReduceSum")
def sum(
    x: ArrayLike, axis: Axes = None, *, keepdims: bool = False, where: ArrayLike | None = None
) -> Array:
    """Add up the elements along `axis`. Half types are added in float32.

    Args:
        x: An array of any shape.
        axis: The axis or axes to reduce. `None` is all of them.
        keepdims: Whether to keep the reduced axes, with length 1.
        where: Booleans that broadcast to the shape of `x`. An element that they leave out touches
            no result or gradient, even if it is NaN.

    Returns:
        The shape of `x`, less the reduced axes. An empty sum is 0. Integers have at least 32 bits.

    Gradient:
        Each element gets the cotangent of its sum.

    Raises:
        ValueError: If an axis is out of range or repeated, or `where` does not broadcast.
        TypeError: If `where` does not hold booleans.

    Examples:
        >>> jo.sum([[1, 2], [3, 4]], 1)
        Array([3, 7], dtype=int32)
    """
    return reduced_with_headroom(
        lambda x: x.sum(axis_set(axis, x.ndim), keepdims=keepdims), only(where, x)
    )


@sum.backward
def _sum_backward(g: Array, x: Array, axis: tuple[int, ...], where: Array | None) -> Array:
    return only(where, jnp.broadcast_to(kept(g, x, axis), x.shape))


@op(
    **_masked,
    upcast=True,
    linear="x",
    nd4j="reduce_mean",
    tensorflow="Mean",
    onnx="ReduceMean",
)
def mean(
    x: ArrayLike, axis: Axes = None, *, keepdims: bool = False, where: ArrayLike | None = None
) -> Array:
    """Average the elements along `axis`. A mean that fits the dtype never overflows on the way.

    Args:
        x: An array of any shape.
        axis: The axis or axes to reduce. `None` is all of them.
        keepdims: Whether to keep the reduced axes, with length 1.
        where: Booleans that broadcast to the shape of `x`. An element that they leave out touches
            no result or gradient, even if it is NaN.

    Returns:
        Floats in the shape of `x`, less the reduced axes. An empty mean is NaN.

    Gradient:
        Each element gets the cotangent, divided by the number of elements.

    Raises:
        ValueError: If an axis is out of range or repeated, or `where` does not broadcast.
        TypeError: If `where` does not hold booleans.

    Examples:
        >>> jo.mean([[1, 2], [3, 4]], 1)
        Array([1.5, 3.5], dtype=float32)
    """
    axes, x = axis_set(axis, x.ndim), only(where, as_float(x))

    def average(x: Array) -> Array:
        if where is None:
            return x.mean(axes, keepdims=keepdims)
        count = number_shown(x, axes, where)
        return dropped(x.sum(axes, keepdims=True) / count, axes, keepdims)

    return reduced_with_headroom(average, x)


@mean.backward
def _mean_backward(g: Array, x: Array, axis: tuple[int, ...], where: Array | None) -> Array:
    count = number_shown(x, axis, where)
    share = kept(g, x, axis) / (count if where is None else jnp.maximum(count, 1))
    return _sum_backward(share, x, axis, where)


@op(**_masked, upcast=True, nd4j="reduce_prod", tensorflow="Prod", onnx="ReduceProd")
def prod(
    x: ArrayLike, axis: Axes = None, *, keepdims: bool = False, where: ArrayLike | None = None
) -> Array:
    """Multiply the elements along `axis`.

    A product that fits the dtype comes out, in whatever order its factors stand.

    Args:
        x: An array of any shape.
        axis: The axis or axes to reduce. `None` is all of them.
        keepdims: Whether to keep the reduced axes, with length 1.
        where: Booleans that broadcast to the shape of `x`. An element that they leave out touches
            no result or gradient, even if it is NaN.

    Returns:
        The shape of `x`, less the reduced axes. An empty product is 1. Integers have at least 32
        bits.

    Gradient:
        Each element gets the cotangent times the product of the others. Nothing is divided, so this
        is right at zeros and infinities, and where the whole product underflows.

    Raises:
        ValueError: If an axis is out of range or repeated, or `where` does not broadcast.
        TypeError: If `where` does not hold booleans.

    Examples:
        >>> jax.grad(jo.prod)(jnp.array([2.0, 0.0, 3.0]))
        Array([0., 6., 0.], dtype=float32)
    """
    axes, x = axis_set(axis, x.ndim), only(where, x, 1)
    if not jnp.issubdtype(x.dtype, jnp.inexact):
        return x.prod(axes, keepdims=keepdims)
    y = products.product(x, axes)
    return kept(y, x, axes) if keepdims else y


@prod.backward
def _prod_backward(g: Array, x: Array, axis: tuple[int, ...], where: Array | None) -> Array:
    return only(where, products.others(only(where, x, 1), axis, kept(g, x, axis), where))


@op(
    **_masked,
    upcast=True,
    overflows=False,
    nd4j="reduce_max",
    tensorflow="Max",
    onnx="ReduceMax",
)
def max(
    x: ArrayLike, axis: Axes = None, *, keepdims: bool = False, where: ArrayLike | None = None
) -> Array:
    """Return the largest element along `axis`, or NaN if there is one.

    Args:
        x: An array of any shape.
        axis: The axis or axes to reduce. `None` is all of them.
        keepdims: Whether to keep the reduced axes, with length 1.
        where: Booleans that broadcast to the shape of `x`. An element that they leave out touches
            no result or gradient, even if it is NaN.

    Returns:
        The shape of `x`, less the reduced axes. An empty maximum is the dtype's lowest value, such
        as `-inf`.

    Gradient:
        The cotangent goes to the largest element. The first of a tie gets all of it, where `jnp`
        shares it.

    Raises:
        ValueError: If an axis is out of range or repeated, or `where` does not broadcast.
        TypeError: If `x` is complex, or `where` does not hold booleans.

    Examples:
        >>> jax.grad(jo.max)(jnp.array([1.0, 3.0, 3.0]))
        Array([0., 1., 0.], dtype=float32)
    """
    extremes.require_order(x)
    axes, x = axis_set(axis, x.ndim), only(where, x, extremes.lowest(x.dtype))
    return extremes.keeping_nan(x.max(axes, None, keepdims, extremes.lowest(x.dtype)), x, axes)


@op(
    **_masked,
    upcast=True,
    overflows=False,
    nd4j="reduce_min",
    tensorflow="Min",
    onnx="ReduceMin",
)
def min(
    x: ArrayLike, axis: Axes = None, *, keepdims: bool = False, where: ArrayLike | None = None
) -> Array:
    """Return the smallest element along `axis`, or NaN if there is one.

    Args:
        x: An array of any shape.
        axis: The axis or axes to reduce. `None` is all of them.
        keepdims: Whether to keep the reduced axes, with length 1.
        where: Booleans that broadcast to the shape of `x`. An element that they leave out touches
            no result or gradient, even if it is NaN.

    Returns:
        The shape of `x`, less the reduced axes. An empty minimum is the dtype's highest value, such
        as `inf`.

    Gradient:
        The cotangent goes to the smallest element. The first of a tie gets all of it, where `jnp`
        shares it.

    Raises:
        ValueError: If an axis is out of range or repeated, or `where` does not broadcast.
        TypeError: If `x` is complex, or `where` does not hold booleans.

    Examples:
        >>> jo.min([[1, 2], [3, 4]], 1)
        Array([1, 3], dtype=int32)
    """
    extremes.require_order(x)
    axes, x = axis_set(axis, x.ndim), only(where, x, extremes.highest(x.dtype))
    return extremes.keeping_nan(x.min(axes, None, keepdims, extremes.highest(x.dtype)), x, axes)


def _winner(
    extreme: Callable[..., Array], worst: float, x: Array, axis: Shape, where: Array | None
) -> Array:
    def first_shown(x: Array) -> Array:
        return extremes.first_to_attain(x, extreme(x, axis, keepdims=True), axis, where)

    if x.size == 0:
        return jnp.zeros((), int)
    if where is None:
        return extremes.winner(extreme, x, axis)
    return with_materialized(first_shown, only(where, x, worst))


max.saves(winner=lambda x, axis, where: _winner(jnp.max, -jnp.inf, x, axis, where))
min.saves(winner=lambda x, axis, where: _winner(jnp.min, jnp.inf, x, axis, where))


@max.backward
@min.backward
def _to_the_winner(g: Array, x: Array, winner: Array, axis: tuple[int, ...]) -> Array:
    return jnp.where(extremes.positions(x.shape, axis) == winner, kept(g, x, axis), 0)


@op(
    family="reduce",
    arrays=("x", "where"),
    differentiable=(),
    exact="x",
    nd4j="all",
    tensorflow="All",
)
def all(
    x: ArrayLike, axis: Axes = None, *, keepdims: bool = False, where: ArrayLike | None = None
) -> Array:
    """Say whether every element along `axis` is nonzero.

    Args:
        x: An array of any shape.
        axis: The axis or axes to reduce. `None` is all of them.
        keepdims: Whether to keep the reduced axes, with length 1.
        where: Booleans that broadcast to the shape of `x`. An element that they leave out touches
            no result or gradient, even if it is NaN.

    Returns:
        Booleans in the shape of `x`, less the reduced axes. With no elements, the answer is true.

    Gradient:
        None. The result is booleans.

    Raises:
        ValueError: If an axis is out of range or repeated, or `where` does not broadcast.
        TypeError: If `where` does not hold booleans.

    Examples:
        >>> jo.all([[1, 0], [1, 1]], 1)
        Array([False,  True], dtype=bool)
    """
    return jnp.all(x, axis_set(axis, x.ndim), keepdims=keepdims, where=where)


@op(
    family="reduce",
    arrays=("x", "where"),
    differentiable=(),
    exact="x",
    nd4j="any",
    tensorflow="Any",
)
def any(
    x: ArrayLike, axis: Axes = None, *, keepdims: bool = False, where: ArrayLike | None = None
) -> Array:
    """Say whether some element along `axis` is nonzero.

    Args:
        x: An array of any shape.
        axis: The axis or axes to reduce. `None` is all of them.
        keepdims: Whether to keep the reduced axes, with length 1.
        where: Booleans that broadcast to the shape of `x`. An element that they leave out touches
            no result or gradient, even if it is NaN.

    Returns:
        Booleans in the shape of `x`, less the reduced axes. With no elements, the answer is false.

    Gradient:
        None. The result is booleans.

    Raises:
        ValueError: If an axis is out of range or repeated, or `where` does not broadcast.
        TypeError: If `where` does not hold booleans.

    Examples:
        >>> jo.any([[0, 0], [0, 1]], 1)
        Array([False,  True], dtype=bool)
    """
    return jnp.any(x, axis_set(axis, x.ndim), keepdims=keepdims, where=where)


@op(family="reduce", differentiable=(), overflows=False, exact="x", nd4j="countNonZero")
def count_nonzero(x: ArrayLike, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """Count the elements along `axis` that are not zero, NaN among them.

    Args:
        x: An array of any shape.
        axis: The axis or axes to reduce. `None` is all of them.
        keepdims: Whether to keep the reduced axes, with length 1.

    Returns:
        Integers in the shape of `x`, less the reduced axes.

    Gradient:
        None. The result is integers.

    Raises:
        ValueError: If an axis is out of range or repeated.

    Examples:
        >>> jo.count_nonzero([[0, np.nan], [2, 3]], 1)
        Array([1, 2], dtype=int32)
    """
    return (x != 0).sum(axis_set(axis, x.ndim), int, keepdims=keepdims)


@op(
    family="reduce",
    differentiable=(),
    overflows=False,
    exact="x",
    nd4j="argmax",
    tensorflow="ArgMax",
    onnx="ArgMax",
)
def argmax(x: ArrayLike, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """Return the position of the first largest element, or of the first NaN.

    Args:
        x: An array of any shape.
        axis: The axis or axes to search. `None` is all of them. Positions count through several
            axes in row-major order.
        keepdims: Whether to keep the reduced axes, with length 1.

    Returns:
        Integers in the shape of `x`, less the reduced axes.

    Gradient:
        None. The result is integers.

    Raises:
        ValueError: If an axis is out of range, repeated or empty.
        TypeError: If `x` is complex.

    Examples:
        >>> jo.argmax([[1, 5, 5], [7, 0, 0]], 1)
        Array([1, 0], dtype=int32)
    """
    return _position_of(jnp.max, x, axis, keepdims)


@op(
    family="reduce",
    differentiable=(),
    overflows=False,
    exact="x",
    nd4j="argmin",
    tensorflow="ArgMin",
    onnx="ArgMin",
)
def argmin(x: ArrayLike, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """Return the position of the first smallest element, or of the first NaN.

    Args:
        x: An array of any shape.
        axis: The axis or axes to search. `None` is all of them. Positions count through several
            axes in row-major order.
        keepdims: Whether to keep the reduced axes, with length 1.

    Returns:
        Integers in the shape of `x`, less the reduced axes.

    Gradient:
        None. The result is integers.

    Raises:
        ValueError: If an axis is out of range, repeated or empty.
        TypeError: If `x` is complex.

    Examples:
        >>> jo.argmin([[1, 5, 5], [7, 0, 0]], 1)
        Array([0, 1], dtype=int32)
    """
    return _position_of(jnp.min, x, axis, keepdims)


_reduction: Any
for _reduction in sum, mean, prod, max, min, all, any:
    _reduction.prepare(check_the_axes_and_mask)
for _reduction in count_nonzero, argmax, argmin:
    _reduction.prepare(list_the_axes)


@argmax.index_range
@argmin.index_range
def _counts_through_the_axes(x: Array, axis: Any) -> IndexRange:
    return IndexRange(math.prod(np.shape(x)[a] for a in axis))


@argmax.beats_jax(Thresholds("0.10.2", "0.12.2", fewest_elements=2**15, shortest_axis=32))
@argmin.beats_jax(Thresholds("0.10.2", "0.12.2", fewest_elements=2**15, shortest_axis=32))
def _searches_long_rows(x: Array, axis: Any, fewest_elements: int, shortest_axis: int) -> bool:
    return x.size >= fewest_elements and number_along(x, axis) >= shortest_axis


@prod.beats_jax(Thresholds("0.10.2", "0.12.2", fewest_elements=2**18, shortest_axis=32))
def _has_many_long_rows(x: Array, axis: Any, fewest_elements: int, shortest_axis: int) -> bool:
    length = number_along(x, axis)
    return x.size >= fewest_elements and shortest_axis <= length <= x.size // shortest_axis


def _position_of(extreme: Callable[..., Array], x: Array, axes: Any, keepdims: bool) -> Array:
    if 0 in [x.shape[axis] for axis in axes]:
        raise ValueError(f"an empty axis has no such position; x has shape {list(x.shape)}")
    extremes.require_order(x)
    return dropped(extremes.winner(extreme, upcast_with_ties(x), axes), axes, keepdims)
