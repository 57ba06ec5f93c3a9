"""Picking elements by an index for each place in the result."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.attributes import one_axis
from jaxops.core.checks import Assured, Requirement
from jaxops.core.decorator import op
from jaxops.core.errors import describe, first_element
from jaxops.core.index_ranges import is_within
from jaxops.core.types import Arguments, ArrayLike, Axis, Spec
from jaxops.ops.common import rows
from jaxops.ops.common.bounds import traced_if_symbolic


@op(family="index", indices="indices", linear="x", overflows=False)
def take_along_axis(x: ArrayLike, indices: ArrayLike, axis: Axis | None = -1) -> Array:
    """Pick elements along an axis, with an index for each place in the result.

    Args:
        x: An array with at least one axis.
        indices: Integers with the rank of `x`, which broadcast against it along the other axes. As
            in NumPy, a negative index counts from the end.
        axis: The axis to index. `None` flattens `x`.

    Returns:
        An array of the broadcast shape, with the length of `indices` along `axis`.

    Gradient:
        Each cotangent goes back to the element that was read. Those of repeated indices add up.

    Raises:
        ValueError: If an index is out of range, or the shapes do not match. Under `jit`, a bad
            traced value makes a float result NaN instead.
        TypeError: If `indices` does not hold integers.

    Examples:
        >>> jo.take_along_axis([[1, 2, 3], [4, 5, 6]], [[0], [-1]], 1)
        Array([[1],
               [6]], dtype=int32)
    """
    lines, places, along = _as_lines(x, indices, axis)
    return jnp.moveaxis(rows.take(lines, places, "clip", lines.ndim - 1, lines.ndim - 1), -1, along)


@take_along_axis.backward
def _take_along_axis_backward(g: Array, x: Array, indices: Array, axis: int | None) -> Array:
    lines, places, along = _as_lines(x, indices, axis)
    last = lines.ndim - 1
    totals = rows.total(jnp.moveaxis(g, along, -1), places, lines.shape, "clip", last, last)
    return totals.reshape(x.shape) if axis is None else jnp.moveaxis(totals, -1, along)


def _as_lines(x: Array, indices: Array, axis: Any) -> tuple[Array, Array, int]:
    """Return both with the axis last and the others broadcast, and where the axis came from."""
    x, axis = (x.ravel(), 0) if axis is None else (x, axis)
    pair = [jnp.moveaxis(each, axis, -1) for each in (x, _from_the_front(indices, x.shape[axis]))]
    others = jnp.broadcast_shapes(*(each.shape[:-1] for each in pair))
    lines, places = (jnp.broadcast_to(each, (*others, each.shape[-1])) for each in pair)
    return lines, places, axis


def _from_the_front(indices: Array, size: Any) -> Array:
    if indices.dtype.kind == "u":
        return rows.positions(indices, size)
    indices = indices.astype(jnp.promote_types(indices.dtype, np.int32))
    return rows.positions(jnp.where(indices < 0, indices + size, indices), size)


@take_along_axis.prepare
def _match_the_shapes(x: Spec, indices: Spec, axis: Any) -> Arguments:
    shape, along = ((x.size,), 0) if axis is None else (x.shape, one_axis(axis, x.ndim))
    if indices.ndim != len(shape) or any(
        each != along and n != m and 1 not in (n, m)
        for each, (n, m) in enumerate(zip(shape, indices.shape, strict=True))
    ):
        raise ValueError(
            f"indices is {describe(indices)}, but must have the rank of {list(shape)}, and"
            f" broadcast against it on every axis but {along}"
        )
    return dict(axis=axis if axis is None else along)


@take_along_axis.requires
def _indices_exist(x: Array, indices: Array, axis: int | None) -> Requirement:
    size = np.size(x) if axis is None else x.shape[axis]

    def fault(indices: np.ndarray) -> str | None:
        bad = first_element("indices", indices, (indices < -size) | (indices >= size))
        return bad and f"{bad}, but the axis has {size} elements"

    return (Assured if is_within(indices, size) else Requirement)(
        (traced_if_symbolic(indices, (size,)),),
        lambda indices: rows.inside(_from_the_front(indices, size), size).all(),
        fault,
    )
