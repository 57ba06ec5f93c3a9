"""ONNX's shape ops. What was an attribute in an old opset is an input in a newer one."""

import math
from typing import Any, Literal

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.attributes import countable, distinct_axes, one_axis
from jaxops.core.errors import describe
from jaxops.core.values import constant
from jaxops.graph.recipes.shape import cuts_for
from jaxops.onnx.operands import Ints, listed
from jaxops.onnx.translation import defined, translator
from jaxops.ops.index.gather import gather
from jaxops.ops.shape.concatenation import concatenate, split
from jaxops.ops.shape.padding import pad
from jaxops.ops.shape.reordering import transpose
from jaxops.ops.shape.repeating import tile
from jaxops.ops.shape.reshaping import broadcast_to, expand_dims, reshape, squeeze
from jaxops.ops.shape.slicing import strided_slice

defined("CenterCropPad")
translator.refused["Repeat"] = "ONNX defines no such op; Tile repeats a whole array"


def _sizes(sizes: Any) -> Any:
    if all(type(n) is int for n in np.ravel(np.array(sizes, object))):
        return np.asarray(sizes, np.int64)
    return jnp.asarray(sizes)  # symbolic


@translator.entry("Shape")
def _shape(x: Array, *, start: int = 0, end: int | None = None) -> Any:
    return _sizes(x.shape[start:end])


@translator.entry("Size")
def _size(x: Array) -> Any:
    return _sizes(math.prod(x.shape))


