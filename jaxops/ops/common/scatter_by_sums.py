"""Adding many updates into a small table as one sum, for a device with arithmetic to spare."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.implementation import ACCELERATORS, Call, Implementation, Thresholds, never
from jaxops.core.samples import Sample, integers, normal
from jaxops.ops.common import accumulating, rows

_SIZES = Thresholds("0.10.2", most_comparisons=2**27)


def _is_small_and_crowded(call: Call) -> bool:
    fits = call.x.size * call.indices.size <= _SIZES.most_comparisons
    return fits and accumulating.may_drift(call.x, call.indices)


by_sums = Implementation(
    "by_sums",
    "Gives each row of a small table the sum of the updates that name it, in one kernel.",
    platforms=ACCELERATORS,
    is_faster=_is_small_and_crowded,
    thresholds=_SIZES,
    beats_jax=never,
    samples=[Sample("gather", normal(64, 16), integers(n, 4, below=64)) for n in (16, 256)],
)


@rows.add.implement(by_sums)
def _add(
    x: Array, indices: Array, updates: Array, out_of_range: str, axis: int, is_zeros: bool
) -> Array:
    before, (size, *after) = x.shape[:axis], x.shape[axis:]
    terms = jnp.broadcast_to(updates, (*before, *indices.shape, *after))
    terms = terms.reshape(*before, indices.size, 1, *after)
    lands = rows.landing(indices, size, out_of_range).reshape(-1, 1) == lax.iota(np.int32, size)
    return x + jnp.where(lands.reshape(*lands.shape, *[1] * len(after)), terms, 0).sum(axis)
