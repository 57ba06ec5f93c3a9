"""The circular and hyperbolic functions, and their inverses. Angles are in radians."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.decorator import op
from jaxops.core.types import ArrayLike, Shape
from jaxops.ops.common.floats import as_floats, real_float
from jaxops.ops.common.overflow import is_huge, quotient, times


@op(family="math", upcast=True, nd4j="sin", tensorflow="Sin", onnx="Sin")
def sin(x: ArrayLike) -> Array:
    """Return the sine of `x`.

    Args:
        x: Angles in radians, of any shape.

    Returns:
        Floats in the shape of `x`.

    Gradient:
        `g * cos(x)`.

    Raises:
        TypeError: If `x` is not an array of numbers.

    Examples:
        >>> jo.sin([0, np.pi / 2])
        Array([0., 1.], dtype=float32)
    """
    return jnp.sin(x)


@sin.backward
def _sin_backward(g: Array, x: Array) -> Array:
    return g * jnp.cos(x)


@op(family="math", upcast=True, nd4j="cos", tensorflow="Cos", onnx="Cos")
def cos(x: ArrayLike) -> Array:
    """Return the cosine of `x`.

    Args:
        x: Angles in radians, of any shape.

    Returns:
        Floats in the shape of `x`.

    Gradient:
        `-g * sin(x)`.

    Raises:
        TypeError: If `x` is not an array of numbers.

    Examples:
        >>> jo.cos([0, np.pi])
        Array([ 1., -1.], dtype=float32)
    """
    return jnp.cos(x)


@cos.backward
def _cos_backward(g: Array, x: Array) -> Array:
    return -g * jnp.sin(x)


@op(family="math", upcast=True, nd4j="tan", tensorflow="Tan", onnx="Tan")
def tan(x: ArrayLike) -> Array:
    """Return the tangent of `x`.

    Args:
        x: Angles in radians, of any shape.

    Returns:
        Floats in the shape of `x`.

    Gradient:
        `g * (1 + tan(x)**2)`.

    Raises:
        TypeError: If `x` is not an array of numbers.

    Examples:
        >>> jo.tan([0])
        Array([0.], dtype=float32)
    """
    return jnp.tan(x)


@tan.backward
def _tan_backward(g: Array, out: Array) -> Array:
    return g * (1 + out * out)


@op(family="math", upcast=True, nd4j="asin", tensorflow="Asin", onnx="Asin")
def asin(x: ArrayLike) -> Array:
    """Return the angle whose sine is `x`, in radians.

    Args:
        x: An array of any shape.

    Returns:
        Floats in the shape of `x`, which are NaN outside -1 to 1.

    Gradient:
        `g / sqrt(1 - x**2)`, which is infinite at 1 and -1.

    Raises:
        TypeError: If `x` is complex.

    Examples:
        >>> jo.asin([0, 2])
        Array([ 0., nan], dtype=float32)
    """
    return jnp.asin(real_float("x", x))


@asin.backward
def _asin_backward(g: Array, x: Array) -> Array:
    return g * lax.rsqrt((1 - x) * (1 + x))  # `1 - x * x` would lose digits near 1


@op(family="math", upcast=True, nd4j="acos", tensorflow="Acos", onnx="Acos")
def acos(x: ArrayLike) -> Array:
    """Return the angle whose cosine is `x`, in radians.

    Args:
        x: An array of any shape.

    Returns:
        Floats in the shape of `x`, which are NaN outside -1 to 1.

    Gradient:
        `-g / sqrt(1 - x**2)`, which is infinite at 1 and -1.

    Raises:
        TypeError: If `x` is complex.

    Examples:
        >>> jo.acos([1, 2])
        Array([ 0., nan], dtype=float32)
    """
    return jnp.acos(real_float("x", x))


@acos.backward
def _acos_backward(g: Array, x: Array) -> Array:
    return -_asin_backward(g, x)


@op(family="math", upcast=True, nd4j="atan", tensorflow="Atan", onnx="Atan")
def atan(x: ArrayLike) -> Array:
    """Return the angle whose tangent is `x`, in radians.

    Args:
        x: An array of any shape.

    Returns:
        Floats in the shape of `x`.

    Gradient:
        `g / (1 + x**2)`.

    Raises:
        TypeError: If `x` is complex.

    Examples:
        >>> jo.atan([0, np.inf])
        Array([0.       , 1.5707964], dtype=float32)
    """
    return jnp.atan(real_float("x", x))


@atan.backward
def _atan_backward(g: Array, x: Array) -> Array:
    large, small = _beside_one(x)
    return quotient(quotient(g / (1 + small * small), large), large)


@op(family="math", upcast=True, nd4j="tf_atan2", tensorflow="Atan2")
def atan2(y: ArrayLike, x: ArrayLike) -> Array:
    """Return the angle of the point `(x, y)`, from -pi to pi.

    Args:
        y: An array of any shape.
        x: An array that broadcasts with `y`.

    Returns:
        Floats of the broadcast shape.

    Gradient:
        `y` gets `g * x / (x**2 + y**2)`, and `x` gets `-g * y / (x**2 + y**2)`. Both are 0 at the
        origin, and where either coordinate is infinite.

    Raises:
        ValueError: If the shapes do not broadcast.
        TypeError: If an array is complex.

    Examples:
        >>> jo.atan2([0, 1], -1)
        Array([3.1415927, 2.3561945], dtype=float32)
    """
    if jnp.iscomplexobj(x) or jnp.iscomplexobj(y):
        raise TypeError("takes real coordinates")
    return lax.atan2(*jnp.broadcast_arrays(*as_floats(y, x)))


@atan2.backward
def _atan2_backward(g: Array, y: Array, x: Array) -> tuple[Array, Array]:
    y, x = as_floats(y, x)
    size = lax.stop_gradient(jnp.where(abs(x) > abs(y), abs(x), abs(y)))
    is_flat = ((x == 0) & (y == 0)) | jnp.isinf(size)
    x, y = jnp.where(is_flat, 0, x), jnp.where(is_flat, 0, y)
    # Divide by `x**2 + y**2` in units of the larger, whose square may be out of range.
    unit = 1 / jnp.where(is_flat, 1, jnp.where(is_huge(size), size / 4, size))
    inverse = 1 / jnp.where(is_flat, 1, (x * unit) ** 2 + (y * unit) ** 2)
    return times(g, x, unit, unit, inverse), times(g, -y, unit, unit, inverse)


@op(family="math", upcast=True, nd4j="sinh", tensorflow="Sinh", onnx="Sinh")
def sinh(x: ArrayLike) -> Array:
    """Return the hyperbolic sine of `x`.

    Args:
        x: An array of any shape.

    Returns:
        Floats in the shape of `x`.

    Gradient:
        `g * cosh(x)`.

    Raises:
        TypeError: If `x` is not an array of numbers.

    Examples:
        >>> jo.sinh([0, -np.inf])
        Array([  0., -inf], dtype=float32)
    """
    return jnp.sinh(x)


@sinh.backward
def _sinh_backward(g: Array, x: Array) -> Array:
    half = jnp.sinh(x / 2)  # `cosh(x)` alone can overflow
    return g + g * half * (2 * half)


@op(family="math", upcast=True, nd4j="cosh", tensorflow="Cosh", onnx="Cosh")
def cosh(x: ArrayLike) -> Array:
    """Return the hyperbolic cosine of `x`.

    Args:
        x: An array of any shape.

    Returns:
        Floats in the shape of `x`.

    Gradient:
        `g * sinh(x)`.

    Raises:
        TypeError: If `x` is not an array of numbers.

    Examples:
        >>> jo.cosh([0, -np.inf])
        Array([ 1., inf], dtype=float32)
    """
    return jnp.cosh(x)


@cosh.backward
def _cosh_backward(g: Array, x: Array) -> Array:
    is_far = abs(x) > 1  # where `sinh(x)` alone can overflow
    x = jnp.where(is_far, x / 2, x)
    return g * jnp.sinh(x) * jnp.where(is_far, 2 * jnp.cosh(x), 1)


@op(family="math", upcast=True, nd4j="asinh", tensorflow="Asinh", onnx="Asinh")
def asinh(x: ArrayLike) -> Array:
    """Return the inverse hyperbolic sine of `x`.

    Args:
        x: An array of any shape.

    Returns:
        Floats in the shape of `x`.

    Gradient:
        `g / sqrt(x**2 + 1)`.

    Raises:
        TypeError: If `x` is complex.

    Examples:
        >>> jo.asinh([0])
        Array([0.], dtype=float32)
    """
    return jnp.asinh(real_float("x", x))


@asinh.backward
def _asinh_backward(g: Array, x: Array) -> Array:
    large, small = _beside_one(x)
    return quotient(g * lax.rsqrt(1 + small * small), large)


@op(family="math", upcast=True, nd4j="acosh", tensorflow="Acosh", onnx="Acosh")
def acosh(x: ArrayLike) -> Array:
    """Return the inverse hyperbolic cosine of `x`.

    Args:
        x: An array of any shape.

    Returns:
        Floats in the shape of `x`, which are NaN below 1.

    Gradient:
        `g / sqrt(x**2 - 1)`, which is infinite at 1.

    Raises:
        TypeError: If `x` is complex.

    Examples:
        >>> jo.acosh([1, 0])
        Array([ 0., nan], dtype=float32)
    """
    return jnp.acosh(real_float("x", x))


@acosh.backward
def _acosh_backward(g: Array, x: Array) -> Array:
    return times(g, lax.rsqrt(x - 1), lax.rsqrt(x + 1))


@op(family="math", upcast=True, nd4j="atanh", tensorflow="Atanh", onnx="Atanh")
def atanh(x: ArrayLike) -> Array:
    """Return the inverse hyperbolic tangent of `x`.

    Args:
        x: An array of any shape.

    Returns:
        Floats in the shape of `x`, which are infinite at 1 and -1, and NaN beyond them.

    Gradient:
        `g / (1 - x**2)`.

    Raises:
        TypeError: If `x` is complex.

    Examples:
        >>> jo.atanh([0, 1])
        Array([ 0., inf], dtype=float32)
    """
    return jnp.atanh(real_float("x", x))


@atanh.backward
def _atanh_backward(g: Array, x: Array) -> Array:
    return g / ((1 - x) * (1 + x))


@asin.examples
@acos.examples
@atanh.examples
def _halves(shape: Shape, dtype: np.dtype[Any]) -> list[np.ndarray]:
    return [np.full(shape, 0.5, dtype)]


def _beside_one(x: Array) -> tuple[Array, Array]:
    """Return `a` and `b` for which `1 + x**2` is `a**2 * (1 + b**2)`, and `b` is at most 1."""
    large = jnp.where(abs(x) > 1, abs(x), 1)
    return large, jnp.where(abs(x) > 1, 1 / large, x)
