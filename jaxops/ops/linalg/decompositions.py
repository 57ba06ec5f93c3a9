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
    """Return the lower triangle `l` for which `l @ l.mT` is `a`, or NaN if there is none.

    As in JAX, `a` is first averaged with its transpose, so the gradient is symmetric.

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
    """Return a permutation matrix, a lower triangle with a unit diagonal, and an upper triangle.

    Their product is `a`, as in SciPy. The gradient needs pivots that are not 0.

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
    """Return orthonormal columns and an upper triangle whose product is `a`, as in NumPy.

    The gradient needs the leading columns of `a` to be independent. The further columns that
    `"complete"` gives a tall matrix are not unique, so differentiating that is refused.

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
