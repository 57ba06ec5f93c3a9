"""ND4J's encodings of the shape ops."""

import itertools
import math
from typing import Any, Literal

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.attributes import one_axis
from jaxops.core.values import constant, scalar
from jaxops.graph.recipes.shape import cuts_for, index_from_masks
from jaxops.nd4j.convention import Call, dtype_of, number_for, synonyms, translator
from jaxops.nd4j.encoding import Rest, encoded, reduced_axes
from jaxops.ops.common.axes import number_along
from jaxops.ops.math.identities import identity
from jaxops.ops.shape.concatenation import concatenate, split, stack, unstack
from jaxops.ops.shape.padding import pad
from jaxops.ops.shape.queries import reduced_shape, shape_of, size_at
from jaxops.ops.shape.reordering import reverse, roll, rollaxis, transpose
from jaxops.ops.shape.repeating import repeat, tile
from jaxops.ops.shape.reshaping import expand_dims, reshape, squeeze
from jaxops.ops.shape.slicing import slice, strided_slice

_ORDERS: dict[int, Literal["C", "F"]] = {ord("c"): "C", ord("f"): "F"}


@translator.entry("reverse", "reverse_v2")
def _reverse(call: Call) -> Array:
    x, axes = call.take("inputs", "x axes", call.iargs)
    return reverse(x, axes)


@translator.entry("rollaxis")
def _rollaxis(call: Call) -> Array:
    return rollaxis(*call.take("inputs", "x"), *call.take("iargs", "axis start", 0, 0))


@translator.entry("reshape")
def _reshape(call: Call) -> Array:
    order = _ORDERS.get(-call.iargs[0]) if call.iargs else None
    x, shape = call.take("inputs", "x shape", call.iargs[1:] if order else call.iargs)
    return reshape(x, constant("shape", shape), order=order or "C")


@translator.entry("reshapeas")
def _reshapeas(call: Call) -> Array:
    x, like = call.take("inputs", "x like")
    return reshape(x, np.shape(like))


@translator.entry("flatten")
def _flatten(call: Call) -> Array:
    if (order := call.iarg("order")) not in _ORDERS:
        raise ValueError(f"order must be 99 for C or 102 for Fortran, got {order}")
    return concatenate([reshape(x, np.size(x), order=_ORDERS[order]) for x in call.inputs])


@translator.entry("flatten_2d")
def _flatten_2d(call: Call) -> Array:
    (x,), axis = call.take("inputs", "x"), call.iarg("axis")
    shape = np.shape(x)
    cut = axis if axis == len(shape) else one_axis(axis, len(shape))
    return reshape(x, (math.prod(shape[:cut]), math.prod(shape[cut:])))


@translator.entry("transpose", "permute")
def _transpose(call: Call) -> Array:
    return transpose(*call.take("inputs", "x axes", call.iargs or None))


@translator.entry("expand_dims")
def _expand_dims(call: Call) -> Array:
    x, axis = call.take("inputs", "x axis", ())
    return expand_dims(x, scalar("axis", call.iargs or axis))


@translator.entry("squeeze")
def _squeeze(call: Call) -> Array:
    x, given = call.take("inputs", "x axes", ())
    axes = {one_axis(axis, np.ndim(x)) for axis in call.iargs or constant("axes", given)}
    # ND4J keeps a named axis that is longer than 1.
    return squeeze(x, [axis for axis in axes if np.shape(x)[axis] == 1] if axes else None)


@translator.entry("tile")
def _tile(call: Call) -> Array:
    x, given = call.take("inputs", "x reps", call.iargs)
    reps = call.iargs if len(call.iargs) == np.ndim(x) else constant("reps", given)
    if len(reps) != np.ndim(x):
        raise ValueError(f"needs one count for each of the {np.ndim(x)} axes, got {list(reps)}")
    return tile(x, reps)


