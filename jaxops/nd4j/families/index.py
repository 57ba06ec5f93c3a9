"""ND4J's encodings of the indexing ops."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.attributes import distinct_axes
from jaxops.core.compat import Tracer
from jaxops.core.values import constant, scalar
from jaxops.graph.recipes import index as recipes
from jaxops.graph.recipes.index import select
from jaxops.nd4j.convention import Call, as_if, dtype_of, synonyms, translator
from jaxops.nd4j.encoding import Rest, encoded, one_of
from jaxops.ops.create.fills import full
from jaxops.ops.index.gather import gather, gather_nd, one_hot, where
from jaxops.ops.index.partitions import dynamic_partition, dynamic_stitch
from jaxops.ops.index.scatter import scatter_update
from jaxops.ops.index.scatter_nd import scatter_nd, scatter_nd_update
from jaxops.ops.index.segments import segment_sum
from jaxops.ops.index.sequences import reverse_sequence, sequence_mask
from jaxops.ops.index.sets import argwhere, compress, nonzero
from jaxops.ops.math.casting import in_dtype
from jaxops.ops.math.elementary import rsqrt
from jaxops.ops.math.logic import equal, greater, greater_equal, less, less_equal, not_equal
from jaxops.ops.shape.concatenation import stack
from jaxops.ops.shape.reshaping import broadcast_to
from jaxops.ops.shape.slicing import strided_slice


@translator.entry("sequence_mask")
def _sequence_mask(call: Call) -> Array:
    if len(call.inputs) == 2:
        lengths = call.inputs[0]
        width = scalar("width", call.inputs[1])
        code = call.iarg("dtype", 1)
    else:
        (lengths,) = call.take("inputs", "lengths")
        width, code = call.take("iargs", "width dtype", None, 1)
    if width is not None and not isinstance(lengths, Tracer):
        width = max(
            width, np.asarray(lengths).max(initial=0)
        )  # ND4J grows a width that is too small
    return sequence_mask(lengths, width, dtype=dtype_of(code))


@translator.entry("gather")
def _gather(call: Call) -> Array:
    if len(call.inputs) < 2 and len(call.iargs) < 2:
        raise TypeError("needs indices, as the second input or as iargs after the axis")
    listed = call.iargs[1] if len(call.iargs) == 2 else call.iargs[1:]
    x, indices, axis = call.take("inputs", "x indices axis", listed, call.iargs[:1] or 0)
    return gather(x, indices, scalar("axis", axis))


@translator.entry("gather_nd")
def _gather_nd(call: Call) -> Array:
    return gather_nd(*call.take("inputs", "x indices"))


@translator.entry("embedding_lookup")
def _embedding_lookup(call: Call) -> Array:
    if len(call.inputs) > 2:  # each index then picks a whole input
        return gather(stack(call.inputs[:-1]), call.inputs[-1])
    return gather(*call.take("inputs", "table indices"))


@translator.entry(
    *(f"scatter_{how}" for how in ("add", "sub", "mul", "div", "max", "min", "upd")),
    *(f"scatter_nd_{how}" for how in ("add", "sub", "update")),
)
def _scatter(call: Call) -> Array:
    return translator.op(call.name)(*call.take("inputs", "x indices updates"))


@translator.entry("scatter_nd")
def _scatter_nd(call: Call) -> Array:
    return scatter_nd(*call.take("inputs", "indices updates shape"))


@translator.entry("dynamic_partition")
def _dynamic_partition(call: Call) -> list[Array]:
    x, partitions = call.take("inputs", "x partitions")
    return dynamic_partition(x, partitions, call.iarg("num_partitions"))


@translator.entry("dynamic_stitch")
def _dynamic_stitch(call: Call) -> Array:
    half = len(call.inputs) // 2
    return dynamic_stitch(call.inputs[:half], call.inputs[half:])


@translator.entry("onehot")
def _onehot(call: Call) -> Array:
    axis, depth = call.take("iargs", "axis depth", -1, None)
    values: Any = call.take("targs", "on off", 1, 0)
    indices, given, on, off = call.take("inputs", "indices depth on off", (), *values)
    depth = scalar("depth", given if depth is None else depth)
    return one_hot(indices, depth, axis=axis, on=on, off=off, out_of_range="zero")


@translator.entry("select")
def _select(call: Call) -> Array:
    return select(*call.take("inputs", "condition x y"))


@translator.entry("reverse_sequence")
def _reverse_sequence(call: Call) -> Array:
    (x, lengths), axes = call.take("inputs", "x lengths"), call.take("iargs", "seq batch", 0)
    return reverse_sequence(x, lengths, seq_axis=axes[0], batch_axis=axes[1])


translator.directly("invert_permutation", "InvertPermutation")


_SEGMENTS = [f"segment_{how}" for how in ("sum", "mean", "prod", "max", "min")]


@encoded(*_SEGMENTS)
def _by_sorted_ids(x: Array, ids: Array, *, op: str) -> Array:
    """The ids are sorted, and an empty segment gives 0, or 1 for a product."""
    return recipes.by_sorted_ids(translator.op(op), x, ids)


@encoded(*(f"unsorted_{name}" for name in _SEGMENTS))
def _by_unsorted_ids(
    x: Array, ids: Array, given: Array | None = None, *, op: str, number: int | None = None
) -> Array:
    """The extreme of an empty segment is the dtype's finite one."""
    n = scalar("num_segments", number if given is None else given)
    return recipes.by_unsorted_ids(translator.op(op), x, ids, n)


