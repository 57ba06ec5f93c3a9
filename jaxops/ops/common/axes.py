"""The axes of a reduction, and the shape of its result."""

import math
from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxops.core.attributes import axis_set
from jaxops.core.types import Arguments, Spec


def list_the_axes(x: Spec, axis: Any) -> Arguments:
    return dict(axis=axis_set(axis, x.ndim))


def kept(y: Array, x: Array, axes: tuple[int, ...]) -> Array:
    """Give the result of a reduction the shape that it has with `keepdims`."""
    return y.reshape([1 if axis in axes else n for axis, n in enumerate(x.shape)])


def dropped(y: Array, axes: Any, keepdims: bool) -> Array:
    return y if keepdims else y.squeeze(axes)


def number_along(x: Any, axes: Any) -> Any:
    return math.prod(x.shape[axis] for axis in axes)


def as_rows(x: Array, axes: Any) -> Array:
    """Merge the axes into a last one."""
    moved = jnp.moveaxis(x, axes, range(-len(axes), 0))
    return moved.reshape(*moved.shape[: x.ndim - len(axes)], number_along(x, axes))
