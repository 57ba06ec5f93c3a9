"""Counting values into bins."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.attributes import count, countable, integer, real
from jaxops.core.checks import Requirement
from jaxops.core.decorator import op
from jaxops.core.dispatcher import dispatched
from jaxops.core.errors import describe
from jaxops.core.precision import upcast
from jaxops.core.types import Arguments, ArrayLike, Shape
from jaxops.ops.common import rows
from jaxops.ops.common.bounds import concrete, each_is, in_range
from jaxops.ops.common.floats import as_float, as_totals, real_float
from jaxops.ops.common.fusion import with_materialized
from jaxops.ops.common.search import places_among
from jaxops.ops.create import spacing_in_pairs
from jaxops.ops.index.gather import copies


@op(
    family="reduce",
    arrays=("x", "weights"),
    indices="x",
    linear="weights",
    nd4j="bincount",
    tensorflow="Bincount",
)
def bincount(
    x: ArrayLike, weights: ArrayLike | None = None, minlength: int = 0, *, length: int | None = None
) -> Array:
    """Count how often each of 0, 1, 2 and so on is in `x`, or sum its `weights`.

    Args:
        x: Integers of any shape.
        weights: What each value adds to its bin, in the shape of `x`; by default 1.
        minlength: The fewest bins, if `length` is not given.
        length: The number of bins; by default, enough for the largest value. It is needed under
            `jit`.

    Returns:
        `[length]`.

    Gradient:
        Each weight gets the cotangent of its bin.

    Raises:
        ValueError: If a value is negative or has no bin, or `weights` has another shape. Under
            `jit`, a bad traced value makes a float result NaN instead.
        TypeError: If `x` does not hold integers, or is traced while `length` is missing.

    Examples:
        >>> jo.bincount([2, 0, 2])
        Array([1, 0, 2], dtype=int32)
    """
    return _totals(x, weights, countable(count("length", length)))


@bincount.backward
def _bincount_backward(g: Array, x: Array) -> Array:
    return copies(upcast(g), x, "zero")


@bincount.measure
def _past_the_largest(x: Any, minlength: int, length: Any) -> Arguments:
    if length is not None:
        return {}
    largest = int(concrete("x", x, "length").max(initial=0)) if np.size(x) else -1
    return dict(length=max(largest + 1, count("minlength", minlength)))


@bincount.requires
def _each_has_a_bin(x: Array, length: int) -> Requirement | None:
    return in_range("x", x, length)


@op(
    family="reduce",
    arrays=("x", "weights"),
    differentiable="weights",
    exact="x",
    nd4j="histogram",
    tensorflow="HistogramFixedWidth",
)
def histogram(
    x: ArrayLike,
    bins: int = 10,
    range: tuple[float, float] | None = None,
    *,
    weights: ArrayLike | None = None,
) -> tuple[Array, Array]:
    """Count the values of `x`, or sum their weights, in bins of equal width.

    As in NumPy, the last bin holds its upper edge. Integers are binned by their exact values,
    though the edges that are returned are rounded.

    Args:
        x: An array of any shape.
        bins: The number of bins, from 1 to `2**22`.
        range: The static ends of the bins. Values outside them are left out. By default the bins
            span `x`.
        weights: What each value adds to its bin, in the shape of `x`; by default 1.

    Returns:
        The totals `[bins]`, and the edges `[bins + 1]`.

    Gradient:
        Each weight gets the cotangent of its bin. `x` has none.

    Raises:
        ValueError: If `bins` is out of range, `range` does not rise, or there is no range and `x`
            is not finite. Traced values are checked too.
        TypeError: If an array is complex.

    Examples:
        >>> jo.histogram([0, 1, 1, 4], 2)
        (Array([3, 1], dtype=int32), Array([0., 2., 4.], dtype=float32))
    """
    return _binned(x, bins, range, weights)[0]


@histogram.forward_pass
def _binned(x: Array, bins: int, range: Any, weights: Any) -> tuple[tuple[Array, Array], Array]:
    def placed(x: Array) -> tuple[Array, Array]:
        if range:
            edges = jnp.asarray(np.linspace(range[0], range[1], bins + 1), x.dtype)
        else:
            low, high = (x.min(), x.max()) if x.size != 0 else (0.0, 1.0)
            low, high = low - (low == high) / 2, high + (low == high) / 2
            shares = jnp.asarray(np.linspace(0, 1, bins + 1), x.dtype)
            edges = lax.cummax(jnp.clip(low * (1 - shares) + high * shares, low, high))
        return with_materialized(_among_the_edges, x, edges), edges

    if x.dtype.kind in "iu" and x.size != 0:
        places, edges = _integers_placed(x, bins, range)
    else:
        places, edges = with_materialized(placed, upcast(real_float("x", lax.stop_gradient(x))))
    return (_totals(places, weights, (bins,)), edges), places


def _integers_placed(x: Array, bins: int, range: Any) -> tuple[Array, Array]:
    """Find the edges in 64 bits, and compare `x` with the first integer in each bin."""
    if not range:
        firsts, reached, edges = _between(x.min(), x.max(), bins)
        return (jnp.minimum(places_among(firsts, x, "right"), reached) - 1).clip(0), edges
    exact, limits = np.linspace(range[0], range[1], bins + 1), np.iinfo(x.dtype)
    bounds = [*map(math.ceil, exact[:-1]), math.floor(exact[-1])]
    count = sum(first <= limits.max for first in bounds[:-1]) * (bounds[-1] >= limits.min)
    held = np.array(bounds, object).clip(limits.min, limits.max).astype(x.dtype)
    places = jnp.minimum(places_among(jnp.asarray(held[:-1]), x, "right"), count) - 1
    return jnp.where(x <= held[-1], places, -1), jnp.asarray(exact, as_float(x).dtype)


@dispatched("histogram")
def _between(low: Array, high: Array, bins: int) -> tuple[Array, Array, Array]:
    """Return the first integer in each bin, how many of those the dtype holds, and the edges."""
    dtype, shown = low.dtype, as_float(low).dtype
    with jax.enable_x64(True):
        low, high = (end.astype(np.float64) for end in (low, high))
        low, high = low - 0.5 * (low == high), high + 0.5 * (low == high)
        step = (high - low) / lax.optimization_barrier(np.float64(bins))  # not by a reciprocal
        edges = jnp.append(jnp.arange(bins, dtype=np.float64) * step + low, high)
        firsts = jnp.ceil(edges[:-1])
        reached = (firsts <= float(jnp.iinfo(dtype).max)).sum(dtype=np.int32)
        return firsts.astype(dtype), reached, edges.astype(shown)


@_between.implement(
    spacing_in_pairs.in_pairs, supports=lambda call: call.dtype.itemsize <= 4 or "it has 64 bits"
)
def _between_in_pairs(low: Array, high: Array, bins: int) -> tuple[Array, Array, Array]:
    word, is_one = np.dtype(np.uint32), low == high
    span = high.astype(word) - low.astype(word)
    to_go = spacing_in_pairs.points(span, jnp.zeros_like(span), bins, bins, word)
    edges = spacing_in_pairs.points(low, high, bins, bins + 1, np.dtype(np.float32))
    edges += is_one * np.linspace(-0.5, 0.5, bins + 1, dtype=np.float32)
    reached = jnp.where(is_one, bins // 2 + 1, bins).astype(np.int32)
    return (high.astype(word) - to_go).astype(low.dtype), reached, edges


def _among_the_edges(x: Array, edges: Array) -> Array:
    places = places_among(edges[:-1], x, "right") - 1
    return jnp.where(x <= edges[-1], places, -1)


@histogram.backward
def _histogram_backward(g: tuple[Array, Array], residuals: Array) -> Array:
    return copies(upcast(g[0]), residuals, "zero")


@histogram.prepare
def _check_the_bins(bins: Any, range: Any) -> Arguments:
    if not 1 <= integer("bins", bins) <= 2**22:
        raise ValueError(f"bins must be from 1 to {2**22}, got {bins}")
    if range is None:
        return {}
    low, high = (real("range", end) for end in range)
    if not low <= high or math.isinf(high - low):
        raise ValueError(f"range must rise, got {list(range)}")
    return dict(range=(low, high) if low < high else (low - 0.5, high + 0.5))


@histogram.requires
def _has_ends(x: Array, range: Any) -> Requirement | None:
    return None if range else each_is("x", x, lambda x: abs(x) < np.inf, "finite, with no range")


def _totals(places: Array, weights: Array | None, shape: Shape) -> Array:
    if weights is None:
        return rows.total(jnp.ones(places.shape, int), places, shape, "zero")
    if weights.shape != places.shape:
        raise ValueError(f"weights is {describe(weights)}, but x has shape {list(places.shape)}")
    weights = as_totals(weights)
    return rows.total(weights, places, shape, "zero").astype(weights.dtype)
