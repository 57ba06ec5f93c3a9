"""Arithmetic on pairs of arrays, which broadcast and promote as in `jnp`."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxops.core.checks import Requirement
from jaxops.core.errors import first_element
from jaxops.core.op import op
from jaxops.core.parameters import as_array
from jaxops.core.types import ArrayLike
from jaxops.ops.kernels import extremes


@op(nd4j="add", tensorflow=("Add", "AddV2"), onnx="Add")
def add(x: ArrayLike, y: ArrayLike) -> Array:
    """Return `x + y`.

    >>> jo.add([1, 2], 10)
    Array([11, 12], dtype=int32)
    """
    return x + y


@add.backward
def _add_backward(g: Array) -> tuple[Array, Array]:
    return g, g


@op(nd4j="subtract", tensorflow="Sub", onnx="Sub")
def subtract(x: ArrayLike, y: ArrayLike) -> Array:
    """Return `x - y`.

    >>> jo.subtract([1, 2], 10)
    Array([-9, -8], dtype=int32)
    """
    return x - y


@subtract.backward
def _subtract_backward(g: Array) -> tuple[Array, Array]:
    return g, -g


@op(nd4j="multiply", tensorflow="Mul", onnx="Mul")
def multiply(x: ArrayLike, y: ArrayLike) -> Array:
    """Return `x * y`.

    >>> jo.multiply([1, 2], 10)
    Array([10, 20], dtype=int32)
    """
    return x * y


@multiply.backward
def _multiply_backward(g: Array, x: Array, y: Array) -> tuple[Array, Array]:
    return g * y, g * x


@op(nd4j=("realdiv", "divide"), tensorflow="RealDiv", onnx="Div")
def divide(x: ArrayLike, y: ArrayLike) -> Array:
    """Return `x / y`, as floats. Where `y` is 0, the value and the gradient are not finite.

    >>> jo.divide([1, 2], 4)
    Array([0.25, 0.5 ], dtype=float32)
    """
    return x / y


@divide.backward
def _divide_backward(g: Array, y: Array, out: Array) -> tuple[Array, Array]:
    return g / y, -g * (out / y)


@op(nd4j="squaredsubtract", tensorflow="SquaredDifference")
def squared_difference(x: ArrayLike, y: ArrayLike) -> Array:
    """Return `(x - y) ** 2`.

    >>> jo.squared_difference([1, 2], 4)
    Array([9, 4], dtype=int32)
    """
    return (x - y) ** 2


squared_difference.saves(slope=lambda x, y: 2 * (x - y))


@squared_difference.backward
def _squared_difference_backward(g: Array, slope: Array) -> tuple[Array, Array]:
    return g * slope, -g * slope


@op(nd4j="maximum", tensorflow="Maximum", onnx="Max")
def maximum(x: ArrayLike, y: ArrayLike) -> Array:
    """Return the larger of `x` and `y`. NaN wins, and at a tie each gets half of the gradient.

    >>> jo.maximum([1, 5], 3)
    Array([3, 5], dtype=int32)
    """
    return extremes.larger(x, y)


@op(nd4j="minimum", tensorflow="Minimum", onnx="Min")
def minimum(x: ArrayLike, y: ArrayLike) -> Array:
    """Return the smaller of `x` and `y`. NaN wins, and at a tie each gets half of the gradient.

    >>> jo.minimum([1, 5], 3)
    Array([1, 3], dtype=int32)
    """
    return extremes.smaller(x, y)


def _winners(x: Array, y: Array, out: Array) -> tuple[Array, Array]:
    return extremes.attains(x, out), extremes.attains(y, out)


maximum.saves(winners=_winners)
minimum.saves(winners=_winners)


@maximum.backward
@minimum.backward
def _share_between_winners(g: Array, winners: tuple[Array, Array]) -> tuple[Array, Array]:
    x_wins, y_wins = winners
    share = jnp.where(x_wins & y_wins, g / 2, g)
    return jnp.where(x_wins, share, 0), jnp.where(y_wins, share, 0)


@op(nd4j="Pow", tensorflow="Pow", onnx="Pow")
def power(x: ArrayLike, y: ArrayLike) -> Array:
    """Return `x ** y`. An integer to a negative integer power is refused.

    The gradient for `x` is 0 where `y` is 0. That for `y` is 0 where a real `x` is not positive.

    >>> jo.power([2, 3], 2)
    Array([4, 9], dtype=int32)
    """
    return jnp.power(x, y)


@power.backward
def _power_backward(g: Array, x: Array, y: Array, out: Array) -> tuple[Array, Array]:
    x, y = x.astype(out.dtype), y.astype(out.dtype)
    flat = x == 0 if jnp.iscomplexobj(x) else x <= 0
    dx = y * jnp.where((x == 0) & (y == 0), 1, x) ** (y - 1)
    return g * dx, g * jnp.where(flat, 0, out) * jnp.log(jnp.where(flat, 1, x))


@power.requires
def _no_fraction_results(x: Array, y: Array) -> Requirement | None:
    return _for_integers(x, y, lambda y: y < 0, "an integer has no negative integer powers")


@op(nd4j="floordiv", tensorflow="FloorDiv")
def floor_divide(x: ArrayLike, y: ArrayLike) -> Array:
    """Return `x // y`. The gradient is zero, at the jumps too. An integer divisor of 0 is refused.

    >>> jo.floor_divide([7, -7], 2)
    Array([ 3, -4], dtype=int32)
    """
    return x // y


@op(nd4j="truncatediv", tensorflow="TruncateDiv")
def truncate_divide(x: ArrayLike, y: ArrayLike) -> Array:
    """Like `floor_divide`, but round toward zero.

    >>> jo.get_op("truncatediv")([7, -7], 2)
    Array([ 3, -3], dtype=int32)
    """
    floor, rest = jnp.divmod(x, y)
    return floor + ((floor < 0) & (rest != 0))


def divide_as_in_c(x: Any, y: Any) -> Array:
    """Divide floats, and truncate the quotient of integers, as ND4J and TensorFlow do."""
    dtype = jnp.result_type(as_array("x", x), as_array("y", y))
    return divide(x, y) if jnp.issubdtype(dtype, jnp.inexact) else truncate_divide(x, y)


@floor_divide.backward
@truncate_divide.backward
def _flat_between_jumps(g: Array) -> tuple[None, None]:
    return None, None


@op(nd4j="floormod", tensorflow="FloorMod")
def mod(x: ArrayLike, y: ArrayLike) -> Array:
    """Return `x % y`, which has the sign of `y`. An integer divisor of 0 is refused.

    At a jump, the gradient is that of the piece that holds the value.

    >>> jo.mod([7, -7], 3)
    Array([1, 2], dtype=int32)
    """
    return x % y


@mod.backward
def _mod_backward(g: Array, x: Array, y: Array, out: Array) -> tuple[Array, Array]:
    return g, -g * jnp.round((x - out) / y)


@floor_divide.requires
@truncate_divide.requires
@mod.requires
def _no_division_by_zero(x: Array, y: Array) -> Requirement | None:
    return _for_integers(x, y, lambda y: y == 0, "an integer cannot be divided by 0")


def _for_integers(x: Array, y: Array, is_bad: Any, reason: str) -> Requirement | None:
    """Floats have infinity and NaN for these cases; XLA gives integers a plausible number."""
    if jnp.issubdtype(jnp.result_type(x, y), jnp.inexact):
        return None

    def fault(y: Any) -> str | None:
        return (bad := first_element("y", y, is_bad(y))) and f"{bad}, but {reason}"

    return Requirement((y,), lambda y: ~is_bad(y), fault)
