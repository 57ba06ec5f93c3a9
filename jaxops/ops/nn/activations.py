"""Smooth activation functions."""

import math

import jax.numpy as jnp
from jax import Array, lax

from jaxops.core.decorator import op
from jaxops.core.implementation import Thresholds
from jaxops.core.types import ArrayLike
from jaxops.ops.common.floats import as_float, real_float

SATURATED = 2000  # so far from 0, a gate is exactly 0 or 1, even in float64
GELU_LINEAR = 2 * math.sqrt(2 / math.pi)
GELU_CUBIC = 0.044715 * GELU_LINEAR


@op(family="nn", upcast=True, nd4j="sigmoid", tensorflow="Sigmoid", onnx="Sigmoid")
def sigmoid(x: ArrayLike) -> Array:
    """Return `1 / (1 + exp(-x))`.

    Args:
        x: An array of any shape.

    Returns:
        Floats in the shape of `x`.

    Gradient:
        `g * sigmoid(x) * sigmoid(-x)`. It is found from `x`, so it stays accurate where the result
        rounds to 1.

    Raises:
        TypeError: If `x` is not an array of numbers.

    Examples:
        >>> jo.sigmoid([0, np.inf])
        Array([0.5, 1. ], dtype=float32)
    """
    return lax.logistic(as_float(x))


@sigmoid.backward
def _sigmoid_backward(g: Array, x: Array) -> Array:
    root = sech(x / 2) / 2
    return g * root * root


@op(family="nn", upcast=True, nd4j="tanh", tensorflow="Tanh", onnx="Tanh")
def tanh(x: ArrayLike) -> Array:
    """Return the hyperbolic tangent of `x`.

    Args:
        x: An array of any shape.

    Returns:
        Floats in the shape of `x`.

    Gradient:
        `g / cosh(x)**2`. It is found from `x`, so it stays accurate where the result rounds to 1 or
        -1.

    Raises:
        TypeError: If `x` is not an array of numbers.

    Examples:
        >>> jo.tanh([0, np.inf])
        Array([0., 1.], dtype=float32)
    """
    return jnp.tanh(x)


@tanh.backward
def _tanh_backward(g: Array, x: Array) -> Array:
    root = sech(x)
    return g * root * root


@op
def sech(x: Array) -> Array:
    decay = jnp.exp(jnp.where(x.real < 0, x, -x) if jnp.iscomplexobj(x) else -abs(x))
    return 2 * decay / (1 + decay * decay)


@sech.backward
def _sech_backward(g: Array, x: Array, out: Array) -> Array:
    return g * (-out * tanh(x))


@op(family="nn", upcast=True, nd4j="softsign", tensorflow="Softsign", onnx="Softsign")
def soft_sign(x: ArrayLike) -> Array:
    """Return `x / (1 + abs(x))`.

    Args:
        x: An array of any shape.

    Returns:
        Floats in the shape of `x`.

    Gradient:
        `g / (1 + abs(x))**2`.

    Raises:
        TypeError: If `x` is complex.

    Examples:
        >>> jo.soft_sign([-np.inf, 1])
        Array([-1. ,  0.5], dtype=float32)
    """
    x = _within(real_float("x", x), 2.0**60)
    return x / (1 + abs(x))


@soft_sign.backward
def _soft_sign_backward(g: Array, x: Array) -> Array:
    root = 1 / (1 + abs(x))
    return g * root * root


@op(family="nn", upcast=True, nd4j="softplus", tensorflow="Softplus", onnx="Softplus")
def softplus(x: ArrayLike) -> Array:
    """Return `log(1 + exp(x))`, with no overflow.

    Args:
        x: An array of any shape.

    Returns:
        Floats in the shape of `x`.

    Gradient:
        `g * sigmoid(x)`.

    Raises:
        TypeError: If `x` is complex.

    Examples:
        >>> jo.softplus([-np.inf, 0, 1000])
        Array([0.000000e+00, 6.931472e-01, 1.000000e+03], dtype=float32)
    """
    return _softplus(real_float("x", x))


@softplus.backward
def _softplus_backward(g: Array, x: Array) -> Array:
    first, a, b = _odds(x)
    return g * first * (first / (a + b))


@op(family="nn", upcast=True, nd4j="logsigmoid")
def log_sigmoid(x: ArrayLike) -> Array:
    """Return the logarithm of `sigmoid`, which stays finite where that underflows to 0.

    Args:
        x: An array of any shape.

    Returns:
        Floats in the shape of `x`.

    Gradient:
        `g * sigmoid(-x)`.

    Raises:
        TypeError: If `x` is complex.

    Examples:
        >>> jo.log_sigmoid([-1000, np.inf])
        Array([-1000.,    -0.], dtype=float32)
    """
    return -_softplus(-real_float("x", x))


@log_sigmoid.backward
def _log_sigmoid_backward(g: Array, x: Array) -> Array:
    return _softplus_backward(g, -x)


