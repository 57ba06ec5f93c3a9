"""Convolutions over 1 to 3 spatial axes. As in every framework, the kernel is not flipped."""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.attributes import integer, integers
from jaxops.core.checks import Requirement
from jaxops.core.decorator import op
from jaxops.core.errors import describe
from jaxops.core.implementation import Thresholds
from jaxops.core.types import Arguments, ArrayLike, Ints, Precision, Shape, Spec
from jaxops.ops.common.promotion import promotable, promoted
from jaxops.ops.nn.conv_plain import ConvConfig, convolve, input_gradient, kernel_gradient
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
    groups: int = 1,
    precision: Precision = None,
) -> Array:
    """Convolve a batch of signals, images or volumes with a kernel.

    The padding is zeros and, as in every deep learning library, the kernel is not flipped.

    Args:
        x: `[batch, *spatial, channels]`, with 1 to 3 spatial axes.
        kernel: `[*window, channels / groups, out]`, whatever the layout.
        strides: The step between windows: one number, or one for each spatial axis.
        padding: `"VALID"` for none, `"SAME"` for `ceil(n / stride)` windows, one width for every
            side, or a `(before, after)` pair for each spatial axis.
        layout: `"NHWC"` for channels last, or `"NCHW"` for channels second. Both serve any rank.
        dilation: The step between a window's taps: one number, or one for each spatial axis.
        groups: The channels are split into this many runs, and each run of the output sees only its
            own run of the input. A depthwise convolution has a group for each channel.
        precision: As in `jnp.matmul`. It holds for the gradients too.

    Returns:
        `[batch, *positions, out]`, in the layout of `x`.

    Gradient:
        `x` gets the `conv_transpose` of the cotangent. `kernel` gets the sum, over the batch and
        the positions, of each patch times its cotangent.

    Raises:
        ValueError: If the channels or the ranks do not match, a window does not fit, or an option
            is out of range or could be read in two ways.

    Examples:
        >>> jo.conv(jnp.ones((8, 28, 28, 1)), jnp.ones((5, 5, 1, 20)), 2, padding="SAME").shape
        (8, 14, 14, 20)
    """
    config: Any = strides  # as `prepare` left it
    x, kernel = promoted(x, kernel)
    return convolve(x, kernel, config)


@conv.backward
def _conv_backward(g: Array, x: Array, kernel: Array, strides: ConvConfig) -> tuple[Array, Array]:
    (g, x, kernel), config = promoted(g, x, kernel), strides
    return input_gradient(g, kernel, config), kernel_gradient(g, x, config)


@op(
    family="nn",
    arrays=("x", "kernel"),
    linear=("x", "kernel"),
    nd4j="deconv2d_tf",
    tensorflow=("Conv2DBackpropInput", "Conv3DBackpropInputV2"),
    onnx="ConvTranspose",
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
    groups: int = 1,
    precision: Precision = None,
) -> Array:
    """Apply the transpose of a convolution, as a layer that upsamples does.

    The kernel and the options are those of the `conv` that takes an array of `shape` to one like
    `x`.

    Args:
        x: `[batch, *spatial, channels]`, with 1 to 3 spatial axes.
        kernel: `[*window, out / groups, channels]`.
        shape: The whole shape of the result, with its batch and channels.
        strides: The step between windows: one number, or one for each spatial axis.
        padding: `"VALID"` for none, `"SAME"` for `ceil(n / stride)` windows, one width for every
            side, or a `(before, after)` pair for each spatial axis.
        layout: `"NHWC"` for channels last, or `"NCHW"` for channels second. Both serve any rank.
        dilation: The step between a window's taps: one number, or one for each spatial axis.
        groups: The number of runs that the channels are split into.
        precision: As in `jnp.matmul`. It holds for the gradients too.

    Returns:
        An array of that shape, in the layout of `x`.

    Gradient:
        `x` gets the `conv` of the cotangent, and `kernel` has a gradient too.

    Raises:
        ValueError: If that convolution would not give the shape of `x`, or an option is out of
            range.

    Examples:
        >>> x, kernel = jnp.ones((8, 14, 14, 20)), jnp.ones((5, 5, 1, 20))
        >>> jo.conv_transpose(x, kernel, (8, 28, 28, 1), 2, padding="SAME").shape
        (8, 28, 28, 1)
    """
    config: Any = strides  # as `prepare` left it
    x, kernel = promoted(x, kernel)
    return input_gradient(x, kernel, config)


