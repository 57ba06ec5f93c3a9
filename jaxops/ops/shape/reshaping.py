"""Ops that change an array's shape and keep its values."""

import math
from typing import Any, Literal

import jax.numpy as jnp
from jax import Array, lax

from jaxops.core.attributes import distinct_axes, integers, option
from jaxops.core.decorator import op
from jaxops.core.types import ArrayLike, Axes, Ints


@op(
    family="shape",
    arrays="x",
    linear="x",
    overflows=False,
    nd4j=("reshape", "reshapeas", "flatten_2d"),
    tensorflow="Reshape",
    onnx=("Reshape", "Flatten"),
)
def reshape(x: ArrayLike, shape: Ints, *, order: Literal["C", "F"] = "C") -> Array:
    """Give `x` a new shape.

    Args:
        x: An array of any shape.
        shape: The new shape. One size may be -1, and is then inferred.
        order: `"C"` reads and writes the elements in row-major order, and `"F"` in column-major
            order.

    Returns:
        An array of that shape.

    Gradient:
        The cotangent, in the shape of `x`.

    Raises:
        ValueError: If a size is below -1, -1 stands beside a size of 0, or `order` is unknown.
        TypeError: If the number of elements would change, as in `jnp`.

    Examples:
        >>> jo.reshape([1, 2, 3, 4], (2, -1), order="F")
        Array([[1, 3],
               [2, 4]], dtype=int32)
    """
    sizes = integers("shape", shape, least=-1)
    if -1 in sizes and math.prod(sizes) == 0:
        raise ValueError(f"-1 cannot be inferred beside a size of 0, in {list(sizes)}")
    return jnp.reshape(x, sizes, option("order", order, "C", "F"))


@reshape.backward
def _reshape_backward(g: Array, x: Array, order: str) -> Array:
    return jnp.reshape(g, x.shape, order)


@op(
    family="shape",
    arrays="x",
    linear="x",
    overflows=False,
    nd4j="expand_dims",
    tensorflow="ExpandDims",
    onnx="Unsqueeze",
)
def expand_dims(x: ArrayLike, axis: Ints) -> Array:
    """Insert an axis of length 1 at each position in `axis`.

    Args:
        x: An array of any shape.
        axis: The position or positions of the new axes in the result.

    Returns:
        `x`, with those axes added.

    Gradient:
        The cotangent, in the shape of `x`.

    Raises:
        ValueError: If an axis is out of range or repeated.

    Examples:
        >>> jo.expand_dims([1, 2], -1).shape
        (2, 1)
    """
    return lax.expand_dims(x, distinct_axes(axis, x.ndim + len(integers("axis", axis))))


@op(
    family="shape",
    linear="x",
    overflows=False,
    nd4j="squeeze",
    tensorflow="Squeeze",
    onnx="Squeeze",
)
def squeeze(x: ArrayLike, axis: Axes = None) -> Array:
    """Remove axes of length 1.

    Args:
        x: An array of any shape.
        axis: The axis or axes to remove; by default, all that have length 1.

    Returns:
        `x`, less those axes.

    Gradient:
        The cotangent, in the shape of `x`.

    Raises:
        ValueError: If an axis is out of range, repeated, or not of length 1.

    Examples:
        >>> jo.squeeze([[1, 2]]).shape
        (2,)
    """
    return jnp.squeeze(x, None if axis is None else distinct_axes(axis, x.ndim))


@expand_dims.backward
@squeeze.backward
def _restore_shape(g: Array, x: Array) -> Array:
    return g.reshape(x.shape)


@op(
    family="shape",
    arrays="x",
    linear="x",
    overflows=False,
    nd4j="broadcast_to",
    tensorflow="BroadcastTo",
    onnx="Expand",
)
def broadcast_to(x: ArrayLike, shape: Ints) -> Array:
    """Broadcast `x` to a shape.

    Args:
        x: An array of any shape.
        shape: The shape of the result.

    Returns:
        An array of that shape.

    Gradient:
        The sum of the cotangent over the copies.

    Raises:
        ValueError: If `x` does not broadcast to it.

    Examples:
        >>> jo.broadcast_to([1, 2], (2, 2))
        Array([[1, 2],
               [1, 2]], dtype=int32)
    """
    return jnp.broadcast_to(x, integers("shape", shape, least=0))


@broadcast_to.backward
def _broadcast_to_backward(g: Array) -> Any:
    return g  # the core undoes broadcasting
