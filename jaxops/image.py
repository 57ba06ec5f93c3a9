"""The ops that `jaxops.image` exports. Made by `python -m tools.renew`."""

# fmt: off
# isort: skip_file
from jaxops.ops.image.colours import (
    hsv_to_rgb, rgb_to_grayscale, rgb_to_hsv, rgb_to_yiq, rgb_to_yuv, yiq_to_rgb, yuv_to_rgb,
)
from jaxops.ops.image.cropping import crop_and_resize
from jaxops.ops.image.nms import non_max_suppression
from jaxops.ops.image.resizing import resize

__all__ = [
    "crop_and_resize", "hsv_to_rgb", "non_max_suppression", "resize", "rgb_to_grayscale",
    "rgb_to_hsv", "rgb_to_yiq", "rgb_to_yuv", "yiq_to_rgb", "yuv_to_rgb",
]
