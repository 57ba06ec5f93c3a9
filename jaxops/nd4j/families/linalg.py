"""ND4J's encodings of the linear algebra."""

import string
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxops.core.attributes import distinct_axes
from jaxops.core.errors import describe
from jaxops.core.values import constant
from jaxops.graph.recipes import linalg as recipes
from jaxops.nd4j.convention import Call, dtype_of, synonyms, translator
from jaxops.nd4j.encoding import Rest, encoded
from jaxops.ops.linalg.decompositions import qr
from jaxops.ops.linalg.diagonals import diagonal, triu
from jaxops.ops.linalg.einsum import einsum
from jaxops.ops.linalg.matmul import matmul
from jaxops.ops.linalg.solvers import slogdet, solve
from jaxops.ops.linalg.spectra import eig, svd
from jaxops.ops.math.arithmetic import multiply
from jaxops.ops.math.casting import in_dtype
from jaxops.ops.shape.concatenation import stack
from jaxops.ops.shape.reshaping import broadcast_to


@translator.entry("matmul", "mmul")
def _matmul(call: Call) -> Array:
    a, b = call.take("inputs", "a b")
    flip_a, flip_b, flip_result = map(
        bool, call.take("iargs", "flip_a flip_b flip_result", 0, 0, 0)
    )
    alpha, beta = call.take("targs", "alpha beta", 1, 0)
    if beta:
        raise ValueError("beta scales what the output held before, so it must be 0")
    if flip_result:
        a, b, flip_a, flip_b = b, a, not flip_b, not flip_a
    y = matmul(a, b, transpose_a=flip_a, transpose_b=flip_b)
    return y if alpha == 1 else multiply(y, float(alpha))


@encoded("batched_gemm")
def _batched_gemm(
    alpha: Array, beta: Array, *matrices: Array, flip_a: int, flip_b: int, sizes: Rest
) -> list[Array]:
    """`alpha * a @ b` for each pair: all the `a` come before all the `b`."""
    if len(matrices) % 2:
        raise TypeError(f"takes pairs of matrices, got {len(matrices)}")
    half = len(matrices) // 2
    flips: Any = dict(transpose_a=flip_a in (1, 112), transpose_b=flip_b in (1, 112))
    triples = zip(jnp.broadcast_to(alpha.ravel(), half), matrices, matrices[half:], strict=False)
    return [multiply(in_dtype(factor, a.dtype), matmul(a, b, **flips)) for factor, a, b in triples]


@encoded("tensormmul")
def _tensordot(
    a: Array,
    b: Array,
    *,
    counts_and_axes: Rest,
    flip_a: bool = False,
    flip_b: bool = False,
    flip: bool = False,
) -> Array:
    """For each operand, a count and that many axes to sum over."""
    if flip_a or flip_b or flip:
        raise ValueError("the transposing flags must be off; name other axes instead")
    count, *rest = counts_and_axes or (0, 0)
    if len(rest) != 2 * count + 1 or rest[count] != count:
        raise ValueError(f"takes as many axes for each operand, got {list(counts_and_axes)}")
    of_a = distinct_axes(tuple(rest[:count]), a.ndim)
    of_b = distinct_axes(tuple(rest[count + 1 :]), b.ndim)
    left, right = [*string.ascii_lowercase[: a.ndim]], [*string.ascii_uppercase[: b.ndim]]
    for i, j in zip(of_a, of_b, strict=True):
        if a.shape[i] != b.shape[j]:
            raise ValueError(f"axis {i} of {describe(a)} does not match axis {j} of {describe(b)}")
        right[j] = left[i]
    free = [letter for letter in left + right if (left + right).count(letter) == 1]
    return einsum(f"{''.join(left)},{''.join(right)}->{''.join(free)}", a, b)


@encoded("triu")
def _triu(x: Array, *, k: int = 0) -> Array:
    """A vector is first repeated into a square."""
    return triu(broadcast_to(x, x.shape * 2) if x.ndim == 1 else x, k)


