"""Evenly spaced points."""

import functools
from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxops.ops.create.ranges import linspace
from jaxops.rewriting.calls import calls, is_call_of
from jaxops.rewriting.match import Candidate, MatchResult, Rewrite
from jaxops.rewriting.table import rewrites


@rewrites("jit")
def _linspace(candidate: Candidate, **_: Any) -> MatchResult:
    y = candidate.result if calls(candidate.equation, "_linspace", 2) else None
    if not y or y.ndim != 1 or not jnp.issubdtype(y.dtype, jnp.floating):
        return None

    def are_finite(*ends: Array) -> Array:
        return jnp.isfinite(jnp.array(ends)).all()

    for endpoint in (True, False):
        options: Any = dict(num=y.size, endpoint=endpoint, dtype=y.dtype)
        if is_call_of(candidate.equation, functools.partial(jnp.linspace, **options)):
            return Rewrite("linspace", functools.partial(linspace, **options), applies=are_finite)
    return None
