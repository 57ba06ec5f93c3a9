"""Remembering the range of traced indices that an op has made, so the next need not check them."""

import weakref
from typing import Any, NamedTuple

import jax

from jaxops.core.compat import Tracer


class IndexRange(NamedTuple):
    """Every value is from 0 to `size - 1`. Along a `permuted_axis`, each of those comes once."""

    size: Any
    permuted_axis: int | None = None


_ranges: dict[int, IndexRange] = {}  # by identity, since a tracer has no hash


def remember(out: Any, ranges: Any) -> None:
    """`ranges` is shaped like `out`, with `None` for a result that holds no indices."""

    def note(y: Any, known: IndexRange | None) -> None:
        if known and type(known.size) is int and isinstance(y, Tracer):
            _ranges[id(y)] = known
            weakref.finalize(y, _ranges.pop, id(y), None)

    jax.tree.map(note, out, ranges)


def is_within(indices: Any, size: Any) -> bool:
    return type(size) is int and id(indices) in _ranges and _ranges[id(indices)].size <= size


def permutes(indices: Any, axis: int) -> bool:
    return id(indices) in _ranges and _ranges[id(indices)].permuted_axis == axis
