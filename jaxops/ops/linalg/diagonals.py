"""Diagonals and triangles of the matrices along the last two axes, and the cross product."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxops.core.attributes import countable, integer, one_axis
from jaxops.core.compat import max_dim, min_dim
from jaxops.core.decorator import op
from jaxops.core.errors import describe
from jaxops.core.types import Arguments, ArrayLike, Axis, Shape, Spec
from jaxops.ops.common.overflow import reduced_with_headroom
from jaxops.ops.common.pad_and_crop import padded
from jaxops.ops.common.promotion import both_fit
from jaxops.ops.linalg.matrices import is_a_matrix


@op(family="linalg", linear="x", overflows=False, nd4j="triu")
def triu(x: ArrayLike, k: int = 0) -> Array:
    """Keep what is on and above the `k`-th diagonal of each matrix, and clear the rest.

    Args:
        x: `[..., rows, columns]`.
        k: The diagonal to stop at. 0 is the main one, and positive numbers lie above it.

    Returns:
        An array like `x`.

    Gradient:
        The same triangle of the cotangent.

    Raises:
        ValueError: If `x` has fewer than two axes.

    Examples:
        >>> jo.triu([[1, 2], [3, 4]]).tolist()
        [[1, 2], [0, 4]]
    """
    return jnp.triu(x, k)


@triu.backward
def _triu_backward(g: Array, k: int) -> Array:
    return jnp.triu(g, k)


@op(family="linalg", linear="x", overflows=False)
def tril(x: ArrayLike, k: int = 0) -> Array:
    """Keep what is on and below the `k`-th diagonal of each matrix, and clear the rest.

    Args:
        x: `[..., rows, columns]`.
        k: The diagonal to stop at. 0 is the main one, and positive numbers lie above it.

    Returns:
        An array like `x`.

    Gradient:
        The same triangle of the cotangent.

    Raises:
        ValueError: If `x` has fewer than two axes.

    Examples:
        >>> jo.tril([[1, 2], [3, 4]]).tolist()
        [[1, 0], [3, 4]]
    """
    return jnp.tril(x, k)


@tril.backward
def _tril_backward(g: Array, k: int) -> Array:
    return jnp.tril(g, k)


@triu.prepare
@tril.prepare
def _find_the_diagonal(x: Spec, k: Any) -> Arguments:
    return is_a_matrix(x) | dict(k=_in_reach("k", k))


@op(
    family="linalg",
    namespace="linalg",
    linear="x",
    overflows=False,
    nd4j="matrix_diag_part",
    tensorflow="MatrixDiagPart",
)
def diagonal(x: ArrayLike, *, offset: int = 0) -> Array:
    """Return a diagonal of each matrix.

    Args:
        x: `[..., rows, columns]`.
        offset: Which diagonal. 0 is the main one, and positive numbers lie above it.

    Returns:
        `[..., length]`.

    Gradient:
        The cotangent on that diagonal, and 0 elsewhere.

    Raises:
        ValueError: If `x` has fewer than two axes.

    Examples:
        >>> jo.linalg.diagonal([[1, 2], [3, 4]])
        Array([1, 4], dtype=int32)
    """
    return _diagonal_of(x, offset)


@diagonal.backward
def _diagonal_backward(g: Array, x: Array, offset: int) -> Array:
    return _on_a_diagonal(g, offset, x.shape[-2:])


@op(
    family="linalg",
    namespace="linalg",
    linear="x",
    overflows=False,
    nd4j="matrix_diag",
    tensorflow="MatrixDiag",
)
def diag_embed(x: ArrayLike, *, offset: int = 0) -> Array:
    """Return a square matrix for each vector, with the vector on a diagonal and 0 elsewhere.

    Args:
        x: `[..., n]`.
        offset: Which diagonal. 0 is the main one, and positive numbers lie above it.

    Returns:
        `[..., m, m]`, where `m` is `n + abs(offset)`.

    Gradient:
        That diagonal of the cotangent.

    Raises:
        ValueError: If `x` is a scalar.

    Examples:
        >>> jo.linalg.diag_embed([1, 2]).tolist()
        [[1, 0], [0, 2]]
    """
    n = x.shape[one_axis(-1, x.ndim)] + abs(integer("offset", offset))
    return _on_a_diagonal(x, offset, countable(*x.shape[:-1], n, n)[-2:])


@diag_embed.backward
def _diag_embed_backward(g: Array, offset: int) -> Array:
    return _diagonal_of(g, offset)


@op(family="linalg", namespace="linalg", upcast=True, linear="x", nd4j="trace")
def trace(x: ArrayLike, *, offset: int = 0) -> Array:
    """Return the sum of a diagonal of each matrix.

    Args:
        x: `[..., rows, columns]`.
        offset: Which diagonal. 0 is the main one, and positive numbers lie above it.

    Returns:
        `[...]`.

    Gradient:
        The cotangent on that diagonal, and 0 elsewhere.

    Raises:
        ValueError: If `x` has fewer than two axes.

    Examples:
        >>> jo.linalg.trace([[1, 2], [3, 4]])
        Array(5, dtype=int32)
    """
    return reduced_with_headroom(lambda x: x.sum(-1), _diagonal_of(x, offset))


@trace.backward
def _trace_backward(g: Array, x: Array, offset: int) -> Array:
    return jnp.where(jnp.eye(x.shape[-2], x.shape[-1], offset, bool), g[..., None, None], 0)


@diagonal.prepare
@trace.prepare
def _find_the_offset(x: Spec, offset: Any) -> Arguments:
    return is_a_matrix(x) | dict(offset=_in_reach("offset", offset))


def _in_reach(name: str, offset: Any) -> int:
    """A diagonal that is farther out would wrap in 32 bits."""
    return max(-(2**30), min(integer(name, offset), 2**30))


def _diagonal_of(x: Array, offset: int) -> Array:
    if type(x.size) is int:
        return jnp.diagonal(x, offset, -2, -1)
    top, left = max(-offset, 0), max(offset, 0)  # that cannot compare symbolic sizes
    steps = jnp.arange(max_dim(min_dim(x.shape[-2] - top, x.shape[-1] - left), 0))
    return x[..., top + steps, left + steps]


def _on_a_diagonal(values: Array, offset: int, shape: Shape) -> Array:
    if values.shape[-1] == 0:
        return jnp.zeros_like(values, shape=(*values.shape[:-1], *shape))
    before = max(offset, 0)
    margins = [(0, 0)] * (values.ndim - 1) + [(before, shape[1] - before - values.shape[-1])]
    by_column = padded(values, margins)[..., None, :]
    return jnp.where(
        jnp.eye(shape[0], shape[1], offset, bool), by_column, jnp.zeros_like(by_column)
    )


@op(
    family="linalg",
    namespace="linalg",
    upcast=True,
    linear=("x", "y"),
    nd4j="cross",
    tensorflow="Cross",
)
def cross(x: ArrayLike, y: ArrayLike, *, axis: Axis = -1) -> Array:
    """Return the cross product of vectors of three elements.

    Args:
        x: An array with length 3 along `axis`.
        y: Another, which broadcasts with `x`.
        axis: The axis along which the vectors lie.

    Returns:
        An array of the broadcast shape.

    Gradient:
        `x` gets `cross(y, g)`, and `y` gets `cross(g, x)`.

    Raises:
        ValueError: If the vectors do not have three elements, or the shapes do not broadcast.

    Examples:
        >>> jo.linalg.cross([1, 0, 0], [0, 1, 0])
        Array([0, 0, 1], dtype=int32)
    """
    return _crossed(x, y, axis)


@cross.backward
def _cross_backward(g: Array, x: Array, y: Array, axis: int) -> tuple[Array, Array]:
    return _crossed(y, g, axis), _crossed(g, x, axis)


def _crossed(x: Array, y: Array, axis: Any) -> Array:
    (a, b, c), (d, e, f) = jnp.unstack(x, axis=axis), jnp.unstack(y, axis=axis)
    return jnp.stack([b * f - c * e, c * d - a * f, a * e - b * d], axis)


@cross.prepare
def _find_the_vectors(x: Spec, y: Spec, axis: Any) -> Arguments:
    rank = max(x.ndim, y.ndim)
    axis = one_axis(axis, rank) - rank
    if any(each.ndim < -axis or each.shape[axis] != 3 for each in (x, y)):
        raise ValueError(f"takes vectors of 3 along the axis, got {describe(x)} and {describe(y)}")
    return dict(axis=axis)


cross.requires(both_fit)
