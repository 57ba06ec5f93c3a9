"""The references go through one step of one sequence, at a time."""

import jax
import numpy as np
from scipy.special import expit

import jaxops as jo
from tests.case import BadValue, Case, Refusal, floats, ints, normal


def stepped(step, x, states, lengths, reverse):
    ys, states = np.zeros((*x.shape[:2], states.shape[-1])), np.array(states, float)
    for b, n in enumerate([x.shape[1]] * len(x) if lengths is None else lengths):
        for t in range(n)[:: -1 if reverse else 1]:
            states[:, b] = step(x[b, t], *states[:, b])
            ys[b, t] = states[-1, b]
    return ys, tuple(states)


def lstm(x, kernel, recurrent_kernel, bias=0, state=None, lengths=None, reverse=False):
    def step(x, c, h):
        i, f, g, o = np.split(
            (x if kernel is None else x @ kernel) + h @ recurrent_kernel + bias, 4
        )
        c = expit(f) * c + expit(i) * np.tanh(g)
        return c, expit(o) * np.tanh(c)

    zeros = np.zeros((2, len(x), len(recurrent_kernel)))
    return stepped(step, x, zeros if state is None else np.array(state), lengths, reverse)


def gru(
    x,
    kernel,
    recurrent_kernel,
    bias=0,
    recurrent_bias=0,
    state=0,
    lengths=None,
    reverse=False,
    reset_after=True,
):
    def step(x, h):
        xr, xz, xn = np.split((x if kernel is None else x @ kernel) + bias, 3)
        hr, hz, hn = np.split(h @ recurrent_kernel + recurrent_bias, 3)
        reset = expit(xr + hr)
        hn = (
            reset * hn
            if reset_after
            else np.split(reset * h @ recurrent_kernel + recurrent_bias, 3)[2]
        )
        return [expit(-xz - hz) * np.tanh(xn + hn) + expit(xz + hz) * h]

    return stepped(step, x, np.zeros((1, len(x), len(recurrent_kernel))) + state, lengths, reverse)


def dropout(key, x, rate):
    """The mask is the op's own; `tests/ops/nn/test_dropout.py` tests it as a generator's."""
    is_kept = jo.dropout(key, np.ones(x.shape, np.float32), np.float32(rate)) != 0
    return np.where(is_kept, x / (1 - rate), 0)


x, h, lengths = normal(4, 3, 5), normal(4, 2), ints([3, 0, 1, 2])
of_lstm = x, normal(5, 8) / 2, normal(2, 8), normal(8)
of_gru = x, normal(5, 6) / 2, normal(2, 6), normal(6), normal(6, seed=1)
seed = jax.device_get(jax.random.PRNGKey(1))

CASES = [
    Case(jo.lstm, lstm, *of_lstm),
    Case(jo.lstm, lstm, *of_lstm[:3], state=[h, h / 2], lengths=lengths, reverse=True),
    Case(jo.gru, gru, *of_gru, state=h, lengths=lengths),
    Case(jo.gru, gru, *of_gru[:3], reverse=True),
    Case(
        jo.gru, gru, normal(4, 3, 6), None, *of_gru[2:], state=h, lengths=lengths, reset_after=False
    ),
    Case(jo.lstm, lstm, normal(4, 3, 8), None, *of_lstm[2:], lengths=lengths),
    Case(jo.dropout, dropout, seed, x, floats(0.3), fixed="rate"),
]

REFUSALS = [
    Refusal(jo.lstm, ValueError, r"\[hidden, 4 \* hidden\]", *of_gru[:3]),
    Refusal(jo.lstm, ValueError, r"kernel is float32\[8, 5\]", x, normal(8, 5), normal(2, 8)),
    Refusal(jo.lstm, ValueError, "with no kernel it needs 8", x, None, normal(2, 8)),
    Refusal(jo.lstm, ValueError, "the pair", *of_lstm, state=[h]),
    BadValue(jo.lstm, r"lengths\[1\] is 9", *of_lstm, lengths=ints([3, 9, 0, 1])),
    BadValue(jo.gru, r"lengths\[0\] is -1", *of_gru, lengths=ints([-1, 1, 0, 1])),
    Refusal(jo.gru, ValueError, "must be .batch, time, features.", h, *of_gru[1:]),
    *(BadValue(jo.dropout, "must be from 0 to 1", seed, x, floats(r)) for r in (-0.5, 1.5, np.nan)),
    Refusal(jo.dropout, TypeError, "key must be one key", x, seed, floats(0.5)),
]
