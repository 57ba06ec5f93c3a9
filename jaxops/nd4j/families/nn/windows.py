"""ND4J's encodings of the layers that slide a window over an image."""

import math
from collections.abc import Sequence
from typing import Any, cast

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.errors import describe
from jaxops.core.values import constant
from jaxops.graph.recipes import nn as recipes
from jaxops.nd4j.convention import Call, number_for, synonyms, translator
from jaxops.nd4j.encoding import Rest, encoded, one_of
from jaxops.ops.index.gather import where
from jaxops.ops.math.casting import as_summed
from jaxops.ops.nn.biases import bias_add
from jaxops.ops.nn.convolution import conv, conv_transpose, depthwise_conv
from jaxops.ops.nn.patches import col2im, im2col
from jaxops.ops.nn.pooling import avg_pool, max_pool
from jaxops.ops.reduce.norms import vector_norm
from jaxops.ops.shape.padding import pad
from jaxops.ops.shape.reordering import transpose
from jaxops.ops.shape.repeating import repeat
from jaxops.ops.shape.reshaping import reshape
from jaxops.ops.shape.slicing import strided_slice


def _geometry(call: Call, flags: str, *defaults: int) -> tuple[Any, dict[str, Any], list[int]]:
    """Return the window, the options that place it, and the flags that follow the SAME flag."""
    axes = "dhw" if "3d" in call.name else "hw"
    names = [f"{what}_{axis}" for what in ("size", "stride", "pad", "dilation") for axis in axes]
    iargs, rank = call.take("iargs", f"{' '.join(names)} is_same {flags}", *defaults), len(axes)
    window, strides, pads, dilation = (iargs[i * rank : (i + 1) * rank] for i in range(4))
    is_same, *rest = iargs[4 * rank :]
    if is_same not in (0, 1):
        raise ValueError(f"the padding mode must be 0 (explicit) or 1 (SAME), got {is_same}")
    padding = "SAME" if is_same else [(n, n) for n in pads]
    return window, dict(strides=strides, padding=padding, dilation=dilation), rest


def _skips(shape: Sequence[Any], window: Sequence[int], options: dict[str, Any]) -> list[Any]:
    """ND4J's SAME padding is negative if a stride passes the window. Give what each axis loses."""
    skips, first = [0] * len(shape), 2 if options["layout"][1] == "C" else 1
    if options["padding"] == "SAME" and len(shape) == len(window) + 2:
        for i, (k, s, d) in enumerate(
            zip(window, options["strides"], options["dilation"], strict=True), first
        ):
            if s > (reach := (k - 1) * d + 1) > 0:
                skips[i] = max((shape[i] - 1) % s + 1 - reach, 0) // 2
    return skips


def _cropped(x: Any, window: Sequence[int], options: dict[str, Any]) -> Any:
    skips = _skips(np.shape(x), window, options)
    return strided_slice(x, tuple(slice(n, None) for n in skips)) if any(skips) else x


def _transposed(x: Any, kernel: Any, shape: Sequence[int], options: dict[str, Any]) -> Array:
    skips = _skips(shape, np.shape(kernel)[:-2], options)
    y = conv_transpose(x, kernel, [n - k for n, k in zip(shape, skips, strict=True)], **options)
    return pad(y, [(n, 0) for n in skips]) if any(skips) else y


@translator.entry("maxpool2d", "maxpool3dnew", "avgpool2d", "avgpool3dnew")
def _pool(call: Call) -> Array:
    (x,) = call.take("inputs", "x")
    window, options, (counts_padding, is_nhwc) = _geometry(call, "counts_padding is_nhwc", 0, 0)
    options["layout"] = "NHWC" if is_nhwc else "NCHW"
    x = _cropped(x, window, options)
    if call.name.startswith("max"):
        return max_pool(x, window, **options)
    return avg_pool(x, window, count_padding=bool(counts_padding), **options)


def _kernel_and_options(call: Call, weights: Any) -> tuple[Any, dict[str, Any]]:
    window, options, (is_nhwc, order) = _geometry(call, "is_nhwc weights_format", 0, 0)
    return _kernel(weights, window, order), options | dict(layout="NHWC" if is_nhwc else "NCHW")


