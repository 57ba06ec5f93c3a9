"""`grouped_matmul` by tiles of rows that each have one kernel.

On a CPU, XLA multiplies every row by every kernel. Here a group is cut into the tallest tiles,
and what is left of it takes the shortest that holds it. An empty group takes none.
"""

import itertools
import math
from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.implementation import Implementation, Thresholds
from jaxops.core.precision import upcast
from jaxops.core.samples import Sample, integers, normal
from jaxops.ops.common.batching import in_every_example
from jaxops.ops.common.blocks import part, with_part, with_part_added
from jaxops.ops.linalg.grouped_matmul import by_group, outer_by_group

_SIZES = Thresholds(
    "0.10.2",
    "0.12.2",
    fewest_products=2**22,  # of every row with every kernel
    overhead=32,  # rows, which take about as long as reading their kernel does
    tallest=512,
    heights=2,  # each is compiled: four run a tenth sooner, and compile half as long again
    groups_to_rewrite=3,
)
tiled = Implementation(
    "tiled",
    "Multiplies each group's rows by its own kernel alone, a tile at a time.",
    is_faster=lambda call: len(call.x) * call.kernels.size >= _SIZES.fewest_products,
    thresholds=_SIZES,
    beats_jax=lambda call: len(call.sizes) >= _SIZES.groups_to_rewrite,
    samples=[
        Sample("grouped_matmul", normal(rows, 64), normal(8, 64, 48), integers(8, below=rows // 8))
        for rows in (24, 1500)
    ],
)


@by_group.implement(tiled)
def _products(x: Array, kernels: Array, sizes: Array, transposed: bool) -> Array:
    dtype, x, kernels = x.dtype, upcast(x), upcast(kernels)

    def one_tile(y: Array, group: Array, start: Array, is_own: Array) -> Array:
        kernel = part(kernels, group, 1)[0]
        product = part(x, start, len(is_own)) @ (kernel.T if transposed else kernel)
        return with_part(y, jnp.where(is_own, product, part(y, start, len(is_own))), start)

    zeros = jnp.zeros((len(x), kernels.shape[1 if transposed else 2]), x.dtype)
    return _over_tiles(one_tile, zeros, len(x), sizes).astype(dtype)


@outer_by_group.implement(
    tiled,
    is_faster=lambda call: (
        call.x.size * call.g.shape[1] * len(call.sizes) >= _SIZES.fewest_products
    ),
)
def _outer_products(x: Array, g: Array, sizes: Array) -> Array:
    dtype, x, g = x.dtype, upcast(x), upcast(g)

    def one_tile(totals: Array, group: Array, start: Array, is_own: Array) -> Array:
        a, b = (jnp.where(is_own, part(each, start, len(is_own)), 0) for each in (x, g))
        return with_part_added(totals, (lax.optimization_barrier(a.T) @ b)[None], group)

    zeros = jnp.zeros((len(sizes), x.shape[1], g.shape[1]), x.dtype)
    return _over_tiles(one_tile, zeros, len(x), sizes).astype(dtype)


def _over_tiles(step: Callable[..., Array], carry: Array, rows: int, sizes: Array) -> Array:
    """Fold `step(carry, group, start, is_own)`. The flags pick the tile's rows that count."""
    ends, heights = sizes.cumsum(dtype=np.int32), _heights(rows, len(sizes))
    rest = sizes % heights[-1]

    def of_one_height(carry: Array, height: int, counts: Array, firsts: Array) -> Array:
        last_tiles = counts.cumsum(dtype=np.int32)

        def advance(state: tuple[Array, Array]) -> tuple[Array, Array]:
            i, carry = state
            group = jnp.minimum((i >= last_tiles).sum(), len(sizes) - 1)
            first = (firsts + (i - last_tiles + counts) * height)[group]
            start = jnp.minimum(first, rows - height)
            own = start + lax.iota(np.int32, height)[:, None]
            is_own = (own >= first) & (own < ends[group]) & (i < last_tiles[-1])
            return i + 1, step(carry, group, start, is_own)

        # Under `vmap`, a test for each example would copy the whole carry for each tile.
        return lax.while_loop(
            lambda state: ~in_every_example(state[0] >= last_tiles[-1]),
            advance,
            (jnp.int32(0), carry),
        )[1]

    for lower, height in itertools.pairwise([0, *heights]):
        counts, firsts = ((rest > lower) & (rest <= height)).astype(np.int32), ends - rest
        if height == heights[-1]:
            counts, firsts = counts + sizes // height, ends - sizes
        carry = of_one_height(carry, height, counts, firsts)
    return carry


def _heights(rows: int, groups: int) -> list[int]:
    """Return evenly spaced heights, which balance the rows that they waste against the overhead."""
    best = math.sqrt(2 * _SIZES.overhead * rows / groups / _SIZES.heights)
    step = min(16 * math.ceil(best / 16), _SIZES.tallest // _SIZES.heights)
    return sorted({min(step * (n + 1), rows) for n in range(_SIZES.heights)})
