"""Picking elements, by index or by condition."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import DTypeLike

from jaxops.core.attributes import count, countable, one_axis
from jaxops.core.checks import Requirement, all_of
from jaxops.core.decorator import op
from jaxops.core.errors import describe
from jaxops.core.types import Arguments, ArrayLike, Axis, Shape, Spec
from jaxops.ops.common import accumulating, rows
from jaxops.ops.common.bounds import OutOfRange, in_range, tuples_exist
from jaxops.ops.common.promotion import both_fit, cast_to, representable


@op(
    family="index",
    indices="indices",
    linear="x",
    overflows=False,
    nd4j=("gather", "embedding_lookup"),
    tensorflow=("Gather", "GatherV2"),
    onnx="Gather",
)
def gather(
    x: ArrayLike,
    indices: ArrayLike,
    axis: Axis = 0,
    *,
    batch_dims: Axis = 0,
    out_of_range: OutOfRange = "error",
) -> Array:
    """Pick the slices of `x` at `indices` along `axis`.

    Args:
        x: An array with at least one axis.
        indices: Integers of any shape.
        axis: The axis of `x` to index. It must come after the batch axes.
        batch_dims: How many leading axes of `x` and `indices` are paired, as if by `vmap`.
        out_of_range: What an index that is negative or too large does. `"error"` refuses it,
            `"zero"` reads zeros, and `"clip"` reads the nearest slice.

    Returns:
        `[*x.shape[:axis], *indices.shape[batch_dims:], *x.shape[axis + 1:]]`.

    Gradient:
        Each cotangent goes back to the element that was read. Those of repeated indices add up.

    Raises:
        ValueError: If an index is out of range, or `axis` or `batch_dims` does not suit the shapes.
            Under `jit`, a bad traced value makes a float result NaN instead.
        TypeError: If `indices` does not hold integers.

    Examples:
        >>> jo.gather([1.0, 2.0, 3.0], [2, 3], out_of_range="zero")
        Array([3., 0.], dtype=float32)
    """
    return rows.take(x, indices, out_of_range, int(axis), int(batch_dims))


@gather.backward
def _gather_backward(
    g: Array, x: Array, indices: Array, axis: int, batch_dims: int, out_of_range: str
) -> Array:
    return rows.total(g, indices, x.shape, out_of_range, axis, batch_dims)


def copies(x: Array, indices: Array, out_of_range: str) -> Array:
    """Read rows in a rule. Forward mode makes a sum of that, and `gather`'s does not drift."""
    if not accumulating.may_drift(x, indices) or x.shape[0] == 0:
        return rows.take(x, indices, out_of_range)
    return gather(x, indices, out_of_range="zero" if out_of_range == "zero" else "clip")


@gather.prepare
def _pair_the_batches(x: Spec, indices: Spec, axis: int, batch_dims: int) -> Arguments:
    axis = one_axis(axis, x.ndim)
    if count("batch_dims", batch_dims) > axis:
        raise ValueError(f"axis is {axis}, but must come after the {batch_dims} batch axes")
    if x.shape[:batch_dims] != indices.shape[:batch_dims]:
        raise ValueError(
            f"x is {describe(x)} and indices {describe(indices)}, but their first {batch_dims}"
            " sizes must match"
        )
    return dict(axis=axis)


@gather.requires
def _indices_exist(x: Array, indices: Array, axis: int, out_of_range: str) -> Requirement | None:
    return in_range("indices", indices, x.shape[axis], out_of_range)


@op(
    family="index",
    indices="indices",
    linear="x",
    overflows=False,
    nd4j="gather_nd",
    tensorflow="GatherNd",
    onnx="GatherND",
)
def gather_nd(x: ArrayLike, indices: ArrayLike, *, out_of_range: OutOfRange = "error") -> Array:
    """Pick the slices of `x` named by the index tuples along the last axis of `indices`.

    Args:
        x: An array with at least `k` axes.
        indices: `[..., k]` integers. Each tuple indexes the first `k` axes of `x`.
        out_of_range: What an index that is negative or too large does. `"error"` refuses it,
            `"zero"` reads zeros, and `"clip"` reads the nearest slice.

    Returns:
        `[*indices.shape[:-1], *x.shape[k:]]`.

    Gradient:
        Each cotangent goes back to the element that was read. Those of repeated indices add up.

    Raises:
        ValueError: If an index is out of range, or the tuples are longer than the rank of `x`.
            Under `jit`, a bad traced value makes a float result NaN instead.
        TypeError: If `indices` does not hold integers.

    Examples:
        >>> jo.gather_nd([[1, 2], [3, 4]], [[0, 1], [1, 0]])
        Array([2, 3], dtype=int32)
    """
    return rows.take(*rows.as_table(x, indices, out_of_range), out_of_range)


