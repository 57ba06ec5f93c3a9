"""Running sums and linear recurrences along an axis."""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.dispatcher import dispatched
from jaxops.core.implementation import Call, Implementation, Thresholds, always, never
from jaxops.core.samples import Sample, normal
from jaxops.ops.common.fast_path import with_fast_path
from jaxops.ops.common.fusion import materialize_if_large
from jaxops.ops.common.overflow import with_headroom
from jaxops.ops.common.pad_and_crop import padded

# `narrowest` counts the elements in each step along the axis.
_BLOCKS = Thresholds("0.10.2", "0.12.2", narrowest=32, block=8, fewest_to_rewrite=2**15)
_LOOPS = Thresholds("0.10.2", "0.12.2", narrowest=32, shortest=9, longest=2**15)


def shifted(x: Array, fill: float, axis: int, reverse: bool) -> Array:
    """Move each element one place in the direction of travel."""
    step = (-1, 1) if reverse else (1, -1)
    return padded(x, [step if each == axis else (0, 0) for each in range(x.ndim)], fill)


def sums(x: Array, axis: int, exclusive: bool, reverse: bool) -> Array:
    quickly = partial(_sums, x, axis, exclusive, reverse)
    if not jnp.issubdtype(x.dtype, jnp.inexact):
        return quickly()

    def carefully() -> Array:
        by_tree = partial(_sums.plain, axis=axis, exclusive=exclusive, reverse=reverse)
        # Without the barrier, XLA would take seconds to fold the tree of a constant cotangent.
        return with_headroom(by_tree, lax.optimization_barrier(x))

    return with_fast_path(x, lambda: jnp.isfinite(abs(x).sum()), quickly, carefully)


@dispatched("cumsum")
def _sums(x: Array, axis: int, exclusive: bool, reverse: bool) -> Array:
    return lax.cumsum(shifted(x, 0, axis, reverse) if exclusive else x, axis, reverse)


def _has_wide_steps(call: Call) -> bool:
    length, *after = call.x.shape[call.axis :]
    return length > _BLOCKS.block and math.prod(after) >= _BLOCKS.narrowest


blocked = Implementation(
    "blocked",
    "Sums short blocks of wide rows, and then the blocks' totals.",
    is_faster=_has_wide_steps,
    thresholds=_BLOCKS,
    beats_jax=lambda call: call.x.size >= _BLOCKS.fewest_to_rewrite,
    samples=[
        Sample("cumsum", normal(4, 500, 64), 1, exclusive=True),
        Sample("cumsum", normal(64, 500, 2), 1, reverse=True),
    ],
)


@_sums.implement(blocked)
def _by_blocks(x: Array, axis: int, exclusive: bool, reverse: bool) -> Array:
    rows = x.reshape(-1, x.shape[axis], math.prod(x.shape[axis + 1 :]))
    return _sums_by_blocks(rows, exclusive, reverse).reshape(x.shape)


def _sums_by_blocks(x: Array, exclusive: bool, reverse: bool) -> Array:
    """Along axis 1 of 3: the running sums of short blocks' totals, plus each block's own rows.

    Recursing keeps the rounding errors to those of a tree, where a loop's would grow with the axis.
    """
    batch, n, width = x.shape
    size = min(n, _BLOCKS.block)
    blocks = jnp.pad(x, [(0, 0), (0, -n % size), (0, 0)]).reshape(batch, -1, size, width)
    y = jnp.zeros_like(x, shape=())
    if n > size:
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


def _itself(first: Any, *_: Any) -> Any:
    return first


@dispatched("cumprod det prod scatter_div scatter_mul segment_prod")
def scan(
    combine: Callable[..., Any],
    xs: Any,
    axis: int,
    reverse: bool,
    enter: Callable[..., Any] = _itself,
    leave: Callable[..., Any] = _itself,
) -> Any:
    """Scan over `enter(xs)` with an associative function, and return `leave(so_far, xs)`."""
    if type(jax.tree.leaves(xs)[0].shape[axis]) is not int:  # a tree needs to know the length
        return _by_loop(combine, xs, axis, reverse, enter, leave)
    order = slice(None, None, -1 if reverse else 1)
    ys = _by_tree(combine, jax.tree.map(lambda x: jnp.moveaxis(x, axis, 0)[order], enter(xs)))
    return leave(jax.tree.map(lambda y: jnp.moveaxis(y[order], 0, axis), ys), xs)


def _by_tree(combine: Callable[..., Any], xs: Any) -> Any:
    """`lax.associative_scan` interleaves by adding, and so loses the sign of a zero divisor."""

    def every_other(xs: Any, start: int, stop: int | None = None) -> Any:
        return jax.tree.map(lambda x: x[start:stop:2], xs)

    def interleaved(x: Array, odd: Array, even: Array) -> Array:
        pairs = lax.collapse(jnp.stack([odd[: len(even)], even], 1), 0, 2)
        return jnp.concatenate([x[:1], pairs, odd[len(even) :]])

    if (n := len(jax.tree.leaves(xs)[0])) < 2:
        return xs
    odd = _by_tree(combine, combine(every_other(xs, 0, -1), every_other(xs, 1)))
    even = combine(jax.tree.map(lambda y: y[: (n - 1) // 2], odd), every_other(xs, 2))
    return jax.tree.map(interleaved, xs, odd, even)


@dispatched("cumprod")
def _quickest_scan(combine: Callable[..., Any], xs: Any, axis: int, reverse: bool) -> Any:
    """The same, for the usual path, which is worth the time that a tree takes to compile."""
    if type(jax.tree.leaves(xs)[0].shape[axis]) is not int:
        return _by_loop(combine, xs, axis, reverse)
    return lax.associative_scan(combine, xs, reverse, axis)


def _has_few_wide_steps(call: Call) -> bool:
    x = jax.tree.leaves(call.xs)[0]
    length = x.shape[call.axis]
    return _LOOPS.shortest <= length <= _LOOPS.longest and x.size // length >= _LOOPS.narrowest


loop = Implementation(
    "loop",
    "Finds running products in a loop, which compiles far sooner than a tree and stores less.",
    is_faster=_has_few_wide_steps,
    thresholds=_LOOPS,
    beats_jax=never,
    samples=[
        Sample("cumprod", normal(512, 9, mean=1, std=0.02), 1),
        Sample("cumprod", normal(2, 8192, mean=1, std=0.02), 0, reverse=True),
    ],
)


@scan.implement(loop, is_faster=always, needs_whole_arrays=False)
@_quickest_scan.implement(loop)
def _by_loop(
    combine: Callable[..., Any],
    xs: Any,
    axis: int,
    reverse: bool,
    enter: Callable[..., Any] = _itself,
    leave: Callable[..., Any] = _itself,
) -> Any:
    def step(state: Any, row: Any) -> Any:
        (has_started, so_far), item = state, enter(row)
        so_far = jax.tree.map(partial(jnp.where, has_started), combine(so_far, item), item)
        return (True, so_far), leave(so_far, row)

    rows = jax.tree.map(lambda x: jnp.moveaxis(x, axis, 0), xs)
    unused = enter(jax.tree.map(lambda x: jnp.ones_like(x, shape=x.shape[1:]), rows))
    _, ys = lax.scan(step, (False, unused), rows, reverse=reverse)
    return jax.tree.map(lambda y: jnp.moveaxis(y, 0, axis), ys)
