"""Colour spaces. Each takes and gives floats, with the channels last; a hue is in turns."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.decorator import op
from jaxops.core.errors import describe
from jaxops.core.types import Arguments, ArrayLike, Spec
from jaxops.ops.common import extremes
from jaxops.ops.common.floats import real_float

_colour: Any = dict(family="image", namespace="image", upcast=True)

# A row for each channel of the result.
GREY = np.array([[0.2989, 0.587, 0.114]])
YIQ = np.array(
    [
        [0.299, 0.587, 0.114],
        [0.59590059, -0.27455667, -0.32134392],
        [0.21153661, -0.52273617, 0.31119955],
    ]
)
YUV = np.array(
    [
        [0.299, 0.587, 0.114],
        [-0.14714119, -0.28886916, 0.43601035],
        [0.61497538, -0.51496512, -0.10001026],
    ]
)


@op(**_colour, linear="x", nd4j="rgb_to_grs")
def rgb_to_grayscale(x: ArrayLike) -> Array:
    """Return the brightness of each pixel, as one channel.

    Args:
        x: `[..., 3]`, the red, green and blue of each pixel.

    Returns:
        `[..., 1]`, as floats.

    Gradient:
        The conversion is a matrix product, so the cotangent is multiplied by the transposed matrix.

    Raises:
        ValueError: If the last axis does not have length 3.
        TypeError: If an array is complex.

    Examples:
        >>> jo.image.rgb_to_grayscale([0, 1, 0])
        Array([0.587], dtype=float32)
    """
    return _mixed(GREY, x)


@op(**_colour, linear="x", nd4j="rgb_to_yiq")
def rgb_to_yiq(x: ArrayLike) -> Array:
    """Convert RGB pixels to YIQ, which is NTSC's luma and two chroma channels.

    Args:
        x: `[..., 3]`, the red, green and blue of each pixel.

    Returns:
        Floats in the shape of `x`.

    Gradient:
        The conversion is a matrix product, so the cotangent is multiplied by the transposed matrix.

    Raises:
        ValueError: If the last axis does not have length 3.
        TypeError: If an array is complex.

    Examples:
        >>> jo.image.rgb_to_yiq([0, 1, 0])[0]
        Array(0.587, dtype=float32)
    """
    return _mixed(YIQ, x)


@op(**_colour, linear="x", nd4j="yiq_to_rgb")
def yiq_to_rgb(x: ArrayLike) -> Array:
    """Convert YIQ pixels to RGB, which undoes `rgb_to_yiq`.

    Args:
        x: `[..., 3]`, the Y, I and Q of each pixel.

    Returns:
        Floats in the shape of `x`.

    Gradient:
        The conversion is a matrix product, so the cotangent is multiplied by the transposed matrix.

    Raises:
        ValueError: If the last axis does not have length 3.
        TypeError: If an array is complex.

    Examples:
        >>> jo.image.yiq_to_rgb([1, 0, 0])
        Array([1., 1., 1.], dtype=float32)
    """
    return _mixed(np.linalg.inv(YIQ), x)


@op(**_colour, linear="x", nd4j="rgb_to_yuv")
def rgb_to_yuv(x: ArrayLike) -> Array:
    """Convert RGB pixels to YUV, which is PAL's luma and two chroma channels.

    Args:
        x: `[..., 3]`, the red, green and blue of each pixel.

    Returns:
        Floats in the shape of `x`.

    Gradient:
        The conversion is a matrix product, so the cotangent is multiplied by the transposed matrix.

    Raises:
        ValueError: If the last axis does not have length 3.
        TypeError: If an array is complex.

    Examples:
        >>> jo.image.rgb_to_yuv([0, 1, 0])[0]
        Array(0.587, dtype=float32)
    """
    return _mixed(YUV, x)


@op(**_colour, linear="x", nd4j="yuv_to_rgb")
def yuv_to_rgb(x: ArrayLike) -> Array:
    """Convert YUV pixels to RGB, which undoes `rgb_to_yuv`.

    Args:
        x: `[..., 3]`, the Y, U and V of each pixel.

    Returns:
        Floats in the shape of `x`.

    Gradient:
        The conversion is a matrix product, so the cotangent is multiplied by the transposed matrix.

    Raises:
        ValueError: If the last axis does not have length 3.
        TypeError: If an array is complex.

    Examples:
        >>> jo.image.yuv_to_rgb([1, 0, 0])
        Array([1., 1., 1.], dtype=float32)
    """
    return _mixed(np.linalg.inv(YUV), x)


@rgb_to_grayscale.backward
def _rgb_to_grayscale_backward(g: Array) -> Array:
    return _mixed(GREY.T, g)


@rgb_to_yiq.backward
def _rgb_to_yiq_backward(g: Array) -> Array:
    return _mixed(YIQ.T, g)


@yiq_to_rgb.backward
def _yiq_to_rgb_backward(g: Array) -> Array:
    return _mixed(np.linalg.inv(YIQ).T, g)


@rgb_to_yuv.backward
def _rgb_to_yuv_backward(g: Array) -> Array:
    return _mixed(YUV.T, g)


@yuv_to_rgb.backward
def _yuv_to_rgb_backward(g: Array) -> Array:
    return _mixed(np.linalg.inv(YUV).T, g)


def _mixed(matrix: np.ndarray, x: Array) -> Array:
    x = real_float("x", x)
    return jnp.matmul(x, matrix.T.astype(x.dtype), precision="highest")


@op(**_colour, nd4j="rgb_to_hsv", tensorflow="RGBToHSV")
def rgb_to_hsv(x: ArrayLike) -> Array:
    """Convert RGB pixels to hue, saturation and value.

    Args:
        x: `[..., 3]`, the red, green and blue of each pixel.

    Returns:
        Floats in the shape of `x`. The hue is in turns, from 0 to 1, and that of a grey is 0.

    Gradient:
        The derivative of each channel. The hue of a grey has a gradient of 0.

    Raises:
        ValueError: If the last axis does not have length 3.
        TypeError: If `x` is complex.

    Examples:
        >>> jo.image.rgb_to_hsv([0, 1, 1])
        Array([0.5, 1. , 1. ], dtype=float32)
    """
    red, green, blue = jnp.unstack(real_float("x", x), axis=-1)
    high, low = _ends(red, green, blue)
    is_red = (red >= green) & (red >= blue)
    rise = jnp.where(is_red, green - blue, jnp.where(green >= blue, blue - red, red - green))
    sixths = _over(rise, high - low) + jnp.where(is_red, 0, jnp.where(green >= blue, 2, 4))
    saturation = _over(high - low, jnp.where(high < 0, 0, high))
    hue = jnp.where(sixths < 0, sixths + 6, sixths) / 6
    return jnp.stack([hue, saturation, high], -1)


@rgb_to_hsv.backward
def _rgb_to_hsv_backward(g: Array, x: Array) -> Array:
    (dhue, dsaturation, dvalue), (red, green, blue) = (jnp.unstack(y, axis=-1) for y in (g, x))
    high, low = _ends(red, green, blue)
    per_value, per_chroma = _over(1, jnp.where(high < 0, 0, high)), _over(1, high - low)
    dhigh, dlow = dvalue + dsaturation * (low * per_value * per_value), -dsaturation * per_value
    channels = (
        (blue - green, (red >= green) & (red >= blue), (red <= green) & (red <= blue)),
        (red - blue, (green > red) & (green >= blue), (green < red) & (green <= blue)),
        (green - red, (blue > red) & (blue > green), (blue < red) & (blue < green)),
    )
    return jnp.stack(
        [
            dhue * (rise * per_chroma * per_chroma / 6)
            + jnp.where(is_high, dhigh, 0)
            + jnp.where(is_low, dlow, 0)
            for rise, is_high, is_low in channels
        ],
        -1,
    )


def _ends(red: Array, green: Array, blue: Array) -> tuple[Array, ...]:
    return tuple(pick(pick(red, green), blue) for pick in (extremes.larger, extremes.smaller))


def _over(x: Any, y: Array) -> Array:
    return jnp.where(y == 0, 0, x / jnp.where(y == 0, 1, y))


@op(**_colour, nd4j="hsv_to_rgb", tensorflow="HSVToRGB")
def hsv_to_rgb(x: ArrayLike) -> Array:
    """Convert hue, saturation and value to RGB, which undoes `rgb_to_hsv`.

    Args:
        x: `[..., 3]`. The hue is in turns, and wraps round.

    Returns:
        Floats in the shape of `x`.

    Gradient:
        The derivative for each of the three channels.

    Raises:
        ValueError: If the last axis does not have length 3.
        TypeError: If `x` is complex.

    Examples:
        >>> jo.image.hsv_to_rgb([1.5, 1, 1])
        Array([0., 1., 1.], dtype=float32)
    """
    hue, saturation, value = jnp.unstack(real_float("x", x), axis=-1)
    return jnp.stack([value * (1 - saturation * lack) for lack, _ in _lacks(hue)], -1)


@hsv_to_rgb.backward
def _hsv_to_rgb_backward(g: Array, x: Array) -> Array:
    hue, saturation, value = jnp.unstack(x, axis=-1)
    channels = [*zip(jnp.unstack(g, axis=-1), _lacks(hue), strict=True)]
    dhue = -value * saturation * sum(dy * slope for dy, (_, slope) in channels)
    dsaturation = -value * sum(dy * lack for dy, (lack, _) in channels)
    dvalue = sum(dy * (1 - saturation * lack) for dy, (lack, _) in channels)
    return jnp.stack([dhue, dsaturation, dvalue], -1)


def _lacks(hue: Array) -> list[tuple[Array, Array]]:
    """Return how far each channel is below the value in the pure colour, and the slope of that."""
    sixths = 6 * (hue - jnp.floor(hue))
    places = [jnp.where(sixths >= 6 - n, sixths + (n - 6), sixths + n) for n in (5, 3, 1)]
    return [
        (
            jnp.clip(jnp.minimum(k, 4 - k), 0, 1),
            jnp.where(k < 1, 6, jnp.where((k >= 3) & (k < 4), -6, 0)),
        )
        for k in places
    ]


def _has_three_channels(x: Spec) -> Arguments:
    if x.shape[-1:] != (3,):
        raise ValueError(f"the last axis must hold 3 channels, got {describe(x)}")
    return {}


for _op in rgb_to_grayscale, rgb_to_yiq, yiq_to_rgb, rgb_to_yuv, yuv_to_rgb, rgb_to_hsv, hsv_to_rgb:
    _op.prepare(_has_three_channels)
