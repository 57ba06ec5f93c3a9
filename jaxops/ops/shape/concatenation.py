"""Joining arrays, and taking them apart."""

import itertools
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxops.core.attributes import integers, number_of_results, one_axis
from jaxops.core.checks import Requirement
from jaxops.core.decorator import op
from jaxops.core.types import ArrayLike, Axis, Ints
from jaxops.ops.common.promotion import promotable


@op(
    family="shape",
    lists="arrays",
    linear="arrays",
    overflows=False,
    nd4j=("concat", "flatten"),
    tensorflow=("Concat", "ConcatV2", "ParallelConcat"),
    onnx="Concat",
)
def concatenate(arrays: Sequence[ArrayLike], axis: Axis = 0) -> Array:
    """Join arrays along an axis that they have.

    Args:
        arrays: A list of arrays, whose shapes differ only along `axis`.
        axis: The axis to join along.

    Returns:
        One array, in the dtype that they promote to.

    Gradient:
        Each array gets its own part of the cotangent.

    Raises:
        ValueError: If the list is empty, `axis` is out of range, or an integer does not fit the
            promoted dtype.
        TypeError: If the shapes do not match, as in `jnp`.

    Examples:
        >>> jo.concatenate([[1, 2], [3]])
        Array([1, 2, 3], dtype=int32)
    """
    return jnp.concatenate(arrays, one_axis(axis, arrays[0].ndim))


@concatenate.backward
def _concatenate_backward(g: Array, arrays: list[Array], axis: int) -> list[Array]:
    return list(lax.split(g, [x.shape[axis] for x in arrays], one_axis(axis, g.ndim)))


@op(
    family="shape",
    arrays="x",
    linear="x",
    overflows=False,
    nd4j=("split", "split_v"),
    tensorflow=("Split", "SplitV"),
    onnx="Split",
)
def split(x: ArrayLike, indices_or_sections: Ints, axis: Axis = 0) -> list[Array]:
    """Cut `x` into parts along an axis.

    Args:
        x: An array with at least one axis.
        indices_or_sections: A number of equal parts, or a list of rising positions to cut at.
        axis: The axis to cut.

    Returns:
        A list of arrays.

    Gradient:
        The parts' cotangents, joined again.

    Raises:
        ValueError: If the number does not divide the axis, or the positions do not rise within it.

    Examples:
        >>> jo.split([1, 2, 3], [1])
        [Array([1], dtype=int32), Array([2, 3], dtype=int32)]
    """
    axis = one_axis(axis, x.ndim)
    return list(lax.split(x, _part_sizes(indices_or_sections, x.shape[axis]), axis))


@split.backward
def _split_backward(g: list[Array], axis: int) -> Array:
    return jnp.concatenate(g, axis)


def _part_sizes(cuts: Any, length: int) -> list[int]:
    if type(cuts) is not tuple:
        parts = number_of_results("the number of parts", cuts)
        if length % parts:
            raise ValueError(f"an axis of length {length} does not divide into {parts} equal parts")
        return [length // parts] * parts
    edges = [0, *(cut + length if cut < 0 else cut for cut in integers("positions", cuts)), length]
    sizes = [right - left for left, right in itertools.pairwise(edges)]
    if any(type(size) is int and size < 0 for size in sizes):
        raise ValueError(f"positions must rise from 0 to {length}, got {list(cuts)}")
    return sizes


@op(
    family="shape",
    lists="arrays",
    linear="arrays",
    overflows=False,
    nd4j=("stack", "parallel_stack"),
    tensorflow="Pack",
)
def stack(arrays: Sequence[ArrayLike], axis: Axis = 0) -> Array:
    """Join arrays of one shape along a new axis.

    Args:
        arrays: A list of arrays of one shape.
        axis: The position of the new axis in the result.

    Returns:
        One array, with `len(arrays)` elements along that axis.

    Gradient:
        Each array gets its own slice of the cotangent.

    Raises:
        ValueError: If the list is empty, the shapes differ, or an integer does not fit the promoted
            dtype.

    Examples:
        >>> jo.stack([[1, 2], [3, 4]], 1)
        Array([[1, 3],
               [2, 4]], dtype=int32)
    """
    return jnp.stack(arrays, one_axis(axis, arrays[0].ndim + 1))


@stack.backward
def _stack_backward(g: Array, axis: int) -> list[Array]:
    return list(jnp.unstack(g, axis=axis))


@concatenate.requires
@stack.requires
def _all_fit(arrays: list[Array]) -> Requirement | None:
    return promotable(arrays=arrays)


@op(family="shape", linear="x", overflows=False, nd4j="unstack", tensorflow="Unpack")
def unstack(x: ArrayLike, axis: Axis = 0) -> list[Array]:
    """Return the slices of `x` along `axis`.

    Args:
        x: An array with at least one axis.
        axis: The axis to take apart.

    Returns:
        A list of arrays, each in the shape of `x` less that axis.

    Gradient:
        The slices' cotangents, stacked again.

    Raises:
        ValueError: If `axis` is out of range.

    Examples:
        >>> jo.unstack([[1, 2], [3, 4]], 1)
        [Array([1, 3], dtype=int32), Array([2, 4], dtype=int32)]
    """
    axis = one_axis(axis, x.ndim)
    return list(jnp.unstack(x, axis=axis)) if x.shape[axis] else []


@unstack.backward
def _unstack_backward(g: list[Array], axis: int) -> Array:
    return jnp.stack(g, axis)
