"""Cutting boxes out of images, and resampling each to one size."""

import math
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.attributes import countable, integers, option
from jaxops.core.checks import Requirement, all_of
from jaxops.core.decorator import op
from jaxops.core.errors import describe
from jaxops.core.types import Arguments, ArrayLike, Ints, Shape, Spec
from jaxops.ops.common import rows
from jaxops.ops.common.bounds import each_is, in_range
from jaxops.ops.common.floats import real_floats
from jaxops.ops.common.fusion import with_materialized


class _Samples(NamedTuple):
    """Along one axis, for each box and new pixel: the old pixel before it, and how far past it."""

    before: Array
    past: Array
    is_inside: Array


@op(
    family="image",
    namespace="image",
    arrays=("images", "boxes", "box_indices"),
    indices="box_indices",
    upcast=True,
    nd4j="crop_and_resize",
    tensorflow="CropAndResize",
)
def crop_and_resize(
    images: ArrayLike,
    boxes: ArrayLike,
    box_indices: ArrayLike,
    size: Ints,
    *,
    method: Literal["linear", "nearest"] = "linear",
    fill_value: float = 0.0,
) -> Array:
    """Cut boxes out of images, and resample each to one size, as TensorFlow does.

    Args:
        images: `[batch, height, width, channels]`.
        boxes: `[count, 4]`, each `(y1, x1, y2, x2)`. 0 and 1 are the centres of the first and the
            last pixel.
        box_indices: `[count]`, the image that each box is cut from.
        size: The height and the width of each result, or one number for both.
        method: `"linear"` or `"nearest"`.
        fill_value: The value of a sample that falls outside its image.

    Returns:
        `[count, *size, channels]`, as floats.

    Gradient:
        Both `images` and `boxes` have one.

    Raises:
        ValueError: If the shapes do not match, an index is out of range, or a box is not finite.
            Under `jit`, a bad traced value makes a float result NaN instead.
        TypeError: If an array is complex, or `box_indices` does not hold integers.

    Examples:
        >>> image = jnp.arange(4.0).reshape(1, 2, 2, 1)
        >>> jo.image.crop_and_resize(image, [[0, 0, 0, 2]], [0], (1, 5), fill_value=-1).ravel()
        Array([ 0. ,  0.5,  1. , -1. , -1. ], dtype=float32)
    """
    return _cropped(images, boxes, box_indices, size, method, fill_value)[0]


@crop_and_resize.forward_pass
def _cropped(
    images: Array, boxes: Array, box_indices: Array, size: Any, method: str, fill_value: float
) -> tuple[Array, Any]:
    images, boxes = real_floats(images=images, boxes=boxes)
    samples = tuple(
        _samples(boxes[:, i], boxes[:, i + 2], images.shape[i + 1], size[i], method) for i in (0, 1)
    )
    table = images.reshape(math.prod(images.shape[:3]), images.shape[3])
    corners = _corners(images, box_indices, samples, method)
    y = sum(rows.take(table, at, "clip") * (dy * dx) for at, dy, dx, _ in corners)
    return jnp.where(_is_inside(*samples), y, fill_value), samples


@crop_and_resize.backward
def _crop_and_resize_backward(
    g: Array, images: Array, box_indices: Array, residuals: Any, size: Shape, method: str
) -> tuple[Array, Array | None]:
    g = jnp.where(_is_inside(*residuals), g, 0)
    table = images.reshape(math.prod(images.shape[:3]), images.shape[3])
    dtable, down, across = jnp.zeros_like(table, g.dtype), 0 * g[..., 0], 0 * g[..., 0]
    for at, dy, dx, (y_sign, x_sign) in _corners(images, box_indices, residuals, method):
        dtable = rows.combine("add", dtable, at, g * (dy * dx), "clip")
        seen = (g * rows.take(table, at, "clip")).sum(-1)
        down, across = down + y_sign * dx[..., 0] * seen, across + x_sign * dy[..., 0] * seen
    if method == "nearest":
        return dtable.reshape(images.shape), None
    moves = down.sum(2) * (images.shape[1] - 1), across.sum(1) * (images.shape[2] - 1)
    ends = [(move * _shares(n, g.dtype)).sum(1) for move, n in zip(moves, size, strict=True)]
    starts = [move.sum(1) - end for move, end in zip(moves, ends, strict=True)]
    return dtable.reshape(images.shape), jnp.stack([*starts, *ends], 1)


