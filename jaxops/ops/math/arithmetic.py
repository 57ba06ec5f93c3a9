"""Arithmetic on pairs of arrays, which broadcast and promote as in `jnp`.

An integer that the promoted dtype cannot hold is refused, where `jnp` would wrap it.
"""

import functools
import operator
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxops.core.checks import Requirement, all_of
from jaxops.core.decorator import op
from jaxops.core.errors import first_element
from jaxops.core.precision import is_inexact
from jaxops.core.types import ArrayLike
from jaxops.ops.common import extremes
from jaxops.ops.common.division import rounded_quotient
from jaxops.ops.common.floats import as_floats
from jaxops.ops.common.overflow import quotient, quotient_gradients, times
from jaxops.ops.common.promotion import both_fit, promotable_in_sum
from jaxops.ops.math import powers


@op(family="math", upcast=True, linear="x y", nd4j="add", tensorflow=("Add", "AddV2"), onnx="Add")
def add(x: ArrayLike, y: ArrayLike) -> Array:
    """Return `x + y`.

    Args:
        x: An array of any shape.
        y: An array that broadcasts with `x`.

    Returns:
        An array of the broadcast shape, in the promoted dtype.

    Gradient:
        Both get the cotangent.

    Raises:
        ValueError: If an integer does not fit the promoted dtype, where `jnp` would wrap it.
        TypeError: If the shapes do not broadcast. As in `jnp`, that can also be a `ValueError`.

    Examples:
        >>> jo.add([1, 2], 10)
        Array([11, 12], dtype=int32)
    """
    return x + y


@add.backward
def _add_backward(g: Array) -> tuple[Array, Array]:
    return g, g


@op(family="math", upcast=True, linear="x y", nd4j="subtract", tensorflow="Sub", onnx="Sub")
def subtract(x: ArrayLike, y: ArrayLike) -> Array:
    """Return `x - y`.

    Args:
        x: An array of any shape.
        y: An array that broadcasts with `x`.

    Returns:
        An array of the broadcast shape, in the promoted dtype.

    Gradient:
        `x` gets the cotangent, and `y` gets its negative.

    Raises:
        ValueError: If an integer does not fit the promoted dtype, where `jnp` would wrap it.
        TypeError: If the shapes do not broadcast. As in `jnp`, that can also be a `ValueError`.

    Examples:
        >>> jo.subtract([1, 2], 10)
        Array([-9, -8], dtype=int32)
    """
    return x - y


@subtract.backward
def _subtract_backward(g: Array) -> tuple[Array, Array]:
    return g, -g


@op(family="math", upcast=True, linear=("x", "y"), nd4j="multiply", tensorflow="Mul", onnx="Mul")
def multiply(x: ArrayLike, y: ArrayLike) -> Array:
    """Return `x * y`.

    Args:
        x: An array of any shape.
        y: An array that broadcasts with `x`.

    Returns:
        An array of the broadcast shape, in the promoted dtype.

    Gradient:
        `x` gets `g * y`, and `y` gets `g * x`.

    Raises:
        ValueError: If an integer does not fit the promoted dtype, where `jnp` would wrap it.
        TypeError: If the shapes do not broadcast. As in `jnp`, that can also be a `ValueError`.

    Examples:
        >>> jo.multiply([1, 2], 10)
        Array([10, 20], dtype=int32)
    """
    return x * y


@multiply.backward
def _multiply_backward(g: Array, x: Array, y: Array) -> tuple[Array, Array]:
    return g * y, g * x


@op(
    family="math",
    upcast=True,
    linear="x",
    nd4j=("realdiv", "divide"),
    tensorflow="RealDiv",
    onnx="Div",
)
def divide(x: ArrayLike, y: ArrayLike) -> Array:
    """Return `x / y`, as floats.

    Args:
        x: An array of any shape.
        y: An array that broadcasts with `x`.

    Returns:
        Floats of the broadcast shape. They are not finite where `y` is 0.

    Gradient:
        `x` gets `g / y`, and `y` gets `-g * x / y**2`, with no overflow on the way.

    Raises:
        ValueError: If the shapes do not broadcast.

    Examples:
        >>> jo.divide([1, 2], 4)
        Array([0.25, 0.5 ], dtype=float32)
    """
    dividend, divisor = as_floats(x, y)
    return quotient(dividend, divisor, rounded_quotient)


