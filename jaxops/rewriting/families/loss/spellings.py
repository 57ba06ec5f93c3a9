"""The ways to write a cross-entropy, and the dense layer before it."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxops.rewriting.patterns import pattern


class Spelling(NamedTuple):
    """`function` gives each row's loss times `sign`, perhaps still spread over the classes."""

    function: Callable[[Array, Array], Array]
    sign: int
    picks_by: Literal["take_along_axis", "one_hot", "index"] = "take_along_axis"


def _picked(x: Array, labels: Array) -> Array:
    return jnp.take_along_axis(x, labels[:, None], -1)[:, 0]


def _indexed(x: Array, labels: Array) -> Array:
    """Negative labels are wrapped in steps of their own, which stay in the program."""
    return x.at[jnp.arange(len(x)), labels].get(wrap_negative_indices=False)


def _hot(x: Array, labels: Array) -> Array:
    return jax.nn.one_hot(labels, x.shape[-1], dtype=x.dtype) * x


def _log_softmax_by_hand(x: Array) -> Array:
    return x - jax.nn.logsumexp(x, -1, keepdims=True)


def _of_log_probabilities(log_softmax: Callable[[Array], Array]) -> list[Spelling]:
    return [
        Spelling(lambda x, labels: _picked(log_softmax(x), labels), -1),
        Spelling(lambda x, labels: _hot(log_softmax(x), labels), -1, "one_hot"),
        Spelling(lambda x, labels: _indexed(log_softmax(x), labels), -1, "index"),
    ]


SPELLINGS = [
    Spelling(lambda x, labels: jax.nn.logsumexp(x, -1) - _picked(x, labels), 1),
    Spelling(lambda x, labels: _picked(x, labels) - jax.nn.logsumexp(x, -1), -1),
    *_of_log_probabilities(jax.nn.log_softmax),
    *_of_log_probabilities(_log_softmax_by_hand),
]


@pattern(logits="row class", labels="row#", spelling=SPELLINGS, behind="exp")
def cross_entropy(logits: Array, labels: Array, spelling: Spelling) -> Array:
    return spelling.function(logits, labels)


@pattern(
    x="row feature",
    kernel="feature class",
    bias="class",
    scale=float,
    cap=float,
    has_a_bias=[False, True],
    ending=["none", "scaled", "capped"],
)
def dense(
    x: Array, kernel: Array, bias: Array, scale: Array, cap: Array, has_a_bias: bool, ending: str
) -> Array:
    logits = x @ kernel + bias if has_a_bias else x @ kernel
    return dict(none=logits, scaled=logits * scale, capped=jnp.tanh(logits * scale) * cap)[ending]
