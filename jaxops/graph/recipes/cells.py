"""Recurrent cells, as TensorFlow defined them."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxops.ops.linalg.matmul import matmul
from jaxops.ops.math.clipping import clip
from jaxops.ops.nn.activations import sigmoid, tanh
from jaxops.ops.shape.concatenation import concatenate

Activation = Callable[[Array], Array]
USUAL = sigmoid, tanh, tanh


class Gates(NamedTuple):
    """What a step finds, in the order that the block cells return it."""

    i: Array
    c: Array
    f: Array
    o: Array
    g: Array
    squashed: Array
    h: Array


def gates(
    z: Sequence[Array],
    c: Array,
    peepholes: Any,
    limit: float,
    forget_bias: float = 0,
    activations: Sequence[Activation] = USUAL,
) -> Gates:
    """Take the gates' inputs in the order i, f, g, o, and the peepholes in the order i, f, o."""
    (i, f, g, o), (gate, cell, out) = z, activations
    if peepholes is not None:
        i, f = i + c * peepholes[0], f + c * peepholes[1]
    i, f, g = gate(i), gate(f + forget_bias), cell(g)
    c = clipped(f * c + i * g, limit)
    o = gate(o if peepholes is None else o + c * peepholes[2])
    return Gates(i, c, f, o, g, out(c), o * out(c))


def clipped(x: Array, limit: float) -> Array:
    return clip(x, -limit, limit) if limit > 0 else x


def lstm_block(
    x: Array,
    c: Array,
    h: Array,
    w: Array,
    b: Array,
    peepholes: Any,
    limit: float,
    forget_bias: float,
) -> Gates:
    """The gates' blocks run i, g, f, o."""
    i, g, f, o = jnp.split(matmul(concatenate([x, h], -1), w) + b, 4, -1)
    return gates((i, f, g, o), c, peepholes, limit, forget_bias)


def gru_block(
    x: Array, h: Array, w_gates: Array, w_new: Array, b_gates: Array, b_new: Array
) -> list[Array]:
    """The reset, the update, the candidate and `h`. The reset precedes the recurrent product."""
    reset, update = jnp.split(sigmoid(matmul(concatenate([x, h], -1), w_gates) + b_gates), 2, -1)
    new = tanh(matmul(concatenate([x, reset * h], -1), w_new) + b_new)
    return [reset, update, new, update * h + (1 - update) * new]
