"""ONNX's `Resize`, as tables of taps for the library's op."""

import math
from typing import Any, Literal, NamedTuple, cast

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.attributes import countable, distinct_axes
from jaxops.core.precision import is_inexact, upcast
from jaxops.core.values import constant
from jaxops.onnx.operands import Ints
from jaxops.onnx.translation import translator
from jaxops.ops.image.filters import Taps, keys_cubic
from jaxops.ops.image.resizing import resize
from jaxops.ops.index.gather import gather, where
from jaxops.ops.math.casting import in_dtype

Transformation = Literal[
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_half_pixel_for_nn",
    "tf_crop_and_resize",
]
Rounding = Literal["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]

_HALF = 0.5 + 1e-6  # so that a tie stays one, though a scale such as 0.3 is rounded


class _Axis(NamedTuple):
    """How one axis is resampled. Called with its old and new lengths, it gives the taps."""

    mode: str
    transformation: str
    rounding: str
    cubic_a: float = -0.75
    antialias: int = 0
    exclude_outside: int = 0
    scale: float = 1.0
    region: tuple[float, ...] = (0.0, 1.0)

    def centres(self, old: int, new: int) -> np.ndarray:
        """Return where each new pixel lies among the old."""
        # Rounding decides which pixel is nearest, and whether it is inside: runtimes use float32.
        is_rounded = self.mode == "nearest" or self.transformation == "tf_crop_and_resize"
        at: Any = np.arange(new, dtype=np.float32 if is_rounded else np.float64)
        scale = self.scale
        match self.transformation:
            case "asymmetric":
                return at / scale
            case "tf_half_pixel_for_nn":
                return (at + 0.5) / scale
            case "align_corners":
                return at * (old - 1) / max(new - 1, 1)
            case "tf_crop_and_resize":
                start, end = np.array(self.region, at.dtype)
                if new == 1:
                    return at + (start + end) / 2 * (old - 1)
                return start * (old - 1) + at * (end - start) * (old - 1) / (new - 1)
            case "pytorch_half_pixel" if new == 1:
                return at
            case "half_pixel_symmetric":
                return (old - new / scale) / 2 + (at + 0.5) / scale - 0.5
        return (at + 0.5) / scale - 0.5

    def __call__(self, old: int, new: int) -> Taps:
        centres = self.centres(old, new).astype(np.float64)[:, None]
        if self.mode == "nearest":
            shift = dict(round_prefer_floor=-_HALF, round_prefer_ceil=_HALF).get(self.rounding, 0)
            rounded = np.ceil if self.rounding in ("ceil", "round_prefer_floor") else np.floor
            return rounded(centres + shift).clip(0, old - 1).astype(int), np.ones((new, 1))
        squeeze = min(self.scale, 1) if self.antialias else 1
        reach = math.ceil((2 if self.mode == "cubic" else 1) / squeeze)
        sources = np.floor(centres) + np.arange(1 - reach, 1 + reach)
        d = abs(sources - centres) * squeeze
        weights = keys_cubic(d, self.cubic_a) if self.mode == "cubic" else np.maximum(1 - d, 0)
        if self.exclude_outside:
            weights *= (sources >= 0) & (sources < old)
        totals = weights.sum(1, keepdims=True)
        return sources.clip(0, old - 1).astype(int), weights / np.where(totals == 0, 1, totals)


def _along(x: Array, axis: int, new: int, taps: _Axis) -> Array:
    if new != (old := x.shape[axis]):
        return resize(x, (*x.shape[:axis], new, *x.shape[axis + 1 :]), method=cast(Any, taps))
    sources, weights = taps(old, new)  # `resize` would pass over an axis that keeps its length
    if taps.mode == "nearest":
        return gather(x, sources[:, 0], axis)
    weights = weights.reshape(weights.shape + (1,) * (x.ndim - axis - 1)).astype(x.dtype)
    return jnp.where(weights != 0, gather(x, sources, axis) * weights, 0).sum(axis + 1)


def _resampled(x: Array, plan: dict[int, tuple[int, _Axis]], outside: float = 0.0) -> Array:
    """`plan` has each axis's new length and taps. Blended integers are rounded."""
    shape = countable(*(plan[a][0] if a in plan else n for a, n in enumerate(x.shape)))
    if 0 in shape:
        return jnp.zeros_like(x, shape=shape)
    if shape == x.shape and all(taps.region == (0, 1) for _, taps in plan.values()):
        return x  # whatever the scales, as in onnxruntime and PyTorch
    moved = {
        axis: taps
        for axis, (new, taps) in plan.items()
        if (new, taps.scale, taps.region) != (x.shape[axis], 1, (0, 1))
    }
    y = x
    if blends := any(taps.mode != "nearest" for taps in moved.values()):
        y = upcast(x) if is_inexact(x) else in_dtype(x, np.float32)
    for axis in sorted(moved, key=lambda axis: moved[axis].scale):  # what shrinks goes first
        y = _along(y, axis, shape[axis], moved[axis])
    for axis, taps in moved.items():
        if taps.transformation == "tf_crop_and_resize":
            at = taps.centres(x.shape[axis], shape[axis]).reshape(-1, *[1] * (x.ndim - axis - 1))
            y = where((at < 0) | (at > x.shape[axis] - 1), np.array(outside).astype(y.dtype), y)
    return in_dtype(jnp.rint(y) if blends and not is_inexact(x) else y, x.dtype)


def _scaled(old: int, scale: float) -> int:
    if not scale > 0:
        raise ValueError(f"a scale must be above 0, got {scale}")
    # In float32, as the scale is: 10 * 0.7 is then 7.
    return old if scale == 1 else math.floor(np.float32(old) * np.float32(scale))


def _values(name: str, operand: Array | None) -> tuple[Any, ...]:
    """An empty input stands for an absent one."""
    return () if operand is None or not operand.size else constant(name, operand)


@translator.entry("Upsample")
def _upsample(
    x: Array,
    scales_input: Array | None = None,
    *,
    scales: tuple[float, ...] = (),
    mode: Literal["nearest", "linear"] = "nearest",
) -> Array:
    """`resize`, with the first pixels aligned."""
    plan = {
        axis: (_scaled(n, s), _Axis(mode, "asymmetric", "ceil" if s < 1 else "floor", scale=s))
        for axis, (n, s) in enumerate(
            zip(x.shape, _values("scales", scales_input) or scales, strict=True)
        )
    }
    return _resampled(x, plan)


@translator.entry("Resize")
def _resize(
    x: Array,
    roi: Array | None = None,
    scales_input: Array | None = None,
    sizes_input: Array | None = None,
    *,
    opset: int,
    antialias: int = 0,
    axes: Ints | None = None,
    coordinate_transformation_mode: Transformation = "half_pixel",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: Literal["stretch", "not_larger", "not_smaller"] = "stretch",
    mode: Literal["nearest", "linear", "cubic"] = "nearest",
    nearest_mode: Rounding = "round_prefer_floor",
) -> Array:
    if opset < 11:
        return _upsample(x, roi, mode="nearest" if mode == "nearest" else "linear")
    axes = distinct_axes(axes or tuple(range(x.ndim)), x.ndim)
    olds = [x.shape[axis] for axis in axes]
    scales, sizes = _values("scales", scales_input), _values("sizes", sizes_input)
    if sorted((len(scales), len(sizes))) != [0, len(axes)]:
        raise ValueError(f"needs {len(axes)} scales or sizes, got {list(scales)} and {list(sizes)}")
    if scales:
        sizes = tuple(map(_scaled, olds, scales))
    else:
        scales = tuple(new / old if old else 1 for new, old in zip(sizes, olds, strict=True))
        if keep_aspect_ratio_policy != "stretch":
            scale = min(scales) if keep_aspect_ratio_policy == "not_larger" else max(scales)
            scales, sizes = (scale,) * len(axes), tuple(int(n * scale + 0.5) for n in olds)
    crops = coordinate_transformation_mode == "tf_crop_and_resize"
    ends = (crops and _values("roi", roi)) or (0.0,) * len(axes) + (1.0,) * len(axes)
    if len(ends) != 2 * len(axes):
        raise ValueError(f"roi needs two ends for each of {len(axes)} axes, got {list(ends)}")
    taps = _Axis(
        mode,
        coordinate_transformation_mode,
        nearest_mode,
        cubic_coeff_a,
        antialias,
        exclude_outside,
    )
    plan = {
        axis: (sizes[i], taps._replace(scale=scales[i], region=ends[i :: len(axes)]))
        for i, axis in enumerate(axes)
    }
    return _resampled(x, plan, extrapolation_value)


translator.bounded |= {"Resize", "Upsample"}
