"""ND4J's encodings of the image ops."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.attributes import one_axis
from jaxops.core.errors import describe
from jaxops.core.values import constant, scalar
from jaxops.graph.recipes import image as recipes
from jaxops.graph.recipes.index import at_once
from jaxops.graph.recipes.nn import flat_patches
from jaxops.nd4j.convention import translator
from jaxops.nd4j.encoding import Rest, encoded, one_of
from jaxops.ops.image.cropping import crop_and_resize
from jaxops.ops.image.nms import greedily
from jaxops.ops.image.resizing import resize
from jaxops.ops.math.casting import in_dtype
from jaxops.ops.math.identities import ensure

_METHODS = "linear", "nearest", "cubic", "area", "gaussian", "lanczos3", "lanczos5", "mitchell"


@encoded(
    "rgb_to_grs", "rgb_to_hsv", "hsv_to_rgb", "rgb_to_yiq", "yiq_to_rgb", "rgb_to_yuv", "yuv_to_rgb"
)
def _convert(x: Array, *, op: str, axis: int = -1) -> Array:
    return _with_channels_last(translator.op(op), x, axis)


def _with_channels_last(function: Callable[[Array], Array], x: Array, axis: int) -> Array:
    axis = one_axis(axis, x.ndim)
    return jnp.moveaxis(function(jnp.moveaxis(x, axis, -1)), -1, axis)


def _amount(given: Any, number: Any) -> Any:
    if given is None and number is None:
        raise TypeError("needs an amount, as an input or a targ")
    return number if given is None else given.reshape(())


@encoded("adjust_contrast", "adjust_contrast_v2")
def _adjust_contrast(
    x: Array, given: Array | None = None, *, op: str, factor: float | None = None
) -> Array:
    """Scales each channel about its mean: that of the batch, or for `_v2` that of the image."""
    axes = (-3, -2) if op.endswith("v2") else tuple(range(x.ndim - 1))
    return recipes.with_contrast(x, _amount(given, factor), axes)


@encoded("adjust_hue", "adjust_saturation")
def _adjust(
    x: Array, given: Array | None = None, *, op: str, axis: int = -1, amount: float | None = None
) -> Array:
    """Adds turns to the hue, or multiplies the saturation."""
    adjust = recipes.with_hue if op == "adjust_hue" else recipes.with_saturation
    return _with_channels_last(lambda x: adjust(x, _amount(given, amount)), x, axis)


@encoded("resize_bilinear", "resize_nearest_neighbor", "resize_bicubic", "resize_area")
def _resize(
    x: Array,
    given: Array | None = None,
    *,
    op: str,
    size: Rest,
    align_corners: bool = False,
    half_pixel: bool = False,
) -> Array:
    """With neither flag, `align="origins"`."""
    method = next(method for method in _METHODS if method in op)
    y = recipes.resized(x, size if given is None else given, method, align_corners, half_pixel)
    return in_dtype(y, np.float32) if method in ("cubic", "area") else y


@encoded("resize_images")
def _resize_by_method(
    x: Array, size: Array, *, method: int = 0, align_corners: bool = False, unused: bool = False
) -> Array:
    """The four above, by method 0 linear, 1 nearest, 2 cubic and 3 area."""
    y = recipes.resized(x, size, one_of("method", method, *_METHODS[:4]), align_corners, False)
    return y if method == 1 else in_dtype(y, np.float32)


@encoded("image_resize")
def _resize_by_centres(
    x: Array, size: Array, *, method: int = 0, keeps_aspect: bool = False, antialias: bool = False
) -> Array:
    """Methods 4 to 7 are Gaussian, Lanczos 3, Lanczos 5 and Mitchell."""
    name, (height, width) = one_of("method", method, *_METHODS), constant("size", size)
    if keeps_aspect:
        width = -(-height * x.shape[-2] // x.shape[-3])
    if name in ("nearest", "area") or (name == "cubic" and not antialias):
        y = recipes.resized(x, (height, width), name, False, name != "area")
    else:
        y = resize(x, (height, width), method=name, antialias=antialias)
    return y if name == "nearest" else in_dtype(y, np.float32)


@encoded("crop_and_resize")
def _crop_and_resize(
    images: Array, boxes: Array, indices: Array, size: Array, *, method: int = 0, fill: float = 0
) -> Array:
    name = one_of("method", method, "linear", "nearest")
    return crop_and_resize(
        images, boxes, indices, constant("size", size), method=name, fill_value=fill
    )


@encoded("extract_image_patches")
def _extract_patches(
    x: Array,
    *,
    height: int,
    width: int,
    stride_h: int,
    stride_w: int,
    rate_h: int,
    rate_w: int,
    is_same: int,
) -> Array:
    """Channels last, with each patch flattened."""
    placing = dict(dilation=(rate_h, rate_w), padding="SAME" if is_same else "VALID")
    return flat_patches(x, (height, width), (stride_h, stride_w), **placing)


@encoded("draw_bounding_boxes")
def _draw_boxes(images: Array, boxes: Array, colours: Array | None = None) -> Array:
    """Paints the edges of each image's boxes, with the colours in turn."""
    return recipes.with_boxes(images, boxes, colours)


@encoded("non_max_suppression", "non_max_suppression_v3", "non_max_suppression_overlaps")
def _suppress(
    boxes: Array,
    scores: Array,
    *given: Array,
    op: str,
    most: int | None = None,
    overlap: float = 0.5,
    least: float = -np.inf,
) -> Array:
    """With no padding. The last form takes a matrix of overlaps. The numbers may be inputs."""
    numbers: list[Any] = [most, overlap, least]
    numbers[: len(given)] = [scalar("a number", n) for n in given]
    most, overlap, least = numbers
    if most is None:
        raise TypeError("needs the most boxes to choose, as an input or an iarg")
    if not op.endswith("overlaps"):
        return recipes.best_boxes(boxes, scores, most, overlap, least)
    if scores.ndim != 1 or boxes.shape != scores.shape * 2:
        raise ValueError(f"{describe(boxes)} is not the overlaps of {describe(scores)}")
    with at_once():
        scores = ensure(scores == scores, scores, message="a score is NaN")
        places, _ = greedily(
            scores,
            min(most, len(scores)),
            least,
            lambda scores, best: jnp.where(boxes[:, best] > overlap, -jnp.inf, scores),
        )
        return recipes.chosen(places)
