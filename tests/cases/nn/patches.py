import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import jaxops as jo
from tests.case import BadValue, Case, Refusal, floats, normal

x, image = normal(4, 6), normal(4, 3, 5, 2)


def im2col(x, window, strides, padding=0, layout="NHWC"):
    x = np.moveaxis(x, 1, -1) if layout == "NCHW" else x
    x = np.pad(x, [(0, 0), (padding,) * 2, (padding,) * 2, (0, 0)])
    patches = sliding_window_view(x, window, (1, 2))[:, ::strides, ::strides]
    return patches.transpose((0, 3, 4, 5, 1, 2) if layout == "NCHW" else (0, 1, 2, 4, 5, 3))


def col2im(patches, size, strides):
    x = np.zeros((len(patches), *size, patches.shape[-1]), patches.dtype)
    for i, j, a, b in np.ndindex(patches.shape[1:-1]):
        x[:, i * strides + a, j * strides + b] += patches[:, i, j, a, b]
    return x


def local_response_norm(x, radius, bias, alpha, beta):
    squares = np.pad(x * x, [(0, 0), (radius, radius)])
    return x / (bias + alpha * sliding_window_view(squares, 2 * radius + 1, 1).sum(-1)) ** beta


def fake_quantize(x, min, max, bits):
    """For bounds that have a level at 0 already."""
    levels = np.linspace(min, max, 2**bits)
    return levels[abs(x[..., None] - levels).argmin(-1)]


CASES = [
    Case(jo.im2col, im2col, image, (2, 3), 2, padding=1),
    Case(jo.im2col, im2col, image, (2, 2), 1, layout="NCHW"),
    Case(jo.col2im, col2im, normal(4, 2, 2, 2, 3, 3), (4, 5), 2),
    Case(jo.local_response_norm, local_response_norm, x, 2, bias=2, alpha=0.3, beta=0.75),
    Case(jo.local_response_norm, local_response_norm, normal(2, 12), 9, bias=1, alpha=1, beta=0.3),
    Case(jo.prelu, lambda x, a: np.where(x < 0, a * x, x), x, normal(6)),
    Case(jo.fake_quantize, fake_quantize, x, floats(-1), floats(2.5), bits=3, derivatives=0),
]

REFUSALS = [
    Refusal(jo.im2col, ValueError, "does not fit", image, 4),
    Refusal(jo.col2im, ValueError, "those images give", normal(1, 2, 2, 1), 5),
    Refusal(jo.local_response_norm, ValueError, "radius must be at least 0", x, -1),
    BadValue(jo.fake_quantize, "min is 1.0, but must be below max", x, floats(1), floats(1)),
    Refusal(jo.fake_quantize, ValueError, "bits must be from 2 to 16", x, 0, 1, bits=1),
]
