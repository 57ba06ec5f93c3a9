"""TensorFlow's network ops."""

import math
from typing import Annotated, Any, Literal

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.attributes import countable
from jaxops.core.values import constant
from jaxops.graph.recipes import cells
from jaxops.graph.recipes import nn as recipes
from jaxops.graph.traced_body import scan
from jaxops.graphdef.translation import translator
from jaxops.ops.index.gather import where
from jaxops.ops.math.arithmetic import add, multiply, subtract
from jaxops.ops.math.casting import astype, in_dtype
from jaxops.ops.math.elementary import rsqrt
from jaxops.ops.math.logic import greater
from jaxops.ops.nn.biases import bias_add
from jaxops.ops.nn.convolution import conv_transpose
from jaxops.ops.nn.local_response import local_response_norm
from jaxops.ops.nn.pooling import max_pool
from jaxops.ops.nn.quantization import fake_quantize
from jaxops.ops.shape.reshaping import reshape


def _skips_the_batch(steps: Any) -> bool:
    return type(steps) is tuple and len(steps) > 3 and steps[0] == 1 and 1 in (steps[1], steps[-1])


Format = Literal["NHWC", "NCHW", "NDHWC", "NCDHW"]

PaddingKind = Literal["VALID", "SAME", "EXPLICIT"]

Steps = Annotated[tuple[int, ...], _skips_the_batch]


@translator.entry("BiasAdd", "BiasAddV1")
def _bias_add(x: Array, bias: Array, *, data_format: Literal["NHWC", "NCHW"] = "NHWC") -> Array:
    return bias_add(x, bias, layout=data_format)


@translator.entry("LeakyRelu")
def _leaky_relu(x: Array, *, alpha: float = 0.2) -> Array:
    return where(greater(x, 0), x, multiply(x, alpha))  # at 0, its slope is alpha


def _spatial(values: Any, data_format: str, unit: Any = 1) -> Any:
    """Drop the entries for the batch and the channels."""
    first = data_format[1] == "C"
    if (values[0], values[1 if first else -1]) != (unit, unit):
        raise NotImplementedError(f"{list(values)} reaches across the batch or the channels")
    return values[2:] if first else values[1:-1]


def _placing(
    strides: Any, padding: str, widths: Any, data_format: str, dilations: Any = None
) -> Any:
    pairs = list(zip(widths[::2], widths[1::2], strict=True))
    return dict(
        strides=_spatial(strides, data_format),
        padding=_spatial(pairs, data_format, (0, 0)) if padding == "EXPLICIT" else padding,
        layout=data_format,
        dilation=_spatial(dilations, data_format) if dilations else 1,
    )


@translator.entry("MaxPool", "MaxPool3D", "AvgPool", "AvgPool3D")
def _pool(
    x: Array,
    *,
    op: str,
    ksize: Steps,
    strides: Steps,
    padding: PaddingKind,
    explicit_paddings: tuple[int, ...] = (),
    data_format: Format = "NHWC",
) -> Array:
    placing = _placing(strides, padding, explicit_paddings, data_format)
    return translator.op(op)(x, _spatial(ksize, data_format), **placing)


@translator.entry("MaxPoolV2")
def _max_pool_v2(
    x: Array, ksize: Array, strides: Array, *, padding: PaddingKind, data_format: Format = "NHWC"
) -> Array:
    placing = _placing(constant("strides", strides), padding, (), data_format)
    return max_pool(x, _spatial(constant("ksize", ksize), data_format), **placing)


@translator.entry(
    "Conv2D", "Conv3D", "DepthwiseConv2dNative", "Conv2DBackpropInput", "Conv3DBackpropInputV2"
)
def _convolve(
    *inputs: Array,
    op: str,
    strides: Steps,
    padding: PaddingKind,
    explicit_paddings: tuple[int, ...] = (),
    data_format: Format = "NHWC",
    dilations: Steps = (),
) -> Array:
    placing = _placing(strides, padding, explicit_paddings, data_format, dilations)
    if "Backprop" in op:
        shape, kernel, x = inputs
        if len(sizes := constant("input_sizes", shape)) == x.ndim - 2:  # only the spatial ones
            is_first, channels = data_format[1] == "C", kernel.shape[-2]
            sizes = (len(x), channels, *sizes) if is_first else (len(x), *sizes, channels)
        return conv_transpose(x, kernel, sizes, **placing)
    x, kernel = inputs
    channels = x.shape[1 if data_format[1] == "C" else -1]
    if op.startswith("Conv") and 0 < kernel.shape[-2] < channels:
        placing["groups"] = channels // kernel.shape[-2]
    return translator.op(op)(x, kernel, **placing)


