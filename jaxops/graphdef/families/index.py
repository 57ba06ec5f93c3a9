"""TensorFlow's indexing ops."""

from typing import Any, Literal

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.errors import describe
from jaxops.core.values import constant, scalar
from jaxops.graph.recipes import index as recipes
from jaxops.graph.recipes.index import select
from jaxops.graphdef.translation import translator
from jaxops.ops.index.gather import gather, gather_nd, one_hot
from jaxops.ops.index.partitions import dynamic_partition, dynamic_stitch
from jaxops.ops.index.scatter_nd import scatter_nd, scatter_nd_add
from jaxops.ops.index.sequences import reverse_sequence
from jaxops.ops.index.sets import argwhere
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
    """`ScatterNdAdd`, `ScatterNdSub` or `ScatterNdUpdate`."""
    return translator.op(op.replace("TensorScatter", "ScatterNd"))(*inputs)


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


@translator.entry(*(f"UnsortedSegment{how}" for how in ("Sum", "Prod", "Max", "Min")))
def _by_unsorted_ids(x: Array, ids: Array, number: Array, *, op: str) -> Array:
    """A negative id is dropped."""
    n = scalar("num_segments", number)
    y = recipes.by_unsorted_ids(translator.op(op), x, ids, n, out_of_range="zero")
    return ensure(less(ids, n), y, message=f"an id is not below {n}")


@translator.entry(*(f"Segment{how}" for how in ("Sum", "Mean", "Prod", "Max", "Min")))
def _by_sorted_ids(x: Array, ids: Array, *, op: str) -> Array:
    return recipes.by_sorted_ids(translator.op(op), x, ids)


@translator.entry("Where")
def _where(condition: Array) -> Array:
    return argwhere(condition)


@translator.entry("Unique", "UniqueWithCounts")
def _unique(x: Array, *, op: str, out_idx: Any = np.int32) -> list[Array]:
    return recipes.first_appearances(x, op != "Unique", out_idx)


@translator.entry("ListDiff")
def _list_diff(x: Array, y: Array, *, out_idx: Any = np.int32) -> list[Array]:
    return recipes.difference(x, y, out_idx)


@translator.entry("SparseTensorDenseAdd")
def _add_sparse(indices: Array, values: Array, shape: Array, dense: Array) -> Array:
    if constant("shape", shape) != dense.shape:
        raise ValueError(f"the sparse shape is {list(shape)}, but the other is {describe(dense)}")
    return scatter_nd_add(dense, indices, values)
