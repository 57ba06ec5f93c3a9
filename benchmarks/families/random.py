"""Random draws, beside the same streams from `jax.random`."""

from functools import partial

import jax
import numpy as np

import jaxops as jo
from benchmarks.rows import SIDES, SLOW_SIDES, Mode, beside_jax, near_one

_KEY = np.uint32([0, 7])

# For each op: how it is called on a key and one array, how JAX is, and whether it has a gradient.
_DRAWS = dict(
    uniform=(lambda f, k, x: f(k, x.shape, float, -x, x), None, True),
    normal=(lambda f, k, x: f(k, stddev=x), lambda f, k, x: x * f(k, x.shape), True),
    truncated_normal=(lambda f, k, x: f(k, -x, x), None, True),
    exponential=(lambda f, k, x: f(k, rate=x), lambda f, k, x: f(k, x.shape) / x, True),
    gamma=(lambda f, k, x: f(k, 3 * x), None, True),
    permutation=(lambda f, k, x: f(k, x), None, True),
    bernoulli=(lambda f, k, x: f(k, x / 2), None, False),
    binomial=(lambda f, k, x: f(k, 9, x / 2).astype(int), None, False),
    poisson=(lambda f, k, x: f(k, x), None, False),
    categorical=(lambda f, k, x: f(k, x), None, False),
)

ROWS = [
    row
    for name, (ours, theirs, is_smooth) in _DRAWS.items()
    for row in beside_jax(
        f"`random.{name}`",
        partial(ours, getattr(jo.random, name)),
        f"random.{name}",
        partial(theirs or ours, getattr(jax.random, name)),
        lambda n: [_KEY, near_one(n, n)],
        Mode.BOTH if is_smooth else Mode.FORWARD,
        sides=SLOW_SIDES if name in ("truncated_normal", "gamma", "binomial", "poisson") else SIDES,
    )
]
