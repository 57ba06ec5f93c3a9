"""The references take one step at a time."""

import numpy as np

import jaxops as jo
from tests.case import Case, Refusal, floats, normal


def linear_recurrence(a, b, axis=0, initial=None, reverse=False):
    a, b = (np.moveaxis(x, axis, 0) for x in np.broadcast_arrays(a, b))
    states, h = np.zeros(b.shape, np.result_type(a, b, float)), initial
    for t in range(len(b))[:: -1 if reverse else 1]:
        h = states[t] = b[t] if h is None else a[t] * h + b[t]
    return np.moveaxis(states, 0, axis)


def selective_scan(u, delta, a, b, c, initial=0):
    y, h = np.zeros(u.shape), np.zeros((len(u), *a.shape)) + initial
    for t in range(u.shape[1]):
        step = delta[:, t, :, None]
        h = np.exp(step * a) * h + step * u[:, t, :, None] * b[:, t, None]
        y[:, t] = (h * c[:, t, None]).sum(-1)
    return y, h


a, b = normal(4, 5, 2) / 2, normal(4, 5, 2, seed=1)
of_mamba = u, delta, rates, *_ = (
    normal(4, 5, 3),
    abs(normal(4, 5, 3, seed=1)) / 2,
    -abs(normal(3, 2)),
    a,
    b,
)

CASES = [
    Case(jo.linear_recurrence, linear_recurrence, a, b, axis=1),
    Case(
        jo.linear_recurrence, linear_recurrence, a[0, 0], b, axis=-2, initial=b[0, 0], reverse=True
    ),
    Case(jo.linear_recurrence, linear_recurrence, a[0], b[0, :1], initial=floats(2)),
    Case(
        jo.linear_recurrence, linear_recurrence, np.complex64(a[0] + 1j * a[1]), b[0], reverse=True
    ),
    Case(jo.selective_scan, selective_scan, *of_mamba, fixed="a", positive="delta"),
    Case(jo.selective_scan, selective_scan, *of_mamba, initial=normal(4, 3, 2), fixed="delta a"),
]

REFUSALS = [
    Refusal(jo.linear_recurrence, ValueError, "do not broadcast", a, u),
    Refusal(jo.linear_recurrence, ValueError, "axis is 3", a, b, axis=3),
    Refusal(
        jo.linear_recurrence, ValueError, r"initial .* to \[4, 2\]", a, b, axis=1, initial=b[0]
    ),
    Refusal(
        jo.selective_scan, ValueError, "must be .batch, length, channels.", u[0], *of_mamba[1:]
    ),
    Refusal(jo.selective_scan, ValueError, "must be .channels, state.", u, delta, rates.T, a, b),
    Refusal(jo.selective_scan, ValueError, r"c is float32\[4, 5, 3\]", u, delta, rates, a, u),
    Refusal(jo.selective_scan, ValueError, "initial is", *of_mamba, initial=normal(4, 2, 3)),
    Refusal(jo.selective_scan, TypeError, "a must be real", u, delta, rates + 1j, a, b),
]
