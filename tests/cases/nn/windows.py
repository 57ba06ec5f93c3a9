"""The references take every window out with NumPy."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special

import jaxops as jo
from tests.case import BadValue, Case, Refusal, floats, ints, normal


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


conv, depthwise_conv = convolving("o"), convolving("io")


def conv_transpose(y, kernel, shape, *args, **options):
    basis = np.eye(np.prod(shape)).reshape(-1, *shape)
    return np.reshape([(conv(e, kernel, *args, **options) * y).sum() for e in basis], shape)


def matmul(a, b, transpose_a, transpose_b):
    return a.mT @ b.mT


def log_softmax(x, axis):
    shifted = x - x.max(axis, keepdims=True)  # so that the smallest terms keep their digits
    return shifted - special.logsumexp(shifted, axis, keepdims=True)


def cross_entropy(logits, labels, axis=-1):
    return -(labels * log_softmax(logits, axis)).sum(axis)


def sparse_cross_entropy(logits, labels):
    return cross_entropy(logits, np.eye(logits.shape[-1])[labels])


def log_loss(p, y, weights, epsilon=1e-7, reduction="mean"):
    weights = np.broadcast_to(weights, p.shape)
    losses = -weights * (y * np.log(p + epsilon) + (1 - y) * np.log(1 - p + epsilon))
    if reduction == "none":
        return losses
    return (
        losses.sum()
        / dict(sum=1, mean=(weights != 0).sum(), weighted_mean=weights.sum())[reduction]
    )


image, x = normal(4, 5, 4, 2), normal(4, 3)
p, labels = special.expit(x), special.expit(normal(4, 3, seed=1))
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
    Case(
        jo.conv_transpose, conv_transpose, image, normal(2, 1, 2, 2), (4, 9, 4, 2), (2, 1), **same
    ),
    Case(jo.depthwise_conv, depthwise_conv, image, normal(3, 2, 2, 2), (2, 1), **same),
    Case(jo.depthwise_conv, depthwise_conv, normal(1, 2, 6), normal(2, 2, 1), dilation=3, **first),
    Case(jo.matmul, np.matmul, normal(4, 1, 2, 3), normal(2, 3, 5)),
    Case(jo.matmul, np.matmul, normal(3), normal(2, 3, 2)),
    Case(jo.matmul, matmul, normal(3, 2), x, transpose_a=True, transpose_b=True),
    Case(jo.bias_add, np.add, image, normal(2)),
    Case(jo.bias_add, lambda x, b, layout: x + b[:, None], normal(2, 3, 2), normal(3), **first),
    Case(jo.softmax_cross_entropy, cross_entropy, x, labels),
    Case(jo.softmax_cross_entropy, cross_entropy, x, labels, 0, derivatives=1),
    Case(jo.sparse_softmax_cross_entropy, sparse_cross_entropy, x, ints([2, 0, 0, 1])),
    Case(jo.log_loss, log_loss, p, labels, p[0]),
    Case(jo.log_loss, log_loss, p, labels, p[0], reduction="weighted_mean"),
    Case(jo.log_loss, log_loss, p, labels, floats(2), epsilon=0.1, reduction="none"),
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
    Refusal(jo.conv_transpose, ValueError, "gives", image, normal(1, 1, 2, 2), (4, 6, 4, 2)),
    Refusal(jo.matmul, ValueError, "cannot multiply", x, x),
    Refusal(jo.matmul, ValueError, "cannot multiply", x, normal(1, 2)),
    Refusal(jo.bias_add, ValueError, r"bias is float32\[1\]", x, normal(1)),
    Refusal(jo.softmax_cross_entropy, ValueError, "labels is", x, labels[0]),
    BadValue(jo.sparse_softmax_cross_entropy, r"labels\[0\] is 3", x, ints([3, 0, 0, 1])),
    Refusal(jo.sparse_softmax_cross_entropy, ValueError, "less its last axis", x, ints([0])),
    Refusal(jo.log_loss, ValueError, "must have the shape of predictions", p, labels[0]),
]
