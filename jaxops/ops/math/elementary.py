"""Elementary functions of one array."""

import math

import jax.numpy as jnp
from jax import Array, lax

from jaxops.core.decorator import op
from jaxops.core.types import ArrayLike
from jaxops.ops.common.floats import as_float, rounded_into
from jaxops.ops.common.overflow import exp_in_halves


@op(family="math", linear="x", nd4j="neg", tensorflow="Neg", onnx="Neg")
def negative(x: ArrayLike) -> Array:
    """Return `-x`.

    Args:
        x: An array of any shape.

    Returns:
        An array like `x`.

    Gradient:
        `-g`.

    Raises:
        TypeError: If `x` is not an array of numbers.

    Examples:
        >>> jo.negative([1, -2])
        Array([-1,  2], dtype=int32)
    """
    return -x


@negative.backward
def _negative_backward(g: Array) -> Array:
    return -g


@op(family="math", nd4j="abs", tensorflow="Abs", onnx="Abs")
def abs(x: ArrayLike) -> Array:
    """Return the magnitude of `x`.

    Args:
        x: An array of any shape.

    Returns:
        An array in the shape of `x`. It is real if `x` is complex.

    Gradient:
        `g * sign(x)`, which is 0 at 0.

    Raises:
        TypeError: If `x` is not an array of numbers.

    Examples:
        >>> jo.abs([1, -2])
        Array([1, 2], dtype=int32)
    """
    return jnp.abs(x)


@abs.backward
def _abs_backward(g: Array, x: Array) -> Array:
    return g * (x.conj() / jnp.where(x == 0, 1, abs(x)) if jnp.iscomplexobj(x) else jnp.sign(x))


@op(family="math", upcast=True, nd4j="square", tensorflow="Square")
def square(x: ArrayLike) -> Array:
    """Return `x * x`.

    Args:
        x: An array of any shape.

    Returns:
        An array like `x`.

    Gradient:
        `2 * g * x`.

    Raises:
        TypeError: If `x` is not an array of numbers.

    Examples:
        >>> jo.square([1, -2])
        Array([1, 4], dtype=int32)
    """
    return jnp.square(x)


@square.backward
def _square_backward(g: Array, x: Array) -> Array:
    half = g * x  # doubled last, since `2 * x` alone can overflow
    return half + half


@op(family="math", upcast=True, nd4j="sqrt", tensorflow="Sqrt", onnx="Sqrt")
def sqrt(x: ArrayLike) -> Array:
    """Return the square root of `x`.

    Args:
        x: An array of any shape.

    Returns:
        Floats in the shape of `x`, which are NaN below 0.

    Gradient:
        `g / (2 * sqrt(x))`, which is infinite at 0.

    Raises:
        TypeError: If `x` is not an array of numbers.

    Examples:
        >>> jo.sqrt([4, 9])
        Array([2., 3.], dtype=float32)
    """
    return jnp.sqrt(x)


@sqrt.backward
def _sqrt_backward(g: Array, out: Array) -> Array:
    return g * (0.5 / out)


@op(family="math", upcast=True, nd4j="rsqrt", tensorflow="Rsqrt")
def rsqrt(x: ArrayLike) -> Array:
    """Return `1 / sqrt(x)`.

    Args:
        x: An array of any shape.

    Returns:
        Floats in the shape of `x`, which are infinite at 0 and NaN below it.

    Gradient:
        `-g / (2 * x ** 1.5)`.

    Raises:
        TypeError: If `x` is not an array of numbers.

    Examples:
        >>> jo.rsqrt([4, 16])
        Array([0.5 , 0.25], dtype=float32)
    """
    return lax.rsqrt(as_float(x))


@rsqrt.backward
def _rsqrt_backward(g: Array, out: Array) -> Array:
    return g * (-0.5 * out) * out * out  # in turn, since the slope alone can overflow


@op(
    family="math",
    upcast=True,
    nd4j="Reciprocal",
    tensorflow=("Reciprocal", "Inv"),
    onnx="Reciprocal",
)
def reciprocal(x: ArrayLike) -> Array:
    """Return `1 / x`.

    Args:
        x: An array of any shape.

    Returns:
        Floats in the shape of `x`, which are infinite at 0.

    Gradient:
        `-g / x**2`.

    Raises:
        TypeError: If `x` is not an array of numbers.

    Examples:
        >>> jo.reciprocal([2, 4])
        Array([0.5 , 0.25], dtype=float32)
    """
    return 1 / x


