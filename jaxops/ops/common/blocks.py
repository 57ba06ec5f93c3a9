"""Cutting an axis into equal blocks, for a loop."""

import math
from typing import Any

from jax import Array, lax

from jaxops.ops.common.pad_and_crop import padded

LANES = 16


def even_size(length: int, most: int) -> int:
    """Return the size of the fewest blocks of about `most` that cover it, in whole vectors."""
    count = math.ceil(length / most)
    return min(length, LANES * math.ceil(length / count / LANES))


def largest_divisor(length: int, most: int) -> int:
    """Return the largest size of block that leaves nothing over, and 1 if `most` is less."""
    return max((n for n in range(1, min(length, most) + 1) if length % n == 0), default=1)


def in_blocks(x: Array, size: int, fill: Any = 0) -> Array:
    """Cut the first axis in two, and fill the last block."""
    margins = [(0, -len(x) % size)] + [(0, 0)] * (x.ndim - 1)
    return padded(x, margins, fill).reshape(-1, size, *x.shape[1:])


def joined(blocks: Array, length: int) -> Array:
    """Undo `in_blocks`."""
    return lax.collapse(blocks, 0, 2)[:length]


def part(x: Array, start: Any, size: Any, axis: int = 0) -> Array:
    return lax.dynamic_slice_in_dim(x, start, size, axis, allow_negative_indices=False)


def with_part(x: Array, new: Array, start: Any, axis: int = 0) -> Array:
    """XLA updates a `part` in one pass only if it sees the very same index in both."""
    return lax.dynamic_update_slice_in_dim(x, new, start, axis, allow_negative_indices=False)


def with_part_added(x: Array, terms: Array, start: Any, axis: int = 0) -> Array:
    return with_part(x, part(x, start, terms.shape[axis], axis) + terms, start, axis)
