"""Sorting."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxops.core.attributes import one_axis
from jaxops.core.decorator import op
from jaxops.core.index_ranges import IndexRange
from jaxops.core.types import Arguments, ArrayLike, Axis, Spec
from jaxops.ops.common import extremes, rows
from jaxops.ops.common.fusion import with_materialized
from jaxops.ops.reduce.stable_argsort import stable_order


@op(family="reduce", differentiable=(), overflows=False, exact="x")
def argsort(x: ArrayLike, axis: Axis = -1) -> Array:
    """Return the positions that sort `x` along `axis`, smallest first.

    NaN comes last. Ties, as between 0.0 and -0.0, keep their order.

    Args:
        x: An array with at least one axis.
        axis: The axis to sort along.

    Returns:
        Integers in the shape of `x`.

    Gradient:
        None. The result is integers.

    Raises:
        ValueError: If `axis` is out of range.
        TypeError: If an array is complex.

    Examples:
        >>> jo.argsort([2, np.nan, -np.inf, 2])
        Array([2, 0, 3, 1], dtype=int32)
    """
    return with_materialized(lambda x: _order(x, axis), x).astype(int)


@op(family="reduce", overflows=False)
def sort(x: ArrayLike, axis: Axis = -1) -> Array:
    """Sort `x` along an axis, smallest first. NaN comes last, and ties keep their order.

    Args:
        x: An array with at least one axis.
        axis: The axis to sort along.

    Returns:
        An array like `x`.

    Gradient:
        Each element gets the cotangent of the place that it moved to.

    Raises:
        ValueError: If `axis` is out of range.
        TypeError: If an array is complex.

    Examples:
        >>> jo.sort([2, -np.nan, -np.inf, 1])
        Array([-inf,   1.,   2.,  nan], dtype=float32)
    """
    return _sorted(x, axis)[0]


@sort.forward_pass
def _sorted(x: Array, axis: Any) -> tuple[Array, Array]:
    def both(x: Array) -> tuple[Array, Array]:
        order = _order(x, axis)
        return rows.take_along(x, order, axis), order

    return with_materialized(both, x)


@sort.backward
def _sort_backward(g: Array, residuals: Array, axis: int) -> Array:
    g, order = (jnp.moveaxis(each, axis, -1) for each in (g, residuals))
    dx = rows.combine("add", jnp.zeros_like(g), order, g, "clip", g.ndim - 1, g.ndim - 1)
    return jnp.moveaxis(dx, -1, axis)


@sort.prepare
@argsort.prepare
def _find_the_axis(x: Spec, axis: Any) -> Arguments:
    extremes.require_order(x)
    return dict(axis=one_axis(axis, x.ndim))


argsort.index_range(lambda x, axis: IndexRange(x.shape[axis], axis))


def _order(x: Array, axis: Any) -> Array:
    return jnp.moveaxis(stable_order(jnp.moveaxis(x, axis, -1)), -1, axis)
