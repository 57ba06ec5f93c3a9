"""Matrix products and biases."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.errors import describe
from jaxops.core.op import op
from jaxops.core.types import ArrayLike, Shape
from jaxops.ops.kernels.windows import Layout, channel_axis


@op(
    nd4j=("matmul", "mmul"),
    tensorflow=("MatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3"),
    onnx="MatMul",
)
def matmul(
    a: ArrayLike, b: ArrayLike, *, transpose_a: bool = False, transpose_b: bool = False
) -> Array:
    """Return `a @ b`, with vectors and batches as in NumPy.

    The options swap the last two axes of an operand first. They leave a vector as it is.

    >>> jo.matmul([[1, 2]], [[3, 4]], transpose_b=True)
    Array([[11]], dtype=int32)
    """
    left, right, result = _subscripts(a, b, transpose_a, transpose_b)
    return jnp.einsum(f"{left},{right}->{result}", a, b)


@matmul.backward
def _matmul_backward(
    g: Array, a: Array, b: Array, transpose_a: bool, transpose_b: bool
) -> tuple[Array, Array]:
    left, right, result = _subscripts(a, b, transpose_a, transpose_b)
    return jnp.einsum(f"{result},{right}->{left}", g, b), jnp.einsum(
        f"{left},{result}->{right}", a, g
    )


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


@op(nd4j="biasadd", tensorflow=("BiasAdd", "BiasAddV1"))
def bias_add(x: ArrayLike, bias: ArrayLike, *, layout: Layout = "NHWC") -> Array:
    """Add a vector along the channels, which are the last axis or, for `"NCHW"`, the second.

    >>> jo.bias_add([[1, 2], [3, 4]], [10, 20])
    Array([[11, 22],
           [13, 24]], dtype=int32)
    """
    axis = channel_axis(layout, x.ndim)
    if not 0 <= axis < x.ndim or bias.shape != (x.shape[axis],):
        raise ValueError(f"bias is {describe(bias)}, but x is {describe(x)}, read as {layout}")
    return x + jnp.expand_dims(bias, [other for other in range(x.ndim) if other != axis])


@bias_add.backward
def _bias_add_backward(g: Array, layout: str) -> tuple[Array, Array]:
    return g, g.sum([axis for axis in range(g.ndim) if axis != channel_axis(layout, g.ndim)])


@bias_add.examples
def _one_for_each_channel(shape: Shape, dtype: np.dtype[Any]) -> tuple[np.ndarray, np.ndarray]:
    return np.ones(shape, dtype), np.ones(shape[-1], dtype)
