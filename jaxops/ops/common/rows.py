"""Reading and writing the rows of an array at integer positions.

`out_of_range` is `"zero"`, to read zeros and drop writes, or anything else, to clip. No position
counts from the end.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.dispatcher import dispatched
from jaxops.core.implementation import Implementation
from jaxops.core.precision import computable, upcast
from jaxops.core.samples import Sample, normal, permutations
from jaxops.core.types import Shape
from jaxops.ops.common import accumulating


def positions(indices: Array, size: Any) -> Array:
    """Return the indices in a dtype that JAX will not wrap. Those out of range stay so."""
    if type(size) is int and size >= 2**31:
        if not jax.enable_x64.value:
            raise ValueError(f"indexing {size} positions needs jax_enable_x64")
        return indices.astype(np.int64)
    if indices.itemsize < 4 or indices.dtype == np.int32:
        return indices.astype(np.int32)
    return indices.clip(-1 if indices.dtype.kind == "i" else 0, 2**31 - 1).astype(np.int32)


def inside(indices: Array, size: Any) -> Array:
    indices = positions(indices, size)
    return (indices >= 0) & (indices < size)


def landing(indices: Array, size: Any, out_of_range: str) -> Array:
    """Return the row that each index ends up at, or -1 where it is dropped."""
    indices = positions(indices, size)
    if out_of_range == "zero":
        return jnp.where(inside(indices, size), indices, -1)
    return indices.clip(0, size - 1)


def as_table(x: Array, indices: Array, out_of_range: str) -> tuple[Array, Array]:
    """Merge the axes that index tuples address into one, and turn the tuples into row numbers."""
    sizes = x.shape[: indices.shape[-1]]
    indices = positions(indices, math.prod(sizes))
    number, valid = jnp.zeros(indices.shape[:-1], indices.dtype), jnp.array(True)
    for axis, size in enumerate(sizes):
        number = number * size + indices[..., axis].clip(0, size - 1)
        valid &= inside(indices[..., axis], size)
    table = x.reshape(math.prod(sizes), *x.shape[len(sizes) :])
    return table, jnp.where(valid, number, -1) if out_of_range == "zero" else number


def row_numbers(coordinates: Sequence[Any], shape: Shape) -> Array:
    """Return the row-major number of every combination of coordinates, one vector for each axis."""
    numbers = jnp.zeros((), int)
    for each, n in zip(coordinates, shape, strict=True):
        numbers = numbers[..., None] * n + each
    return numbers


def take(x: Array, indices: Array, out_of_range: str, axis: int = 0, batch_dims: int = 0) -> Array:
    """Return `x[..., indices, ...]`. The first `batch_dims` axes of both are paired."""
    if x.shape[axis] == 0:
        shape = x.shape[:axis] + indices.shape[batch_dims:] + x.shape[axis + 1 :]
        return jnp.zeros(shape, x.dtype)

    def take_from_one(x: Array, indices: Array) -> Array:
        rows = _rows(x, indices, axis - batch_dims)
        if out_of_range == "zero":
            return rows.get(mode="fill", fill_value=x.dtype.type(0), wrap_negative_indices=False)
        return rows.get(mode="clip", wrap_negative_indices=False)

    return _batched(take_from_one, batch_dims)(x, indices)


def combine(
    how: str,
    x: Array,
    indices: Array,
    updates: Array,
    out_of_range: str,
    axis: int = 0,
    batch_dims: int = 0,
    is_zeros: bool = False,
) -> Array:
    """Apply the method `how` of `x.at[..., indices, ...]`, with half types widened.

    Sums stay accurate however often an index repeats.
    """
    if how != "set":
        computable(x.dtype)
        x = upcast(x)
    if x.shape[axis] == 0:
        return x

    def combine_one(x: Array, indices: Array, updates: Array) -> Array:
        along, updates = axis - batch_dims, updates.astype(x.dtype)
        if how not in ("add", "subtract") or not jnp.issubdtype(x.dtype, jnp.inexact):
            return in_turn(how, x, indices, updates, out_of_range, along)
        terms = updates if how == "add" else -updates
        return add(x, indices, terms, out_of_range, along, is_zeros)

    return _batched(combine_one, batch_dims)(x, indices, updates)


def total(
    updates: Array,
    indices: Array,
    shape: Shape,
    out_of_range: str,
    axis: int = 0,
    batch_dims: int = 0,
) -> Array:
    """Add the updates into zeros: the transpose of `take`."""
    zeros = jnp.zeros(shape, updates.dtype)
    return combine("add", zeros, indices, updates, out_of_range, axis, batch_dims, is_zeros=True)


@dispatched(
    """bincount col2im crop_and_resize ctc_loss gather gather_nd histogram im2col max_pool median
    pad percentile quantile repeat scatter_add scatter_max scatter_min scatter_nd scatter_nd_add
    scatter_nd_sub scatter_sub segment_max segment_mean segment_min segment_softmax segment_sum sort
    take_along_axis top_k"""
)
def add(
    x: Array, indices: Array, updates: Array, out_of_range: str, axis: int, is_zeros: bool
) -> Array:
    """Add floats. `is_zeros` says that `x` is, which an implementation may use."""
    if not accumulating.may_drift(x, indices):
        return in_turn("add", x, indices, updates, out_of_range, axis)
    return accumulating.add_in_runs(x, landing(indices, x.shape[axis], out_of_range), updates, axis)


def in_turn(
    how: str, x: Array, indices: Array, updates: Array, out_of_range: str, axis: int
) -> Array:
    mode = "drop" if out_of_range == "zero" else "clip"
    return getattr(_rows(x, indices, axis), how)(updates, mode=mode, wrap_negative_indices=False)


def last_writes(indices: Array, size: Any, out_of_range: str) -> Array:
    """Return the indices, with -1 for each that a later one overwrites or that is dropped."""
    indices = landing(indices, size, out_of_range)
    return jnp.where(last_places(indices, size) == _places(indices), indices, -1)


def last_places(indices: Array, size: Any) -> Array:
    """Return the flat position at which each index occurs last, or -1 if it is out of range."""
    last = combine("max", jnp.zeros(size, np.int32), indices, _places(indices) + 1, "zero")
    return take(last, indices, "zero") - 1


def _places(indices: Array) -> Array:
    return jnp.arange(indices.size, dtype=np.int32).reshape(indices.shape)


def take_along(x: Array, sources: Array, axis: int) -> Array:
    """Rearrange `x` along `axis`. `sources` broadcasts against the leading axes of `x`."""
    if sources.size == sources.shape[axis]:
        return take(x, sources.ravel(), "clip", axis)
    return _take_along(x, positions(sources, x.shape[axis]).clip(0, x.shape[axis] - 1), axis)


@dispatched("apply_permutation reverse_sequence sort")
def _take_along(x: Array, sources: Array, axis: int) -> Array:
    sources = jnp.expand_dims(sources, range(sources.ndim, x.ndim))
    return jnp.take_along_axis(x, sources, axis, mode="promise_in_bounds")


flat = Implementation(
    "flat",
    "Moves whole rows of all the examples in one gather.",
    platforms=None,
    supports=lambda call: call.x.size < 2**31 or "int32 cannot number the rows",
    samples=[Sample("apply_permutation", normal(16, 128, 64), permutations(16, 128), 1)],
)


@_take_along.implement(flat)
def _as_one_gather(x: Array, sources: Array, axis: int) -> Array:
    lead = x.shape[: sources.ndim]
    number = jnp.zeros(lead, np.int32)
    for each, size in enumerate(lead):
        here = sources if each == axis else lax.broadcasted_iota(np.int32, lead, each)
        number = number * size + here
    return take(lax.collapse(x, 0, len(lead)), number, "clip")


def _rows(x: Array, indices: Array, axis: int) -> Any:
    return x.at[(slice(None),) * axis + (positions(indices, x.shape[axis]),)]


def _batched(function: Callable[..., Array], batch_dims: int) -> Callable[..., Array]:
    for _ in range(batch_dims):
        function = jax.vmap(function)
    return function