@divide.backward
def _divide_backward(g: Array, x: Array, y: Array) -> tuple[Array, Array]:
    return quotient_gradients(g, *as_floats(x, y))


@op(family="math", upcast=True, nd4j="squaredsubtract", tensorflow="SquaredDifference")
def squared_difference(x: ArrayLike, y: ArrayLike) -> Array:
    """Return `(x - y) ** 2`.

    Args:
        x: An array of any shape.
        y: An array that broadcasts with `x`.

    Returns:
        An array of the broadcast shape, in the promoted dtype.

    Gradient:
        `x` gets `2 * g * (x - y)`, and `y` gets the negative of that.

    Raises:
        ValueError: If an integer does not fit the promoted dtype, where `jnp` would wrap it.
        TypeError: If the shapes do not broadcast. As in `jnp`, that can also be a `ValueError`.

    Examples:
        >>> jo.squared_difference([1, 2], 4)
        Array([9, 4], dtype=int32)
    """
    return (x - y) ** 2


squared_difference.saves(
    is_halved=lambda x, y: jnp.isinf(x - y),
    difference=lambda x, y: jnp.where(jnp.isinf(x - y), x / 2 - y / 2, x - y),
)


@squared_difference.backward
def _squared_difference_backward(
    g: Array, difference: Array, is_halved: Array
) -> tuple[Array, Array]:
    dx = g * difference * jnp.where(is_halved, 4.0, 2.0)  # the slope alone can overflow
    return dx, -dx


@op(family="math", upcast=True, overflows=False, nd4j="maximum", tensorflow="Maximum", onnx="Max")
def maximum(x: ArrayLike, y: ArrayLike) -> Array:
    """Return the larger of `x` and `y`, or NaN if either is NaN.

    Args:
        x: An array of any shape.
        y: An array that broadcasts with `x`.

    Returns:
        An array of the broadcast shape, in the promoted dtype.

    Gradient:
        The cotangent goes to the larger. At a tie, each gets half.

    Raises:
        ValueError: If an integer does not fit the promoted dtype, where `jnp` would wrap it.
        TypeError: If the shapes do not broadcast. As in `jnp`, that can also be a `ValueError`.

    Examples:
        >>> jo.maximum([1, 5], 3)
        Array([3, 5], dtype=int32)
    """
    return extremes.larger(x, y)


@op(family="math", upcast=True, overflows=False, nd4j="minimum", tensorflow="Minimum", onnx="Min")
def minimum(x: ArrayLike, y: ArrayLike) -> Array:
    """Return the smaller of `x` and `y`, or NaN if either is NaN.

    Args:
        x: An array of any shape.
        y: An array that broadcasts with `x`.

    Returns:
        An array of the broadcast shape, in the promoted dtype.

    Gradient:
        The cotangent goes to the smaller. At a tie, each gets half.

    Raises:
        ValueError: If an integer does not fit the promoted dtype, where `jnp` would wrap it.
        TypeError: If the shapes do not broadcast. As in `jnp`, that can also be a `ValueError`.

    Examples:
        >>> jo.minimum([1, 5], 3)
        Array([1, 3], dtype=int32)
    """
    return extremes.smaller(x, y)


maximum.saves(winners=lambda x, y: ((x >= y) | (x != x), (y >= x) | (y != y)))
minimum.saves(winners=lambda x, y: ((x <= y) | (x != x), (y <= x) | (y != y)))


@maximum.backward
@minimum.backward
def _share_between_winners(g: Array, winners: tuple[Array, Array]) -> tuple[Array, Array]:
    x_wins, y_wins = winners
    share = jnp.where(x_wins & y_wins, g / 2, g)
    return jnp.where(x_wins, share, 0), jnp.where(y_wins, share, 0)


