"""Cutting a box out of an array."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.attributes import integer, integers
from jaxops.core.checks import Requirement
from jaxops.core.compat import max_dim, min_dim
from jaxops.core.decorator import op
from jaxops.core.errors import NotStaticError, describe
from jaxops.core.types import Arguments, ArrayLike, Ints, Shape, Spec
from jaxops.core.values import Slice
from jaxops.ops.common import rows
from jaxops.ops.common.bounds import as_data, in_range


@op(
    family="shape",
    arrays="x",
    traceable="begin",
    linear="x",
    overflows=False,
    nd4j="slice",
    tensorflow="Slice",
)
def slice(x: ArrayLike, begin: Ints | Array, size: Ints) -> Array:
    """Return the box of the given `size` that starts at `begin`.

    Args:
        x: An array of any shape.
        begin: The first index along each axis. It may be a traced vector.
        size: The static length along each axis. -1 takes the rest of the axis, if `begin` is
            static.

    Returns:
        An array of shape `size`.

    Gradient:
        The cotangent in the elements that were taken, and 0 elsewhere.

    Raises:
        ValueError: If the box does not fit, where `lax.dynamic_slice` would shift it. Under `jit`,
            a traced `begin` gives NaN in a float result instead.
        TypeError: If `begin` does not hold integers, or is traced beside a size of -1.

    Examples:
        >>> jo.slice([1, 2, 3, 4], [1], [2])
        Array([2, 3], dtype=int32)
    """
    return _box(x, begin, integers("size", size))


@slice.backward
def _slice_backward(g: Array, x: Array, begin: Any) -> Array:
    return _in_zeros(g, begin, x.shape)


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
    return dict(size=size) if traced else dict(size=size, begin=as_data(corner))


@slice.requires
def _traced_box_fits(x: Array, begin: Any, size: Shape) -> Requirement | None:
    if isinstance(begin, tuple | np.ndarray):  # `prepare` has checked it
        return None
    room = tuple(n - s + 1 for n, s in zip(x.shape, size, strict=True))
    return in_range("begin", begin, room if begin.ndim else room[0])


def _box(x: Array, begin: Any, size: Shape) -> Array:
    return lax.dynamic_slice(x, _corner(begin), size, allow_negative_indices=False)


def _in_zeros(g: Array, begin: Any, shape: Shape) -> Array:
    zeros = jnp.zeros(shape, g.dtype)
    return lax.dynamic_update_slice(zeros, g, _corner(begin), allow_negative_indices=False)


def _corner(begin: Any) -> list[Any]:
    return list(begin if type(begin) is tuple else rows.positions(begin.ravel(), 0))


@op(
    family="shape",
    arrays="x",
    linear="x",
    overflows=False,
    nd4j="strided_slice",
    tensorflow="StridedSlice",
)
def strided_slice(x: ArrayLike, index: Any) -> Array:
    """Return `x[index]`, for an index of integers, slices, `None` and `...`.

    Args:
        x: An array of any shape.
        index: A static index, as `np.s_[...]` makes one.

    Returns:
        The array that NumPy's basic indexing gives.

    Gradient:
        The cotangent in the elements that were taken, and 0 elsewhere.

    Raises:
        ValueError: If an integer is out of range, where JAX would clip it, a step is 0, or there
            are too many entries.
        TypeError: If the index holds anything else, such as an array or a traced value.

    Examples:
        >>> jo.strided_slice([[1, 2, 3], [4, 5, 6]], np.s_[-1, ::-2])
        Array([6, 4], dtype=int32)
    """
    if type(x.size) is int and not isinstance(index.corner, tuple):
        x = lax.slice(_box(x, index.corner, index.spans), [0] * x.ndim, index.spans, index.steps)
    else:  # JAX cannot tell that a box of a symbolic size fits
        for axis, positions in index.positions(x.shape):
            x = rows.take(x, positions, "clip", axis)
    return lax.rev(x, index.flipped).reshape(index.shape)


@strided_slice.backward
def _strided_slice_backward(g: Array, x: Array, index: "_Grid") -> Array:
    g = lax.rev(g.reshape(index.counts), index.flipped)
    if type(x.size) is int and not isinstance(index.corner, tuple):
        gaps = [(0, 0, step - 1) for step in index.steps]
        return _in_zeros(lax.pad(g, np.zeros((), g.dtype), gaps), index.corner, x.shape)
    for axis, positions in index.positions(x.shape):
        g = rows.total(g, positions, (*x.shape[: axis + 1], *g.shape[axis + 1 :]), "clip", axis)
    return g


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class _Grid:
    """The elements that an index picks. Where they lie is data, and the rest decides the code."""

    corner: Any
    counts: Shape = dataclasses.field(metadata=dict(static=True))
    steps: Shape = dataclasses.field(metadata=dict(static=True))
    flipped: Shape = dataclasses.field(metadata=dict(static=True))
    shape: Shape = dataclasses.field(metadata=dict(static=True))

    @property
    def spans(self) -> Shape:
        axes = zip(self.counts, self.steps, strict=True)
        return tuple(max_dim((n - 1) * step + 1, 0) for n, step in axes)

    def positions(self, shape: Shape) -> Iterator[tuple[int, Array]]:
        """Yield each axis that is cut, with the positions that are kept."""
        for axis, (n, step) in enumerate(zip(self.counts, self.steps, strict=True)):
            if n != shape[axis]:
                yield axis, self.corner[axis] + jnp.arange(n) * step


@strided_slice.prepare
def _lay_the_grid(x: Spec, index: Any) -> Arguments:
    runs: list[tuple[Any, Any, int]] = []
    shape = []
    for entry in _spell_out(index, x.ndim):
        if entry is not None:
            runs.append(_run(entry, len(runs), x.shape[len(runs)]))
        if entry is None or isinstance(entry, Slice):
            shape.append(1 if entry is None else runs[-1][1])
    corner, counts, steps = (tuple(run[i] for run in runs) for i in range(3))
    flipped = tuple(axis for axis, step in enumerate(steps) if step < 0)
    return dict(index=_Grid(as_data(corner), counts, tuple(map(abs, steps)), flipped, tuple(shape)))


def _spell_out(index: Any, rank: int) -> list[Any]:
    """Return the index without `...`, with an integer or a slice for every axis."""
    entries = list(index) if type(index) is tuple else [index]
    named = sum(entry is not None and entry is not ... for entry in entries)
    if named > rank or entries.count(...) > 1:
        raise ValueError(f"index may name {rank} axes and hold one ..., got {index}")
    gap = entries.index(...) if ... in entries else len(entries)
    entries[gap : gap + 1] = [Slice(None, None, None)] * (rank - named)
    return entries


def _run(entry: Any, axis: int, n: Any) -> tuple[Any, Any, int]:
    """Return the lowest position that an entry picks, how many it picks, and its step."""
    if not isinstance(entry, Slice):
        if not -n <= integer("an index", entry) < n:
            raise ValueError(f"index {entry} is out of range for axis {axis}, of length {n}")
        return entry + n if entry < 0 else entry, 1, 1
    integers("a slice", tuple(each for each in vars(entry).values() if each is not None))
    if (step := 1 if entry.step is None else entry.step) == 0:
        raise ValueError("a slice's step cannot be 0")
    low, high = (0, n) if step > 0 else (-1, n - 1)

    def place(end: Any, default: Any) -> Any:  # as `slice.indices`, for a symbolic length too
        if end is None:
            return default
        return max_dim(end + n, low) if end < 0 else min_dim(end, high)

    if step > 0:
        first = place(entry.start, low)
        count = max_dim(-((first - place(entry.stop, high)) // step), 0)
    else:
        last = place(entry.start, high)
        count = max_dim(-((last - place(entry.stop, low)) // step), 0)
        first = last + (count - 1) * step
    return (0, count, 1) if count == 0 else (first, count, 1 if count == 1 else step)
