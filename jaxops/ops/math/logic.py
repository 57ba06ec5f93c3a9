"""Comparisons and logic. They broadcast, give booleans, and have no gradient.

Integers are compared by their values, whatever the dtype of the other operand.
"""

import jax.numpy as jnp
from jax import Array

from jaxops.core.decorator import op
from jaxops.core.types import ArrayLike
from jaxops.ops.common.comparing import comparable


@op(
    family="math",
    differentiable=(),
    overflows=False,
    exact=("x", "y"),
    nd4j="equals",
    tensorflow="Equal",
    onnx="Equal",
)
def equal(x: ArrayLike, y: ArrayLike) -> Array:
    """Return `x == y`. NaN equals nothing, and 0.0 equals -0.0.

    Args:
        x: An array of any shape.
        y: An array that broadcasts with `x`. Integers are compared by their exact values, whatever
            the other dtype is.

    Returns:
        Booleans of the broadcast shape.

    Gradient:
        None. The result is booleans.

    Raises:
        TypeError: If the shapes do not broadcast. As in `jnp`, that can also be a `ValueError`.

    Examples:
        >>> jo.equal([1, 2], 2)
        Array([False,  True], dtype=bool)
    """
    x, y = comparable(x, y)
    return x == y


@op(
    family="math",
    differentiable=(),
    overflows=False,
    exact=("x", "y"),
    nd4j="not_equals",
    tensorflow="NotEqual",
)
def not_equal(x: ArrayLike, y: ArrayLike) -> Array:
    """Return `x != y`, which is true for NaN.

    Args:
        x: An array of any shape.
        y: An array that broadcasts with `x`. Integers are compared by their exact values, whatever
            the other dtype is.

    Returns:
        Booleans of the broadcast shape.

    Gradient:
        None. The result is booleans.

    Raises:
        TypeError: If the shapes do not broadcast. As in `jnp`, that can also be a `ValueError`.

    Examples:
        >>> jo.not_equal([1, 2], 2)
        Array([ True, False], dtype=bool)
    """
    x, y = comparable(x, y)
    return x != y


@op(
    family="math",
    differentiable=(),
    overflows=False,
    exact=("x", "y"),
    nd4j="greater",
    tensorflow="Greater",
    onnx="Greater",
)
def greater(x: ArrayLike, y: ArrayLike) -> Array:
    """Return `x > y`, which is false for NaN.

    Args:
        x: An array of any shape.
        y: An array that broadcasts with `x`. Integers are compared by their exact values, whatever
            the other dtype is.

    Returns:
        Booleans of the broadcast shape.

    Gradient:
        None. The result is booleans.

    Raises:
        TypeError: If the shapes do not broadcast. As in `jnp`, that can also be a `ValueError`.

    Examples:
        >>> jo.greater([2, 3], 2)
        Array([False,  True], dtype=bool)
    """
    x, y = comparable(x, y)
    return x > y


@op(
    family="math",
    differentiable=(),
    overflows=False,
    exact=("x", "y"),
    nd4j="greater_equal",
    tensorflow="GreaterEqual",
    onnx="GreaterOrEqual",
)
def greater_equal(x: ArrayLike, y: ArrayLike) -> Array:
    """Return `x >= y`, which is false for NaN.

    Args:
        x: An array of any shape.
        y: An array that broadcasts with `x`. Integers are compared by their exact values, whatever
            the other dtype is.

    Returns:
        Booleans of the broadcast shape.

    Gradient:
        None. The result is booleans.

    Raises:
        TypeError: If the shapes do not broadcast. As in `jnp`, that can also be a `ValueError`.

    Examples:
        >>> jo.greater_equal([1, 2], 2)
        Array([False,  True], dtype=bool)
    """
    x, y = comparable(x, y)
    return x >= y


@op(
    family="math",
    differentiable=(),
    overflows=False,
    exact=("x", "y"),
    nd4j="less",
    tensorflow="Less",
    onnx="Less",
)
def less(x: ArrayLike, y: ArrayLike) -> Array:
    """Return `x < y`, which is false for NaN.

    Args:
        x: An array of any shape.
        y: An array that broadcasts with `x`. Integers are compared by their exact values, whatever
            the other dtype is.

    Returns:
        Booleans of the broadcast shape.

    Gradient:
        None. The result is booleans.

    Raises:
        TypeError: If the shapes do not broadcast. As in `jnp`, that can also be a `ValueError`.

    Examples:
        >>> jo.less([1, 2], 2)
        Array([ True, False], dtype=bool)
    """
    x, y = comparable(x, y)
    return x < y


@op(
    family="math",
    differentiable=(),
    overflows=False,
    exact=("x", "y"),
    nd4j="less_equal",
    tensorflow="LessEqual",
    onnx="LessOrEqual",
)
def less_equal(x: ArrayLike, y: ArrayLike) -> Array:
    """Return `x <= y`, which is false for NaN.

    Args:
        x: An array of any shape.
        y: An array that broadcasts with `x`. Integers are compared by their exact values, whatever
            the other dtype is.

    Returns:
        Booleans of the broadcast shape.

    Gradient:
        None. The result is booleans.

    Raises:
        TypeError: If the shapes do not broadcast. As in `jnp`, that can also be a `ValueError`.

    Examples:
        >>> jo.less_equal([2, 3], 2)
        Array([ True, False], dtype=bool)
    """
    x, y = comparable(x, y)
    return x <= y


