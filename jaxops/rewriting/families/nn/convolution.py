"""Convolutions in any layout, and those that autodiff has written for their gradients."""

from typing import Any

import jax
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

NO_SUCH = "jaxops has no such convolution"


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
    if not 1 <= len(image) <= 3 or np.max(padding) > WIDEST_PADDING:
        return NO_SUCH
    if groups == 1 and _is_for_a_kernel(candidate):
        return _for_a_kernel(candidate)
    if batch_group_count > 1:
        return NO_SUCH
    if max(lhs_dilation) > 1 and (
        isinstance(found := _transposed(candidate), Rewrite) or groups == 1
    ):
        return found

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
    strides, dilation, groups = map(
        params.get, ("lhs_dilation", "rhs_dilation", "feature_group_count")
    )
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
        flipped = lax.rev(kernel, window).transpose(*window, outputs, inputs)
        *size, _, columns = flipped.shape
        by_group = flipped.reshape(*size, groups, -1, columns).swapaxes(-3, -2)
        y = conv_transpose(
            x.transpose(batch, *image, channels),
            by_group.reshape(*size, -1, groups * columns),
            shape,
            strides,
            padding=[(before, max(after, 0)) for before, after in padding],
            dilation=dilation,
            groups=groups,
            precision=params["precision"],
        )
        return y.transpose(np.argsort(last))

    return Rewrite("conv_transpose", by_conv_transpose)


def _is_for_a_kernel(candidate: Candidate) -> bool:
    """Either reading is right. A kernel's gradient has a whole image as its window."""
    params, (_, kernel) = candidate.equation.params, candidate.types
    _, (_, _, *window), (_, _, *result) = params["dimension_numbers"]
    if not candidate.place.in_a_backward_pass or why_unsupported(candidate.equation.invars):
        return False
    taps, pixels = np.take(kernel.shape, window), np.take(candidate.result.shape, result)
    return params["batch_group_count"] > 1 or bool(taps.prod() > pixels.prod())


def _for_a_kernel(candidate: Candidate) -> MatchResult:
    """The batch and the channels have changed places, and so have the strides and the dilation."""
    params, (x, g) = candidate.equation.params, candidate.types
    (channels, batch, *image), (outputs, rows, *pixels), result = params["dimension_numbers"]
    last = *result[2:], *result[:2]
    shape, count = [candidate.result.shape[a] for a in last], np.take(g.shape, pixels)
    strides, dilation, gaps = map(
        np.array, map(params.get, ("rhs_dilation", "window_strides", "lhs_dilation"))
    )
    before = np.array(params["padding"])[:, 0]
    covered = (count - 1) * strides + (np.array(shape[:-2]) - 1) * dilation + 1
    padding = np.stack([before, covered - before - (np.take(x.shape, image) - 1) * gaps - 1], 1)
    margins = [(0, 0, 0), *map(tuple, np.c_[padding.clip(max=0), gaps - 1].tolist()), (0, 0, 0)]
    options: Any = dict(
        strides=strides.tolist(),
        padding=padding.clip(0).tolist(),
        dilation=dilation.tolist(),
        groups=params["batch_group_count"],
        precision=params["precision"],
    )

    def by_the_rule(x: Array, g: Array) -> Array:
        x = lax.pad(x.transpose(batch, *image, channels), np.zeros((), x.dtype), margins)
        pullback = jax.vjp(lambda kernel: conv(x, kernel, **options), jnp.zeros(shape, x.dtype))[1]
        return pullback(g.transpose(rows, *pixels, outputs))[0].transpose(np.argsort(last))

    return Rewrite("conv, the kernel's gradient", by_the_rule)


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
