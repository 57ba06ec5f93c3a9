"""Quantiles of a normal distribution between two bounds, where its chances have lost their digits.

Each function takes the lower bound and the width, and returns the distance from that bound.
"""

import jax.numpy as jnp
from jax import Array

NEWTON_STEPS = 4


def far_from(dtype: jnp.dtype) -> float:
    """Return the bound past which a share of the tail could underflow."""
    return 10.0 if dtype.itemsize == 4 else 35.0


def narrow_below(dtype: jnp.dtype) -> float:
    """Return the width within which the density is an exponential, to the last digit."""
    return float(jnp.finfo(dtype).eps) ** (1 / 3)


def in_a_narrow_interval(low: Array, width: Array, share: Array) -> Array:
    fall = (low + width / 2) * width
    is_level = abs(fall) < jnp.finfo(fall.dtype).eps
    fall = jnp.where(is_level, 1, fall)
    return width * jnp.where(is_level, share, -jnp.log1p(share * jnp.expm1(-fall)) / fall)


def in_a_far_tail(low: Array, width: Array, share: Array) -> Array:
    def series(x: Array) -> Array:
        r = 1 / x / x
        return r * (1 + r * (-5 / 2 + r * (37 / 3 - r * 353 / 4)))

    def fall(t: Array) -> Array:
        """That of the tail's logarithm, from `low` to `low + t`."""
        return t * (low + t / 2) + jnp.log1p(t / low) + (series(low + t) - series(low))

    whole = fall(jnp.minimum(width, 100 / low))  # nothing lies further out
    wanted = -jnp.log1p(share * jnp.expm1(-whole))
    t = wanted / low
    for _ in range(NEWTON_STEPS):
        t -= (fall(t) - wanted) / (low + t + 1 / (low + t))
    return t
