"""The gated recurrent unit."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.decorator import op
from jaxops.core.implementation import Thresholds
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
    """Run a GRU over a batch of sequences.

    Args:
        x: `[batch, time, features]`.
        kernel: `[features, 3 * hidden]`, with the gates in PyTorch's order: r, z, n. If it is
            `None`, `x` is that product already.
        recurrent_kernel: `[hidden, 3 * hidden]`.
        bias: `[3 * hidden]`, which is added to the product with `kernel`.
        recurrent_bias: `[3 * hidden]`, which is added to the recurrent product.
        state: The first `h`, `[batch, hidden]`; by default zeros.
        lengths: `[batch]`. Past its length, a sequence gives zeros and keeps its state. Its
            padding, even NaN, touches no result or gradient.
        reverse: Whether to run each sequence from its own end. The outputs stay in their places.
        reset_after: Whether the reset gate applies after the recurrent product and its bias, as in
            PyTorch and Flax. If not, it applies to the state before the product, as in Haiku.

    Returns:
        `ys, h`: the outputs `[batch, time, hidden]`, and the last state.

    Gradient:
        `x`, the weights and `state` have one.

    Raises:
        ValueError: If the shapes do not match, or a length is out of range. Under `jit`, a bad
            traced value makes a float result NaN instead.
        TypeError: If an array is complex, or `lengths` does not hold integers.

    Examples:
        >>> ys, h = jo.gru(jnp.ones((2, 5, 3)), jnp.ones((3, 24)), jnp.ones((8, 24)))
        >>> ys.shape, h.shape
        ((2, 5, 8), (2, 8))
    """
    return _gru(
        x, kernel, recurrent_kernel, bias, recurrent_bias, state, lengths, reverse, reset_after
    )[0]


def _gru_step(weights: Any, h: Array, rows: Any, active: Array | None) -> Any:
    """Keeps the gates and the candidate before they are squashed, what is reset, and the output."""
    hgates, hn = _parted(projected(h, *weights))
    gates = rows[0] + hgates
    r, z = jnp.split(gates, 2, 1)
    n = rows[1] + lax.logistic(r) * hn
    new = lax.logistic(-z) * jnp.tanh(n) + lax.logistic(z) * h
    return where_active(active, new, h), (gates, n, hn, where_active(active, new))


def _gru_step_back(transposed: Array, dlater: Array, rows: Any, item: Any) -> Any:
    (before, dy, active), (gates, n, hn) = item, rows
    zr, zz = jnp.split(gates, 2, 1)
    (r, r_slope), (z, z_slope) = map(sigmoid_and_slope, (zr, zz))
    dh = dlater + dy
    dn = dh * (lax.logistic(-zz) * tanh_slope(n))
    dgates = jnp.concatenate([dn * (hn * r_slope), dh * ((before - jnp.tanh(n)) * z_slope)], 1)
    dgates, dn, dhn = where_active(active, (dgates, dn, dn * r))
    dbefore = dh * z + product(jnp.concatenate([dgates, dhn], 1), transposed)
    return where_active(active, dbefore, dlater), (dgates, dn, dhn)


def _early_reset_step(weights: Any, h: Array, rows: Any, active: Array | None) -> Any:
    """Keeps what `_gru_step` does, with the reset state in place of what is reset."""
    to_gates, to_candidate = weights
    r, z = jnp.split(gates := rows[0] + projected(h, *to_gates), 2, 1)
    n = rows[1] + projected(reset := lax.logistic(r) * h, *to_candidate)
    new = lax.logistic(-z) * jnp.tanh(n) + lax.logistic(z) * h
    return where_active(active, new, h), (gates, n, reset, where_active(active, new))


def _early_reset_step_back(transposed: Any, dlater: Array, rows: Any, item: Any) -> Any:
    (before, dy, active), (gates, n, reset) = item, rows
    zr, zz = jnp.split(gates, 2, 1)
    (r, r_slope), (z, z_slope) = map(sigmoid_and_slope, (zr, zz))
    dh = dlater + dy
    dn = where_active(active, dh * (lax.logistic(-zz) * tanh_slope(n)))
    dreset = product(dn, transposed[1])
    dgates = jnp.concatenate(
        [dreset * (before * r_slope), dh * ((before - jnp.tanh(n)) * z_slope)], 1
    )
    dbefore = dh * z + dreset * r + product(dgates := where_active(active, dgates), transposed[0])
    return where_active(active, dbefore, dlater), (dgates, dn, where_active(active, reset))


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
    x, kernel, recurrent_kernel, bias, recurrent_bias, state = promoted(
        x, kernel, recurrent_kernel, bias=bias, recurrent_bias=recurrent_bias, state=state
    )
    active, (no_state, empty) = active_steps(x, lengths), zero_states(x, recurrent_kernel)
    inputs = _parted(where_active(active, x)) if kernel is None else [where_active(active, x)] * 2
    buffers = *map(projected, inputs, _parted(kernel), _parted(bias)), empty, empty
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
    (dys, dlast), (kept, ys), active = g, residuals, active_steps(x, lengths)
    x, kernel, recurrent_kernel, _ = promoted(x, kernel, recurrent_kernel, ys=ys)
    before = states_before(ys, state, active, reverse)
    items = before, where_active(active, dys), active
    if reset_after:
        transposed = transposed_once(recurrent_kernel)
        dstate, (dgates, dn, dhn) = scan_in_place(
            _gru_step_back, transposed, dlast, kept, items, not reverse
        )
        products = (before, dgates), (before, dhn)
    else:
        halves = [*map(transposed_once, _parted(recurrent_kernel))]
        dstate, (dgates, dn, reset) = scan_in_place(
            _early_reset_step_back, halves, dlast, kept, items, not reverse
        )
        products = (before, dgates), (reset, dn)
    return (
        *through_the_kernel([dgates, dn], where_active(active, x), kernel),
        jnp.hstack([kernel_gradient(*each, x.dtype) for each in products]),
        jnp.hstack([d.sum((0, 1)) for d in (dgates, dn)]),
        jnp.hstack([d.sum((0, 1)) for _, d in products]),
        dstate,
    )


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
    return match_the_shapes(3, x, kernel, recurrent_kernel, lengths, biases, dict(state=state))


@gru.examples
def _two_gru_units(shape: Shape, dtype: np.dtype[Any]) -> list[np.ndarray]:
    return [np.ones(each, dtype) for each in (shape, (shape[-1], 6), (2, 6))]


gru.requires(lengths_fit)
gru.beats_jax(Thresholds("0.10.2"), platforms=("cuda",))(at_any_size)
