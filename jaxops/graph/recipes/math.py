"""Arithmetic, as TensorFlow defined it."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxops.core.values import as_array
from jaxops.ops.math.arithmetic import divide, floor_divide, truncate_divide
from jaxops.ops.math.elementary import square
from jaxops.ops.math.rounding import floor
from jaxops.ops.reduce import reductions


def floored_quotient(x: Array, y: Array) -> Array:
    """For floats, the floor of the rounded quotient: `1 // 0.1` is 10."""
    return (
        floor(divide(x, y))
        if jnp.issubdtype(jnp.result_type(x, y), jnp.floating)
        else floor_divide(x, y)
    )


def divide_as_in_c(x: Any, y: Any) -> Array:
    """Divide floats, and truncate the quotient of integers, as ND4J and TensorFlow do."""
    dtype = jnp.result_type(as_array("x", x), as_array("y", y))
    return divide(x, y) if jnp.issubdtype(dtype, jnp.inexact) else truncate_divide(x, y)


def divide_or_zero(x: Any, y: Any) -> Array:
    """Give 0 where `y` is 0, and a gradient of 0."""
    is_zero = as_array("y", y) == 0
    return divide(jnp.where(is_zero, 0, as_array("x", x)), jnp.where(is_zero, 1, as_array("y", y)))


def l2_loss(x: Array) -> Array:
    """Half the sum of squares."""
    return reductions.sum(square(x)) / 2
