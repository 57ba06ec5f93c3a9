"""Products of all factors, and of all but one, found without dividing, so that zeros do no harm.

The axis is cut into blocks, whose products are cut into blocks in turn. Where some choice of
factors would leave the range of a float, their fractions and exponents are combined apart.
"""

import math
from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.ops.common import cumulative, scaled
from jaxops.ops.common.fast_path import with_fast_path
from jaxops.ops.common.fusion import materialize_if_large, with_materialized
from jaxops.ops.common.masks import only
from jaxops.ops.common.scaled import Scaled

RADIX = 8  # factors in a block, whose loop is unrolled


def product(x: Array, axes: tuple[int, ...]) -> Array:
    """Multiply along `axes`, which are sorted and dropped."""
    if not axes or x.size == 0:
        return x.prod(axes)
    x, axis = _merged(x, axes), axes[0]

    def with_exponents(x: Array) -> Array:
        return scaled.value(_with_exponents(x, axis)[0])

    whole = _plain_products(x, axis)[1]
    return with_fast_path(
        x,
        lambda: ~jnp.isnan(whole).any(),
        lambda: whole,
        partial(with_materialized, with_exponents, x),
    ).squeeze(axis)


def others(x: Array, axes: tuple[int, ...], scale: Array, where: Array | None = None) -> Array:
    """Return `scale` times the product of the other elements along `axes`, for each element.

    Outside `where`, the result is to be discarded, and its factor is kept finite for forward mode.
    """
    if not axes or x.size == 0:
        return jnp.broadcast_to(scale, x.shape)
    axis, together = axes[0], range(axes[0], axes[0] + len(axes))
    factors, scale = _merged(x, axes), jnp.expand_dims(_merged(scale, axes), axis)
    blocks, whole = _plain_products(factors, axis)  # XLA shares them with `product`

    def plain() -> Array:
        outside = _others_along(blocks, axis)
        inside = _beside(_members(factors, axis), jnp.multiply, 1, axis)
        return inside * jnp.expand_dims(outside, axis) * scale

    def with_exponents(factors: Array) -> Array:
        fractions, exponents = _with_exponents(factors, axis)[1]
        if where is not None:
            shown = _members(_merged(jnp.broadcast_to(where, x.shape), axes), axis)
            is_shown = jnp.concatenate(shown, axis)
            fractions, exponents = only(is_shown, fractions, 1), only(is_shown, exponents)
        return scaled.times(scale, Scaled(fractions, exponents))

    by_block = with_fast_path(
        x,
        lambda: ~jnp.isnan(whole).any(),
        plain,
        partial(with_materialized, with_exponents, factors),
    )
    merged = _without_blocks(by_block, factors, axis)
    return jnp.moveaxis(merged.reshape(jnp.moveaxis(x, axes, together).shape), together, axes)


def _plain_products(x: Array, axis: int) -> tuple[Array, Array]:
    """Return the blocks' products, and the whole product.

    Every step multiplies part of one block from each level, so each level gets a share of the
    range. A block that could use more gives NaN, which costs no further pass over `x`.
    """
    if type(n := x.shape[axis]) is not int:
        return x, x
    depth = max(math.ceil((n - 1).bit_length() / math.log2(RADIX)), 1)
    most = float(jnp.finfo(x.dtype).tiny) ** (-1 / depth)

    def next_level(x: Array, axis: int) -> Array:
        sizes = [jnp.where(member == 0, 1, abs(member)) for member in _members(x, axis)]
        up = reduce(jnp.multiply, [jnp.where(size < 1, 1, size) for size in sizes])
        down = reduce(jnp.multiply, [jnp.where(size < 1, size, 1) for size in sizes])
        fits = (up < most) & (down > 1 / most)
        return jnp.where(fits.squeeze(axis), _block_products(x, axis), jnp.nan)

    whole = blocks = next_level(x, axis)
    for _ in range(depth - 1):
        whole = materialize_if_large(partial(next_level, whole, axis), whole)
    return blocks, whole


def _others_along(x: Array, axis: int) -> Array:
    """Multiply the others in an element's block by the other blocks' products, recursively."""
    if x.shape[axis] == 1:
        return jnp.ones_like(x)
    outside = jnp.expand_dims(_others_along(_block_products(x, axis), axis), axis)
    by_block = materialize_if_large(
        lambda: _beside(_members(x, axis), jnp.multiply, 1, axis) * outside, x
    )
    return _without_blocks(by_block, x, axis)


def _with_exponents(x: Array, axis: int) -> tuple[Scaled, Scaled]:
    """Return the product, and by block the others: those beside, before and after an element."""
    fractions, exponents = zip(*map(scaled.split, _members(x, axis)), strict=True)
    blocks, shifts = scaled.balanced(reduce(jnp.multiply, fractions).squeeze(axis), axis)
    shifts += reduce(jnp.add, exponents).squeeze(axis)
    before, after = (
        cumulative.scan(jnp.multiply, cumulative.shifted(blocks, 1, axis, reverse), axis, reverse)
        for reverse in (False, True)
    )
    whole, total = lax.slice_in_dim(blocks * after, 0, 1, axis=axis), _total(shifts, axis)
    return Scaled(whole, total), Scaled(
        _beside(fractions, jnp.multiply, 1, axis) * jnp.expand_dims(before * after, axis),
        _beside(exponents, jnp.add, 0, axis) + jnp.expand_dims(total - shifts, axis),
    )


def _total(exponents: Array, axis: int) -> Array:
    """Add up exponents, saturating where the sum would wrap."""
    exact = exponents.sum(axis, np.int32, keepdims=True)
    if type(n := exponents.shape[axis]) is int and n < scaled.FARTHEST >> 11:
        return exact
    rough = exponents.sum(axis, np.float32, keepdims=True).clip(-scaled.FARTHEST, scaled.FARTHEST)
    return jnp.where(abs(rough) < scaled.FARTHEST, exact, rough.astype(np.int32))


def _merged(x: Array, axes: tuple[int, ...]) -> Array:
    end = axes[0] + len(axes)
    return lax.collapse(jnp.moveaxis(x, axes, range(axes[0], end)), axes[0], end)


def _members(x: Array, axis: int) -> list[Array]:
    """Cut `axis` into equal parts, each behind a new axis. A block has an element of each."""
    n = x.shape[axis]
    radix = min(n, RADIX) if type(n) is int else 1
    margins = [(0, -n % radix * (each == axis), 0) for each in range(x.ndim)]
    x = lax.pad(x, np.ones((), x.dtype), margins)
    x = x.reshape(*x.shape[:axis], radix, -(-n // radix), *x.shape[axis + 1 :])
    return [lax.index_in_dim(x, i, axis) for i in range(radix)]


def _block_products(x: Array, axis: int) -> Array:
    return reduce(jnp.multiply, _members(x, axis)).squeeze(axis)


def _beside(members: Sequence[Array], combine: Any, identity: int, axis: int) -> Array:
    """Combine, for each element, the others in its block."""
    place = np.arange(len(members)).reshape(-1, *[1] * (members[0].ndim - 1 - axis))
    each = (jnp.where(place == i, identity, member) for i, member in enumerate(members))
    return reduce(combine, each)


def _without_blocks(y: Array, x: Array, axis: int) -> Array:
    return lax.slice_in_dim(lax.collapse(y, axis, axis + 2), 0, x.shape[axis], axis=axis)
