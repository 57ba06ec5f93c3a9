"""TensorFlow's reductions."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.attributes import axis_set
from jaxops.core.values import constant, scalar
from jaxops.graph.recipes import index as recipes
from jaxops.graphdef.translation import translator
from jaxops.ops.common.axes import number_along
from jaxops.ops.index.gather import gather
from jaxops.ops.math.arithmetic import minimum, truncate_divide
from jaxops.ops.math.casting import as_summed, in_dtype
from jaxops.ops.math.logic import less
from jaxops.ops.reduce import reductions
from jaxops.ops.reduce.histograms import bincount
from jaxops.ops.reduce.norms import vector_norm
from jaxops.ops.reduce.selection import top_k

_INT64 = np.dtype(np.int64)


@translator.entry("Sum", "Prod", "Max", "Min", "All", "Any")
def _reduce(x: Array, axes: Array, *, op: str, keep_dims: bool = False) -> Array:
    return in_dtype(translator.op(op)(x, constant("axes", axes), keepdims=keep_dims), x.dtype)


@translator.entry("Mean")
def _mean(x: Array, axes: Array, *, keep_dims: bool = False) -> Array:
    named = axis_set(constant("axes", axes), x.ndim)
    if x.dtype.kind not in "iu":
        return reductions.mean(x, named, keepdims=keep_dims)
    with jax.enable_x64(True):  # the sum can pass what the dtype holds
        total = reductions.sum(in_dtype(x, f"{x.dtype.kind}8"), named, keepdims=keep_dims)
        count = number_along(x, named)
        return in_dtype(truncate_divide(total, count or 1), x.dtype)


@translator.entry("ArgMax", "ArgMin")
def _position(x: Array, axis: Array, *, op: str, output_type: Any = _INT64) -> Array:
    return in_dtype(translator.op(op)(x, scalar("axis", axis)), output_type)


@translator.entry("Cumsum", "Cumprod")
def _scan(
    x: Array, axis: Array, *, op: str, exclusive: bool = False, reverse: bool = False
) -> Array:
    y = translator.op(op)(x, scalar("axis", axis), exclusive=exclusive, reverse=reverse)
    return as_summed(y, x)


@translator.entry("TopKV2")
def _top_k_v2(
    x: Array, k: Array, *, sorted: bool = True, index_type: Any = np.int32
) -> list[Array]:
    values, indices = top_k(x, scalar("k", k))  # unsorted means in any order
    return [values, in_dtype(indices, index_type)]


@translator.entry("TopK")
def _top_k(x: Array, *, k: int, sorted: bool = True) -> tuple[Array, Array]:
    return top_k(x, k)


@translator.entry("EuclideanNorm")
def _euclidean_norm(x: Array, axes: Array, *, keep_dims: bool = False) -> Array:
    return in_dtype(vector_norm(x, axis=constant("axes", axes), keepdims=keep_dims), x.dtype)


@translator.entry("NthElement")
def _nth_element(x: Array, n: Array, *, reverse: bool = False) -> Array:
    return recipes.nth_element(x, scalar("n", n), reverse)


@translator.entry("InTopKV2")
def _in_top_k(scores: Array, targets: Array, k: Array) -> Array:
    """Whether fewer than `k` of a finite row lie above its target."""
    own = gather(scores, targets[:, None], 1, batch_dims=1, out_of_range="clip")
    is_sound = (targets >= 0) & (targets < scores.shape[1]) & jnp.isfinite(scores).all(1)
    return is_sound & less(reductions.count_nonzero(scores > own, 1), k)


@translator.entry("Bincount")
def _bincount(x: Array, size: Array, weights: Array) -> Array:
    """A value past the size is dropped."""
    n = scalar("size", size)
    counts = bincount(minimum(x, n), weights if weights.size else None, length=n + 1)
    return in_dtype(counts[:n], weights.dtype)


@translator.entry("HistogramFixedWidth")
def _histogram(x: Array, ends: Array, bins: Array, *, dtype: Any = np.int32) -> Array:
    return in_dtype(recipes.clamped_histogram(x, ends[0], ends[1], scalar("nbins", bins)), dtype)


translator.bounded |= {"NthElement", "HistogramFixedWidth"}
