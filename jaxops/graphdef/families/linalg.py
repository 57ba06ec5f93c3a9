"""TensorFlow's linear algebra."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxops.graphdef.translation import translator
from jaxops.ops.linalg.contracting import einsum
from jaxops.ops.linalg.multiplying import matmul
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