@encoded("unsorted_segment_sqrt_n")
def _segment_sqrt_n(
    x: Array, ids: Array, given: Array | None = None, *, number: int | None = None
) -> Array:
    """Each segment's sum, over the root of its size."""
    y = segment_sum(x, ids, scalar("num_segments", number if given is None else given))
    return y * in_dtype(rsqrt(jnp.maximum(recipes.members(y, ids), 1)), jnp.result_type(y, float))


@encoded("Where")
def _where(condition: Array, x: Array | None = None, y: Array | None = None) -> Array:
    """With `x` and `y` it is `select`."""
    return argwhere(condition) if x is None else select(condition, x, y)


@encoded("where_np")
def _where_numpy(condition: Array, x: Array | None = None, y: Array | None = None) -> Any:
    """With `x` and `y`, it fills the true places of `x` from `y`, in order."""
    if x is None:
        return list(nonzero(condition))
    if y is None or condition.shape != x.shape:
        raise ValueError("takes a condition alone, or with an x of its shape and a y")
    is_set = condition != 0
    sources = jnp.where(is_set, is_set.cumsum().reshape(x.shape) - 1, 0) * (y.size != 1)
    return where(is_set, gather(y.ravel(), sources), x)


@encoded("choose")
def _choose(
    x: Array, y: Array | None = None, *, mode: int, value: float | None = None
) -> list[Array]:
    """The elements that are, by mode 0 to 5, ==, !=, <, >, <= or >=; and their number."""
    compare = one_of("mode", mode, equal, not_equal, less, greater, less_equal, greater_equal)
    with recipes.at_once():
        is_kept = compare(x, value if y is None else y)
    chosen = compress(is_kept, broadcast_to(x, is_kept.shape))
    return [chosen, jnp.asarray(chosen.size)]


@encoded("unique", "unique_with_counts")
def _unique(x: Array, *, op: str) -> list[Array]:
    """In the order of first appearance, with the inverse second."""
    return recipes.first_appearances(x.ravel(), op != "unique", int)


@encoded("listdiff")
def _list_diff(x: Array, y: Array) -> list[Array]:
    """The elements of `x` that `y` lacks, and their positions."""
    return recipes.difference(x, y, int)


@encoded("compat_sparse_to_dense")
def _sparse_to_dense(
    indices: Array, shape: Array, values: Array, default: Array | None = None
) -> Array:
    sizes = constant("shape", shape)
    dense = full(
        sizes, 0 if default is None else default.reshape(()), dtype=jnp.result_type(values)
    )
    return scatter_nd_update(dense, indices.reshape(-1, len(sizes)), values.ravel())


@encoded("scatter_update")
def _scatter_by_code(
    x: Array, updates: Array, *, code: int, rank: int, axes_and_indices: Rest
) -> Array:
    """Codes 0 to 6 add, subtract, multiply, divide, do those two in reverse, and assign."""
    names = "add subtract multiply divide reversesubtract reversedivide assign"
    name = one_of("code", code, *names.split())
    axes = distinct_axes(axes_and_indices[:rank], x.ndim)
    count, *indices = axes_and_indices[rank:] or (0,)
    if count != len(indices) or len(set(indices)) != count:
        raise ValueError(f"takes a count and that many distinct indices, got {count} and {indices}")
    ends = range(-rank, 0)
    moved, new = (jnp.moveaxis(each, sorted(axes), ends) for each in (x, updates))
    table, new = (each.reshape(-1, *each.shape[each.ndim - rank :]) for each in (moved, new))
    table = scatter_update(table, indices, as_if(name, [gather(table, indices), new[:count]]))
    return jnp.moveaxis(table.reshape(moved.shape), ends, sorted(axes))


@encoded("create_view")
def _create_view(x: Array, *indices: Array) -> Array:
    """Each index is a vector, as `CreateView` builds it. The result is a copy."""

    def decoded(index: Array) -> Any:
        match constant("an index", index):
            case (0, _, _, point, _):
                return point
            case (1, _, _, start, stop, step, inclusive):
                return np.s_[start : stop + bool(inclusive) : step]
            case (2, *_):
                return np.s_[:]
            case (3, *_):
                return None
        raise ValueError(f"{index} is not a point, an interval, a whole axis or a new one")

    return strided_slice(x, tuple(map(decoded, indices)))


synonyms(
    scatter_add="ScatterAdd", scatter_sub="ScatterSub", scatter_mul="ScatterMul",
    scatter_div="ScatterDiv", scatter_max="ScatterMax", scatter_min="ScatterMin",
    scatter_upd="ScatterUpdate", scatter_update="scatterupdate",
)  # fmt: skip
