"""Spreads that keep their digits far from zero, and sums of exponentials."""

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxops.core.attributes import real
from jaxops.core.decorator import op
from jaxops.core.types import Arguments, ArrayLike, Axes, Shape, Spec
from jaxops.ops.common.axes import dropped, kept
from jaxops.ops.common.floats import real_float
from jaxops.ops.common.fusion import with_materialized
from jaxops.ops.common.masks import check_the_axes_and_mask, number_shown, only
from jaxops.ops.common.moments import Moments, moments
from jaxops.ops.common.overflow import times

_masked: Any = dict(family="reduce", arrays=("x", "where"), differentiable="x")


@op(**_masked, upcast=True, nd4j="reduce_variance")
def var(
    x: ArrayLike,
    axis: Axes = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    where: ArrayLike | None = None,
) -> Array:
    """Return the variance along `axis`, which stays accurate however far the mean is from 0.

    Args:
        x: An array of any shape.
        axis: The axis or axes to reduce. `None` is all of them.
        ddof: The sum of the squared deviations is divided by `n - ddof`.
        keepdims: Whether to keep the reduced axes, with length 1.
        where: Booleans that broadcast to the shape of `x`. An element that they leave out touches
            no result or gradient, even if it is NaN.

    Returns:
        Floats in the shape of `x`, less the reduced axes. They are NaN unless `n - ddof` is above
        0.

    Gradient:
        `2 * g * (x - mean) / (n - ddof)`.

    Raises:
        ValueError: If an axis is out of range or repeated, or `where` does not broadcast.
        TypeError: If an array is complex, or `where` does not hold booleans.

    Examples:
        >>> jo.var([3000, 3000.5, 3001, 3001.5])
        Array(0.3125, dtype=float32)
    """
    return _variance(x, axis, ddof, keepdims, where)[0]


@var.forward_pass
def _variance(
    x: Array, axis: Any, ddof: float, keepdims: bool, where: Any
) -> tuple[Array, Moments]:
    found = _moments(x, axis, ddof, where)
    return dropped(found.variance_of_x, axis, keepdims), found


@var.backward
def _var_backward(
    g: Array, x: Array, residuals: Moments, axis: Shape, ddof: float, where: Any
) -> Array:
    deviations = residuals.offsets_again(only(where, x)) - residuals.rest
    slopes = only(where, 2 * _share(x, axis, ddof, where) * deviations)
    return only(where, times(kept(g, x, axis), slopes, 1 / residuals.unit))


@op(**_masked, upcast=True, nd4j="reduce_stdev")
def std(
    x: ArrayLike,
    axis: Axes = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    where: ArrayLike | None = None,
) -> Array:
    """Return the standard deviation along `axis`, even where the variance would overflow.

    Args:
        x: An array of any shape.
        axis: The axis or axes to reduce. `None` is all of them.
        ddof: The sum of the squared deviations is divided by `n - ddof`.
        keepdims: Whether to keep the reduced axes, with length 1.
        where: Booleans that broadcast to the shape of `x`. An element that they leave out touches
            no result or gradient, even if it is NaN.

    Returns:
        Floats in the shape of `x`, less the reduced axes. They are NaN unless `n - ddof` is above
        0.

    Gradient:
        `g * (x - mean) / (std * (n - ddof))`. It is 0 where all the values are equal.

    Raises:
        ValueError: If an axis is out of range or repeated, or `where` does not broadcast.
        TypeError: If an array is complex, or `where` does not hold booleans.

    Examples:
        >>> jo.std([-1e30, 1e30])
        Array(1.e+30, dtype=float32)
    """
    return _deviation(x, axis, ddof, keepdims, where)[0]


@std.forward_pass
def _deviation(
    x: Array, axis: Any, ddof: float, keepdims: bool, where: Any
) -> tuple[Array, Moments]:
    found = _moments(x, axis, ddof, where)
    return dropped(found.variance * _inverse_root(found) / found.unit, axis, keepdims), found


