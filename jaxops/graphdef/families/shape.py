"""TensorFlow's layout, indexing and generator ops. Those that take only inputs need no entry."""

from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.attributes import one_axis
from jaxops.core.parameters import constant, scalar
from jaxops.core.registry import get_op
from jaxops.graphdef.translation import translates
from jaxops.ops.create.ranges import arange, linspace
from jaxops.ops.index.gathering import gather, gather_nd, one_hot, select
from jaxops.ops.index.partitions import dynamic_partition, dynamic_stitch
from jaxops.ops.index.scattering import segment_sum
from jaxops.ops.index.scattering_nd import scatter_nd
from jaxops.ops.index.sequences import reverse_sequence
from jaxops.ops.math.casting import ensure, identity
from jaxops.ops.math.logic import less
from jaxops.ops.shape import queries as shape_queries
from jaxops.ops.shape.joining import concatenate, cuts_for, split, stack, unstack
from jaxops.ops.shape.padding import pad
from jaxops.ops.shape.reordering import reverse
from jaxops.ops.shape.repeating import tile
from jaxops.ops.shape.reshaping import expand_dims, squeeze
from jaxops.ops.shape.slicing import index_from_masks, strided_slice

_INT32 = np.dtype(np.int32)
Policy = Literal["", "DEFAULT", "ERROR"]  # for bad indices


@translates("NoOp")
def _no_op() -> list[Array]:
    return []


@translates("IdentityN", "DeepCopy")
def _identities(*inputs: Array) -> list[Array]:
    return [identity(x) for x in inputs]


@translates("PlaceholderWithDefault", "EnsureShape")
def _with_a_shape(x: Array, *, shape: Any = None) -> Array:
    if shape is not None and (
        len(shape) != x.ndim
        or any(n not in (None, own) for n, own in zip(shape, x.shape, strict=True))
    ):
        raise ValueError(f"the shape is {list(x.shape)}, not {list(shape)}")
    return identity(x)


@translates("Shape", "ShapeN", "Size", "Rank")
def _about_the_shape(*inputs: Array, op: str, out_type: Any = _INT32) -> list[Any]:
    return [_sizes(get_op(op, "tensorflow")(x), out_type) for x in inputs]


@translates("BroadcastArgs")
def _broadcast_args(a: Array, b: Array) -> Any:
    return _sizes(shape_queries.broadcast_shapes(a, b), a.dtype)


def _sizes(sizes: Any, dtype: Any) -> Any:
    if not isinstance(sizes, np.ndarray | np.generic):  # symbolic
        return jnp.asarray(sizes, jax.dtypes.canonicalize_dtype(dtype))
    if np.greater(sizes, np.iinfo(dtype).max).any():
        raise ValueError(f"{dtype} cannot hold {sizes}")
    return np.asarray(sizes, dtype)


@translates("ExpandDims")
def _expand_dims(x: Array, axis: Array) -> Array:
    return expand_dims(x, scalar("axis", axis))


@translates("Squeeze")
def _squeeze(x: Array, *, squeeze_dims: tuple[int, ...] = ()) -> Array:
    return squeeze(x, sorted({one_axis(axis, x.ndim) for axis in squeeze_dims}) or None)


@translates("Tile")
def _tile(x: Array, reps: Array) -> Array:
    if reps.shape != (x.ndim,):
        raise ValueError(f"needs one count for each of the {x.ndim} axes")
    return tile(x, reps)


@translates("Reverse")
def _reverse(x: Array, flags: Array) -> Array:
    return reverse(x, [axis for axis, flag in enumerate(constant("dims", flags)) if flag])


@translates("ConcatV2")
def _concat_v2(*inputs: Array) -> Array:
    return concatenate(inputs[:-1], scalar("axis", inputs[-1:]))


@translates("Concat")
def _concat(axis: Array, *arrays: Array) -> Array:
    return concatenate(arrays, scalar("axis", axis))


@translates("ParallelConcat")
def _parallel_concat(*arrays: Array, shape: Any = None) -> Array:
    return concatenate(arrays)


@translates("Pack")
def _pack(*arrays: Array, axis: int = 0) -> Array:
    return stack(arrays, axis)


@translates("Unpack")
def _unpack(x: Array, *, num: int, axis: int = 0) -> list[Array]:
    if x.shape[one_axis(axis, x.ndim)] != num:
        raise ValueError(f"the axis has {x.shape[axis]} slices, not {num}")
    return unstack(x, axis)


