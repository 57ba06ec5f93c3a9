"""Finding, by trial, the axes along which a case can grow."""

import functools
import itertools

import jax
import numpy as np

from tests.sweep.comparing import OF_MATRICES


def tiled(arrays, groups, times):
    """Repeat the arrays along the groups' axes. A group is a set of `(array number, axis)`."""
    leaves, structure = jax.tree.flatten(arrays)
    chosen = set().union(*groups)
    return jax.tree.unflatten(
        structure,
        [
            np.tile(x, [times if (i, axis) in chosen else 1 for axis in range(np.ndim(x))])
            for i, x in enumerate(leaves)
        ],
    )


def _can_grow(function, arrays, group):
    try:
        for times in 2, 5:  # concrete values are checked, and nothing compiles
            jax.eval_shape(lambda times=times: function(tiled(arrays, [group], times)))
    except (TypeError, ValueError):
        return False
    return True


@functools.cache
def free_axes(case):
    """Return groups of axes that can grow together: those of the first array, and of indices."""
    function, arrays = case.split()
    leaves = jax.tree.leaves(arrays)
    main = jax.tree.leaves([arrays.get(name) for name in case.op.arrays])[:1]
    lengths = {(i, axis): n for i, x in enumerate(leaves) for axis, n in enumerate(np.shape(x))}
    if case.op in OF_MATRICES:  # a tiled matrix is singular
        lengths = {(i, axis): n for (i, axis), n in lengths.items() if axis < leaves[i].ndim - 2}
    groups = []
    for (i, axis), n in list(lengths.items()):
        if n < 2 or (i, axis) not in lengths or not leaves[i].size:
            continue
        if leaves[i] is not main[0] and leaves[i].dtype.kind != "i":
            continue
        alike = [place for place, size in lengths.items() if size == n and place[0] != i]
        for count in range(min(len(alike), 2) + 1):
            trials = ({(i, axis), *others} for others in itertools.combinations(alike, count))
            if group := next((g for g in trials if _can_grow(function, arrays, g)), 0):
                groups.append(group)
                lengths = {place: size for place, size in lengths.items() if place not in group}
                break
    return groups


def grown(case, size):
    """Return the case's arrays, grown until one, or a result, has `size` elements."""
    (function, arrays), groups = case.split(), free_axes(case)

    def largest(times):
        given = tiled(arrays, groups, times)
        return max(x.size for x in jax.tree.leaves((given, jax.eval_shape(function, given))))

    times = 1
    while groups and (reached := largest(times)) < size:
        times = max(times + 1, int(times * (size / reached) ** (1 / len(groups))))
    return tiled(arrays, groups, times)