@op(family="math", upcast=True, nd4j="Pow", tensorflow="Pow", onnx="Pow")
def power(x: ArrayLike, y: ArrayLike) -> Array:
    """Return `x ** y`.

    Args:
        x: An array of any shape.
        y: An array that broadcasts with `x`.

    Returns:
        An array of the broadcast shape, in the promoted dtype.

    Gradient:
        `x` gets `g * y * x ** (y - 1)`, which is 0 where `y` is 0. `y` gets `g * x ** y * log(x)`,
        or 0 where a real `x` is not positive.

    Raises:
        ValueError: If the shapes do not broadcast, or an integer is raised to a negative integer.
            Traced values are checked too.

    Examples:
        >>> jo.power([2, 3], 2)
        Array([4, 9], dtype=int32)
    """
    if not jnp.issubdtype(jnp.result_type(x, y), jnp.inexact):
        return powers.of_integers(x, y)
    base, exponent = as_floats(x, y)
    if jnp.iscomplexobj(base):
        return jnp.power(x, y)
    return powers.sign(base, y, 0) * powers.magnitude(base) ** exponent


@power.backward
def _power_backward(g: Array, x: Array, y: Array, out: Array) -> tuple[Array, Array]:
    x, exponent = as_floats(x, y)
    base = jnp.where((x == 0) & (y == 0), 1, x)  # or the slope there would be 0 * inf
    if jnp.iscomplexobj(x):
        slope = exponent * power(base, exponent - 1)
        return g * slope, g * (jnp.where(x == 0, 0, out) * jnp.log(jnp.where(x == 0, 1, x)))
    base = powers.magnitude(base)
    log = jnp.log(jnp.where((base == 0) | jnp.isinf(base), 1, base))
    lower = powers.in_halves(power(base, exponent - 1), (exponent - 1) * log)
    is_flat = (x <= 0) | (jnp.isinf(x) & (out == 0))
    whole = powers.in_halves(jnp.where(is_flat, 0, out), jnp.where(is_flat, 0, exponent * log))
    return (
        times(g, powers.sign(x, y, 1) * exponent, *lower),
        times(g, jnp.log(jnp.where(is_flat, 1, x)), *whole),
    )


@power.requires
def _no_fraction_results(x: Array, y: Array) -> Requirement | None:
    return _for_integers(x, y, lambda y: y < 0, "an integer has no negative integer powers")


@op(family="math", upcast=True, overflows=False, nd4j="floordiv", tensorflow="FloorDiv")
def floor_divide(x: ArrayLike, y: ArrayLike) -> Array:
    """Return `x // y`, the quotient rounded down.

    Args:
        x: An array of any shape.
        y: An array that broadcasts with `x`.

    Returns:
        An array of the broadcast shape, in the promoted dtype.

    Gradient:
        Zero, at the jumps too.

    Raises:
        ValueError: If an integer is divided by 0, or does not fit the promoted dtype. Traced values
            are checked too.
        TypeError: If an array is complex. Shapes that do not broadcast raise this or a
            `ValueError`, as in `jnp`.

    Examples:
        >>> jo.floor_divide([7, -7], 2)
        Array([ 3, -4], dtype=int32)
    """
    return _whole_quotient(x, y, toward_zero=False)


@op(family="math", exported=False, upcast=True, nd4j="truncatediv", tensorflow="TruncateDiv")
def truncate_divide(x: ArrayLike, y: ArrayLike) -> Array:
    """Return the quotient of `x` and `y`, rounded toward zero.

    Args:
        x: An array of any shape.
        y: An array that broadcasts with `x`.

    Returns:
        An array of the broadcast shape, in the promoted dtype.

    Gradient:
        Zero, at the jumps too.

    Raises:
        ValueError: If an integer is divided by 0, or does not fit the promoted dtype. Traced values
            are checked too.
        TypeError: If an array is complex. Shapes that do not broadcast raise this or a
            `ValueError`, as in `jnp`.

    Examples:
        >>> jo.get_op("truncatediv")([7, -7], 2)
        Array([ 3, -3], dtype=int32)
    """
    return _whole_quotient(x, y, toward_zero=True)


def _whole_quotient(x: Array, y: Array, toward_zero: bool) -> Array:
    if not is_inexact(x) and not is_inexact(y):
        floor, rest = jnp.divmod(x, y)
        return floor + ((floor < 0) & (rest != 0)) if toward_zero else floor
    x, y = as_floats(x, y)
    extremes.require_order(x)
    rest = jnp.fmod(x, y)  # exact, where `x / y` could round up to a whole number
    whole = quotient(x - rest, y, rounded_quotient).round()
    if not toward_zero:
        whole = jnp.where((rest != 0) & ((rest < 0) != (y < 0)), whole - 1, whole)
    return jnp.where(jnp.signbit(x) == jnp.signbit(y), abs(whole), -abs(whole))


