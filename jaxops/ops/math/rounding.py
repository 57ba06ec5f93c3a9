"""Rounding real numbers. Each op keeps the dtype, and has a gradient of zero, at its jumps too."""

import jax.numpy as jnp
from jax import Array

from jaxops.core.decorator import op
from jaxops.core.precision import is_inexact
from jaxops.core.types import Arguments, ArrayLike, Spec


@op(family="math", overflows=False, exact="x", nd4j="floor", tensorflow="Floor", onnx="Floor")
def floor(x: ArrayLike) -> Array:
    """Return the largest whole number that is not above `x`.

    Args:
        x: An array of any shape.

    Returns:
        An array like `x`.

    Gradient:
        Zero, at the jumps too.

    Raises:
        TypeError: If `x` is complex.

    Examples:
        >>> jo.floor([-1.5, 1.5])
        Array([-2.,  1.], dtype=float32)
    """
    return jnp.floor(x)


@op(family="math", overflows=False, exact="x", nd4j="ceil", tensorflow="Ceil", onnx="Ceil")
def ceil(x: ArrayLike) -> Array:
    """Return the smallest whole number that is not below `x`.

    Args:
        x: An array of any shape.

    Returns:
        An array like `x`.

    Gradient:
        Zero, at the jumps too.

    Raises:
        TypeError: If `x` is complex.

    Examples:
        >>> jo.ceil([-1.5, 1.5])
        Array([-1.,  2.], dtype=float32)
    """
    return jnp.ceil(x)


@op(
    family="math",
    overflows=False,
    exact="x",
    nd4j="rint",
    tensorflow=("Round", "Rint"),
    onnx="Round",
)
def round(x: ArrayLike) -> Array:
    """Return the nearest whole number. A half goes to the even one.

    Args:
        x: An array of any shape.

    Returns:
        An array like `x`.

    Gradient:
        Zero, at the jumps too.

    Raises:
        TypeError: If `x` is complex.

    Examples:
        >>> jo.round([0.5, 1.5, 2.5])
        Array([0., 2., 2.], dtype=float32)
    """
    return jnp.rint(x) if is_inexact(x) else x


@op(family="math", overflows=False, exact="x", nd4j="sign", tensorflow="Sign", onnx="Sign")
def sign(x: ArrayLike) -> Array:
    """Return -1, 0 or 1 by the sign of `x`, or NaN for NaN.

    Args:
        x: An array of any shape.

    Returns:
        An array like `x`.

    Gradient:
        Zero, at the jumps too.

    Raises:
        TypeError: If `x` is complex.

    Examples:
        >>> jo.sign([-3, 0, np.nan])
        Array([-1.,  0., nan], dtype=float32)
    """
    return x if x.dtype == bool else jnp.sign(x)


@floor.backward
@ceil.backward
@round.backward
@sign.backward
def _flat_between_jumps(g: Array) -> None:
    return None


@floor.prepare
@ceil.prepare
@round.prepare
@sign.prepare
def _take_real_numbers(x: Spec) -> Arguments:
    if x.dtype.kind == "c":
        raise TypeError(f"x must be real, got {x.dtype}")
    return {}
