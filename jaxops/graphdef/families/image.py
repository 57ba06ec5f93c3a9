"""TensorFlow's image ops."""

from typing import Any, Literal

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.values import constant, scalar
from jaxops.graph.recipes import image as recipes
from jaxops.graph.recipes.index import at_once
from jaxops.graphdef.translation import translator
from jaxops.ops.image.cropping import crop_and_resize
from jaxops.ops.image.nms import greedily, non_max_suppression, overlaps
from jaxops.ops.index.gather import gather
from jaxops.ops.math.casting import in_dtype

_METHODS = dict(
    ResizeBilinear="linear",
    ResizeNearestNeighbor="nearest",
    ResizeBicubic="cubic",
    ResizeArea="area",
)

translator.directly("RGBToHSV", "HSVToRGB")
translator.entry("AdjustContrastv2")(recipes.with_contrast)
translator.entry("AdjustHue")(recipes.with_hue)
translator.entry("AdjustSaturation")(recipes.with_saturation)


@translator.entry(*_METHODS)
def _resize(
    x: Array, size: Array, *, op: str, align_corners: bool = False, half_pixel_centers: bool = False
) -> Array:
    """With neither flag, `align="origins"`."""
    x = x if op == "ResizeNearestNeighbor" else in_dtype(x, np.float32)
    return recipes.resized(x, size, _METHODS[op], align_corners, half_pixel_centers)


@translator.entry("CropAndResize")
def _crop_and_resize(
    images: Array,
    boxes: Array,
    indices: Array,
    size: Array,
    *,
    method: Literal["bilinear", "nearest"] = "bilinear",
    extrapolation_value: float = 0,
) -> Array:
    options: Any = dict(method=method.removeprefix("bi"), fill_value=extrapolation_value)
    return crop_and_resize(
        in_dtype(images, np.float32), boxes, indices, constant("crop_size", size), **options
    )


@translator.entry("DrawBoundingBoxes", "DrawBoundingBoxesV2")
def _draw_boxes(images: Array, boxes: Array, colours: Array | None = None) -> Array:
    """Paints the edges of each image's boxes, with the colours in turn."""
    return recipes.with_boxes(images, boxes, colours)


@translator.entry("NonMaxSuppression", "NonMaxSuppressionV2", "NonMaxSuppressionV3")
def _suppress(
    boxes: Array,
    scores: Array,
    most: Array,
    overlap: Any = None,
    least: Any = -np.inf,
    *,
    iou_threshold: float = 0.5,
) -> Array:
    overlap = iou_threshold if overlap is None else overlap
    return recipes.best_boxes(boxes, scores, scalar("max_output_size", most), overlap, least)


@translator.entry("NonMaxSuppressionV4", "NonMaxSuppressionV5")
def _suppress_and_count(
    boxes: Array,
    scores: Array,
    most: Array,
    overlap: Array,
    least: Array,
    sigma: Any = None,
    *,
    pad_to_max_output_size: bool = False,
) -> list[Array]:
    """With a `sigma` above 0, a box that overlaps keeps its place and loses some of its score."""
    size = scalar("max_output_size", most)
    spread = 0 if sigma is None else scalar("soft_nms_sigma", sigma)
    with at_once():
        size = size if pad_to_max_output_size else min(size, scores.size)
        places = non_max_suppression(
            boxes, scores, size, iou_threshold=overlap, score_threshold=least
        )
        values = gather(scores, places, out_of_range="zero")
        if spread > 0:
            corners = in_dtype(jnp.asarray(boxes), np.float32)

            def decayed(left: Array, best: Array) -> Array:
                weights = jnp.exp(-0.5 / spread * overlaps(corners, best) ** 2)
                return jnp.where(left > least, left * weights, -jnp.inf)

            softly, values = greedily(jnp.asarray(scores), size, least, decayed)
            places = jnp.where(places < -1, places, softly)  # keeping the mark of a bad value
        places = places if pad_to_max_output_size else recipes.chosen(places)
        picked = [in_dtype(values[: len(places)], scores.dtype)] * (sigma is not None)
        return [jnp.where(places == -1, 0, places), *picked, (places >= 0).sum(dtype=np.int32)]
