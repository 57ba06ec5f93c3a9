"""Reversing an array inside its own buffer.

Donating the input of `lax.rev` does not do that: XLA flips into a temporary of the same size and
copies back. Swapping small blocks with their mirror images needs room for just two blocks.
"""

import math
from collections.abc import Sequence

import jax.numpy as jnp
from jax import Array, lax

from jaxops.core.dispatcher import dispatched
from jaxops.core.implementation import Implementation, Thresholds
from jaxops.core.samples import Sample, normal

# Two blocks and their flipped copies stay in the CPU's cache.
_SIZES = Thresholds("0.10.2", "0.12.2", fewest_bytes=2**21, block_bytes=2**16)


@dispatched("reverse")
def flip_in_place(x: Array, axes: tuple[int, ...]) -> Array:
    return lax.rev(x, axes)


blocked = Implementation(
    "blocked",
    "For `inplace`, swaps small blocks with their mirror images, and so needs no second array.",
    supports=lambda call: call.x.size < 2**31 or "int32 cannot number the blocks",
    is_faster=lambda call: call.x.nbytes >= _SIZES.fewest_bytes,
    thresholds=_SIZES,
    samples=[
        Sample("reverse.inplace", normal(64, 256), 1),
        Sample("reverse.inplace", normal(1001, 1000), (0, 1)),
    ],
)


@flip_in_place.implement(blocked)
def _flip_by_blocks(x: Array, axes: tuple[int, ...]) -> Array:
    axes = tuple(axis for axis in axes if x.shape[axis] != 1)
    origin, extent = [0] * x.ndim, list(x.shape)
    for axis in axes:
        if math.prod(extent[axis:]) * x.itemsize <= _SIZES.block_bytes:
            return _swap_region(x, axes, origin, extent, own_mirror=True)
        half, odd = divmod(x.shape[axis], 2)
        x = _swap_region(x, axes, origin, _changed(extent, axis, half), own_mirror=False)
        if not odd:
            break
        origin[axis], extent[axis] = half, 1  # the middle slab is left, for the other axes to flip
    return x


def _swap_region(
    x: Array, axes: tuple[int, ...], origin: list[int], extent: list[int], own_mirror: bool
) -> Array:
    """Swap a box with its mirror image, as whole blocks and then what they leave over."""
    room = _SIZES.block_bytes // x.itemsize
    cut = next(axis for axis in range(x.ndim) if math.prod(extent[axis + 1 :]) <= room)
    length = min(extent[cut], room // math.prod(extent[cut + 1 :]))
    whole, rest = divmod(extent[cut], length)
    for offset, size, count in (0, length, whole), (whole * length, rest, 1):
        if size:
            block = [1] * cut + [size] + extent[cut + 1 :]
            grid = extent[:cut] + [count] + [1] * (x.ndim - cut - 1)
            first = _changed(origin, cut, origin[cut] + offset)
            x = _swap_blocks(x, axes, first, block, grid, own_mirror)
    return x


def _swap_blocks(
    x: Array,
    axes: tuple[int, ...],
    origin: list[int],
    block: list[int],
    grid: list[int],
    own_mirror: bool,
) -> Array:
    def corners(step: Array) -> list[list[Array]]:
        cell = jnp.unravel_index(step, grid)
        near = [o + i * size for o, i, size in zip(origin, cell, block, strict=True)]
        far = [x.shape[a] - block[a] - i if a in axes else i for a, i in enumerate(near)]
        return [near] if own_mirror else [near, far]

    def read(x: Array, step: Array) -> list[Array]:
        return [lax.rev(lax.dynamic_slice(x, corner, block), axes) for corner in corners(step)]

    def swap(step: Array, carry: tuple[Array, list[Array]]) -> tuple[Array, list[Array]]:
        x, blocks = carry
        for corner, flipped in zip(corners(step), reversed(blocks), strict=True):
            x = lax.dynamic_update_slice(x, flipped, corner)
        # Reading a step ahead: blocks read and written in one step make XLA copy all of x.
        return x, read(x, step + 1)

    # Hidden from XLA, which would inline a loop of one step and then copy x after all.
    first, steps = lax.optimization_barrier((jnp.int32(0), jnp.int32(math.prod(grid))))
    return lax.fori_loop(first, steps, swap, (x, read(x, first)))[0]


def _changed(sizes: Sequence[int], axis: int, size: int) -> list[int]:
    return [*sizes[:axis], size, *sizes[axis + 1 :]]