@gather_nd.backward
def _gather_nd_backward(g: Array, x: Array, indices: Array, out_of_range: str) -> Array:
    table, numbers = rows.as_table(x, indices, out_of_range)
    return rows.total(g, numbers, table.shape, out_of_range).reshape(x.shape)


gather_nd.requires(tuples_exist)


@gather_nd.examples
def _first_element(shape: Shape, dtype: np.dtype[Any]) -> tuple[np.ndarray, np.ndarray]:
    return np.ones(shape, dtype), np.zeros((1, len(shape)), np.int32)


@op(
    family="index",
    differentiable=("x", "y"),
    linear="x y",
    overflows=False,
    nd4j="select",
    tensorflow=("Select", "SelectV2"),
)
def where(condition: ArrayLike, x: ArrayLike, y: ArrayLike) -> Array:
    """Take `x` where `condition` holds, and `y` elsewhere.

    Args:
        condition: Booleans.
        x: The values for the true places.
        y: The values for the false places. All three arrays broadcast.

    Returns:
        An array of the broadcast shape, in the dtype that `x` and `y` promote to.

    Gradient:
        The cotangent goes to the array that was taken, and the other gets 0.

    Raises:
        ValueError: If the shapes do not broadcast, or an integer does not fit the promoted dtype.
            Traced values are checked too.

    Examples:
        >>> jo.where([True, False], 1, [5, 6])
        Array([1, 6], dtype=int32)
    """
    return jnp.where(condition, x, y)


@where.backward
def _where_backward(g: Array, condition: Array) -> tuple[Array, Array]:
    return jnp.where(condition, g, 0), jnp.where(condition, 0, g)


where.requires(both_fit)


@op(
    family="index",
    arrays=("indices", "on", "off"),
    indices="indices",
    linear="on off",
    overflows=False,
    nd4j="onehot",
    tensorflow="OneHot",
    onnx="OneHot",
)
def one_hot(
    indices: ArrayLike,
    depth: Axis,
    *,
    axis: Axis = -1,
    on: ArrayLike = 1,
    off: ArrayLike = 0,
    dtype: DTypeLike = np.float32,
    out_of_range: OutOfRange = "error",
) -> Array:
    """Return `on` at each index and `off` elsewhere, along a new axis.

    Args:
        indices: Integers of any shape.
        depth: The length of the new axis, which is static.
        axis: The position of the new axis in the result.
        on: A scalar, for the place of each index.
        off: A scalar, for the other places.
        dtype: The dtype of the result.
        out_of_range: What an index that is negative or too large does. `"error"` refuses it,
            `"zero"` gives `off` throughout, and `"clip"` takes the nearest class.

    Returns:
        The shape of `indices`, with `depth` inserted at `axis`.

    Gradient:
        `on` and `off` each get the sum of the cotangent over their places.

    Raises:
        ValueError: If an index is out of range, or `on` or `off` is not a scalar that `dtype`
            holds. Under `jit`, a bad traced value makes a float result NaN instead.
        TypeError: If `indices` does not hold integers.

    Examples:
        >>> jo.one_hot([2, 0], 3)
        Array([[0., 0., 1.],
               [1., 0., 0.]], dtype=float32)
    """
    if on.ndim or off.ndim:
        raise ValueError(f"on and off must be scalars, got {describe(on)} and {describe(off)}")
    hot = _hot(indices, depth, axis, out_of_range)
    return jnp.where(hot, cast_to(dtype, "on", on), cast_to(dtype, "off", off))


@one_hot.backward
def _one_hot_backward(
    g: Array, indices: Array, depth: int, axis: int, out_of_range: str
) -> tuple[Array, Array]:
    return _where_backward(g, _hot(indices, depth, axis, out_of_range))


@one_hot.requires
def _classes_exist_and_values_fit(
    indices: Array, depth: int, on: Array, off: Array, dtype: Any, out_of_range: str
) -> Requirement | None:
    exist = in_range("indices", indices, count("depth", depth), out_of_range)
    return all_of(exist, representable("on", on, dtype), representable("off", off, dtype))


def _hot(indices: Array, depth: Any, axis: Any, out_of_range: str) -> Array:
    axis, indices = one_axis(axis, indices.ndim + 1), rows.positions(indices, depth)
    shape = countable(*indices.shape[:axis], depth, *indices.shape[axis:])
    if out_of_range == "clip":
        indices = indices.clip(0, depth - 1)
    return jnp.expand_dims(indices, axis) == lax.broadcasted_iota(indices.dtype, shape, axis)
