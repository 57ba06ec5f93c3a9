"""Singular values, eigenvalues and square roots, of real matrices."""

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxops.core.decorator import op
from jaxops.core.precision import upcast
from jaxops.core.types import ArrayLike
from jaxops.ops.common import extremes
from jaxops.ops.common.floats import real_float
from jaxops.ops.linalg import matrices
from jaxops.ops.linalg.matrices import (
    TRAITS,
    diagonal_matrix,
    diagonal_of,
    dot,
    if_finite,
    over_differences,
    over_gaps,
    pairs_read,
    symmetric,
    under,
)
from jaxops.ops.linalg.solvers import Factors


@op(**TRAITS, nd4j="svd", tensorflow="Svd")
def svd(a: ArrayLike, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    """Return the singular value decomposition of each matrix.

    Args:
        a: `[..., m, n]`.
        full_matrices: Whether `u` and `vh` are square. If not, they have `k = min(m, n)` vectors.
        compute_uv: Whether to return the vectors too.

    Returns:
        `(u, s, vh)`, for which `a` is `u * s @ vh` over the first `k` vectors, or `s` alone. `s` is
        `[..., k]`, largest first.

    Gradient:
        The vectors of a repeated singular value are not unique, so a gradient that reads them is
        NaN. One that reads only the values, or the other vectors, is right.

    Raises:
        ValueError: If `a` has fewer than two axes.
        TypeError: If `a` is complex.
        NotImplementedError: If the vectors of a matrix that is not square are differentiated with
            `full_matrices`.

    Examples:
        >>> jo.linalg.svd([[0, 2], [3, 0]], compute_uv=False)
        Array([3., 2.], dtype=float32)
    """
    # LAPACK's call would take room for the full vectors, even if it gave none.
    options: Any = dict(full_matrices=full_matrices and compute_uv, compute_uv=compute_uv)
    return if_finite(lambda a: _as_a_tuple(lax.linalg.svd(a, **options)), real_float("a", a))


def _as_a_tuple(results: Any) -> Any:
    return results if isinstance(results, Array) else tuple(results)


@svd.forward_pass
def _with_vectors(a: Array, full_matrices: bool, compute_uv: bool) -> tuple[Any, Any]:
    if compute_uv and full_matrices and a.shape[-1] != a.shape[-2]:
        raise NotImplementedError("svd: an oblong matrix has no gradient with full_matrices")
    factors = if_finite(lambda a: tuple(lax.linalg.svd(a, full_matrices=False)), a)
    return factors if compute_uv else factors[1], factors


@svd.backward
def _svd_backward(g: Any, residuals: tuple[Array, Array, Array], compute_uv: bool) -> Array:
    u, s, vh = residuals
    if not compute_uv:
        return dot(u * g[..., None, :], vh)
    du, ds, dv, v = g[0], g[1], g[2].mT, vh.mT
    of_u, of_v, is_read = dot(u.mT, du), dot(vh, dv), pairs_read(du, dv)
    turn_u, turn_v = (of_u - of_u.mT) / 2, (of_v - of_v.mT) / 2
    sums = s[..., None] + s[..., None, :]
    sums = jnp.where(jnp.eye(s.shape[-1], dtype=bool), 1 + s[..., :1, None], sums)
    inner = over_differences(turn_u + turn_v, s, is_read)
    inner += over_gaps(turn_u - turn_v, sums, s, is_read) + diagonal_matrix(ds)
    da, is_read = dot(u, inner, vh), diagonal_of(is_read)[..., None, :]
    if u.shape[-2] != u.shape[-1]:  # the vectors can also turn out of their span
        da += dot(over_gaps(du - dot(u, of_u), s[..., None, :], s, is_read), vh)
    if v.shape[-2] != v.shape[-1]:
        da += dot(u, over_gaps(dv - dot(v, of_v), s[..., None, :], s, is_read).mT)
    return da


@op(**TRAITS, tensorflow="SelfAdjointEigV2")
def eigh(a: ArrayLike) -> tuple[Array, Array]:
    """Return the eigenvalues and eigenvectors of each symmetric matrix.

    As in JAX, `a` is first averaged with its transpose.

    Args:
        a: `[..., n, n]`.

    Returns:
        The rising values `[..., n]`, and the vectors as the columns of `[..., n, n]`.

    Gradient:
        It is symmetric. It is NaN if it reads the vectors of a repeated value, and otherwise right.

    Raises:
        ValueError: If `a` is not a square matrix, or a batch of them.
        TypeError: If `a` is complex.

    Examples:
        >>> jo.linalg.eigh([[2, 1], [1, 2]])[0]
        Array([1., 3.], dtype=float32)
    """
    a = symmetric(real_float("a", a))
    vectors, values = if_finite(lambda a: lax.linalg.eigh(a, symmetrize_input=False), a)
    return values, vectors


@eigh.backward
def _eigh_backward(g: tuple[Array, Array], out: tuple[Array, Array]) -> Array:
    (dvalues, dvectors), (values, vectors) = g, out
    turns = over_differences(dot(vectors.mT, dvectors), values, pairs_read(dvectors))
    return symmetric(dot(vectors, diagonal_matrix(dvalues) + turns, vectors.mT))


@op(family="linalg", namespace="linalg", nd4j="eig")
def eig(a: ArrayLike) -> tuple[Array, Array]:
    """Return the eigenvalues and eigenvectors of each matrix. It does not run on a TPU.

    Args:
        a: `[..., n, n]`.

    Returns:
        The complex values `[..., n]`, and the vectors as the columns of `[..., n, n]`. Each vector
        has length 1, and its largest element is positive.

    Gradient:
        Both results have one, though JAX has none for the vectors. It is NaN if it reads the
        vectors of a repeated value.

    Raises:
        ValueError: If `a` is not a square matrix, or a batch of them.
        TypeError: If `a` is complex.

    Examples:
        >>> jo.linalg.eig([[0, -1], [1, 0]])[0]
        Array([0.+1.j, 0.-1.j], dtype=complex64)
    """
    a = upcast(real_float("a", a))
    values, vectors = if_finite(lambda a: lax.linalg.eig(a, compute_left_eigenvectors=False), a)
    largest = jnp.where(_is_largest(vectors), vectors, 0).sum(-2, keepdims=True)
    return values, vectors * (largest.conj() / abs(largest))


def _is_largest(vectors: Array) -> Array:
    sizes = abs(vectors)
    return jnp.arange(sizes.shape[-1])[:, None] == extremes.winner(
        jnp.max, sizes, (sizes.ndim - 2,)
    )


@eig.backward
def _eig_backward(g: tuple[Array, Array], out: tuple[Array, Array]) -> Array:
    (dvalues, dvectors), (values, vectors) = g, out
    is_read, along = pairs_read(dvectors), (dvectors * vectors).sum(-2, keepdims=True)
    is_real = _is_largest(vectors)
    turning = jnp.where(is_real, 1j / jnp.where(is_real, vectors, 1), 0)
    dvectors -= along.real * vectors.conj() + along.imag * turning  # the length and phase are held
    inner = diagonal_matrix(dvalues) + over_differences(dot(vectors.mT, dvectors), values, is_read)
    return Factors.of(vectors).solve_transposed(dot(inner, vectors.mT))


@op(**TRAITS, nd4j="sqrtm", tensorflow="MatrixSquareRoot")
def sqrtm(a: ArrayLike) -> Array:
    """Return the principal square root of each matrix. It runs only on a CPU.

    Args:
        a: `[..., n, n]`.

    Returns:
        `[..., n, n]`. It is NaN if the matrix has no real root.

    Gradient:
        There is a first derivative, and no second.

    Raises:
        ValueError: If `a` is not a square matrix, or a batch of them.
        TypeError: If `a` is complex.

    Examples:
        >>> jo.linalg.sqrtm([[4, 5], [0, 9]])[0].round(3)
        Array([2., 1.], dtype=float32)
    """
    return _rooted(a)[0]


@sqrtm.forward_pass
def _rooted(a: Array) -> tuple[Array, tuple[Array, Array]]:
    a = real_float("a", a)
    triangle, basis = if_finite(lambda a: lax.linalg.schur(a + 0j)[:2], a)
    roots, n = jnp.sqrt(diagonal_of(triangle)), a.shape[-1]

    def next_column(root: Array, j: Array) -> tuple[Array, None]:
        is_above = (jnp.arange(n) < j)[:, None]
        sums = roots + roots[..., j, None]
        sums = jnp.where(sums == 0, 1, sums)  # two roots of 0 leave the element free
        shifted = jnp.where(jnp.eye(n, dtype=bool), sums[..., None], root)
        column = under(shifted, jnp.where(is_above, triangle[..., j, None], 0))
        return root.at[..., j].add(column[..., 0]), None

    root = lax.scan(next_column, diagonal_matrix(roots), jnp.arange(n))[0] if n else triangle
    x = dot(basis, root, basis.conj().mT).real
    error, size = (abs(y).max((-2, -1), keepdims=True, initial=0) for y in (dot(x, x) - a, a))
    is_a_root = error <= jnp.finfo(a.dtype).eps ** 0.5 * size
    return jnp.where(is_a_root, x, jnp.nan), (jnp.where(is_a_root, root, jnp.nan), basis)


@sqrtm.backward
def _sqrtm_backward(g: Array, residuals: tuple[Array, Array]) -> Array:
    """Solve Sylvester's equation `x @ y + y @ x = g.mT` in the Schur basis, a column at a time."""
    (root, basis), n = residuals, g.shape[-1]
    wanted = dot(basis.conj().mT, g.mT.astype(basis.dtype), basis)

    def next_column(y: Array, j: Array) -> tuple[Array, None]:
        shifted = root + root[..., j, j, None, None] * jnp.eye(n, dtype=g.dtype)
        column = under(shifted, wanted[..., j, None] - dot(y, root[..., j, None]))
        return y.at[..., j].set(column[..., 0]), None

    y = lax.scan(next_column, jnp.zeros_like(wanted), jnp.arange(n))[0] if n else wanted
    return dot(basis, y, basis.conj().mT).mT


svd.prepare(matrices.is_a_matrix)
for _op in eigh, eig, sqrtm:
    _op.prepare(matrices.is_square)
for _op in svd, eigh, eig, sqrtm:
    _op.examples(matrices.well_conditioned)
