"""Keeping scores between `-cap` and `cap`, smoothly. A cap of `None` leaves them alone."""

import jax.numpy as jnp
from jax import Array

from jaxops.ops.nn.activations import sech


def capped(x: Array, cap: float | None) -> Array:
    return cap * jnp.tanh(x / cap) if cap else x


def through_the_cap(g: Array, x: Array, cap: float | None) -> Array:
    """The slope comes from `x`, since a score near the cap has lost its digits."""
    return g * sech(x / cap) ** 2 if cap else g
