import colorsys

import numpy as np
from scipy import special

import jaxops as jo
from tests.case import Case, Refusal, normal

image, pixels = jo.image, special.expit(normal(4, 2, 3))


def by_pixel(function):
    return lambda x: np.apply_along_axis(lambda pixel: function(*pixel), -1, x)


def undoing(function):
    """The recordings hold the matrices to ND4J's."""
    return lambda x: x @ np.linalg.inv(np.float64(function(np.eye(3, dtype=x.dtype))))


def rgb_to_hsv(r, g, b):
    low, high = min(r, g, b), max(r, g, b)
    hue = colorsys.rgb_to_hsv(r - low, g - low, b - low)[0]
    hue += hue < 0.5 and r == high > low and g < b  # just short of a turn, which rounds to one
    return hue, (high - low) / high if high > 0 else 0, high


CASES = [
    Case(image.rgb_to_grayscale, lambda x: x @ [[0.2989], [0.587], [0.114]], pixels),
    Case(image.rgb_to_yiq, undoing(image.yiq_to_rgb), pixels),
    Case(image.yiq_to_rgb, undoing(image.rgb_to_yiq), pixels),
    Case(image.rgb_to_yuv, undoing(image.yuv_to_rgb), pixels),
    Case(image.yuv_to_rgb, undoing(image.rgb_to_yuv), pixels),
    Case(image.rgb_to_hsv, by_pixel(rgb_to_hsv), pixels),
    Case(image.hsv_to_rgb, by_pixel(lambda h, s, v: colorsys.hsv_to_rgb(h % 1, s, v)), pixels),
]

REFUSALS = [Refusal(image.rgb_to_hsv, ValueError, "must hold 3 channels", normal(3, 4))]
