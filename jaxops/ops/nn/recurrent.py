"""Recurrent layers. Every product but the recurrent one leaves the loop."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.checks import Requirement
from jaxops.core.decorator import op
from jaxops.core.errors import describe
from jaxops.core.implementation import Thresholds
from jaxops.core.precision import upcast
from jaxops.core.types import Arguments, ArrayLike, Shape, Spec
from jaxops.ops.common.bounds import in_range
from jaxops.ops.common.cumulative import shifted
from jaxops.ops.common.half_products import factors_and_terms, product, upcast_on_a_cpu
from jaxops.ops.common.sums import outer_sum
from jaxops.ops.nn.inplace_scan import scan_in_place


@op(
    family="nn",
    arrays=("x", "kernel", "recurrent_kernel", "bias", "state", "lengths"),
    lists="state",
    indices="lengths",
    upcast="sums",
    nd4j="lstmLayer",
    onnx="LSTM",
)
def lstm(
    x: ArrayLike,
    kernel: ArrayLike | None,
    recurrent_kernel: ArrayLike,
    bias: ArrayLike | None = None,
    *,
    state: Sequence[ArrayLike] | None = None,
    lengths: ArrayLike | None = None,
    reverse: bool = False,
) -> tuple[Array, tuple[Array, Array]]:
    """Run an LSTM over `x`, of shape `[batch, time, features]`, and return `ys, (c, h)`.

    `kernel` is `[features, 4 * hidden]` and `recurrent_kernel` is `[hidden, 4 * hidden]`, with the
    gates in the order i, f, g, o. `state` is `(c, h)`, and zeros by default. With a `kernel` of
    `None`, `x` is that product already.

    Past its length, a sequence gives zeros and keeps its state; its padding, even NaN, touches no
    result or gradient. `reverse` runs each from its own end, and leaves the outputs in place.

    >>> ys, (c, h) = jo.lstm(jnp.ones((2, 5, 3)), jnp.ones((3, 32)), jnp.ones((8, 32)))
    >>> ys.shape, h.shape
    ((2, 5, 8), (2, 8))
    """
    return _lstm(x, kernel, recurrent_kernel, bias, state, lengths, reverse)[0]


def _lstm_step(weights: Any, state: Any, rows: Any, active: Array | None) -> Any:
    """Keeps the gates before they are squashed, the cell before the step, and the output."""
    z = rows[0] + _projected(state[1], *weights)
    i, f, g, o = jnp.split(z, 4, 1)
    c = lax.logistic(f) * state[0] + lax.logistic(i) * jnp.tanh(g)
    h = lax.logistic(o) * jnp.tanh(c)
    return _where(active, (c, h), state), (z, state[0], _where(active, h))


def _lstm_step_back(transposed: Array, dstate: Any, z: Array, item: Any) -> Any:
    (before, dy, active), (zi, zf, zg, zo) = item, jnp.split(z, 4, 1)
    (i, i_slope), (f, f_slope), (o, o_slope) = map(_sigmoid_and_slope, (zi, zf, zo))
    g = jnp.tanh(zg)
    c = f * before + i * g
    dh = dstate[1] + dy
    dc = dstate[0] + dh * (o * _tanh_slope(c))
    by_gate = dc * (g * i_slope), dc * (before * f_slope), dc * (i * _tanh_slope(zg))
    dz = _where(active, jnp.concatenate([*by_gate, dh * (jnp.tanh(c) * o_slope)], 1))
    return _where(active, (dc * f, product(dz, transposed)), dstate), dz


@lstm.forward_pass
@upcast_on_a_cpu
def _lstm(
    x: Array,
    kernel: Array | None,
    recurrent_kernel: Array,
    bias: Array | None,
    state: Any,
    lengths: Array | None,
    reverse: bool,
) -> tuple[Any, tuple[Array, ...]]:
    x, kernel, recurrent_kernel, bias, state = _promoted(
        x, kernel, recurrent_kernel, bias=bias, state=state
    )
    active, (no_state, empty) = _active(x, lengths), _zeros(x, recurrent_kernel)
    buffers, first = (
        (_projected(_where(active, x), kernel, None), empty, empty),
        tuple(state or [no_state] * 2),
    )
    last, (z, cells, ys) = scan_in_place(
        _lstm_step, (recurrent_kernel, bias), first, buffers, active, reverse
    )
    return (ys, last), (z, cells, ys)


@lstm.backward
@upcast_on_a_cpu
def _lstm_backward(
    g: Any,
    x: Array,
    kernel: Array | None,
    recurrent_kernel: Array,
    state: Any,
    lengths: Array | None,
    reverse: bool,
    residuals: tuple[Array, ...],
) -> tuple[Any, ...]:
    (dys, dlast), (z, cells, ys), active = g, residuals, _active(x, lengths)
    x, kernel, recurrent_kernel, _ = _promoted(x, kernel, recurrent_kernel, ys=ys)
    items = cells, _where(active, dys), active
    dstate, dz = scan_in_place(
        _lstm_step_back, _transposed(recurrent_kernel), dlast, z, items, not reverse
    )
    before = _before(ys, state and state[1], active, reverse)
    dx, dkernel = _through_the_kernel([dz], _where(active, x), kernel)
    return dx, dkernel, _outer_sum(before, dz, x.dtype), dz.sum((0, 1)), dstate


@op(
    family="nn",
    arrays=("x", "kernel", "recurrent_kernel", "bias", "recurrent_bias", "state", "lengths"),
    indices="lengths",
    upcast="sums",
    nd4j="gru",
    onnx="GRU",
)
def gru(
    x: ArrayLike,
    kernel: ArrayLike | None,
    recurrent_kernel: ArrayLike,
    bias: ArrayLike | None = None,
    recurrent_bias: ArrayLike | None = None,
    *,
    state: ArrayLike | None = None,
    lengths: ArrayLike | None = None,
    reverse: bool = False,
    reset_after: bool = True,
) -> tuple[Array, Array]:
    """Run a GRU over `x` as `lstm` does, and return `ys, h`.

    The kernels and the biases have `3 * hidden` columns, for the gates r, z, n. The reset is
    applied after the recurrent product and its bias, as in PyTorch and Flax. Without `reset_after`,
    it is applied to the state before the product, as in Haiku.

    >>> ys, h = jo.gru(jnp.ones((2, 5, 3)), jnp.ones((3, 24)), jnp.ones((8, 24)))
    >>> ys.shape, h.shape
    ((2, 5, 8), (2, 8))
    """
    return _gru(
        x, kernel, recurrent_kernel, bias, recurrent_bias, state, lengths, reverse, reset_after
    )[0]


def _gru_step(weights: Any, h: Array, rows: Any, active: Array | None) -> Any:
    """Keeps the gates and the candidate before they are squashed, what is reset, and the output."""
    hgates, hn = _parted(_projected(h, *weights))
    gates = rows[0] + hgates
    r, z = jnp.split(gates, 2, 1)
    n = rows[1] + lax.logistic(r) * hn
    new = lax.logistic(-z) * jnp.tanh(n) + lax.logistic(z) * h
    return _where(active, new, h), (gates, n, hn, _where(active, new))


def _gru_step_back(transposed: Array, dlater: Array, rows: Any, item: Any) -> Any:
    (before, dy, active), (gates, n, hn) = item, rows
    zr, zz = jnp.split(gates, 2, 1)
    (r, r_slope), (z, z_slope) = map(_sigmoid_and_slope, (zr, zz))
    dh = dlater + dy
    dn = dh * (lax.logistic(-zz) * _tanh_slope(n))
    dgates = jnp.concatenate([dn * (hn * r_slope), dh * ((before - jnp.tanh(n)) * z_slope)], 1)
    dgates, dn, dhn = _where(active, (dgates, dn, dn * r))
    dbefore = dh * z + product(jnp.concatenate([dgates, dhn], 1), transposed)
    return _where(active, dbefore, dlater), (dgates, dn, dhn)


def _early_reset_step(weights: Any, h: Array, rows: Any, active: Array | None) -> Any:
    """Keeps what `_gru_step` does, with the reset state in place of what is reset."""
    to_gates, to_candidate = weights
    r, z = jnp.split(gates := rows[0] + _projected(h, *to_gates), 2, 1)
    n = rows[1] + _projected(reset := lax.logistic(r) * h, *to_candidate)
    new = lax.logistic(-z) * jnp.tanh(n) + lax.logistic(z) * h
    return _where(active, new, h), (gates, n, reset, _where(active, new))


def _early_reset_step_back(transposed: Any, dlater: Array, rows: Any, item: Any) -> Any:
    (before, dy, active), (gates, n, reset) = item, rows
    zr, zz = jnp.split(gates, 2, 1)
    (r, r_slope), (z, z_slope) = map(_sigmoid_and_slope, (zr, zz))
    dh = dlater + dy
    dn = _where(active, dh * (lax.logistic(-zz) * _tanh_slope(n)))
    dreset = product(dn, transposed[1])
    dgates = jnp.concatenate(
        [dreset * (before * r_slope), dh * ((before - jnp.tanh(n)) * z_slope)], 1
    )
    dbefore = dh * z + dreset * r + product(dgates := _where(active, dgates), transposed[0])
    return _where(active, dbefore, dlater), (dgates, dn, _where(active, reset))


def _parted(columns: Any) -> list[Any]:
    """Return the columns of the two gates, and those of the candidate."""
    return [None] * 2 if columns is None else jnp.split(columns, [columns.shape[-1] // 3 * 2], -1)


@gru.forward_pass
@upcast_on_a_cpu
def _gru(
    x: Array,
    kernel: Array | None,
    recurrent_kernel: Array,
    bias: Array | None,
    recurrent_bias: Array | None,
    state: Array | None,
    lengths: Array | None,
    reverse: bool,
    reset_after: bool,
) -> tuple[Any, tuple[Any, Array]]:
    x, kernel, recurrent_kernel, bias, recurrent_bias, state = _promoted(
        x, kernel, recurrent_kernel, bias=bias, recurrent_bias=recurrent_bias, state=state
    )
    active, (no_state, empty) = _active(x, lengths), _zeros(x, recurrent_kernel)
    inputs = _parted(_where(active, x)) if kernel is None else [_where(active, x)] * 2
    buffers = *map(_projected, inputs, _parted(kernel), _parted(bias)), empty, empty
    step, weights = _gru_step, [recurrent_kernel, recurrent_bias]
    if not reset_after:
        step, weights = _early_reset_step, [*zip(*map(_parted, weights), strict=True)]
    first = no_state if state is None else state
    last, (*kept, ys) = scan_in_place(step, weights, first, buffers, active, reverse)
    return (ys, last), (tuple(kept), ys)


@gru.backward
@upcast_on_a_cpu
def _gru_backward(
    g: Any,
    x: Array,
    kernel: Array | None,
    recurrent_kernel: Array,
    state: Array | None,
    lengths: Array | None,
    reverse: bool,
    reset_after: bool,
    residuals: tuple[Any, Array],
) -> tuple[Array | None, ...]:
    (dys, dlast), (kept, ys), active = g, residuals, _active(x, lengths)
    x, kernel, recurrent_kernel, _ = _promoted(x, kernel, recurrent_kernel, ys=ys)
    before = _before(ys, state, active, reverse)
    items = before, _where(active, dys), active
    if reset_after:
        transposed = _transposed(recurrent_kernel)
        dstate, (dgates, dn, dhn) = scan_in_place(
            _gru_step_back, transposed, dlast, kept, items, not reverse
        )
        products = (before, dgates), (before, dhn)
    else:
        halves = [*map(_transposed, _parted(recurrent_kernel))]
        dstate, (dgates, dn, reset) = scan_in_place(
            _early_reset_step_back, halves, dlast, kept, items, not reverse
        )
        products = (before, dgates), (reset, dn)
    return (
        *_through_the_kernel([dgates, dn], _where(active, x), kernel),
        jnp.hstack([_outer_sum(*each, x.dtype) for each in products]),
        jnp.hstack([d.sum((0, 1)) for d in (dgates, dn)]),
        jnp.hstack([d.sum((0, 1)) for _, d in products]),
        dstate,
    )


def _through_the_kernel(parts: list[Array], x: Array, kernel: Array | None) -> tuple[Array, Any]:
    """Return the gradients of `x` and the kernel, given those of the product's columns in parts."""
    if kernel is None:
        return jnp.concatenate(parts, -1), None
    kernels = _parted(kernel) if parts[1:] else [kernel]
    dx = functools.reduce(
        jnp.add, (product(d, own.T) for d, own in zip(parts, kernels, strict=True))
    )
    return dx, jnp.hstack([_outer_sum(x, d, x.dtype) for d in parts])


