"""ONNX's ops for detection."""

import math
from typing import Any, Literal

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.attributes import countable
from jaxops.core.errors import describe
from jaxops.core.precision import upcast
from jaxops.core.values import scalar
from jaxops.graph.recipes.index import at_once
from jaxops.graph.traced_body import scan
from jaxops.onnx.operands import values_of
from jaxops.onnx.translation import translator
from jaxops.ops.image.nms import non_max_suppression
from jaxops.ops.math.casting import in_dtype
from jaxops.ops.math.identities import ensure


@translator.entry("NonMaxSuppression")
def _suppress(
    boxes: Array,
    scores: Array,
    most: Array | None = None,
    overlap: Array | None = None,
    least: Array | None = None,
    *,
    center_point_box: Literal[0, 1] = 0,
) -> np.ndarray:
    """A row of the example, the class and the box, for each box that is kept."""
    corners, values = values_of("boxes", boxes), values_of("scores", scores)
    if values.ndim != 3 or corners.shape != (len(values), values.shape[2], 4):
        raise ValueError(f"{describe(scores)} are not the scores of {describe(boxes)}")
    if center_point_box:
        centres, halves = corners[..., :2], corners[..., 2:] / 2
        corners = np.concatenate([centres - halves, centres + halves], -1)
    size = 0 if most is None else min(max(scalar("the count", most), 0), values.shape[2])
    limits: Any = dict(
        iou_threshold=np.float32(0 if overlap is None else scalar("iou_threshold", overlap)),
        score_threshold=np.float32(-np.inf if least is None else scalar("score_threshold", least)),
    )
    kept: list[tuple[int, int, int]] = []
    with at_once():
        for example, kind in np.ndindex(values.shape[:2] if size else (0, 0)):
            places = non_max_suppression(corners[example], values[example, kind], size, **limits)
            kept += [(example, kind, place) for place in places.tolist() if place >= 0]
    return np.array(kept, np.int64).reshape(-1, 3)


def _bins(
    start: Array, length: Array, bins: int, samples: Array, most: int, n: int
) -> tuple[Array, Array, Array]:
    """Along one axis, return the two pixels and weights of each bin's samples, and which count."""
    steps = jnp.arange(most, dtype=start.dtype)
    shares = jnp.arange(bins, dtype=start.dtype)[:, None] + (steps + 0.5) / jnp.maximum(samples, 1)
    at = start + shares * (length / bins)
    is_near, at = (at >= -1) & (at <= n), at.clip(0, n - 1)
    before = jnp.floor(at)
    pixels = jnp.stack([before, jnp.minimum(before + 1, n - 1)], -1).astype(np.int32)
    weights = jnp.stack([1 - (at - before), at - before], -1) * is_near[..., None]
    return pixels, weights, (steps < samples)[:, None]


@translator.entry("RoiAlign")
def _roi_align(
    x: Array,
    rois: Array,
    examples: Array,
    *,
    opset: int,
    coordinate_transformation_mode: Literal["half_pixel", "output_half_pixel"] = "half_pixel",
    mode: Literal["avg", "max"] = "avg",
    output_height: int = 1,
    output_width: int = 1,
    sampling_ratio: int = 0,
    spatial_scale: float = 1.0,
) -> Array:
    """Pools samples from each bin of each box. Without a `sampling_ratio`, the boxes are static."""
    if x.ndim != 4 or examples.ndim != 1 or rois.shape != (len(examples), 4):
        raise ValueError(f"takes images and rows of 4, got {describe(x)} and {describe(rois)}")
    is_centred = opset >= 16 and coordinate_transformation_mode == "half_pixel"
    bins, images = countable(output_height, output_width), upcast(jnp.asarray(x))

    def starts_and_lengths(rois: Any) -> tuple[Any, Any]:
        corners = upcast(rois)[:, ::-1] * spatial_scale - 0.5 * is_centred  # y2, x2, y1, x1
        lengths = corners[:, :2] - corners[:, 2:]
        return corners[:, 2:], lengths if is_centred else lengths.clip(1)

    starts, lengths = starts_and_lengths(rois)
    if sampling_ratio > 0:
        samples = np.full(lengths.shape, sampling_ratio, lengths.dtype)
    else:
        sides = starts_and_lengths(values_of("rois", rois))[1]
        samples = np.ceil(sides / np.array(bins, sides.dtype)).clip(0)
    most = [int(n) for n in samples.max(0, initial=1)]
    countable(x.shape[1], *bins, *most)

    def pooled(box: tuple[Array, ...]) -> Array:
        example, start, length, n = box
        (rows, by_row, rows_count), (columns, by_column, columns_count) = (
            _bins(start[i], length[i], bins[i], n[i], most[i], x.shape[2 + i]) for i in range(2)
        )
        across = (..., None, None, None)
        seen = jnp.moveaxis(images[example, :, rows[across], columns], -1, 0)
        terms, counts = seen * by_row[across] * by_column, rows_count[across] & columns_count
        if mode == "avg":
            return terms.sum((2, 3, 5, 6), where=counts) / jnp.maximum(math.prod(n), 1)
        # ONNX takes the largest weighted pixel, and not the largest sample.
        largest = terms.max((2, 3, 5, 6), where=counts, initial=-jnp.inf)
        return jnp.where(math.prod(n) > 0, largest, 0)

    _, y = scan(lambda _, box: (None, pooled(box)), None, (examples, starts, lengths, samples))
    exist = (examples >= 0) & (examples < len(x))
    return in_dtype(ensure(exist, y, message="a batch index is out of range"), x.dtype)
