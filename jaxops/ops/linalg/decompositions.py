"""Factorisations into triangles, of real matrices."""

from typing import Any, Literal

import jax.numpy as jnp
from jax import Array, lax

from jaxops.core.attributes import option
from jaxops.core.compat import min_dim
from jaxops.core.decorator import op
from jaxops.core.types import ArrayLike
from jaxops.ops.common.floats import real_float
from jaxops.ops.linalg import matrices
from jaxops.ops.linalg.matrices import TRAITS, dot, over, symmetric, under


@op(**TRAITS, nd4j="cholesky", tensorflow="Cholesky")
def cholesky(a: ArrayLike) -> Array:
    """Return the lower triangle `l` for which `l @ l.mT` is `a`.

    As in JAX, `a` is first averaged with its transpose.

    Args:
        a: `[..., n, n]`.

    Returns:
        `[..., n, n]`. It is NaN if the matrix is not positive definite.

    Gradient:
        It is symmetric, because of that averaging.

    Raises:
        ValueError: If `a` is not a square matrix, or a batch of them.
        TypeError: If `a` is complex.

    Examples:
        >>> jo.linalg.cholesky([[4, 2], [2, 10]]).tolist()
        [[2.0, 0.0], [1.0, 3.0]]
    """
    return lax.linalg.cholesky(symmetric(real_float("a", a)), symmetrize_input=False)


@cholesky.backward
def _cholesky_backward(g: Array, out: Array) -> Array:
    inner = dot(out.mT, g)
    inner = jnp.tril(inner) / 2 + jnp.tril(inner, -1) / 2
    return symmetric(over(under(out, inner, lower=True, transpose_a=True), out, lower=True))


@op(**TRAITS, nd4j="lu", tensorflow="Lu")
def lu(a: ArrayLike) -> tuple[Array, Array, Array]:
    """Factor a matrix into a permutation, a lower triangle and an upper triangle, as in SciPy.

    Args:
        a: `[..., m, n]`.

    Returns:
        `(p, l, u)`, for which `p @ l @ u` is `a`. With `k = min(m, n)`, they are `[..., m, m]`,
        `[..., m, k]` with ones on its diagonal, and `[..., k, n]`.

    Gradient:
        It flows through `l` and `u`, and needs pivots that are not 0.

    Raises:
        ValueError: If `a` has fewer than two axes.
        TypeError: If `a` is complex.

    Examples:
        >>> [x.tolist() for x in jo.linalg.lu([[1, 3], [2, 4]])]
        [[[0.0, 1.0], [1.0, 0.0]], [[1.0, 0.0], [0.5, 1.0]], [[2.0, 4.0], [0.0, 1.0]]]
    """
    packed, _, order = lax.linalg.lu(real_float("a", a))
    rows, k = a.shape[-2], min_dim(*a.shape[-2:])
    permutation = (order[..., None, :] == jnp.arange(rows)[:, None]).astype(packed.dtype)
    lower = jnp.tril(packed[..., :k], -1) + jnp.eye(rows, k, dtype=packed.dtype)
    return permutation, lower, jnp.triu(packed[..., :k, :])


@lu.backward
def _lu_backward(g: tuple[Array, ...], out: tuple[Array, ...]) -> Array:
    """Past the leading square, a tall matrix has more of `l`, and a wide one more of `u`."""
    (_, dl, du), (permutation, l, u), k = g, out, out[1].shape[-1]  # noqa: E741
    top, below, left, right = l[..., :k, :], l[..., k:, :], u[..., :k], u[..., k:]
    inner = jnp.tril(dot(top.mT, dl[..., :k, :]) - dot(du[..., k:], right.mT), -1)
    inner += jnp.triu(dot(du[..., :k], left.mT) - dot(below.mT, dl[..., k:, :]))
    unit: Any = dict(lower=True, unit_diagonal=True, transpose_a=True)
    da = jnp.concatenate([under(top, inner, **unit), dl[..., k:, :]], -2)
    da = over(da, left, transpose_a=True)
    if right.shape[-1] != 0:
        da = jnp.concatenate([da, under(top, du[..., k:], **unit)], -1)
    return dot(permutation, da)


@op(**TRAITS, nd4j="qr", tensorflow="Qr")
def qr(a: ArrayLike, mode: Literal["reduced", "complete"] = "reduced") -> tuple[Array, Array]:
    """Factor a matrix into orthonormal columns and an upper triangle, as in NumPy.

    Args:
        a: `[..., m, n]`.
        mode: `"reduced"` gives `k = min(m, n)` columns, and `"complete"` gives `k = m`.

    Returns:
        `(q, r)`, for which `q @ r` is `a`. They are `[..., m, k]` and `[..., k, n]`.

    Gradient:
        It needs the leading columns of `a` to be independent.

    Raises:
        ValueError: If `a` has fewer than two axes, or `mode` is unknown.
        TypeError: If `a` is complex.
        NotImplementedError: If a tall matrix is differentiated in `"complete"` mode, whose further
            columns are not unique.

    Examples:
        >>> abs(jo.linalg.qr([[3], [4]])[1])
        Array([[5.]], dtype=float32)
    """
    option("mode", mode, "reduced", "complete")
    q, r = lax.linalg.qr(real_float("a", a), full_matrices=mode == "complete")
    return q, r


@qr.backward
def _qr_backward(g: tuple[Array, Array], out: tuple[Array, Array]) -> Array:
    (dq, dr), (q, r) = g, out
    if (k := q.shape[-1]) != min_dim(*r.shape[-2:]):
        raise NotImplementedError("qr: a tall matrix has no gradient unless mode is 'reduced'")
    inner = jnp.tril(dot(r[..., :k], dr[..., :k].mT) - dot(dq.mT, q))
    rest = dot(q, r[..., k:], dr[..., k:].mT)  # what a wide matrix's last columns ask of `q`
    inner -= jnp.tril(dot(rest.mT, q))
    da = over(dq + rest + dot(q, inner + jnp.tril(inner, -1).mT), r[..., :k], transpose_a=True)
    return jnp.concatenate([da, dot(q, dr[..., k:])], -1)


cholesky.prepare(matrices.is_square)
lu.prepare(matrices.is_a_matrix)
qr.prepare(matrices.is_a_matrix)
for _op in cholesky, lu, qr:
    _op.examples(matrices.well_conditioned)