@translator.entry("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
def _batch_norm(
    x: Array,
    scale: Array,
    offset: Array,
    mean: Array,
    variance: Array,
    *,
    is_training: bool = True,
    epsilon: float = 1e-4,
    exponential_avg_factor: float = 1,
    data_format: Format = "NHWC",
) -> list[Array]:
    if is_training:
        axis = 1 if data_format[1] == "C" else -1
        y, *found = recipes.with_batch_statistics(x, scale, offset, axis, epsilon)
        if (share := exponential_avg_factor) != 1:
            found = [
                old * (1 - share) + new * share
                for old, new in zip((mean, variance), found, strict=True)
            ]
        return [y, *found]
    shape = (-1, *[1] * (x.ndim - 2)) if data_format[1] == "C" else (-1,)
    factor = multiply(scale, rsqrt(add(variance, epsilon)))
    y = multiply(subtract(x, reshape(mean, shape)), reshape(factor, shape))
    return [astype(add(y, reshape(offset, shape)), x.dtype), mean, variance]


translator.directly("Elu", "Relu", "Relu6", "Selu", "Sigmoid")
translator.directly("Softplus", "Softsign", "Tanh")


@translator.entry("Softmax", "LogSoftmax")
def _softmax(x: Array, *, op: str) -> Array:
    return translator.op(op)(recipes.without_hidden_rows(x))


@translator.entry("MaxPoolWithArgmax")
def _max_pool_with_argmax(
    x: Array,
    *,
    ksize: Steps,
    strides: Steps,
    padding: Literal["VALID", "SAME"],
    include_batch_in_index: bool = False,
    Targmax: Any = np.int64,
) -> list[Array]:
    window, steps = _spatial(ksize, "NHWC"), _spatial(strides, "NHWC")
    y, places = recipes.max_pool_with_positions(x, window, strides=steps, padding=padding)
    if include_batch_in_index:
        places += jnp.arange(len(x)).reshape(-1, 1, 1, 1) * math.prod(countable(*x.shape)[1:])
    return [y, in_dtype(places, Targmax)]


@translator.entry("ExtractImagePatches")
def _patches(
    x: Array, *, ksizes: Steps, strides: Steps, rates: Steps, padding: Literal["VALID", "SAME"]
) -> Array:
    window, steps, dilation = (_spatial(each, "NHWC") for each in (ksizes, strides, rates))
    return recipes.flat_patches(x, window, steps, dilation=dilation, padding=padding)


@translator.entry("Dilation2D")
def _dilate(
    x: Array, kernel: Array, *, strides: Steps, rates: Steps, padding: Literal["VALID", "SAME"]
) -> Array:
    """The largest sum of a pixel and its tap."""
    steps, dilation = _spatial(strides, "NHWC"), _spatial(rates, "NHWC")
    return recipes.grey_dilation(x, kernel, strides=steps, dilation=dilation, padding=padding)


@translator.entry("LRN")
def _lrn(
    x: Array, *, depth_radius: int = 5, bias: float = 1, alpha: float = 1, beta: float = 0.5
) -> Array:
    return local_response_norm(x, depth_radius, bias=bias, alpha=alpha, beta=beta)


@translator.entry(
    "FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxVarsPerChannel", "FakeQuantWithMinMaxArgs"
)
def _fake_quantize(
    x: Array,
    *bounds: Array,
    min: float = -6,
    max: float = 6,
    num_bits: int = 8,
    narrow_range: bool = False,
) -> Array:
    """Bounds that are both 0, as they are before training, give zeros."""
    low, high = bounds or (min, max)
    is_unset = (low == 0) & (high == 0)
    y = fake_quantize(x, low, high + is_unset, bits=num_bits, narrow_range=narrow_range)
    return where(is_unset, 0, y)


translator.bounded.add("MaxPoolWithArgmax")


@translator.entry("LSTMBlockCell")
def _lstm_cell(
    x: Array,
    c: Array,
    h: Array,
    w: Array,
    *peepholes_and_bias: Array,
    forget_bias: float = 1,
    cell_clip: float = 3,
    use_peephole: bool = False,
) -> cells.Gates:
    """One step of an LSTM, with all its gates."""
    *peepholes, b = peepholes_and_bias
    return cells.lstm_block(
        x, c, h, w, b, peepholes if use_peephole else None, cell_clip, forget_bias
    )


@translator.entry("BlockLSTM")
def _lstm(
    length: Array,
    x: Array,
    c: Array,
    h: Array,
    *weights: Array,
    forget_bias: float = 1,
    cell_clip: float = 3,
    use_peephole: bool = False,
) -> list[Array]:
    """`LSTMBlockCell` for each step, and zeros from the given length on."""
    options: Any = dict(forget_bias=forget_bias, cell_clip=cell_clip, use_peephole=use_peephole)

    def step(state: Any, x: Array) -> tuple[Any, cells.Gates]:
        found = _lstm_cell(x, *state, *weights, **options)
        return (found.c, found.h), found

    is_live = (jnp.arange(len(x)) < length.reshape(()))[:, None, None]
    return [where(is_live, y, 0) for y in scan(step, (c, h), where(is_live, x, 0))[1]]


translator.entry("GRUBlockCell")(cells.gru_block)
