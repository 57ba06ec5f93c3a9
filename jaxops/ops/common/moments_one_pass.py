"""Moments in one pass over the array, for a device on which a second pass costs most.

The digits come from a pivot near the mean: the median of a few elements. The range comes from
summing at two or three scales at once, and keeping the sums that stayed in range.
"""

import functools
import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.implementation import ACCELERATORS, Call, Implementation, always, never
from jaxops.core.precision import upcast
from jaxops.core.samples import Sample, normal
from jaxops.core.sharding import on_one_device
from jaxops.ops.common import extremes, scaled
from jaxops.ops.common.axes import number_along
from jaxops.ops.common.moments import QUICK_UP_TO, Moments, mean_product, measured

PLACES = 0.19, 0.41, 0.73  # of the pivot's elements, as shares of each axis: off its edges
CACHED = 2**22  # elements


def _has_elements_at_hand(call: Call) -> bool | str:
    count = number_along(call.x, call.axes)
    if call.where is not None or type(count) is not int or not count:
        return "it takes a known number of elements, and no mask"
    return on_one_device(call.x) or 0 not in call.axes or "the pivot would come from another device"


one_pass = Implementation(
    "one_pass",
    "Finds the mean and the variance together, about a few of the elements and at several scales.",
    platforms=ACCELERATORS,
    needs_whole_arrays=False,
    supports=_has_elements_at_hand,
    beats_jax=never,
    samples=[
        Sample("layer_norm", normal(256, 256, mean=300)),
        Sample("rms_norm", normal(256, 256, std=1e25)),
        Sample("batch_norm", normal(8, 32, 64, std=1e-25), epsilon=0),
    ],
)


@measured.implement(one_pass)
def _in_one_pass(
    x: Array, axes: tuple[int, ...], epsilon: float, centre: bool, where: None
) -> Moments:
    pivot = upcast(_median_of_three(lax.stop_gradient(x), axes))
    x, pivot, far = upcast(x), pivot if centre else jnp.zeros_like(pivot), _far(pivot.dtype)
    offsets, count = _at_each_scale(x, pivot, epsilon), number_along(x, axes)
    terms, scales = [each * each for each in offsets], len(offsets)
    terms += offsets * centre
    # A row's pivot comes out of the same kernel, which spares it one of its own.
    if sums_the_pivot := centre and min(axes, default=0) == x.ndim - len(axes):
        is_first = extremes.positions(x.shape, axes) == 0
        terms.append(jnp.broadcast_to(jnp.where(is_first, pivot, 0), x.shape))
    totals = _sums(terms, axes)
    squares = totals[:scales] / count
    in_range = functools.partial(_chosen, ~jnp.isfinite(squares[0]), squares[0] < 1 / far)
    unit = in_range(np.array([1, 1 / far, far], x.dtype)[:scales])
    rest = in_range(totals[scales : 2 * scales]) / count if centre else pivot
    pivot = totals[-1] if sums_the_pivot else pivot
    return _near_one(unit, pivot, rest, in_range(squares) - rest * rest, epsilon)


@mean_product.implement(one_pass, supports=always)
def _beside_the_moments(
    x: Array,
    g: Array,
    weights: Array | None,
    found: Moments,
    gain: Array,
    axes: tuple[int, ...],
    epsilon: float,
) -> Array:
    """These sums do not wait for the unit, so XLA may find them in the same pass as that."""
    if weights is not None:
        g = g * (lax.broadcast_in_dim(weights, g.shape, axes) if weights.ndim else weights)
    terms = [g * each for each in _at_each_scale(x.astype(g.dtype), 0, epsilon)]
    far, means = _far(g.dtype), _sums(terms, axes) / number_along(x, axes)
    in_range = functools.partial(_chosen, found.unit < far**-0.5, found.unit > far**0.5)
    scale = in_range(np.array([1, far, 1 / far], g.dtype)[: len(means)])
    return in_range(means) * (found.unit * scale * gain)


def _far(dtype: Any) -> float:
    """Return a scale that brings back the squares from either end of the range."""
    return 2.0 ** (jnp.finfo(dtype).maxexp * 21 // 32)


def _at_each_scale(x: Array, pivot: Any, epsilon: float) -> list[Array]:
    """Return the offsets, then shrunk, and then grown, unless epsilon outweighs tiny ones."""
    far = _far(x.dtype)
    return [x - pivot, x / far - pivot / far, *[(x - pivot) * far] * (epsilon < 1 / QUICK_UP_TO)]


def _sums(terms: list[Array], axes: tuple[int, ...]) -> Array:
    """Stack the sums. As one reduction, XLA cannot split them over several kernels.

    The terms go after the last axis that stays, so that those of one element are read together.
    For channels that fit the cache they go first, or XLA would write them out.
    """
    x = terms[0]
    place = max((axis + 1 for axis in range(x.ndim) if axis not in axes), default=0)
    if place == x.ndim and type(x.size) is int and x.size <= CACHED:
        place = 0
    moved = [axis + (axis >= place) for axis in axes]
    return jnp.moveaxis(jnp.stack(terms, place).sum(moved, keepdims=True), place, 0)


def _chosen(is_huge: Array, is_tiny: Array, by_scale: Any) -> Array:
    usual = jnp.where(is_tiny, by_scale[2], by_scale[0]) if len(by_scale) > 2 else by_scale[0]
    return jnp.where(is_huge, by_scale[1], usual)


def _near_one(unit: Array, pivot: Array, rest: Array, variance: Array, epsilon: float) -> Moments:
    """Change to the unit in which the variance plus epsilon is near 1, as the rules need."""
    size = jnp.maximum(jnp.sqrt(lax.stop_gradient(variance)), math.sqrt(epsilon) * unit)
    own, info = scaled.split(unit).exponent, jnp.finfo(unit.dtype)
    wanted = (own - scaled.split(size).exponent).clip(info.minexp, -info.minexp)
    wanted = jnp.where(variance > 0, wanted, 0)  # equal values may be of any size
    unit, change = (scaled.power_of_two(n, unit.dtype) for n in (wanted, wanted - own))
    variance = jnp.where(variance <= 0, 0, variance * change) * change
    return Moments(unit, pivot * unit, rest * change, variance)


def _median_of_three(x: Array, axes: tuple[int, ...]) -> Array:
    def element(share: float) -> Array:
        picked = x
        for axis in axes:
            picked = lax.index_in_dim(picked, int(share * x.shape[axis]), axis)
        return picked

    a, b, c = map(element, PLACES)
    return jnp.maximum(jnp.minimum(a, b), jnp.minimum(jnp.maximum(a, b), c))
