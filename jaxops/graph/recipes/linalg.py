"""Matrix ops, as TensorFlow defined them."""

import math
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxops.core.errors import describe
from jaxops.ops.linalg.decompositions import lu
from jaxops.ops.linalg.diagonals import diag_embed, diagonal, tril, triu
from jaxops.ops.linalg.solvers import lstsq, solve_triangular
from jaxops.ops.linalg.spectra import svd
from jaxops.ops.math.casting import in_dtype
from jaxops.ops.shape.reshaping import reshape


def adjoint_if(flag: Any, a: Array) -> Array:
    return a.conj().mT if flag else a


def band_part(x: Array, below: int, above: int) -> Array:
    """A negative count keeps that whole triangle."""
    x = triu(x, -below if below >= 0 else -(2**30))
    return tril(x, above) if above >= 0 else x


def with_diagonal(x: Array, values: Array) -> Array:
    """`x`, with another diagonal."""
    if x.ndim < 2 or values.shape != (*x.shape[:-2], min(x.shape[-2:])):
        raise ValueError(f"{describe(values)} is not the diagonal of {describe(x)}")
    by_line = values[..., None, :] if x.shape[-1] <= x.shape[-2] else values[..., None]
    return jnp.where(jnp.eye(x.shape[-2], x.shape[-1], dtype=bool), by_line, x)


def tensor_diagonal(x: Array) -> Array:
    return reshape(diag_embed(reshape(x, x.size)), x.shape * 2)


def tensor_diagonal_part(x: Array) -> Array:
    half = x.shape[: x.ndim // 2]
    if x.shape != half * 2:
        raise ValueError(f"the two halves of the shape must be alike, got {describe(x)}")
    return reshape(diagonal(reshape(x, [math.prod(half)] * 2)), half)


def from_the_lower_triangle(a: Array) -> Array:
    """Mirror it. The gradient stays that of a symmetric matrix."""
    return a + lax.stop_gradient(triu(a.mT, 1) - triu(a, 1))


def packed_lu(a: Array, dtype: Any) -> list[Array]:
    permutation, lower, upper = lu(a)
    return [tril(lower, -1) + upper, in_dtype(permutation.argmax(-2), dtype)]


def values_first_svd(a: Array, full_matrices: bool) -> list[Array]:
    u, s, vh = svd(a, full_matrices)
    return [s, u, vh.mT]


def under_a_triangle(a: Array, b: Array, lower: bool, adjoint: bool) -> Array:
    return solve_triangular(adjoint_if(adjoint, a), b, lower=bool(lower) != bool(adjoint))


def ridge_lstsq(a: Array, b: Array, ridge: float) -> Array:
    """The penalty is more rows, which keeps the digits that the normal equations would lose."""
    if ridge:
        n = a.shape[-1]
        penalty = jnp.broadcast_to(
            math.sqrt(ridge) * jnp.eye(n, dtype=a.dtype), (*a.shape[:-2], n, n)
        )
        a = jnp.concatenate([a, penalty], -2)
        b = jnp.concatenate([b, jnp.zeros_like(b, shape=(*b.shape[:-2], n, b.shape[-1]))], -2)
    return lstsq(a, b).x
