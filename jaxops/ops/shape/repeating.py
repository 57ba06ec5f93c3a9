"""Ops that repeat an array or its elements."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.attributes import integers, one_axis
from jaxops.core.decorator import op
from jaxops.core.types import ArrayLike, Axis, Ints
from jaxops.ops.common import rows
from jaxops.ops.common.sums import sum_copies


@op(
    family="shape",
    arrays="x",
    linear="x",
    overflows=False,
    nd4j=("tile", "tile_to_shape"),
    tensorflow="Tile",
    onnx="Tile",
)
def tile(x: ArrayLike, reps: Ints) -> Array:
    """Lay copies of `x` side by side.

    Args:
        x: An array of any shape.
        reps: The number of copies along each axis. As in NumPy, the counts line up with the last
            axes.

    Returns:
        An array whose shape is that of `x` times the counts.

    Gradient:
        The sum of the cotangent over the copies.

    Raises:
        ValueError: If a count is negative.

    Examples:
        >>> jo.tile([1, 2], 2)
        Array([1, 2, 1, 2], dtype=int32)
    """
    return jnp.tile(x, integers("reps", reps, least=0))


@tile.backward
def _tile_backward(g: Array, x: Array, reps: Any) -> Array:
    counts = (1,) * g.ndim + integers("reps", reps)
    sizes = (1,) * g.ndim + x.shape
    by_copy = g.reshape([n for i in range(-g.ndim, 0) for n in (counts[i], sizes[i])])
    return sum_copies(by_copy, range(0, by_copy.ndim, 2)).reshape(x.shape)


@op(family="shape", arrays="x", linear="x", overflows=False, nd4j="repeat", onnx="Repeat")
def repeat(x: ArrayLike, repeats: Ints, axis: Axis) -> Array:
    """Repeat each element along an axis.

    Args:
        x: An array with at least one axis.
        repeats: One static count, or one for each element along `axis`.
        axis: The axis to lengthen.

    Returns:
        `x`, with as many elements along that axis as the counts add up to.

    Gradient:
        Each element gets the sum of the cotangent over its copies.

    Raises:
        ValueError: If a count is negative, their number does not match, or `axis` is out of range.

    Examples:
        >>> jo.repeat([1, 2], [3, 1], 0)
        Array([1, 1, 1, 2], dtype=int32)
    """
    axis, counts = one_axis(axis, x.ndim), integers("repeats", repeats, least=0)
    if len(counts) == 1:
        return jnp.repeat(x, counts[0], axis)
    if len(counts) != x.shape[axis]:
        raise ValueError(
            f"repeats has {len(counts)} counts, but the axis has {x.shape[axis]} elements"
        )
    return rows.take(x, _sources(counts), "clip", axis)


@repeat.backward
def _repeat_backward(g: Array, x: Array, repeats: Any, axis: int) -> Array:
    axis, counts = one_axis(axis, x.ndim), integers("repeats", repeats)
    if len(counts) == 1:
        by_copy = g.reshape(x.shape[: axis + 1] + counts + x.shape[axis + 1 :])
        return sum_copies(by_copy, [axis + 1])
    return rows.total(g, _sources(counts), x.shape, "clip", axis)


def _sources(counts: tuple[int, ...]) -> Array:
    return jnp.asarray(np.arange(len(counts), dtype=np.int32).repeat(counts))
