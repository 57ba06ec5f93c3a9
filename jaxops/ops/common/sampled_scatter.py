"""Adding updates in turn, as XLA's scatter does, once a sample shows that no row gets many."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.implementation import Implementation, Thresholds, never
from jaxops.core.samples import Sample, integers, normal
from jaxops.ops.common import accumulating, rows
from jaxops.ops.common.batching import in_every_example
from jaxops.ops.common.hashing import mixed

_SIZES = Thresholds(
    "0.10.2",
    "0.12.2",
    one_in=32,  # to count all the indices would double a scatter's time
    most_seen=14,  # in that sample: a row of 100 terms stays below, and one of 1,000 does not
    large_table=4,  # times its updates, a copy of which is then the smaller cost
    small_table=8,  # updates for each row, from which a copy of the table costs little
    many_scalars=2**15,
)
sampled = Implementation(
    "sampled",
    "Samples the indices, and adds in turn, not in a tree, if no row comes up often.",
    supports=lambda call: call.indices.size >= _SIZES.one_in or "there are too few to sample",
    is_faster=lambda call: accumulating.may_drift(call.x, call.indices),
    thresholds=_SIZES,
    beats_jax=never,
    samples=[
        Sample("segment_sum", normal(256, 16), integers(256, below=64), 64),
        Sample("segment_sum", normal(2**15), integers(2**15, below=2048), 2048),
        Sample("scatter_add", normal(1024, 16), integers(2048, below=1024), normal(2048, 16)),
        Sample("gather", normal(8192, 16), integers(1024, below=8192)),
        Sample("gather", normal(8192, 16), integers(1024, below=2)),
    ],
)


@rows.add.implement(sampled)
def _add(
    x: Array, indices: Array, updates: Array, out_of_range: str, axis: int, is_zeros: bool
) -> Array:
    """Branch at the place where that copies least."""
    size = x.shape[axis]
    targets = partial(rows.landing, indices, size, out_of_range)
    in_turn = partial(rows.in_turn, "add", x, indices, out_of_range=out_of_range, axis=axis)

    def choose(if_spread: Callable[[], Any], if_crowded: Callable[[], Any]) -> Any:
        seen = rows.landing(_sample(indices), size, out_of_range)
        return lax.cond(in_every_example(_are_spread(seen, size)), if_spread, if_crowded)

    def in_runs() -> Array:
        return accumulating.add_in_runs(x, targets(), updates, axis)

    if is_zeros and axis == 0 and x.size > _SIZES.large_table * updates.size:
        terms = jnp.broadcast_to(updates, indices.shape + x.shape[1:])
        # Outside the branch, XLA adds these few rows into the table's other gradients in place.
        return in_turn(choose(lambda: terms, lambda: _merged(terms, targets(), size)))
    is_small = _SIZES.small_table * size <= indices.size
    if is_small and x.ndim == 1 and indices.size >= _SIZES.many_scalars:
        usual = in_turn(updates)  # ahead of the branch, to run beside a mean's other scatter
        return choose(lambda: usual, in_runs)
    if is_zeros or is_small:
        return choose(lambda: in_turn(updates), in_runs)
    # JAX 0.10 copies an array on its way through a branch, unless it is zeros.
    parts = choose(
        lambda: accumulating.no_partial_sums(x, targets(), axis),
        lambda: accumulating.partial_sums(x, targets(), updates, axis),
    )
    return accumulating.add_partial_sums(x, updates, parts, axis)


def _sample(indices: Array) -> Array:
    """Pick one from each stretch, at a place that no regular pattern follows."""
    stretch = lax.iota(np.uint32, indices.size // _SIZES.one_in)
    places = stretch * _SIZES.one_in + mixed(stretch) % _SIZES.one_in
    return indices.ravel().at[places].get(mode="promise_in_bounds", wrap_negative_indices=False)


def _are_spread(seen: Array, size: int) -> Array:
    """Say whether no row comes up often. The rows of a large table share their counters."""
    counters = min(size, seen.size)
    counts = accumulating.count(lax.rem(seen, seen.dtype.type(counters)), counters)
    return counts.max() <= _SIZES.most_seen


def _merged(updates: Array, targets: Array, size: int) -> Array:
    """Put each row's total in place of its last update, and zeros in place of the others."""
    order = lax.iota(np.int32, targets.size).reshape(targets.shape)
    last = rows.combine("max", jnp.zeros(size, np.int32), targets, order, "zero")
    slots = jnp.where(targets < 0, -1, rows.take(last, targets, "clip"))
    empty = jnp.zeros_like(updates, shape=(targets.size, *updates.shape[targets.ndim :]))
    return accumulating.add_in_runs(empty, slots, updates, 0).reshape(updates.shape)
