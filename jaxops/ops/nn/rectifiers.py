"""Activation functions that are made of pieces. NaN passes through each."""

import jax.numpy as jnp
from jax import Array

from jaxops.core.attributes import real
from jaxops.core.decorator import op
from jaxops.core.types import ArrayLike
from jaxops.ops.common import extremes
from jaxops.ops.common.floats import real_float, real_floats
from jaxops.ops.common.overflow import exp_in_halves

SELU_ALPHA, SELU_SCALE = 1.6732632423543772, 1.0507009873554805


@op(family="nn", nd4j="relu", tensorflow="Relu", onnx="Relu")
def relu(x: ArrayLike) -> Array:
    """Return `max(x, 0)`.

    Args:
        x: An array of any shape.

    Returns:
        An array like `x`. A NaN passes through.

    Gradient:
        The cotangent where `x` is above 0. It is 0 elsewhere, at 0 and at NaN too.

    Raises:
        TypeError: If `x` is not an array of numbers.

    Examples:
        >>> jo.relu([-1, 2])
        Array([0, 2], dtype=int32)
    """
    return jnp.where(x <= 0, 0, x)


relu.saves(is_positive=lambda x: x > 0)


@relu.backward
def _relu_backward(g: Array, is_positive: Array) -> Array:
    return jnp.where(is_positive, g, 0)


@op(family="nn", overflows=False, nd4j="relu6", tensorflow="Relu6")
def relu6(x: ArrayLike) -> Array:
    """Return `x`, clipped to between 0 and 6.

    Args:
        x: An array of any shape.

    Returns:
        An array like `x`. A NaN passes through.

    Gradient:
        The cotangent strictly between 0 and 6, and 0 elsewhere.

    Raises:
        TypeError: If `x` is complex, or is not an array of numbers.

    Examples:
        >>> jo.relu6([-1, 2, 7])
        Array([0, 2, 6], dtype=int32)
    """
    return _clipped(x, 0, 6)


relu6.saves(is_inside=lambda x: (x > 0) & (x < 6))


@op(family="nn", upcast=True, nd4j="hardtanh")
def hard_tanh(x: ArrayLike) -> Array:
    """Return `x`, clipped to between -1 and 1.

    Args:
        x: An array of any shape.

    Returns:
        Floats in the shape of `x`.

    Gradient:
        The cotangent from -1 to 1, both included as in JAX, and 0 outside.

    Raises:
        TypeError: If `x` is complex.

    Examples:
        >>> jo.hard_tanh([-2, 0.5, 2])
        Array([-1. ,  0.5,  1. ], dtype=float32)
    """
    return _clipped(real_float("x", x), -1, 1)


hard_tanh.saves(is_inside=lambda x: abs(x) <= 1)


@relu6.backward
@hard_tanh.backward
def _where_not_clipped(g: Array, is_inside: Array) -> Array:
    return jnp.where(is_inside, g, 0)


@op(family="nn", upcast=True)
def hard_sigmoid(x: ArrayLike) -> Array:
    """Return `relu6(x + 3) / 6`.

    Args:
        x: An array of any shape.

    Returns:
        Floats in the shape of `x`.

    Gradient:
        `g / 6` strictly between -3 and 3, and 0 elsewhere.

    Raises:
        TypeError: If `x` is complex.

    Examples:
        >>> jo.hard_sigmoid([-4, 0, 4])
        Array([0. , 0.5, 1. ], dtype=float32)
    """
    return _ramp(real_float("x", x))


hard_sigmoid.saves(is_inside=lambda x: abs(x) < 3)


@hard_sigmoid.backward
def _hard_sigmoid_backward(g: Array, is_inside: Array) -> Array:
    return jnp.where(is_inside, g / 6, 0)


@op(family="nn", upcast=True, onnx="HardSwish")
def hard_swish(x: ArrayLike) -> Array:
    """Return `x * hard_sigmoid(x)`.

    Args:
        x: An array of any shape.

    Returns:
        Floats in the shape of `x`.

    Gradient:
        0 up to -3, `g` from 3 on, and `g * (2 * x + 3) / 6` between them.

    Raises:
        TypeError: If `x` is complex.

    Examples:
        >>> jo.hard_swish([-np.inf, 1.5, 4])
        Array([0.   , 1.125, 4.   ], dtype=float32)
    """
    x = real_float("x", x)
    return jnp.where(x <= -3, 0, x) * _ramp(x)


@hard_swish.backward
def _hard_swish_backward(g: Array, x: Array) -> Array:
    return g * jnp.where(x <= -3, 0, jnp.where(x >= 3, 1, (x + 1.5) / 3))


