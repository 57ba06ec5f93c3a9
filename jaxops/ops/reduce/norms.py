"""Norms that neither overflow nor underflow, and have a gradient of 0 at zero."""

import math
from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxops.core.attributes import axis_set
from jaxops.core.decorator import op
from jaxops.core.types import Arguments, ArrayLike, Axes, Shape, Spec
from jaxops.ops.common import extremes
from jaxops.ops.common.axes import dropped, kept
from jaxops.ops.common.fast_path import with_fast_path
from jaxops.ops.common.floats import as_float, real_floats, rounded_into
from jaxops.ops.common.vector_norms import Length, length


@op(
    family="reduce",
    namespace="linalg",
    upcast=True,
    nd4j=("reduce_norm2", "reduce_norm1", "reduce_norm_max"),
    tensorflow="EuclideanNorm",
)
def vector_norm(
    x: ArrayLike, *, axis: Axes = None, keepdims: bool = False, ord: float = 2
) -> Array:
    """Return the `ord`-th root of the sum of `abs(x) ** ord`, with no overflow or underflow.

    Args:
        x: An array of any shape.
        axis: The axis or axes to reduce. `None` is all of them.
        keepdims: Whether to keep the reduced axes, with length 1.
        ord: The order. 0 counts the elements that are not zero, `inf` gives the largest magnitude,
            and `-inf` the smallest.

    Returns:
        Floats in the shape of `x`, less the reduced axes.

    Gradient:
        An element that is 0 gets 0. For an infinite order, the first of a tie gets all of it.

    Raises:
        ValueError: If an axis is out of range or repeated.

    Examples:
        >>> jo.linalg.vector_norm([[3e20, 4e20], [3e-25, 4e-25]], axis=1)
        Array([5.e+20, 5.e-25], dtype=float32)
    """
    return _measured(x, ord, axis, keepdims)[0]


@op(family="reduce", namespace="linalg", upcast=True, nd4j="norm")
def norm(
    x: ArrayLike, ord: float | str | None = None, axis: Axes = None, keepdims: bool = False
) -> Array:
    """Return a vector norm or a Frobenius norm, with NumPy's arguments.

    Args:
        x: An array of any shape.
        ord: As in `vector_norm` for one axis. For two it must be `None` or `"fro"`.
        axis: The axis or axes to reduce. `None` is all of them.
        keepdims: Whether to keep the reduced axes, with length 1.

    Returns:
        Floats in the shape of `x`, less the reduced axes.

    Gradient:
        That of `vector_norm`, which is 0 at a vector of zeros.

    Raises:
        ValueError: If an axis is out of range, or `ord` names another matrix norm.

    Examples:
        >>> jax.grad(jo.linalg.norm)(jnp.zeros(3))
        Array([0., 0., 0.], dtype=float32)
    """
    return _measured(x, ord, axis, keepdims)[0]


@vector_norm.forward_pass
@norm.forward_pass
def _measured(x: Array, ord: Any, axis: Any, keepdims: bool) -> tuple[Array, Any]:
    """Return the norm and what its rule needs, which depends on the order."""
    x = as_float(x)
    if ord in (0, 1):
        terms = abs(x) if ord else (x != 0).astype(x.real.dtype)
        return terms.sum(axis, keepdims=keepdims), None
    if math.isinf(ord):
        extreme, initial = (jnp.max, 0) if ord > 0 else (jnp.min, jnp.inf)
        y = extreme(abs(x), axis, keepdims=keepdims, initial=initial)
        winner = extremes.winner(extreme, abs(x), axis) if x.size != 0 else 0
        return extremes.keeping_nan(y, abs(x), axis), winner
    size = length(x, axis, ord)
    return dropped(size.value, axis, keepdims), size


@vector_norm.backward
@norm.backward
def _norm_backward(g: Array, x: Array, residuals: Any, ord: float, axis: Shape) -> Array | None:
    g, signs = kept(g, x, axis), jnp.sign(x).conj()
    if ord in (0, 1):
        return g * signs if ord else None
    if math.isinf(ord):
        return g * jnp.where(extremes.positions(x.shape, axis) == residuals, signs, 0)
    unit = residuals.direction(x)
    if ord == 2:
        return g * unit.conj()
    is_flat = (x == 0) | (residuals.multiple == 0)
    return g * jnp.where(is_flat, 0, signs * jnp.where(is_flat, 1, abs(unit)) ** (ord - 1))


@vector_norm.prepare
def _check_the_order(x: Spec, ord: Any, axis: Any) -> Arguments:
    if type(ord) not in (int, float) or math.isnan(ord):
        raise ValueError(f"ord must be a number, got {ord!r}")
    return dict(axis=axis_set(axis, x.ndim))


@norm.prepare
def _as_numpy_reads_it(x: Spec, ord: Any, axis: Any) -> Arguments:
    axes = axis_set(axis, x.ndim)
    if ord is None or (ord == "fro" and len(axes) == 2):
        return dict(ord=2, axis=axes)
    if len(axes) != 1:
        raise ValueError(
            f"ord is {ord!r} over {len(axes)} axes. Use vector_norm to take them as one vector, and"
            " svd for a spectral or nuclear norm"
        )
    return _check_the_order(x, ord, axis)


@op(family="reduce", upcast=True, nd4j="cosinesimilarity")
def cosine_similarity(
    x: ArrayLike, y: ArrayLike, axis: Axes = -1, *, keepdims: bool = False
) -> Array:
    """Return the cosine of the angle between vectors, with no overflow or underflow.

    Args:
        x: An array of any shape.
        y: An array that broadcasts with `x`.
        axis: The axis or axes of each vector.
        keepdims: Whether to keep the reduced axes, with length 1.

    Returns:
        Floats of the broadcast shape, less those axes. With a vector of zeros, the cosine is 0.

    Gradient:
        Both arrays have one. With a vector of zeros, both are 0.

    Raises:
        ValueError: If the shapes do not broadcast, or an axis is out of range.
        TypeError: If an array is complex.

    Examples:
        >>> jo.cosine_similarity([[1e30, 0], [0, 0]], [-2, 0])
        Array([-1.,  0.], dtype=float32)
    """
    return _compared(x, y, axis, keepdims)[0]


@cosine_similarity.forward_pass
def _compared(x: Array, y: Array, axis: Any, keepdims: bool) -> tuple[Array, Any]:
    x, y = jnp.broadcast_arrays(*real_floats(x=x, y=y))
    of_x, of_y = length(x, axis), length(y, axis)
    cosine = with_fast_path(
        x,
        (of_y.unit == 1).all,
        lambda: of_y.direction(of_x.along(x, y, axis)),
        lambda: of_x.along(x, of_y.direction(y), axis),
    )
    cosine = rounded_into(cosine, -1, 1)
    return dropped(cosine, axis, keepdims), (of_x, of_y, cosine)


@cosine_similarity.backward
def _cosine_similarity_backward(
    g: Array, x: Array, y: Array, residuals: tuple[Length, Length, Array]
) -> tuple[Array, Array]:
    of_x, of_y, cosine = residuals
    u, v = of_x.direction(x), of_y.direction(y)
    g = g.reshape(cosine.shape) * ((of_x.multiple != 0) & (of_y.multiple != 0))
    return of_x.divided(g * (v - cosine * u)), of_y.divided(g * (u - cosine * v))


@cosine_similarity.prepare
def _axes_of_both(x: Spec, y: Spec, axis: Any) -> Arguments:
    return dict(axis=axis_set(axis, max(x.ndim, y.ndim)))
