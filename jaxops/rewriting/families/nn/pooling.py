"""Pooling. Axes before the windows' join the batch, and those after them the channels."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxops.ops.nn.convolution import depthwise_conv
from jaxops.ops.nn.pooling import avg_pool, max_pool
from jaxops.ops.nn.windows import WIDEST_PADDING, Windows
from jaxops.rewriting.compat import Equation
from jaxops.rewriting.match import NOT_FLOATS, Candidate, MatchResult, Rewrite
from jaxops.rewriting.patterns import Match, pattern
from jaxops.rewriting.table import rewrites


def _min_pool(x: Array, **options: Any) -> Array:
    return -max_pool(-x, **options)


_POOLS: dict[bool, Callable[..., Array]] = {True: max_pool, False: _min_pool}


@rewrites("reduce_window_max", "reduce_window_min", any_batch=True)
def _extremes(candidate: Candidate, **_: Any) -> MatchResult:
    is_max = candidate.equation.primitive.name == "reduce_window_max"
    return _by_pooling(candidate.equation, "max_pool", _POOLS[is_max])


@rewrites("select_and_scatter_add")
def _gradient_of_extremes(candidate: Candidate, *, select_prim: Any, **_: Any) -> MatchResult:
    if select_prim.name not in ("ge", "le"):
        return None
    found = _by_pooling(candidate.equation, "max_pool, gradient", _POOLS[select_prim.name == "ge"])
    if not isinstance(found, Rewrite):
        return found
    pool = found.function
    return found._replace(function=lambda g, x: jax.vjp(pool, x)[1](g)[0])


@pattern(x="image", scale=float)
def _avg_pool(x: Array, scale: Array) -> Array:
    return lax.reduce_window(x, 0.0, lax.add, (1,), (1,), "VALID") * scale


@rewrites(_avg_pool, any_batch=True)
def _as_avg_pool(match: Match) -> MatchResult:
    ((total, labels),) = match.steps("reduce_window_sum")
    summing, rounding = total.equation, 2 * jnp.finfo(total.dtype).eps
    is_a_mean = (
        abs(match.number("scale") * math.prod(summing.params["window_dimensions"]) - 1) <= rounding
    )
    if not is_a_mean or labels != match.result.labels or total.made_by is not summing:
        return None
    found = _by_pooling(summing, "avg_pool", functools.partial(avg_pool, count_padding=True))
    if not isinstance(found, Rewrite):
        return None  # the sum gives its own reason
    return found._replace(operands=summing.invars, inner=[summing])


@rewrites("reduce_window_sum", any_batch=True)
def _sums(candidate: Candidate, **_: Any) -> MatchResult:
    """A mean times the count would round a sum of whole numbers."""

    def sum_pool(x: Array, window: tuple[int, ...], **options: Any) -> Array:
        ones = jnp.ones((*window, x.shape[-1], 1), x.dtype)
        return depthwise_conv(x, ones, precision="highest", **options)

    found = _by_pooling(candidate.equation, "depthwise_conv", sum_pool)
    return found._replace(implementation="depthwise") if isinstance(found, Rewrite) else found


def _by_pooling(
    equation: Equation,
    name: str,
    pool: Callable[..., Array],
) -> MatchResult:
    params, aval = equation.params, equation.invars[-1].aval
    options = dict(
        window=params["window_dimensions"],
        strides=params["window_strides"],
        padding=params["padding"],
        dilation=params.get("window_dilation", (1,) * aval.ndim),
    )
    axes = [a for a, each in enumerate(zip(*options.values(), strict=True)) if each != _IDLE]
    if not jnp.issubdtype(aval.dtype, jnp.floating):
        return NOT_FLOATS
    if math.prod(options["window"]) == 1:
        return "its window is one element"
    span = slice(axes[0], axes[-1] + 1)
    before, image, after = aval.shape[: span.start], aval.shape[span], aval.shape[span.stop :]
    options = {option: value[span] for option, value in options.items()}
    is_padded_so = all(0 <= n <= WIDEST_PADDING for pair in options["padding"] for n in pair)
    if len(image) > 3 or max(params.get("base_dilation", [1])) > 1 or not is_padded_so:
        return "jaxops has no such pool"
    shape = math.prod(before), *image, math.prod(after)
    window, strides, padding, dilation = options.values()
    windows = Windows.over(shape, window, strides, padding, dilation, "NHWC")
    if not windows.is_static:
        return "its shape is symbolic"
    if max(windows.spatial(windows.count)) == 1:
        return "it has one window, which XLA takes as a reduction"
    if not windows.all_see_the_input:
        return "a window holds only padding"
    result = *before, *windows.spatial(windows.count), *after
    return Rewrite(
        name,
        lambda x: pool(x.reshape(shape), **options).reshape(result),
        on_a_gpu=name.startswith("max_pool"),
    )


_IDLE = 1, 1, (0, 0), 1  # the options of an axis that has no window
