"""A loop over time that writes each step's results over its inputs, where that pays."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.dispatcher import dispatched
from jaxops.core.implementation import Implementation
from jaxops.core.primitive import with_derivatives_of
from jaxops.core.samples import Sample, normal


@dispatched("gru linear_recurrence lstm selective_scan")
def scan_in_place(
    step: Callable[..., Any],
    constants: Any,
    state: Any,
    buffers: Any,
    xs: Any,
    reverse: bool,
    axis: int = 1,
) -> tuple[Any, Any]:
    """Scan `state, rows = step(constants, state, rows, x)` along `axis` of `buffers` and `xs`.

    Returns the last state and the new rows. Each has the old one's type, and may take its place.
    """
    state, rows = lax.scan(
        lambda state, item: step(constants, state, *item),
        state,
        jax.tree.map(lambda x: jnp.moveaxis(x, axis, 0), (buffers, xs)),
        reverse=reverse,
    )
    return state, jax.tree.map(lambda x: jnp.moveaxis(x, 0, axis), rows)


inplace = Implementation(
    "inplace",
    "Writes each step's results over its inputs, since fresh memory costs more than arithmetic.",
    samples=[
        Sample(name, normal(16, 64, 32), *[normal(32, 32 * gates, std=0.2)] * 2, reverse=reverse)
        for name, gates, reverse in [("lstm", 4, False), ("gru", 3, True)]
    ],
)


@scan_in_place.implement(inplace)
def _in_place(
    step: Any, constants: Any, state: Any, buffers: Any, xs: Any, reverse: bool, axis: int
) -> Any:
    """Transposed, each read of a row would fill a whole buffer, so autodiff gets the plain loop."""
    plain, own = (
        functools.partial(loop, step, reverse=reverse, axis=axis)
        for loop in (scan_in_place.plain, _overwriting)
    )
    return with_derivatives_of("scan", plain, own, constants, state, buffers, xs)


def _overwriting(
    step: Any, constants: Any, state: Any, buffers: Any, xs: Any, reverse: bool, axis: int
) -> Any:
    def read(buffers: Any, t: Any) -> Any:
        return jax.tree.map(lambda x: lax.dynamic_index_in_dim(x, t, axis, keepdims=False), buffers)

    def advance(carry: Any, t: Array) -> Any:
        state, rows, buffers = carry
        state, rows = step(constants, state, rows, read(xs, t))
        buffers = jax.tree.map(
            lambda b, r: lax.dynamic_update_index_in_dim(b, r, t, axis), buffers, rows
        )
        # The next rows are read after the write. Read before it, a buffer is copied on every step.
        return (state, read(buffers, t - 1 if reverse else t + 1), buffers), None

    times = lax.iota(np.int32, jax.tree.leaves(buffers)[0].shape[axis])
    start = state, read(buffers, len(times) - 1 if reverse else 0), buffers
    (state, _, buffers), _ = lax.scan(advance, start, times, reverse=reverse)
    return state, buffers