@translates("Split")
def _split(axis: Array, x: Array, *, num_split: int) -> list[Array]:
    return split(x, num_split, scalar("axis", axis))


@translates("SplitV")
def _split_v(x: Array, sizes: Array, axis: Array, *, num_split: int) -> list[Array]:
    along = one_axis(scalar("axis", axis), x.ndim)
    return split(x, cuts_for(constant("sizes", sizes), x.shape[along]), along)


@translates("StridedSlice")
def _strided_slice(
    x: Array,
    *bounds: Array,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Array:
    index = index_from_masks(
        *(constant("the bounds", each) for each in bounds),
        open_begin=begin_mask,
        open_end=end_mask,
        ellipsis=ellipsis_mask,
        new=new_axis_mask,
        shrink=shrink_axis_mask,
    )
    return strided_slice(x, index)


@translates("Pad", "PadV2")
def _pad(x: Array, widths: Array, value: Any = 0) -> Array:
    return pad(x, widths, value=value)


@translates("MirrorPad")
def _mirror_pad(x: Array, widths: Array, *, mode: Literal["REFLECT", "SYMMETRIC"]) -> Array:
    return pad(x, widths, mode="reflect" if mode == "REFLECT" else "symmetric")


@translates("ReverseSequence")
def _reverse_sequence(x: Array, lengths: Array, *, seq_dim: int, batch_dim: int = 0) -> Array:
    return reverse_sequence(x, lengths, seq_axis=seq_dim, batch_axis=batch_dim)


@translates("SpaceToDepth", "DepthToSpace")
def _between_space_and_depth(
    x: Array, *, op: str, block_size: int, data_format: Literal["NHWC", "NCHW"] = "NHWC"
) -> Array:
    return get_op(op, "tensorflow")(x, block_size, layout=data_format)


@translates("SpaceToBatch", "BatchToSpace")
def _between_space_and_batch(x: Array, margins: Array, *, op: str, block_size: int) -> Array:
    return get_op(op, "tensorflow")(x, block_size, margins)


@translates("Gather", "GatherV2")
def _gather(x: Array, indices: Array, axis: Any = 0, *, batch_dims: int = 0) -> Array:
    batch_dims += indices.ndim if batch_dims < 0 else 0
    return gather(x, indices, scalar("axis", axis), batch_dims=batch_dims)


@translates("GatherNd")
def _gather_nd(x: Array, indices: Array, *, bad_indices_policy: Policy = "") -> Array:
    return gather_nd(x, indices)


@translates("ScatterNd")
def _scatter_nd(
    indices: Array, updates: Array, shape: Array, *, bad_indices_policy: Policy = ""
) -> Array:
    return scatter_nd(indices, updates, shape)


@translates("TensorScatterAdd", "TensorScatterSub", "TensorScatterUpdate")
def _tensor_scatter(*inputs: Array, op: str, bad_indices_policy: Policy = "") -> Array:
    return get_op(op.replace("TensorScatter", "ScatterNd"), "tensorflow")(*inputs)


@translates("UnsortedSegmentSum")
def _unsorted_segment_sum(x: Array, ids: Array, number: Array) -> Array:
    n = scalar("num_segments", number)  # TensorFlow drops a negative id, but not one too large
    totals = segment_sum(x, ids, n, out_of_range="zero")
    return ensure(less(ids, n), totals, message=f"an id is not below {n}")


@translates("DynamicPartition")
def _dynamic_partition(x: Array, partitions: Array, *, num_partitions: int) -> list[Array]:
    return dynamic_partition(x, partitions, num_partitions)


@translates("DynamicStitch", "ParallelDynamicStitch")
def _dynamic_stitch(*inputs: Array) -> Array:
    return dynamic_stitch(inputs[: len(inputs) // 2], inputs[len(inputs) // 2 :])


@translates("OneHot")
def _one_hot(indices: Array, depth: Array, on: Array, off: Array, *, axis: int = -1) -> Array:
    options: Any = dict(axis=axis, on=on, off=off, dtype=jnp.result_type(on), out_of_range="zero")
    return one_hot(indices, scalar("depth", depth), **options)


translates("Select")(select)


@translates("Range")
def _range(start: Array, stop: Array, step: Array) -> Array:
    ends = scalar("start", start), scalar("limit", stop), scalar("delta", step)
    return arange(*ends, dtype=jnp.result_type(start))


@translates("LinSpace")
def _lin_space(start: Array, stop: Array, num: Array) -> Array:
    return linspace(start, stop, scalar("num", num), dtype=jnp.result_type(start))
