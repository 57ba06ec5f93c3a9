"""Arrays made from a shape, a pattern or a grid."""

from collections.abc import Sequence
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import DTypeLike

from jaxops.core.attributes import count, countable, integer, integers, option
from jaxops.core.checks import Requirement
from jaxops.core.decorator import op
from jaxops.core.errors import describe
from jaxops.core.precision import upcast
from jaxops.core.types import ArrayLike, Axis, Ints, Shape
from jaxops.ops.common.promotion import cast_to, representable


@op(
    family="create",
    arrays="value",
    linear="value",
    overflows=False,
    nd4j=("fill", "fill_as"),
    tensorflow="Fill",
    onnx="ConstantOfShape",
)
def full(shape: Ints, value: ArrayLike, *, dtype: DTypeLike | None = None) -> Array:
    """Return an array that is filled with `value`.

    Args:
        shape: The shape of the result.
        value: A number, or an array that broadcasts to `shape`.
        dtype: The dtype of the result; by default that of `value`.

    Returns:
        An array of that shape.

    Gradient:
        `value` gets the sum of the cotangent over its copies.

    Raises:
        ValueError: If a size is negative, `value` does not broadcast, or `dtype` cannot hold an
            integer `value`. Under `jit`, a bad traced value makes a float result NaN instead.
        TypeError: If `value` holds floats and `dtype` is an integer type.

    Examples:
        >>> jo.full((2,), 7)
        Array([7, 7], dtype=int32)
    """
    value = cast_to(value.dtype if dtype is None else dtype, "value", value)
    return jnp.broadcast_to(value, countable(*integers("shape", shape, least=0)))


@full.backward
def _full_backward(g: Array) -> Array:
    return g  # the core undoes broadcasting


@full.requires
def _value_fits(value: Array, dtype: Any) -> Requirement | None:
    return None if dtype is None else representable("value", value, dtype)


@op(
    family="create",
    exported=False,
    differentiable=(),
    linear="x",
    overflows=False,
    nd4j="zeros_as",
    tensorflow="ZerosLike",
)
def zeros_like(x: ArrayLike) -> Array:
    """Return zeros in the shape and dtype of `x`.

    Args:
        x: An array of any shape.

    Returns:
        An array like `x`.

    Gradient:
        None. The result is a constant.

    Raises:
        TypeError: If `x` is not an array of numbers.

    Examples:
        >>> jo.get_op("zeros_as")([5, 6])
        Array([0, 0], dtype=int32)
    """
    return jnp.zeros_like(x)


@op(
    family="create",
    exported=False,
    differentiable=(),
    overflows=False,
    nd4j="ones_as",
    tensorflow="OnesLike",
)
def ones_like(x: ArrayLike) -> Array:
    """Return ones in the shape and dtype of `x`.

    Args:
        x: An array of any shape.

    Returns:
        An array like `x`.

    Gradient:
        None. The result is a constant.

    Raises:
        TypeError: If `x` is not an array of numbers.

    Examples:
        >>> jo.get_op("ones_as")([5, 6])
        Array([1, 1], dtype=int32)
    """
    return jnp.ones_like(x)


@op(family="create", arrays=(), overflows=False, nd4j="eye")
def eye(
    rows: Axis, columns: Axis | None = None, *, batch_shape: Ints = (), dtype: DTypeLike = float
) -> Array:
    """Return an identity matrix, or one for each position in `batch_shape`.

    Args:
        rows: The number of rows.
        columns: The number of columns; by default as many as the rows.
        batch_shape: The shape of the leading axes.
        dtype: The dtype of the result.

    Returns:
        `[*batch_shape, rows, columns]`.

    Gradient:
        None. The result is a constant.

    Raises:
        ValueError: If a size is negative, or the result has more elements than JAX can index.
        TypeError: If a size is not a static integer.

    Examples:
        >>> jo.eye(2, 3)
        Array([[1., 0., 0.],
               [0., 1., 0.]], dtype=float32)
    """
    i, j = _coordinates(rows, columns, integers("batch_shape", batch_shape, least=0))
    return (i == j).astype(dtype)


@op(family="create", arrays=(), overflows=False, nd4j="tri")
def tri(rows: Axis, columns: Axis | None = None, k: Axis = 0, *, dtype: DTypeLike = float) -> Array:
    """Return a matrix with ones on and below its `k`-th diagonal.

    Args:
        rows: The number of rows.
        columns: The number of columns; by default as many as the rows.
        k: The last diagonal that holds ones. 0 is the main one, and positive numbers lie above it.
        dtype: The dtype of the result.

    Returns:
        `[rows, columns]`, with zeros above that diagonal.

    Gradient:
        None. The result is a constant.

    Raises:
        ValueError: If a size is negative, or the result has more elements than JAX can index.
        TypeError: If a size is not a static integer.

    Examples:
        >>> jo.tri(2, 3, 1)
        Array([[1., 1., 0.],
               [1., 1., 1.]], dtype=float32)
    """
    i, j = _coordinates(rows, columns, ())
    return (j - i <= min(max(integer("k", k), -(2**31)), 2**31 - 1)).astype(dtype)


def _coordinates(rows: Any, columns: Any, batch_shape: Shape) -> tuple[Array, Array]:
    columns = rows if columns is None else columns
    shape = countable(*batch_shape, count("rows", rows), count("columns", columns))
    i, j = (lax.broadcasted_iota(np.int32, shape, len(batch_shape) + axis) for axis in (0, 1))
    return i, j


@op(family="create", lists="vectors", linear="vectors", overflows=False, nd4j="meshgrid")
def meshgrid(vectors: Sequence[ArrayLike], *, indexing: Literal["xy", "ij"] = "xy") -> list[Array]:
    """Return a coordinate array for each vector in a list.

    Args:
        vectors: A list of vectors, of lengths `n0`, `n1` and so on.
        indexing: `"ij"` keeps the vectors' order for the axes, and `"xy"` swaps the first two.

    Returns:
        A list of arrays. Each is `[n0, n1, ...]` for `"ij"`, or `[n1, n0, ...]` for `"xy"`.

    Gradient:
        Each vector gets its array's cotangent, summed over the other axes.

    Raises:
        ValueError: If an entry is not a vector, or `indexing` is unknown.
        TypeError: If `vectors` is not a list of arrays.

    Examples:
        >>> jo.meshgrid([[1, 2, 3], [4, 5]])[1]
        Array([[4, 4, 4],
               [5, 5, 5]], dtype=int32)
    """
    if any(vector.ndim != 1 for vector in vectors):
        raise ValueError(f"takes a list of vectors, got {', '.join(map(describe, vectors))}")
    axes = _grid_axes(len(vectors), option("indexing", indexing, "xy", "ij"))
    shape = countable(*(vectors[axis].size for axis in axes))
    return [lax.broadcast_in_dim(v, shape, [axis]) for v, axis in zip(vectors, axes, strict=True)]


@meshgrid.backward
def _meshgrid_backward(g: list[Array], indexing: str) -> list[Array | None]:
    axes = _grid_axes(len(g), indexing)
    return [
        None
        if grid.dtype == jax.float0
        else upcast(grid).sum([other for other in axes if other != axis])
        for grid, axis in zip(g, axes, strict=True)
    ]


def _grid_axes(rank: int, indexing: str) -> list[int]:
    return [1, 0, *range(2, rank)] if indexing == "xy" and rank > 1 else list(range(rank))
