"""Resizing images, an axis at a time. Each pixel gathers only those that it is made of."""

import math
from collections.abc import Callable
from typing import Any, cast, get_args

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.attributes import countable, integers, option
from jaxops.core.decorator import op
from jaxops.core.errors import describe
from jaxops.core.implementation import Thresholds
from jaxops.core.precision import upcast
from jaxops.core.types import Arguments, ArrayLike, Ints, Shape, Spec
from jaxops.ops.common import rows
from jaxops.ops.common.floats import as_float
from jaxops.ops.image.filters import Alignment, Filter, Method, Taps, transposed
from jaxops.ops.image.resampling import blend

LONGEST_SIDE = 2**22  # since the taps are tabulated on the host


@op(
    family="image",
    namespace="image",
    arrays="x",
    linear="x",
    nd4j=(
        "image_resize",
        "resize_images",
        "resize_bilinear",
        "resize_nearest_neighbor",
        "resize_bicubic",
        "resize_area",
    ),
    tensorflow=("ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic", "ResizeArea"),
    onnx="Resize",
)
def resize(
    x: ArrayLike,
    size: Ints,
    *,
    method: Method | Callable[[int, int], Taps] = "linear",
    antialias: bool = True,
    align: Alignment = "centers",
) -> Array:
    """Resample images to another size.

    A NaN reaches only the pixels that are made from it.

    Args:
        x: `[..., *spatial, channels]`.
        size: The new lengths of the axes just before the channels or, as in `jax.image.resize`, of
            every axis. One number serves all the spatial axes of a batch of images.
        method: `"nearest"`, `"linear"`, `"cubic"`, `"area"`, `"lanczos3"`, `"lanczos5"`,
            `"gaussian"` or `"mitchell"`. It may also be a function of an axis's old and new lengths
            that returns two NumPy matrices: the old positions that each new pixel reads, and their
            weights.
        antialias: Whether to widen the filter when an axis shrinks, as JAX does. By default PyTorch
            does not.
        align: `"centers"` puts the pixels' centres at halves. `"corners"` matches the centres of
            the first and the last pixels, and `"origins"` only those of the first.

    Returns:
        The resized array. A method that reads one pixel keeps the dtype, and the others give
        floats.

    Gradient:
        Each new pixel's cotangent goes back to the pixels that it read, by the same weights.

    Raises:
        ValueError: If `size` does not suit `x` or could be read in two ways, an option is unknown,
            or a resized axis is empty or symbolic.

    Examples:
        >>> jo.image.resize([1, 2, 3, np.nan], [8])
        Array([1.  , 1.25, 1.75, 2.25, 2.75,  nan,  nan,  nan], dtype=float32)
    """
    taps: Any = method
    shape, axes = cast(Any, size)
    picks = _picks(taps)
    y = x = x if picks else as_float(x)
    for axis in _shrinking_first(x.shape, shape, axes):
        sources, weights = taps(x.shape[axis], shape[axis])
        if picks:
            y = rows.take(y, jnp.asarray(sources[:, 0], np.int32), "clip", axis)
        else:
            y = blend(upcast(y), axis, sources, weights)
    return y.astype(x.dtype)


@resize.backward
def _resize_backward(g: Array, x: Array, size: Any, method: Callable[[int, int], Taps]) -> Array:
    dx = upcast(g)
    for axis in _shrinking_first(g.shape, x.shape, size[1]):
        dx = blend(dx, axis, *transposed(method(x.shape[axis], g.shape[axis]), x.shape[axis]))
    return dx


@resize.prepare
def _find_the_shape(x: Spec, size: Any, method: Any, antialias: bool, align: str) -> Arguments:
    blurs = method in ("gaussian", "mitchell")
    if not callable(method):
        option("align", align, *get_args(Alignment))
        method = Filter(option("method", method, *get_args(Method)), antialias, align)
    sizes = integers("size", size, least=0)
    if type(size) is not tuple:
        if x.ndim in (2, 3):
            raise ValueError(
                f"a size of {size} has two readings for {describe(x)}. For a height and a width,"
                f" write {[size, size]}; for the one axis before the last, write {[size]}"
            )
        sizes *= max(x.ndim - 2, 1)
    if len(sizes) > x.ndim:
        raise ValueError(f"size is {list(sizes)}, but x is {describe(x)}")
    shape = sizes if len(sizes) == x.ndim else (*x.shape[: -1 - len(sizes)], *sizes, x.shape[-1])
    for old, new in zip(x.shape, shape, strict=True):
        is_known = type(old) is type(new) is int
        if old != new and not (is_known and 0 < min(old, new) <= max(old, new) <= LONGEST_SIDE):
            raise ValueError(
                f"cannot resize an axis of {old} to {new}; each must be a known length from 1 to"
                f" {LONGEST_SIDE}"
            )
    named = range(x.ndim - 1 - len(sizes), x.ndim - 1) if blurs and len(sizes) < x.ndim else ()
    axes = tuple(a for a, n in enumerate(shape) if n != x.shape[a] or (a in named and n != 0))
    return dict(size=(countable(*shape), axes), method=method)


@resize.beats_jax(
    Thresholds("0.10.2", "0.12.2", fewest_elements=2**15, most_growth=4, fewest_channels=16)
)
def _picks_or_blends_whole_pixels(
    x: Array, size: Any, method: Any, fewest_elements: int, most_growth: int, fewest_channels: int
) -> bool:
    shape = size[0]
    growth, has_channels = math.prod(shape) / x.size, shape[-1] == x.shape[-1]
    grows_little = growth < 1 or (growth <= most_growth and shape[-1] >= fewest_channels)
    is_large = max(x.size, math.prod(shape)) >= fewest_elements
    return is_large and (_picks(method) or (has_channels and grows_little))


def _picks(method: Callable[[int, int], Taps]) -> bool:
    """Say whether each new pixel is one old one."""
    return method(1, 1)[0].shape[1] == 1


def _shrinking_first(old: Shape, new: Shape, axes: Shape) -> list[int]:
    return sorted(axes, key=lambda axis: new[axis] / old[axis])