@op(
    family="math",
    differentiable=(),
    overflows=False,
    exact=("x", "y"),
    nd4j="boolean_and",
    tensorflow="LogicalAnd",
    onnx="And",
)
def logical_and(x: ArrayLike, y: ArrayLike) -> Array:
    """Say where both `x` and `y` are nonzero.

    Args:
        x: An array of any shape.
        y: An array that broadcasts with `x`.

    Returns:
        Booleans of the broadcast shape.

    Gradient:
        None. The result is booleans.

    Raises:
        TypeError: If the shapes do not broadcast. As in `jnp`, that can also be a `ValueError`.

    Examples:
        >>> jo.logical_and([True, False], True)
        Array([ True, False], dtype=bool)
    """
    return jnp.logical_and(x, y)


@op(
    family="math",
    differentiable=(),
    overflows=False,
    exact=("x", "y"),
    nd4j="boolean_or",
    tensorflow="LogicalOr",
    onnx="Or",
)
def logical_or(x: ArrayLike, y: ArrayLike) -> Array:
    """Say where `x` or `y` is nonzero.

    Args:
        x: An array of any shape.
        y: An array that broadcasts with `x`.

    Returns:
        Booleans of the broadcast shape.

    Gradient:
        None. The result is booleans.

    Raises:
        TypeError: If the shapes do not broadcast. As in `jnp`, that can also be a `ValueError`.

    Examples:
        >>> jo.logical_or([True, False], False)
        Array([ True, False], dtype=bool)
    """
    return jnp.logical_or(x, y)


@op(family="math", differentiable=(), overflows=False, exact=("x", "y"), nd4j="xor", onnx="Xor")
def logical_xor(x: ArrayLike, y: ArrayLike) -> Array:
    """Say where just one of `x` and `y` is nonzero.

    Args:
        x: An array of any shape.
        y: An array that broadcasts with `x`.

    Returns:
        Booleans of the broadcast shape.

    Gradient:
        None. The result is booleans.

    Raises:
        TypeError: If the shapes do not broadcast. As in `jnp`, that can also be a `ValueError`.

    Examples:
        >>> jo.logical_xor([True, False], True)
        Array([False,  True], dtype=bool)
    """
    return jnp.logical_xor(x, y)


@op(
    family="math",
    differentiable=(),
    overflows=False,
    exact="x",
    nd4j="boolean_not",
    tensorflow="LogicalNot",
    onnx="Not",
)
def logical_not(x: ArrayLike) -> Array:
    """Say where `x` is zero.

    Args:
        x: An array of any shape.

    Returns:
        Booleans in the shape of `x`.

    Gradient:
        None. The result is booleans.

    Raises:
        TypeError: If `x` is not an array of numbers.

    Examples:
        >>> jo.logical_not([True, False])
        Array([False,  True], dtype=bool)
    """
    return jnp.logical_not(x)


@op(
    family="math",
    differentiable=(),
    overflows=False,
    exact="x",
    nd4j="isfinite",
    tensorflow="IsFinite",
)
def isfinite(x: ArrayLike) -> Array:
    """Say where `x` is neither infinite nor NaN.

    Args:
        x: An array of any shape.

    Returns:
        Booleans in the shape of `x`.

    Gradient:
        None. The result is booleans.

    Raises:
        TypeError: If `x` is not an array of numbers.

    Examples:
        >>> jo.isfinite([1.0, np.inf])
        Array([ True, False], dtype=bool)
    """
    return jnp.isfinite(x)


@op(
    family="math",
    differentiable=(),
    overflows=False,
    nd4j="isnan",
    tensorflow="IsNan",
    onnx="IsNaN",
)
def isnan(x: ArrayLike) -> Array:
    """Say where `x` is NaN.

    Args:
        x: An array of any shape.

    Returns:
        Booleans in the shape of `x`.

    Gradient:
        None. The result is booleans.

    Raises:
        TypeError: If `x` is not an array of numbers.

    Examples:
        >>> jo.isnan([np.nan, np.inf])
        Array([ True, False], dtype=bool)
    """
    return jnp.isnan(x)


@op(
    family="math",
    differentiable=(),
    overflows=False,
    exact="x",
    nd4j="isinf",
    tensorflow="IsInf",
    onnx="IsInf",
)
def isinf(x: ArrayLike) -> Array:
    """Say where `x` is infinite, of either sign.

    Args:
        x: An array of any shape.

    Returns:
        Booleans in the shape of `x`.

    Gradient:
        None. The result is booleans.

    Raises:
        TypeError: If `x` is not an array of numbers.

    Examples:
        >>> jo.isinf([np.nan, -np.inf])
        Array([False,  True], dtype=bool)
    """
    return jnp.isinf(x)
