"""Activation functions."""

import jax.numpy as jnp
from jax import Array, lax

from jaxops.core.attributes import axis_set
from jaxops.core.declaring import op
from jaxops.core.types import ArrayLike, Axes
from jaxops.ops.common.floats import as_float
from jaxops.ops.nn.probabilities import less_shares, log_probabilities, probabilities


@op(family="nn", nd4j="relu", tensorflow="Relu", onnx="Relu")
def relu(x: ArrayLike) -> Array:
    """Return `max(x, 0)`. The gradient is 0 at 0, and at NaN, which passes through.

    >>> jo.relu([-1, 2])
    Array([0, 2], dtype=int32)
    """
    return jnp.where(x <= 0, 0, x)


relu.saves(is_positive=lambda out: out > 0)


@relu.backward
def _relu_backward(g: Array, is_positive: Array) -> Array:
    return jnp.where(is_positive, g, 0)


@op(family="nn", upcast=True, nd4j="sigmoid", tensorflow="Sigmoid", onnx="Sigmoid")
def sigmoid(x: ArrayLike) -> Array:
    """Return `1 / (1 + exp(-x))`. The gradient keeps its digits where that rounds to 0 or 1.

    >>> jo.sigmoid([0, np.inf])
    Array([0.5, 1. ], dtype=float32)
    """
    return lax.logistic(as_float(x))


@sigmoid.backward
def _sigmoid_backward(g: Array, x: Array) -> Array:
    root = _sech(x / 2) / 2
    return g * root * root


@op(family="nn", upcast=True, nd4j="tanh", tensorflow="Tanh", onnx="Tanh")
def tanh(x: ArrayLike) -> Array:
    """Return the hyperbolic tangent of `x`. The gradient keeps its digits near 1 and -1.

    >>> jo.tanh([0, np.inf])
    Array([0., 1.], dtype=float32)
    """
    return jnp.tanh(x)


@tanh.backward
def _tanh_backward(g: Array, x: Array) -> Array:
    root = _sech(x)
    return g * root * root


@op
def _sech(x: Array) -> Array:
    decay = jnp.exp(jnp.where(x.real < 0, x, -x) if jnp.iscomplexobj(x) else -abs(x))
    return 2 * decay / (1 + decay * decay)


@_sech.backward
def _sech_backward(g: Array, x: Array, out: Array) -> Array:
    return g * (-out * tanh(x))


@op(family="nn", upcast=True, nd4j="softmax", tensorflow="Softmax", onnx="Softmax")
def softmax(x: ArrayLike, axis: Axes = -1) -> Array:
    """Return `exp(x)`, scaled to sum to 1 along `axis`, with no overflow.

    An entry of `-inf` has zero value and gradient. All `-inf`, or any `inf`, gives NaN.

    >>> jo.softmax([1000, 1000, -np.inf])
    Array([0.5, 0.5, 0. ], dtype=float32)
    """
    return probabilities(x, axis_set(axis, x.ndim))


@softmax.backward
def _softmax_backward(g: Array, out: Array, axis: Axes) -> Array:
    for _ in range(2):  # again, for the digits that the first loses at a probability near 1
        g = g - (g * out).sum(axis_set(axis, g.ndim), keepdims=True)
    return out * g


@op(family="nn", upcast=True, nd4j="log_softmax", tensorflow="LogSoftmax", onnx="LogSoftmax")
def log_softmax(x: ArrayLike, axis: Axes = -1) -> Array:
    """Return the logarithm of `softmax`, which stays finite where that underflows to 0.

    >>> jo.log_softmax([0, -1000])
    Array([    0., -1000.], dtype=float32)
    """
    return log_probabilities(x, axis_set(axis, x.ndim))


@log_softmax.backward
def _log_softmax_backward(g: Array, out: Array, axis: Axes) -> Array:
    return less_shares(g, out, axis_set(axis, g.ndim))
