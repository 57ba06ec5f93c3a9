"""Reading and writing the rows of an array at integer positions.

`out_of_range` is `"zero"`, to read zeros and drop writes, or anything else, to clip. No position
counts from the end.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.precision import computable, upcast
from jaxops.core.sharding import on_one_device
from jaxops.core.types import Shape
from jaxops.ops.common import accumulating
from jaxops.ops.common.fusion import LARGE_FROM, by_platform, with_fast_path

LARGE_TABLE = 4  # times its updates, a copy of which is then the smaller cost
SMALL_TABLE = 8  # updates for each row, from which a copy of the table costs little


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
        in_turn = partial(_in_turn, how, x, indices, updates, out_of_range, along)
        if how not in ("add", "subtract") or not accumulating.may_drift(x, indices):
            return in_turn()

        terms, size = updates if how == "add" else -updates, x.shape[along]
        choose = partial(_unless_crowded, indices, updates, size, out_of_range)
        in_runs = partial(accumulating.add_in_runs, x, updates=terms, axis=along)
        is_known = type(x.size) is type(indices.size) is int
        is_small = is_known and SMALL_TABLE * size <= indices.size
        if is_small and x.ndim == 1 and indices.size >= LARGE_FROM:
            usual = in_turn()  # ahead of the branch, to run beside a mean's other scatter
            return choose(lambda: usual, in_runs)
        if is_zeros or is_small or not is_known:
            return choose(in_turn, in_runs)
        # JAX 0.10 copies an array on its way through a branch, unless it is zeros.
        parts = choose(
            lambda: accumulating.unparted(x, landing(indices, size, out_of_range), along),
            lambda targets: accumulating.parted(x, targets, terms, along),
        )
        return accumulating.add_parted(x, terms, parts, along)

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
    size, is_known = shape[0], type(zeros.size) is type(updates.size) is int
    is_table = is_known and axis == 0 and zeros.size > LARGE_TABLE * updates.size > 0
    if not (is_table and accumulating.may_drift(zeros, indices)):
        return combine(
            "add", zeros, indices, updates, out_of_range, axis, batch_dims, is_zeros=True
        )

    computable(updates.dtype)
    updates = jnp.broadcast_to(upcast(updates), indices.shape + shape[1:])

    def merged(targets: Array) -> Array:
        """Put each row's total in place of its last update, and zeros in place of the others."""
        order = lax.iota(np.int32, targets.size).reshape(targets.shape)
        last = combine("max", jnp.zeros(size, np.int32), targets, order, "zero")
        slots = jnp.where(targets < 0, -1, take(last, targets, "clip"))
        empty = jnp.zeros_like(updates, shape=(targets.size, *shape[1:]))
        return accumulating.add_in_runs(empty, slots, updates, 0).reshape(updates.shape)

    # Outside the branch, XLA adds these few rows into the table's other gradients in place.
    terms = _unless_crowded(indices, updates, size, out_of_range, lambda: updates, merged)
    return _in_turn("add", upcast(zeros), indices, terms, out_of_range, 0)


def _in_turn(
    how: str, x: Array, indices: Array, updates: Array, out_of_range: str, axis: int
) -> Array:
    mode = "drop" if out_of_range == "zero" else "clip"
    return getattr(_rows(x, indices, axis), how)(updates, mode=mode, wrap_negative_indices=False)


def _unless_crowded(
    indices: Array,
    updates: Array,
    size: Any,
    out_of_range: str,
    quick: Callable[[], Any],
    always: Callable[[Array], Any],
) -> Any:
    """Call `always` on the rows that the indices land at, or `quick` if none comes up often."""

    def carefully() -> Any:
        return always(landing(indices, size, out_of_range))

    def are_spread() -> Array:
        sampled = landing(accumulating.sample(indices), size, out_of_range)
        return accumulating.are_spread(sampled, size)

    if type(indices.size) is not int or type(size) is not int:
        return carefully()
    return with_fast_path(updates, are_spread, quick, carefully)


def last_writes(indices: Array, size: Any, out_of_range: str) -> Array:
    """Return the indices, with -1 for each that a later one overwrites or that is dropped."""
    indices = landing(indices, size, out_of_range)
    order = jnp.arange(1, indices.size + 1, dtype=np.int32).reshape(indices.shape)
    last = combine("max", jnp.zeros(size, np.int32), indices, order, "zero")
    return jnp.where(take(last, indices, "zero") == order, indices, -1)


def take_along(x: Array, sources: Array, axis: int) -> Array:
    """Rearrange `x` along `axis`. `sources` broadcasts against the leading axes of `x`."""
    lead = x.shape[: sources.ndim]
    if sources.size == sources.shape[axis]:
        return take(x, sources.ravel(), "clip", axis)
    sources = positions(sources, x.shape[axis]).clip(0, x.shape[axis] - 1)
    if not on_one_device(x) or type(x.size) is not int or math.prod(lead) >= 2**31:
        sources = jnp.expand_dims(sources, range(sources.ndim, x.ndim))
        return jnp.take_along_axis(x, sources, axis, mode="promise_in_bounds")
    # One gather of whole rows is far quicker, but would move data between the shards of a batch.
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


def places_among(table: Array, x: Array, side: str = "left") -> Array:
    """Search a sorted vector. A loop is quicker on a CPU, but elsewhere waits for the host."""

    def by(method: str) -> Callable[[], Array]:
        return lambda: jnp.searchsorted(table, x, side, method=method)

    if type(table.size) is not int:  # JAX's search needs to know the length
        found = jnp.zeros(x.shape, np.int32)
        for bit in reversed(range(31)):
            seen = take(table, found + (2**bit - 1), "clip")
            is_before = (
                ((seen < x) | (x != x)) & (seen == seen)
                if side == "left"
                else (seen <= x) | (x != x)
            )
            found += jnp.where(is_before & (found <= jnp.asarray(table.size) - 2**bit), 2**bit, 0)
        return found
    return by_platform(x, one_cpu=by("scan"), default=by("scan_unrolled"))
