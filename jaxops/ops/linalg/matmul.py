"""Matrix products."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.checks import Requirement
from jaxops.core.decorator import op
from jaxops.core.errors import describe
from jaxops.core.precision import computable
from jaxops.core.types import ArrayLike, Precision, Shape
from jaxops.ops.common.floats import contract
from jaxops.ops.common.promotion import promotable
from jaxops.ops.common.sums import outer_sum


@op(
    family="linalg",
    linear=("a", "b"),
    nd4j=("matmul", "mmul"),
    tensorflow=("MatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3"),
    onnx="MatMul",
)
def matmul(
    a: ArrayLike,
    b: ArrayLike,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    precision: Precision = None,
) -> Array:
    """Return `a @ b`, with vectors and batches as in NumPy.

    Args:
        a: `[..., m, k]`, or a vector `[k]`.
        b: `[..., k, n]`, or a vector `[k]`. The batch axes broadcast.
        transpose_a: Whether to swap the last two axes of `a` first. A vector stays as it is.
        transpose_b: The same for `b`.
        precision: As in `jnp.matmul`. It holds for the gradients too.

    Returns:
        `[..., m, n]`, less the axis that a vector lacks. Half types are added in float32.

    Gradient:
        `a` gets `g @ b.mT`, and `b` gets `a.mT @ g`.

    Raises:
        ValueError: If the shapes do not match, or an integer does not fit the promoted dtype.

    Examples:
        >>> jo.matmul([[1, 2]], [[3, 4]], transpose_b=True)
        Array([[11]], dtype=int32)
    """
    left, right, result = _subscripts(a, b, transpose_a, transpose_b)
    y = contract(f"{left},{right}->{result}", a, b, precision=precision)
    return y.astype(computable(jnp.result_type(a, b)))


@matmul.backward
def _matmul_backward(
    g: Array, a: Array, b: Array, transpose_a: bool, transpose_b: bool, precision: Precision
) -> tuple[Array, Array]:
    left, right, result = _subscripts(a, b, transpose_a, transpose_b)
    da = contract(f"{result},{right}->{left}", g, b, precision=precision)
    if a.ndim > b.ndim == 2 and not transpose_a:
        return da, outer_sum(*((g, a) if transpose_b else (a, g)), precision)
    return da, contract(f"{left},{result}->{right}", a, g, precision=precision)


@matmul.requires
def _both_fit(a: Array, b: Array) -> Requirement | None:
    return promotable(a=a, b=b)


@matmul.examples
def _conforming(shape: Shape, dtype: np.dtype[Any]) -> tuple[np.ndarray, np.ndarray]:
    return np.ones(shape, dtype), np.ones((shape[-1], 2), dtype)


def _subscripts(a: Array, b: Array, transpose_a: bool, transpose_b: bool) -> tuple[str, str, str]:
    left = ("ki" if transpose_a else "ik") if a.ndim > 1 else "k"
    right = ("jk" if transpose_b else "kj") if b.ndim > 1 else "k"
    if (
        not a.ndim
        or not b.ndim
        or a.shape[left.index("k") - len(left)] != b.shape[right.index("k") - len(right)]
    ):
        raise ValueError(
            f"cannot multiply {describe(a)}{' transposed' * transpose_a} by"
            f" {describe(b)}{' transposed' * transpose_b}"
        )
    rank = len(jnp.broadcast_shapes(a.shape[:-2], b.shape[:-2]))
    batch = "".join(chr(ord("A") + axis) for axis in range(rank))
    result = batch + (left + right).replace("k", "")
    return (
        batch[rank + len(left) - a.ndim :] + left,
        batch[rank + len(right) - b.ndim :] + right,
        result,
    )