def _outer_sum(x: Array, g: Array, dtype: Any) -> Array:
    return outer_sum(x.astype(dtype), g.astype(dtype))


def _promoted(x: Any, kernel: Any, recurrent_kernel: Any, **others: Any) -> list[Any]:
    factors = dict(x=x, kernel=kernel, recurrent_kernel=recurrent_kernel)
    return [*itertools.chain(*factors_and_terms(factors, **others))]


@lstm.prepare
def _match_the_lstm(
    x: Spec, kernel: Spec, recurrent_kernel: Spec, bias: Any, state: Any, lengths: Any
) -> Arguments:
    if state is not None and len(state) != 2:
        raise ValueError(f"state must be the pair (c, h), got {len(state)} arrays")
    states = dict(zip(("c", "h"), state or (), strict=False))
    return _match(4, x, kernel, recurrent_kernel, lengths, dict(bias=bias), states)


@gru.prepare
def _match_the_gru(
    x: Spec,
    kernel: Spec,
    recurrent_kernel: Spec,
    bias: Any,
    recurrent_bias: Any,
    state: Any,
    lengths: Any,
) -> Arguments:
    biases = dict(bias=bias, recurrent_bias=recurrent_bias)
    return _match(3, x, kernel, recurrent_kernel, lengths, biases, dict(state=state))


