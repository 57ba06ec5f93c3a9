"""TensorFlow's shape ops."""

import math
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.attributes import one_axis
from jaxops.core.values import constant, holds_tracer, scalar
from jaxops.graph.nodes import TensorType
from jaxops.graph.recipes.shape import cuts_for, index_from_masks
from jaxops.graphdef.translation import translator
from jaxops.ops.index.gather import gather
from jaxops.ops.math.identities import identity
from jaxops.ops.shape import queries as shape_queries
from jaxops.ops.shape.concatenation import concatenate, split, stack, unstack
from jaxops.ops.shape.padding import pad
from jaxops.ops.shape.reordering import reverse
from jaxops.ops.shape.repeating import tile
from jaxops.ops.shape.reshaping import expand_dims, reshape, squeeze
from jaxops.ops.shape.slicing import strided_slice

_INT32 = np.dtype(np.int32)


@translator.entry("PlaceholderWithDefault", "EnsureShape")
def _with_a_shape(x: Array, *, shape: Any = None) -> Array:
    """Its input, which must have the shape."""
    if not TensorType(shape, None).allows(x.shape):
        raise ValueError(f"the shape is {list(x.shape)}, not {list(shape)}")
    return identity(x)


@translator.entry("Shape", "ShapeN", "Size", "Rank")
def _about_the_shape(*inputs: Array, op: str, out_type: Any = _INT32) -> list[Any]:
    return [_sizes(translator.op(op)(x), out_type) for x in inputs]


@translator.entry("BroadcastArgs")
def _broadcast_args(a: Array, b: Array) -> Any:
    return _sizes(shape_queries.broadcast_shapes(a, b), a.dtype)


def _sizes(sizes: Any, dtype: Any) -> Any:
    if not isinstance(sizes, np.ndarray | np.generic):  # symbolic
        return jnp.asarray(sizes, jax.dtypes.canonicalize_dtype(dtype))
    if np.greater(sizes, np.iinfo(dtype).max).any():
        raise ValueError(f"{dtype} cannot hold {sizes}")
    return np.asarray(sizes, dtype)


@translator.entry("Reshape")
def _reshape(x: Array, shape: Array) -> Array:
    """Beside a size of 0, a -1 is worked out from the other sizes."""
    if -1 in (sizes := constant("shape", shape)) and 0 in sizes and not x.size:
        rest = math.prod(filter(None, x.shape)) // abs(math.prod(filter(None, sizes)))
        sizes = tuple(rest if n == -1 else n for n in sizes)
    return reshape(x, sizes)


@translator.entry("ExpandDims")
def _expand_dims(x: Array, axis: Array) -> Array:
    return expand_dims(x, scalar("axis", axis))


@translator.entry("Squeeze")
def _squeeze(x: Array, *, squeeze_dims: tuple[int, ...] = ()) -> Array:
    return squeeze(x, sorted({one_axis(axis, x.ndim) for axis in squeeze_dims}) or None)


@translator.entry("Tile")
def _tile(x: Array, reps: Array) -> Array:
    if reps.shape != (x.ndim,):
        raise ValueError(f"needs one count for each of the {x.ndim} axes")
    return tile(x, reps)


@translator.entry("Reverse")
def _reverse(x: Array, flags: Array) -> Array:
    return reverse(x, [axis for axis, flag in enumerate(constant("dims", flags)) if flag])


@translator.entry("ConcatV2")
def _concat_v2(*inputs: Array) -> Array:
    return concatenate(inputs[:-1], scalar("axis", inputs[-1:]))


@translator.entry("Concat")
def _concat(axis: Array, *arrays: Array) -> Array:
    return concatenate(arrays, scalar("axis", axis))


@translator.entry("ParallelConcat")
def _parallel_concat(*arrays: Array, shape: Any = None) -> Array:
    return concatenate(arrays)


@translator.entry("Pack")
def _pack(*arrays: Array, axis: int = 0) -> Array:
    return stack(arrays, axis)


@translator.entry("Unpack")
def _unpack(x: Array, *, num: int, axis: int = 0) -> list[Array]:
    if x.shape[one_axis(axis, x.ndim)] != num:
        raise ValueError(f"the axis has {x.shape[axis]} slices, not {num}")
    return unstack(x, axis)


@translator.entry("Split")
def _split(axis: Array, x: Array, *, num_split: int) -> list[Array]:
    return split(x, num_split, scalar("axis", axis))


@translator.entry("SplitV")
def _split_v(x: Array, sizes: Array, axis: Array, *, num_split: int) -> list[Array]:
    along = one_axis(scalar("axis", axis), x.ndim)
    return split(x, cuts_for(constant("sizes", sizes), x.shape[along]), along)


@translator.entry("StridedSlice")
def _strided_slice(
    x: Array,
    *bounds: Array,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Array:
    if holds_tracer(bounds[:2]) and not ellipsis_mask | new_axis_mask:
        begin, steps = bounds[0], constant("strides", bounds[2])
        is_picked = [shrink_axis_mask >> i & 1 for i in range(len(steps))]
        is_whole = [(begin_mask & end_mask) >> i & (step == 1) for i, step in enumerate(steps)]
        if all(map(max, is_picked, is_whole)):  # as in `x[:, i]`, with a loop's counter
            for axis in reversed(np.flatnonzero(is_picked).tolist()):
                x = gather(
                    x, jnp.where(begin[axis] < 0, begin[axis] + x.shape[axis], begin[axis]), axis
                )
            return x
    index = index_from_masks(
        *(constant("the bounds", each) for each in bounds),
        open_begin=begin_mask,
        open_end=end_mask,
        ellipsis=ellipsis_mask,
        new=new_axis_mask,
        shrink=shrink_axis_mask,
    )
    return strided_slice(x, index)


@translator.entry("Pad", "PadV2")
def _pad(x: Array, widths: Array, value: Any = 0) -> Array:
    return pad(x, widths, value=value)


@translator.entry("MirrorPad")
def _mirror_pad(x: Array, widths: Array, *, mode: Literal["REFLECT", "SYMMETRIC"]) -> Array:
    return pad(x, widths, mode="reflect" if mode == "REFLECT" else "symmetric")


@translator.entry("SpaceToDepth", "DepthToSpace")
def _between_space_and_depth(
    x: Array, *, op: str, block_size: int, data_format: Literal["NHWC", "NCHW"] = "NHWC"
) -> Array:
    return translator.op(op)(x, block_size, layout=data_format)


@translator.entry("SpaceToBatch", "BatchToSpace")
def _between_space_and_batch(x: Array, margins: Array, *, op: str, block_size: int) -> Array:
    return translator.op(op)(x, block_size, margins)


translator.directly(
    "BatchToSpaceND", "BroadcastTo", "ReverseV2", "Roll", "Slice", "SpaceToBatchND",
    "Transpose",
)  # fmt: skip
