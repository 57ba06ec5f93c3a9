"""Losses."""

import importlib.util
from functools import partial

import jax
import jax.numpy as jnp
from jax import Array

import jaxops as jo
from benchmarks.rows import (
    Mode,
    Rival,
    Row,
    beside_jax,
    integers,
    normal,
    probabilities,
)


def _log_loss(p: Array, y: Array) -> Array:
    return -(y * jnp.log(p + 1e-7) + (1 - y) * jnp.log(1 - p + 1e-7)).mean()


def _sparse(logits: Array, labels: Array) -> Array:
    return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels[:, None], 1)[:, 0]


def _ctc_in_optax(logits: Array, labels: Array, frames: Array, letters: Array) -> Array:
    import optax

    def padding(x: Array, lengths: Array) -> Array:
        return (jnp.arange(x.shape[1]) >= lengths[:, None]) * 1.0

    return optax.ctc_loss(logits, padding(logits, frames), labels, padding(labels, letters))


_CTC = Row(
    "`ctc_loss`, 32 x 100 x 30, 20 labels",
    Mode.BOTH,
    lambda: [
        normal(32, 100, 30),
        1 + integers(29, 32, 20),
        100 - integers(25, 32),
        20 - integers(9, 32),
    ],
    jo.ctc_loss,
    [Rival("`optax.ctc_loss`", _ctc_in_optax)],
)

_TERMS = dict(
    l1_loss=lambda x, y: abs(x - y),
    mse_loss=lambda x, y: (x - y) ** 2,
    huber_loss=lambda x, y: jnp.where(abs(x - y) < 1, (x - y) ** 2 / 2, abs(x - y) - 0.5),
    hinge_loss=lambda x, y: jnp.maximum(1 - x * y, 0),
    poisson_loss=lambda x, y: jnp.exp(x) - x * y,
    sigmoid_cross_entropy=lambda x, y: (
        -y * jax.nn.log_sigmoid(x) - (1 - y) * jax.nn.log_sigmoid(-x)
    ),
)

ROWS = [
    *[_CTC] * bool(importlib.util.find_spec("optax")),
    *beside_jax(
        "`softmax_cross_entropy`",
        jo.softmax_cross_entropy,
        "log_softmax",
        lambda logits, labels: -(labels * jax.nn.log_softmax(logits)).sum(-1),
        probabilities,
    ),
    *beside_jax(
        "`sparse_softmax_cross_entropy`",
        jo.sparse_softmax_cross_entropy,
        "log_softmax",
        _sparse,
        lambda n: [normal(n, n), integers(n, n)],
    ),
    *beside_jax("`log_loss`", jo.log_loss, "jnp.log", _log_loss, probabilities),
    *(
        row
        for name, terms in _TERMS.items()
        for row in beside_jax(
            f"`{name}`",
            partial(getattr(jo, name), reduction="mean"),
            "the mean in jnp",
            lambda x, y, terms=terms: terms(x, y).mean(),
            lambda n: [normal(n, n), probabilities(n)[1]],
        )
    ),
    *beside_jax(
        "`reduce_loss`",
        jo.reduce_loss,
        "sum / count",
        lambda x, w: (x * w).sum() / (w != 0).sum(),
        probabilities,
    ),
]
