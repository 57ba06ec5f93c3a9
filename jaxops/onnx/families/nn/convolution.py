"""ONNX's convolutions, whose kernels are `[out, in / group, *window]`."""

import math
from typing import Literal

import jax.numpy as jnp
from jax import Array, lax

from jaxops.core.dispatcher import dispatched
from jaxops.core.errors import describe
from jaxops.core.implementation import Call, Implementation, Thresholds
from jaxops.core.precision import upcast
from jaxops.core.samples import Sample, normal
from jaxops.core.types import Arguments
from jaxops.core.values import constant, holds_tracer
from jaxops.onnx.families.nn.windows import AutoPad, extents, halves, per_axis, placed
from jaxops.onnx.layouts import with_channels_last
from jaxops.onnx.operands import Ints
from jaxops.onnx.translation import translator
from jaxops.ops.common.fusion import with_materialized
from jaxops.ops.linalg.matmul import matmul
from jaxops.ops.math.casting import as_summed, in_dtype
from jaxops.ops.nn.activations import silu
from jaxops.ops.nn.biases import bias_add
from jaxops.ops.nn.convolution import conv, conv_transpose, depthwise_conv
from jaxops.ops.nn.patches import col2im, im2col
from jaxops.ops.shape.concatenation import concatenate
from jaxops.ops.shape.padding import pad
from jaxops.ops.shape.reordering import transpose
from jaxops.ops.shape.reshaping import reshape


def window_of(kernel: Array, declared: Ints) -> Ints:
    if kernel.ndim < 3 or declared not in ((), kernel.shape[2:]):
        raise ValueError(f"the kernel, {describe(kernel)}, has no window of {list(declared)}")
    return kernel.shape[2:]


def _window_first(kernel: Array) -> Array:
    return transpose(kernel, (*range(2, kernel.ndim), 1, 0))


def with_bias(y: Array, bias: Array | None) -> Array:
    return y if bias is None else with_channels_last(bias_add, y, bias)


