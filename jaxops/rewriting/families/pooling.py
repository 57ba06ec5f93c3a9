"""Pooling. Axes before the windows' join the batch, and those after them the channels."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxops.ops.nn.convolution import depthwise_conv
from jaxops.ops.nn.pooling import avg_pool, max_pool
from jaxops.ops.nn.windows import UNROLL_UP_TO, WIDEST_PADDING, Windows
from jaxops.rewriting.compat import Equation
from jaxops.rewriting.sites import NO_GAIN, NOT_FLOATS, Rewrite, Site, Verdict, number_in
from jaxops.rewriting.table import rewrites


@rewrites("reduce_window_max", "reduce_window_min", any_batch=True)
def _extremes(site: Site, **_: Any) -> Verdict:
    def min_pool(x: Array, **options: Any) -> Array:
        return -max_pool(-x, **options)

    is_max = site.equation.primitive.name == "reduce_window_max"
    return _by_pooling(site.equation, "max_pool", max_pool if is_max else min_pool, UNROLL_UP_TO)


@rewrites("div", any_batch=True)
def _means(site: Site, **_: Any) -> Verdict:
    total, count = site.equation.invars
    summing = site.flow.private_producer(total, "reduce_window_sum")
    if not summing or number_in(count) != math.prod(summing.params["window_dimensions"]):
        return None
    verdict = _by_pooling(summing, "avg_pool", functools.partial(avg_pool, count_padding=True))
    if not isinstance(verdict, Rewrite):
        return None  # the sum gives its own reason
    return verdict._replace(operands=summing.invars, earlier=[summing])


@rewrites("reduce_window_sum", any_batch=True)
def _sums(site: Site, **_: Any) -> Verdict:
    """A mean times the count would round a sum of whole numbers."""

    def sum_pool(x: Array, window: tuple[int, ...], **options: Any) -> Array:
        ones = jnp.ones((*window, x.shape[-1], 1), x.dtype)
        return depthwise_conv(x, ones, precision="highest", **options)

    return _by_pooling(site.equation, "depthwise_conv", sum_pool, UNROLL_UP_TO, 2)


def _by_pooling(
    equation: Equation,
    name: str,
    pool: Callable[..., Array],
    most_taps: float = math.inf,
    fewest_channels: int = 1,
) -> Verdict:
    params, aval = equation.params, equation.invars[0].aval
    options = dict(
        window=params["window_dimensions"],
        strides=params["window_strides"],
        padding=params["padding"],
        dilation=params["window_dilation"],
    )
    axes = [a for a, each in enumerate(zip(*options.values(), strict=True)) if each != _IDLE]
    if not jnp.issubdtype(aval.dtype, jnp.floating):
        return NOT_FLOATS
    if not 1 < math.prod(options["window"]) <= most_taps:
        return NO_GAIN
    span = slice(axes[0], axes[-1] + 1)
    before, image, after = aval.shape[: span.start], aval.shape[span], aval.shape[span.stop :]
    options = {option: value[span] for option, value in options.items()}
    is_padded_so = all(0 <= n <= WIDEST_PADDING for pair in options["padding"] for n in pair)
    if len(image) > 3 or max(params["base_dilation"]) > 1 or not is_padded_so:
        return "jaxops has no such pool"
    shape = math.prod(before), *image, math.prod(after)
    window, strides, padding, dilation = options.values()
    windows = Windows.over(shape, window, strides, padding, dilation, "NHWC")
    if not windows.is_static:
        return "its shape is symbolic"
    if max(windows.spatial(windows.count)) == 1 or shape[-1] < fewest_channels:
        return NO_GAIN
    if not windows.all_see_the_input:
        return "a window holds only padding"
    result = equation.outvars[0].aval.shape
    return Rewrite(name, lambda x: pool(x.reshape(shape), **options).reshape(result))


_IDLE = 1, 1, (0, 0), 1  # the options of an axis that has no window
