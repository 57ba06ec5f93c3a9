"""Segments, sets and ranks, as TensorFlow defined them."""

import contextlib
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.attributes import countable
from jaxops.core.errors import describe
from jaxops.ops.common.bounds import concrete
from jaxops.ops.common.division import rounded_quotient
from jaxops.ops.index.gather import where
from jaxops.ops.index.segments import segment_max, segment_min, segment_sum
from jaxops.ops.index.sets import compress, isin, nonzero, unique
from jaxops.ops.math.casting import as_summed, in_dtype
from jaxops.ops.math.identities import ensure
from jaxops.ops.math.logic import logical_not
from jaxops.ops.reduce.histograms import bincount
from jaxops.ops.reduce.sorting import sort
from jaxops.ops.shape.reshaping import reshape

# Inside it, what is computed from concrete values stays concrete, and so can decide a shape.
at_once: Callable[[], contextlib.AbstractContextManager[Any]] = jax.ensure_compile_time_eval


def by_sorted_ids(reduce: Callable[..., Array], x: Array, ids: Array) -> Array:
    """The last id gives the number of segments, and an empty one has no extreme but 0."""
    known = concrete("ids", ids, "number of segments, with an unsorted op")
    if known.ndim != 1 or (known[1:] < known[:-1]).any():
        raise ValueError(f"ids must be a sorted vector, got {describe(known)} that is not")
    (n,) = countable(int(known[-1]) + 1 if known.size else 0)
    y = in_dtype(reduce(x, ids, n), x.dtype)
    return _unless_empty(y, ids, 0) if reduce in (segment_max, segment_min) else y


def by_unsorted_ids(
    reduce: Callable[..., Array], x: Array, ids: Array, n: int, **options: Any
) -> Array:
    """The extreme of an empty segment is the dtype's finite one."""
    y = as_summed(reduce(x, ids, n, **options), x)
    if reduce not in (segment_max, segment_min) or not jnp.issubdtype(x.dtype, jnp.floating):
        return y
    info = jnp.finfo(y.dtype)
    return _unless_empty(y, ids, info.min if reduce is segment_max else info.max)


def members(y: Array, ids: Array) -> Array:
    """Count the rows of each of the segments in `y`, so as to broadcast against it."""
    counts = segment_sum(np.ones(ids.shape, np.int32), ids, len(y), out_of_range="zero")
    return jnp.expand_dims(counts, range(1, y.ndim))


def _unless_empty(y: Array, ids: Array, value: Any) -> Array:
    return jnp.where(members(y, ids) == 0, np.array(value, y.dtype), y)


def first_appearances(x: Array, with_counts: bool, dtype: Any) -> list[Array]:
    values, *rest = unique(x, False, True, with_counts, equal_nan=False, sorted=False)
    return [values, *(in_dtype(y, dtype) for y in rest)]


def difference(x: Array, y: Array, dtype: Any) -> list[Array]:
    """Return the elements of `x` that `y` lacks, repeats included, and their positions."""
    with at_once():
        is_kept = logical_not(isin(x, y))
    return [compress(is_kept, x), in_dtype(nonzero(is_kept)[0], dtype)]


def nth_element(x: Array, n: int, reverse: bool) -> Array:
    if not x.ndim or not 0 <= n < x.shape[-1]:
        raise ValueError(f"n is {n}, which the last axis of {describe(x)} does not reach")
    return sort(x)[..., -1 - n if reverse else n]


def clamped_histogram(x: Array, low: Array, high: Array, bins: int) -> Array:
    """Whatever is outside the range is counted in the first or the last bin."""
    with jax.enable_x64(x.dtype.kind in "iu" or jax.enable_x64.value):  # float32 would round them
        x, low, high = (in_dtype(each, jnp.result_type(float)) for each in (x, low, high))
        places = (
            jnp.floor(rounded_quotient(x - low, (high - low) / bins))
            .clip(0, bins - 1)
            .astype(np.int32)
        )
        is_sound = (low < high) & ~jnp.isnan(x).any()
    counts = bincount(places, length=bins)
    return ensure(is_sound, counts, message="the range must rise, and no value be NaN")


def select(condition: Any, x: Any, y: Any) -> Array:
    """`where` as ND4J and TensorFlow 1 have it: no broadcasting, but a vector picks whole rows."""
    flags, shape = np.shape(condition), np.shape(x)
    if np.shape(y) != shape or flags not in (shape, shape[:1], ()):
        raise ValueError(
            "x and y must share a shape, and the condition have that shape or one flag for each"
            f" row; got {list(flags)}, {list(shape)}, {list(np.shape(y))}"
        )
    return where(reshape(condition, flags + (1,) * (len(shape) - len(flags))), x, y)
