"""ND4J's encodings of the indexing ops."""

from typing import Any

import numpy as np
from jax import Array

from jaxops.core.compat import Tracer
from jaxops.core.parameters import scalar
from jaxops.nd4j.convention import Call, dtype_of, translator
from jaxops.ops.index.gathering import gather, gather_nd, one_hot, select
from jaxops.ops.index.partitions import dynamic_partition, dynamic_stitch
from jaxops.ops.index.scattering_nd import scatter_nd
from jaxops.ops.index.segments import segment_sum
from jaxops.ops.index.sequences import reverse_sequence, sequence_mask
from jaxops.ops.shape.joining import stack


@translator.entry("sequence_mask")
def _sequence_mask(call: Call) -> Array:
    if len(call.inputs) == 2:
        lengths, width, code = (
            call.inputs[0],
            scalar("width", call.inputs[1]),
            call.iarg("dtype", 1),
        )
    else:
        (lengths,), (width, code) = (
            call.take("inputs", "lengths"),
            call.take("iargs", "width dtype", None, 1),
        )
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


@translator.entry("unsorted_segment_sum")
def _unsorted_segment_sum(call: Call) -> Array:
    x, ids, number = call.take("inputs", "x ids num_segments", call.iargs)
    return segment_sum(x, ids, scalar("num_segments", number))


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
