"""TensorFlow's network ops."""

from typing import Annotated, Any, Literal

import jax.numpy as jnp
from jax import Array

from jaxops.core.parameters import constant
from jaxops.core.registry import get_op
from jaxops.graphdef.translation import translates
from jaxops.ops.index.gathering import one_hot, where
from jaxops.ops.linalg.multiplying import bias_add, matmul
from jaxops.ops.loss.cross_entropy import softmax_cross_entropy, sparse_softmax_cross_entropy
from jaxops.ops.math.arithmetic import add, multiply, subtract
from jaxops.ops.math.casting import astype
from jaxops.ops.math.elementary import rsqrt
from jaxops.ops.math.logic import greater, greater_equal
from jaxops.ops.nn.activations import relu, softmax
from jaxops.ops.nn.convolution import conv_transpose
from jaxops.ops.nn.pooling import max_pool
from jaxops.ops.shape.reshaping import broadcast_to, reshape


def _skips_the_batch(steps: Any) -> bool:
    return type(steps) is tuple and len(steps) > 3 and steps[0] == 1 and 1 in (steps[1], steps[-1])


Format = Literal["NHWC", "NCHW", "NDHWC", "NCDHW"]
PaddingKind = Literal["VALID", "SAME", "EXPLICIT"]
Steps = Annotated[tuple[int, ...], _skips_the_batch]


@translates("MatMul")
def _mat_mul(a: Array, b: Array, *, transpose_a: bool = False, transpose_b: bool = False) -> Array:
    return matmul(a, b, transpose_a=transpose_a, transpose_b=transpose_b)


@translates("BatchMatMul", "BatchMatMulV2", "BatchMatMulV3")
def _batch_mat_mul(
    a: Array, b: Array, *, adj_x: bool = False, adj_y: bool = False, Tout: Any = None
) -> Array:
    a, b = (x if Tout in (None, x.dtype) else astype(x, Tout) for x in (a, b))
    a, b = (
        x.conj() if adjoint and jnp.iscomplexobj(x) else x
        for x, adjoint in ((a, adj_x), (b, adj_y))
    )
    return matmul(a, b, transpose_a=adj_x, transpose_b=adj_y)


@translates("BiasAdd", "BiasAddV1")
def _bias_add(x: Array, bias: Array, *, data_format: Literal["NHWC", "NCHW"] = "NHWC") -> Array:
    return bias_add(x, bias, layout=data_format)


@translates("Relu6")
def _relu6(x: Array) -> Array:
    return where(greater_equal(x, 6), 6, relu(x))


@translates("LeakyRelu")
def _leaky_relu(x: Array, *, alpha: float = 0.2) -> Array:
    return where(greater(x, 0), x, multiply(x, alpha))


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


@translates("MaxPool", "MaxPool3D", "AvgPool", "AvgPool3D")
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
    return get_op(op, "tensorflow")(x, _spatial(ksize, data_format), **placing)


@translates("MaxPoolV2")
def _max_pool_v2(
    x: Array, ksize: Array, strides: Array, *, padding: PaddingKind, data_format: Format = "NHWC"
) -> Array:
    placing = _placing(constant("strides", strides), padding, (), data_format)
    return max_pool(x, _spatial(constant("ksize", ksize), data_format), **placing)


@translates(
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
    if (
        op.startswith("Conv")
        and 0 < kernel.shape[-2] < channels
        and channels % kernel.shape[-2] == 0
    ):
        raise NotImplementedError("a convolution in groups")
    return get_op(op, "tensorflow")(x, kernel, **placing)


@translates("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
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


@translates("SoftmaxCrossEntropyWithLogits")
def _cross_entropy(logits: Array, labels: Array) -> list[Array]:
    shape = jnp.broadcast_shapes(logits.shape, labels.shape)
    logits, labels = broadcast_to(logits, shape), broadcast_to(labels, shape)
    return [softmax_cross_entropy(logits, labels), subtract(softmax(logits), labels)]


@translates("SparseSoftmaxCrossEntropyWithLogits")
def _sparse_cross_entropy(logits: Array, labels: Array) -> list[Array]:
    hot = one_hot(labels, logits.shape[-1], dtype=logits.dtype)
    return [sparse_softmax_cross_entropy(logits, labels), subtract(softmax(logits), hot)]
