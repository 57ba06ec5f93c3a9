"""What the matrix ops share. Each takes its matrices along the last two axes."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.errors import describe
from jaxops.core.types import Arguments, Shape, Spec

TRAITS: Any = dict(family="linalg", namespace="linalg", upcast=True)


def is_a_matrix(a: Spec) -> Arguments:
    if a.ndim < 2:
        raise ValueError(f"takes matrices along the last two axes, got {describe(a)}")
    return {}


def is_square(a: Spec) -> Arguments:
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise ValueError(f"takes square matrices along the last two axes, got {describe(a)}")
    return {}


def well_conditioned(shape: Shape, dtype: np.dtype[Any]) -> list[np.ndarray]:
    """Return a diagonal example, with distinct positive values."""
    return [
        np.broadcast_to(np.eye(shape[-2], shape[-1]) * np.arange(1, shape[-1] + 1), shape).astype(
            dtype
        )
    ]


def dot(first: Array, *rest: Array) -> Array:
    """A rule's products need every digit, which a GPU does not give by default."""
    for matrix in rest:
        first = jnp.matmul(first, matrix, precision="highest")
    return first


def diagonal_matrix(values: Array) -> Array:
    return jnp.where(jnp.eye(values.shape[-1], dtype=bool), values[..., None], 0)


def diagonal_of(a: Array) -> Array:
    return jnp.diagonal(a, axis1=-2, axis2=-1)


def symmetric(a: Array) -> Array:
    return a / 2 + a.mT / 2


def with_one_batch(a: Array, b: Array) -> tuple[Array, Array]:
    batch = jnp.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return jnp.broadcast_to(a, batch + a.shape[-2:]), jnp.broadcast_to(b, batch + b.shape[-2:])


def under(triangle: Array, b: Array, **options: bool) -> Array:
    """Return `inv(triangle) @ b`. The triangle is the upper one unless `lower` is given."""
    return lax.linalg.triangular_solve(*with_one_batch(triangle, b), left_side=True, **options)


def over(b: Array, triangle: Array, **options: bool) -> Array:
    """Return `b @ inv(triangle)`."""
    return lax.linalg.triangular_solve(*with_one_batch(triangle, b), left_side=False, **options)


def if_finite(factorize: Callable[[Array], Any], a: Array) -> Any:
    """Give NaN for a matrix that is not finite, on which LAPACK's iterations may never end."""
    is_finite = jnp.isfinite(a).all((-2, -1))

    def marked(y: Array) -> Array:
        ok = jnp.expand_dims(is_finite, range(is_finite.ndim, y.ndim))
        return y * jnp.where(ok, 1, jnp.nan).astype(y.real.dtype)

    return jax.tree.map(marked, factorize(jnp.where(is_finite[..., None, None], a, 0)))


def over_gaps(g: Array, gaps: Array, values: Array, is_read: Array) -> Array:
    """Divide by the gaps between eigenvalues or singular values, some of which may be repeats.

    The vectors of a repeated value are not unique, and have no derivative. So the result there is
    NaN, or 0 where nothing reads those vectors. Forward mode cannot tell, and gives them NaN.
    """
    largest = abs(lax.stop_gradient(values)).max(-1, initial=0)[..., None, None]
    is_repeat = abs(gaps) <= 4 * jnp.finfo(gaps.dtype).eps * largest
    factor = jnp.where(is_repeat, jnp.nan, 1 / jnp.where(is_repeat, 1, gaps))
    return jnp.where(is_repeat & ~is_read, 0, g * factor)


def over_differences(g: Array, values: Array, is_read: Array) -> Array:
    """Divide `g[i, j]` by `values[j] - values[i]`, and clear the diagonal."""
    is_own = jnp.eye(values.shape[-1], dtype=bool)
    apart = 1 + abs(lax.stop_gradient(values)).max(-1, initial=0)[..., None, None]
    gaps = jnp.where(is_own, apart, values[..., None, :] - values[..., None])
    return jnp.where(is_own, 0, over_gaps(g, gaps, values, is_read))


def pairs_read(*cotangents: Array) -> Array:
    """Say of each pair of columns whether the cotangents reach either."""
    is_read = jnp.concatenate([lax.stop_gradient(g) != 0 for g in cotangents], -2).any(-2)
    return is_read[..., None] | is_read[..., None, :]