@floor_divide.backward
@truncate_divide.backward
def _flat_between_jumps(g: Array) -> tuple[None, None]:
    return None, None


@op(family="math", upcast=True, overflows=False, nd4j="floormod", tensorflow="FloorMod")
def mod(x: ArrayLike, y: ArrayLike) -> Array:
    """Return `x % y`, the remainder that has the sign of `y`.

    Args:
        x: An array of any shape.
        y: An array that broadcasts with `x`.

    Returns:
        An array of the broadcast shape, in the promoted dtype.

    Gradient:
        `x` gets `g`, and `y` gets `-g * floor(x / y)`. At a jump, it is that of the piece that
        holds the value.

    Raises:
        ValueError: If an integer is divided by 0, or does not fit the promoted dtype. Traced values
            are checked too.
        TypeError: If an array is complex. Shapes that do not broadcast raise this or a
            `ValueError`, as in `jnp`.

    Examples:
        >>> jo.mod([7, -7], 3)
        Array([1, 2], dtype=int32)
    """
    rest = x % y
    return jnp.copysign(rest, y) if is_inexact(rest) else rest  # for the sign of a zero


@mod.backward
def _mod_backward(g: Array, x: Array, y: Array) -> tuple[Array, Array]:
    return _less_whole_copies(g, x, y, toward_zero=False)


@op(family="math", upcast=True, overflows=False, nd4j="fmod", tensorflow=("Mod", "TruncateMod"))
def fmod(x: ArrayLike, y: ArrayLike) -> Array:
    """Return the remainder of `x / y` that has the sign of `x`, as in C.

    Args:
        x: An array of any shape.
        y: An array that broadcasts with `x`.

    Returns:
        An array of the broadcast shape, in the promoted dtype.

    Gradient:
        `x` gets `g`, and `y` gets `-g * trunc(x / y)`.

    Raises:
        ValueError: If an integer is divided by 0, or does not fit the promoted dtype. Traced values
            are checked too.
        TypeError: If an array is complex. Shapes that do not broadcast raise this or a
            `ValueError`, as in `jnp`.

    Examples:
        >>> jo.fmod([7, -7], 3)
        Array([ 1, -1], dtype=int32)
    """
    return jnp.fmod(x, y)


@fmod.backward
def _fmod_backward(g: Array, x: Array, y: Array) -> tuple[Array, Array]:
    return _less_whole_copies(g, x, y, toward_zero=True)


def _less_whole_copies(g: Array, x: Array, y: Array, toward_zero: bool) -> tuple[Array, Array]:
    x, y = as_floats(*lax.stop_gradient((x, y)))
    copies = _whole_quotient(x, y, toward_zero)
    overflows = jnp.isinf(copies)
    return g, -g * jnp.where(overflows, x, copies) * jnp.where(overflows, 1 / y, 1)


@fmod.requires
@floor_divide.requires
@truncate_divide.requires
@mod.requires
def _no_division_by_zero(x: Array, y: Array) -> Requirement | None:
    return _for_integers(x, y, lambda y: y == 0, "an integer cannot be divided by 0")


def _for_integers(x: Array, y: Array, is_bad: Any, reason: str) -> Requirement | None:
    """Floats have infinity and NaN for these cases; XLA gives integers a plausible number."""
    if any(jnp.issubdtype(jnp.result_type(each), jnp.inexact) for each in (x, y)):
        return None

    def fault(y: Any) -> str | None:
        return (bad := first_element("y", y, is_bad(y))) and f"{bad}, but {reason}"

    return all_of(Requirement((y,), lambda y: ~is_bad(y), fault), both_fit(x, y))


for _op in multiply, squared_difference, maximum, minimum:
    _op.requires(both_fit)


add.requires(functools.partial(promotable_in_sum, operator.add))
subtract.requires(functools.partial(promotable_in_sum, operator.sub))
