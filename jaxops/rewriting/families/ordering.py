"""Sorting, and picking the largest."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.ops.reduce.selection import REPEAT_UP_TO, SHORT_ROW, top_k
from jaxops.ops.reduce.sorting import argsort
from jaxops.rewriting.sites import LARGE, NO_GAIN, Rewrite, Site, Verdict
from jaxops.rewriting.table import rewrites


@rewrites("sort")
def _sorting(site: Site, *, dimension: int, is_stable: bool, num_keys: int) -> Verdict:
    keys, *carried = site.types
    if num_keys > 1:
        return "it has several keys"
    if carried and not is_stable:
        return "it is not stable, so ties might change places"
    if keys.dtype.itemsize > 4 or keys.size < LARGE or not (carried or site.is_on_floats):
        return NO_GAIN

    def by_argsort(keys: Array, *carried: Array) -> list[Array]:
        # To XLA's comparison, and so to its sort, a subnormal number is zero.
        order = argsort(jnp.where(keys == 0, jnp.zeros_like(keys), keys), dimension)
        return [
            jnp.take_along_axis(x, order, dimension, mode="promise_in_bounds")
            for x in (keys, *carried)
        ]

    return Rewrite("argsort", by_argsort)


@rewrites("top_k")
def _largest(site: Site, *, k: int, axis: int, **_: Any) -> Verdict:
    (x,) = site.types
    is_few_of_few = k <= REPEAT_UP_TO and x.shape[axis] <= SHORT_ROW
    if x.dtype != np.float32 or x.size < LARGE or not is_few_of_few:
        return NO_GAIN

    def by_top_k(x: Array) -> list[Array]:
        return [jnp.moveaxis(y, -1, axis) for y in top_k(jnp.moveaxis(x, axis, -1), k)]

    def has_one_order(x: Array) -> Array:
        """XLA goes by the bits, which part the two zeros, the NaNs and the subnormal numbers."""
        return ((abs(x) > 0) | (lax.bitcast_convert_type(x, np.int32) == 0)).all()

    return Rewrite("top_k", by_top_k, applies=has_one_order)
