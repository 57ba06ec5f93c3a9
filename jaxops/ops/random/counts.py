"""Poisson and binomial counts where JAX's samplers, in float32, are biased.

Those compare logarithms of huge factorials, whose rounding outweighs their difference, and have no
chance smaller than 1e-7. In each function, a mean or a span of 0 gives 0 at no cost.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxops.core.types import Shape
from jaxops.ops.random.arguments import apart, waiting_times
from jaxops.ops.random.threefry import draw


def near_the_mean(key: Array, mean: Array, p: Any, shape: Shape) -> Array:
    """Correct a normal draw, by Giles' expansion of the binomial quantile. Poisson's has `p` 0.

    From a variance of 64, the chances within three deviations are right to a part in a thousand.
    """
    w, q = draw(jax.random.normal, apart(key), shape, mean.dtype), 1 - p
    spread = jnp.sqrt(jnp.maximum(mean * q, 1))
    skew = (2 + 2 * p + (q - p) * w * w) / 6
    rest = w * (14 * p * q - 2 - (1 + 2 * p * q) * w * w) / (72 * spread)
    # The whole part stays out of the sum, where it would round away the fraction.
    whole = jnp.floor(mean)
    return whole.astype(int) + jnp.floor(mean - whole + spread * w + skew + rest).astype(int)


def arrivals(key: Array, span: Array, gap: Callable[[Array], Array], shape: Shape) -> Array:
    """Count the events within `span`. `gap` turns a waiting time into the distance to the next."""

    def step(state: Any) -> Any:
        turn, left, counts = state
        left -= gap(waiting_times(jax.random.fold_in(apart(key), turn), shape, span.dtype))
        return turn + 1, left, counts + (left >= 0)

    span = jnp.broadcast_to(span, shape)
    start = 0, span, jnp.zeros_like(span, int)
    return lax.while_loop(lambda state: (state[1] > 0).any(), step, start)[2]
