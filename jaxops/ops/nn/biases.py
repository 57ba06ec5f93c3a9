"""Biases."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.checks import Requirement
from jaxops.core.decorator import op
from jaxops.core.errors import describe
from jaxops.core.precision import is_narrow, upcast
from jaxops.core.types import ArrayLike, Shape
from jaxops.ops.common.promotion import promotable
from jaxops.ops.nn.windows import Layout, channel_axis


@op(
    family="nn", upcast="sums", linear="x bias", nd4j="biasadd", tensorflow=("BiasAdd", "BiasAddV1")
)
def bias_add(x: ArrayLike, bias: ArrayLike, *, layout: Layout = "NHWC") -> Array:
    """Add a vector along the channels.

    Args:
        x: An array with an axis of channels.
        bias: `[channels]`.
        layout: `"NHWC"` for channels last, or `"NCHW"` for channels second. Both serve any rank.

    Returns:
        An array in the shape of `x`.

    Gradient:
        `x` gets the cotangent, and `bias` gets its sum over the other axes, added in at least
        float32.

    Raises:
        ValueError: If `bias` does not have an entry for each channel.

    Examples:
        >>> jo.bias_add([[1, 2], [3, 4]], [10, 20])
        Array([[11, 22],
               [13, 24]], dtype=int32)
    """
    axis = channel_axis(layout, x.ndim)
    if not 0 <= axis < x.ndim or bias.shape != (x.shape[axis],):
        raise ValueError(f"bias is {describe(bias)}, but x is {describe(x)}, read as {layout}")
    return upcast(x) + jnp.expand_dims(
        upcast(bias), [other for other in range(x.ndim) if other != axis]
    )


@bias_add.backward
def _bias_add_backward(g: Array, x: Array, bias: Array, layout: str) -> tuple[Array, Array]:
    if is_narrow(dtype := jnp.result_type(x, bias)):  # or XLA would store float32 for the sum
        g = upcast(lax.optimization_barrier(g.astype(dtype)))
    return g, g.sum([axis for axis in range(g.ndim) if axis != channel_axis(layout, g.ndim)])


@bias_add.requires
def _bias_fits(x: Array, bias: Array) -> Requirement | None:
    return promotable(x=x, bias=bias)


@bias_add.examples
def _one_for_each_channel(shape: Shape, dtype: np.dtype[Any]) -> tuple[np.ndarray, np.ndarray]:
    return np.ones(shape, dtype), np.ones(shape[-1], dtype)
