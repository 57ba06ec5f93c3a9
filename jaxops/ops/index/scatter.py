"""Writing updates into the rows of an array. Every op returns a new array."""

import functools
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.checks import Requirement, all_of
from jaxops.core.decorator import op
from jaxops.core.errors import describe
from jaxops.core.implementation import Thresholds
from jaxops.core.op import Op
from jaxops.core.precision import upcast
from jaxops.core.types import ArrayLike, Shape
from jaxops.ops.common import extremes, rows
from jaxops.ops.common.bounds import OutOfRange, in_range
from jaxops.ops.common.fusion import with_materialized
from jaxops.ops.common.promotion import broadcasts, cast_to, representable
from jaxops.ops.index.gather import copies


@op(
    family="index",
    indices="indices",
    linear="x updates",
    nd4j="scatter_add",
    tensorflow="ScatterAdd",
)
def scatter_add(
    x: ArrayLike, indices: ArrayLike, updates: ArrayLike, *, out_of_range: OutOfRange = "error"
) -> Array:
    """Add `updates[i]` to the row `x[indices[i]]`.

    The updates of a repeated index add up, in float32 for half types.

    Args:
        x: `[rows, ...]`, the array to write into. It is not changed.
        indices: Integers of any shape, each a row of `x`.
        updates: An array that broadcasts to the shape of `x[indices]`. It is cast to the dtype of
            `x`.
        out_of_range: What an index that is negative or too large does. `"error"` refuses it,
            `"zero"` drops its update, and `"clip"` writes to the nearest row.

    Returns:
        A new array in the shape and dtype of `x`.

    Gradient:
        `x` gets the cotangent, and each update gets that of its row.

    Raises:
        ValueError: If an index is out of range, the shapes do not match, or the dtype of `x` cannot
            hold an integer update. Under `jit`, a bad traced value makes a float result NaN
            instead.
        TypeError: If `indices` does not hold integers, or floats would be written into integers.

    Examples:
        >>> jo.scatter_add([0, 0, 0], [1, 1], [5, 6])
        Array([ 0, 11,  0], dtype=int32)
    """
    return scatter("add", x, indices, updates, out_of_range)


@scatter_add.backward
def _scatter_add_backward(g: Array, indices: Array, out_of_range: str) -> tuple[Array, Array]:
    g = upcast(g)  # transposed for forward mode, these reads are a sum
    return g, copies(g, indices, out_of_range)


@op(
    family="index",
    exported=False,
    indices="indices",
    linear="x updates",
    nd4j="scatter_sub",
    tensorflow="ScatterSub",
)
def scatter_sub(
    x: ArrayLike, indices: ArrayLike, updates: ArrayLike, *, out_of_range: OutOfRange = "error"
) -> Array:
    """Subtract `updates[i]` from the row `x[indices[i]]`.

    Args:
        x: `[rows, ...]`, the array to write into. It is not changed.
        indices: Integers of any shape, each a row of `x`.
        updates: An array that broadcasts to the shape of `x[indices]`. It is cast to the dtype of
            `x`.
        out_of_range: What an index that is negative or too large does. `"error"` refuses it,
            `"zero"` drops its update, and `"clip"` writes to the nearest row.

    Returns:
        A new array in the shape and dtype of `x`.

    Gradient:
        `x` gets the cotangent, and each update gets minus that of its row.

    Raises:
        ValueError: If an index is out of range, the shapes do not match, or the dtype of `x` cannot
            hold an integer update. Under `jit`, a bad traced value makes a float result NaN
            instead.
        TypeError: If `indices` does not hold integers, or floats would be written into integers.

    Examples:
        >>> jo.get_op("scatter_sub")([0, 0, 0], [1, 1], [5, 6])
        Array([  0, -11,   0], dtype=int32)
    """
    return scatter("subtract", x, indices, updates, out_of_range)


@scatter_sub.backward
def _scatter_sub_backward(g: Array, indices: Array, out_of_range: str) -> tuple[Array, Array]:
    dx, dupdates = _scatter_add_backward(g, indices, out_of_range)
    return dx, -dupdates


