"""Resizing, whose gradient autodiff sums slowly."""

import functools
import itertools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxops.ops.image.resizing import resize
from jaxops.rewriting.calls import calls, is_call_of
from jaxops.rewriting.match import Candidate, MatchResult, Rewrite
from jaxops.rewriting.table import rewrites


@rewrites("jit")
def _resizing(candidate: Candidate, **_: Any) -> MatchResult:
    if not calls(candidate.equation, "_resize", 1) or not candidate.is_on_floats:
        return None
    (x,), shape = candidate.types, candidate.result.shape
    if len(shape) != x.ndim:
        return None
    for method, antialias in itertools.product(("linear", "nearest"), (True, False)):
        options: Any = dict(method=method, antialias=antialias)
        if is_call_of(
            candidate.equation, functools.partial(jax.image.resize, shape=shape, **options)
        ):
            break
    else:
        return "XLA is as quick with a filter this wide"
    is_multiple = all(new % old == 0 for old, new in zip(x.shape, shape, strict=True))
    if method == "nearest" and not is_multiple:
        return "JAX's rounding might pick other pixels"

    def is_finite(x: Array) -> Array:
        """JAX's filters carry a NaN to every pixel, and ours only to its neighbours."""
        return jnp.isfinite(abs(x).sum())

    resized = functools.partial(resize, size=shape, **options)
    return Rewrite("image.resize", resized, applies=None if method == "nearest" else is_finite)