def _kernel(weights: Any, window: Sequence[int], order: int) -> Any:
    rank = len(window)
    orders = {0: range(rank + 2), 1: (*range(2, rank + 2), 1, 0), 2: (*range(1, rank + 2), 0)}
    if order not in orders:
        raise ValueError(f"the weights' format must be 0, 1 or 2, got {order}")
    kernel = transpose(weights, orders[order]) if order else weights
    if any(k > 0 and k != n for k, n in zip(window, np.shape(kernel), strict=False)):
        raise ValueError(f"the window is {list(window)}, but the weights {list(np.shape(weights))}")
    return kernel


@translator.entry("conv2d", "conv3dnew", "depthwise_conv2d")
def _convolve(call: Call) -> Array:
    x, weights, bias = call.take("inputs", "x weights bias", None)
    kernel, options = _kernel_and_options(call, weights)
    y = translator.op(call.name)(_cropped(x, np.shape(kernel)[:-2], options), kernel, **options)
    return _biased(y, bias, options["layout"])


def _biased(y: Array, bias: Any, layout: Any) -> Array:
    return y if bias is None else bias_add(y, reshape(bias, -1), layout=layout)


@translator.entry("deconv2d_tf", "deconv3d_tf")
def _deconvolve_to_a_shape(call: Call) -> Array:
    """`conv_transpose`, with the shape as its first input."""
    shape, weights, x = call.take("inputs", "shape weights x")
    kernel, options = _kernel_and_options(call, weights)
    return _transposed(x, kernel, constant("shape", shape), options)


@translator.entry("deconv2d", "deconv3d")
def _deconvolve(call: Call) -> Array:
    x, weights, bias = call.take("inputs", "x weights bias", None)
    x, (kernel, options) = jnp.asarray(x), _kernel_and_options(call, jnp.asarray(weights))
    first, same = options["layout"] == "NCHW", options["padding"] == "SAME"
    axes = enumerate(
        zip(
            x.shape[2:] if first else x.shape[1:-1],
            options["strides"],
            options["dilation"],
            strict=True,
        )
    )
    sizes = [
        n * s if same else (n - 1) * s + (kernel.shape[i] - 1) * d + 1 - sum(options["padding"][i])
        for i, (n, s, d) in axes
    ]
    shape = (len(x), kernel.shape[-2], *sizes) if first else (len(x), *sizes, kernel.shape[-2])
    return _biased(_transposed(x, kernel, shape, options), bias, options["layout"])


@translator.entry("sconv2d")
def _separable(call: Call) -> Array:
    x, by_channel, by_pixel, bias = call.take("inputs", "x depthwise pointwise bias", None, None)
    if by_pixel is not None and np.ndim(by_pixel) != 4:
        by_pixel, bias = None, by_pixel
    kernel, options = _kernel_and_options(call, by_channel)
    x = _cropped(x, np.shape(kernel)[:-2], options)
    y, layout = depthwise_conv(x, kernel, **options), options["layout"]
    if by_pixel is not None:
        y = conv(y, _kernel(by_pixel, (1, 1), (*call.iargs, 0, 0)[10]), layout=layout)
    return _biased(y, bias, layout)


@encoded("pointwise_conv2d")
def _pointwise(
    x: Array, weights: Array, bias: Array | None = None, *, is_nhwc: int = 0, format: int = 0
) -> Array:
    layout: Any = "NHWC" if is_nhwc else "NCHW"
    return _biased(conv(x, _kernel(weights, (1, 1), format), layout=layout), bias, layout)


@encoded("conv1d")
def _conv1d(
    x: Array,
    weights: Array,
    bias: Array | None = None,
    *,
    size: int,
    stride: int,
    pad: int,
    dilation: int,
    mode: int,
    is_nwc: int = 0,
    format: int = 0,
) -> Array:
    """Mode 0 pads both ends by `pad`, 1 is SAME, and 2 is causal."""
    kernel, layout = _kernel(weights, [size], format), cast(Any, "NWC" if is_nwc else "NCW")
    padding = one_of("mode", mode, [(pad, pad)], "SAME", [((len(kernel) - 1) * dilation, 0)])
    options: Any = dict(strides=[stride], padding=padding, dilation=[dilation], layout=layout)
    return _biased(conv(_cropped(x, [len(kernel)], options), kernel, **options), bias, layout)


@encoded("dilation2d")
def _dilate(x: Array, kernel: Array, *given: Array, is_same: int, rates_and_strides: Rest) -> Array:
    """The largest sum of a pixel and its tap. There are four rates and four strides."""
    if len(steps := constant("the steps", given or rates_and_strides)) != 8:
        raise TypeError("needs four rates and four strides, as inputs or as iargs")
    padding = "SAME" if is_same else "VALID"
    return recipes.grey_dilation(
        x, kernel, strides=steps[5:7], dilation=steps[1:3], padding=padding
    )


