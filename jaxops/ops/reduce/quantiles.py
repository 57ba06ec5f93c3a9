"""Quantiles, percentiles and the median."""

import functools
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias, get_args

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.attributes import axis_set, option, real
from jaxops.core.decorator import op
from jaxops.core.types import Arguments, ArrayLike, Axes, Shape, Spec
from jaxops.ops.common import rows
from jaxops.ops.common.axes import as_rows, number_along
from jaxops.ops.common.floats import between, real_float
from jaxops.ops.common.fusion import with_materialized
from jaxops.ops.reduce.stable_argsort import stable_order

Method: TypeAlias = Literal["linear", "lower", "higher", "nearest", "midpoint"]
Levels: TypeAlias = float | Sequence[float]


@op(family="reduce", arrays="x", upcast=True)
def quantile(
    x: ArrayLike, q: Levels, axis: Axes = None, *, method: Method = "linear", keepdims: bool = False
) -> Array:
    """Return the value that a share `q` of the elements along `axis` lie below, as in NumPy.

    Args:
        x: An array of any shape.
        q: A static number from 0 to 1, or a list of them.
        axis: The axis or axes to reduce. `None` is all of them.
        method: What to give between two elements: `"linear"` or `"midpoint"`, or `"lower"`,
            `"higher"` or `"nearest"`, which pick one and so keep an integer dtype.
        keepdims: Whether to keep the reduced axes, with length 1.

    Returns:
        The shape of `x`, less the reduced axes. A list for `q` adds a first axis. A NaN wins.

    Gradient:
        The cotangent goes to the one or two elements that the result is made of. Ties are in the
        order of `argsort`.

    Raises:
        ValueError: If `q` or an axis is out of range, `method` is unknown, or the axes hold no
            element.
        TypeError: If an array is complex, or `q` is traced.

    Examples:
        >>> jo.quantile([4, 1, 3, 2], [0, 0.5])
        Array([1. , 2.5], dtype=float32)
    """
    return _picked(x, q, axis, method, keepdims)[0]


@op(family="reduce", arrays="x", upcast=True, nd4j="percentile")
def percentile(
    x: ArrayLike, q: Levels, axis: Axes = None, *, method: Method = "linear", keepdims: bool = False
) -> Array:
    """Return the value that `q` percent of the elements along `axis` lie below, as in NumPy.

    Args:
        x: An array of any shape.
        q: A static number from 0 to 100, or a list of them.
        axis: The axis or axes to reduce. `None` is all of them.
        method: What to give between two elements: `"linear"` or `"midpoint"`, or `"lower"`,
            `"higher"` or `"nearest"`, which pick one and so keep an integer dtype.
        keepdims: Whether to keep the reduced axes, with length 1.

    Returns:
        The shape of `x`, less the reduced axes. A list for `q` adds a first axis. A NaN wins.

    Gradient:
        The cotangent goes to the one or two elements that the result is made of. Ties are in the
        order of `argsort`.

    Raises:
        ValueError: If `q` or an axis is out of range, `method` is unknown, or the axes hold no
            element.
        TypeError: If an array is complex, or `q` is traced.

    Examples:
        >>> jo.percentile([4, 1, 3, 2], 50, method="lower")
        Array(2, dtype=int32)
    """
    return _picked(x, q, axis, method, keepdims)[0]


@op(family="reduce", upcast=True)
def median(x: ArrayLike, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """Return the middle element along `axis`, or the mean of the middle two.

    Args:
        x: An array of any shape.
        axis: The axis or axes to reduce. `None` is all of them.
        keepdims: Whether to keep the reduced axes, with length 1.

    Returns:
        Floats in the shape of `x`, less the reduced axes. A NaN wins.

    Gradient:
        The cotangent goes to the one or two elements that the result is made of. Ties are in the
        order of `argsort`.

    Raises:
        ValueError: If an axis is out of range, or the axes hold no element.
        TypeError: If an array is complex.

    Examples:
        >>> jo.median([4, 1, 3, 2])
        Array(2.5, dtype=float32)
    """
    return _middle(x, axis, keepdims)[0]


@median.forward_pass
def _middle(x: Array, axis: Any, keepdims: bool) -> tuple[Array, Any]:
    return _picked(x, (number_along(x, axis) - 1) / 2, axis, "linear", keepdims)


@quantile.forward_pass
@percentile.forward_pass
def _picked(x: Array, q: Any, axis: Any, method: str, keepdims: bool) -> tuple[Array, Any]:
    """Here `q` holds ranks. Return also the places and the weights of each one's two neighbours."""
    ranks = np.ravel(q)
    share = ranks - np.floor(ranks)
    wanted = np.concatenate([np.floor(ranks), np.ceil(ranks)]).astype(np.int32)

    def neighbours(table: Array) -> tuple[Array, Array]:
        order, last = stable_order(table), table.ndim - 1
        has_nan = jnp.isnan(rows.take(table, order[..., -1:], "clip", last, last))
        places = jnp.where(has_nan, order[..., -1:], order[..., wanted])
        return rows.take(table, places, "clip", last, last), places

    floats, picks = real_float("x", x), method not in ("linear", "midpoint")
    values, places = with_materialized(
        neighbours, as_rows(x if picks and x.dtype != bool else floats, axis)
    )
    weights = jnp.asarray(np.concatenate([1 - share, share]), floats.dtype)
    low, high = jnp.split(values, 2, -1)
    y = low if picks else between(low, high, *jnp.split(weights, 2))
    sizes = [1 if a in axis else n for a, n in enumerate(x.shape) if keepdims or a not in axis]
    return jnp.moveaxis(y, -1, 0).reshape((*np.shape(q), *sizes)), (places, weights)


@quantile.backward
@percentile.backward
@median.backward
def _to_the_neighbours(g: Array, x: Array, residuals: tuple[Array, Array], axis: Shape) -> Array:
    places, weights = residuals
    lead, last = places.shape[:-1], places.ndim - 1
    g = jnp.moveaxis(g.reshape(len(weights) // 2, *lead), 0, -1)
    shares = jnp.concatenate([g, g], -1) * weights
    dx = rows.total(shares, places, (*lead, number_along(x, axis)), "clip", last, last)
    return jnp.moveaxis(dx.reshape(*lead, *(x.shape[a] for a in axis)), range(-len(axis), 0), axis)


@median.prepare
def _find_the_axes(x: Spec, axis: Any) -> Arguments:
    axes = axis_set(axis, x.ndim)
    if type(n := number_along(x, axes)) is not int or not n:
        raise ValueError(f"needs a known number of elements above 0 along the axes, got {n}")
    return dict(axis=axes)


def _find_the_ranks(whole: int, x: Spec, q: Any, axis: Any, method: str) -> Arguments:
    option("method", method, *get_args(Method))
    levels = np.array([real("q", each) for each in (q if type(q) is tuple else [q])])
    if ((levels < 0) | (levels > whole)).any():
        raise ValueError(f"q must be from 0 to {whole}, got {q}")
    axes = _find_the_axes(x, axis)["axis"]
    exact = levels / whole * (number_along(x, axes) - 1)
    lower, higher = np.floor(exact), np.ceil(exact)
    ranks = dict(linear=exact, lower=lower, higher=higher, nearest=exact.round())
    chosen = ranks.get(method, (lower + higher) / 2).tolist()
    return dict(q=tuple(chosen) if type(q) is tuple else chosen[0], axis=axes)


quantile.prepare(functools.partial(_find_the_ranks, 1))
percentile.prepare(functools.partial(_find_the_ranks, 100))
