"""Clipping by value and by norm."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.checks import Requirement
from jaxops.core.decorator import op
from jaxops.core.errors import describe
from jaxops.core.precision import upcast
from jaxops.core.types import Arguments, ArrayLike, Axes, Shape, Spec
from jaxops.ops.common import extremes
from jaxops.ops.common.axes import list_the_axes
from jaxops.ops.common.bounds import not_negative
from jaxops.ops.common.floats import real_float, real_floats
from jaxops.ops.common.promotion import promotable
from jaxops.ops.common.vector_norms import Length, length, length_of_all


@op(
    family="math",
    arrays=("x", "min", "max"),
    overflows=False,
    nd4j="clipbyvalue",
    tensorflow="ClipByValue",
    onnx="Clip",
)
def clip(x: ArrayLike, min: ArrayLike | None = None, max: ArrayLike | None = None) -> Array:
    """Raise `x` to `min`, and then lower it to `max`.

    Args:
        x: An array of any shape.
        min: The lower bound, which broadcasts with `x`, or `None`.
        max: The upper bound, likewise.

    Returns:
        An array of the broadcast shape. A NaN in any of the three passes through.

    Gradient:
        The cotangent goes to whichever was taken. Where `x` equals a bound, the bound gets it.

    Raises:
        ValueError: If an integer does not fit the promoted dtype.
        TypeError: If an array is complex. Shapes that do not broadcast raise this or a
            `ValueError`, as in `jnp`.

    Examples:
        >>> jo.clip([-2, 0.5, 3], 0, 1)
        Array([0. , 0.5, 1. ], dtype=float32)
    """
    extremes.require_order(x, min, max)
    x = x if min is None else extremes.larger(min, x)
    return x if max is None else extremes.smaller(max, x)


@clip.backward
def _clip_backward(g: Array, x: Array, min: Any, max: Any) -> tuple[Array, Array, Array]:
    is_raised = False if min is None else x <= min
    is_lowered = False if max is None else clip(x, min) >= max
    return (
        jnp.where(jnp.logical_or(is_raised, is_lowered), 0, g),
        jnp.where(is_raised, jnp.where(is_lowered, 0, g), 0),
        jnp.where(is_lowered, g, 0),
    )


@clip.requires
def _bounds_fit(x: Array, min: Any, max: Any) -> Requirement | None:
    return promotable(x=x, min=min, max=max)


@op(family="math", upcast=True, nd4j="clipbynorm")
def clip_by_norm(x: ArrayLike, max_norm: ArrayLike, axis: Axes = None) -> Array:
    """Shrink each vector along `axis` whose length is above `max_norm` to that length.

    Args:
        x: An array of any shape.
        max_norm: The longest Euclidean length to allow.
        axis: The axis or axes of each vector. `None` takes the whole array as one.

    Returns:
        Floats in the shape of `x`. A shorter vector is unchanged, and one with an infinity becomes
        NaN.

    Gradient:
        Both arrays have one. A vector that was not shrunk gets its cotangent unchanged.

    Raises:
        ValueError: If `max_norm` is negative, or an axis is out of range. Under `jit`, a bad traced
            value makes a float result NaN instead.
        TypeError: If `x` is complex.

    Examples:
        >>> jo.clip_by_norm([[3e20, 4e20], [0, 0]], 10, 1)
        Array([[6., 8.],
               [0., 0.]], dtype=float32)
    """
    return _clipped_by_norm(x, max_norm, axis)[0]


@clip_by_norm.forward_pass
def _clipped_by_norm(x: Array, max_norm: Array, axis: Any) -> tuple[Array, Length]:
    x, max_norm = real_floats(x=x, max_norm=max_norm)
    size = length(x, axis)
    return _shortened(x, size, max_norm), size


@clip_by_norm.backward
def _clip_by_norm_backward(
    g: Array, x: Array, max_norm: Array, residuals: Length, axis: Shape
) -> tuple[Array, Array]:
    unit = residuals.direction(x)
    along = jnp.where(residuals.value <= max_norm, 0, residuals.along(x, g, axis))
    return _shortened(g - unit * along, residuals, max_norm), along


@op(family="math", lists="arrays", nd4j="clip_by_global_norm")
def clip_by_global_norm(
    arrays: Sequence[ArrayLike], max_norm: ArrayLike
) -> tuple[list[Array], Array]:
    """Shrink a list of arrays together, if their joint length is above `max_norm`.

    Args:
        arrays: A list of arrays of any shapes, such as `jax.tree.leaves(gradients)`.
        max_norm: The longest Euclidean length to allow, as a scalar.

    Returns:
        The list of clipped arrays, each in its own dtype, and their length before clipping, in at
        least float32.

    Gradient:
        That of `clip_by_norm`, as if the arrays were one vector.

    Raises:
        ValueError: If `max_norm` is negative, or is not a scalar. Under `jit`, a bad traced value
            makes a float result NaN instead.
        TypeError: If an array is complex.

    Examples:
        >>> jo.clip_by_global_norm([[3.0], [4.0]], 10)
        ([Array([3.], dtype=float32), Array([4.], dtype=float32)], Array(5., dtype=float32))
    """
    return _clipped_together(arrays, max_norm)[0]


@clip_by_global_norm.forward_pass
def _clipped_together(arrays: Sequence[Array], max_norm: Array) -> tuple[Any, Length]:
    arrays = [real_float("arrays", x) for x in arrays]
    size = length_of_all([*map(upcast, arrays)])
    clipped = [_shortened(upcast(x), size, max_norm).astype(x.dtype) for x in arrays]
    return (clipped, size.value), size


@clip_by_global_norm.backward
def _clip_by_global_norm_backward(
    g: tuple[list[Array], Array], arrays: list[Array], max_norm: Array, residuals: Length
) -> tuple[list[Array], Array]:
    size, max_norm = residuals, upcast(max_norm)
    pairs = [(upcast(x), upcast(dy)) for x, dy in zip(arrays, g[0], strict=True)]
    along = sum(size.along(x, dy, tuple(range(x.ndim))).reshape(()) for x, dy in pairs)
    along = jnp.where(size.value <= max_norm, 0, along)
    return [
        _shortened(dy - size.direction(x) * along, size, max_norm) + g[1] * size.direction(x)
        for x, dy in pairs
    ], along


def _shortened(x: Array, size: Length, max_norm: Array) -> Array:
    is_kept = size.value <= upcast(max_norm)
    multiple, unit, bound = (jnp.where(is_kept, 1, y) for y in (*size, upcast(max_norm)))
    return Length(jnp.where(jnp.isinf(multiple), jnp.nan, multiple), unit).divided(x, bound)


@clip_by_norm.prepare
def _one_bound_and_its_axes(x: Spec, max_norm: Spec, axis: Any) -> Arguments:
    return _one_bound(max_norm) | list_the_axes(x, axis)


@clip_by_global_norm.prepare
def _one_bound(max_norm: Spec) -> Arguments:
    if max_norm.ndim:
        raise ValueError(f"max_norm must be one number, got {describe(max_norm)}")
    return {}


@clip_by_norm.requires
@clip_by_global_norm.requires
def _bound_is_a_length(max_norm: Array) -> Requirement:
    return not_negative("max_norm", max_norm)


clip_by_norm.examples(lambda shape, dtype: (np.ones(shape, dtype), np.ones((), dtype)))
clip_by_global_norm.examples(lambda shape, dtype: ([np.ones(shape, dtype)], np.ones((), dtype)))
