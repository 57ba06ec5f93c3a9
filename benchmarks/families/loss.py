"""Losses."""

import jax
import jax.numpy as jnp
from jax import Array

import jaxops as jo
from benchmarks.rows import beside_jax, integers, normal, probabilities


def _log_loss(p: Array, y: Array) -> Array:
    return -(y * jnp.log(p + 1e-7) + (1 - y) * jnp.log(1 - p + 1e-7)).mean()


def _sparse(logits: Array, labels: Array) -> Array:
    return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels[:, None], 1)[:, 0]


ROWS = [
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
]
