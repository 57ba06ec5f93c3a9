"""ONNX's pooling."""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.attributes import countable
from jaxops.core.precision import upcast
from jaxops.graph.recipes.nn import winning_pixels
from jaxops.onnx.families.nn.windows import AutoPad, Pairs, extents, paired, per_axis, placed
from jaxops.onnx.layouts import with_channels_last
from jaxops.onnx.operands import Ints, listed
from jaxops.onnx.translation import translator
from jaxops.ops.index.scatter import scatter_update
from jaxops.ops.math import elementary
from jaxops.ops.math.arithmetic import power
from jaxops.ops.math.casting import in_dtype
from jaxops.ops.nn.patches import im2col
from jaxops.ops.nn.pooling import avg_pool, max_pool
from jaxops.ops.reduce import reductions
from jaxops.ops.reduce.norms import vector_norm
from jaxops.ops.shape.padding import pad
from jaxops.ops.shape.reshaping import reshape


def _overhangs(image: Ints, window: Ints, placing: dict[str, Any]) -> list[int]:
    """How far past the padding the last window reaches, when their number is rounded up."""
    spans, found = extents(window, placing["dilation"]), []
    for n, span, step, pair in zip(
        image, spans, placing["strides"], placing["padding"], strict=True
    ):
        more = -(n + sum(pair) - span) % step
        starts_inside = pair[1] + more < span  # or that window is left out
        found.append(more if starts_inside else 0)
    return found


def _longer(padding: Pairs, overhangs: list[int]) -> Pairs:
    return [(a, b + more) for (a, b), more in zip(padding, overhangs, strict=True)]


def _rounded(x: Array, window: Ints, placing: dict[str, Any], ceil_mode: int) -> dict[str, Any]:
    if not ceil_mode:
        return placing
    overhangs = _overhangs(x.shape[2:], window, placing)
    return placing | dict(padding=_longer(placing["padding"], overhangs))


def _pooled(pool: Any, x: Array, window: Ints, **options: Any) -> Array:
    return with_channels_last(pool, x, window, **options | dict(layout="NHWC"))


@translator.entry("MaxPool")
def _max_pool(
    x: Array,
    *,
    results: int,
    kernel_shape: Ints,
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: int = 0,
    dilations: Ints = (),
    pads: Ints = (),
    storage_order: int = 0,
    strides: Ints = (),
) -> list[Array]:
    placing = placed(x.shape[2:], kernel_shape, strides, dilations, pads, auto_pad)
    placing = _rounded(x, kernel_shape, placing, ceil_mode)
    y = _pooled(max_pool, x, kernel_shape, **placing)
    return [y] if results == 1 else [y, _winners(x, kernel_shape, placing, storage_order)]


def _winners(x: Array, window: Ints, placing: dict[str, Any], by_columns: int) -> Array:
    """Return where each window's maximum lies, counting through the whole batch."""
    image, pixels = x.shape[2:], math.prod(x.shape[2:])
    numbers = jnp.arange(*countable(pixels)).reshape(image, order="F" if by_columns else "C")

    def by_tap(x: Array) -> Array:
        patches = im2col(x, window, **placing)
        return reshape(patches, (*x.shape[:2], math.prod(window), *patches.shape[-len(image) :]))

    places = by_tap(numbers[None, None] + 1) - 1  # so the padding is -1
    countable(*x.shape)
    planes = jnp.arange(x.shape[0] * x.shape[1]).reshape(*x.shape[:2], *[1] * len(image))
    return in_dtype(winning_pixels(by_tap(x), places, 2) + planes * pixels, np.int64)


@translator.entry("AveragePool")
def _average_pool(
    x: Array,
    *,
    kernel_shape: Ints,
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    dilations: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Array:
    """What `ceil_mode` adds to the padding is never counted, as in PyTorch and onnxruntime."""
    placing = placed(x.shape[2:], kernel_shape, strides, dilations, pads, auto_pad)
    rounded = _rounded(x, kernel_shape, placing, ceil_mode)
    if not count_include_pad or rounded == placing:
        return _pooled(avg_pool, x, kernel_shape, count_padding=bool(count_include_pad), **rounded)
    if max(dilations, default=1) > 1:
        raise NotImplementedError(
            "a dilated window past the counted padding, on which ONNX and onnxruntime disagree"
        )
    beyond = [(0, more) for more in _overhangs(x.shape[2:], kernel_shape, placing)]
    padded = pad(x, [(0, 0), (0, 0), *placing["padding"]])
    placing["padding"] = beyond
    return _pooled(avg_pool, padded, kernel_shape, **placing)


@translator.entry("LpPool")
def _lp_pool(
    x: Array,
    *,
    kernel_shape: Ints,
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: int = 0,
    dilations: Ints = (),
    p: int = 2,
    pads: Ints = (),
    strides: Ints = (),
) -> Array:
    """The `p`-norm of each window."""
    placing = placed(x.shape[2:], kernel_shape, strides, dilations, pads, auto_pad)
    placing = _rounded(x, kernel_shape, placing, ceil_mode)
    powers = power(elementary.abs(upcast(x)), p)
    sums = avg_pool(powers, kernel_shape, count_padding=True, **placing) * math.prod(kernel_shape)
    is_zero = sums == 0  # where the root's slope is infinite
    return in_dtype(jnp.where(is_zero, 0, power(jnp.where(is_zero, 1, sums), 1 / p)), x.dtype)


@translator.entry("GlobalAveragePool")
def _global_average_pool(x: Array) -> Array:
    return reductions.mean(x, tuple(range(2, x.ndim)), keepdims=True)


@translator.entry("GlobalMaxPool")
def _global_max_pool(x: Array) -> Array:
    return reductions.max(x, tuple(range(2, x.ndim)), keepdims=True)


@translator.entry("GlobalLpPool")
def _global_lp_pool(x: Array, *, p: int = 2) -> Array:
    return vector_norm(x, axis=tuple(range(2, x.ndim)), keepdims=True, ord=p)


@translator.entry("MaxUnpool")
def _max_unpool(
    x: Array,
    indices: Array,
    output_shape: Array | None = None,
    *,
    kernel_shape: Ints,
    pads: Ints = (),
    strides: Ints = (),
) -> Array:
    """Writes each element at its position among zeros."""
    steps, padding = per_axis("strides", strides, x.ndim - 2), paired(pads, x.ndim - 2)
    axes = zip(x.shape[2:], steps, kernel_shape, padding, strict=True)
    image = [(n - 1) * step + k - sum(pair) for n, step, k, pair in axes]
    shape = countable(*listed("output_shape", output_shape, (*x.shape[:2], *image)))
    return reshape(scatter_update(jnp.zeros(math.prod(shape), x.dtype), indices, x), shape)
