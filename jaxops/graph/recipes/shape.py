"""Cuts and slices, as the formats spell them."""

import itertools
from collections.abc import Sequence
from typing import Any

from jaxops.core.types import Shape


def cuts_for(sizes: Sequence[int], length: int) -> list[int]:
    """Return where to cut for parts of the given sizes, of which one may be -1 for the rest."""
    filled = [length - sum(sizes) - 1 if size == -1 else size for size in sizes]
    if sum(filled) != length or min(filled, default=-1) < 0 or sizes.count(-1) > 1:
        raise ValueError(f"sizes {list(sizes)} do not add up to the axis' length, {length}")
    return list(itertools.accumulate(filled[:-1]))


def index_from_masks(
    begin: Shape,
    end: Shape,
    strides: Shape,
    *,
    open_begin: int,
    open_end: int,
    ellipsis: int,
    new: int,
    shrink: int,
) -> tuple[Any, ...]:
    """Return the index that ND4J and TensorFlow spell as three vectors and five bit masks."""
    if not len(begin) == len(end) == len(strides):
        raise ValueError(f"begin {begin}, end {end} and strides {strides} differ in length")

    def entry(bit: int, start: int, stop: int, step: int) -> Any:
        if bit & (ellipsis | new):
            return ... if bit & ellipsis else None
        if bit & shrink:
            return start
        return slice(None if bit & open_begin else start, None if bit & open_end else stop, step)

    return tuple(map(entry, (1 << i for i in range(len(begin))), begin, end, strides))
