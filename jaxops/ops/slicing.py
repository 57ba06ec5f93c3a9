"""Cutting a box out of an array."""

import builtins
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.attributes import integer, integers
from jaxops.core.checks import Requirement
from jaxops.core.errors import NotStaticError, describe
from jaxops.core.op import op
from jaxops.core.parameters import Slice
from jaxops.core.types import Arguments, ArrayLike, Ints, Shape, Spec
from jaxops.ops.bounds import in_range
from jaxops.ops.kernels import rows


@op(arrays="x", traceable="begin", nd4j="slice", tensorflow="Slice")
def slice(x: ArrayLike, begin: Ints | Array, size: Ints) -> Array:
    """Return the box of the given `size` that starts at `begin`.

    A size of -1 takes the rest of its axis. `begin` may be traced. A box that does not fit is
    refused, where `lax.dynamic_slice` would shift it.

    >>> jo.slice([1, 2, 3, 4], [1], [2])
    Array([2, 3], dtype=int32)
    """
    return lax.dynamic_slice(x, _corner(begin), integers("size", size))


@slice.backward
def _slice_backward(g: Array, x: Array, begin: Any) -> Array:
    if type(begin) is tuple:
        after = [n - start - size for n, start, size in zip(x.shape, begin, g.shape, strict=True)]
        return _embed(g, [(*pair, 0) for pair in zip(begin, after, strict=True)])
    return lax.dynamic_update_slice(jnp.zeros(x.shape, g.dtype), g, _corner(begin))


@slice.prepare
def _fit_the_box(x: Spec, begin: Any, size: Any) -> Arguments:
    size, traced = integers("size", size, least=-1), isinstance(begin, Spec)
    if traced and (begin.ndim > 1 or begin.dtype.kind not in "iu"):
        raise TypeError(f"begin must be a vector of integers, got {describe(begin)}")
    if traced and -1 in size:
        raise NotStaticError("a size of -1 needs a static begin")
    corner = (0,) * begin.size if traced else integers("begin", begin, least=0)
    if not len(corner) == len(size) == x.ndim:
        raise ValueError(f"begin and size must each have one entry for each axis of {describe(x)}")
    size = tuple(n - b if s == -1 else s for n, b, s in zip(x.shape, corner, size, strict=True))
    for axis, (n, b, s) in enumerate(zip(x.shape, corner, size, strict=True)):
        if type(n - b - s) is int and (b + s > n or s < 0):
            raise ValueError(f"{s} elements from {b} do not fit axis {axis}, of length {n}")
    return dict(size=size) if traced else dict(size=size, begin=corner)


@slice.requires
def _traced_box_fits(x: Array, begin: Any, size: Shape) -> Requirement | None:
    if type(begin) is tuple:
        return None
    room = tuple(n - s + 1 for n, s in zip(x.shape, size, strict=True))
    return in_range("begin", begin, room if begin.ndim else room[0])


def _corner(begin: Any) -> list[Any]:
    return list(begin if type(begin) is tuple else rows.positions(begin.ravel(), 0))


@op(arrays="x", nd4j="strided_slice", tensorflow="StridedSlice")
def strided_slice(x: ArrayLike, index: Any) -> Array:
    """Return `x[index]`, for an index of integers, slices, `None` and `...`.

    An integer that is out of range is refused, where JAX would clip it.

    >>> jo.strided_slice([[1, 2, 3], [4, 5, 6]], np.s_[-1, ::-2])
    Array([6, 4], dtype=int32)
    """
    return x[tuple(_spell_out(index, x.shape))]


@strided_slice.backward
def _strided_slice_backward(g: Array, x: Array, index: Any) -> Array:
    cuts = [cut for cut in _spell_out(index, x.shape) if cut is not None]
    flipped, sizes, margins = [], [], []
    for axis, (cut, n) in enumerate(zip(cuts, x.shape, strict=True)):
        if cut == builtins.slice(None):  # the length may be symbolic
            sizes.append(n)
            margins.append((0, 0, 0))
            continue
        taken = range(n)[cut] if isinstance(cut, builtins.slice) else range(cut, cut + 1)
        if taken.step < 0:
            flipped.append(axis)
            taken = taken[::-1]
        sizes.append(len(taken))
        margins.append((taken[0], n - 1 - taken[-1], taken.step - 1) if taken else (0, n, 0))
    return _embed(lax.rev(g.reshape(sizes), flipped), margins)


def index_from_masks(
    begin: Shape,
    end: Shape,
    strides: Shape,
    *,
    open_begin: int,
    open_end: int,
    ellipsis: int,
    new: int,
    shrink: int,
) -> tuple[Any, ...]:
    """Return the index that ND4J and TensorFlow spell as three vectors and five bit masks."""
    if not len(begin) == len(end) == len(strides):
        raise ValueError(f"begin {begin}, end {end} and strides {strides} differ in length")

    def entry(bit: int, start: int, stop: int, step: int) -> Any:
        if bit & (ellipsis | new):
            return ... if bit & ellipsis else None
        if bit & shrink:
            return start
        return builtins.slice(
            None if bit & open_begin else start, None if bit & open_end else stop, step
        )

    return tuple(map(entry, (1 << i for i in range(len(begin))), begin, end, strides))


def _spell_out(index: Any, shape: Shape) -> list[Any]:
    """Return the index without `...`, with an integer or a slice for every axis."""
    entries = list(index) if type(index) is tuple else [index]
    named = sum(entry is not None and entry is not ... for entry in entries)
    if named > len(shape) or entries.count(...) > 1:
        raise ValueError(f"index may name {len(shape)} axes and hold one ..., got {index}")
    gap = entries.index(...) if ... in entries else len(entries)
    entries[gap : gap + 1] = [Slice(None, None, None)] * (len(shape) - named)
    axes = iter(range(len(shape)))
    return [None if entry is None else _cut(entry, next(axes), shape) for entry in entries]


def _cut(entry: Any, axis: int, shape: Shape) -> Any:
    if isinstance(entry, Slice):
        integers("a slice", tuple(n for n in vars(entry).values() if n is not None))
        if entry.step == 0:
            raise ValueError("a slice's step cannot be 0")
        return builtins.slice(entry.start, entry.stop, entry.step)
    if not -shape[axis] <= integer("an index", entry) < shape[axis]:
        raise ValueError(f"index {entry} is out of range for axis {axis}, of length {shape[axis]}")
    return entry % shape[axis]


def _embed(g: Array, margins: list[Any]) -> Array:
    return lax.pad(g, np.zeros((), g.dtype), margins)
