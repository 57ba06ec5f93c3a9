"""Spreads that keep their digits far from zero, and sums of exponentials."""

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxops.core.attributes import real
from jaxops.core.decorator import op
from jaxops.core.types import Arguments, ArrayLike, Axes, Shape, Spec
from jaxops.ops.common.axes import dropped, kept, list_the_axes, number_along
from jaxops.ops.common.floats import real_float
from jaxops.ops.common.fusion import with_materialized
from jaxops.ops.common.moments import Moments, moments
from jaxops.ops.common.overflow import times


@op(family="reduce", upcast=True, nd4j="reduce_variance")
def var(x: ArrayLike, axis: Axes = None, *, ddof: float = 0, keepdims: bool = False) -> Array:
    """Return the squared deviations from the mean along `axis`, summed and over `n - ddof`.

    It is NaN unless that divisor is above 0.

    >>> jo.var([3000, 3000.5, 3001, 3001.5])
    Array(0.3125, dtype=float32)
    """
    return _variance(x, axis, ddof, keepdims)[0]


@var.forward_pass
def _variance(x: Array, axis: Any, ddof: float, keepdims: bool) -> tuple[Array, Moments]:
    found = _moments(x, axis, ddof)
    return dropped(found.variance_of_x, axis, keepdims), found


@var.backward
def _var_backward(g: Array, x: Array, residuals: Moments, axis: Shape, ddof: float) -> Array:
    deviations = residuals.offsets_again(x) - residuals.rest
    return times(kept(g, x, axis), 2 * _share(x, axis, ddof) * deviations, 1 / residuals.unit)


@op(family="reduce", upcast=True, nd4j="reduce_stdev")
def std(x: ArrayLike, axis: Axes = None, *, ddof: float = 0, keepdims: bool = False) -> Array:
    """Return the root of `var`, even where that is out of range. Equal values get a gradient of 0.

    >>> jo.std([-1e30, 1e30])
    Array(1.e+30, dtype=float32)
    """
    return _deviation(x, axis, ddof, keepdims)[0]


@std.forward_pass
def _deviation(x: Array, axis: Any, ddof: float, keepdims: bool) -> tuple[Array, Moments]:
    found = _moments(x, axis, ddof)
    return dropped(found.variance * _inverse_root(found) / found.unit, axis, keepdims), found


@std.backward
def _std_backward(g: Array, x: Array, residuals: Moments, axis: Shape, ddof: float) -> Array:
    deviations = residuals.offsets_again(x) - residuals.rest
    return kept(g, x, axis) * (deviations * (_share(x, axis, ddof) * _inverse_root(residuals)))


def _moments(x: Array, axes: Shape, ddof: float) -> Moments:
    x = real_float("x", x)
    found = moments(x, axes, 0.0)
    factor = jnp.asarray(number_along(x, axes), x.dtype) * _share(x, axes, ddof)
    variance = jnp.where(found.variance < 0, 0, found.variance)
    return found._replace(variance=variance * factor if ddof else variance)


def _share(x: Array, axes: Shape, ddof: float) -> Array:
    free = jnp.asarray(number_along(x, axes), x.dtype) - ddof
    return jnp.where(free > 0, 1 / free, jnp.nan)


def _inverse_root(found: Moments) -> Array:
    is_zero = found.variance == 0
    return jnp.where(is_zero, 0, lax.rsqrt(jnp.where(is_zero, 1, found.variance)))


@var.prepare
@std.prepare
def _check_the_correction(x: Spec, axis: Any, ddof: Any) -> Arguments:
    return list_the_axes(x, axis) | dict(ddof=real("ddof", ddof))


@op(family="reduce", upcast=True, nd4j="reduce_logsumexp", onnx="ReduceLogSumExp")
def logsumexp(x: ArrayLike, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """Return `log(sum(exp(x)))` along `axis`, with no overflow.

    Where all of `x` is `-inf`, so is the result, and the gradient is 0.

    >>> jo.logsumexp([[1000, 0], [-np.inf, -np.inf]], 1)
    Array([1000.,  -inf], dtype=float32)
    """
    return _summed_exponentials(x, axis, keepdims)[0]


@logsumexp.forward_pass
def _summed_exponentials(x: Array, axis: Any, keepdims: bool) -> tuple[Array, Array]:
    def with_shares(x: Array) -> tuple[Array, Array]:
        top = lax.stop_gradient(x).max(axis, keepdims=True, initial=-jnp.inf)
        top = jnp.where(jnp.isfinite(top), top, 0)
        weights = jnp.exp(x - top)
        total = weights.sum(axis, keepdims=True)
        # A weight of 1 that stands out rounds away the digits of the rest, which this sums alone.
        rest, log = jnp.minimum(weights, 1 - weights).sum(axis, keepdims=True), jnp.log(total)
        lost = jnp.where((total >= 1) & (total < 1.5), jnp.log1p(rest) - log, 0)
        return top + (log + lax.stop_gradient(lost)), weights / jnp.where(total == 0, 1, total)

    y, shares = with_materialized(with_shares, real_float("x", x))
    return dropped(y, axis, keepdims), shares


@logsumexp.backward
def _logsumexp_backward(g: Array, residuals: Array, axis: Shape) -> Array:
    return kept(g, residuals, axis) * residuals


logsumexp.prepare(list_the_axes)
