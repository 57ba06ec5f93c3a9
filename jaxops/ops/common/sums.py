"""Several sums over the same axes, in one pass on a CPU."""

from collections.abc import Sequence

import numpy as np
from jax import Array, lax

from jaxops.ops.common.fusion import LARGE_FROM, by_platform

MOST_SLABS = 8  # XLA unrolls a reduction this short, and vectorises along the other axes


def sums(terms: Sequence[Array], axes: tuple[int, ...]) -> list[Array]:
    """Sum each of the terms, which have one shape, and keep the axes."""

    def plain() -> list[Array]:
        return [term.sum(axes, keepdims=True) for term in terms]

    shape = terms[0].shape
    if type(terms[0].size) is not int or terms[0].size < LARGE_FROM or len(shape) - 1 in axes:
        return plain()
    cuts = [(n, -axis) for axis in axes for n in range(2, MOST_SLABS + 1) if shape[axis] % n == 0]
    if not cuts:
        return plain()
    slabs, axis = max(cuts)[0], -max(cuts)[1]

    def by_slabs() -> list[Array]:
        """A plain sum first writes out a term that has a slice or a broadcast in it."""
        cut = [term.reshape(*shape[:axis], slabs, -1, *shape[axis + 1 :]) for term in terms]
        zeros = [np.zeros((), term.dtype) for term in terms]
        parts = lax.reduce(cut, zeros, lambda a, b: list(map(lax.add, a, b)), (axis,))
        return [part.sum(axes, keepdims=True) for part in parts]

    return by_platform(terms[0], one_cpu=by_slabs, default=plain)
