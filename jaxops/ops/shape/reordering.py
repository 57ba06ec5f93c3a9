"""Ops that reorder the axes of an array, or the elements along them."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.attributes import axes_of, axis_set, distinct_axes, integer, integers, one_axis
from jaxops.core.checks import Requirement
from jaxops.core.decorator import op
from jaxops.core.errors import describe, first_element
from jaxops.core.types import Arguments, ArrayLike, Axes, Axis, Ints, Spec
from jaxops.ops.shape.flip import flip_in_place


@op(
    family="shape",
    traceable="axis",
    linear="x",
    overflows=False,
    nd4j=("reverse", "reverse_v2"),
    tensorflow=("Reverse", "ReverseV2"),
)
def reverse(x: ArrayLike, axis: Axes | Array = None) -> Array:
    """Reverse the order of the elements along each axis in `axis`.

    `reverse.inplace(x)` reverses a large array inside its own buffer, on a CPU.

    Args:
        x: An array of any shape.
        axis: An axis or a list of axes. `None` is all of them, and an empty list is none. An axis
            that is named twice counts once. It may also be an integer array, which may be traced.

    Returns:
        An array like `x`.

    Gradient:
        The cotangent, reversed along the same axes.

    Raises:
        ValueError: If an axis is out of range. Under `jit`, a traced one gives NaN in a float
            result instead.
        TypeError: If `axis` does not hold integers.

    Examples:
        >>> jo.reverse([[1, 2, 3], [4, 5, 6]], 1)
        Array([[3, 2, 1],
               [6, 5, 4]], dtype=int32)
    """
    return _flip(x, axis)


@reverse.backward
def _reverse_backward(g: Array, axis: Any) -> Array:
    return _flip(g, axis)


@reverse.overwrite
def _reverse_in_place(x: Array, axis: Any) -> Array:
    return flip_in_place(x, axis) if isinstance(axis, tuple) else _flip(x, axis)


@reverse.prepare
def _list_reversed_axes(x: Spec, axis: Any) -> Arguments:
    if not isinstance(axis, Spec):
        return dict(axis=axis_set(axis, x.ndim))
    if axis.ndim > 1 or (axis.size and not jnp.issubdtype(axis.dtype, jnp.integer)):
        raise TypeError(f"axis must be an integer or a vector of them, got {describe(axis)}")
    return {}


@reverse.requires
def _traced_axes_exist(x: Any, axis: Any) -> Requirement | None:
    if type(axis) is tuple:
        return None
    rank = np.ndim(x)

    def missing(axis: Any) -> Any:
        return (axis >= rank) | ((axis < -rank) if axis.dtype.kind == "i" else False)

    def fault(axis: np.ndarray) -> str:
        return f"{first_element('axis', axis, missing(axis))}, {axes_of(rank)}"

    return Requirement((axis,), lambda axis: ~missing(axis).any(), fault)


def _flip(x: Array, axes: Any) -> Array:
    if isinstance(axes, tuple):
        return lax.rev(x, axes)
    axes = jnp.where(axes < 0, axes + x.ndim, axes)
    for axis in range(x.ndim):
        x = jnp.where((axes == axis).any(), lax.rev(x, (axis,)), x)
    return x


@op(family="shape", arrays="x", linear="x", overflows=False, nd4j="rollaxis")
def rollaxis(x: ArrayLike, axis: Axis, start: Axis = 0) -> Array:
    """Move `axis` to the front, or to just before the axis that is now at `start`.

    The other axes keep their order, as in `numpy.rollaxis`.

    Args:
        x: An array with at least one axis.
        axis: The axis to move.
        start: The position to move it to, from `-x.ndim` to `x.ndim`.

    Returns:
        `x`, with its axes in the new order.

    Gradient:
        The cotangent, with the axis moved back.

    Raises:
        ValueError: If `axis` or `start` is out of range.
        TypeError: If either is not a static integer.

    Examples:
        >>> jo.rollaxis(jnp.zeros((3, 4, 5, 6)), 3, 1).shape
        (3, 6, 4, 5)
    """
    return jnp.moveaxis(x, *_source_and_destination(axis, start, x.ndim))


@rollaxis.backward
def _rollaxis_backward(g: Array, axis: int, start: int) -> Array:
    source, destination = _source_and_destination(axis, start, g.ndim)
    return jnp.moveaxis(g, destination, source)


def _source_and_destination(axis: Any, start: Any, rank: int) -> tuple[int, int]:
    source = one_axis(axis, rank)
    if not -rank <= integer("start", start) <= rank:
        raise ValueError(f"start is {start}, but an array of rank {rank} takes {-rank} to {rank}")
    before = start + rank if start < 0 else start
    return source, before - 1 if source < before else before


@op(
    family="shape",
    linear="x",
    overflows=False,
    nd4j=("transpose", "permute"),
    tensorflow="Transpose",
    onnx="Transpose",
)
def transpose(x: ArrayLike, axes: Ints | None = None) -> Array:
    """Reorder the axes of `x`.

    Args:
        x: An array of any shape.
        axes: The old axis for each new position; by default, all in reverse.

    Returns:
        `x`, with its axes in the new order.

    Gradient:
        The cotangent, with the axes put back.

    Raises:
        ValueError: If `axes` does not name each axis once.

    Examples:
        >>> jo.transpose(jnp.zeros((2, 3, 4)), (1, 2, 0)).shape
        (3, 4, 2)
    """
    return lax.transpose(x, _axis_order(axes, x.ndim))


@transpose.backward
def _transpose_backward(g: Array, axes: Any) -> Array:
    return lax.transpose(g, np.argsort(_axis_order(axes, g.ndim)).tolist())


def _axis_order(axes: Any, rank: int) -> tuple[int, ...]:
    order = tuple(range(rank))[::-1] if axes is None else distinct_axes(axes, rank, "axes")
    if len(order) != rank:
        raise ValueError(f"axes must name each of the {rank} axes, got {list(order)}")
    return order


@op(
    family="shape",
    arrays="x",
    traceable="shift",
    linear="x",
    overflows=False,
    nd4j="roll",
    tensorflow="Roll",
)
def roll(x: ArrayLike, shift: Ints | Array, axis: Axes = None) -> Array:
    """Shift the elements along each axis, so that those that leave one end enter at the other.

    Args:
        x: An array of any shape.
        shift: How far to shift: one integer, or one for each axis. It may be traced.
        axis: The axis or axes to shift. `None` shifts the flattened array.

    Returns:
        An array like `x`.

    Gradient:
        The cotangent, shifted back.

    Raises:
        ValueError: If an axis is out of range, or the number of shifts does not match.
        TypeError: If `shift` does not hold integers.

    Examples:
        >>> jo.roll([1, 2, 3], 1)
        Array([3, 1, 2], dtype=int32)
    """
    return _roll(x, shift, axis, 1)


@roll.backward
def _roll_backward(g: Array, shift: Any, axis: Any) -> Array:
    return _roll(g, shift, axis, -1)


def _roll(x: Array, shift: Any, axis: Any, direction: int) -> Array:
    if axis is None:
        return _roll(x.ravel(), shift, 0, direction).reshape(x.shape)
    if isinstance(shift, Array) and (shift.ndim > 1 or shift.dtype.kind not in "iu"):
        raise TypeError(f"shift must be an integer or a vector of them, got {describe(shift)}")
    shifts = list(shift.ravel() if isinstance(shift, Array) else integers("shift", shift))
    axes = [one_axis(each, x.ndim) for each in integers("axis", axis)]
    if len(shifts) not in (1, len(axes)):
        raise ValueError(f"there are {len(shifts)} shifts for {len(axes)} axes")
    for each, by in zip(axes, shifts * len(axes), strict=False):
        if (n := x.shape[each]) != 0:
            if isinstance(by, Array):  # reduced before it is narrowed or negated, so it cannot wrap
                by = ((by.astype(np.int32) if by.itemsize < 4 else by) % n).astype(np.int32)
            x = jnp.roll(x, direction * by % n, each)
    return x