@op(family="nn", upcast=True, nd4j="swish")
def silu(x: ArrayLike) -> Array:
    """Return `x * sigmoid(x)`, which is also called swish.

    Args:
        x: An array of any shape.

    Returns:
        Floats in the shape of `x`.

    Gradient:
        `g * sigmoid(x) * (1 + x * sigmoid(-x))`, which stays accurate far below 0.

    Raises:
        TypeError: If `x` is complex.

    Examples:
        >>> jo.silu([-np.inf, 0, np.inf])
        Array([-0.,  0., inf], dtype=float32)
    """
    x = real_float("x", x)
    return _gated(x, x)


@silu.backward
def _silu_backward(g: Array, x: Array) -> Array:
    x = _within(x, SATURATED)
    return _gated_backward(g, x, x)


@op(family="nn", upcast=True, onnx="Gelu")
def gelu(x: ArrayLike, *, approximate: bool = False) -> Array:
    """Return the Gaussian error linear unit: `x` times the standard normal CDF of `x`.

    Args:
        x: An array of any shape.
        approximate: Whether to use the form with `tanh`, which is the default of `jax.nn.gelu`.

    Returns:
        Floats in the shape of `x`.

    Gradient:
        The derivative of the form that was used, which stays accurate far below 0.

    Raises:
        TypeError: If `x` is complex, or `approximate` is not a boolean.

    Examples:
        >>> jo.gelu([-np.inf, 1, np.inf])
        Array([-0.       ,  0.8413447,        inf], dtype=float32)
    """
    x = real_float("x", x)
    if approximate:  # (1 + tanh(u)) / 2 is sigmoid(2 * u), which keeps the digits of the tail
        return _gated(x, x * (GELU_LINEAR + GELU_CUBIC * x * x))
    return _from_below(x) * _normal_cdf(x)


@gelu.backward
def _gelu_backward(g: Array, x: Array, approximate: bool) -> Array:
    x = _within(x, SATURATED)
    if approximate:
        logit, rise = (x * (GELU_LINEAR + n * GELU_CUBIC * x * x) for n in (1, 3))
        return _gated_backward(g, logit, rise)
    return g * (_normal_cdf(x) + x * jnp.exp(-x * x / 2) / math.sqrt(2 * math.pi))


@op(family="nn", upcast=True, nd4j="mish", onnx="Mish")
def mish(x: ArrayLike) -> Array:
    """Return `x * tanh(softplus(x))`.

    Args:
        x: An array of any shape.

    Returns:
        Floats in the shape of `x`.

    Gradient:
        The derivative of that formula, which takes one exponential.

    Raises:
        TypeError: If `x` is complex.

    Examples:
        >>> jo.mish([-np.inf, 0, np.inf])
        Array([-0.,  0., inf], dtype=float32)
    """
    x = real_float("x", x)
    first, a, b, divisor = _mish_terms(x)
    return _from_below(x) * first * (first * (a + 2 * b) / divisor)


@mish.backward
def _mish_backward(g: Array, x: Array) -> Array:
    x = _within(x, SATURATED)
    first, a, b, divisor = _mish_terms(x)
    slope = (a + 2 * b) * divisor + 4 * x * b * b * (a + b)
    return g * first * (first * slope / (divisor * divisor))


@mish.beats_jax(Thresholds("0.10.2", "0.12.2", fewest_elements=2**15))
def _is_large(x: Array, fewest_elements: int) -> bool:
    return x.size >= fewest_elements


def _within(x: Array, limit: float) -> Array:
    return jnp.where(x < -limit, -limit, jnp.where(x > limit, limit, x))


def _from_below(x: Array) -> Array:
    """Stand in for an `x` whose gate is shut, since `-inf * 0` is NaN."""
    return jnp.where(x < -SATURATED, -SATURATED, x)


def _softplus(x: Array) -> Array:
    return jnp.where(x < 0, 0, x) + jnp.log1p(jnp.exp(-abs(x)))


def _normal_cdf(x: Array) -> Array:
    return lax.erfc(-x / math.sqrt(2)) / 2


def _odds(x: Array) -> tuple[Array, Array, Array]:
    """Return `sqrt(a)`, `a` and `b`, none above 1, for which `exp(x)` is `a / b`.

    Two factors of the root are in range for twice as far as `a` is.
    """
    root = jnp.exp(-abs(x) / 2)
    first = jnp.where(x < 0, root, 1)
    return first, first * first, jnp.where(x < 0, 1, root * root)


def _mish_terms(x: Array) -> tuple[Array, Array, Array, Array]:
    """Add the divisor to `_odds`, for which `tanh(softplus(x))` is `a * (a + 2 * b) / divisor`."""
    first, a, b = _odds(x)
    return first, a, b, a * a + 2 * b * (a + b)


def _gated(x: Array, logit: Array) -> Array:
    first, a, b = _odds(logit)
    return _from_below(x) * first * (first / (a + b))


def _gated_backward(g: Array, logit: Array, rise: Array) -> Array:
    """The rule for `x * sigmoid(logit)`, where `rise` is `x` times the slope of the logit."""
    first, a, b = _odds(logit)
    return g * first * (first * (a + b + rise * b) / jnp.square(a + b))