@op(family="nn", upcast=True, nd4j="lrelu", tensorflow="LeakyRelu", onnx="LeakyRelu")
def leaky_relu(x: ArrayLike, negative_slope: float = 0.01) -> Array:
    """Return `x`, multiplied by `negative_slope` where it is below 0.

    Args:
        x: An array of any shape.
        negative_slope: A static number. For an array or a learned slope, use `prelu`.

    Returns:
        Floats in the shape of `x`.

    Gradient:
        `g * negative_slope` below 0, and `g` from 0 on, as in JAX.

    Raises:
        ValueError: If the slope is not finite.
        TypeError: If `x` is complex, or the slope is not a static real number.

    Examples:
        >>> jo.leaky_relu([-2, 2], 0.25)
        Array([-0.5,  2. ], dtype=float32)
    """
    x, slope = real_float("x", x), real("negative_slope", negative_slope)
    return jnp.where(x < 0, x * slope if slope else 0, x)


leaky_relu.saves(is_negative=lambda x: x < 0)


@leaky_relu.backward
def _leaky_relu_backward(g: Array, is_negative: Array, negative_slope: float) -> Array:
    return jnp.where(is_negative, g * negative_slope, g)


@op(family="nn", upcast=True, nd4j="elu", tensorflow="Elu", onnx="Elu")
def elu(x: ArrayLike, alpha: float = 1.0) -> Array:
    """Return `x` above 0, and elsewhere `alpha * (exp(x) - 1)`.

    Args:
        x: An array of any shape.
        alpha: A static number. The result approaches `-alpha` far below 0.

    Returns:
        Floats in the shape of `x`.

    Gradient:
        `g` above 0, and elsewhere `g * alpha * exp(x)`.

    Raises:
        ValueError: If `alpha` is not finite.
        TypeError: If `x` is complex, or `alpha` is not a static real number.

    Examples:
        >>> jo.elu([-np.inf, 2], 0.5)
        Array([-0.5,  2. ], dtype=float32)
    """
    return _exponential_unit(x, real("alpha", alpha))


@elu.backward
def _elu_backward(g: Array, x: Array, alpha: float) -> Array:
    return _times_the_units_slope(g, x, alpha)


@op(family="nn", upcast=True, nd4j="selu", tensorflow="Selu", onnx="Selu")
def selu(x: ArrayLike) -> Array:
    """Return `1.0507 * elu(x, 1.6733)`, which keeps a normal input's mean and variance.

    Args:
        x: An array of any shape.

    Returns:
        Floats in the shape of `x`.

    Gradient:
        That of `elu`, times 1.0507.

    Raises:
        TypeError: If `x` is complex.

    Examples:
        >>> jo.selu([-np.inf, 1])
        Array([-1.7580993,  1.050701 ], dtype=float32)
    """
    return SELU_SCALE * _exponential_unit(x, SELU_ALPHA)


@selu.backward
def _selu_backward(g: Array, x: Array) -> Array:
    return SELU_SCALE * _times_the_units_slope(g, x, SELU_ALPHA)


def _clipped(x: Array, low: int, high: int) -> Array:
    """Selecting keeps NaN, which a fused maximum may skip."""
    extremes.require_order(x)
    return jnp.where(x <= low, low, jnp.where(x >= high, high, x))


def _ramp(x: Array) -> Array:
    return _clipped((x + 3) / 6, 0, 1)


def _exponential_unit(x: Array, alpha: float) -> Array:
    x = real_float("x", x)
    return jnp.where(x > 0, x, alpha * jnp.expm1(x))


def _times_the_units_slope(g: Array, x: Array, alpha: float) -> Array:
    first, second = exp_in_halves(jnp.where(x > 0, 0, x))
    return g * jnp.where(x > 0, 1, alpha * first) * second


@op(family="nn", upcast=True, nd4j="prelu", onnx="PRelu")
def prelu(x: ArrayLike, negative_slope: ArrayLike) -> Array:
    """Return `x`, multiplied by a learned `negative_slope` where it is below 0.

    Args:
        x: An array of any shape.
        negative_slope: An array that broadcasts with `x`.

    Returns:
        Floats of the broadcast shape.

    Gradient:
        `x` gets that of `leaky_relu`. The slope gets `g * x` where `x` is below 0.

    Raises:
        TypeError: If an array is complex. Shapes that do not broadcast raise this or a
            `ValueError`, as in `jnp`.

    Examples:
        >>> jo.prelu([[-2, -2], [3, 3]], [0.5, 0])
        Array([[-1., -0.],
               [ 3.,  3.]], dtype=float32)
    """
    x, negative_slope = real_floats(x=x, negative_slope=negative_slope)
    return jnp.where(x < 0, x * negative_slope, x)


@prelu.backward
def _prelu_backward(g: Array, x: Array, negative_slope: Array) -> tuple[Array, Array]:
    return g * jnp.where(x < 0, negative_slope, 1), g * jnp.where(x >= 0, 0, x)