def _match(
    gates: int, x: Spec, kernel: Any, recurrent: Spec, lengths: Any, biases: Any, states: Any
) -> Arguments:
    if x.ndim != 3:
        raise ValueError(f"x is {describe(x)}, but must be [batch, time, features]")
    if recurrent.ndim != 2 or recurrent.shape[1] != gates * recurrent.shape[0]:
        raise ValueError(
            f"recurrent_kernel is {describe(recurrent)}, but must be [hidden, {gates} * hidden]"
        )
    (batch, _, features), (hidden, columns) = x.shape, recurrent.shape
    if kernel is None and features != columns:
        raise ValueError(f"x is {describe(x)}, but with no kernel it needs {columns} features")
    for arrays, shape in [
        (dict(kernel=kernel), (features, columns)),
        (biases, (columns,)),
        (states, (batch, hidden)),
        (dict(lengths=lengths), (batch,)),
    ]:
        for name, array in arrays.items():
            if array is not None and array.shape != shape:
                raise ValueError(
                    f"{name} is {describe(array)}, but must have shape {list(shape)}, for x of"
                    f" {describe(x)} and {hidden} hidden units"
                )
    return {}


@lstm.beats_jax(Thresholds("0.10.2"), platforms=("cuda",))
@gru.beats_jax(Thresholds("0.10.2"), platforms=("cuda",))
def _at_any_size() -> bool:
    """Autodiff's loop has twice the kernels, and adds to the kernels' gradients on every step."""
    return True