@op(family="index", indices="indices", nd4j="scatter_max", tensorflow="ScatterMax")
def scatter_max(
    x: ArrayLike, indices: ArrayLike, updates: ArrayLike, *, out_of_range: OutOfRange = "error"
) -> Array:
    """Raise the row `x[indices[i]]` to at least `updates[i]`. A NaN on either side wins.

    Args:
        x: `[rows, ...]`, the array to write into. It is not changed.
        indices: Integers of any shape, each a row of `x`.
        updates: An array that broadcasts to the shape of `x[indices]`. It is cast to the dtype of
            `x`.
        out_of_range: What an index that is negative or too large does. `"error"` refuses it,
            `"zero"` drops its update, and `"clip"` writes to the nearest row.

    Returns:
        A new array in the shape and dtype of `x`.

    Gradient:
        The cotangent goes to the largest value. Values that tie share it equally.

    Raises:
        ValueError: If an index is out of range, the shapes do not match, or the dtype of `x` cannot
            hold an integer update. Under `jit`, a bad traced value makes a float result NaN
            instead.
        TypeError: If `indices` does not hold integers, or floats would be written into integers.

    Examples:
        >>> jo.scatter_max([3, 3, 3], [1, 1, 2], [5, 6, 0])
        Array([3, 6, 3], dtype=int32)
    """
    return scatter("max", x, indices, updates, out_of_range)


@op(family="index", indices="indices", nd4j="scatter_min", tensorflow="ScatterMin")
def scatter_min(
    x: ArrayLike, indices: ArrayLike, updates: ArrayLike, *, out_of_range: OutOfRange = "error"
) -> Array:
    """Lower the row `x[indices[i]]` to at most `updates[i]`. A NaN on either side wins.

    Args:
        x: `[rows, ...]`, the array to write into. It is not changed.
        indices: Integers of any shape, each a row of `x`.
        updates: An array that broadcasts to the shape of `x[indices]`. It is cast to the dtype of
            `x`.
        out_of_range: What an index that is negative or too large does. `"error"` refuses it,
            `"zero"` drops its update, and `"clip"` writes to the nearest row.

    Returns:
        A new array in the shape and dtype of `x`.

    Gradient:
        The cotangent goes to the smallest value. Values that tie share it equally.

    Raises:
        ValueError: If an index is out of range, the shapes do not match, or the dtype of `x` cannot
            hold an integer update. Under `jit`, a bad traced value makes a float result NaN
            instead.
        TypeError: If `indices` does not hold integers, or floats would be written into integers.

    Examples:
        >>> jo.scatter_min([3, 3, 3], [1, 1, 2], [5, 6, 0])
        Array([3, 3, 0], dtype=int32)
    """
    return scatter("min", x, indices, updates, out_of_range)


def _winners(how: str, x: Array, indices: Array, updates: Array, out_of_range: str) -> Any:
    def compare(x: Array, updates: Array) -> tuple[Array, Array]:
        out = scatter(how, x, indices, updates, out_of_range)
        reached = rows.take(out, indices, out_of_range)
        return extremes.attains(x, out), extremes.attains(updates, reached)

    return with_materialized(compare, *lax.stop_gradient((x, spread(x, indices, updates))))


scatter_max.saves(winners=functools.partial(_winners, "max"))

scatter_min.saves(winners=functools.partial(_winners, "min"))


@scatter_max.backward
@scatter_min.backward
def _share_among_winners(
    g: Array, indices: Array, winners: tuple[Array, Array], out_of_range: str
) -> tuple[Array, Array]:
    (stays, wins), g = winners, upcast(g)
    share = g / rows.combine("add", stays.astype(g.dtype), indices, wins, out_of_range)
    return jnp.where(stays, share, 0), jnp.where(wins, copies(share, indices, out_of_range), 0)


