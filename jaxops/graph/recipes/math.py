"""Arithmetic, as TensorFlow defined it."""

import jax.numpy as jnp
from jax import Array

from jaxops.ops.math.arithmetic import divide, floor_divide
from jaxops.ops.math.rounding import floor


def floored_quotient(x: Array, y: Array) -> Array:
    """For floats, the floor of the rounded quotient: `1 // 0.1` is 10."""
    return (
        floor(divide(x, y))
        if jnp.issubdtype(jnp.result_type(x, y), jnp.floating)
        else floor_divide(x, y)
    )