@lstm.requires
@gru.requires
def _lengths_fit(x: Array, lengths: Array | None) -> Requirement | None:
    return None if lengths is None else in_range("lengths", lengths, x.shape[1] + 1)


@lstm.examples
def _two_lstm_units(shape: Shape, dtype: np.dtype[Any]) -> list[np.ndarray]:
    return [np.ones(each, dtype) for each in (shape, (shape[-1], 8), (2, 8))]


@gru.examples
def _two_gru_units(shape: Shape, dtype: np.dtype[Any]) -> list[np.ndarray]:
    return [np.ones(each, dtype) for each in (shape, (shape[-1], 6), (2, 6))]


def _active(x: Array, lengths: Array | None) -> Array | None:
    """Say which steps of each sequence are not padding."""
    return None if lengths is None else (jnp.arange(x.shape[1]) < lengths[:, None])[..., None]


def _where(active: Array | None, new: Any, old: Any = None) -> Any:
    if active is None:
        return new
    old = jax.tree.map(jnp.zeros_like, new) if old is None else old
    return jax.tree.map(lambda a, b: jnp.where(active, a, b), new, old)


def _projected(x: Array, kernel: Array | None, bias: Array | None) -> Array:
    y = upcast(x) if kernel is None else product(x, kernel)
    return y if bias is None else y + bias


def _zeros(x: Array, recurrent_kernel: Array) -> list[Array]:
    """Return a state, and one for every step."""
    shapes = ((*x.shape[:n], recurrent_kernel.shape[0]) for n in (1, 2))
    return [jnp.zeros_like(upcast(x), shape=shape) for shape in shapes]


def _transposed(recurrent_kernel: Array) -> Array:
    return lax.optimization_barrier(recurrent_kernel.T)  # once, and not on every step


def _before(ys: Array, first: Array | None, active: Array | None, reverse: bool) -> Array:
    """Return the hidden state that each step started from."""
    earlier = shifted(ys, 0, 1, reverse)
    if first is not None:
        steps = jnp.ones((1, ys.shape[1], 1), bool) if active is None else active
        earlier = jnp.where(shifted(steps, False, 1, reverse), earlier, first[:, None])
    return _where(active, earlier)


def _sigmoid_and_slope(z: Array) -> tuple[Array, Array]:
    """The slope comes from `z`, since a gate that rounds to 1 has lost its digits."""
    decay = jnp.exp(-abs(z))
    larger = 1 / (1 + decay)
    return jnp.where(z < 0, decay * larger, larger), decay * larger * larger


def _tanh_slope(z: Array) -> Array:
    return 4 * _sigmoid_and_slope(2 * z)[1]