@translator.entry("Reshape")
def _reshape(x: Array, shape: Array, *, allowzero: int = 0) -> Array:
    """A size of 0 copies the input's, unless `allowzero` is set."""
    sizes = constant("shape", shape)
    copied = [] if allowzero else [axis for axis, n in enumerate(sizes) if n == 0]
    if copied and copied[-1] >= x.ndim:
        raise ValueError(f"{list(sizes)} copies the size of an axis that {describe(x)} lacks")
    if copied and sizes.count(-1) == 1:  # inferred without the copies, so an empty batch passes
        rest = math.prod(n for axis, n in enumerate(x.shape) if axis not in copied)
        sizes = tuple(rest // math.prod(n for n in sizes if n > 0) if n == -1 else n for n in sizes)
    return reshape(x, [x.shape[axis] if axis in copied else n for axis, n in enumerate(sizes)])


@translator.entry("Flatten")
def flatten(x: Array, *, axis: int = 1) -> Array:
    """A matrix, whose columns run over the axes from `axis` on."""
    axis = axis if axis == x.ndim else one_axis(axis, x.ndim)
    return reshape(x, (math.prod(x.shape[:axis]), math.prod(x.shape[axis:])))


@translator.entry("Squeeze")
def _squeeze(x: Array, axes_input: Array | None = None, *, axes: Ints | None = None) -> Array:
    return squeeze(x, listed("axes", axes_input, axes) or None)


@translator.entry("Unsqueeze")
def _unsqueeze(x: Array, axes_input: Array | None = None, *, axes: Ints = ()) -> Array:
    return expand_dims(x, listed("axes", axes_input, axes))


@translator.entry("Expand")
def _expand(x: Array, shape: Array) -> Array:
    """Broadcasts both ways: a size of 1 keeps the input's."""
    return broadcast_to(x, jnp.broadcast_shapes(x.shape, constant("shape", shape)))


@translator.entry("Tile")
def _tile(x: Array, repeats: Array) -> Array:
    if repeats.shape != (x.ndim,):
        raise ValueError(f"needs one count for each of the {x.ndim} axes")
    return tile(x, constant("repeats", repeats))


@translator.entry("Transpose")
def _transpose(x: Array, *, perm: Ints | None = None) -> Array:
    return transpose(x, perm)


@translator.entry("Concat")
def _concat(*arrays: Array, axis: int) -> Array:
    return concatenate(arrays, axis)


@translator.entry("Split")
def _split(
    x: Array,
    sizes_input: Array | None = None,
    *,
    results: int,
    axis: int = 0,
    split: Ints = (),
    num_outputs: int | None = None,
) -> list[Array]:
    """Without sizes, the last part may be the smaller."""
    sizes = listed("split", sizes_input, split)
    if (parts := len(sizes) or num_outputs or results) != results:
        raise ValueError(f"cuts {parts} parts, but lists {results} results")
    return _parts(x, one_axis(axis, x.ndim), sizes, parts)


def _parts(x: Array, axis: int, sizes: Ints, parts: int) -> list[Array]:
    n = x.shape[axis]
    if sizes:
        return split(x, cuts_for(sizes, n), axis)
    return split(x, [min(i * -(-n // parts), n) for i in range(1, parts)], axis)


@translator.entry("Slice")
def _slice(
    x: Array,
    starts_input: Array | None = None,
    ends_input: Array | None = None,
    axes_input: Array | None = None,
    steps_input: Array | None = None,
    *,
    starts: Ints = (),
    ends: Ints = (),
    axes: Ints | None = None,
) -> Array:
    starts, ends = listed("starts", starts_input, starts), listed("ends", ends_input, ends)
    named = distinct_axes(listed("axes", axes_input, axes) or tuple(range(len(starts))), x.ndim)
    steps = listed("steps", steps_input) or (1,) * len(starts)
    index = [slice(None)] * x.ndim
    for axis, start, end, step in zip(named, starts, ends, steps, strict=True):
        if step < 0 and end in (2**31 - 1, 2**63 - 1):  # to onnxruntime, no end in either direction
            end = None
        # Walking backwards from before the first element, Python finds nothing and ONNX that one.
        index[axis] = slice(max(start, -x.shape[axis]) if step < 0 else start, end, step)
    return strided_slice(x, tuple(index))


def folded(positions: Array, n: int, mode: str) -> Array:
    """Return the place on an axis of `n` that each position, inside it or outside, repeats."""
    if mode == "edge" or n == 1:
        return positions.clip(0, n - 1)
    if mode == "wrap":
        return positions % n
    turn = 2 * n - (2 if mode == "reflect" else 1)  # a "symmetric" mirror repeats the edge
    positions %= turn + (mode != "reflect")
    return jnp.minimum(positions, turn - positions)


@translator.entry("Pad")
def _pad(
    x: Array,
    pads_input: Array | None = None,
    fill: Array | None = None,
    axes_input: Array | None = None,
    *,
    pads: Ints = (),
    value: float = 0,
    mode: Literal["constant", "reflect", "edge", "wrap"] = "constant",
) -> Array:
    """All the starts come before all the ends, and a negative width crops."""
    pads = listed("pads", pads_input, pads)
    axes = distinct_axes(listed("axes", axes_input, tuple(range(x.ndim))), x.ndim)
    if len(pads) != 2 * len(axes):
        raise ValueError(f"needs two widths for each of {len(axes)} axes, got {list(pads)}")
    given = {axis: pads[i :: len(axes)] for i, axis in enumerate(axes)}
    pairs = [given.get(axis, (0, 0)) for axis in range(x.ndim)]
    widths = [(max(before, 0), max(after, 0)) for before, after in pairs]
    kept = tuple(slice(max(-before, 0), min(after, 0) or None) for before, after in pairs)

    def cropped(x: Array) -> Array:
        return strided_slice(x, kept) if min(pads, default=0) < 0 else x

    if mode == "constant":
        is_given = fill is not None and fill.size
        return cropped(pad(x, widths, value=reshape(fill, ()) if is_given else x.dtype.type(value)))
    x = cropped(x)
    if mode == "reflect" and all(max(widths[axis]) < x.shape[axis] for axis in axes):
        return pad(x, widths, mode="reflect")
    for axis, (before, after) in enumerate(widths):
        if before or after:
            if not (n := x.shape[axis]):
                raise ValueError(f"axis {axis} is empty, so it has nothing to repeat")
            positions = jnp.arange(*countable(before + n + after)) - before
            x = gather(x, folded(positions, n, mode), axis, out_of_range="clip")
    return x


@translator.entry("SpaceToDepth", "DepthToSpace")
def _between_space_and_depth(
    x: Array, *, op: str, blocksize: int, mode: Literal["DCR", "CRD"] = "DCR"
) -> Array:
    return translator.op(op)(x, blocksize, layout="NCHW", order=mode)


translator.bounded |= {"Expand", "Slice", "Unsqueeze"}
