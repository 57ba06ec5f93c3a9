"""ND4J's forms of the GRU, the SRU and the plain RNN."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxops.graph.recipes.cells import gru_block
from jaxops.nd4j.encoding import encoded
from jaxops.nd4j.families.nn.cell_scan import unrolled, zeros_for
from jaxops.ops.linalg.matmul import matmul
from jaxops.ops.nn.activations import sigmoid, tanh
from jaxops.ops.nn.gru import gru
from jaxops.ops.shape.concatenation import concatenate

encoded("gruCell")(gru_block)


@encoded("gru")
def _gru(x: Array, h: Array, wx: Array, wh: Array, b: Array) -> Array:
    """Time first."""
    return gru(x.swapaxes(0, 1), wx, wh, b, state=h)[0].swapaxes(0, 1)


def _sru_step(c: Array, x: Array, z: Sequence[Array], b: Array, mask: Any = 1) -> tuple[Array, Any]:
    forget, reset = (sigmoid(z + b) for z, b in zip(z[1:], b.reshape(2, -1), strict=True))
    c = forget * c + (1 - forget) * z[0]
    return c, [reset * tanh(c) * mask + (1 - reset) * x, c]


@encoded("sruCell")
def _sru_cell(x: Array, c: Array, w: Array, b: Array) -> list[Array]:
    """One step of a simple recurrent unit: `h` and `c`."""
    return _sru_step(c, x, jnp.split(matmul(x, w), 3, -1), b)[1]


@encoded("sru")
def _sru(x: Array, w: Array, b: Array, c: Array, mask: Array | None = None) -> list[Array]:
    """`sruCell` along `[batch, features, time]`, with its weights transposed."""
    x = jnp.moveaxis(x, 2, 0) * (1 if mask is None else mask)
    ys, _ = unrolled(lambda c, x: _sru_step(c, x, jnp.split(matmul(x, w.T), 3, -1), b), c, x)
    return [jnp.moveaxis(y, 0, 2) for y in ys]


@encoded("sru_bi")
def _sru_both_ways(
    x: Array, w: Array, b: Array, c: Array, mask: Array | None = None
) -> list[Array]:
    """Time first. Half of the features run backward, and the gates' columns alternate."""
    shown = 1 if mask is None else mask

    def turned(y: Array) -> Array:
        ahead, behind = jnp.split(y, 2, 2)
        return jnp.concatenate([ahead, behind[::-1]], 2)

    z = matmul(x * shown, w).reshape(*x.shape, 3)
    both = turned(jnp.concatenate([(x * shown)[..., None], z], 3))
    ys, _ = unrolled(
        lambda c, y: _sru_step(c, y[..., 0], jnp.unstack(y, axis=-1)[1:], b, shown), c, both
    )
    return [turned(y) for y in ys]


def _rnn(x: Array, weights: Sequence[Array], h: Any, lengths: Any, reverse: bool = False) -> Any:
    wx, wh, b = weights
    bias = b.reshape(2, -1).sum(0)

    def cell(h: Array, x: Array) -> tuple[Array, Array]:
        h = tanh(matmul(x, wx) + matmul(h, wh) + bias)
        return h, h

    return unrolled(cell, zeros_for(x, len(wh)) if h is None else h, x, lengths, reverse)


def _states_and_lengths(given: Sequence[Array], number: int) -> tuple[Sequence[Any], Any]:
    states, lengths = [y for y in given if y.ndim == 2], [y for y in given if y.ndim != 2]
    if len(states) not in (0, number) or len(lengths) > 1:
        raise TypeError(f"after the weights come [{number} first states] and [the lengths]")
    return states or [None] * number, next(iter(lengths), None)


@encoded("static_rnn", "dynamic_rnn")
def _plain_rnn(
    x: Array, wx: Array, wh: Array, b: Array, *rest: Array, op: str, time_first: int = 0
) -> list[Array]:
    """A `tanh` layer with two biases; `rest` is [h], [lengths]. `static_rnn` is time first."""
    time = int(op == "dynamic_rnn" and not time_first)
    (h,), lengths = _states_and_lengths(rest, 1)
    ys, h = _rnn(x.swapaxes(0, time), (wx, wh, b), h, lengths)
    return [ys.swapaxes(0, time), h]


@encoded("static_bidirectional_rnn", "dynamic_bidirectional_rnn")
def _plain_rnn_both_ways(x: Array, *rest: Array, op: str, time_first: int = 0) -> list[Array]:
    """`rest` is each way's three weights, [two h], [lengths]. The static form joins the outputs."""
    if len(rest) < 6:
        raise TypeError(f"needs three weights for each direction, got {len(rest)}")
    is_static, (states, lengths) = op.startswith("static"), _states_and_lengths(rest[6:], 2)
    time = int(not is_static and not time_first)
    ways = [
        _rnn(x.swapaxes(0, time), rest[3 * i : 3 * i + 3], states[i], lengths, bool(i))
        for i in (0, 1)
    ]
    ys = [y.swapaxes(0, time) for y, _ in ways]
    return [*([concatenate(ys, -1)] if is_static else ys), *(h for _, h in ways)]