@reciprocal.backward
def _reciprocal_backward(g: Array, out: Array) -> Array:
    return -g * out * out


@op(family="math", upcast=True, nd4j="exp", tensorflow="Exp", onnx="Exp")
def exp(x: ArrayLike) -> Array:
    """Return e to the power `x`.

    Args:
        x: An array of any shape.

    Returns:
        Floats in the shape of `x`.

    Gradient:
        `g * exp(x)`. It is finite wherever that product is, even if `exp(x)` alone overflows.

    Raises:
        TypeError: If `x` is not an array of numbers.

    Examples:
        >>> jo.exp([0])
        Array([1.], dtype=float32)
    """
    return jnp.exp(x)


@op(family="math", upcast=True, nd4j="expm1", tensorflow="Expm1")
def expm1(x: ArrayLike) -> Array:
    """Return `exp(x) - 1`, accurately for a small `x`.

    Args:
        x: An array of any shape.

    Returns:
        Floats in the shape of `x`.

    Gradient:
        `g * exp(x)`. It is finite wherever that product is, even if `exp(x)` alone overflows.

    Raises:
        TypeError: If `x` is not an array of numbers.

    Examples:
        >>> jo.expm1([1e-20])
        Array([1.e-20], dtype=float32)
    """
    return jnp.expm1(x)


@exp.backward
@expm1.backward
def _exp_backward(g: Array, x: Array) -> Array:
    first, second = exp_in_halves(x)
    return g * first * second


@op(family="math", upcast=True, nd4j="log", tensorflow="Log", onnx="Log")
def log(x: ArrayLike) -> Array:
    """Return the natural logarithm of `x`.

    Args:
        x: An array of any shape.

    Returns:
        Floats in the shape of `x`, which are `-inf` at 0 and NaN below it.

    Gradient:
        `g / x`.

    Raises:
        TypeError: If `x` is not an array of numbers.

    Examples:
        >>> jo.log([1])
        Array([0.], dtype=float32)
    """
    return jnp.log(x)


@log.backward
def _log_backward(g: Array, x: Array) -> Array:
    return g / x


@op(family="math", upcast=True, nd4j="log1p", tensorflow="Log1p")
def log1p(x: ArrayLike) -> Array:
    """Return `log(1 + x)`, accurately for a small `x`.

    Args:
        x: An array of any shape.

    Returns:
        Floats in the shape of `x`, which are `-inf` at -1 and NaN below it.

    Gradient:
        `g / (1 + x)`.

    Raises:
        TypeError: If `x` is not an array of numbers.

    Examples:
        >>> jo.log1p([1e-20])
        Array([1.e-20], dtype=float32)
    """
    return jnp.log1p(x)


@log1p.backward
def _log1p_backward(g: Array, x: Array) -> Array:
    return g / (1 + x)


@op(family="math", upcast=True, nd4j="erf", tensorflow="Erf", onnx="Erf")
def erf(x: ArrayLike) -> Array:
    """Return the error function of `x`.

    Args:
        x: An array of any shape.

    Returns:
        Floats in the shape of `x`.

    Gradient:
        `g * 2 / sqrt(pi) * exp(-x**2)`.

    Raises:
        TypeError: If `x` is complex.

    Examples:
        >>> jo.erf([0, np.inf])
        Array([0., 1.], dtype=float32)
    """
    return rounded_into(lax.erf(as_float(x)), -1, 1)


@erf.backward
def _erf_backward(g: Array, x: Array) -> Array:
    # Clipped where the slope is 0 anyway, or at infinity the next derivative would be NaN.
    first, second = exp_in_halves(-(x.clip(-64, 64) ** 2))
    return g * (2 / math.sqrt(math.pi) * first) * second


@op(family="math", exported=False, upcast=True, nd4j="erfc", tensorflow="Erfc")
def erfc(x: ArrayLike) -> Array:
    """Return `1 - erf(x)`, accurately for a large `x`.

    Args:
        x: An array of any shape.

    Returns:
        Floats in the shape of `x`.

    Gradient:
        `-g * 2 / sqrt(pi) * exp(-x**2)`.

    Raises:
        TypeError: If `x` is complex.

    Examples:
        >>> jo.get_op("erfc")([0, np.inf])
        Array([1., 0.], dtype=float32)
    """
    return lax.erfc(as_float(x))


@erfc.backward
def _erfc_backward(g: Array, x: Array) -> Array:
    return -_erf_backward(g, x)