@translator.entry("im2col")
def _im2col(call: Call) -> Array:
    (x,), (fill,) = call.arrays("x"), call.take("targs", "fill", 0)
    window, options, _ = _geometry(call, "unused", 0)
    if options["padding"] == "SAME":  # it decides only how many patches there are
        axes = zip(
            x.shape[2:],
            window,
            options["strides"],
            call.iargs[4:6],
            options["dilation"],
            strict=True,
        )
        options["padding"] = [
            (p, max((n - 1) // s * s + (k - 1) * d + 1 - n - p, 0)) for n, k, s, p, d in axes
        ]
    counts = [
        -(-n // s) if call.iargs[8] else None
        for n, s in zip(x.shape[2:], options["strides"], strict=True)
    ]

    def patches_of(x: Array) -> Array:
        return im2col(x, window, layout="NCHW", **options)[..., : counts[0], : counts[1]]

    patches = patches_of(x)
    if not fill:
        return patches
    is_inside = patches_of(jnp.ones((1, 1, *x.shape[2:]), bool))
    return where(is_inside, patches, number_for(x, fill))


@encoded("col2im")
def _col2im(
    patches: Array,
    *,
    stride_h: int,
    stride_w: int,
    pad_h: int,
    pad_w: int,
    height: int,
    width: int,
    dilation_h: int,
    dilation_w: int,
    is_same: int = 0,
) -> Array:
    size, strides, dilation = (height, width), (stride_h, stride_w), (dilation_h, dilation_w)
    axes = zip(
        size, (pad_h, pad_w), strides, dilation, patches.shape[2:4], patches.shape[4:], strict=True
    )
    padding = [
        (p, max((count - 1) * s + (k - 1) * d + 1 - n - p, 0)) for n, p, s, d, k, count in axes
    ]
    y = col2im(patches, size, strides, padding=padding, dilation=dilation, layout="NCHW")
    return as_summed(y, patches)


@translator.entry("pnormpool2d")
def _pool_by_norm(call: Call) -> Array:
    (x,), (window, options, (order, is_nhwc)) = call.arrays("x"), _geometry(call, "p is_nhwc", 0)
    options["layout"] = "NHWC" if is_nhwc else "NCHW"
    patches = im2col(_cropped(x, window, options), window, **options)
    return vector_norm(patches, axis=(3, 4) if is_nhwc else (2, 3), ord=order)


@translator.entry("max_pool_with_argmax")
def _max_pool_with_argmax(call: Call) -> list[Array]:
    """`max_pool`, and where each maximum lies in its flattened image."""
    (x,) = call.arrays("x")
    window, options, (_, is_nhwc) = _geometry(call, "unused is_nhwc", 0, 0)
    if any(_skips(x.shape, window, options | dict(layout="NHWC" if is_nhwc else "NCHW"))):
        raise NotImplementedError("positions under SAME padding, with a stride past the window")
    if is_nhwc:
        return list(recipes.max_pool_with_positions(x, window, **options))
    y, places = recipes.max_pool_with_positions(jnp.moveaxis(x, 1, -1), window, **options)
    pixel, channel = jnp.divmod(places, x.shape[1])
    return [jnp.moveaxis(each, -1, 1) for each in (y, channel * math.prod(x.shape[2:]) + pixel)]


@encoded("upsampling2d", "upsampling3d")
def _upsample(x: Array, *, op: str, factors_and_flag: Rest) -> Array:
    """A factor for each spatial axis, then [1 for channels first]."""
    rank = 3 if op == "upsampling3d" else 2
    if x.ndim != rank + 2 or len(factors_and_flag) < rank:
        raise TypeError(f"takes {rank} spatial axes and a factor for each, got {describe(x)}")
    for axis, factor in enumerate(
        factors_and_flag[:rank], 2 if any(factors_and_flag[rank : rank + 1]) else 1
    ):
        x = repeat(x, factor, axis)
    return x


synonyms(
    avgpool2d="AvgPool avgpool AvgPool2D", maxpool2d="MaxPool maxpool MaxPool2D",
    pnormpool2d="PnormPool pnormpool PnormPool2D", upsampling2d="upsampling",
)  # fmt: skip
