"""Running sums and linear recurrences along an axis."""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.ops.common.fusion import by_platform, materialize_if_large, with_fast_path
from jaxops.ops.common.overflow import with_headroom
from jaxops.ops.common.pad_and_crop import padded

# On a CPU, a loop or blocks along the axis pay off where each step has this many elements.
WIDE_FROM = 32
LONGEST_LOOP = 2**15
BLOCK = 8


def shifted(x: Array, fill: float, axis: int, reverse: bool) -> Array:
    """Move each element one place in the direction of travel."""
    step = (-1, 1) if reverse else (1, -1)
    return padded(x, [step if each == axis else (0, 0) for each in range(x.ndim)], fill)


def sums(x: Array, axis: int, exclusive: bool, reverse: bool) -> Array:
    def by_tree(x: Array) -> Array:
        return lax.cumsum(shifted(x, 0, axis, reverse) if exclusive else x, axis, reverse)

    def quickly() -> Array:
        if not is_wide(x, axis):
            return by_tree(x)
        rows = x.reshape(-1, x.shape[axis], math.prod(x.shape[axis + 1 :]))
        return _sums_by_blocks(rows, exclusive, reverse).reshape(x.shape)

    if not jnp.issubdtype(x.dtype, jnp.inexact):
        return by_platform(x, one_cpu=quickly, default=lambda: by_tree(x))

    def carefully() -> Array:
        # Without the barrier, XLA would take seconds to fold the tree of a constant cotangent.
        return with_headroom(by_tree, lax.optimization_barrier(x))

    return with_fast_path(x, lambda: jnp.isfinite(abs(x).sum()), quickly, carefully)


def _sums_by_blocks(x: Array, exclusive: bool, reverse: bool) -> Array:
    """Along axis 1 of 3: the running sums of short blocks' totals, plus each block's own rows.

    Recursing keeps the rounding errors to those of a tree, where a loop's would grow with the axis.
    """
    batch, n, width = x.shape
    size = min(n, BLOCK)
    blocks = jnp.pad(x, [(0, 0), (0, -n % size), (0, 0)]).reshape(batch, -1, size, width)
    y = jnp.zeros_like(x, shape=())
    if n > BLOCK:
        totals = reduce(jnp.add, jnp.unstack(blocks, axis=2))
        y = materialize_if_large(lambda: _sums_by_blocks(totals, True, reverse), x)[:, :, None]
    counts = np.tri(size, k=-exclusive, dtype=bool)
    for i in range(size):  # selecting, since a triangular matrix would multiply infinity by 0
        y = y + jnp.where((counts.T if reverse else counts)[:, i, None], blocks[:, :, i, None], 0)
    return lax.collapse(y, 1, 3)[:, :n]


def products(x: Array, axis: int, reverse: bool) -> Array:
    return _quickest_scan(jnp.multiply, x, axis, reverse)


def recurrence(a: Array, b: Array, axis: int, reverse: bool) -> Array:
    """Return `s`, where `s[i] = a[i] * s[i - 1] + b[i]`, starting from the first `b`."""

    def compose(f: tuple[Array, Array], then: tuple[Array, Array]) -> tuple[Array, Array]:
        return f[0] * then[0], f[1] * then[0] + then[1]

    return _quickest_scan(compose, (a, b), axis, reverse)[1]


def scan(
    combine: Callable[..., Any],
    xs: Any,
    axis: int,
    reverse: bool,
    enter: Callable[..., Any] = lambda row: row,
    leave: Callable[..., Any] = lambda so_far, row: so_far,
) -> Any:
    """Scan over `enter(xs)` with an associative function, and return `leave(so_far, xs)`.

    A CPU loops, which compiles far sooner than a tree and stores only what `leave` returns.
    """

    def by_loop() -> Any:
        return _by_loop(combine, xs, axis, reverse, enter, leave)

    if type(jax.tree.leaves(xs)[0].shape[axis]) is not int:
        return by_loop()
    return lax.platform_dependent(
        cpu=by_loop,
        default=lambda: leave(lax.associative_scan(combine, enter(xs), reverse, axis), xs),
    )


def _quickest_scan(combine: Callable[..., Any], xs: Any, axis: int, reverse: bool) -> Any:
    def by_tree() -> Any:
        return lax.associative_scan(combine, xs, reverse, axis)

    x = jax.tree.leaves(xs)[0]
    if type(x.shape[axis]) is not int:
        return _by_loop(combine, xs, axis, reverse)
    # Unlike a sum, a product gains enough from the loop to pay for a transpose.
    rows = jax.eval_shape(lambda x: jnp.moveaxis(x, axis, 0), x)
    if not is_wide(rows, 0) or x.shape[axis] > LONGEST_LOOP:
        return by_tree()
    return by_platform(x, one_cpu=lambda: _by_loop(combine, xs, axis, reverse), default=by_tree)


def _by_loop(
    combine: Callable[..., Any],
    xs: Any,
    axis: int,
    reverse: bool,
    enter: Callable[..., Any] = lambda row: row,
    leave: Callable[..., Any] = lambda so_far, row: so_far,
) -> Any:
    def step(state: Any, row: Any) -> Any:
        (has_started, so_far), item = state, enter(row)
        so_far = jax.tree.map(partial(jnp.where, has_started), combine(so_far, item), item)
        return (True, so_far), leave(so_far, row)

    rows = jax.tree.map(lambda x: jnp.moveaxis(x, axis, 0), xs)
    unused = enter(jax.tree.map(lambda x: jnp.ones_like(x, shape=x.shape[1:]), rows))
    _, ys = lax.scan(step, (False, unused), rows, reverse=reverse)
    return jax.tree.map(lambda y: jnp.moveaxis(y, 0, axis), ys)


def is_wide(x: Array, axis: int) -> bool:
    if type(x.size) is not int or not x.size:
        return False
    return math.prod(x.shape[axis + 1 :]) >= WIDE_FROM and x.shape[axis] > BLOCK
