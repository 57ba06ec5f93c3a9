"""Dealing rows out to partitions and stitching them back, where shapes depend on the data."""

import itertools
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.attributes import count, countable, integers, number_of_results
from jaxops.core.checks import Requirement, all_of
from jaxops.core.decorator import op
from jaxops.core.errors import describe
from jaxops.core.types import Arguments, ArrayLike, Axis, Ints, Shape, Spec
from jaxops.ops.common import rows
from jaxops.ops.common.bounds import concrete, in_range
from jaxops.ops.common.promotion import promotable
from jaxops.ops.index.group_ranks import ranks_in_group


@op(
    family="index",
    arrays=("x", "partitions"),
    indices="partitions",
    linear="x",
    overflows=False,
    nd4j="dynamic_partition",
    tensorflow="DynamicPartition",
)
def dynamic_partition(
    x: ArrayLike, partitions: ArrayLike, num_partitions: Axis, *, size: Ints | None = None
) -> list[Array]:
    """Deal the rows of `x` out to several arrays, keeping their order.

    Args:
        x: `[*leading, ...]`.
        partitions: `[*leading]`, the number of the array that each row goes to.
        num_partitions: The number of arrays.
        size: The number of rows in each result, or one number for all. It is needed under `jit`.

    Returns:
        A list of `num_partitions` arrays, each `[rows, ...]`. Spare rows are zeros.

    Gradient:
        Each row gets the cotangent of the place that it went to.

    Raises:
        ValueError: If the shapes do not match, a number is out of range, or an array has too little
            room. Under `jit`, a bad traced value makes a float result NaN instead.
        TypeError: If `partitions` does not hold integers, or is traced while `size` is missing.

    Examples:
        >>> jo.dynamic_partition([5, 6, 7], [1, 0, 1], 2)
        [Array([6], dtype=int32), Array([5, 7], dtype=int32)]
    """
    sizes: Any = size
    slots, order = _slots(partitions, sizes), jnp.arange(partitions.size, dtype=np.int32)
    sources = rows.combine("set", jnp.full(sum(sizes), -1, np.int32), slots, order, "zero")
    table = x.reshape(partitions.size, *x.shape[partitions.ndim :])
    return [rows.take(table, part, "zero") for part in lax.split(sources, sizes)]


@dynamic_partition.backward
def _dynamic_partition_backward(g: list[Array], partitions: Array, size: Shape) -> Array:
    return rows.take(jnp.concatenate(g), _slots(partitions, size).reshape(partitions.shape), "zero")


@dynamic_partition.measure
def _count_the_rows(partitions: Any, num_partitions: int, size: Any) -> Arguments:
    if size is not None:
        return {}
    ids = concrete("partitions", partitions, "size")
    valid = ids[(ids >= 0) & (ids < number_of_results("num_partitions", num_partitions))]
    return dict(size=np.bincount(valid.astype(np.intp), minlength=num_partitions))


@dynamic_partition.prepare
def _size_each_partition(x: Spec, partitions: Spec, num_partitions: int, size: Any) -> Arguments:
    number_of_results("num_partitions", num_partitions)
    if x.shape[: partitions.ndim] != partitions.shape:
        raise ValueError(
            f"partitions is {describe(partitions)}, not the leading shape of {describe(x)}"
        )
    sizes = integers("size", size if type(size) is tuple else (size,) * num_partitions, least=0)
    if len(sizes) != num_partitions:
        raise ValueError(f"size has {len(sizes)} entries for {num_partitions} partitions")
    return dict(size=sizes)


@dynamic_partition.requires
def _partitions_exist_and_have_room(partitions: Array, size: Shape) -> Requirement | None:
    def holds(partitions: Array) -> Array:
        counts = rows.total(jnp.ones((), np.int32), partitions, (len(size),), "zero")
        return (counts <= np.array(size)).all()

    def fault(partitions: np.ndarray) -> str | None:
        counts = np.bincount(partitions.ravel().astype(np.intp), minlength=len(size))
        full = np.argmax(counts > size)
        message = f"partition {full} has {counts[full]} rows, but its size is {size[full]}"
        return message if counts[full] > size[full] else None

    exist = in_range("partitions", partitions, len(size))
    return all_of(exist, Requirement((partitions,), holds, fault))


