"""Convolutions, in any layout."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.types import Shape
from jaxops.ops.nn.convolution import conv, conv_transpose
from jaxops.ops.nn.patches import im2col
from jaxops.ops.nn.windows import WIDEST_PADDING, Windows
from jaxops.rewriting.constants import ask_of_constants
from jaxops.rewriting.match import NOT_FLOATS, Candidate, MatchResult, Rewrite
from jaxops.rewriting.replacement import why_unsupported
from jaxops.rewriting.table import rewrites


@rewrites("conv_general_dilated", any_batch=True)
def _convolution(
    candidate: Candidate,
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
) -> MatchResult:
    (batch, channels, *image), (outputs, inputs, *window), result = dimension_numbers
    (x, kernel), groups = candidate.types, feature_group_count
    if not candidate.is_on_floats or candidate.result.dtype != x.dtype:
        return NOT_FLOATS if candidate.result.dtype == x.dtype else "its result has another dtype"
    if batch_group_count > 1 or not 1 <= len(image) <= 3 or np.max(padding) > WIDEST_PADDING:
        return "jaxops has no such convolution"
    if groups == 1 and max(lhs_dilation) > 1:
        return _transposed(candidate)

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
    if groups == shape[-1] > 1 and not np.any(margins) and _copies_patches(candidate, windows):
        return _by_im2col(candidate, windows)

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


def _transposed(candidate: Candidate) -> MatchResult:
    """A convolution of a spaced-out input is the transpose of one with strides."""
    params, kernel = candidate.equation.params, candidate.types[1]
    (batch, channels, *image), (outputs, inputs, *window), result = params["dimension_numbers"]
    strides, dilation = params["lhs_dilation"], params["rhs_dilation"]
    if reason := why_unsupported(candidate.equation.invars):
        return reason
    if max(params["window_strides"]) > 1:
        return "it has strides and spaces out its input too"
    reaches = [(kernel.shape[axis] - 1) * d for axis, d in zip(window, dilation, strict=True)]
    padding = [(r - a, r - b) for r, (a, b) in zip(reaches, params["padding"], strict=True)]
    if any(a < 0 or b <= -s for (a, b), s in zip(padding, strides, strict=True)):
        return "it pads by more than its kernel reaches"
    last = result[0], *result[2:], result[1]
    shape = [candidate.result.shape[axis] for axis in last]

    def by_conv_transpose(x: Array, kernel: Array) -> Array:
        y = conv_transpose(
            x.transpose(batch, *image, channels),
            lax.rev(kernel, window).transpose(*window, outputs, inputs),
            shape,
            strides,
            padding=[(before, max(after, 0)) for before, after in padding],
            dilation=dilation,
            precision=params["precision"],
        )
        return y.transpose(np.argsort(last))

    return Rewrite("conv_transpose", by_conv_transpose)


def _copies_patches(candidate: Candidate, windows: Windows) -> bool:
    """Say whether the kernel is the constant one of `lax.conv_general_dilated_patches`."""
    outputs, inputs, *window = candidate.equation.params["dimension_numbers"][1]
    taps = windows.num_taps

    def is_identity(kernel: Array) -> list[Array]:
        by_channel = kernel.transpose(outputs, inputs, *window).reshape(-1, taps, taps)
        return [(by_channel == jnp.eye(taps, dtype=kernel.dtype)[None]).all()]

    has_its_shape = candidate.types[1].shape[outputs] == windows.shape[-1] * taps
    return has_its_shape and any(
        ask_of_constants(candidate.equation.invars[1:], candidate.def_use, is_identity)
    )


def _by_im2col(candidate: Candidate, windows: Windows) -> Rewrite:
    (batch, channels, *image), _, result = candidate.equation.params["dimension_numbers"]
    size, strides, padding, dilation = map(
        windows.spatial, (windows.size, windows.strides, windows.padding, windows.dilation)
    )

    def by_im2col(x: Array, kernel: Array) -> Array:
        x = x.transpose(batch, *image, channels)
        patches = im2col(x, size, strides, padding=padding, dilation=dilation)
        # The kernel's zeros turn a value that is not finite into NaN for the rest of its window.
        spoilers = windows.reduce((~jnp.isfinite(x)).astype(np.float32), 0.0, lax.add)
        spoilers = jnp.expand_dims(spoilers, range(x.ndim - 1, patches.ndim - 1))
        patches = jnp.where(
            spoilers > (~jnp.isfinite(patches)).astype(np.float32), jnp.nan, patches
        )
        y = lax.collapse(jnp.moveaxis(patches, -1, x.ndim - 1), x.ndim - 1)
        return y.transpose(np.argsort([result[0], *result[2:], result[1]]))

    return Rewrite("im2col", by_im2col)
