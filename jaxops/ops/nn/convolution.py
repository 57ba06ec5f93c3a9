"""Convolutions over 1 to 3 spatial axes. As in every framework, the kernel is not flipped."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.attributes import integers
from jaxops.core.checks import Requirement
from jaxops.core.declaring import op
from jaxops.core.errors import describe
from jaxops.core.precision import computable
from jaxops.core.types import Arguments, ArrayLike, Ints, Shape, Spec
from jaxops.ops.common.fitting import promotable
from jaxops.ops.nn import dense, depthwise
from jaxops.ops.nn.windows import Layout, Padding, Windows


@op(
    family="nn",
    linear=("x", "kernel"),
    nd4j=("conv2d", "conv3dnew"),
    tensorflow=("Conv2D", "Conv3D"),
    onnx="Conv",
)
def conv(
    x: ArrayLike,
    kernel: ArrayLike,
    strides: Ints = 1,
    *,
    padding: Padding = "VALID",
    layout: Layout = "NHWC",
    dilation: Ints = 1,
) -> Array:
    """Convolve `x` with a `kernel` of shape `[*window, in, out]`, whatever the layout.

    The options are as in `max_pool`, and the padding is zeros.

    >>> jo.conv(jnp.ones((8, 28, 28, 1)), jnp.ones((5, 5, 1, 20)), 2, padding="SAME").shape
    (8, 14, 14, 20)
    """
    windows: Any = strides  # as `prepare` left it
    x, kernel = _promoted(x, kernel)
    return dense.convolve(x, kernel, windows)


@conv.backward
def _conv_backward(g: Array, x: Array, kernel: Array, strides: Windows) -> tuple[Array, Array]:
    (g, x, kernel), windows = _promoted(g, x, kernel), strides
    return dense.to_input(g, kernel, windows), dense.to_kernel(g, x, windows)


@op(
    family="nn",
    arrays=("x", "kernel"),
    linear=("x", "kernel"),
    nd4j="deconv2d_tf",
    tensorflow=("Conv2DBackpropInput", "Conv3DBackpropInputV2"),
)
def conv_transpose(
    x: ArrayLike,
    kernel: ArrayLike,
    shape: Ints,
    strides: Ints = 1,
    *,
    padding: Padding = "VALID",
    layout: Layout = "NHWC",
    dilation: Ints = 1,
) -> Array:
    """Apply the transpose of the `conv` that takes an array of `shape` to one like `x`.

    `kernel` and the options are those of that `conv`, so the kernel is `[*window, out, in]` here.

    >>> x, kernel = jnp.ones((8, 14, 14, 20)), jnp.ones((5, 5, 1, 20))
    >>> jo.conv_transpose(x, kernel, (8, 28, 28, 1), 2, padding="SAME").shape
    (8, 28, 28, 1)
    """
    windows: Any = strides  # as `prepare` left it
    x, kernel = _promoted(x, kernel)
    return dense.to_input(x, kernel, windows)


@conv_transpose.backward
def _conv_transpose_backward(
    g: Array, x: Array, kernel: Array, strides: Windows
) -> tuple[Array, Array]:
    (g, x, kernel), windows = _promoted(g, x, kernel), strides
    return dense.convolve(g, kernel, windows), dense.to_kernel(x, g, windows)


@op(
    family="nn", linear=("x", "kernel"), nd4j="depthwise_conv2d", tensorflow="DepthwiseConv2dNative"
)
def depthwise_conv(
    x: ArrayLike,
    kernel: ArrayLike,
    strides: Ints = 1,
    *,
    padding: Padding = "VALID",
    layout: Layout = "NHWC",
    dilation: Ints = 1,
) -> Array:
    """Convolve each channel by itself, with a `kernel` of shape `[*window, in, multiplier]`.

    Output channel `i * multiplier + j` comes from input channel `i`. The options are as in `conv`.

    >>> jo.depthwise_conv(jnp.ones((8, 28, 28, 3)), jnp.ones((3, 3, 3, 2))).shape
    (8, 26, 26, 6)
    """
    windows: Any = strides  # as `prepare` left it
    x, kernel = _promoted(x, kernel)
    return depthwise.convolve(x, kernel, windows).astype(x.dtype)


@depthwise_conv.backward
def _depthwise_conv_backward(
    g: Array, x: Array, kernel: Array, strides: Windows
) -> tuple[Array, Array]:
    (g, x, kernel), windows = _promoted(g, x, kernel), strides
    return depthwise.to_input(g, kernel, windows), depthwise.to_kernel(g, x, windows)


@conv.prepare
@depthwise_conv.prepare
def _place_the_windows(
    x: Spec, kernel: Spec, strides: Any, padding: Any, layout: str, dilation: Any
) -> Arguments:
    """Fold the options into one `Windows`, which arrives as `strides`."""
    windows = _windows(x.shape, kernel, strides, padding, layout, dilation)
    return dict(strides=windows, padding=None, layout=None, dilation=None)


@conv_transpose.prepare
def _place_the_windows_on_the_result(
    x: Spec, kernel: Spec, shape: Any, strides: Any, padding: Any, layout: str, dilation: Any
) -> Arguments:
    result = Spec(integers("shape", shape, 0), x.dtype)
    placed = _place_the_windows(result, kernel, strides, padding, layout, dilation)
    if x.shape != (expected := placed["strides"].with_channels(kernel.shape[-1]).count):
        raise ValueError(f"x is {describe(x)}, but that convolution gives {list(expected)}")
    return placed


@conv.requires
@conv_transpose.requires
@depthwise_conv.requires
def _both_fit(x: Array, kernel: Array) -> Requirement | None:
    return promotable(x=x, kernel=kernel)


@conv.examples
@conv_transpose.examples
@depthwise_conv.examples
def _pointwise(shape: Shape, dtype: np.dtype[Any]) -> tuple[np.ndarray, np.ndarray]:
    return np.ones(shape, dtype), np.ones((1,) * (len(shape) - 2) + shape[-1:] * 2, dtype)


def _windows(
    shape: Shape, kernel: Spec, strides: Any, padding: Any, layout: str, dilation: Any
) -> Windows:
    if kernel.ndim != len(shape):
        raise ValueError(f"kernel is {describe(kernel)}, but the images have shape {list(shape)}")
    windows = Windows.over(shape, kernel.shape[:-2], strides, padding, dilation, layout)
    if shape[windows.channel_axis] != kernel.shape[-2]:
        raise ValueError(
            f"the images, {list(shape)} read as {layout}, have {shape[windows.channel_axis]}"
            f" channels, but the kernel, {describe(kernel)}, expects {kernel.shape[-2]}"
        )
    return windows


def _promoted(*arrays: Array) -> list[Array]:
    dtype = computable(jnp.result_type(*arrays))
    return [x.astype(int if dtype == np.bool_ else dtype) for x in arrays]
