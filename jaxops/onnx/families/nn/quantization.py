"""ONNX's linear quantisation: a real number is `(q - zero_point) * scale`."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.attributes import one_axis
from jaxops.core.precision import upcast
from jaxops.onnx.families.nn.convolution import convolve
from jaxops.onnx.families.nn.windows import AutoPad
from jaxops.onnx.operands import Ints
from jaxops.onnx.translation import defined, dtype_of, translator
from jaxops.ops.common.division import rounded_quotient
from jaxops.ops.index.gather import gather
from jaxops.ops.linalg.matmul import matmul
from jaxops.ops.math.casting import astype, in_dtype

defined("Pack", "Unpack")


def _spread(values: Any, x: Array, axis: int, block_size: int = 0) -> Array:
    """Make a scale or a zero point broadcast: one for all, for each slice, or for each block."""
    if values is None or values.size == 1:
        return jnp.reshape(0 if values is None else values, ())
    axis = one_axis(axis, x.ndim)
    if block_size:
        return gather(values, jnp.arange(x.shape[axis]) // block_size, axis)
    return jnp.reshape(values, (x.shape[axis], *[1] * (x.ndim - 1 - axis)))


def _centred(q: Array, zero_point: Any) -> Array:
    return jnp.subtract(astype(q, np.int32), astype(zero_point, np.int32))


def _ratio(x: Array, scale: Any) -> Array:
    """XLA would multiply by the reciprocal, which moves a tie to the other side."""
    return rounded_quotient(
        x, lax.optimization_barrier(jnp.broadcast_to(scale, x.shape).astype(x.dtype))
    )


def _quantized(steps: Array, zero_point: Any, dtype: Any) -> Array:
    return astype(jnp.rint(upcast(steps)) + zero_point, dtype)  # which saturates


@translator.entry("QuantizeLinear")
def _quantize(
    x: Array,
    scale: Array,
    zero_point: Array | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,  # bears only on 8-bit floats
) -> Array:
    """Divides by the scale, rounds to even, adds the zero point and saturates."""
    own = np.dtype(np.uint8) if zero_point is None else zero_point.dtype
    scales, zeros = (_spread(each, x, axis, block_size) for each in (scale, zero_point))
    working = dtype_of(precision) if precision else jnp.result_type(scale, float)
    steps = _ratio(in_dtype(jnp.asarray(x), working), scales)
    return _quantized(steps, zeros, dtype_of(output_dtype) if output_dtype else own)


@translator.entry("DequantizeLinear")
def _dequantize(
    q: Array,
    scale: Array,
    zero_point: Array | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Array:
    """Subtracts the zero point and multiplies by the scale."""
    scales, zeros = (_spread(each, q, axis, block_size) for each in (scale, zero_point))
    y = _centred(q, zeros) * upcast(scales)
    return in_dtype(y, dtype_of(output_dtype) if output_dtype else scale.dtype)


@translator.entry("DynamicQuantizeLinear")
def _quantize_by_range(x: Array) -> list[Array]:
    """Quantises to uint8 over the input's range, which is stretched to hold 0."""
    low, high = jnp.min(x, initial=0), jnp.max(x, initial=0)
    scale = jnp.where(low == high, 1, _ratio(high - low, 255))
    zero_point = _quantized(_ratio(-low, scale), 0, np.uint8)
    return [_quantized(_ratio(jnp.asarray(x), scale), zero_point, np.uint8), scale, zero_point]


def _by_row(values: Any) -> Array:
    return jnp.expand_dims(values, -1) if values.ndim == 1 and values.size > 1 else values


@translator.entry("MatMulInteger")
def _matmul_integer(a: Array, b: Array, a_zero: Any = None, b_zero: Any = None) -> Array:
    rows = _centred(a, 0 if a_zero is None else _by_row(a_zero))
    return matmul(rows, _centred(b, 0 if b_zero is None else b_zero))


@translator.entry("QLinearMatMul")
def _quantized_matmul(
    a: Array,
    a_scale: Array,
    a_zero: Array,
    b: Array,
    b_scale: Array,
    b_zero: Array,
    scale: Array,
    zero: Array,
) -> Array:
    """Multiplies in int32, and quantises the product again."""
    factor = _ratio(jnp.multiply(upcast(_by_row(a_scale)), upcast(b_scale)), _by_row(scale))
    return _quantized(_matmul_integer(a, b, a_zero, b_zero) * factor, _by_row(zero), zero.dtype)


@translator.entry("ConvInteger", "QLinearConv")
def _quantized_conv(
    *inputs: Any,
    op: str,
    auto_pad: AutoPad = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Array:
    """Convolves in int32. `QLinearConv` quantises the result again."""

    def sums(x: Array, w: Array, x_zero: Any = None, w_zero: Any = None, bias: Any = None) -> Array:
        return convolve(
            _centred(x, _spread(x_zero, x, 1)),
            _centred(w, _spread(w_zero, w, 0)),
            bias,
            auto_pad=auto_pad,
            dilations=dilations,
            group=group,
            kernel_shape=kernel_shape,
            pads=pads,
            strides=strides,
        )

    if op == "ConvInteger":
        return sums(*inputs)
    x, x_scale, x_zero, w, w_scale, w_zero, scale, zero, *bias = inputs
    y = sums(x, w, x_zero, w_zero, *bias)
    factor = _ratio(_spread(x_scale, y, 1) * _spread(w_scale, y, 1), _spread(scale, y, 1))
    return _quantized(y * factor, _spread(zero, y, 1), zero.dtype)