@encoded("matrix_band_part")
def _band_part(x: Array, *given: Array, counts: Rest) -> Array:
    """The diagonals from one count below to another above. A negative count keeps all."""
    if len(reach := constant("the counts", given or counts)) != 2:
        raise TypeError("needs two counts, as inputs or as iargs")
    return recipes.band_part(x, *reach)


@encoded("matrix_set_diag")
def _set_diagonal(x: Array, diagonal: Array) -> Array:
    """`x`, with another diagonal."""
    return recipes.with_diagonal(x, diagonal)


@encoded("diag")
def _diag(x: Array) -> Array:
    """It doubles the rank."""
    return recipes.tensor_diagonal(x)


@encoded("diag_part")
def _diag_part(x: Array) -> Array:
    """It halves the rank."""
    return recipes.tensor_diagonal_part(x)


@encoded("lu")
def _lu(a: Array, *, type: int = 9) -> list[Array]:
    """Both triangles in one matrix, and the order of the rows."""
    return recipes.packed_lu(a, dtype_of(type))


@encoded("qr")
def _qr(a: Array, *, complete: bool = False) -> list[Array]:
    """Each row of `r` has the sign of that place on the diagonal of `a`."""
    q, r = qr(a, "complete" if complete else "reduced")
    (rows, k), own = q.shape[-2:], diagonal(r)
    flips = jnp.where((own > 0) == (diagonal(a) > 0), 1, -1)
    flips = jnp.pad(flips, [(0, 0)] * (a.ndim - 2) + [(0, k - own.shape[-1])], constant_values=1)
    if own.shape[-1] == rows > 0:  # the last row has no reflection
        flips = flips.at[..., -1].multiply(
            slogdet(lax.stop_gradient(q) * flips[..., None, :]).sign.astype(int)
            * (-1) ** (rows - 1)
        )
    q, r = q * flips[..., None, :].astype(q.dtype), r * flips[..., None].astype(q.dtype)
    none, spare = [(0, 0)] * (a.ndim - 2), (0, 0 if complete else a.shape[-1] - k)  # if it is wide
    return [jnp.pad(q, [*none, (0, 0), spare]), jnp.pad(r, [*none, spare, (0, 0)])]


@encoded("svd")
def _svd(a: Array, *, full_matrices: int, compute_uv: int, algorithm: int = 0) -> Any:
    """`s`, `u` and `v`, which is not transposed."""
    return (
        recipes.values_first_svd(a, bool(full_matrices)) if compute_uv else svd(a, compute_uv=False)
    )


@encoded("eig")
def _eig(a: Array) -> list[Array]:
    """With a last axis for the real and the imaginary parts."""
    return [stack([z.real, z.imag], -1) for z in eig(a)]


@encoded("log_matrix_determinant", "logdet")
def _log_determinant(a: Array, *, op: str) -> Array:
    """`logdet` is NaN for a negative determinant."""
    sign, size = slogdet(a)
    return size * jnp.where(sign < 0, jnp.nan, 1).astype(size.dtype) if op == "logdet" else size


@encoded("solve")
def _solve(a: Array, b: Array, *, adjoint: bool = False) -> Array:
    return solve(recipes.adjoint_if(adjoint, a), b)


@encoded("triangular_solve")
def _triangular_solve(a: Array, b: Array, *, lower: bool = True, adjoint: bool = False) -> Array:
    return recipes.under_a_triangle(a, b, lower, adjoint)


@encoded("lstsq")
def _lstsq(a: Array, b: Array, *, ridge: float = 0, fast: bool = True) -> Array:
    """The solution alone."""
    return recipes.ridge_lstsq(a, b, ridge)


translator.directly("cholesky", "cross", "matrix_determinant", "matrix_diag", "matrix_diag_part")
translator.directly("matrix_inverse", "sqrtm", "trace")
synonyms(
    matmul="gemm gemv mMul", tensormmul="tensordot", matrix_band_part="band_part",
    diag="MatrixDiag",
    diag_part="DiagPart", matrix_set_diag="MatrixSetDiag", lstsq="MatrixSolveLs solve_ls",
)  # fmt: skip
