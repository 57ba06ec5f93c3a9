"""ONNX's products and matrix ops."""

from typing import Any

from jax import Array

from jaxops.core.errors import describe
from jaxops.core.precision import upcast
from jaxops.core.values import scalar
from jaxops.onnx.translation import defined, translator
from jaxops.ops.linalg.diagonals import tril, triu
from jaxops.ops.linalg.einsum import einsum_list
from jaxops.ops.linalg.matmul import matmul
from jaxops.ops.math.arithmetic import add, multiply
from jaxops.ops.math.casting import in_dtype

translator.directly("MatMul", "Det")
defined("GroupedMatMul")


@translator.entry("Gemm")
def gemm(
    a: Array,
    b: Array,
    c: Array | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Array:
    if b.ndim != 2:
        raise ValueError(f"B must be a matrix, got {describe(b)}")
    flips: Any = dict(transpose_a=bool(transA) and a.ndim > 1, transpose_b=bool(transB))
    # A half float's product may fit only once it is scaled, or added to.
    y = _times(alpha, matmul(upcast(a), upcast(b), **flips))
    return in_dtype(y if c is None or not beta else add(y, _times(beta, upcast(c))), a.dtype)


def _times(factor: float, x: Array) -> Array:
    return x if factor == 1 else multiply(x, factor)


@translator.entry("Einsum")
def _einsum(*operands: Array, equation: str) -> Array:
    return einsum_list(operands, equation.replace(" ", ""))


@translator.entry("Trilu")
def _triangle(x: Array, k: Array | None = None, *, upper: int = 1) -> Array:
    offset = 0 if k is None else min(max(scalar("k", k), -(2**30)), 2**30)
    return triu(x, offset) if upper else tril(x, offset)


translator.bounded.add("Trilu")
