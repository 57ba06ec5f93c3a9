"""A loop over time that writes each step's results over its inputs, where that pays."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax import Array, lax

from jaxops.core.dispatcher import dispatched
from jaxops.core.implementation import Implementation
from jaxops.core.samples import Sample, normal


@dispatched("gru lstm")
def scan_in_place(
    step: Callable[..., Any], constants: Any, state: Any, buffers: Any, xs: Any, reverse: bool
) -> tuple[Any, Any]:
    """Scan `state, rows = step(constants, state, rows, x)` along axis 1 of `buffers` and `xs`.

    Returns the last state and the new rows. Each has the old one's type, and may take its place.
    """

    def swapped(tree: Any) -> Any:
        return jax.tree.map(lambda x: x.swapaxes(0, 1), tree)

    state, rows = lax.scan(
        lambda state, item: step(constants, state, *item),
        state,
        swapped((buffers, xs)),
        reverse=reverse,
    )
    return state, swapped(rows)


inplace = Implementation(
    "inplace",
    "Writes each step's results over its inputs, since fresh memory costs more than arithmetic.",
    samples=[
        Sample(name, normal(16, 64, 32), *[normal(32, 32 * gates, std=0.2)] * 2, reverse=reverse)
        for name, gates, reverse in [("lstm", 4, False), ("gru", 3, True)]
    ],
)


@scan_in_place.implement(inplace)
@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 5))
def _overwriting(
    step: Any, constants: Any, state: Any, buffers: Any, xs: Any, reverse: bool
) -> Any:
    def read(buffers: Any, t: Any) -> Any:
        return jax.tree.map(lambda x: lax.dynamic_index_in_dim(x, t, 1, keepdims=False), buffers)

    def advance(carry: Any, t: Array) -> Any:
        state, rows, buffers = carry
        state, rows = step(constants, state, rows, read(xs, t))
        buffers = jax.tree.map(
            lambda b, r: lax.dynamic_update_index_in_dim(b, r, t, 1), buffers, rows
        )
        # The next rows are read after the write. Read before it, a buffer is copied on every step.
        return (state, read(buffers, t - 1 if reverse else t + 1), buffers), None

    times = lax.iota(np.int32, jax.tree.leaves(buffers)[0].shape[1])
    start = state, read(buffers, len(times) - 1 if reverse else 0), buffers
    (state, _, buffers), _ = lax.scan(advance, start, times, reverse=reverse)
    return state, buffers


@_overwriting.defjvp
def _as_the_plain_loop(step: Any, reverse: bool, primals: Any, tangents: Any) -> Any:
    """Transposed, each read of a row would fill a whole buffer."""
    return jax.jvp(functools.partial(scan_in_place.plain, step, reverse=reverse), primals, tangents)
