"""ONNX's ops that read images between the pixels, at places that may be traced."""

import itertools
import math
from collections.abc import Sequence
from typing import Literal

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.attributes import countable
from jaxops.core.errors import describe
from jaxops.core.precision import is_inexact, upcast
from jaxops.core.values import constant
from jaxops.onnx.families.nn.convolution import window_of, with_bias
from jaxops.onnx.families.nn.windows import placed
from jaxops.onnx.families.shape import folded
from jaxops.onnx.operands import Ints
from jaxops.onnx.translation import translator
from jaxops.ops.image.filters import keys_cubic
from jaxops.ops.index.gather import gather
from jaxops.ops.linalg.matmul import matmul
from jaxops.ops.math.casting import in_dtype


@translator.entry("AffineGrid")
def _affine_grid(theta: Array, size: Array, *, align_corners: int = 0) -> Array:
    """Where each matrix sends the pixels of an image that spans from -1 to 1."""
    image = countable(*constant("size", size)[2:])
    if theta.shape[1:] != (len(image), len(image) + 1):
        raise ValueError(f"{describe(theta)} does not transform images of {list(image)}")
    wide = upcast(theta)
    axes = [
        -jnp.linspace(-1, 1, n, dtype=wide.dtype)[::-1] * (1 if align_corners else 1 - 1 / (n or 1))
        for n in image
    ]
    points = jnp.stack([*jnp.meshgrid(*axes, indexing="ij")[::-1], jnp.ones(image, wide.dtype)], -1)
    moved = matmul(points.reshape(-1, len(image) + 1), wide, transpose_b=True, precision="highest")
    return in_dtype(moved.reshape(len(theta), *image, len(image)), theta.dtype)


def _taps(at: Array, n: int, mode: str, outside: str) -> list[tuple[Array, Array]]:
    """Return the pixels that places along an axis of `n` are made of, each with its weight."""
    if mode == "nearest":
        taps = [(jnp.rint(at), jnp.ones_like(at))]
    elif mode == "linear":
        before = jnp.floor(at)
        taps = [(before, 1 - (at - before)), (before + 1, at - before)]
    else:
        pixels = [jnp.floor(at) + offset for offset in range(-1, 3)]
        taps = [(pixel, keys_cubic(abs(at - pixel), -0.75, jnp)) for pixel in pixels]
    if outside == "zeros":
        return [(jnp.where((i >= 0) & (i < n), i, -1).astype(np.int32), w) for i, w in taps]
    return [(folded(i, n, outside).astype(np.int32), w) for i, w in taps]


def _sampled(x: Array, places: Sequence[Array], mode: str, outside: str) -> Array:
    """Read `[batch, channels, *image]` at `places`: `[batch, ...]` for each of the image's axes."""
    image = x.shape[2:]
    pixels = jnp.reshape(x, (*x.shape[:2], math.prod(image)))
    by_axis = [_taps(at, n, mode, outside) for at, n in zip(places, image, strict=True)]
    terms = []
    for corner in itertools.product(*by_axis):
        number, weight = corner[0]
        for (i, w), n in zip(corner[1:], image[1:], strict=True):
            number, weight = jnp.where((number < 0) | (i < 0), -1, number * n + i), weight * w
        seen = gather(pixels, number, 2, batch_dims=1, out_of_range="zero")
        terms.append(seen if mode == "nearest" else seen * weight[:, None])
    return sum(terms[1:], terms[0])


@translator.entry("GridSample")
def _grid_sample(
    x: Array,
    grid: Array,
    *,
    align_corners: int = 0,
    mode: Literal["nearest", "linear", "bilinear", "cubic", "bicubic"] = "linear",
    padding_mode: Literal["zeros", "border", "reflection"] = "zeros",
) -> Array:
    """Reads each image at its grid's places, from -1 to 1, which name the last axis first."""
    if x.ndim < 3 or grid.ndim != x.ndim or (len(grid), grid.shape[-1]) != (len(x), x.ndim - 2):
        raise ValueError(f"{describe(grid)} is no grid for {describe(x)}")
    if x.ndim > 5:
        raise NotImplementedError(f"grids over {x.ndim - 2} axes")
    shares = jnp.unstack(upcast(jnp.asarray(grid)) + 1, axis=-1)[::-1]
    places = [
        share / 2 * (n - 1) if align_corners else (share * n - 1) / 2
        for share, n in zip(shares, x.shape[2:], strict=True)
    ]
    mirror = "reflect" if align_corners else "symmetric"
    outside = dict(zeros="zeros", border="edge", reflection=mirror)[padding_mode]
    y = _sampled(upcast(x) if is_inexact(x) else x, places, mode.removeprefix("bi"), outside)
    return in_dtype(y, x.dtype)


@translator.entry("DeformConv")
def _deform_conv(
    x: Array,
    kernel: Array,
    offsets: Array,
    bias: Array | None = None,
    mask: Array | None = None,
    *,
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    offset_group: int = 1,
    pads: Ints = (),
    strides: Ints = (),
) -> Array:
    """A convolution in which each tap of each window is moved by its own offset."""
    (batch, channels, *image), window = x.shape, window_of(kernel, kernel_shape)
    placing, counts = placed(x.shape[2:], window, strides, dilations, pads), offsets.shape[2:]
    rank, runs = len(image), batch * offset_group
    moves = upcast(jnp.reshape(offsets, (runs, *window, rank, *counts)))
    grid = jnp.indices((*window, *counts), moves.dtype, sparse=True)
    places = [
        move + grid[i] * placing["dilation"][i] + grid[rank + i] * placing["strides"][i] - before
        for i, (move, (before, _)) in enumerate(
            zip(jnp.unstack(moves, axis=1 + rank), placing["padding"], strict=True)
        )
    ]
    images = jnp.reshape(x, (runs, channels // offset_group, *image))
    seen = _sampled(images, places, "linear", "zeros")
    if mask is not None:
        seen *= jnp.reshape(mask, (runs, 1, *window, *counts))
    taps = math.prod(kernel.shape[1:])
    columns = seen.reshape(batch, group, taps, math.prod(counts))
    y = matmul(jnp.reshape(kernel, (group, -1, taps)), columns).reshape(batch, len(kernel), *counts)
    return with_bias(in_dtype(y, x.dtype), bias)


translator.bounded.add("GridSample")
