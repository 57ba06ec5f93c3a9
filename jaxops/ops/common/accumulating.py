"""Adding many floats into few rows, with the rounding errors of a tree.

A scatter adds one term at a time, so that in float32 a million tenths come out 1% too large. Here
`targets` holds the row of each update, or -1 for one that is dropped.
"""

import math
from typing import TypeAlias

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.ops.common.hashing import mixed

RUN = 32  # terms in a partial sum
SAMPLED = 32  # one target in so many is looked at; to count all would double a scatter's time
MOST_SEEN = 14  # times in that sample: a row of 100 terms stays below, and one of 1,000 does not

# The targets of the updates that are added in turn, the rows of the partial sums, and those sums.
Parts: TypeAlias = tuple[Array, Array, Array]


def may_drift(x: Array, indices: Array) -> bool:
    is_few = type(indices.size) is int and indices.size <= SAMPLED * MOST_SEEN
    return jnp.issubdtype(x.dtype, jnp.inexact) and not is_few


def sample(indices: Array) -> Array:
    """Pick one from each stretch, at a place that no regular pattern follows."""
    stretch = lax.iota(np.uint32, indices.size // SAMPLED)
    places = stretch * SAMPLED + mixed(stretch) % SAMPLED
    return indices.ravel().at[places].get(mode="promise_in_bounds", wrap_negative_indices=False)


def are_spread(sampled: Array, rows: int) -> Array:
    """Say whether no row comes up often. The rows of a large table share their counters."""
    counters = min(rows, sampled.size)
    return _counts(lax.rem(sampled, sampled.dtype.type(counters)), counters).max() <= MOST_SEEN


def add_in_runs(x: Array, targets: Array, updates: Array, axis: int) -> Array:
    return add_parted(x, updates, parted(x, targets, updates, axis), axis)


def add_parted(x: Array, updates: Array, parts: Parts, axis: int) -> Array:
    targets, owners, sums = parts
    return _add(_add(x, targets, updates, axis), owners, sums, axis)


def unparted(x: Array, targets: Array, axis: int) -> Parts:
    """Return parts that hold no partial sum."""
    room = 2 * targets.size // RUN + 1
    zeros = jnp.zeros_like(x, shape=(*x.shape[:axis], room, *x.shape[axis + 1 :]))
    return targets, jnp.full_like(targets, -1, np.int32, (room,)), zeros


def parted(x: Array, targets: Array, updates: Array, axis: int) -> Parts:
    """Deal the updates of each crowded row out to partial sums, and then add those in a tree."""
    targets = lax.optimization_barrier(targets)  # or XLA would take seconds to fold constants
    counts = _counts(targets, x.shape[axis])
    runs = jnp.where(counts > RUN, (counts - 1) // RUN + 1, 0)
    starts = lax.optimization_barrier(runs.cumsum(dtype=np.int32) - runs)  # constant for one row
    zeros = unparted(x, targets, axis)[2]
    room = zeros.shape[axis]

    own_runs, own_start = _read(runs, targets), _read(starts, targets)
    order = lax.iota(np.uint32, targets.size).reshape(targets.shape)
    run = lax.rem((mixed(order) >> 1).astype(np.int32), jnp.maximum(own_runs, 1))
    sums = _add(zeros, jnp.where(own_runs == 0, -1, own_start + run), updates, axis)

    owners = _counts(starts, room).cumsum(dtype=np.int32) - 1
    first = _read(starts, owners)
    parents = first + (lax.iota(np.int32, room) - first) // RUN
    most = targets.size if type(targets.size) is int else 2**31
    for _ in range(math.ceil(math.log(most, RUN)) - 2):
        sums = _add(zeros, parents, sums, axis)
    return jnp.where(own_runs == 0, targets, -1), owners, sums


def _counts(targets: Array, rows: int) -> Array:
    return _add(jnp.zeros_like(targets, np.int32, (rows,)), targets, np.int32(1), 0)


def _read(table: Array, targets: Array) -> Array:
    return table.at[targets].get(mode="fill", fill_value=0, wrap_negative_indices=False)


def _add(x: Array, targets: Array, updates: Array | np.int32, axis: int) -> Array:
    rows = x.at[(slice(None),) * axis + (targets,)]
    return rows.add(updates, mode="drop", wrap_negative_indices=False)
