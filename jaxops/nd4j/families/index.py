"""ND4J's encodings of the index ops. Indices are always checked, whatever its flag says."""

from typing import Any

from jax import Array

from jaxops.core.parameters import scalar
from jaxops.core.registry import get_op
from jaxops.nd4j.convention import Call, translates
from jaxops.ops.index.gathering import gather, gather_nd, one_hot, select
from jaxops.ops.index.partitions import dynamic_partition, dynamic_stitch
from jaxops.ops.index.scattering import segment_sum
from jaxops.ops.index.scattering_nd import scatter_nd
from jaxops.ops.shape.joining import stack


@translates("gather")
def _gather(call: Call) -> Array:
    if len(call.inputs) < 2 and len(call.iargs) < 2:
        raise TypeError("needs indices, as the second input or as iargs after the axis")
    listed = call.iargs[1] if len(call.iargs) == 2 else call.iargs[1:]
    x, indices, axis = call.take("inputs", "x indices axis", listed, call.iargs[:1] or 0)
    return gather(x, indices, scalar("axis", axis))


@translates("gather_nd")
def _gather_nd(call: Call) -> Array:
    return gather_nd(*call.take("inputs", "x indices"))


@translates("embedding_lookup")
def _embedding_lookup(call: Call) -> Array:
    if len(call.inputs) > 2:  # each index then picks a whole input
        return gather(stack(call.inputs[:-1]), call.inputs[-1])
    return gather(*call.take("inputs", "table indices"))


@translates(
    *(f"scatter_{how}" for how in ("add", "sub", "mul", "div", "max", "min", "upd")),
    *(f"scatter_nd_{how}" for how in ("add", "sub", "update")),
)
def _scatter(call: Call) -> Array:
    return get_op(call.name)(*call.take("inputs", "x indices updates"))


@translates("scatter_nd")
def _scatter_nd(call: Call) -> Array:
    return scatter_nd(*call.take("inputs", "indices updates shape"))


@translates("unsorted_segment_sum")
def _unsorted_segment_sum(call: Call) -> Array:
    x, ids, number = call.take("inputs", "x ids num_segments", call.iargs)
    return segment_sum(x, ids, scalar("num_segments", number))


@translates("dynamic_partition")
def _dynamic_partition(call: Call) -> list[Array]:
    x, partitions = call.take("inputs", "x partitions")
    return dynamic_partition(x, partitions, call.iarg("num_partitions"))


@translates("dynamic_stitch")
def _dynamic_stitch(call: Call) -> Array:
    half = len(call.inputs) // 2
    return dynamic_stitch(call.inputs[:half], call.inputs[half:])


@translates("onehot")
def _onehot(call: Call) -> Array:
    axis, depth = call.take("iargs", "axis depth", -1, None)
    values: Any = call.take("targs", "on off", 1, 0)
    indices, given, on, off = call.take("inputs", "indices depth on off", (), *values)
    depth = scalar("depth", given if depth is None else depth)
    return one_hot(indices, depth, axis=axis, on=on, off=off, out_of_range="zero")


@translates("select")
def _select(call: Call) -> Array:
    return select(*call.take("inputs", "condition x y"))
