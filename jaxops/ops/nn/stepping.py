"""A loop over time that writes each step's result over its input, on a CPU."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax import Array, lax

from jaxops.ops.common.platforms import by_platform


def scan_in_place(
    step: Callable[..., Any], constants: Any, state: Any, spent: Any, xs: Any, reverse: bool
) -> tuple[Any, Any, Any]:
    """Scan `state, row, y = step(constants, state, row, x)` over `spent` and `xs`.

    Returns the last state, the new rows and the `y`s. A new row has the type of the old one, and
    on a CPU takes its place: there, fresh memory costs more than the arithmetic.
    """
    arrays, first = (constants, state, spent, xs), jax.tree.leaves(spent)[0]
    return by_platform(
        first,
        one_cpu=lambda: (_overwriting if len(first) else _plain)(step, reverse, *arrays),
        default=lambda: _plain(step, reverse, *arrays),
    )


def _plain(step: Any, reverse: bool, constants: Any, state: Any, spent: Any, xs: Any) -> Any:
    def advance(state: Any, item: Any) -> Any:
        state, row, y = step(constants, state, *item)
        return state, (row, y)

    state, (rows, ys) = lax.scan(advance, state, (spent, xs), reverse=reverse)
    return state, rows, ys


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _overwriting(step: Any, reverse: bool, constants: Any, state: Any, spent: Any, xs: Any) -> Any:
    def read(buffers: Any, t: Any) -> Any:
        return jax.tree.map(lambda x: lax.dynamic_index_in_dim(x, t, keepdims=False), buffers)

    def advance(carry: Any, item: tuple[Array, Any]) -> Any:
        (state, row, buffers), (t, x) = carry, item
        state, row, y = step(constants, state, row, x)
        buffers = jax.tree.map(
            lambda b, r: lax.dynamic_update_index_in_dim(b, r, t, 0), buffers, row
        )
        # The next row is read after the write. Read before it, the buffer is copied on every step.
        return (state, read(buffers, t - 1 if reverse else t + 1), buffers), y

    times = lax.iota(np.int32, len(jax.tree.leaves(spent)[0]))
    start = state, read(spent, len(times) - 1 if reverse else 0), spent
    (state, _, rows), ys = lax.scan(advance, start, (times, xs), reverse=reverse)
    return state, rows, ys


@_overwriting.defjvp
def _as_the_plain_loop(step: Any, reverse: bool, primals: Any, tangents: Any) -> Any:
    """Transposed, each read of a row would fill a whole buffer."""
    return jax.jvp(functools.partial(_plain, step, reverse), primals, tangents)