@std.backward
def _std_backward(
    g: Array, x: Array, residuals: Moments, axis: Shape, ddof: float, where: Any
) -> Array:
    deviations = residuals.offsets_again(only(where, x)) - residuals.rest
    slopes = deviations * (_share(x, axis, ddof, where) * _inverse_root(residuals))
    return only(where, kept(g, x, axis) * only(where, slopes))


def _moments(x: Array, axes: Shape, ddof: float, where: Array | None) -> Moments:
    x = real_float("x", x)
    found = moments(x, axes, 0.0, where=where)
    factor = jnp.asarray(number_shown(x, axes, where), x.dtype) * _share(x, axes, ddof, where)
    variance = jnp.where(found.variance < 0, 0, found.variance)
    return found._replace(variance=variance * factor if ddof or where is not None else variance)


def _share(x: Array, axes: Shape, ddof: float, where: Array | None) -> Array:
    free = jnp.asarray(number_shown(x, axes, where), x.dtype) - ddof
    return jnp.where(free > 0, 1 / free, jnp.nan)


def _inverse_root(found: Moments) -> Array:
    is_zero = found.variance == 0
    return jnp.where(is_zero, 0, lax.rsqrt(jnp.where(is_zero, 1, found.variance)))


@var.prepare
@std.prepare
def _check_the_correction(x: Spec, axis: Any, ddof: Any, where: Any) -> Arguments:
    return check_the_axes_and_mask(x, axis, where) | dict(ddof=real("ddof", ddof))


@op(**_masked, upcast=True, nd4j="reduce_logsumexp", onnx="ReduceLogSumExp")
def logsumexp(
    x: ArrayLike, axis: Axes = None, *, keepdims: bool = False, where: ArrayLike | None = None
) -> Array:
    """Return `log(sum(exp(x)))` along `axis`, with no overflow.

    Args:
        x: An array of any shape.
        axis: The axis or axes to reduce. `None` is all of them.
        keepdims: Whether to keep the reduced axes, with length 1.
        where: Booleans that broadcast to the shape of `x`. An element that they leave out touches
            no result or gradient, even if it is NaN.

    Returns:
        Floats in the shape of `x`, less the reduced axes. They are `-inf` if there are no elements,
        or all are `-inf`.

    Gradient:
        `g * softmax(x)`, or 0 where the result is `-inf`.

    Raises:
        ValueError: If an axis is out of range or repeated, or `where` does not broadcast.
        TypeError: If an array is complex, or `where` does not hold booleans.

    Examples:
        >>> jo.logsumexp([[1000, 0], [-np.inf, -np.inf]], 1)
        Array([1000.,  -inf], dtype=float32)
    """
    return _summed_exponentials(x, axis, keepdims, where)[0]


@logsumexp.forward_pass
def _summed_exponentials(x: Array, axis: Any, keepdims: bool, where: Any) -> tuple[Array, Array]:
    def with_shares(x: Array) -> tuple[Array, Array]:
        top = lax.stop_gradient(x).max(axis, keepdims=True, initial=-jnp.inf)
        top = jnp.where(jnp.isfinite(top), top, 0)
        weights = jnp.exp(x - top)
        total = weights.sum(axis, keepdims=True)
        # A weight of 1 that stands out rounds away the digits of the rest, which this sums alone.
        rest, log = jnp.minimum(weights, 1 - weights).sum(axis, keepdims=True), jnp.log(total)
        lost = jnp.where((total >= 1) & (total < 1.5), jnp.log1p(rest) - log, 0)
        return top + (log + lax.stop_gradient(lost)), weights / jnp.where(total == 0, 1, total)

    y, shares = with_materialized(with_shares, only(where, real_float("x", x), -jnp.inf))
    return dropped(y, axis, keepdims), shares


@logsumexp.backward
def _logsumexp_backward(g: Array, residuals: Array, axis: Shape, where: Array | None) -> Array:
    return only(where, kept(g, residuals, axis) * only(where, residuals))


logsumexp.prepare(check_the_axes_and_mask)
