"""Image ops, as TensorFlow defined them."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.errors import describe
from jaxops.core.precision import upcast
from jaxops.core.types import Shape
from jaxops.core.values import constant
from jaxops.graph.recipes.index import at_once
from jaxops.graph.recipes.math import divide_or_zero
from jaxops.ops.common.bounds import concrete
from jaxops.ops.common.floats import real_float
from jaxops.ops.image.colours import hsv_to_rgb, rgb_to_hsv
from jaxops.ops.image.filters import Taps, keys_cubic
from jaxops.ops.image.nms import non_max_suppression
from jaxops.ops.image.resizing import resize
from jaxops.ops.math.casting import in_dtype
from jaxops.ops.math.clipping import clip
from jaxops.ops.reduce import reductions
from jaxops.ops.reduce.sorting import sort

CUBIC_STEPS = 1024  # in the table of weights


class _InFloat32(NamedTuple):
    """The taps of the old kernels, whose rounding decides which pixel or table row is read."""

    method: str
    align: str

    def __call__(self, old: int, new: int) -> Taps:
        shrink = int(self.align == "corners" and new > 1)
        half = np.float32(0.5 * (self.align == "centers"))
        at = (np.arange(new, dtype=np.float32)[:, None] + half) * (
            np.float32(old - shrink) / np.float32(new - shrink)
        )
        if self.method == "nearest":
            sources = np.floor(np.float64(at) + 0.5 * (self.align == "corners")).astype(int)
            return sources.clip(0, old - 1), np.ones((new, 1))
        before, offsets = np.floor(at - half), np.arange(-1, 3)
        d = abs(np.rint((at - half - before) * CUBIC_STEPS) / CUBIC_STEPS - offsets)
        sources, a = before.astype(int) + offsets, -0.5 if half else -0.75
        weights = keys_cubic(d, a)
        if half:
            weights *= (sources >= 0) & (sources < old)
        return sources.clip(0, old - 1), weights / weights.sum(1, keepdims=True)


def resized(x: Array, size: Any, method: str, align_corners: bool, half_pixel: bool) -> Array:
    """With neither flag, only the first pixels are aligned. Nothing is antialiased."""
    if align_corners and half_pixel:
        raise ValueError("cannot align the corners and use half-pixel centres too")
    if x.ndim not in (3, 4) or len(size := constant("size", size)) != 2:
        raise ValueError(f"takes channels-last images and two sizes, got {describe(x)} and {size}")
    align: Any = "corners" if align_corners else "centers" if half_pixel else "origins"
    taps: Any = _InFloat32(method, align) if method in ("nearest", "cubic") else method
    return resize(x, size, method=taps, antialias=False, align=align)


def with_contrast(x: Array, factor: Any, axes: Shape = (-3, -2)) -> Array:
    mean = reductions.mean(x, axes, keepdims=True)
    # A second pass, since TensorFlow sums in pairs and XLA's order depends on the processor.
    mean += lax.stop_gradient(reductions.mean(x - mean, axes, keepdims=True))
    return in_dtype((x - mean) * factor + mean, mean.dtype)


def with_hue(x: Array, turns: Any) -> Array:
    """Keep a pixel's darkest and brightest values, whatever their signs, and move the third."""
    if x.shape[-1:] != (3,):
        raise ValueError(f"the last axis must hold 3 channels, got {describe(x)}")
    red, green, blue = jnp.unstack(wide := upcast(real_float("x", jnp.asarray(x))), axis=-1)
    low, middle, high = jnp.unstack(sort(wide), axis=-1)
    sextant = jnp.where(
        red < green,
        jnp.where(blue < red, 1, jnp.where(blue > green, 3, 2)),
        jnp.where(blue < green, 0, jnp.where(blue > red, 4, 5)),
    )

    def rising(sextant: Array, share: Array) -> Array:
        return jnp.where(sextant % 2 == 0, share, 1 - share)

    hue = (sextant + rising(sextant, divide_or_zero(middle - low, high - low)) + 6 * turns) % 6
    sextant = lax.optimization_barrier(jnp.floor(lax.stop_gradient(hue)))
    middle = low + rising(sextant, hue - sextant) * (high - low)
    places = (sextant[..., None] - jnp.array([0, 2, 4])) % 6
    ends = jnp.where((places == 0) | (places == 5), high[..., None], low[..., None])
    return in_dtype(jnp.where(places % 3 == 1, middle[..., None], ends), jnp.result_type(x, float))


def with_saturation(x: Array, factor: Any) -> Array:
    hue, saturation, value = jnp.unstack(rgb_to_hsv(x), axis=-1)
    return hsv_to_rgb(
        jnp.stack([hue, in_dtype(clip(saturation * factor, 0, 1), hue.dtype), value], -1)
    )


def best_boxes(boxes: Array, scores: Array, most: int, overlap: Any, least: Any) -> Array:
    with at_once():
        size = min(most, scores.size)
        return chosen(
            non_max_suppression(boxes, scores, size, iou_threshold=overlap, score_threshold=least)
        )


def chosen(places: Array) -> Array:
    """Drop the padding, whose length depends on values."""
    known = concrete("the scores", places, "size, with non_max_suppression")
    return places[: int((known >= 0).sum())]


def with_boxes(images: Array, boxes: Array, colours: Array | None) -> Array:
    """Draw each image's boxes on it, the later over the earlier, with the colours in turn."""
    if images.ndim != 4 or boxes.ndim != 3 or boxes.shape[::2] != (len(images), 4):
        raise ValueError(
            f"takes images and boxes for each, got {describe(images)} and {describe(boxes)}"
        )
    if colours is None or not colours.size:
        colours = jnp.array(_COLOURS, images.dtype).at[:, 0].max(images.shape[3] == 1)
    reach = jnp.array([images.shape[1] - 1, images.shape[2] - 1] * 2, np.float32)
    top, left, bottom, right = jnp.moveaxis(jnp.trunc(boxes * reach), 2, 0)[..., None, None]
    y, x = jnp.arange(images.shape[1])[:, None], jnp.arange(images.shape[2])
    is_inside = (top <= y) & (y <= bottom) & (left <= x) & (x <= right)
    is_edge = is_inside & ((y == top) | (y == bottom) | (x == left) | (x == right))
    last = jnp.where(is_edge, jnp.arange(boxes.shape[1])[:, None, None], -1).max(1, initial=-1)
    painted = jnp.asarray(colours, images.dtype)[last % len(colours), : images.shape[3]]
    return jnp.where(last[..., None] < 0, images, painted)


_COLOURS = [
    (1, 1, 0, 1), (0, 0, 1, 1), (1, 0, 0, 1), (0, 1, 0, 1), (0.5, 0, 0.5, 1),
    (0.5, 0.5, 0, 1), (0.5, 0, 0, 1), (0, 0, 0.5, 1), (0, 1, 1, 1), (1, 0, 1, 1),
]  # fmt: skip
