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

    >>> jo.bitwise_xor([5, 6], 6)
    Array([3, 0], dtype=int32)
    """
    return x ^ y


@op(family="math", differentiable=(), nd4j="toggle_bits", tensorflow="Invert", onnx="BitwiseNot")
def bitwise_not(x: ArrayLike) -> Array:
    """Return `~x`.

    >>> jo.bitwise_not([5, -1])
    Array([-6,  0], dtype=int32)
    """
    return ~x


@op(family="math", differentiable=(), nd4j="shift_bits", tensorflow="LeftShift")
def left_shift(x: ArrayLike, y: ArrayLike) -> Array:
    """Return `x << y`. Bits that leave the dtype are lost, and a negative `y` is refused.

    >>> jo.left_shift(3, [1, 32])
    Array([6, 0], dtype=int32)
    """
    return x << y


@op(family="math", differentiable=(), nd4j="rshift_bits", tensorflow="RightShift")
def right_shift(x: ArrayLike, y: ArrayLike) -> Array:
    """Return `x >> y`, which keeps the sign. A negative `y` is refused.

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
