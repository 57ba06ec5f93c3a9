"""Convolutions, in any layout."""

from typing import Any

import numpy as np
from jax import Array, lax

from jaxops.core.types import Shape
from jaxops.ops.nn.convolution import conv
from jaxops.ops.nn.convolving import is_tuned
from jaxops.ops.nn.dense import FEW_CHANNELS
from jaxops.ops.nn.windows import WIDEST_PADDING, Windows
from jaxops.rewriting.sites import NO_GAIN, NOT_FLOATS, Rewrite, Site, Verdict
from jaxops.rewriting.table import obstacle, rewrites


@rewrites("conv_general_dilated", any_batch=True)
def _convolution(
    site: Site,
    *,
    window_strides: Shape,
    padding: tuple[tuple[int, int], ...],
    lhs_dilation: Shape,
    rhs_dilation: Shape,
    dimension_numbers: Any,
    feature_group_count: int,
    batch_group_count: int,
    precision: Any,
    **_: Any,
) -> Verdict:
    (batch, channels, *image), (outputs, inputs, *window), result = dimension_numbers
    (x, kernel), groups = site.types, feature_group_count
    if not site.is_on_floats or site.result.dtype != x.dtype:
        return NOT_FLOATS if site.result.dtype == x.dtype else "its result has another dtype"
    if batch_group_count > 1 or not 1 <= len(image) <= 3 or np.max(padding) > WIDEST_PADDING:
        return "jaxops has no such convolution"
    if groups == 1 and max(lhs_dilation) > 1:
        return NO_GAIN

    # The op neither crops nor spaces out its input, so that comes first.
    axes = zip(padding, lhs_dilation, strict=True)
    margins = [(0, 0, 0), *((min(a, 0), min(b, 0), d - 1) for (a, b), d in axes), (0, 0, 0)]
    padding = tuple((max(before, 0), max(after, 0)) for before, after in padding)
    last = batch, *image, channels
    lengths = zip((x.shape[axis] for axis in last), margins, strict=True)
    shape = tuple(n + before + after + (n - 1) * gap for n, (before, after, gap) in lengths)
    if any(type(n) is not int for n in (*shape[1:], *kernel.shape)):
        return "its shape is symbolic"
    if min(shape[1:]) < 1:
        return "it crops all of its input"
    size = tuple(kernel.shape[axis] for axis in window)
    windows = Windows.over(shape, size, window_strides, padding, rhs_dilation, "NHWC")
    is_depthwise = groups == shape[-1] > 1 and windows.unrolls
    if not is_depthwise and (reason := obstacle(site.equation.invars)):
        return reason
    is_thin = groups == windows.num_taps == 1 and shape[-1] <= FEW_CHANNELS
    if is_thin or not is_tuned(windows, groups, kernel.shape[outputs]):
        return NO_GAIN

    def by_conv(x: Array, kernel: Array) -> Array:
        x = x.transpose(last)
        y = conv(
            lax.pad(x, np.zeros((), x.dtype), margins) if np.any(margins) else x,
            kernel.transpose(*window, inputs, outputs),
            window_strides,
            padding=padding,
            dilation=rhs_dilation,
            groups=groups,
            precision=precision,
        )
        return y.transpose(np.argsort([result[0], *result[2:], result[1]]))

    return Rewrite("conv", by_conv)
