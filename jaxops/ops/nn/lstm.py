"""The long short-term memory layer."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.decorator import op
from jaxops.core.dispatcher import dispatched
from jaxops.core.implementation import Call, Implementation, Thresholds, never
from jaxops.core.samples import Sample, integers, normal
from jaxops.core.types import Arguments, ArrayLike, Shape, Spec
from jaxops.ops.common.half_products import product, upcast_on_a_cpu
from jaxops.ops.nn.inplace_scan import scan_in_place
from jaxops.ops.nn.recurrent_steps import (
    active_steps,
    at_any_size,
    kernel_gradient,
    lengths_fit,
    match_the_shapes,
    projected,
    promoted,
    sigmoid_and_slope,
    states_before,
    tanh_slope,
    through_the_kernel,
    transposed_once,
    where_active,
    zero_states,
)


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
    """Run an LSTM over a batch of sequences.

    Args:
        x: `[batch, time, features]`.
        kernel: `[features, 4 * hidden]`, with the gates in PyTorch's order: i, f, g, o. If it is
            `None`, `x` is that product already.
        recurrent_kernel: `[hidden, 4 * hidden]`.
        bias: `[4 * hidden]`.
        state: The first `(c, h)`, each `[batch, hidden]`; by default zeros.
        lengths: `[batch]`. Past its length, a sequence gives zeros and keeps its state. Its
            padding, even NaN, touches no result or gradient.
        reverse: Whether to run each sequence from its own end. The outputs stay in their places.

    Returns:
        `ys, (c, h)`: the outputs `[batch, time, hidden]`, and the last state.

    Gradient:
        `x`, the weights and `state` have one.

    Raises:
        ValueError: If the shapes do not match, or a length is out of range. Under `jit`, a bad
            traced value makes a float result NaN instead.
        TypeError: If an array is complex, or `lengths` does not hold integers.

    Examples:
        >>> ys, (c, h) = jo.lstm(jnp.ones((2, 5, 3)), jnp.ones((3, 32)), jnp.ones((8, 32)))
        >>> ys.shape, h.shape
        ((2, 5, 8), (2, 8))
    """
    return _results(x, kernel, recurrent_kernel, bias, state, lengths, reverse)


@dispatched("lstm")
def _results(
    x: Array,
    kernel: Array | None,
    recurrent_kernel: Array,
    bias: Array | None,
    state: Any,
    lengths: Array | None,
    reverse: bool,
) -> Any:
    return _lstm(x, kernel, recurrent_kernel, bias, state, lengths, reverse)[0]


def _lstm_step(weights: Any, state: Any, rows: Any, active: Array | None) -> Any:
    """Keeps the gates before they are squashed, the cell before the step, and the output."""
    z = rows[0] + projected(state[1], *weights)
    i, f, g, o = jnp.split(z, 4, 1)
    c = lax.logistic(f) * state[0] + lax.logistic(i) * jnp.tanh(g)
    h = lax.logistic(o) * jnp.tanh(c)
    return where_active(active, (c, h), state), (z, state[0], where_active(active, h))


def _lstm_step_back(transposed: Array, dstate: Any, z: Array, item: Any) -> Any:
    (before, dy, active), (zi, zf, zg, zo) = item, jnp.split(z, 4, 1)
    (i, i_slope), (f, f_slope), (o, o_slope) = map(sigmoid_and_slope, (zi, zf, zo))
    g = jnp.tanh(zg)
    c = f * before + i * g
    dh = dstate[1] + dy
    dc = dstate[0] + dh * (o * tanh_slope(c))
    by_gate = dc * (g * i_slope), dc * (before * f_slope), dc * (i * tanh_slope(zg))
    dz = where_active(active, jnp.concatenate([*by_gate, dh * (jnp.tanh(c) * o_slope)], 1))
    return where_active(active, (dc * f, product(dz, transposed)), dstate), dz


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
    x, kernel, recurrent_kernel, bias, state = promoted(
        x, kernel, recurrent_kernel, bias=bias, state=state
    )
    active, (no_state, empty) = active_steps(x, lengths), zero_states(x, recurrent_kernel)
    buffers, first = (
        (projected(where_active(active, x), kernel, None), empty, empty),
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
    (dys, dlast), (z, cells, ys), active = g, residuals, active_steps(x, lengths)
    x, kernel, recurrent_kernel, _ = promoted(x, kernel, recurrent_kernel, ys=ys)
    items = cells, where_active(active, dys), active
    dstate, dz = scan_in_place(
        _lstm_step_back, transposed_once(recurrent_kernel), dlast, z, items, not reverse
    )
    before = states_before(ys, state and state[1], active, reverse)
    dx, dkernel = through_the_kernel([dz], where_active(active, x), kernel)
    return dx, dkernel, kernel_gradient(before, dz, x.dtype), dz.sum((0, 1)), dstate


@lstm.prepare
def _match_the_lstm(
    x: Spec, kernel: Spec, recurrent_kernel: Spec, bias: Any, state: Any, lengths: Any
) -> Arguments:
    if state is not None and len(state) != 2:
        raise ValueError(f"state must be the pair (c, h), got {len(state)} arrays")
    states = dict(zip(("c", "h"), state or (), strict=False))
    return match_the_shapes(4, x, kernel, recurrent_kernel, lengths, dict(bias=bias), states)


@lstm.examples
def _two_lstm_units(shape: Shape, dtype: np.dtype[Any]) -> list[np.ndarray]:
    return [np.ones(each, dtype) for each in (shape, (shape[-1], 8), (2, 8))]


lstm.requires(lengths_fit)
lstm.beats_jax(Thresholds("0.10.2"), platforms=("cuda",))(at_any_size)

_SIZES = Thresholds("0.10.2", "0.12.2", smallest_batch=32, fewest_gates=2**22)


def _has_many_gates(call: Call) -> bool:
    batch, time, _ = call.x.shape
    gates = batch * time * call.kernel.shape[1]
    return batch >= _SIZES.smallest_batch and gates >= _SIZES.fewest_gates


def _inference(*arrays: Array, **options: Any) -> Any:
    return lstm(*lax.stop_gradient(arrays), **options)


stepwise = Implementation(
    "stepwise",
    "With no gradient to keep the gates for, multiplies each step's input inside the loop.",
    supports=lambda call: call.kernel is not None or "x is multiplied already",
    is_faster=_has_many_gates,
    thresholds=_SIZES,
    beats_jax=never,
    samples=[
        Sample(
            _inference,
            *(normal(batch, 128, 32), normal(32, 256, std=0.1), normal(64, 256, std=0.1)),
            normal(256),
            lengths=integers(batch, below=129),
            reverse=True,
        )
        for batch in (2, 128)
    ],
)


@_results.implement(stepwise)
@upcast_on_a_cpu
def _step_by_step(
    x: Array,
    kernel: Array,
    recurrent_kernel: Array,
    bias: Array | None,
    state: Any,
    lengths: Array | None,
    reverse: bool,
) -> Any:
    def step(weights: Any, state: Any, _: Array, item: Any) -> Any:
        (kernel, *recurrent), (x, active) = weights, item
        state, (_, _, y) = _lstm_step(recurrent, state, [product(x, kernel)], active)
        return state, y

    x, *weights, state = promoted(x, kernel, recurrent_kernel, bias=bias, state=state)
    no_state, empty = zero_states(x, recurrent_kernel)
    first, items = tuple(state or [no_state] * 2), (x, active_steps(x, lengths))
    last, ys = scan_in_place(step, weights, first, empty, items, reverse)
    return ys, last
