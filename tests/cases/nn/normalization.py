import numpy as np

import jaxops as jo
from tests.case import Case, Refusal, normal


def others(x, axis):
    return tuple(np.delete(range(x.ndim), axis))


def affine(y, scale, bias, axis):
    scale, bias = (np.expand_dims(v, others(y, axis)) if np.ndim(v) else v for v in (scale, bias))
    return y * scale + bias


def standardized(x, axes, epsilon):
    x = np.float64(x)
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


def layer_norm(x, scale=1, bias=0, axis=-1, epsilon=1e-5):
    return affine(standardized(x, axis, epsilon), scale, bias, axis)


def rms_norm(x, scale=1, axis=-1, epsilon=1e-5):
    return affine(x / np.sqrt(np.mean(x**2, axis, keepdims=True) + epsilon), scale, 0, axis)


def batch_norm(x, scale=1, bias=0, axis=-1, epsilon=1e-5):
    batch = others(x, axis)
    return affine(standardized(x, batch, epsilon), scale, bias, axis), x.mean(batch), x.var(batch)


def group_norm(x, groups, scale=1, bias=0, axis=-1, epsilon=1e-5):
    parts = [standardized(part, others(x, 0), epsilon) for part in np.split(x, groups, axis)]
    return affine(np.concatenate(parts, axis), scale, bias, axis)


def normalize(x, mean, variance, scale=1, bias=0, axis=-1, epsilon=1e-5):
    y = affine(affine(x, 1, -mean, axis), (variance + epsilon) ** -0.5, 0, axis)
    return affine(y, scale, bias, axis)


x, scale, bias = normal(4, 3, 6), normal(6), normal(6, seed=1)

CASES = [
    Case(jo.layer_norm, layer_norm, x, scale, bias),
    Case(jo.layer_norm, layer_norm, normal(2, 2, 3), bias=normal(2, 3), axis=(0, 2), epsilon=0.1),
    Case(jo.rms_norm, rms_norm, x, scale),
    Case(jo.batch_norm, batch_norm, x, scale, bias),
    Case(jo.batch_norm, batch_norm, x, axis=1),
    Case(jo.group_norm, group_norm, x, 2, scale, bias),
    Case(jo.group_norm, group_norm, x, 3, axis=1),
    Case(jo.normalize, normalize, x, normal(6, seed=2), 2 + scale / 2, scale, bias),
]

REFUSALS = [
    Refusal(jo.layer_norm, ValueError, r"scale is float32\[6\], .* shape \[3\]", x, scale, axis=1),
    Refusal(jo.rms_norm, ValueError, "epsilon", x, epsilon=-1),
    Refusal(jo.batch_norm, ValueError, "axis is 3", x, axis=3),
    Refusal(jo.group_norm, ValueError, "6 channels into 4 groups", x, 4),
    Refusal(jo.group_norm, ValueError, "is the batch", x, 2, axis=0),
    Refusal(jo.normalize, ValueError, "variance is", x, scale, normal(3)),
]
