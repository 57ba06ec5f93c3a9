"""TensorFlow's indexing ops."""

from typing import Any, Literal

import jax.numpy as jnp
from jax import Array

from jaxops.core.parameters import scalar
from jaxops.graphdef.translation import translator
from jaxops.ops.index.gathering import gather, gather_nd, one_hot, select
from jaxops.ops.index.partitions import dynamic_partition, dynamic_stitch
from jaxops.ops.index.scattering_nd import scatter_nd
from jaxops.ops.index.segments import segment_sum
from jaxops.ops.index.sequences import reverse_sequence
from jaxops.ops.math.identities import ensure
from jaxops.ops.math.logic import less

Policy = Literal["", "DEFAULT", "ERROR"]  # for bad indices


@translator.entry("ReverseSequence")
def _reverse_sequence(x: Array, lengths: Array, *, seq_dim: int, batch_dim: int = 0) -> Array:
    return reverse_sequence(x, lengths, seq_axis=seq_dim, batch_axis=batch_dim)


@translator.entry("Gather", "GatherV2")
def _gather(x: Array, indices: Array, axis: Any = 0, *, batch_dims: int = 0) -> Array:
    batch_dims += indices.ndim if batch_dims < 0 else 0
    return gather(x, indices, scalar("axis", axis), batch_dims=batch_dims)


@translator.entry("GatherNd")
def _gather_nd(x: Array, indices: Array, *, bad_indices_policy: Policy = "") -> Array:
    return gather_nd(x, indices)


@translator.entry("ScatterNd")
def _scatter_nd(
    indices: Array, updates: Array, shape: Array, *, bad_indices_policy: Policy = ""
) -> Array:
    return scatter_nd(indices, updates, shape)


@translator.entry("TensorScatterAdd", "TensorScatterSub", "TensorScatterUpdate")
def _tensor_scatter(*inputs: Array, op: str, bad_indices_policy: Policy = "") -> Array:
    return translator.op(op.replace("TensorScatter", "ScatterNd"))(*inputs)


@translator.entry("UnsortedSegmentSum")
def _unsorted_segment_sum(x: Array, ids: Array, number: Array) -> Array:
    n = scalar("num_segments", number)  # TensorFlow drops a negative id, but not one too large
    totals = segment_sum(x, ids, n, out_of_range="zero")
    return ensure(less(ids, n), totals, message=f"an id is not below {n}")


@translator.entry("DynamicPartition")
def _dynamic_partition(x: Array, partitions: Array, *, num_partitions: int) -> list[Array]:
    return dynamic_partition(x, partitions, num_partitions)


@translator.entry("DynamicStitch", "ParallelDynamicStitch")
def _dynamic_stitch(*inputs: Array) -> Array:
    return dynamic_stitch(inputs[: len(inputs) // 2], inputs[len(inputs) // 2 :])


@translator.entry("OneHot")
def _one_hot(indices: Array, depth: Array, on: Array, off: Array, *, axis: int = -1) -> Array:
    options: Any = dict(axis=axis, on=on, off=off, dtype=jnp.result_type(on), out_of_range="zero")
    return one_hot(indices, scalar("depth", depth), **options)


translator.entry("Select")(select)


translator.directly(
    "InvertPermutation", "ScatterAdd", "ScatterDiv", "ScatterMax", "ScatterMin", "ScatterMul",
    "ScatterNdAdd", "ScatterNdSub", "ScatterNdUpdate", "ScatterSub", "ScatterUpdate", "SelectV2",
)  # fmt: skip
