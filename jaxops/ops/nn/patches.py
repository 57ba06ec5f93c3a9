"""Laying the windows over an image side by side, and adding them back."""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.attributes import countable, integers
from jaxops.core.decorator import op
from jaxops.core.dispatcher import dispatched
from jaxops.core.errors import describe
from jaxops.core.implementation import Call, Implementation, Thresholds
from jaxops.core.precision import upcast
from jaxops.core.samples import Sample, normal
from jaxops.core.types import Arguments, ArrayLike, Ints, Shape, Spec
from jaxops.ops.common import rows
from jaxops.ops.common.floats import as_totals
from jaxops.ops.nn.windows import Layout, Padding, Windows


@op(
    family="nn",
    arrays="x",
    linear="x",
    overflows=False,
    nd4j=("im2col", "extract_image_patches"),
    tensorflow="ExtractImagePatches",
)
def im2col(
    x: ArrayLike,
    window: Ints,
    strides: Ints = 1,
    *,
    padding: Padding = "VALID",
    layout: Layout = "NHWC",
    dilation: Ints = 1,
) -> Array:
    """Return the patch of `x` in each window, padded with zeros.

    Args:
        x: `[batch, *spatial, channels]`, with 1 to 3 spatial axes.
        window: The size of a window: one number, or one for each spatial axis.
        strides: The step between windows: one number, or one for each spatial axis.
        padding: `"VALID"` for none, `"SAME"` for `ceil(n / stride)` windows, one width for every
            side, or a `(before, after)` pair for each spatial axis.
        layout: `"NHWC"` for channels last, or `"NCHW"` for channels second. Both serve any rank.
        dilation: The step between a window's taps: one number, or one for each spatial axis.

    Returns:
        `[batch, *positions, *window, channels]` or, with channels second,
        `[batch, channels, *window, *positions]`.

    Gradient:
        The `col2im` of the cotangent.

    Raises:
        ValueError: If a window does not fit, or an option is out of range or could be read in two
            ways.

    Examples:
        >>> jo.im2col(jnp.arange(3).reshape(1, 3, 1), 2)[0, :, :, 0].tolist()
        [[0, 1], [1, 2]]
    """
    return _patches(x, window)


@im2col.backward
def _im2col_backward(g: Array, window: Windows) -> Array:
    return _overlaid(g, window)


@im2col.beats_jax(Thresholds("0.10.2", "0.12.2"))
def _at_any_size() -> bool:
    """JAX convolves in groups with a kernel of zeros and ones."""
    return True


@im2col.prepare
def _place_the_windows(
    x: Spec, window: Any, strides: Any, padding: Any, layout: str, dilation: Any
) -> Arguments:
    windows = Windows.over(x.shape, window, strides, padding, dilation, layout)
    countable(*_shape_of_patches(windows))
    return dict(window=windows, strides=None, padding=None, layout=None, dilation=None)


@op(family="nn", arrays="patches", linear="patches", nd4j="col2im", onnx="Col2Im")
def col2im(
    patches: ArrayLike,
    size: Ints,
    strides: Ints = 1,
    *,
    padding: Padding = "VALID",
    layout: Layout = "NHWC",
    dilation: Ints = 1,
) -> Array:
    """Add each patch onto its window in an image. It is the transpose of `im2col`.

    Args:
        patches: An array in the shape that `im2col` returns.
        size: The spatial size of the images: one number, or one for each axis.
        strides: The step between windows: one number, or one for each spatial axis.
        padding: `"VALID"` for none, `"SAME"` for `ceil(n / stride)` windows, one width for every
            side, or a `(before, after)` pair for each spatial axis.
        layout: `"NHWC"` for channels last, or `"NCHW"` for channels second. Both serve any rank.
        dilation: The step between a window's taps: one number, or one for each spatial axis.

    Returns:
        `[batch, *size, channels]`, in the given layout.

    Gradient:
        The `im2col` of the cotangent.

    Raises:
        ValueError: If images of that size would not give such patches.

    Examples:
        >>> jo.col2im(jnp.ones((1, 2, 2, 1)), 3).ravel()
        Array([1., 2., 1.], dtype=float32)
    """
    patches = as_totals(patches)
    return _overlaid(patches, size).astype(patches.dtype)


