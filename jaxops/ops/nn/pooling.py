"""Pooling over 1 to 3 spatial axes."""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.decorator import op
from jaxops.core.dispatcher import dispatched
from jaxops.core.implementation import Thresholds
from jaxops.core.precision import upcast
from jaxops.core.types import Arguments, ArrayLike, Ints, Spec
from jaxops.ops.common import extremes, rows
from jaxops.ops.common.floats import as_float
from jaxops.ops.common.overflow import reduced_with_headroom
from jaxops.ops.nn.windows import Layout, Padding, Windows


@op(
    family="nn",
    arrays="x",
    upcast="sums",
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

    The padding never wins, and a NaN always does.

    Args:
        x: `[batch, *spatial, channels]`, with 1 to 3 spatial axes.
        window: The size of a window: one number, or one for each spatial axis.
        strides: The step between windows, likewise. By default it is the window's size.
        padding: `"VALID"` for none, `"SAME"` for `ceil(n / stride)` windows, one width for every
            side, or a `(before, after)` pair for each spatial axis.
        layout: `"NHWC"` for channels last, or `"NCHW"` for channels second. Both serve any rank.
        dilation: The step between a window's taps: one number, or one for each spatial axis.

    Returns:
        `[batch, *positions, channels]`, in the layout and dtype of `x`.

    Gradient:
        Each window's cotangent goes to its largest element. Among ties, the first in row-major
        order gets all of it.

    Raises:
        ValueError: If a window does not fit or holds only padding, or an option is out of range or
            could be read in two ways.
        TypeError: If `x` is complex.

    Examples:
        >>> jo.max_pool(jnp.array([1, 3, 2, 0, 5]).reshape(1, 5, 1), 2, padding="SAME").ravel()
        Array([3, 2, 5], dtype=int32)
    """
    extremes.require_order(x)
    return maxima(upcast(x), window)


def _winner(x: Array, window: Windows) -> Array:
    return winners(lax.stop_gradient(x), window)


max_pool.saves(winner=_winner)


@max_pool.backward
def _max_pool_backward(g: Array, winner: Array, window: Windows) -> Array:
    return to_winners(g, winner, window)


@max_pool.beats_jax(Thresholds("0.10.2", most_taps=9), platforms=("cuda",))
def _has_a_small_window(window: Windows, most_taps: int) -> bool:
    """XLA's gradient fills a whole image with zeros, and finds each winner again."""
    return window.num_taps <= most_taps


@dispatched("max_pool")
def maxima(x: Array, windows: Any) -> Array:
    return _largest(x, windows)[0]


@dispatched("max_pool")
def winners(x: Array, windows: Windows) -> Array:
    """Say which element wins each window, in a form that `to_winners` reads."""
    return _largest(upcast(x), windows)[1]


@dispatched("max_pool")
def to_winners(g: Array, winner: Array, windows: Windows) -> Array:
    g, winner = (jnp.moveaxis(each, windows.channel_axis, 1) for each in (g, winner))
    image = windows.spatial(windows.shape)
    dx = rows.total(g, winner, (*g.shape[:2], math.prod(image)), "clip", 2, 2)
    return jnp.moveaxis(dx.reshape(*g.shape[:2], *image), 1, windows.channel_axis)


def _largest(x: Array, windows: Windows) -> tuple[Array, Array]:
    """Return each window's maximum and its place in the image."""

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
    """Return the mean of each window.

    Args:
        x: `[batch, *spatial, channels]`, with 1 to 3 spatial axes.
        window: The size of a window: one number, or one for each spatial axis.
        strides: The step between windows, likewise. By default it is the window's size.
        padding: `"VALID"` for none, `"SAME"` for `ceil(n / stride)` windows, one width for every
            side, or a `(before, after)` pair for each spatial axis.
        layout: `"NHWC"` for channels last, or `"NCHW"` for channels second. Both serve any rank.
        dilation: The step between a window's taps: one number, or one for each spatial axis.
        count_padding: Whether the padding counts as zeros in the mean, as it does in Flax and
            PyTorch.

    Returns:
        `[batch, *positions, channels]` floats, in the layout of `x`.

    Gradient:
        Each window's cotangent is shared equally among its elements.

    Raises:
        ValueError: If a window does not fit or holds only padding, or an option is out of range or
            could be read in two ways.

    Examples:
        >>> jo.avg_pool(jnp.array([1, 3, 2, 0, 5]).reshape(1, 5, 1), 2, padding="SAME").ravel()
        Array([2., 1., 5.], dtype=float32)
    """
    return means(as_float(x), window, count_padding)


@avg_pool.backward
def _avg_pool_backward(g: Array, window: Windows, count_padding: bool) -> Array:
    return to_every_tap(g / divisors(window, count_padding, g.dtype), window)


@avg_pool.beats_jax(Thresholds("0.10.2", "0.12.2"))
def _at_any_size() -> bool:
    return True


@dispatched("avg_pool")
def means(x: Array, windows: Any, count_padding: bool) -> Array:
    def linear(x: Array) -> Array:
        total = windows.reduce(x, np.zeros((), x.dtype), lax.add)
        return total / divisors(windows, count_padding, x.dtype)

    return reduced_with_headroom(linear, x)


@dispatched("avg_pool")
def to_every_tap(share: Array, windows: Windows) -> Array:
    for axis in windows.spatial(range(share.ndim)):  # a box is separable, which saves most work
        share = windows.spread_along(share, axis)
    return share


def divisors(windows: Windows, count_padding: bool, dtype: Any) -> Any:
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
