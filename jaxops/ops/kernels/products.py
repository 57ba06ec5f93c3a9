"""Products of all factors, and of all but one, found without dividing, so that zeros do no harm.

Plain floats serve where no choice of factors leaves their range, and `Scaled` ones elsewhere.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.ops.kernels import rows, running, scaled
from jaxops.ops.kernels.platforms import in_every_example, unfused, with_shortcut
from jaxops.ops.kernels.scaled import Scaled

RADIX = 8  # factors in a block, whose loop is unrolled


def product(x: Array, axes: tuple[int, ...]) -> Array:
    """Multiply along `axes`, which are sorted and dropped."""

    def by_blocks() -> Array:
        y = _merged(x, axes)
        while y.shape[axes[0]] > 1:
            y = _product_of(_members(y, axes[0]), axes[0])
        return y.squeeze(axes[0])

    def with_exponents() -> Array:
        one = Scaled(np.ones((), x.dtype), np.ones((), x.dtype), np.int32(0))
        return scaled.value(lax.reduce(scaled.split(x), one, scaled.multiply, axes))

    if not axes or x.size == 0:
        return x.prod(axes)
    return with_shortcut(x, lambda: _stays_in_range(x, axes), by_blocks, with_exponents)


def others(x: Array, axes: tuple[int, ...], scale: Array) -> Array:
    """Return `scale` times the product of the other elements along `axes`, for each element."""
    if not axes or x.size == 0:
        return jnp.broadcast_to(scale, x.shape)
    axis, together = axes[0], range(axes[0], axes[0] + len(axes))
    factors, scale = _merged(x, axes), _merged(scale, axes)

    def with_exponents() -> Array:
        before, after = (earlier(factors, axis, reverse) for reverse in (False, True))
        return scaled.times(scale, scaled.multiply(before, after))

    merged = with_shortcut(
        x,
        lambda: _stays_in_range(x, axes),
        lambda: _others_along(factors, axis) * scale,
        with_exponents,
    )
    return jnp.moveaxis(merged.reshape(jnp.moveaxis(x, axes, together).shape), together, axes)


def earlier(x: Array, axis: int, reverse: bool) -> Scaled:
    """Return the product of the elements that come before each."""
    factors = scaled.split(running.shifted(x, 1, axis, reverse))
    return running.scan(scaled.multiply, factors, axis, reverse)


def _stays_in_range(x: Array, axes: tuple[int, ...]) -> Array:
    return scaled.span(x, axes) < -jnp.finfo(x.dtype).minexp


def _merged(x: Array, axes: tuple[int, ...]) -> Array:
    end = axes[0] + len(axes)
    return lax.collapse(jnp.moveaxis(x, axes, range(axes[0], end)), axes[0], end)


def _members(x: Array, axis: int) -> list[Array]:
    """Cut `axis` into equal parts, each behind a new axis. A block has an element of each."""
    n = x.shape[axis]
    radix = min(n, RADIX)
    margins = [(0, -n % radix * (each == axis), 0) for each in range(x.ndim)]
    x = lax.pad(x, np.ones((), x.dtype), margins)
    x = x.reshape(*x.shape[:axis], radix, -(-n // radix), *x.shape[axis + 1 :])
    return [lax.index_in_dim(x, i, axis) for i in range(radix)]


def _product_of(members: list[Array], axis: int) -> Array:
    return functools.reduce(jnp.multiply, members).squeeze(axis)


def _others_along(x: Array, axis: int) -> Array:
    """Multiply the others in an element's block by the other blocks' products, recursively."""
    if x.shape[axis] == 1:
        return jnp.ones_like(x)
    members = _members(x, axis)
    outside = jnp.expand_dims(_others_along(_product_of(members, axis), axis), axis)

    def by_block() -> Array:
        place = np.arange(len(members)).reshape(-1, *[1] * (x.ndim - axis))
        inside = (jnp.where(place == i, 1, member) for i, member in enumerate(members))
        return functools.reduce(jnp.multiply, inside) * outside

    result = lax.collapse(unfused(by_block, x), axis, axis + 2)
    return lax.slice_in_dim(result, 0, x.shape[axis], axis=axis)


def in_segments(factors: Array, segments: Array, num_segments: Any) -> tuple[Scaled, Scaled]:
    """Return each segment's product, and for each row that of the others in its segment.

    `segments` has the leading shape of `factors`, and -1 is no segment.
    """
    shape, row = factors.shape, factors.shape[segments.ndim :]
    factors, segments = factors.reshape(segments.size, *row), segments.ravel()
    factors = jnp.where(jnp.expand_dims(segments < 0, range(1, factors.ndim)), 1, factors)

    def alone() -> tuple[Scaled, Scaled]:
        ones = jnp.ones_like(factors, shape=(num_segments, *row))
        totals = rows.combine("set", ones, segments, factors, "zero")
        return scaled.split(totals), scaled.split(jnp.ones_like(factors))

    def by_sorting() -> tuple[Scaled, Scaled]:
        order = jnp.argsort(segments)
        ranked, runs = factors[order], jnp.expand_dims(segments[order], range(1, factors.ndim))
        before, after = (_earlier_in_run(ranked, runs, reverse) for reverse in (False, True))
        rest = scaled.multiply(before, after)
        one_of_each = rows.last_writes(runs.ravel(), num_segments, "zero")
        totals = jax.tree.map(
            lambda one, whole: rows.combine("set", one, one_of_each, whole, "zero"),
            scaled.split(jnp.ones_like(factors, shape=(num_segments, *row))),
            scaled.multiply(rest, scaled.split(ranked)),
        )
        return totals, jax.tree.map(lambda x: x.at[order].set(x, unique_indices=True), rest)

    if factors.size == 0:
        totals, rest = alone()
    else:
        sizes = rows.total(jnp.ones((), np.int32), segments, (num_segments,), "zero")
        totals, rest = lax.cond(in_every_example((sizes < 2).all()), alone, by_sorting)
    return totals, jax.tree.map(lambda x: x.reshape(shape), rest)


def _earlier_in_run(factors: Array, runs: Array, reverse: bool) -> Scaled:
    def join(left: tuple[Scaled, Array], right: tuple[Scaled, Array]) -> tuple[Scaled, Array]:
        goes_on = functools.partial(jnp.where, left[1] == right[1])
        return jax.tree.map(goes_on, scaled.multiply(left[0], right[0]), right[0]), right[1]

    follows = runs == running.shifted(runs, -1, 0, reverse)
    previous = jnp.where(follows, running.shifted(factors, 1, 0, reverse), 1)
    return running.scan(join, (scaled.split(previous), runs), 0, reverse)[0]
