"""ONNX's normalisations. Statistics are worked out in float32 at least, whatever `stash_type`."""

from collections.abc import Callable
from typing import Literal

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.attributes import one_axis
from jaxops.core.precision import upcast
from jaxops.graph.recipes.math import divide_or_zero
from jaxops.onnx.operands import Ints
from jaxops.onnx.translation import dtype_of, translator
from jaxops.ops.math.arithmetic import add, multiply, subtract
from jaxops.ops.math.casting import in_dtype
from jaxops.ops.math.elementary import rsqrt
from jaxops.ops.nn.batch_norm import batch_norm, group_norm
from jaxops.ops.nn.layer_norm import layer_norm, rms_norm
from jaxops.ops.nn.local_response import local_response_norm
from jaxops.ops.nn.normalize import normalize
from jaxops.ops.reduce import reductions
from jaxops.ops.reduce.norms import vector_norm
from jaxops.ops.reduce.statistics import var
from jaxops.ops.shape.repeating import repeat


@translator.entry("MeanVarianceNormalization")
def _standardize(x: Array, *, axes: Ints | None = None, epsilon: float = 0.0) -> Array:
    """Subtracts the mean, and divides by the standard deviation. Equal values give zeros."""
    axes = tuple(a for a in (0, 2, 3) if a < x.ndim) if axes is None else axes
    centred = subtract(wide := upcast(x), reductions.mean(wide, axes, keepdims=True))
    lengths = vector_norm(centred, axis=axes, keepdims=True)
    deviations = lengths * (lengths.size / (x.size or 1)) ** 0.5
    return in_dtype(divide_or_zero(centred, deviations + epsilon), x.dtype)


def over_the_last_axes(
    norm: Callable[..., Array], x: Array, affine: list[Array], axis: int, epsilon: float
) -> Array:
    """`affine` is the scale and perhaps the bias, which may broadcast to `x` in any way."""
    axes = tuple(range(one_axis(axis, x.ndim), x.ndim))
    if all(each.shape == x.shape[axis:] for each in affine):
        return norm(x, *affine, axis=axes, epsilon=epsilon)
    y = multiply(norm(upcast(x), axis=axes, epsilon=epsilon), affine[0])
    return add(y, affine[1]) if affine[1:] else y


@translator.entry("LayerNormalization")
def normalized(
    x: Array,
    scale: Array,
    bias: Array | None = None,
    *,
    results: int,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> list[Array]:
    affine = [scale] if bias is None else [scale, bias]
    y = in_dtype(over_the_last_axes(layer_norm, x, affine, axis, epsilon), x.dtype)
    if results == 1:
        return [y]
    axes = tuple(range(axis % x.ndim, x.ndim))
    mean, variance = (f(upcast(x), axes, keepdims=True) for f in (reductions.mean, var))
    return [y, *(in_dtype(s, dtype_of(stash_type)) for s in (mean, rsqrt(variance + epsilon)))]


@translator.entry("RMSNormalization")
def normalized_by_rms(
    x: Array, scale: Array, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> Array:
    return in_dtype(over_the_last_axes(rms_norm, x, [scale], axis, epsilon), scale.dtype)


@translator.entry("BatchNormalization")
def _batch_norm(
    x: Array,
    scale: Array,
    bias: Array,
    mean: Array,
    variance: Array,
    *,
    opset: int,
    results: int,
    gives_images: bool,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    spatial: int = 1,
    training_mode: int = 0,
) -> list[Array]:
    """Before opset 14, a node that lists more than one result is training."""
    moves = gives_images and spatial and x.ndim > 2
    shape, x = x.shape, x[:, None] if x.ndim == 1 else x  # a vector is one channel
    moved, running = jnp.moveaxis(x, 1, -1) if moves else x, []
    axis = -1 if moves else 1 if spatial else tuple(range(1, x.ndim))
    if training_mode if opset >= 14 else results > 1:
        y, *found = batch_norm(upcast(moved), scale, bias, axis=axis, epsilon=epsilon)
        running = [
            in_dtype(multiply(upcast(old), momentum) + new * (1 - momentum), old.dtype)
            for old, new in zip((mean, variance), found, strict=True)
        ]
    else:
        y = normalize(moved, mean, variance, scale, bias, axis=axis, epsilon=epsilon)
    return [in_dtype(jnp.moveaxis(y, -1, 1) if moves else y.reshape(shape), x.dtype), *running]


@translator.entry("InstanceNormalization")
def _instance_norm(x: Array, scale: Array, bias: Array, *, epsilon: float = 1e-5) -> Array:
    return group_norm(x, x.shape[1], scale, bias, axis=1, epsilon=epsilon)


@translator.entry("GroupNormalization")
def _group_norm(
    x: Array,
    scale: Array,
    bias: Array,
    *,
    opset: int,
    num_groups: int,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> Array:
    """Before opset 21, the scale and the bias have an entry for each group."""
    if opset < 21:
        scale, bias = (repeat(each, x.shape[1] // num_groups, 0) for each in (scale, bias))
    return group_norm(x, num_groups, scale, bias, axis=1, epsilon=epsilon)


@translator.entry("LpNormalization")
def _lp_normalize(x: Array, *, axis: int = -1, p: Literal[1, 2] = 2) -> Array:
    """Divides by `vector_norm`. Zeros stay zeros."""
    lengths = vector_norm(wide := upcast(x), axis=axis, keepdims=True, ord=p)
    return in_dtype(divide_or_zero(wide, lengths), x.dtype)


@translator.entry("LRN")
def _lrn(
    x: Array, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0
) -> Array:
    """`alpha` is divided by `size`, and an even window reaches farther up than down."""
    if size % 2:
        return local_response_norm(x, size // 2, bias=bias, alpha=alpha / size, beta=beta, axis=1)
    wide, window, margins = upcast(jnp.asarray(x)), [1] * x.ndim, [(0, 0)] * x.ndim
    down, up = (min(reach, x.shape[1]) for reach in (size // 2 - 1, size // 2))
    window[1], margins[1] = down + 1 + up, (down, up)
    zero = np.zeros((), wide.dtype)
    sums = lax.reduce_window(wide * wide, zero, lax.add, window, [1] * x.ndim, margins)
    return in_dtype(wide / (bias + alpha / size * sums) ** beta, x.dtype)
