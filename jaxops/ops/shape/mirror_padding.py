"""Padding with a mirror image, as one gather of rows, and the transpose of that.

`skipped` is how much of the edge the mirror leaves out.
"""

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxops.core.dispatcher import dispatched
from jaxops.core.implementation import Implementation, never
from jaxops.core.precision import upcast
from jaxops.core.samples import Sample, normal
from jaxops.ops.common import rows
from jaxops.ops.common.pad_and_crop import cropped


@dispatched("pad")
def mirror(x: Array, widths: Any, skipped: int, with_batch: bool = False) -> Array:
    first, end = _span(widths, with_batch)
    sources = [_sources(x.shape[axis], widths[axis], skipped) for axis in range(first, end)]
    numbers = rows.row_numbers(sources, x.shape[first:end])
    return rows.take(lax.collapse(x, first, end), numbers, "clip", first)


@dispatched("pad")
def fold(g: Array, widths: Any, skipped: int, with_batch: bool = False) -> Array:
    """Crop `g`, and add each row of the border onto the row that it mirrors."""
    inner = cropped(g, widths)
    first, end = _span(widths, with_batch)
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


flat = Implementation(
    "flat",
    "Takes the batch and the mirrored axes as one axis of rows.",
    platforms=None,
    beats_jax=never,
    samples=[
        Sample("pad", normal(8, 32, 32, 16), [(0, 0), (2, 1), (1, 3), (0, 0)], mode="reflect")
    ],
)
mirror.implement(flat)(lambda x, widths, skipped, _: mirror.plain(x, widths, skipped, True))
fold.implement(flat)(lambda g, widths, skipped, _: fold.plain(g, widths, skipped, True))


def _span(widths: Any, with_batch: bool) -> tuple[int, int]:
    """Return the axes to merge into rows."""
    padded = [axis for axis, pair in enumerate(widths) if any(pair)]
    return 0 if with_batch else padded[0], padded[-1] + 1


def _sources(n: int, widths: tuple[int, int], skipped: int) -> Array:
    i = jnp.arange(n + sum(widths)) - widths[0]
    return jnp.where(i < 0, skipped - 1 - i, jnp.where(i >= n, 2 * n - 1 - skipped - i, i))
