"""Products of all factors but one, found without dividing, so that zeros do no harm."""

import functools
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.ops.kernels import rows
from jaxops.ops.kernels.platforms import unfused

RADIX = 8  # factors in a block, whose loop is unrolled


def product(x: Array, axes: tuple[int, ...]) -> Array:
    """Multiply along `axes`, which are sorted and dropped. XLA shares the blocks with `others`."""
    if not axes or not x.size:
        return x.prod(axes)
    x = _merged(x, axes)
    while x.shape[axes[0]] > 1:
        x = _product_of(_members(x, axes[0]), axes[0])
    return x.squeeze(axes[0])


def others(x: Array, axes: tuple[int, ...], scale: Array) -> Array:
    """Return `scale` times the product of the other elements along `axes`, for each element."""
    if not axes or not x.size:
        return jnp.broadcast_to(scale, x.shape)
    together = range(axes[0], axes[0] + len(axes))
    merged = _others_along(_merged(x, axes), axes[0], _merged(scale, axes))
    return jnp.moveaxis(merged.reshape(jnp.moveaxis(x, axes, together).shape), together, axes)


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


def _others_along(x: Array, axis: int, scale: Array) -> Array:
    """Multiply the others in an element's block by the other blocks' products, recursively."""
    if x.shape[axis] == 1:
        return scale
    members = _members(x, axis)
    outside = jnp.expand_dims(_others_along(_product_of(members, axis), axis, scale), axis)

    def by_block() -> Array:
        place = np.arange(len(members)).reshape(-1, *[1] * (x.ndim - axis))
        inside = (jnp.where(place == i, 1, member) for i, member in enumerate(members))
        return functools.reduce(jnp.multiply, inside) * outside

    result = lax.collapse(unfused(by_block, x), axis, axis + 2)
    return lax.slice_in_dim(result, 0, x.shape[axis], axis=axis)


def others_in_segment(factors: Array, segments: Array, num_segments: Any) -> Array:
    """Return, for each row, the product of the other rows in its segment. -1 is no segment."""
    if not factors.size:
        return factors
    shape, factors, segments = factors.shape, factors.reshape(segments.size, -1), segments.ravel()
    sizes = rows.total(jnp.ones((), np.int32), segments, (num_segments,), "zero")
    return lax.cond((sizes > 1).any(), _by_sorting, _alone, factors, segments).reshape(shape)


def _alone(factors: Array, segments: Array) -> Array:
    return jnp.ones_like(factors)


def _by_sorting(factors: Array, segments: Array) -> Array:
    order = jnp.argsort(segments)
    segments, factors = segments[order, None], jnp.where(segments[:, None] < 0, 1, factors)[order]
    before = _earlier_in_run(factors, segments)
    after = _earlier_in_run(factors[::-1], segments[::-1])[::-1]
    return jnp.empty_like(factors).at[order].set(before * after, unique_indices=True)


def _earlier_in_run(factors: Array, segments: Array) -> Array:
    def join(left: tuple[Array, Array], right: tuple[Array, Array]) -> tuple[Array, Array]:
        return jnp.where(left[1] == right[1], left[0], 1) * right[0], right[1]

    so_far, _ = lax.associative_scan(join, (factors, segments))
    return jnp.pad(
        jnp.where(segments[1:] == segments[:-1], so_far[:-1], 1),
        [(1, 0), (0, 0)],
        constant_values=1,
    )
