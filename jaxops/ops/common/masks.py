"""The `where` of a reduction or a softmax: booleans, true for the elements that take part."""

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxops.core.types import Arguments, Spec
from jaxops.ops.common.axes import list_the_axes, number_along
from jaxops.ops.common.promotion import require_mask


def check_the_mask(x: Spec, where: Spec | None) -> Arguments:
    if where is not None:
        require_mask("where", where, x.shape)
    return {}


def check_the_axes_and_mask(x: Spec, axis: Any, where: Spec | None) -> Arguments:
    return list_the_axes(x, axis) | check_the_mask(x, where)


def only(where: Array | None, x: Array, fill: Any = 0) -> Array:
    """Put `fill` in place of the elements that are left out."""
    return x if where is None else jnp.where(where, x, lax.full_like(x, fill, shape=()))


def number_shown(x: Array, axes: tuple[int, ...], where: Array | None) -> Any:
    """Count the elements that take part, as a number that broadcasts against `x`."""
    if where is None:
        return number_along(x, axes)
    own = (1,) * (x.ndim - where.ndim) + where.shape
    copies = number_along(x, [axis for axis in axes if own[axis] == 1])
    return where.reshape(own).sum(axes, keepdims=True).astype(x.real.dtype) * copies
