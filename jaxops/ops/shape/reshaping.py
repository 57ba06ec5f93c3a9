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
    """Give `x` a new shape, in which one size may be -1 to be inferred.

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
    """Remove the named axes, which must have length 1, or by default all such axes.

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
    """Broadcast `x` to `shape`. The gradient is summed over the copies.

    >>> jo.broadcast_to([1, 2], (2, 2))
    Array([[1, 2],
           [1, 2]], dtype=int32)
    """
    return jnp.broadcast_to(x, integers("shape", shape, least=0))


@broadcast_to.backward
def _broadcast_to_backward(g: Array) -> Any:
    return g  # the core undoes broadcasting
