"""Pooling with a slice of the image for each tap of the window."""

import functools
import math

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.implementation import Call, Implementation, Thresholds
from jaxops.core.precision import upcast
from jaxops.core.samples import Sample, normal
from jaxops.ops.common import extremes
from jaxops.ops.common.fusion import with_materialized
from jaxops.ops.common.overflow import with_headroom
from jaxops.ops.nn import pooling
from jaxops.ops.nn.windows import Windows


def _has_few_known_taps(call: Call) -> bool | str:
    if not call.windows.is_static:
        return "the images have a symbolic size"
    return call.windows.num_taps <= np.iinfo(np.int8).max or "a byte cannot number the taps"


_SIZES = Thresholds("0.10.2", "0.12.2", most_taps=49)  # the time to compile grows with them
unrolled = Implementation(
    "unrolled",
    "Takes a slice for each tap of a small window, and keeps a byte for each maximum.",
    platforms=None,  # its forward pass keeps another type, so no branch could choose the platform
    needs_whole_arrays=False,
    supports=_has_few_known_taps,
    is_faster=lambda call: call.windows.num_taps <= _SIZES.most_taps,
    thresholds=_SIZES,
    samples=[
        Sample("max_pool", normal(8, 32, 32, 16), 3, 2, padding="SAME"),
        Sample("avg_pool", normal(8, 32, 32, 16), 3, 2, padding="SAME"),
        Sample("avg_pool", normal(8, 512, 16), 50, 4),
    ],
)


@pooling.maxima.implement(unrolled)
def _maxima(x: Array, windows: Windows) -> Array:
    *most, last = windows.taps(x, extremes.lowest(x.dtype))
    return extremes.larger(functools.reduce(jnp.maximum, most), last) if most else last


@pooling.winners.implement(unrolled)
def _winning_taps(x: Array, windows: Windows) -> Array:
    def by_one_chain(x: Array) -> Array:
        best, *others = windows.taps(x := upcast(x), extremes.lowest(x.dtype))
        winner = jnp.zeros_like(best, np.int8) + _first_taps(windows)
        for tap, seen in enumerate(others, 1):
            takes_over = ~(seen <= best) & (best == best)  # larger, or the first NaN
            best, winner = jnp.where(takes_over, seen, best), jnp.where(takes_over, tap, winner)
        return winner

    return with_materialized(by_one_chain, x)


def _first_taps(windows: Windows) -> np.ndarray:
    """For each window, the first tap that sees the input."""
    inside = windows.taps_inside().items()
    firsts = (np.int8(first * math.prod(windows.size[a + 1 :])) for a, (first, _) in inside)
    return np.asarray(sum(firsts), np.int8)


@pooling.to_winners.implement(unrolled)
def _to_winning_taps(g: Array, winner: Array, windows: Windows) -> Array:
    return windows.spread(
        lambda tap, g, winner: jnp.where(winner == tap.astype(np.int8), g, 0), g, winner
    )


@pooling.means.implement(unrolled)
def _means(x: Array, windows: Windows, count_padding: bool) -> Array:
    def linear(x: Array) -> Array:
        total = functools.reduce(jnp.add, windows.taps(x, 0))
        return total / pooling.divisors(windows, count_padding, x.dtype)

    return with_headroom(linear, x)


@pooling.to_every_tap.implement(unrolled)
def _to_every_tap(share: Array, windows: Windows) -> Array:
    return windows.spread(lambda tap, share: jnp.where(tap >= 0, share, 0), share)
