"""Writing updates at index tuples, which lie along the last axis of `indices`."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.attributes import countable, integers
from jaxops.core.checks import Requirement, all_of
from jaxops.core.decorator import op
from jaxops.core.op import Op
from jaxops.core.precision import upcast
from jaxops.core.types import ArrayLike, Ints, Shape
from jaxops.ops.common import rows
from jaxops.ops.common.bounds import OutOfRange, in_range, tuple_sizes, tuples_exist
from jaxops.ops.common.promotion import representable
from jaxops.ops.index.gather import copies
from jaxops.ops.index.scatter import scatter, split_at_writes


@op(
    family="index",
    arrays=("indices", "updates"),
    indices="indices",
    linear="updates",
    nd4j="scatter_nd",
    tensorflow="ScatterNd",
)
def scatter_nd(
    indices: ArrayLike, updates: ArrayLike, shape: Ints, *, out_of_range: OutOfRange = "error"
) -> Array:
    """Add updates into an array of zeros, at index tuples. It is the transpose of `gather_nd`.

    Args:
        indices: `[..., k]` integers. Each tuple names a slice by its first `k` axes.
        updates: An array that broadcasts to the shape of those slices, as `gather_nd` would give
            them.
        shape: The shape of the result.
        out_of_range: What an index that is negative or too large does. `"error"` refuses it,
            `"zero"` drops its update, and `"clip"` writes to the nearest row.

    Returns:
        An array of that shape, in the dtype of `updates`. The updates of a repeated tuple add up.

    Gradient:
        Each update gets the cotangent of its slice.

    Raises:
        ValueError: If an index is out of range, or the shapes do not match. Under `jit`, a bad
            traced value makes a float result NaN instead.
        TypeError: If `indices` does not hold integers.

    Examples:
        >>> jo.scatter_nd([[0, 1], [1, 0]], [5, 6], (2, 2))
        Array([[0, 5],
               [6, 0]], dtype=int32)
    """
    zeros = jnp.zeros(countable(*integers("shape", shape)), updates.dtype)
    return _scatter_at_tuples(
        "max" if zeros.dtype == bool else "add", zeros, indices, updates, out_of_range
    )


@scatter_nd.backward
def _scatter_nd_backward(g: Array, indices: Array, out_of_range: str) -> Array:
    return copies(*rows.as_table(upcast(g), indices, out_of_range), out_of_range)


@scatter_nd.requires
def _tuples_fit_the_shape(indices: Array, shape: Any, out_of_range: str) -> Requirement | None:
    sizes = tuple_sizes(integers("shape", shape, least=0), indices)
    return in_range("indices", indices, sizes, out_of_range)


@scatter_nd.examples
def _onto_the_origin(shape: Shape, dtype: np.dtype[Any]) -> tuple[np.ndarray, np.ndarray]:
    return np.zeros(shape, np.int32), np.ones((), dtype)


@op(
    family="index",
    indices="indices",
    linear="x updates",
    nd4j="scatter_nd_add",
    tensorflow="ScatterNdAdd",
)
def scatter_nd_add(
    x: ArrayLike, indices: ArrayLike, updates: ArrayLike, *, out_of_range: OutOfRange = "error"
) -> Array:
    """Add updates to the slices of `x` that index tuples name. Repeats add up.

    Args:
        x: The array to write into, with at least `k` axes. It is not changed.
        indices: `[..., k]` integers. Each tuple names a slice by its first `k` axes.
        updates: An array that broadcasts to the shape of those slices, as `gather_nd` would give
            them.
        out_of_range: What an index that is negative or too large does. `"error"` refuses it,
            `"zero"` drops its update, and `"clip"` writes to the nearest row.

    Returns:
        A new array in the shape and dtype of `x`.

    Gradient:
        `x` gets the cotangent, and each update gets that of its slice.

    Raises:
        ValueError: If an index is out of range, the shapes do not match, or the dtype of `x` cannot
            hold an integer update. Under `jit`, a bad traced value makes a float result NaN
            instead.
        TypeError: If `indices` does not hold integers, or floats would be written into integers.

    Examples:
        >>> jo.scatter_nd_add([[1, 1], [1, 1]], [[0, 1]], [5])
        Array([[1, 6],
               [1, 1]], dtype=int32)
    """
    return _scatter_at_tuples("add", x, indices, updates, out_of_range)


@scatter_nd_add.backward
def _scatter_nd_add_backward(g: Array, indices: Array, out_of_range: str) -> tuple[Array, Array]:
    g = upcast(g)
    return g, _scatter_nd_backward(g, indices, out_of_range)


@op(
    family="index",
    exported=False,
    indices="indices",
    linear="x updates",
    nd4j="scatter_nd_sub",
    tensorflow="ScatterNdSub",
)
def scatter_nd_sub(
    x: ArrayLike, indices: ArrayLike, updates: ArrayLike, *, out_of_range: OutOfRange = "error"
) -> Array:
    """Subtract updates from the slices of `x` that index tuples name.

    Args:
        x: The array to write into, with at least `k` axes. It is not changed.
        indices: `[..., k]` integers. Each tuple names a slice by its first `k` axes.
        updates: An array that broadcasts to the shape of those slices, as `gather_nd` would give
            them.
        out_of_range: What an index that is negative or too large does. `"error"` refuses it,
            `"zero"` drops its update, and `"clip"` writes to the nearest row.

    Returns:
        A new array in the shape and dtype of `x`.

    Gradient:
        `x` gets the cotangent, and each update gets minus that of its slice.

    Raises:
        ValueError: If an index is out of range, the shapes do not match, or the dtype of `x` cannot
            hold an integer update. Under `jit`, a bad traced value makes a float result NaN
            instead.
        TypeError: If `indices` does not hold integers, or floats would be written into integers.

    Examples:
        >>> jo.get_op("scatter_nd_sub")([[1, 1], [1, 1]], [[0, 1]], [5])
        Array([[ 1, -4],
               [ 1,  1]], dtype=int32)
    """
    return _scatter_at_tuples("subtract", x, indices, updates, out_of_range)


@scatter_nd_sub.backward
def _scatter_nd_sub_backward(g: Array, indices: Array, out_of_range: str) -> tuple[Array, Array]:
    g = upcast(g)
    return g, -_scatter_nd_backward(g, indices, out_of_range)


@op(
    family="index",
    indices="indices",
    linear="x updates",
    nd4j="scatter_nd_update",
    tensorflow="ScatterNdUpdate",
)
def scatter_nd_update(
    x: ArrayLike, indices: ArrayLike, updates: ArrayLike, *, out_of_range: OutOfRange = "error"
) -> Array:
    """Replace the slices of `x` that index tuples name. Among repeats, the last wins.

    Args:
        x: The array to write into, with at least `k` axes. It is not changed.
        indices: `[..., k]` integers. Each tuple names a slice by its first `k` axes.
        updates: An array that broadcasts to the shape of those slices, as `gather_nd` would give
            them.
        out_of_range: What an index that is negative or too large does. `"error"` refuses it,
            `"zero"` drops its update, and `"clip"` writes to the nearest row.

    Returns:
        A new array in the shape and dtype of `x`.

    Gradient:
        A slice's cotangent goes to the update that won it, or to `x` if it was not written.

    Raises:
        ValueError: If an index is out of range, the shapes do not match, or the dtype of `x` cannot
            hold an integer update. Under `jit`, a bad traced value makes a float result NaN
            instead.
        TypeError: If `indices` does not hold integers, or floats would be written into integers.

    Examples:
        >>> jo.scatter_nd_update([[1, 1], [1, 1]], [[0, 1]], [5])
        Array([[1, 5],
               [1, 1]], dtype=int32)
    """
    return _scatter_at_tuples("set", x, indices, updates, out_of_range)


@scatter_nd_update.backward
def _scatter_nd_update_backward(g: Array, indices: Array, out_of_range: str) -> tuple[Array, Array]:
    dx, dupdates = split_at_writes(*rows.as_table(g, indices, out_of_range), out_of_range)
    return dx.reshape(g.shape), dupdates


def _writes_fit(x: Array, indices: Array, updates: Array, out_of_range: str) -> Requirement | None:
    return all_of(tuples_exist(x, indices, out_of_range), representable("updates", updates, x))


def _every_row(shape: Shape, dtype: np.dtype[Any]) -> tuple[np.ndarray, ...]:
    indices = np.arange(shape[0], dtype=np.int32)[:, None]
    return np.ones(shape, dtype), indices, np.full(shape, 2, dtype)


_scatter: Op[..., Array]
for _scatter in scatter_nd_add, scatter_nd_sub, scatter_nd_update:
    _scatter.requires(_writes_fit)
    _scatter.examples(_every_row)


def _scatter_at_tuples(
    how: str, x: Array, indices: Array, updates: Array, out_of_range: str
) -> Array:
    table, numbers = rows.as_table(x, indices, out_of_range)
    return scatter(how, table, numbers, updates, out_of_range).reshape(x.shape)
