"""Images."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy import ndimage

import jaxops as jo
from benchmarks.rows import (
    Mode,
    Rival,
    Row,
    beside_jax,
    near_one,
    normal,
    size,
)
from jaxops.ops.image.colours import GREY, YIQ, YUV

_MATRICES = dict(
    rgb_to_grayscale=GREY,
    rgb_to_yiq=YIQ,
    yiq_to_rgb=np.linalg.inv(YIQ),
    rgb_to_yuv=YUV,
    yuv_to_rgb=np.linalg.inv(YUV),
)


def _pixels(n: int) -> list[np.ndarray]:
    """Away from the ties and the corners of the hue, where the gradients could differ."""
    return [near_one(n, n, 3) * np.float32([0.4, 0.8, 0.6])]


def _rgb_to_hsv(x: Array) -> Array:
    (r, g, b), high = jnp.unstack(x, axis=-1), x.max(-1)
    chroma = high - x.min(-1)
    sixths = jnp.where(
        high == r, g - b, jnp.where(high == g, b - r + 2 * chroma, r - g + 4 * chroma)
    )
    return jnp.stack([sixths / chroma / 6 % 1, chroma / high, high], -1)


def _hsv_to_rgb(x: Array) -> Array:
    hue, saturation, value = jnp.split(x, 3, -1)
    k = (jnp.array([5, 3, 1]) + 6 * hue) % 6
    return value * (1 - saturation * jnp.clip(jnp.minimum(k, 4 - k), 0, 1))


def _crop_and_resize(x: Array, boxes: Array) -> Array:
    def one(box: Array, channel: Array) -> Array:
        at = jnp.meshgrid(
            *(63 * jnp.linspace(box[i], box[i + 2], 14) for i in (0, 1)), indexing="ij"
        )
        return ndimage.map_coordinates(channel, at, 1)

    return jax.vmap(jax.vmap(one, (None, 2), 2), (0, None))(boxes, x[0])


ROWS = [
    *(
        Row(
            f"`image.resize`, {method}, {size(*old)} to {size(*new[1:3])}",
            Mode.BOTH,
            lambda old=old: [normal(*old)],
            partial(jo.image.resize, size=new, method=method),
            [Rival("`jax.image.resize`", partial(jax.image.resize, shape=new, method=method))],
        )
        for method in ("nearest", "linear", "cubic", "lanczos3")
        for old, new in [((8, 32, 32, 32), (8, 64, 64, 32)), ((8, 256, 256, 3), (8, 96, 96, 3))]
    ),
    *(
        row
        for name, matrix in _MATRICES.items()
        for row in beside_jax(
            f"`image.{name}`",
            getattr(jo.image, name),
            "x @ matrix",
            lambda x, matrix=matrix: x @ np.float32(matrix.T),
            _pixels,
        )
    ),
    *beside_jax("`image.rgb_to_hsv`", jo.image.rgb_to_hsv, "the same in jnp", _rgb_to_hsv, _pixels),
    *beside_jax("`image.hsv_to_rgb`", jo.image.hsv_to_rgb, "the same in jnp", _hsv_to_rgb, _pixels),
    Row(
        f"`image.crop_and_resize`, 64 boxes of {size(14, 14)} from {size(1, 64, 64, 32)}",
        Mode.BOTH,
        lambda: [normal(1, 64, 64, 32), np.random.default_rng(0).random((64, 4), np.float32)],
        lambda x, boxes: jo.image.crop_and_resize(x, boxes, np.zeros(64, np.int32), 14),
        [Rival("`map_coordinates`", _crop_and_resize)],
    ),
]