def _shares(n: int, dtype: Any) -> Array:
    return jnp.asarray(np.linspace(0, 1, n) if n > 1 else [0.5], dtype)


def _samples(start: Array, end: Array, old: Any, new: int, method: str) -> _Samples:
    def split(at: Array) -> _Samples:
        is_inside = (at >= 0) & (at <= old - 1)
        at = jnp.where(is_inside, at, 0)
        before = jnp.floor(at + 0.5 * (method == "nearest"))
        return _Samples(before.astype(np.int32), (at - before) * (method != "nearest"), is_inside)

    shares = _shares(new, start.dtype)
    at = start[:, None] + (end - start)[:, None] * shares
    # Rounding must not carry the last sample of a box that ends at the edge outside the image.
    at = jnp.where(shares == 1, end[:, None], at)
    return with_materialized(split, at * (old - 1))


def _corners(
    images: Array, box_indices: Array, samples: tuple[_Samples, ...], method: str
) -> Iterator[tuple[Array, Array, Array, tuple[int, int]]]:
    """Yield each neighbour's pixel number, its two weights, and the signs of their slopes.

    A sample that lies on a pixel has it as both neighbours, so that a NaN beside it stays there.
    """
    ys, xs = samples
    first = rows.positions(box_indices, images.shape[0])[:, None, None] * images.shape[1]
    for is_below, is_right in np.ndindex((1, 1) if method == "nearest" else (2, 2)):
        y, x = ys.before + is_below * (ys.past > 0), xs.before + is_right * (xs.past > 0)
        dy, dx = ys.past if is_below else 1 - ys.past, xs.past if is_right else 1 - xs.past
        at = (first + y[:, :, None]) * images.shape[2] + x[:, None]
        yield at, dy[:, :, None, None], dx[:, None, :, None], (2 * is_below - 1, 2 * is_right - 1)


def _is_inside(ys: _Samples, xs: _Samples) -> Array:
    return ys.is_inside[:, :, None, None] & xs.is_inside[:, None, :, None]


@crop_and_resize.prepare
def _match_the_boxes(
    images: Spec, boxes: Spec, box_indices: Spec, size: Any, method: str
) -> Arguments:
    option("method", method, "linear", "nearest")
    if images.ndim != 4:
        raise ValueError(f"images must be [batch, height, width, channels], got {describe(images)}")
    if box_indices.ndim != 1 or boxes.shape != (*box_indices.shape, 4):
        raise ValueError(
            f"takes a row of 4 and an index for each box, got {describe(boxes)} and"
            f" {describe(box_indices)}"
        )
    if len(sizes := integers("size", size, least=1)) not in (1, 2):
        raise ValueError(f"size must be one number or two, got {list(sizes)}")
    countable(*images.shape[:3])
    return dict(size=countable(boxes.shape[0], sizes[0], sizes[-1], images.shape[3])[1:3])


@crop_and_resize.requires
def _boxes_exist(images: Array, boxes: Array, box_indices: Array) -> Requirement | None:
    return all_of(
        in_range("box_indices", box_indices, np.shape(images)[0]),
        each_is("boxes", boxes, lambda boxes: abs(boxes) < np.inf, "finite"),
    )


@crop_and_resize.examples
def _one_whole_image(shape: Shape, dtype: np.dtype[Any]) -> list[np.ndarray]:
    return [np.ones(shape, dtype), np.array([[0, 0, 1, 1]], dtype), np.zeros(1, np.int32)]
