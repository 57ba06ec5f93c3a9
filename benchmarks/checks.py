"""What it costs that an op with an integer result raises from compiled code."""

from collections.abc import Callable
from typing import Any

from jax import Array, lax

import jaxops as jo
from benchmarks.rows import Mode, Rival, Row, integers, permutations, size

N, STEPS = 1_000_000, 1000  # so that the loop's microseconds are a step's nanoseconds


def _walk(table: Array, turns: Array) -> Array:
    """Each step looks up the next state, so that it does little else than the gather."""
    return lax.scan(lambda state, turn: (jo.gather(table, state ^ turn), None), 0, turns)[0]


def _beside_unchecked(work: str, inputs: Any, f: Callable[..., Any]) -> Row:
    return Row(work, Mode.FORWARD, inputs, f, [Rival("`jo.unchecked()`", jo.unchecked()(f))])


ROWS = [
    _beside_unchecked(
        f"`invert_permutation`, {size(N)}", lambda: [permutations(N)], jo.invert_permutation
    ),
    _beside_unchecked(
        f"`gather` of {size(N)} integers", lambda: [integers(9, 4096), integers(4096, N)], jo.gather
    ),
    _beside_unchecked(
        f"`gather` of an integer in a `scan`, {size(STEPS)} steps",
        lambda: [permutations(4096), integers(4096, STEPS)],
        _walk,
    ),
]
