"""ONNX's indexing ops. A negative index counts from the end, and one out of range is refused."""

from typing import Any, Literal

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.attributes import one_axis
from jaxops.core.compat import Tracer
from jaxops.core.errors import describe
from jaxops.core.precision import is_inexact, upcast
from jaxops.core.values import scalar
from jaxops.graph.recipes.index import at_once
from jaxops.onnx.operands import values_of
from jaxops.onnx.translation import translator
from jaxops.ops.common import rows
from jaxops.ops.common.bounds import tuple_sizes
from jaxops.ops.index.gather import gather, gather_nd, one_hot, where
from jaxops.ops.index.scatter import scatter_max, scatter_min
from jaxops.ops.index.scatter_nd import scatter_nd_add, scatter_nd_update
from jaxops.ops.index.scatter_products import scatter_mul
from jaxops.ops.index.sequences import reverse_sequence
from jaxops.ops.index.sets import argwhere, compress
from jaxops.ops.index.take_along_axis import take_along_axis
from jaxops.ops.math.casting import in_dtype
from jaxops.ops.shape.reshaping import reshape
from jaxops.ops.shape.slicing import strided_slice

Reduction = Literal["none", "add", "mul", "max", "min", "mean"]

translator.entry("Where")(where)


def _numpy_for(indices: Any) -> tuple[Any, Any]:
    """Known indices stay on the host, so that a bad one raises under `jit` too."""
    return (jnp, indices) if isinstance(indices, Tracer) else (np, np.asarray(indices))


def _from_the_front(indices: Any, sizes: Any) -> Any:
    """Those out of range are left as they are, for the op to refuse."""
    xp, indices = _numpy_for(indices)
    if xp is np and not (indices < 0).any():
        return indices
    sizes = xp.asarray(sizes, indices.dtype)
    return xp.where((indices < 0) & (indices >= -sizes), indices + sizes, indices)


@translator.entry("Gather")
def _gather(x: Array, indices: Array, *, axis: int = 0) -> Array:
    return gather(x, _from_the_front(indices, x.shape[one_axis(axis, x.ndim)]), axis)


@translator.entry("ai.onnx.ml.ArrayFeatureExtractor")
def _features(x: Array, indices: Array) -> Array:
    return gather(x if x.ndim > 1 else reshape(x, (1, -1)), indices.ravel(), -1)


@translator.entry("GatherElements")
def _gather_elements(x: Array, indices: Array, *, axis: int = 0) -> Array:
    axis = _axis_of_elements(x, indices, axis)
    reached = tuple(slice(None if a == axis else n) for a, n in enumerate(indices.shape))
    return take_along_axis(strided_slice(x, reached), indices, axis)


def _axis_of_elements(x: Array, indices: Array, axis: int) -> int:
    if indices.ndim != x.ndim:
        raise ValueError(f"indices is {describe(indices)}, but needs the rank of {describe(x)}")
    return one_axis(axis, x.ndim)


@translator.entry("GatherND")
def _gather_nd(x: Array, indices: Array, *, batch_dims: int = 0) -> Array:
    if not 0 <= batch_dims < indices.ndim or x.shape[:batch_dims] != indices.shape[:batch_dims]:
        raise ValueError(f"{describe(x)} and {describe(indices)} share no {batch_dims} batch axes")
    xp, indices = _numpy_for(_from_the_front(indices, tuple_sizes(x.shape[batch_dims:], indices)))
    if batch_dims:
        batches = xp.indices(indices.shape[:-1], indices.dtype)[:batch_dims]
        indices = xp.concatenate([xp.moveaxis(batches, 0, -1), indices], -1)
    return gather_nd(x, indices)


