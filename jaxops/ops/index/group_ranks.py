"""Counting items by group."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.dispatcher import dispatched
from jaxops.core.implementation import Implementation
from jaxops.core.samples import Sample, integers, normal
from jaxops.ops.common import rows


def ranks_in_group(ids: Array, num_groups: int) -> Array:
    """Return how many earlier items share each item's id."""
    return _ranks(ids.clip(0, num_groups - 1), num_groups) if ids.size else ids


@dispatched("dynamic_partition")
def _ranks(ids: Array, num_groups: int) -> Array:
    sizes = rows.total(jnp.ones((), np.int32), ids, (num_groups,), "clip")
    place = jnp.empty_like(ids).at[jnp.argsort(ids)].set(lax.iota(ids.dtype, ids.size))
    return place - (sizes.cumsum(dtype=ids.dtype) - sizes)[ids]


counting = Implementation(
    "counting",
    "Ranks the items in one pass, with a counter for each group, in place of a sort.",
    needs_whole_arrays=False,
    samples=[Sample("dynamic_partition", normal(4096, 4), integers(4096, below=4), 4, size=2048)],
)


@_ranks.implement(counting)
def _by_counting(ids: Array, num_groups: int) -> Array:
    def next_rank(counts: Array, group: Array) -> tuple[Array, Array]:
        counts = counts.at[group].add(1, mode="promise_in_bounds")
        return counts, counts.at[group].get(mode="promise_in_bounds") - 1

    return lax.scan(next_rank, jnp.zeros_like(ids, shape=num_groups), ids)[1]
