"""Adding many floats into few rows, with the rounding errors of a tree.

A scatter adds one term at a time, so that in float32 a million tenths come out 1% too large. Here
`targets` holds the row of each update, or -1 for one that is dropped.
"""

import math
from typing import TypeAlias

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.compat import max_dim
from jaxops.ops.common.hashing import mixed

RUN = 32  # terms in a partial sum
FEW = 448  # terms, whose sum drifts too little to matter

# The targets of the updates that are added in turn, the rows of the partial sums, and those sums.
PartialSums: TypeAlias = tuple[Array, Array, Array]


def may_drift(x: Array, indices: Array) -> bool:
    is_few = type(indices.size) is int and indices.size <= FEW
    return jnp.issubdtype(x.dtype, jnp.inexact) and not is_few


def add_in_runs(x: Array, targets: Array, updates: Array, axis: int) -> Array:
    return add_partial_sums(x, updates, partial_sums(x, targets, updates, axis), axis)


def add_partial_sums(x: Array, updates: Array, parts: PartialSums, axis: int) -> Array:
    targets, owners, sums = parts
    return _add(_add(x, targets, updates, axis), owners, sums, axis)


def no_partial_sums(x: Array, targets: Array, axis: int) -> PartialSums:
    """Leave every update to be added in turn."""
    room = max_dim(2 * targets.size // RUN, 0) + 1  # JAX cannot tell a symbolic one's sign
    zeros = jnp.zeros_like(x, shape=(*x.shape[:axis], room, *x.shape[axis + 1 :]))
    return targets, jnp.full_like(targets, -1, np.int32, (room,)), zeros


def partial_sums(x: Array, targets: Array, updates: Array, axis: int) -> PartialSums:
    """Deal the updates of each crowded row out to partial sums, and then add those in a tree."""
    targets = lax.optimization_barrier(targets)  # or XLA would take seconds to fold constants
    counts = count(targets, x.shape[axis])
    runs = jnp.where(counts > RUN, (counts - 1) // RUN + 1, 0)
    starts = lax.optimization_barrier(runs.cumsum(dtype=np.int32) - runs)  # constant for one row
    zeros = no_partial_sums(x, targets, axis)[2]
    room = zeros.shape[axis]

    own_runs, own_start = _read(runs, targets), _read(starts, targets)
    order = jnp.zeros((), np.uint32)
    for each, n in enumerate(targets.shape):  # axis by axis, since their product may be symbolic
        order = order * jnp.uint32(n) + lax.broadcasted_iota(np.uint32, targets.shape, each)
    run = lax.rem((mixed(order) >> 1).astype(np.int32), jnp.maximum(own_runs, 1))
    sums = _add(zeros, jnp.where(own_runs == 0, -1, own_start + run), updates, axis)

    owners = count(starts, room).cumsum(dtype=np.int32) - 1
    first = _read(starts, owners)
    parents = first + (lax.iota(np.int32, room) - first) // RUN
    most = targets.size if type(targets.size) is int else 2**31
    for _ in range(math.ceil(math.log(most, RUN)) - 2):
        sums = _add(zeros, parents, sums, axis)
    return jnp.where(own_runs == 0, targets, -1), owners, sums


def count(targets: Array, rows: int) -> Array:
    return _add(jnp.zeros_like(targets, np.int32, (rows,)), targets, np.int32(1), 0)


def _read(table: Array, targets: Array) -> Array:
    return table.at[targets].get(mode="fill", fill_value=0, wrap_negative_indices=False)


def _add(x: Array, targets: Array, updates: Array | np.int32, axis: int) -> Array:
    rows = x.at[(slice(None),) * axis + (targets,)]
    return rows.add(updates, mode="drop", wrap_negative_indices=False)
