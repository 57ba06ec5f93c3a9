"""Layers, as TensorFlow defined them."""

import math
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxops.core.values import holds_tracer
from jaxops.ops.common import extremes
from jaxops.ops.nn.batch_norm import batch_norm
from jaxops.ops.nn.patches import im2col
from jaxops.ops.nn.pooling import max_pool
from jaxops.ops.reduce import reductions


def without_hidden_rows(scores: Array, axis: int = -1) -> Array:
    """Return the scores for a softmax, with no gradient for a row that is all `-inf`.

    Such a row, a query that sees no key, gives NaN. A model puts zeros in its place afterwards,
    which would not keep the NaN out of the gradient.
    """
    if not holds_tracer(scores) or not scores.ndim:
        return scores
    fixed = lax.stop_gradient(scores)
    largest = fixed.max(axis, keepdims=True, initial=extremes.lowest(scores.dtype))
    return jnp.where(largest == -jnp.inf, fixed, scores)


def with_batch_statistics(
    x: Array, scale: Array, offset: Array, axis: int, epsilon: float
) -> list[Array]:
    """It normalises by the plain variance, and returns the corrected one."""
    y, mean, variance = batch_norm(x, scale, offset, axis=axis, epsilon=epsilon)
    n = x.size // max(x.shape[axis], 1)
    return [y.astype(x.dtype), mean, variance * (n / max(n - 1, 1))]


def flat_patches(x: Array, window: Any, strides: Any, **placing: Any) -> Array:
    patches = im2col(x, window, strides, **placing)
    return patches.reshape(*patches.shape[:3], math.prod(patches.shape[3:]))


def _seen(x: Array, window: Any, **placing: Any) -> tuple[Array, Array]:
    """Return channels-last patches with one axis of taps, and each tap's pixel, or -1."""
    pixels = 1 + jnp.arange(math.prod(x.shape[1:3])).reshape(1, *x.shape[1:3], 1)
    patches, numbers = (im2col(each, window, **placing) for each in (x, pixels))
    shape = *patches.shape[1:3], math.prod(patches.shape[3:5])
    return patches.reshape(len(x), *shape, x.shape[3]), numbers.reshape(1, *shape, 1) - 1


def max_pool_with_positions(x: Array, window: Any, **placing: Any) -> tuple[Array, Array]:
    """A position counts through one channels-last image."""
    patches, pixels = _seen(x, window, **placing)
    positions = winning_pixels(patches, pixels, 3) * x.shape[3] + jnp.arange(x.shape[3])
    return max_pool(x, window, **placing), positions


def winning_pixels(patches: Array, pixels: Array, axis: int) -> Array:
    """Return the pixel of each window's maximum. Along `axis` lie the taps, with -1 for padding."""
    seen = jnp.where(pixels < 0, extremes.lowest(patches.dtype), patches)
    taps = reductions.argmax(seen, axis, keepdims=True)
    taps = jnp.maximum(taps, (pixels >= 0).argmax(axis, keepdims=True))  # padding never wins
    return jnp.take_along_axis(pixels, taps, axis).squeeze(axis)


def grey_dilation(x: Array, kernel: Array, **placing: Any) -> Array:
    """Return the largest sum of a pixel and its tap of the kernel, in each window."""
    patches, pixels = _seen(x, kernel.shape[:2], **placing)
    sums = patches + kernel.reshape(patches.shape[3:])
    return reductions.max(jnp.where(pixels < 0, extremes.lowest(sums.dtype), sums), 3)
