"""Pooling over 1 to 3 spatial axes."""

import functools
import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.decorator import op
from jaxops.core.types import Arguments, ArrayLike, Ints, Spec
from jaxops.ops.common import extremes, rows
from jaxops.ops.common.floats import as_float
from jaxops.ops.common.fusion import with_materialized
from jaxops.ops.common.overflow import reduced_with_headroom, with_headroom
from jaxops.ops.nn.windows import Layout, Padding, Windows


@op(
    family="nn",
    arrays="x",
    upcast=True,
    nd4j=("maxpool2d", "maxpool3dnew"),
    tensorflow=("MaxPool", "MaxPoolV2", "MaxPool3D"),
    onnx="MaxPool",
)
def max_pool(
    x: ArrayLike,
    window: Ints,
    strides: Ints | None = None,
    *,
    padding: Padding = "VALID",
    layout: Layout = "NHWC",
    dilation: Ints = 1,
) -> Array:
    """Return the largest element in each window.

    `window`, `strides` and `dilation` are one number, or one for each spatial axis. The strides
    default to the window. `padding` is `"VALID"`, `"SAME"`, one number, or a pair of widths for
    each spatial axis, and never wins. NaN wins. Among ties, the first in row-major order gets the
    whole gradient.

    >>> jo.max_pool(jnp.array([1, 3, 2, 0, 5]).reshape(1, 5, 1), 2, padding="SAME").ravel()
    Array([3, 2, 5], dtype=int32)
    """
    windows: Any = window
    extremes.require_order(x)
    if not windows.unrolls:
        return _largest(x, windows)[0]
    *most, last = windows.taps(x, extremes.lowest(x.dtype))
    return extremes.larger(functools.reduce(jnp.maximum, most), last) if most else last


def _winner(x: Array, window: Windows) -> Array:
    """Return each window's winning tap or, if it is large, the winner's place in the image."""
    x = lax.stop_gradient(x)
    if not window.unrolls:
        return _largest(x, window)[1]

    def by_one_chain(x: Array) -> Array:
        best, *others = window.taps(x, extremes.lowest(x.dtype))
        winner = jnp.zeros_like(best, np.int8) + window.first_taps
        for tap, seen in enumerate(others, 1):
            takes_over = ~(seen <= best) & (best == best)  # larger, or the first NaN
            best, winner = jnp.where(takes_over, seen, best), jnp.where(takes_over, tap, winner)
        return winner

    return with_materialized(by_one_chain, x)


max_pool.saves(winner=_winner)


@max_pool.backward
def _max_pool_backward(g: Array, winner: Array, window: Windows) -> Array:
    if window.unrolls:
        return window.spread(
            lambda tap, g, winner: jnp.where(winner == tap.astype(np.int8), g, 0),
            g,
            winner,
        )
    g, winner = (jnp.moveaxis(each, window.channel_axis, 1) for each in (g, winner))
    image = window.spatial(window.shape)
    dx = rows.total(g, winner, (*g.shape[:2], math.prod(image)), "clip", 2, 2)
    return jnp.moveaxis(dx.reshape(*g.shape[:2], *image), 1, window.channel_axis)


def _largest(x: Array, windows: Windows) -> tuple[Array, Array]:
    """Return each window's maximum and its place in the image, without unrolling the window."""

    def better(a: tuple[Array, Array], b: tuple[Array, Array]) -> tuple[Array, Array]:
        a_is_nan, b_is_nan = a[0] != a[0], b[0] != b[0]
        is_tie = (a[0] == b[0]) | (a_is_nan & b_is_nan)
        a_wins = lax.select(is_tie, a[1] < b[1], (a[0] > b[0]) | a_is_nan)
        return lax.select(a_wins, a[0], b[0]), lax.select(a_wins, a[1], b[1])

    places = extremes.positions(x.shape, windows.spatial(range(x.ndim))).astype(np.int32)
    nothing = extremes.lowest(x.dtype), extremes.highest(np.int32)
    return windows.reduce((x, jnp.broadcast_to(places, x.shape)), nothing, better)


@op(
    family="nn",
    arrays="x",
    upcast=True,
    linear="x",
    nd4j=("avgpool2d", "avgpool3dnew"),
    tensorflow=("AvgPool", "AvgPool3D"),
    onnx="AveragePool",
)
def avg_pool(
    x: ArrayLike,
    window: Ints,
    strides: Ints | None = None,
    *,
    padding: Padding = "VALID",
    layout: Layout = "NHWC",
    dilation: Ints = 1,
    count_padding: bool = False,
) -> Array:
    """Return the mean of each window, as floats, with the options of `max_pool`.

    The padding is left out of the mean, unless `count_padding` counts it as zeros.

    >>> jo.avg_pool(jnp.array([1, 3, 2, 0, 5]).reshape(1, 5, 1), 2, padding="SAME").ravel()
    Array([2., 1., 5.], dtype=float32)
    """
    windows: Any = window

    def means(x: Array) -> Array:
        if windows.unrolls:
            total = functools.reduce(jnp.add, windows.taps(x, 0))
        else:
            total = windows.reduce(x, np.zeros((), x.dtype), lax.add)
        return total / _divisors(windows, count_padding, x.dtype)

    return (with_headroom if windows.unrolls else reduced_with_headroom)(means, as_float(x))


@avg_pool.backward
def _avg_pool_backward(g: Array, window: Windows, count_padding: bool) -> Array:
    share = g / _divisors(window, count_padding, g.dtype)
    if window.unrolls:
        return window.spread(lambda tap, share: jnp.where(tap >= 0, share, 0), share)
    for axis in window.spatial(range(g.ndim)):  # a box is separable, which saves most of the work
        share = window.spread_along(share, axis)
    return share


def _divisors(windows: Windows, count_padding: bool, dtype: Any) -> Any:
    if count_padding or not windows.padded_axes:
        return windows.num_taps
    inside = windows.taps_inside()
    unpadded = math.prod(n for axis, n in enumerate(windows.size) if axis not in inside)
    return unpadded * math.prod(jnp.asarray(number, dtype) for _, number in inside.values())


@max_pool.prepare
@avg_pool.prepare
def _place_the_windows(
    x: Spec, window: Any, strides: Any, padding: Any, layout: str, dilation: Any
) -> Arguments:
    strides = window if strides is None else strides
    windows = Windows.over(x.shape, window, strides, padding, dilation, layout)
    if windows.is_static and not windows.all_see_the_input:
        raise ValueError(f"a padding of {padding} leaves some window with nothing but padding")
    return dict(window=windows, strides=None, padding=None, layout=None, dilation=None)