@translator.entry("tile_to_shape")
def _tile_to_shape(call: Call) -> Array:
    (x,), target = call.take("inputs", "x"), call.iargs
    shape = (1,) * (len(target) - np.ndim(x)) + np.shape(x)
    reps = [wanted // max(n, 1) for wanted, n in zip(target, shape, strict=False)]
    if tuple(map(math.prod, itertools.zip_longest(reps, shape, fillvalue=0))) != target:
        raise ValueError(f"copies of shape {list(np.shape(x))} cannot fill {list(target)}")
    return tile(x, reps)


@translator.entry("repeat")
def _repeat(call: Call) -> Array:
    if len(call.iargs) < 2:
        raise TypeError(f"iargs must be [repeats..., axis]; got {len(call.iargs)}")
    (x,) = call.take("inputs", "x")
    return repeat(x, call.iargs[:-1], call.iargs[-1])


@translator.entry("concat")
def _concat(call: Call) -> Array:
    if call.take("bargs", "axis_is_last_input", False)[0]:
        arrays, axis = call.inputs[:-1], scalar("axis", call.inputs[-1:])
    else:
        arrays, axis = call.inputs, call.iarg("axis")
    arrays = tuple(x for x in arrays if np.size(x)) or arrays
    if len(dtypes := {str(jnp.result_type(x)) for x in arrays if hasattr(x, "dtype")}) > 1:
        raise TypeError(f"the inputs must share a dtype, got {' and '.join(sorted(dtypes))}")
    return concatenate([x if np.ndim(x) else reshape(x, 1) for x in arrays], axis)


@translator.entry("stack", "parallel_stack")
def _stack(call: Call) -> Array:
    return stack(call.inputs, call.iarg("axis", 0))


@translator.entry("unstack")
def _unstack(call: Call) -> list[Array]:
    axis, number = call.take("iargs", "axis number", None)
    parts = unstack(call.take("inputs", "x")[0], axis)
    if number not in (None, len(parts)):
        raise ValueError(f"the axis has {len(parts)} slices, not {number}")
    return parts


@translator.entry("split")
def _split(call: Call) -> list[Array]:
    x, given = call.take("inputs", "x axis", 0)
    if not np.ndim(x) and len(call.inputs) == 2:  # the axis may come first, as in TensorFlow
        x, given = given, x
    parts, axis = call.take("iargs", "parts axis", None)
    return split(x, parts, scalar("axis", given if axis is None else axis))


@translator.entry("split_v")
def _split_v(call: Call) -> list[Array]:
    x, given, axis = call.take("inputs", "x sizes axis", 0)
    axis, sizes = scalar("axis", call.iargs[:1] or axis), constant("sizes", given)
    return split(x, cuts_for(sizes, np.shape(x)[one_axis(axis, np.ndim(x))]), axis)


@translator.entry("slice")
def _slice(call: Call) -> Array:
    half = len(call.iargs) // 2
    return slice(*call.take("inputs", "x begin size", call.iargs[:half], call.iargs[half:]))


@translator.entry("strided_slice", "stridedslice")
def _strided_slice(call: Call) -> Array:
    masks, runs = call.iargs[:5], call.iargs[5:]
    if len(masks) < 5 or len(runs) % 3:
        raise TypeError("iargs must be five masks, then optionally the begins, ends and strides")
    x, *bounds = call.take("inputs", "x begin end strides", (), (), ())
    begin, end, strides = (constant("bounds", each) for each in bounds)
    if n := len(runs) // 3:
        begin, end, strides = runs[:n], runs[n : 2 * n], runs[2 * n :]
    named = dict(zip(("open_begin", "ellipsis", "open_end", "new", "shrink"), masks, strict=True))
    return strided_slice(x, index_from_masks(begin, end, strides or (1,) * len(begin), **named))


@translator.entry("pad")
def _pad(call: Call) -> Array:
    x, widths, value = call.take("inputs", "x widths value", *call.take("targs", "value", 0))
    if (mode := call.iarg("mode")) not in range(3):
        raise ValueError(f"mode must be 0 (constant), 1 (reflect) or 2 (symmetric), got {mode}")
    modes: Any = "constant", "reflect", "symmetric"
    return pad(x, widths, mode=modes[mode], value=number_for(x, value))


@translator.entry("mirror_pad")
def _mirror_pad(call: Call) -> Array:
    x, widths = call.take("inputs", "x widths")
    return pad(x, widths, mode="symmetric" if call.iarg("is_symmetric") else "reflect")


@translator.entry("roll")
def _roll(call: Call) -> Array:
    return roll(*call.take("inputs", "x shifts axes", call.iargs[:1], call.iargs[1:] or None))


@translator.entry("space_to_depth", "depth_to_space")
def _between_space_and_depth(call: Call) -> Array:
    (x,), (block, is_nhwc) = call.take("inputs", "x"), call.take("iargs", "block is_nhwc")
    return translator.op(call.name)(x, block, layout="NHWC" if is_nhwc == 1 else "NCHW")


@translator.entry("space_to_batch", "batch_to_space")
def _between_space_and_batch(call: Call) -> Array:
    x, margins = call.take("inputs", "x margins")
    block, *_ = call.take("iargs", "block block_again", None)
    return translator.op(call.name)(x, block, margins)


@translator.entry("size_at")
def _size_at(call: Call) -> Any:
    return size_at(*call.take("inputs", "x"), *call.take("iargs", "axis"))


@translator.entry("shape_of")
def _shape_of(call: Call) -> Any:
    shape = shape_of(*call.take("inputs", "x"))
    return shape.astype(dtype_of(call.iarg("dtype"))) if call.iargs else shape


@translator.entry("shapes_of")
def _shapes_of(call: Call) -> list[Any]:
    return [shape_of(x) for x in call.inputs]


@translator.entry("evaluate_reduction_shape")
def _evaluate_reduction_shape(call: Call) -> Any:
    shape, axes = call.take("inputs", "shape axes")
    keepdims, at_least_2d = call.take("bargs", "keepdims old_format", False, False)
    if at_least_2d and not keepdims:
        raise ValueError("the old format, in which every result is a matrix, is not supported")
    return reduced_shape(shape, constant("axes", axes) or None, keepdims=keepdims)


translator.directly(
    "batch_to_space_nd", "broadcast_dynamic_shape", "broadcast_to", "rank", "size",
    "space_to_batch_nd",
)  # fmt: skip


@encoded("set_shape")
def _set_shape(x: Array, shape: Array) -> Array:
    return reshape(x, constant("shape", shape))


@encoded("order")
def _order(x: Array, *, order: int) -> Array:
    """`x`, since a JAX array has no order in memory to change."""
    return identity(x)


@encoded("tear")
def _tear(x: Array, *, axes: Rest) -> list[Array]:
    """Every sub-array that has those axes."""
    kept = reduced_axes(x, None, axes)
    others = [axis for axis in range(x.ndim) if axis not in kept]
    sizes = [number_along(x, others), *(x.shape[axis] for axis in kept)]
    return unstack(reshape(transpose(x, [*others, *kept]), sizes))


@encoded("broadcastgradientargs")
def _stretched_axes(a: Array, b: Array) -> list[Any]:
    """For each of two shapes, the axes along which broadcasting stretches it."""
    shapes = constant("a", a), constant("b", b)
    full = np.broadcast_shapes(*shapes)
    sizes = [(1,) * (len(full) - len(shape)) + shape for shape in shapes]
    return [
        np.flatnonzero(np.equal(each, 1) & (shapes[0] != shapes[1])).astype(a.dtype)
        for each in sizes
    ]


synonyms(
    broadcastgradientargs="BroadcastGradientArgs", concat="concat_v2 concatv2 ParallelConcat",
    stack="Pack pack", unstack="unpack", reshapeas="reshape_as", shape_of="shape",
    shapes_of="shape_n",
)  # fmt: skip