@translator.entry("Conv")
def convolve(
    x: Array,
    kernel: Array,
    bias: Array | None = None,
    *,
    auto_pad: AutoPad = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Array:
    window = window_of(kernel, kernel_shape)
    placing = placed(x.shape[2:], window, strides, dilations, pads, auto_pad)
    if 1 < group == x.shape[1] and kernel.shape[1] == 1:
        by_channel = reshape(_window_first(kernel), (*window, group, -1))
        by_channel = _in_order(by_channel) if holds_tracer(kernel) else by_channel
        return with_bias(depthwise_conv(x, by_channel, **placing), bias)
    return with_bias(_convolved(x, kernel, group, placing), bias)


@dispatched("depthwise_conv")
def _in_order(kernel: Array) -> Array:
    return kernel


_written_out = Implementation(
    "materialized",
    "In an ONNX model, transposes a depthwise kernel once, and not for each pixel.",
    needs_whole_arrays=False,
    samples=[Sample(convolve, normal(8, 64, 16, 16), normal(64, 1, 3, 3), group=64)],
)
_in_order.implement(_written_out)(lambda kernel: with_materialized(lambda k: k, kernel))


@dispatched("conv")
def _convolved(x: Array, kernel: Array, groups: int, placing: Arguments) -> Array:
    return conv(x, _window_first(kernel), groups=groups, **placing)


def _is_outweighed_by_a_traced_kernel(call: Call) -> bool:
    """Putting small images in the kernel's order costs less than transposing it on each step."""
    pixels = call.x.size // call.x.shape[1] // math.prod(call.placing["strides"])
    is_small = pixels <= _SIZES.pixels_for_each_output * len(call.kernel)
    has_taps = math.prod(call.kernel.shape[2:]) > 1
    gains = is_small if has_taps else _takes_each_pixel(call.kernel, call.placing)
    return gains and holds_tracer(call.kernel)


def _takes_each_pixel(kernel: Array, placing: Arguments) -> bool:
    is_padded = any(map(any, placing["padding"]))
    return math.prod([*kernel.shape[2:], *placing["strides"]]) == 1 and not is_padded


_SIZES = Thresholds("0.10.2", "0.12.2", pixels_for_each_output=2)
_patches = Implementation(
    "matmul",
    "In an ONNX model, multiplies pixels or a small image's patches by the kernel as stored.",
    supports=lambda call: (
        (call.groups == 1 and call.x.shape[1] == call.kernel.shape[1]) or "it takes one group"
    ),
    is_faster=_is_outweighed_by_a_traced_kernel,
    thresholds=_SIZES,
    samples=[
        Sample(convolve, normal(2, 128, 4, 4), normal(128, 128, 3, 3), pads=(1,) * 4),
        Sample(convolve, normal(8, 16, 32, 32), normal(16, 16, 3, 3)),
        Sample(convolve, normal(8, 320, 4, 4), normal(640, 320, 1, 1)),
    ],
)


@_convolved.implement(_patches)
def _by_patches(x: Array, kernel: Array, groups: int, placing: Arguments) -> Array:
    def product(x: Array) -> Array:
        options: Arguments = placing | dict(layout="NHWC")
        patches = im2col(x, kernel.shape[2:], **options)
        rows = jnp.moveaxis(patches, -1, x.ndim - 1).reshape(-1, math.prod(kernel.shape[1:]))
        y = matmul(rows, kernel.reshape(len(kernel), -1), transpose_b=True)
        return y.reshape(*patches.shape[: x.ndim - 1], -1)

    def pointwise(x: Array) -> Array:
        y = matmul(lax.collapse(x, 0, -1), kernel.reshape(kernel.shape[:2]), transpose_b=True)
        return y.reshape(*x.shape[:-1], -1)

    return with_channels_last(pointwise if _takes_each_pixel(kernel, placing) else product, x)


@translator.entry("CausalConvWithState")
def _causal_conv(
    x: Array,
    kernel: Array,
    bias: Array | None = None,
    past: Array | None = None,
    *,
    activation: Literal["none", "silu", "swish"] = "none",
    dilation: int = 1,
) -> list[Array]:
    """Convolves each channel over the past and the input, and returns the next call's past too."""
    (span,), steps = extents(window_of(kernel, ()), (dilation,)), x.shape[2]
    history = pad(x, [(0, 0), (0, 0), (span - 1, 0)]) if past is None else concatenate([past, x], 2)
    if not steps:
        return [x, history]
    y = convolve(upcast(history), kernel, bias, dilations=(dilation,), group=x.shape[1])
    return [in_dtype(y if activation == "none" else silu(y), x.dtype), history[:, :, steps:]]


@translator.entry("ConvTranspose")
def _conv_transpose(
    x: Array,
    kernel: Array,
    bias: Array | None = None,
    *,
    auto_pad: AutoPad = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    output_padding: Ints = (),
    output_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Array:
    window, image = window_of(kernel, kernel_shape), x.shape[2:]
    placing = placed(image, window, strides, dilations, pads)
    extra = per_axis("output_padding", output_padding, len(image), 0)
    sizes, cut, added = [], [], [(0, 0), (0, 0)]
    for i, span in enumerate(extents(window, dilations)):
        step, (before, after) = placing["strides"][i], placing["padding"][i]
        whole = (image[i] - 1) * step + span
        if output_shape or auto_pad.startswith("SAME"):
            wanted = output_shape[i - len(image)] if output_shape else image[i] * step
            before, after = halves(whole + extra[i] - wanted, auto_pad)
        # Beyond the last window, there is nothing but the bias.
        cut.append((before, max(after - extra[i], 0)))
        added.append((0, max(extra[i] - after, 0)))
        sizes.append(whole - sum(cut[-1]))
    shape = x.shape[0], kernel.shape[1] * group, *sizes
    placing["padding"] = cut
    y = conv_transpose(x, _window_first(kernel), shape, groups=group, **placing)
    return with_bias(pad(y, added) if any(map(any, added)) else y, bias)


@translator.entry("Col2Im")
def _col2im(
    x: Array,
    image_shape: Array,
    block_shape: Array,
    *,
    dilations: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Array:
    image, window = constant("image_shape", image_shape), constant("block_shape", block_shape)
    placing = placed(image, window, strides, dilations, pads)
    axes = zip(
        image, placing["padding"], extents(window, dilations), placing["strides"], strict=True
    )
    counts = [(n + sum(pair) - span) // step + 1 for n, pair, span, step in axes]
    patches = reshape(x, (x.shape[0], x.shape[1] // math.prod(window), *window, *counts))
    return as_summed(col2im(patches, image, **placing), x)
