"""Powers whose integer exponents are never rounded, and their slopes."""

import jax.numpy as jnp
from jax import Array

from jaxops.ops.common.overflow import is_normal


def of_integers(x: Array, y: Array) -> Array:
    """Square and multiply, wrapping as a product does. `jnp.power` reads six bits of `y`."""
    x, y = (each.astype(jnp.result_type(x, y, 1)) for each in (x, y))
    result = jnp.ones_like(x)
    for bit in range(jnp.iinfo(y.dtype).bits):
        result, x = jnp.where(y >> bit & 1, result * x, result), x * x
    return result


def magnitude(x: Array) -> Array:
    """`abs`, with a slope of 1 or -1 at the zeros too."""
    return jnp.where(jnp.signbit(x), -x, x)


def sign(x: Array, y: Array, less: int) -> Array:
    """Return the sign of `x ** (y - less)` for a real `x`, or NaN if that is not real."""
    parity = y.astype(jnp.result_type(y, 1)) % 2
    is_whole = (parity == 0) | (parity == 1) | jnp.isinf(y) | (x == 0) | jnp.isinf(x)
    of_negative = jnp.where(parity == 1 - less, -1, jnp.where(is_whole, 1, jnp.nan))
    return jnp.where(jnp.signbit(x), of_negative, 1)


def in_halves(power: Array, logarithm: Array) -> tuple[Array, Array]:
    """Return two factors of a positive `power`: itself and 1, unless it is out of range."""
    is_far = ~is_normal(power) & (logarithm != 0)
    root = jnp.exp(jnp.where(is_far, logarithm / 2, 0))
    return jnp.where(is_far, root, power), root
