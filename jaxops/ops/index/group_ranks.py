"""Counting items by group."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.ops.common import rows


def ranks_in_group(ids: Array, num_groups: int) -> Array:
    """Return how many earlier items share each item's id."""
    if not ids.size:
        return ids
    ids = ids.clip(0, num_groups - 1)
    return lax.platform_dependent(
        ids,
        cpu=lambda ids: _by_counting(ids, num_groups),
        default=lambda ids: by_sorting(ids, num_groups),
    )


def _by_counting(ids: Array, num_groups: int) -> Array:
    """One pass with a counter for each group: linear, and quicker than XLA's CPU sort."""

    def next_rank(counts: Array, group: Array) -> tuple[Array, Array]:
        counts = counts.at[group].add(1, mode="promise_in_bounds")
        return counts, counts.at[group].get(mode="promise_in_bounds") - 1

    return lax.scan(next_rank, jnp.zeros_like(ids, shape=num_groups), ids)[1]


def by_sorting(ids: Array, num_groups: int) -> Array:
    sizes = rows.total(jnp.ones((), np.int32), ids, (num_groups,), "clip")
    place = jnp.empty_like(ids).at[jnp.argsort(ids)].set(lax.iota(ids.dtype, ids.size))
    return place - (sizes.cumsum(dtype=ids.dtype) - sizes)[ids]
