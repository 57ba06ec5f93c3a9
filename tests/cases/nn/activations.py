import numpy as np
from scipy import special

import jaxops as jo
from tests.case import Case, Refusal, normal


def log_softmax(x, axis):
    shifted = x - x.max(axis, keepdims=True)  # so that the smallest terms keep their digits
    return shifted - special.logsumexp(shifted, axis, keepdims=True)


def softmax_among(x, axis, where):
    return special.softmax(np.where(where, x, -np.inf), axis)


def softplus(x):
    return np.logaddexp(x, 0)


def gelu(x, approximate=False):
    if approximate:
        return x * special.expit(2 * (2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))
    return x * special.ndtr(x)


def elu(x, alpha):
    return np.where(x > 0, x, alpha * np.expm1(x.clip(max=0)))


x = normal(4, 3)
wide, shown = 3 * x + 1, np.array([True, False, True])

CASES = [
    Case(jo.relu, lambda x: x.clip(0), x),
    Case(jo.sigmoid, special.expit, x),
    Case(jo.softmax, special.softmax, x, -1),
    Case(jo.log_softmax, log_softmax, normal(4, 2, 3), (1, 2)),
    Case(jo.softmax, softmax_among, x, -1, where=shown),
    Case(jo.tanh, np.tanh, x),
    Case(jo.relu6, lambda x: x.clip(0, 6), 2 * wide),
    Case(jo.leaky_relu, lambda x, slope: np.maximum(x, slope * x), x, 0.25),
    Case(jo.elu, elu, x, 0.5),
    Case(jo.selu, lambda x: 1.0507009873554805 * elu(x, 1.6732632423543772), x),
    Case(jo.hard_tanh, lambda x: x.clip(-1, 1), x),
    Case(jo.hard_sigmoid, lambda x: (x + 3).clip(0, 6) / 6, wide),
    Case(jo.hard_swish, lambda x: x * ((x + 3).clip(0, 6) / 6), wide),
    Case(jo.soft_sign, lambda x: x / (1 + abs(x)), x),
    Case(jo.softplus, softplus, x),
    Case(jo.log_sigmoid, special.log_expit, x),
    Case(jo.silu, lambda x: x * special.expit(x), x),
    Case(jo.gelu, gelu, x),
    Case(jo.gelu, gelu, x, approximate=True),
    Case(jo.mish, lambda x: x * np.tanh(softplus(x)), x),
]

REFUSALS = [
    Refusal(jo.softmax, ValueError, "axis is 2", x, 2),
    Refusal(jo.softmax, TypeError, "where must hold booleans", x, where=x),
    Refusal(jo.log_softmax, ValueError, "does not broadcast", x, where=shown[:2]),
    Refusal(jo.gelu, TypeError, "must be real", x + 1j),
    Refusal(jo.leaky_relu, ValueError, "negative_slope", x, np.nan),
]
