"""The references take every window out with NumPy."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import jaxops as jo
from tests.case import Case, Refusal, normal


def windowed(reduce, x, fill, window, strides, padding="VALID", layout="NHWC", dilation=1):
    """Apply `reduce` to an array of `[batch, *positions, channels, taps]`."""
    x = np.moveaxis(x, 1, -1) if layout[1] == "C" else x
    rank, sizes = x.ndim - 2, np.array(x.shape[1:-1])
    window, strides, dilation = (np.broadcast_to(n, rank) for n in (window, strides, dilation))
    extent = (window - 1) * dilation + 1
    if isinstance(padding, str):
        total = ((-(-sizes // strides) - 1) * strides + extent - sizes).clip(0) * (
            padding == "SAME"
        )
        padding = np.c_[total // 2, total - total // 2]
    x = np.pad(x, [(0, 0), *np.broadcast_to(padding, (rank, 2)), (0, 0)], constant_values=fill)
    steps = (np.s_[::n] for n in (1, *strides, 1, *dilation))
    view = sliding_window_view(x, extent, tuple(range(1, rank + 1)))[*steps]
    y = reduce(view.reshape(*view.shape[: rank + 2], window.prod()))
    return np.moveaxis(y, -1, 1) if layout[1] == "C" else y


def max_pool(x, window, strides=None, **options):
    return windowed(lambda v: v.max(-1), x, -np.inf, window, strides or window, **options)


def avg_pool(x, window, strides=None, count_padding=False, **options):
    fill = 0 if count_padding else np.nan
    return windowed(lambda v: np.nanmean(v, -1), x, fill, window, strides or window, **options)


def convolving(result):
    def reference(x, kernel, strides=1, **options):
        def reduce(view):
            y = np.einsum(f"...it,tio->...{result}", view, kernel.reshape(-1, *kernel.shape[-2:]))
            return y.reshape(*view.shape[:-2], np.prod(y.shape[view.ndim - 2 :]))

        return windowed(reduce, x, 0, kernel.shape[:-2], strides, **options)

    return reference


depthwise_conv = convolving("io")


def conv(x, kernel, *args, groups=1, **options):
    axis = 1 if options.get("layout", "NH")[1] == "C" else -1
    pairs = zip(np.split(x, groups, axis), np.split(kernel, groups, -1), strict=True)
    return np.concatenate([convolving("o")(*pair, *args, **options) for pair in pairs], axis)


def conv_transpose(y, kernel, shape, *args, **options):
    basis = np.eye(np.prod(shape)).reshape(-1, *shape)
    return np.reshape([(conv(e, kernel, *args, **options) * y).sum() for e in basis], shape)


image, x = normal(4, 5, 4, 2), normal(4, 3)
same, first = dict(padding="SAME"), dict(layout="NCHW")

CASES = [
    Case(jo.max_pool, max_pool, image, 3, 2, padding=1),
    Case(jo.max_pool, max_pool, image, 2, **same),
    Case(jo.max_pool, max_pool, normal(1, 2, 7), 2, 1, padding=(1, 0), dilation=2, **first),
    Case(jo.max_pool, max_pool, normal(1, 9, 8, 2), 8, (1, 3), padding=1),
    Case(jo.avg_pool, avg_pool, image, 3, 2, padding=[(0, 0), (2, 1)]),
    Case(
        jo.avg_pool, avg_pool, normal(1, 2, 3, 3, 2), 2, 1, padding=1, count_padding=True, **first
    ),
    Case(jo.avg_pool, avg_pool, image, 2, 2**30, derivatives=1),
    Case(jo.avg_pool, avg_pool, normal(1, 9, 8, 2), 8, (1, 3), padding=1),
    Case(jo.conv, conv, image, normal(3, 2, 2, 3), (2, 1), **same),
    Case(jo.conv, conv, normal(1, 2, 3, 4, 3), normal(2, 2, 1, 2, 3), dilation=2, layout="NCDHW"),
    Case(jo.conv, conv, image, normal(1, 1, 2, 3), 2, padding=1),
    Case(jo.conv, conv, normal(2, 4, 5), normal(2, 2, 6), groups=2, **first),
    Case(
        jo.conv_transpose, conv_transpose, image, normal(2, 1, 2, 2), (4, 9, 4, 2), (2, 1), **same
    ),
    Case(jo.depthwise_conv, depthwise_conv, image, normal(3, 2, 2, 2), (2, 1), **same),
    Case(jo.depthwise_conv, depthwise_conv, normal(1, 2, 6), normal(2, 2, 1), dilation=3, **first),
    Case(jo.bias_add, np.add, image, normal(2)),
    Case(jo.bias_add, lambda x, b, layout: x + b[:, None], normal(2, 3, 2), normal(3), **first),
]

REFUSALS = [
    Refusal(jo.max_pool, ValueError, "1 to 3 spatial axes", x, 2),
    Refusal(jo.max_pool, ValueError, r"spans \[5, 5\] does not fit", image, 5),
    Refusal(jo.max_pool, ValueError, "window must be one number or 2", image, (1, 2, 2, 1)),
    Refusal(jo.max_pool, ValueError, "strides must be at least 1", image, 2, 0),
    Refusal(jo.max_pool, ValueError, "nothing but padding", image, 2, padding=2),
    Refusal(jo.max_pool, ValueError, "wider than 65536", image, 2**40, 1, **same),
    Refusal(jo.avg_pool, ValueError, "padding must be one of", image, 2, padding="FULL"),
    Refusal(jo.avg_pool, ValueError, "layout must be one of", image, 2, layout="NCDHW"),
    Refusal(jo.conv, ValueError, "have 2 channels, but .* expects 5", image, normal(1, 1, 5, 1)),
    Refusal(jo.conv, ValueError, r"kernel is float32\[4, 3\]", image, x),
    Refusal(jo.conv, ValueError, "into 2 groups", image, normal(1, 1, 1, 3), groups=2),
    Refusal(jo.conv, ValueError, "2 in each of 2 groups", image, normal(1, 1, 2, 2), groups=2),
    Refusal(jo.conv_transpose, ValueError, "gives", image, normal(1, 1, 2, 2), (4, 6, 4, 2)),
    Refusal(jo.bias_add, ValueError, r"bias is float32\[1\]", x, normal(1)),
]