@conv_transpose.backward
def _conv_transpose_backward(
    g: Array, x: Array, kernel: Array, strides: ConvConfig
) -> tuple[Array, Array]:
    (g, x, kernel), config = promoted(g, x, kernel), strides
    return convolve(g, kernel, config), kernel_gradient(x, g, config)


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
    precision: Precision = None,
) -> Array:
    """Convolve each channel by itself.

    Args:
        x: `[batch, *spatial, channels]`, with 1 to 3 spatial axes.
        kernel: `[*window, channels, multiplier]`.
        strides: The step between windows: one number, or one for each spatial axis.
        padding: `"VALID"` for none, `"SAME"` for `ceil(n / stride)` windows, one width for every
            side, or a `(before, after)` pair for each spatial axis.
        layout: `"NHWC"` for channels last, or `"NCHW"` for channels second. Both serve any rank.
        dilation: The step between a window's taps: one number, or one for each spatial axis.
        precision: As in `jnp.matmul`. It holds for the gradients too.

    Returns:
        `[batch, *positions, channels * multiplier]`, in the layout of `x`. Output channel
        `i * multiplier + j` comes from input channel `i`.

    Gradient:
        That of `conv` with a group for each channel, for both arrays.

    Raises:
        ValueError: If the channels or the ranks do not match, a window does not fit, or an option
            is out of range or could be read in two ways.

    Examples:
        >>> jo.depthwise_conv(jnp.ones((8, 28, 28, 3)), jnp.ones((3, 3, 3, 2))).shape
        (8, 26, 26, 6)
    """
    config: Any = strides  # as `prepare` left it
    x, kernel = promoted(x, kernel)
    return convolve(x, _in_groups(kernel), config)


@depthwise_conv.backward
def _depthwise_conv_backward(
    g: Array, x: Array, kernel: Array, strides: ConvConfig
) -> tuple[Array, Array]:
    (g, x, kernel), config = promoted(g, x, kernel), strides
    return input_gradient(g, _in_groups(kernel), config), kernel_gradient(g, x, config).reshape(
        kernel.shape
    )


@conv.prepare
def _configure(
    x: Spec,
    kernel: Spec,
    strides: Any,
    padding: Any,
    layout: str,
    dilation: Any,
    groups: Any,
    precision: Precision,
) -> Arguments:
    """Fold the options into one `ConvConfig`, which arrives as `strides`."""
    if integer("groups", groups) < 1 or (groups > 1 and kernel.ndim and kernel.shape[-1] % groups):
        raise ValueError(f"cannot split the outputs of {describe(kernel)} into {groups} groups")
    windows = _windows(x.shape, kernel, strides, padding, layout, dilation, groups)
    config = ConvConfig(windows, kernel.shape[-1], groups, precision)
    return dict(strides=config, padding=None, layout=None, dilation=None)


@conv_transpose.prepare
def _configure_for_the_result(
    x: Spec,
    kernel: Spec,
    shape: Any,
    strides: Any,
    padding: Any,
    layout: str,
    dilation: Any,
    groups: Any,
    precision: Precision,
) -> Arguments:
    result = Spec(integers("shape", shape, 0), x.dtype)
    made = _configure(result, kernel, strides, padding, layout, dilation, groups, precision)
    if x.shape != (expected := made["strides"].windows.with_channels(kernel.shape[-1]).count):
        raise ValueError(f"x is {describe(x)}, but that convolution gives {list(expected)}")
    return made


@depthwise_conv.prepare
def _make_a_group_of_each_channel(
    x: Spec,
    kernel: Spec,
    strides: Any,
    padding: Any,
    layout: str,
    dilation: Any,
    precision: Precision,
) -> Arguments:
    made = _configure(x, kernel, strides, padding, layout, dilation, 1, precision)
    channels, multiplier = kernel.shape[-2:]
    config = ConvConfig(made["strides"].windows, channels * multiplier, channels or 1, precision)
    return made | dict(strides=config)


@conv.requires
@conv_transpose.requires
@depthwise_conv.requires
def _both_fit(x: Array, kernel: Array) -> Requirement | None:
    return promotable(x=x, kernel=kernel)


@conv_transpose.beats_jax(Thresholds("0.10.2", "0.12.2", fewest_elements=2**15))
def _is_large(strides: ConvConfig, fewest_elements: int) -> bool:
    """JAX multiplies by the zeros that it puts between the pixels, in both passes."""
    return math.prod(strides.windows.shape) >= fewest_elements


@conv.examples
@conv_transpose.examples
@depthwise_conv.examples
def _pointwise(shape: Shape, dtype: np.dtype[Any]) -> tuple[np.ndarray, np.ndarray]:
    return np.ones(shape, dtype), np.ones((1,) * (len(shape) - 2) + shape[-1:] * 2, dtype)


def _windows(
    shape: Shape, kernel: Spec, strides: Any, padding: Any, layout: str, dilation: Any, groups: int
) -> Windows:
    if kernel.ndim != len(shape):
        raise ValueError(f"kernel is {describe(kernel)}, but the images have shape {list(shape)}")
    try:
        windows = Windows.over(shape, kernel.shape[:-2], strides, padding, dilation, layout)
        if (channels := shape[windows.channel_axis]) != kernel.shape[-2] * groups:
            in_groups = f" in each of {groups} groups" if groups > 1 else ""
            raise ValueError(
                f"the images, {list(shape)} read as {layout}, have {channels} channels, but the"
                f" kernel, {describe(kernel)}, expects {kernel.shape[-2]}{in_groups}"
            )
    except ValueError as error:
        error.add_note("A kernel has its window first and its channels last, whatever the layout.")
        raise
    return windows


def _in_groups(kernel: Array) -> Array:
    """Return a depthwise kernel as that of a `conv` with a group for each channel."""
    return jnp.expand_dims(lax.collapse(kernel, -2), -2) if kernel.shape[-2] else kernel