@col2im.backward
def _col2im_backward(g: Array, size: Windows) -> Array:
    return _patches(g, size)


@col2im.prepare
def _find_the_windows(
    patches: Spec, size: Any, strides: Any, padding: Any, layout: str, dilation: Any
) -> Arguments:
    rank, sizes, shape = patches.ndim // 2 - 1, integers("size", size, least=0), patches.shape
    if patches.ndim % 2 or rank < 1 or len(sizes) not in (1, rank):
        raise ValueError(f"patches is {describe(patches)}, which no image of size {size} gives")
    sizes *= rank // len(sizes)
    if str(layout).startswith("NC"):
        image, window = (*shape[:2], *sizes), shape[2 : 2 + rank]
    else:
        image, window = (shape[0], *sizes, shape[-1]), shape[1 + rank : -1]
    windows = Windows.over(countable(*image), window, strides, padding, dilation, layout)
    if shape != (expected := _shape_of_patches(windows)):
        raise ValueError(f"patches is {describe(patches)}, but those images give {list(expected)}")
    return dict(size=windows, strides=None, padding=None, layout=None, dilation=None)


def _shape_of_patches(windows: Windows) -> Shape:
    shape = windows.shape
    count = windows.spatial(windows.count)
    size = windows.spatial(windows.size)
    if windows.channel_axis == 1:
        return (*shape[:2], *size, *count)
    return (shape[0], *count, *size, shape[-1])


@dispatched("col2im im2col")
def _patches(x: Array, windows: Any) -> Array:
    shape, axis = _with_pixels_in_a_row(windows)
    return rows.take(x.reshape(shape), _pixels(windows), "zero", axis)


@dispatched("col2im im2col")
def _overlaid(patches: Array, windows: Any) -> Array:
    shape, axis = _with_pixels_in_a_row(windows)
    return rows.total(upcast(patches), _pixels(windows), shape, "zero", axis).reshape(windows.shape)


def _has_contiguous_rows(call: Call) -> bool | str:
    windows = call.windows
    is_so = windows.channel_axis != 1 and windows.dilation[-2] == 1 and 0 not in windows.shape
    return is_so or "a row of a window is not contiguous"


contiguous = Implementation(
    "contiguous",
    "Copies each row of a window whole, with channels last.",
    supports=_has_contiguous_rows,
    samples=[Sample("im2col", normal(8, 32, 32, 4), 3, (2, 1), padding="SAME")],
)


@_patches.implement(contiguous)
def _copied_by_rows(x: Array, windows: Windows) -> Array:
    return windows.patches(x).reshape(_shape_of_patches(windows))


@_overlaid.implement(contiguous)
def _added_by_rows(patches: Array, windows: Windows) -> Array:
    return windows.from_patches(upcast(patches))


def _with_pixels_in_a_row(windows: Windows) -> tuple[Shape, int]:
    shape, pixels = windows.shape, math.prod(windows.spatial(windows.shape))
    return (
        ((*shape[:2], pixels), 2)
        if windows.channel_axis == 1
        else ((shape[0], pixels, shape[-1]), 1)
    )


def _pixels(windows: Windows) -> Array:
    """Number the pixel that each tap of each window sees, with -1 for the padding."""
    rank = len(windows.shape) - 2
    of_taps, of_windows = (0, rank) if windows.channel_axis == 1 else (rank, 0)

    def along(n: Any, axis: int) -> Array:
        others = [other for other in range(2 * rank) if other != axis]
        return jnp.expand_dims(jnp.arange(n, dtype=np.int32), others)

    number, is_inside = jnp.zeros((), np.int32), jnp.array(True)
    for i, axis in enumerate(windows.spatial(range(rank + 2))):
        starts = along(windows.count[axis], of_windows + i) * windows.strides[axis]
        offsets = along(windows.size[axis], of_taps + i) * windows.dilation[axis]
        seen = starts + offsets - windows.padding[axis][0]
        number = number * windows.shape[axis] + seen
        is_inside &= (seen >= 0) & (seen < windows.shape[axis])
    return jnp.where(is_inside, number, -1)
