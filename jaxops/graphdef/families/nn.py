"""TensorFlow's network ops."""

from typing import Annotated, Any, Literal

from jax import Array

from jaxops.core.parameters import constant
from jaxops.graphdef.translation import translator
from jaxops.ops.index.gathering import where
from jaxops.ops.math.arithmetic import add, multiply, subtract
from jaxops.ops.math.casting import astype
from jaxops.ops.math.elementary import rsqrt
from jaxops.ops.math.logic import greater
from jaxops.ops.nn.biases import bias_add
from jaxops.ops.nn.convolution import conv_transpose
from jaxops.ops.nn.pooling import max_pool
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
        return conv_transpose(x, kernel, shape, **placing)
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
    is_training: Literal[False],
    epsilon: float = 1e-4,
    exponential_avg_factor: float = 1,
    data_format: Format = "NHWC",
) -> list[Array]:
    shape = (-1, *[1] * (x.ndim - 2)) if data_format[1] == "C" else (-1,)
    factor = multiply(scale, rsqrt(add(variance, epsilon)))
    y = multiply(subtract(x, reshape(mean, shape)), reshape(factor, shape))
    return [astype(add(y, reshape(offset, shape)), x.dtype), mean, variance]


translator.directly("Elu", "LogSoftmax", "Relu", "Relu6", "Selu", "Sigmoid", "Softmax")
translator.directly("Softplus", "Softsign", "Tanh")
