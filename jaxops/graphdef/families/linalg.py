"""TensorFlow's linear algebra."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.values import scalar
from jaxops.graph.recipes import linalg as recipes
from jaxops.graphdef.translation import translator
from jaxops.ops.linalg.decompositions import cholesky, qr
from jaxops.ops.linalg.diagonals import tril
from jaxops.ops.linalg.einsum import einsum
from jaxops.ops.linalg.matmul import matmul
from jaxops.ops.linalg.solvers import inv, solve
from jaxops.ops.linalg.spectra import eigh, svd
from jaxops.ops.math.casting import astype


@translator.entry("MatMul")
def _mat_mul(a: Array, b: Array, *, transpose_a: bool = False, transpose_b: bool = False) -> Array:
    return matmul(a, b, transpose_a=transpose_a, transpose_b=transpose_b)


@translator.entry("BatchMatMul", "BatchMatMulV2", "BatchMatMulV3")
def _batch_mat_mul(
    a: Array, b: Array, *, adj_x: bool = False, adj_y: bool = False, Tout: Any = None
) -> Array:
    a, b = (x if Tout in (None, x.dtype) else astype(x, Tout) for x in (a, b))
    a, b = (
        x.conj() if adjoint and jnp.iscomplexobj(x) else x
        for x, adjoint in ((a, adj_x), (b, adj_y))
    )
    return matmul(a, b, transpose_a=adj_x, transpose_b=adj_y)


@translator.entry("Einsum")
def _einsum(*operands: Array, equation: str) -> Array:
    return einsum(equation, *operands)


translator.entry("MatrixSetDiag")(recipes.with_diagonal)
translator.entry("Diag")(recipes.tensor_diagonal)
translator.entry("DiagPart")(recipes.tensor_diagonal_part)


@translator.entry("MatrixBandPart")
def _band_part(x: Array, below: Array, above: Array) -> Array:
    return recipes.band_part(x, scalar("num_lower", below), scalar("num_upper", above))


@translator.entry("Cholesky")
def _cholesky(a: Array) -> Array:
    return cholesky(recipes.from_the_lower_triangle(a))


@translator.entry("Lu")
def _lu(a: Array, *, output_idx_type: Any = np.int32) -> list[Array]:
    return recipes.packed_lu(a, output_idx_type)


@translator.entry("Qr")
def _qr(a: Array, *, full_matrices: bool = False) -> tuple[Array, Array]:
    return qr(a, "complete" if full_matrices else "reduced")


@translator.entry("Svd")
def _svd(a: Array, *, compute_uv: bool = True, full_matrices: bool = False) -> Any:
    return recipes.values_first_svd(a, full_matrices) if compute_uv else svd(a, compute_uv=False)


@translator.entry("SelfAdjointEigV2")
def _eigh(a: Array, *, compute_v: bool = True) -> Any:
    return eigh(tril(a) + tril(a, -1).mT)[: 1 + compute_v]


@translator.entry("MatrixInverse")
def _inverse(a: Array, *, adjoint: bool = False) -> Array:
    return inv(recipes.adjoint_if(adjoint, a))


@translator.entry("MatrixSolve")
def _solve(a: Array, b: Array, *, adjoint: bool = False) -> Array:
    return solve(recipes.adjoint_if(adjoint, a), b)


@translator.entry("MatrixTriangularSolve")
def _triangular_solve(a: Array, b: Array, *, lower: bool = True, adjoint: bool = False) -> Array:
    return recipes.under_a_triangle(a, b, lower, adjoint)


@translator.entry("MatrixSolveLs")
def _least_squares(a: Array, b: Array, ridge: Array, *, fast: bool = True) -> Array:
    return recipes.ridge_lstsq(a, b, scalar("l2_regularizer", ridge) * fast)


translator.directly("Cross", "LogMatrixDeterminant", "MatrixDeterminant", "MatrixDiag")
translator.directly("MatrixDiagPart", "MatrixSquareRoot")
