"""The bits of integers, in two's complement. Pairs broadcast and promote as in arithmetic."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxops.core.checks import Requirement, all_of
from jaxops.core.decorator import op
from jaxops.core.errors import first_element
from jaxops.core.types import Arguments, ArrayLike, Spec
from jaxops.ops.common.promotion import both_fit


@op(
    family="math",
    differentiable=(),
    overflows=False,
    nd4j="bitwise_and",
    tensorflow="BitwiseAnd",
    onnx="BitwiseAnd",
)
def bitwise_and(x: ArrayLike, y: ArrayLike) -> Array:
    """Return `x & y`.

    Args:
        x: Integers or booleans of any shape.
        y: An array that broadcasts with `x`.

    Returns:
        An array of the broadcast shape, in the promoted dtype.

    Gradient:
        None. The result is integers.

    Raises:
        ValueError: If an integer does not fit the promoted dtype, where `jnp` would wrap it.
        TypeError: If an array holds floats. Shapes that do not broadcast raise this or a
            `ValueError`, as in `jnp`.

    Examples:
        >>> jo.bitwise_and([5, -1], 6)
        Array([4, 6], dtype=int32)
    """
    return x & y


@op(
    family="math",
    differentiable=(),
    overflows=False,
    nd4j="bitwise_or",
    tensorflow="BitwiseOr",
    onnx="BitwiseOr",
)
def bitwise_or(x: ArrayLike, y: ArrayLike) -> Array:
    """Return `x | y`.

    Args:
        x: Integers or booleans of any shape.
        y: An array that broadcasts with `x`.

    Returns:
        An array of the broadcast shape, in the promoted dtype.

    Gradient:
        None. The result is integers.

    Raises:
        ValueError: If an integer does not fit the promoted dtype, where `jnp` would wrap it.
        TypeError: If an array holds floats. Shapes that do not broadcast raise this or a
            `ValueError`, as in `jnp`.

    Examples:
        >>> jo.bitwise_or([5, 0], 6)
        Array([7, 6], dtype=int32)
    """
    return x | y


@op(
    family="math",
    differentiable=(),
    overflows=False,
    nd4j="bitwise_xor",
    tensorflow="BitwiseXor",
    onnx="BitwiseXor",
)
def bitwise_xor(x: ArrayLike, y: ArrayLike) -> Array:
    """Return `x ^ y`.

    Args:
        x: Integers or booleans of any shape.
        y: An array that broadcasts with `x`.

    Returns:
        An array of the broadcast shape, in the promoted dtype.

    Gradient:
        None. The result is integers.

    Raises:
        ValueError: If an integer does not fit the promoted dtype, where `jnp` would wrap it.
        TypeError: If an array holds floats. Shapes that do not broadcast raise this or a
            `ValueError`, as in `jnp`.

    Examples:
        >>> jo.bitwise_xor([5, 6], 6)
        Array([3, 0], dtype=int32)
    """
    return x ^ y


@op(family="math", differentiable=(), nd4j="toggle_bits", tensorflow="Invert", onnx="BitwiseNot")
def bitwise_not(x: ArrayLike) -> Array:
    """Return `~x`.

    Args:
        x: Integers or booleans of any shape.

    Returns:
        An array like `x`.

    Gradient:
        None. The result is integers.

    Raises:
        TypeError: If `x` holds floats.

    Examples:
        >>> jo.bitwise_not([5, -1])
        Array([-6,  0], dtype=int32)
    """
    return ~x


@op(family="math", differentiable=(), nd4j="shift_bits", tensorflow="LeftShift")
def left_shift(x: ArrayLike, y: ArrayLike) -> Array:
    """Return `x << y`. Bits that leave the dtype are lost.

    Args:
        x: Integers or booleans of any shape.
        y: The numbers of places, which broadcast with `x`.

    Returns:
        An array of the broadcast shape, in the promoted dtype.

    Gradient:
        None. The result is integers.

    Raises:
        ValueError: If a number of places is negative. Traced values are checked too.
        TypeError: If an array holds floats. Shapes that do not broadcast raise this or a
            `ValueError`, as in `jnp`.

    Examples:
        >>> jo.left_shift(3, [1, 32])
        Array([6, 0], dtype=int32)
    """
    return x << y


@op(family="math", differentiable=(), nd4j="rshift_bits", tensorflow="RightShift")
def right_shift(x: ArrayLike, y: ArrayLike) -> Array:
    """Return `x >> y`, which keeps the sign.

    Args:
        x: Integers or booleans of any shape.
        y: The numbers of places, which broadcast with `x`.

    Returns:
        An array of the broadcast shape, in the promoted dtype.

    Gradient:
        None. The result is integers.

    Raises:
        ValueError: If a number of places is negative. Traced values are checked too.
        TypeError: If an array holds floats. Shapes that do not broadcast raise this or a
            `ValueError`, as in `jnp`.

    Examples:
        >>> jo.right_shift(-8, [1, 32])
        Array([-4, -1], dtype=int32)
    """
    return x >> y


@bitwise_not.prepare
def _take_an_integer(x: Spec) -> Arguments:
    return _take_integers(x, x)


@bitwise_and.prepare
@bitwise_or.prepare
@bitwise_xor.prepare
@left_shift.prepare
@right_shift.prepare
def _take_integers(x: Spec, y: Spec) -> Arguments:
    for dtype in x.dtype, y.dtype:
        if jnp.issubdtype(dtype, jnp.inexact):
            raise TypeError(f"takes integers or booleans, got {dtype}; `bitcast` gives its bits")
    return {}


for _op in bitwise_and, bitwise_or, bitwise_xor:
    _op.requires(both_fit)


@left_shift.requires
@right_shift.requires
def _counts_are_not_negative(x: Array, y: Array) -> Requirement | None:
    def fault(y: Any) -> str | None:
        return (bad := first_element("y", y, y < 0)) and f"{bad}, but a count cannot be negative"

    return all_of(Requirement((y,), lambda y: y >= 0, fault), both_fit(x, y))
