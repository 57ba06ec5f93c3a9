"""Padding with a mirror image, as one gather of rows, and the transpose of that.

`skipped` is how much of the edge the mirror leaves out.
"""

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxops.core.precision import upcast
from jaxops.core.sharding import on_one_device
from jaxops.ops.common import rows
from jaxops.ops.common.pad_and_crop import cropped


def mirror(x: Array, widths: Any, skipped: int) -> Array:
    first, end = _span(x, widths)
    sources = [_sources(x.shape[axis], widths[axis], skipped) for axis in range(first, end)]
    numbers = rows.row_numbers(sources, x.shape[first:end])
    return rows.take(lax.collapse(x, first, end), numbers, "clip", first)


def fold(g: Array, widths: Any, skipped: int) -> Array:
    """Crop `g`, and add each row of the border onto the row that it mirrors."""
    inner = cropped(g, widths)
    first, end = _span(g, widths)
    sizes, widths = inner.shape[first:end], widths[first:end]
    sources = [_sources(n, pair, skipped) for n, pair in zip(sizes, widths, strict=True)]
    places, origins, targets = [jnp.arange(each.size) for each in sources], [], []
    for axis, (before, after) in enumerate(widths):
        # Each slab is the border on one axis, less what the slabs before it have covered.
        head, middle, tail = lax.split(places[axis], [before, sizes[axis], after])
        places[axis] = jnp.concatenate([head, tail])
        origins.append(rows.row_numbers(places, g.shape[first:end]).ravel())
        mirrored = [rows.take(s, p, "clip") for s, p in zip(sources, places, strict=True)]
        targets.append(rows.row_numbers(mirrored, sizes).ravel())
        places[axis] = middle
    border = rows.take(lax.collapse(g, first, end), jnp.concatenate(origins), "clip", first)
    table = upcast(lax.collapse(inner, first, end))
    folded = rows.combine("add", table, jnp.concatenate(targets), border, "clip", first)
    return folded.reshape(inner.shape)


def _span(x: Array, widths: Any) -> tuple[int, int]:
    """Return the axes to merge into rows. With the batch is quicker, but only on one device."""
    padded = [axis for axis, pair in enumerate(widths) if any(pair)]
    return 0 if on_one_device(x) and type(x.size) is int else padded[0], padded[-1] + 1


def _sources(n: int, widths: tuple[int, int], skipped: int) -> Array:
    i = jnp.arange(n + sum(widths)) - widths[0]
    return jnp.where(i < 0, skipped - 1 - i, jnp.where(i >= n, 2 * n - 1 - skipped - i, i))
