"""The bits behind every draw of `jax.random`."""

import functools
from typing import Any

import jax
from jax import Array

from jaxops.core.types import Shape
from jaxops.ops.random.threefry import stored_bits
from jaxops.rewriting.match import Candidate, MatchResult, Rewrite
from jaxops.rewriting.table import rewrites


@rewrites("random_bits", any_dtype=True)
def _bits(candidate: Candidate, *, shape: Shape, **_: Any) -> MatchResult:
    dtype = candidate.result.dtype

    def by_unrolled_rounds(keys: Array) -> Array:
        draw: Any = functools.partial(stored_bits, shape=tuple(shape), dtype=dtype)
        for _ in keys.shape:
            draw = jax.vmap(draw)
        return draw(keys)

    return Rewrite("random bits", by_unrolled_rounds, implementation="unrolled")