@dynamic_partition.examples
def _all_in_the_first(shape: Shape, dtype: np.dtype[Any]) -> tuple[np.ndarray, np.ndarray]:
    return np.ones(shape, dtype), np.zeros(shape[:1], np.int32)


def _slots(partitions: Array, sizes: Shape) -> Array:
    """Return each row's place in the results, laid end to end."""
    ids = rows.positions(partitions.ravel(), len(sizes))
    starts = jnp.array([0, *itertools.accumulate(sizes)], np.int32)
    return rows.take(starts, ids, "clip") + ranks_in_group(ids, len(sizes))


@op(
    family="index",
    lists=("indices", "data"),
    indices="indices",
    linear="data",
    overflows=False,
    nd4j="dynamic_stitch",
    tensorflow=("DynamicStitch", "ParallelDynamicStitch"),
)
def dynamic_stitch(
    indices: Sequence[ArrayLike], data: Sequence[ArrayLike], *, size: Axis | None = None
) -> Array:
    """Merge arrays, so that `out[indices[k][i]] = data[k][i]`.

    Args:
        indices: A list of integer arrays. If an index repeats, the last one wins.
        data: A list of as many arrays. `data[k]` is `[*indices[k].shape, ...]`.
        size: The number of rows; by default, enough for the largest index. It is needed under
            `jit`.

    Returns:
        `[size, ...]`. A row that no index names is zeros.

    Gradient:
        Each row's cotangent goes to the data that won it.

    Raises:
        ValueError: If the shapes do not match, or an index is out of range. Under `jit`, a bad
            traced value makes a float result NaN instead.
        TypeError: If the indices are not integers, or are traced while `size` is missing.

    Examples:
        >>> jo.dynamic_stitch([[1], [0, 2]], [[6], [5, 7]])
        Array([5, 6, 7], dtype=int32)
    """
    row = data[0].shape[indices[0].ndim :]
    table = jnp.concatenate([x.reshape(i.size, *row) for i, x in zip(indices, data, strict=True)])
    targets, order = _joined(indices), jnp.arange(table.shape[0], dtype=np.int32)
    last = rows.combine("max", jnp.full(size, -1, np.int32), targets, order, "zero")
    return rows.take(table, last, "zero")


@dynamic_stitch.backward
def _dynamic_stitch_backward(g: Array, indices: list[Array], size: int) -> list[Array]:
    winners = lax.split(rows.last_writes(_joined(indices), size, "zero"), [i.size for i in indices])
    return [rows.take(g, w.reshape(i.shape), "zero") for w, i in zip(winners, indices, strict=True)]


@dynamic_stitch.measure
def _fit_the_largest_index(indices: list[Any], size: int | None) -> Arguments:
    if size is not None:
        return {}
    values = [concrete("indices", each, "size") for each in indices]
    return dict(size=max((int(each.max(initial=0)) + 1 for each in values if each.size), default=0))


@dynamic_stitch.prepare
def _match_indices_with_data(indices: list[Spec], data: list[Spec], size: int) -> Arguments:
    if len(indices) != len(data):
        raise ValueError(f"there are {len(indices)} arrays of indices and {len(data)} of data")
    row = data[0].shape[indices[0].ndim :]
    for k, (i, x) in enumerate(zip(indices, data, strict=True)):
        if x.shape != i.shape + row:
            raise ValueError(
                f"data[{k}] is {describe(x)}, but must have shape {list(i.shape + row)}"
            )
    countable(count("size", size), *row)
    return {}


@dynamic_stitch.requires
def _rows_exist_and_fit(indices: list[Array], data: list[Array], size: int) -> Requirement | None:
    exist = (in_range(f"indices[{k}]", i, size) for k, i in enumerate(indices))
    return all_of(*exist, promotable(data=data))


def _joined(indices: Sequence[Array]) -> Array:
    return jnp.concatenate([rows.positions(each.ravel(), 0) for each in indices])
