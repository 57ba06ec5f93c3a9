"""ND4J's ops that find elements by their order, or by a condition."""

import math

import jax.numpy as jnp
from jax import Array

from jaxops.core.values import scalar
from jaxops.graph.recipes import index as recipes
from jaxops.nd4j.convention import Call, synonyms, translator
from jaxops.nd4j.encoding import Rest, encoded, one_of, reduced_axes
from jaxops.nd4j.families.math.conditions import matches
from jaxops.ops.common.axes import as_rows, kept, number_along
from jaxops.ops.common.extremes import positions
from jaxops.ops.index.gather import gather
from jaxops.ops.math.casting import in_dtype
from jaxops.ops.math.logic import less, less_equal
from jaxops.ops.reduce import reductions
from jaxops.ops.reduce.selection import top_k
from jaxops.ops.shape.reordering import reverse


@translator.entry("top_k")
def _top_k(call: Call) -> list[Array]:
    x, k = call.take("inputs", "x k", call.iargs[:1] or 1)
    values, indices = top_k(x, k := scalar("k", k))
    if not call.take("bargs", "sorted", True)[0]:  # they then keep the order that they have in x
        last = indices.ndim - 1
        indices = reverse(top_k(indices, k)[0], last)
        values = gather(x, indices, last, batch_dims=last)
    return [values, indices]


@encoded("match_condition", "first_index", "last_index")
def _matches(
    x: Array,
    *,
    op: str,
    axes: Rest,
    value: float,
    epsilon: float,
    mode: float,
    keepdims: bool = False,
) -> Array:
    """How many meet the [condition](nd4j.md#conditions), or which does first or last, or -1."""
    axes, found = reduced_axes(x, None, axes), matches(x, value, epsilon, mode)
    if op == "match_condition":
        return reductions.count_nonzero(found, axes, keepdims=keepdims)
    places, n = positions(x.shape, axes), number_along(x, axes)
    if op == "last_index":
        return jnp.where(found, places, -1).max(axes, keepdims=keepdims, initial=-1)
    first = jnp.where(found, places, n).min(axes, keepdims=keepdims, initial=n)
    return jnp.where(first == n, -1, first)


@encoded("ismax")
def _is_max(x: Array, *, axes: Rest) -> Array:
    """1 at the first maximum, and 0 elsewhere."""
    axes = reduced_axes(x, None, axes)
    return in_dtype(positions(x.shape, axes) == reductions.argmax(x, axes, keepdims=True), x.dtype)


@encoded("is_non_decreasing", "is_strictly_increasing")
def _rises(x: Array, *, op: str) -> Array:
    flat = x.ravel()
    return reductions.all((less if "strictly" in op else less_equal)(flat[:-1], flat[1:]))


@encoded("percentile")
def _percentile(x: Array, *, axes: Rest, q: float, mode: float = 2, keepdims: float = 0) -> Array:
    """An element, never a blend: by mode 0 the lower, 1 the higher, 2 the nearest."""
    axes = reduced_axes(x, None, axes)
    if not 0 <= q <= 100:
        raise ValueError(f"q must be from 0 to 100, got {q}")
    rank = q * (number_along(x, axes) - 1) / 100
    rank = one_of("mode", mode, math.floor(rank), math.ceil(rank), math.ceil(rank - 0.5))
    y = recipes.nth_element(as_rows(x, axes), rank, False)
    return kept(y, x, axes) if keepdims else y


@encoded("nth_element")
def _nth_element(x: Array, n: Array, *, reverse: int = 0) -> Array:
    return recipes.nth_element(x, scalar("n", n), bool(reverse))


@encoded("in_top_k")
def _in_top_k(scores: Array, targets: Array, *, k: int) -> Array:
    """Whether each row's target is among its `top_k`, where the first wins a tie."""
    return reductions.any(
        top_k(scores, k)[1] == gather(jnp.arange(scores.shape[-1]), targets)[..., None], -1
    )


synonyms(ismax="IsMax")
translator.bounded |= {
    "match_condition",
    "first_index",
    "last_index",
    "nth_element",
    "percentile",
    "ismax",
}
