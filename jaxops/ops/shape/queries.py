"""Questions about an array's shape, answered at trace time."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.attributes import axis_set, integers, one_axis
from jaxops.core.decorator import op
from jaxops.core.types import ArrayLike, Axes, Axis, Ints
from jaxops.core.values import without_wrapping


@op(family="shape", arrays="x", staged_by="as_array", overflows=False, nd4j="size_at")
def size_at(x: ArrayLike, axis: Axis, *, as_array: bool = False) -> Any:
    """Return the length of `x` along `axis`.

    Args:
        x: An array of any shape.
        axis: The axis to measure. A negative one counts from the end.
        as_array: Whether to return a JAX integer, which is part of the compiled program.

    Returns:
        A NumPy int64, which is known while tracing and so can be a shape inside `jit`. A symbolic
        size from `jax.export` is returned as it is.

    Gradient:
        Zeros like `x`.

    Raises:
        ValueError: If `axis` is out of range.
        TypeError: If `axis` is not a static integer.

    Examples:
        >>> jax.jit(lambda x: jnp.arange(jo.size_at(x, -1)))(jnp.zeros((2, 3)))
        Array([0, 1, 2], dtype=int32)
    """
    shape = np.shape(x)
    return _answer(shape[one_axis(axis, len(shape))], as_array)


@size_at.backward
def _size_at_backward(g: Array, x: Array) -> Array:
    return jnp.zeros_like(x)


@op(
    family="shape",
    exported=False,
    differentiable=(),
    staged_by="as_array",
    overflows=False,
    nd4j=("shape_of", "shapes_of"),
    tensorflow=("Shape", "ShapeN"),
    onnx="Shape",
)
def shape_of(x: ArrayLike, *, as_array: bool = False) -> Any:
    """Return the shape of `x`.

    Args:
        x: An array of any shape.
        as_array: Whether to return a JAX array instead.

    Returns:
        A NumPy vector of int64, which is known while tracing.

    Gradient:
        None. The result is integers.

    Raises:
        TypeError: If `x` is not an array of numbers.

    Examples:
        >>> jo.get_op("shape_of")(jnp.zeros((2, 3)))
        array([2, 3])
    """
    return _answer(np.shape(x), as_array)


@op(
    family="shape",
    exported=False,
    differentiable=(),
    staged_by="as_array",
    overflows=False,
    nd4j="size",
    tensorflow="Size",
    onnx="Size",
)
def size(x: ArrayLike, *, as_array: bool = False) -> Any:
    """Return the number of elements in `x`.

    Args:
        x: An array of any shape.
        as_array: Whether to return a JAX array instead.

    Returns:
        A NumPy int64, which is known while tracing.

    Gradient:
        None. The result is integers.

    Raises:
        TypeError: If `x` is not an array of numbers.

    Examples:
        >>> jo.get_op("size")(jnp.zeros((2, 3)))
        np.int64(6)
    """
    return _answer(np.size(x), as_array)


@op(
    family="shape",
    exported=False,
    differentiable=(),
    staged_by="as_array",
    overflows=False,
    nd4j="rank",
    tensorflow="Rank",
)
def ndim(x: ArrayLike, *, as_array: bool = False) -> Any:
    """Return the number of axes of `x`.

    Args:
        x: An array of any shape.
        as_array: Whether to return a JAX array instead.

    Returns:
        A NumPy int64, which is known while tracing.

    Gradient:
        None. The result is integers.

    Raises:
        TypeError: If `x` is not an array of numbers.

    Examples:
        >>> jo.get_op("rank")(jnp.zeros((2, 3)))
        np.int64(2)
    """
    return _answer(np.ndim(x), as_array)


@op(
    family="shape",
    exported=False,
    arrays=(),
    staged_by="as_array",
    overflows=False,
    nd4j="broadcast_dynamic_shape",
    tensorflow="BroadcastArgs",
)
def broadcast_shapes(a: Ints, b: Ints, *, as_array: bool = False) -> Any:
    """Return the shape that two shapes broadcast to.

    Args:
        a: A shape.
        b: Another shape.
        as_array: Whether to return a JAX array instead.

    Returns:
        A NumPy vector of int64, which is known while tracing.

    Gradient:
        None. The result is integers.

    Raises:
        ValueError: If a size is negative, or the shapes do not broadcast.
        TypeError: If a size is not a static integer.

    Examples:
        >>> jo.get_op("broadcast_dynamic_shape")([2, 1], [3])
        array([2, 3])
    """
    shapes = integers("a", a, least=0), integers("b", b, least=0)
    return _answer(jnp.broadcast_shapes(*shapes), as_array)


@op(
    family="shape",
    exported=False,
    arrays=(),
    staged_by="as_array",
    overflows=False,
    nd4j="evaluate_reduction_shape",
)
def reduced_shape(
    shape: Ints, axis: Axes = None, *, keepdims: bool = False, as_array: bool = False
) -> Any:
    """Return the shape that a reduction leaves.

    Args:
        shape: The shape before it.
        axis: The axis or axes to reduce. `None` is all of them.
        keepdims: Whether to keep the reduced axes, with length 1.
        as_array: Whether to return a JAX array instead.

    Returns:
        A NumPy vector of int64, which is known while tracing.

    Gradient:
        None. The result is integers.

    Raises:
        ValueError: If a size is negative, or an axis is out of range.
        TypeError: If a size is not a static integer.

    Examples:
        >>> jo.get_op("evaluate_reduction_shape")([2, 3, 4], 1)
        array([2, 4])
    """
    sizes = integers("shape", shape, least=0)
    axes = axis_set(axis, len(sizes))
    left = [1 if i in axes else n for i, n in enumerate(sizes) if keepdims or i not in axes]
    return _answer(tuple(left), as_array)


def _answer(sizes: Any, as_array: bool) -> Any:
    """Return a size, or a tuple of them, as int64. Symbolic ones have no such form."""
    if not any(map(jax.export.is_symbolic_dim, integers("sizes", sizes))):
        sizes = np.array(sizes, np.int64)
        if not as_array:
            return sizes[()]
    return jnp.asarray(without_wrapping("the size", sizes), int) if as_array else sizes