@op(
    family="index",
    indices="indices",
    linear="x updates",
    nd4j="scatter_upd",
    tensorflow="ScatterUpdate",
)
def scatter_update(
    x: ArrayLike, indices: ArrayLike, updates: ArrayLike, *, out_of_range: OutOfRange = "error"
) -> Array:
    """Replace the row `x[indices[i]]` with `updates[i]`.

    If an index repeats, its last update wins, on every device.

    Args:
        x: `[rows, ...]`, the array to write into. It is not changed.
        indices: Integers of any shape, each a row of `x`.
        updates: An array that broadcasts to the shape of `x[indices]`. It is cast to the dtype of
            `x`.
        out_of_range: What an index that is negative or too large does. `"error"` refuses it,
            `"zero"` drops its update, and `"clip"` writes to the nearest row.

    Returns:
        A new array in the shape and dtype of `x`.

    Gradient:
        A row's cotangent goes to the update that won it, or to `x` if it was not written.

    Raises:
        ValueError: If an index is out of range, the shapes do not match, or the dtype of `x` cannot
            hold an integer update. Under `jit`, a bad traced value makes a float result NaN
            instead.
        TypeError: If `indices` does not hold integers, or floats would be written into integers.

    Examples:
        >>> jo.scatter_update([0, 0, 0], [1, 1], [5, 6])
        Array([0, 6, 0], dtype=int32)
    """
    return scatter("set", x, indices, updates, out_of_range)


@scatter_update.backward
def _scatter_update_backward(g: Array, indices: Array, out_of_range: str) -> tuple[Array, Array]:
    return split_at_writes(g, indices, out_of_range)


_EXTREMES = Thresholds("0.10.2", "0.12.2", fewest_updates=2**15, most_rows_for_each=4, narrowest=1)


@scatter_max.beats_jax(_EXTREMES)
@scatter_min.beats_jax(_EXTREMES)
@scatter_update.beats_jax(
    Thresholds("0.10.2", "0.12.2", fewest_updates=2**15, most_rows_for_each=4, narrowest=32)
)
def _writes_many_rows(
    x: Array, updates: Array, fewest_updates: int, most_rows_for_each: int, narrowest: int
) -> bool:
    """Autodiff spends most of its time on finding which write counted."""
    is_wide = x.size >= narrowest * len(x)
    return is_wide and updates.size >= max(fewest_updates, x.size // most_rows_for_each)


def writes_fit(x: Array, indices: Array, updates: Array, out_of_range: str) -> Requirement | None:
    if not np.ndim(x):
        raise ValueError("x must have rows, got a scalar")
    exist = in_range("indices", indices, x.shape[0], out_of_range)
    return all_of(exist, representable("updates", updates, x))


def every_row(shape: Shape, dtype: np.dtype[Any]) -> tuple[np.ndarray, ...]:
    return np.ones(shape, dtype), np.arange(shape[0], dtype=np.int32), np.full(shape, 2, dtype)


_scatter: Op[..., Array]

for _scatter in scatter_add, scatter_sub, scatter_max, scatter_min, scatter_update:
    _scatter.requires(writes_fit)
    _scatter.examples(every_row)


def scatter(how: str, x: Array, indices: Array, updates: Array, out_of_range: str) -> Array:
    updates = spread(x, indices, updates)
    if how == "set":
        indices, out_of_range = rows.last_writes(indices, x.shape[0], out_of_range), "zero"
    return rows.combine(how, x, indices, updates, out_of_range).astype(x.dtype)


def split_at_writes(g: Array, indices: Array, out_of_range: str) -> tuple[Array, Array]:
    """Part the gradient of an overwritten array between the rows that stay and the updates."""
    winners = rows.last_writes(indices, g.shape[0], out_of_range)
    written = rows.combine("set", jnp.zeros(g.shape[0], bool), winners, jnp.array(True), "zero")
    return jnp.where(per_row(written, g), 0, g), rows.take(g, winners, "zero")


def spread(x: Array, indices: Array, updates: Array) -> Array:
    """Return the updates in the shape of `x[indices]` and the dtype of `x`."""
    shape = indices.shape + x.shape[1:]
    if not broadcasts(updates.shape, shape):
        raise ValueError(
            f"updates is {describe(updates)}, but the rows named have shape {list(shape)}"
        )
    return jnp.broadcast_to(cast_to(x.dtype, "updates", updates), shape)


def per_row(flags: Array, x: Array) -> Array:
    return flags.reshape(flags.shape + (1,) * (x.ndim - 1))
