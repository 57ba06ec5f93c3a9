"""Running sums and linear recurrences along an axis."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.ops.kernels.platforms import by_platform

# A CPU loop over the axis pays off where each step has this many contiguous elements to work on.
WIDE_FROM = 32
LONGEST_LOOP = 2**15  # beyond this, rounding errors grow past those of a tree of sums
BLOCK = 8


def shifted(x: Array, fill: float, axis: int, reverse: bool) -> Array:
    """Move each element one place in the direction of travel."""
    margins = [(0, 0, 0)] * x.ndim
    margins[axis] = (-1, 1, 0) if reverse else (1, -1, 0)
    return lax.pad(x, np.array(fill, x.dtype), margins)


def sums(x: Array, axis: int, exclusive: bool, reverse: bool) -> Array:
    def by_tree() -> Array:
        return lax.cumsum(shifted(x, 0, axis, reverse) if exclusive else x, axis, reverse)

    if not _suits_a_loop(x, axis):
        return by_tree()
    return by_platform(
        x, one_cpu=lambda: _sums_by_blocks(x, axis, exclusive, reverse), default=by_tree
    )


def _sums_by_blocks(x: Array, axis: int, exclusive: bool, reverse: bool) -> Array:
    """Loop over the totals of short blocks, then add each block's own rows in one pass."""
    n, width = x.shape[axis], math.prod(x.shape[axis + 1 :])
    blocks = jnp.pad(x.reshape(-1, n, width), [(0, 0), (0, -n % BLOCK), (0, 0)])
    blocks = blocks.reshape(len(blocks), -1, BLOCK, width)
    totals = blocks.sum(2, x.dtype).swapaxes(0, 1)
    _, before = lax.scan(
        lambda so_far, total: (so_far + total, so_far),
        jnp.zeros_like(totals[0]),
        totals,
        reverse=reverse,
    )
    y, counts = before.swapaxes(0, 1)[:, :, None], np.tri(BLOCK, k=-exclusive, dtype=bool)
    for i in range(BLOCK):  # selecting, since a triangular matrix would multiply infinity by 0
        y = y + jnp.where((counts.T if reverse else counts)[:, i, None], blocks[:, :, i, None], 0)
    return lax.collapse(y, 1, 3)[:, :n].reshape(x.shape)


def products(x: Array, axis: int, reverse: bool) -> Array:
    return _scan(jnp.multiply, x, jnp.ones_like, axis, reverse)


def recurrence(a: Array, b: Array, axis: int, reverse: bool) -> Array:
    """Return `s`, where `s[i] = a[i] * s[i - 1] + b[i]`. The first `a` must be finite."""

    def compose(f: tuple[Array, Array], then: tuple[Array, Array]) -> tuple[Array, Array]:
        return f[0] * then[0], f[1] * then[0] + then[1]

    return _scan(compose, (a, b), jnp.zeros_like, axis, reverse)[1]


def _scan(combine: Callable[..., Any], xs: Any, start: Any, axis: int, reverse: bool) -> Any:
    def by_tree() -> Any:
        return lax.associative_scan(combine, xs, reverse, axis)

    def by_loop() -> Any:
        rows = jax.tree.map(lambda x: jnp.moveaxis(x, axis, 0), xs)
        first = jax.tree.map(lambda x: start(x[0]), rows)
        _, ys = lax.scan(
            lambda so_far, row: (combine(so_far, row),) * 2, first, rows, reverse=reverse
        )
        return jax.tree.map(lambda y: jnp.moveaxis(y, 0, axis), ys)

    x = jax.tree.leaves(xs)[0]
    # Unlike a sum, a product gains enough from the loop to pay for a transpose.
    if not _suits_a_loop(jax.eval_shape(lambda x: jnp.moveaxis(x, axis, 0), x), 0):
        return by_tree()
    return by_platform(x, one_cpu=by_loop, default=by_tree)


def _suits_a_loop(x: Array, axis: int) -> bool:
    if type(x.size) is not int or not x.size:
        return False
    return math.prod(x.shape[axis + 1 :]) >= WIDE_FROM and BLOCK < x.shape[axis] <= LONGEST_LOOP
