"""ONNX's activations."""

from typing import Literal

import numpy as np
from jax import Array

from jaxops.core.attributes import one_axis
from jaxops.core.precision import is_inexact
from jaxops.graph.recipes.nn import without_hidden_rows
from jaxops.onnx.families.shape import flatten
from jaxops.onnx.translation import defined, translator
from jaxops.ops.index.gather import one_hot, where
from jaxops.ops.math.arithmetic import add, divide, maximum, multiply, subtract
from jaxops.ops.math.casting import in_dtype
from jaxops.ops.math.clipping import clip
from jaxops.ops.math.elementary import expm1
from jaxops.ops.math.logic import greater, less
from jaxops.ops.nn.activations import gelu, sigmoid, silu
from jaxops.ops.nn.rectifiers import SELU_ALPHA, SELU_SCALE, elu, leaky_relu, prelu, relu
from jaxops.ops.reduce import reductions
from jaxops.ops.shape.reshaping import reshape

translator.directly("HardSwish", "Mish", "Sigmoid", "Softplus", "Softsign", "Tanh")
defined("GeGLU", "SwiGLU")


@translator.entry("Relu")
def _relu(x: Array) -> Array:
    return relu(x) if is_inexact(x) else maximum(x, 0)


@translator.entry("LeakyRelu")
def _leaky_relu(x: Array, *, alpha: float = 0.01) -> Array:
    return leaky_relu(x, alpha)


@translator.entry("PRelu")
def _prelu(x: Array, slope: Array) -> Array:
    return prelu(x, slope) if is_inexact(x) else where(less(x, 0), multiply(x, slope), x)


@translator.entry("Elu")
def _elu(x: Array, *, alpha: float = 1.0) -> Array:
    return elu(x, alpha)


@translator.entry("Selu")
def _selu(x: Array, *, alpha: float = SELU_ALPHA, gamma: float = SELU_SCALE) -> Array:
    return multiply(elu(x, alpha), gamma)


@translator.entry("Celu")
def _celu(x: Array, *, alpha: float = 1.0) -> Array:
    is_positive = greater(x, 0)
    return where(is_positive, x, multiply(expm1(divide(where(is_positive, 0, x), alpha)), alpha))


@translator.entry("Gelu")
def _gelu(x: Array, *, approximate: Literal["none", "tanh"] = "none") -> Array:
    return gelu(x, approximate=approximate == "tanh")


@translator.entry("Swish")
def swish(x: Array, *, alpha: float = 1.0) -> Array:
    return silu(x) if alpha == 1 else multiply(x, sigmoid(multiply(x, alpha)))


@translator.entry("HardSigmoid")
def hard_sigmoid(x: Array, *, alpha: float = 0.2, beta: float = 0.5) -> Array:
    return clip(add(multiply(x, alpha), beta), 0, 1)


@translator.entry("ThresholdedRelu")
def thresholded_relu(x: Array, *, alpha: float = 1.0) -> Array:
    return where(greater(x, alpha), x, 0)


@translator.entry("Shrink")
def _shrink(x: Array, *, bias: float = 0.0, lambd: float = 0.5) -> Array:
    above = where(greater(x, lambd), subtract(x, bias), 0)
    return in_dtype(where(less(x, -lambd), add(x, bias), above), x.dtype)


@translator.entry("Softmax", "LogSoftmax", "Hardmax")
def _along_an_axis(x: Array, *, op: str, opset: int, axis: int | None = None) -> Array:
    """Before opset 13, it runs over `axis` and all the later axes together."""
    function = _hardmax if op == "Hardmax" else translator.op(op)
    axis = one_axis((-1 if opset >= 13 else 1) if axis is None else axis, x.ndim)
    if opset >= 13 or axis == x.ndim - 1:
        return function(without_hidden_rows(x, axis), axis)
    return reshape(function(without_hidden_rows(flatten(x, axis=axis)), 1), x.shape)


def _hardmax(x: Array, axis: int) -> Array:
    if not x.shape[axis]:
        return x
    return one_hot(reductions.argmax(x, axis), x.shape[axis], axis=axis, dtype=np.dtype(x.dtype))


translator.bounded.add("Relu")
