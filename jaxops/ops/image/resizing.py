"""Resizing images, an axis at a time. Each pixel gathers only those that it is made of."""

import functools
from collections.abc import Callable
from typing import Any, Literal

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.attributes import countable, integers, option
from jaxops.core.declaring import op
from jaxops.core.errors import describe
from jaxops.core.precision import widened
from jaxops.core.types import Arguments, ArrayLike, Ints, Shape, Spec
from jaxops.ops.common import rows
from jaxops.ops.common.floats import UNROLL_UP_TO, as_float

LONGEST_SIDE = 2**22  # since the taps are tabulated on the host


def _keys_cubic(d: np.ndarray) -> np.ndarray:
    return np.where(d < 1, (1.5 * d - 2.5) * d * d + 1, -0.5 * (d - 1) * (d - 2) ** 2)


# The radius of each filter, and its weight at a distance inside that.
FILTERS: dict[str, tuple[int, Callable[[np.ndarray], np.ndarray]]] = dict(
    linear=(1, lambda d: 1 - d), cubic=(2, _keys_cubic)
)


@op(family="image", namespace="image", arrays="x", linear="x")
def resize(
    x: ArrayLike,
    size: Ints,
    *,
    method: Literal["nearest", "linear", "cubic"] = "linear",
    antialias: bool = True,
) -> Array:
    """Resample `x` to `size`, with pixels centred at halves.

    `size` gives the axes just before the last, which holds the channels; or, as in
    `jax.image.resize`, every axis. One number is for all the axes between the first and the last.
    `antialias` widens the filter to shrink an axis, as JAX does and PyTorch by default does not.

    `"nearest"` keeps the dtype, and the others give floats. A NaN reaches only its neighbours.
    For `jax.export`, the axes that are resized cannot be symbolic.

    >>> jo.image.resize([1, 2, 3, np.nan], [8])
    Array([1.  , 1.25, 1.75, 2.25, 2.75,  nan,  nan,  nan], dtype=float32)
    """
    shape: Any = size
    y = x = x if method == "nearest" else as_float(x)
    for axis in _shrinking_first(x.shape, shape):
        if method == "nearest":
            y = rows.take(y, jnp.asarray(_nearest(x.shape[axis], shape[axis])), "clip", axis)
        else:
            y = _blended(widened(y), axis, *_taps(x.shape[axis], shape[axis], method, antialias))
    return y.astype(x.dtype)


@resize.backward
def _resize_backward(g: Array, x: Array, method: str, antialias: bool) -> Array:
    dx = widened(g)
    for axis in _shrinking_first(g.shape, x.shape):
        taps = _taps(x.shape[axis], g.shape[axis], method, antialias)
        dx = _blended(dx, axis, *_transposed(*taps, x.shape[axis]))
    return dx


@resize.prepare
def _find_the_shape(x: Spec, size: Any, method: str) -> Arguments:
    option("method", method, "nearest", *FILTERS)
    sizes = integers("size", size, least=0)
    if type(size) is not tuple:
        sizes *= max(x.ndim - 2, 1)
    if len(sizes) > x.ndim:
        raise ValueError(f"size is {list(sizes)}, but x is {describe(x)}")
    shape = sizes if len(sizes) == x.ndim else (*x.shape[: -1 - len(sizes)], *sizes, x.shape[-1])
    for old, new in zip(x.shape, shape, strict=True):
        is_known = type(old) is type(new) is int
        if old != new and not (is_known and 0 < min(old, new) <= max(old, new) <= LONGEST_SIDE):
            raise ValueError(
                f"cannot resize an axis of {old} to {new}; each must be a known length from 1 to"
                f" {LONGEST_SIDE}"
            )
    return dict(size=countable(*shape))


def _shrinking_first(old: Shape, new: Shape) -> list[int]:
    return sorted((a for a, n in enumerate(old) if n != new[a]), key=lambda a: new[a] / old[a])


def _nearest(old: int, new: int) -> np.ndarray:
    return ((2 * np.arange(new) + 1) * old // (2 * new)).astype(np.int32)


def _taps(old: int, new: int, method: str, antialias: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the old pixels that each new one is made of, and their weights, a row for each."""
    if method == "nearest":
        return _nearest(old, new)[:, None], np.ones((new, 1))
    # In whole units of 1 / (2 * new) pixels, so that a weight of 0 is exactly that.
    (radius, weight), width = FILTERS[method], 2 * (max(old, new) if antialias else new)
    centres = (2 * np.arange(new)[:, None] + 1) * old - new
    sources = (centres - radius * width) // (2 * new) + 1 + np.arange(-(-radius * width // new))
    distances = abs(sources * 2 * new - centres) / width
    weights = weight(distances) * ((distances < radius) & (sources >= 0) & (sources < old))
    return sources, weights / weights.sum(1, keepdims=True)


def _transposed(sources: np.ndarray, weights: np.ndarray, old: int) -> tuple[Any, Any]:
    """Turn the table round, so that the gradient is a gather too."""
    new, tap = np.nonzero(weights)
    order = sources[new, tap].argsort(kind="stable")
    new, tap = new[order], tap[order]
    row = sources[new, tap]
    column = np.arange(len(row)) - row.searchsorted(row)
    shape = old, column.max() + 1
    readers, shares = np.zeros(shape, int), np.zeros(shape)
    readers[row, column], shares[row, column] = new, weights[new, tap]
    return readers, shares


def _blended(x: Array, axis: int, sources: np.ndarray, weights: np.ndarray) -> Array:
    def term(sources: np.ndarray, weights: np.ndarray) -> Array:
        seen = rows.take(x, jnp.asarray(sources, np.int32), "clip", axis)
        weights = weights.reshape(weights.shape + (1,) * (x.ndim - axis - 1))
        return jnp.where(weights != 0, seen * weights.astype(x.real.dtype), 0)

    if sources.shape[1] > UNROLL_UP_TO:
        return term(sources, weights).sum(axis + 1)
    return functools.reduce(jnp.add, map(term, sources.T, weights.T))