@translator.entry("ScatterND")
def _scatter_nd(
    x: Array, indices: Array, updates: Array, *, reduction: Reduction = "none"
) -> Array:
    indices = _from_the_front(indices, tuple_sizes(x.shape, indices))
    if reduction == "mean":  # of the element and its updates; that of integers is rounded down
        wide = upcast(x) if is_inexact(x) else in_dtype(x, x.dtype if x.itemsize > 2 else np.int32)
        total = scatter_nd_add(wide, indices, updates)
        counts = scatter_nd_add(jnp.ones_like(total), indices, jnp.ones_like(updates, total.dtype))
        return in_dtype(total / counts if is_inexact(x) else total // counts, x.dtype)
    if reduction in ("none", "add"):
        return (scatter_nd_add if reduction == "add" else scatter_nd_update)(x, indices, updates)
    scatter = dict(mul=scatter_mul, max=scatter_max, min=scatter_min)[reduction]
    # A tuple out of range becomes the row -1, which the op refuses.
    return reshape(scatter(*rows.as_table(x, indices, "zero"), updates), x.shape)


@translator.entry("ScatterElements", "Scatter")
def _scatter_elements(
    x: Array, indices: Array, updates: Array, *, axis: int = 0, reduction: Reduction = "none"
) -> Array:
    """Writes each update at its own position, but for the index along `axis`."""
    xp, indices = _numpy_for(indices)
    coordinates = list(xp.indices(indices.shape, indices.dtype))
    coordinates[_axis_of_elements(x, indices, axis)] = indices
    return _scatter_nd(x, xp.stack(coordinates, -1), updates, reduction=reduction)


@translator.entry("TensorScatter")
def _write_to_cache(
    cache: Array,
    update: Array,
    starts: Array | None = None,
    *,
    axis: int = -2,
    mode: Literal["linear", "circular"] = "linear",
) -> Array:
    """Writes each example's run of steps from its own start."""
    xp, first = _numpy_for(np.zeros(len(cache), np.int32) if starts is None else starts)
    examples, steps = xp.indices((len(update), update.shape[axis]), first.dtype)
    steps = steps + first[:, None]
    places = xp.stack([examples, steps % cache.shape[axis] if mode == "circular" else steps], -1)
    y = scatter_nd_update(jnp.moveaxis(cache, axis, 1), places, jnp.moveaxis(update, axis, 1))
    return jnp.moveaxis(y, 1, axis)


@translator.entry("OneHot")
def _one_hot(indices: Array, depth: Array, values: Array, *, axis: int = -1) -> Array:
    """An index out of range gives the first value throughout."""
    n, (off, on) = int(scalar("depth", depth)), values
    classes = _from_the_front(in_dtype(indices, np.int64), n)
    dtype = jnp.result_type(values)
    return one_hot(classes, n, axis=axis, on=on, off=off, dtype=dtype, out_of_range="zero")


@translator.entry("ReverseSequence")
def _reverse_sequence(
    x: Array, lengths: Array, *, batch_axis: int = 1, time_axis: int = 0
) -> Array:
    return reverse_sequence(x, lengths, seq_axis=time_axis, batch_axis=batch_axis)


@translator.entry("NonZero")
def _non_zero(x: Array) -> Array:
    with at_once():
        return in_dtype(argwhere(values_of("x", x)).T, np.int64)


@translator.entry("Compress")
def _compress(x: Array, condition: Array, *, axis: int | None = None) -> Array:
    """The condition may be shorter than the axis."""
    flags = values_of("condition", condition)
    n = x.size if axis is None else x.shape[one_axis(axis, x.ndim)]
    if flags.ndim != 1 or flags[n:].any():
        raise ValueError(f"the condition, {describe(flags)}, does not pick among {n} slices")
    return compress(np.pad(flags[:n], (0, max(n - len(flags), 0))), x, axis)


@translator.entry("Unique")
def _unique(x: Array, *, axis: int | None = None, sorted: int = 1) -> list[Any]:
    """The distinct elements or slices, their first positions, each one's rank, and the counts."""
    known = values_of("x", x)
    known, axis = (known.ravel(), 0) if axis is None else (known, one_axis(axis, x.ndim))
    slices = known.astype(np.float32) if known.dtype.kind == "V" else known  # as bfloat16 is
    _, first, inverse, counts = np.unique(
        slices, True, True, True, axis if known.ndim > 1 else None
    )
    order = np.arange(len(first)) if sorted else first.argsort()
    positions = first[order], order.argsort()[inverse.ravel()], counts[order]
    distinct = gather(reshape(x, known.shape), first[order], axis)
    return [distinct, *(each.astype(np.int64) for each in positions)]


translator.bounded |= {
    "Where", "GatherElements", "Scatter", "TensorScatter", "OneHot", "ReverseSequence", "NonZero",
    "Compress", "Unique", "ai.onnx.ml.ArrayFeatureExtractor",
}  # fmt: skip
