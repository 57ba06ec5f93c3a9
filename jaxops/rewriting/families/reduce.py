"""Running sums, products, sorting, and finding the largest elements."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.types import Shape
from jaxops.ops.reduce.reductions import argmax, argmin, prod
from jaxops.ops.reduce.scans import cumsum
from jaxops.ops.reduce.selection import top_k
from jaxops.ops.reduce.sorting import argsort
from jaxops.rewriting.match import NOT_FLOATS, Candidate, MatchResult, Rewrite
from jaxops.rewriting.table import rewrites


@rewrites("cumsum")
def _running_sums(candidate: Candidate, *, axis: int, reverse: bool) -> MatchResult:
    if not candidate.is_on_floats:
        return NOT_FLOATS
    return Rewrite("cumsum", lambda x: cumsum(x, axis, reverse=reverse))


@rewrites("cumprod")
def _running_products(candidate: Candidate, **_: Any) -> MatchResult:
    return "XLA's gradient is quicker than the op's, which guards against overflow"


@rewrites("reduce_prod")
def _products(candidate: Candidate, *, axes: Shape, **_: Any) -> MatchResult:
    if not candidate.is_on_floats:
        return NOT_FLOATS
    return Rewrite("prod", lambda x: prod(x, axes), only_under_grad=True)


@rewrites("argmax", "argmin")
def _positions(candidate: Candidate, *, axes: Shape, **_: Any) -> MatchResult:
    op = argmax if candidate.equation.primitive.name == "argmax" else argmin
    if not candidate.is_on_floats:
        return NOT_FLOATS
    return Rewrite(op.__name__, lambda x: op(x, axes))


@rewrites("sort")
def _sorting(
    candidate: Candidate, *, dimension: int, is_stable: bool, num_keys: int
) -> MatchResult:
    carried = candidate.types[1:]
    if num_keys > 1:
        return "it has several keys"
    if carried and not is_stable:
        return "it is not stable, so ties might change places"
    if not (carried or candidate.is_on_floats):
        return "XLA sorts bare integers as quickly"

    def by_argsort(keys: Array, *carried: Array) -> list[Array]:
        # To XLA's comparison, and so to its sort, a subnormal number is zero.
        order = argsort(jnp.where(keys == 0, jnp.zeros_like(keys), keys), dimension)
        return [
            jnp.take_along_axis(x, order, dimension, mode="promise_in_bounds")
            for x in (keys, *carried)
        ]

    return Rewrite("argsort", by_argsort)


@rewrites("top_k")
def _largest(candidate: Candidate, *, k: int, axis: int, **_: Any) -> MatchResult:
    if candidate.types[0].dtype != np.float32:
        return "it is not on float32"

    def by_top_k(x: Array) -> list[Array]:
        return [jnp.moveaxis(y, -1, axis) for y in top_k(jnp.moveaxis(x, axis, -1), k)]

    def has_one_order(x: Array) -> Array:
        """XLA goes by the bits, which part the two zeros, the NaNs and the subnormal numbers."""
        return ((abs(x) > 0) | (lax.bitcast_convert_type(x, np.int32) == 0)).all()

    return Rewrite("top_k", by_top_k, applies=has_one_order)
