"""The indexing ops and routing. Plain JAX validates nothing."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

import jaxops as jo
from benchmarks.rows import (
    Mode,
    Rival,
    Row,
    beside_jax,
    integers,
    normal,
    permutations,
    same_name,
    size,
)


def _reverse_prefixes(x: Array, lengths: Array) -> Array:
    step, length = jnp.arange(x.shape[1]), lengths[:, None]
    return jnp.take_along_axis(x, jnp.where(step < length, length - 1 - step, step), 1)


TUNED = [
    *(
        Row(
            f"`reverse_sequence`, {size(batch, 1000)}",
            Mode.BOTH,
            lambda batch=batch: [normal(batch, 1000), integers(1001, batch)],
            jo.reverse_sequence,
            [Rival("`take_along_axis`", _reverse_prefixes)],
        )
        for batch in (1000, 10_000)
    ),
    *(
        Row(
            f"`apply_permutation`, bfloat16 {size(rows, 256)}",
            Mode.BOTH,
            lambda rows=rows: [normal(rows, 256, dtype=jnp.bfloat16), permutations(rows)],
            jo.apply_permutation,
            [Rival("`x[p]`", lambda x, p: x[p])],
        )
        for rows in (4096, 40_960)
    ),
]


def _in_segments(function: Callable[..., Array], x: Array, ids: Array) -> Array:
    return function(x, ids, len(x) // 8)


def _segment_mean(x: Array, ids: Array, n: int) -> Array:
    return jax.ops.segment_sum(x, ids, n) / jnp.bincount(ids, length=n).clip(1)[:, None]


def _segment_softmax(x: Array, ids: Array, n: int) -> Array:
    weights = jnp.exp(x - jax.ops.segment_max(jax.lax.stop_gradient(x), ids, n)[ids])
    return weights / jax.ops.segment_sum(weights, ids, n)[ids]


def _segment_prod(x: Array, ids: Array, n: int) -> Array:
    """For positive numbers only: `jax.ops.segment_prod` has no gradient."""
    return jnp.exp(jax.ops.segment_sum(jnp.log(x), ids, n))


def _indexed(
    op: Any,
    label: str,
    theirs: Callable[..., Any],
    inputs: Callable[[int], Sequence[Any]],
    ours: Callable[..., Any] | None = None,
    mode: Mode = Mode.BOTH,
) -> list[Row]:
    """Return rows with validation on, and then off."""
    ours = ours or op
    unchecked = partial(ours, out_of_range="clip")
    return [
        *beside_jax(f"`{op.name}`", ours, label, theirs, inputs, mode),
        *beside_jax(f'`{op.name}`, `"clip"`', unchecked, label, theirs, inputs, mode),
    ]


def _scatter(nd4j: str, method: str, distinct: bool = False) -> list[Row]:
    """JAX differentiates some scatters only if it is promised distinct indices."""

    def inputs(n: int) -> list[np.ndarray]:
        indices = permutations(n)[: n // 2] if distinct else integers(n, n // 2)
        updates = 2 + abs(normal(n // 2, n, seed=1))
        return [normal(n, n), indices[:, None] if "_nd_" in nd4j else indices, updates]

    def theirs(x: Array, indices: Array, updates: Array) -> Array:
        if method == "divide":
            return x.at[indices].multiply(1 / updates, unique_indices=True)
        return getattr(x.at[indices.ravel()], method)(updates, unique_indices=distinct)

    return _indexed(jo.get_op(nd4j), f".at[].{method}", theirs, inputs)


def _rows(n: int) -> list[np.ndarray]:
    return [normal(n, n), integers(n, n)]


def _partition(x: Array, ids: Array) -> list[Array]:
    n = len(ids)
    places = [jnp.flatnonzero(ids == k, size=n // 4, fill_value=n) for k in range(4)]
    return [x.at[each].get(mode="fill", fill_value=0) for each in places]


def _route(x: Array, ids: Array, weights: Array) -> Array:
    plan = jo.group_by(ids, 8, capacity=len(x) // 4)
    return jo.combine(2 * jo.dispatch(x, plan), plan, weights)


def _route_by_cumsum(x: Array, ids: Array, weights: Array) -> Array:
    capacity, hot = len(x) // 4, jax.nn.one_hot(ids.ravel(), 8, dtype=int)
    rank = (hot * (hot.cumsum(0) - 1)).sum(1).reshape(ids.shape)
    rows = jnp.zeros((8, capacity, x.shape[1])).at[ids, rank].add(x[:, None])
    return ((2 * rows).at[ids, rank].get(mode="fill", fill_value=0) * weights[..., None]).sum(1)


def _segments(length: int, *shape: int) -> Row:
    """A long segment is added in runs, where JAX's sum drifts."""
    n, is_short = shape[0] // length, length < 100
    theirs = partial(jax.ops.segment_sum, num_segments=n)
    return Row(
        f"`segment_sum`, {size(*shape)} in segments of {length:,}",
        Mode.FORWARD,
        lambda: [normal(*shape), integers(n, shape[0])],
        partial(jo.segment_sum, num_segments=n),
        [Rival("`ops.segment_sum`", theirs, same_result=is_short)],
    )


ROWS = [
    *_indexed(jo.gather, "x[i]", lambda x, i: x[i], _rows),
    *_indexed(
        jo.gather_nd,
        "x[i, j]",
        lambda x, i: x[i[:, 0], i[:, 1]],
        lambda n: [normal(n, n), integers(n, n * n // 8, 2)],
    ),
    *_scatter("scatter_add", "add"),
    *_scatter("scatter_sub", "subtract"),
    *_scatter("scatter_mul", "multiply", distinct=True),
    *_scatter("scatter_div", "divide", distinct=True),
    *_scatter("scatter_max", "max"),
    *_scatter("scatter_min", "min"),
    *_scatter("scatter_upd", "set"),
    *_scatter("scatter_nd_add", "add"),
    *_scatter("scatter_nd_sub", "subtract"),
    *_scatter("scatter_nd_update", "set"),
    *_indexed(
        jo.scatter_nd,
        ".at[].add",
        lambda x, i: jnp.zeros_like(x).at[i].add(x),
        _rows,
        lambda x, i, **options: jo.scatter_nd(i[:, None], x, x.shape, **options),
    ),
    *_indexed(
        jo.segment_sum,
        "ops.segment_sum",
        lambda x, ids: jax.ops.segment_sum(x, ids, len(x)),
        _rows,
        lambda x, ids, **options: jo.segment_sum(x, ids, len(x), **options),
    ),
    *(_segments(length, *shape) for shape in [(1_000_000,), (16_384, 64)] for length in (8, 8192)),
    *(
        row
        for name, label, theirs in [
            ("segment_mean", "ops.segment_sum", _segment_mean),
            ("segment_max", "ops.segment_max", jax.ops.segment_max),
            ("segment_softmax", "ops.segment_sum", _segment_softmax),
            ("segment_prod", "ops.segment_sum", _segment_prod),
        ]
        for row in beside_jax(
            f"`{name}`",
            partial(_in_segments, getattr(jo, name)),
            label,
            partial(_in_segments, theirs),
            lambda n: [1 + normal(n, n) / 8, integers(n // 8, n)],
        )
    ),
    *_indexed(
        jo.one_hot,
        "nn.one_hot",
        lambda i: jax.nn.one_hot(i, len(i)),
        lambda n: [integers(n, n)],
        lambda i, **options: jo.one_hot(i, len(i), **options),
        Mode.FORWARD,
    ),
    *beside_jax(
        "`where`",
        jo.where,
        "jnp.where",
        jnp.where,
        lambda n: [normal(n, n) > 0, normal(n, n, seed=1), normal(n, n, seed=2)],
    ),
    *beside_jax(
        "`apply_permutation`",
        jo.apply_permutation,
        "x[p]",
        lambda x, p: x[p],
        lambda n: [normal(n, n), permutations(n)],
    ),
    *beside_jax(
        "`is_permutation`",
        jo.is_permutation,
        "jnp.sort",
        lambda p: (jnp.sort(p) == jnp.arange(len(p))).all(1),
        lambda n: [permutations(n, n)],
        Mode.FORWARD,
    ),
    *beside_jax(
        "`sequence_mask`",
        lambda lengths: jo.sequence_mask(lengths, len(lengths)),
        "arange < lengths",
        lambda lengths: jnp.arange(len(lengths)) < lengths[:, None],
        lambda n: [integers(n, n)],
        Mode.FORWARD,
    ),
    *beside_jax(
        "`dynamic_partition`",
        lambda x, ids: jo.dynamic_partition(x, ids, 4, size=len(x) // 4),
        "flatnonzero",
        _partition,
        lambda n: [normal(n, n), permutations(n) % 4],
    ),
    *beside_jax(
        "`dynamic_stitch`",
        lambda x, i: jo.dynamic_stitch([i], [x], size=len(x)),
        ".at[].set",
        lambda x, i: jnp.zeros_like(x).at[i].set(x),
        _rows,
    ),
    *beside_jax(
        "top-2 routing to 8 groups",
        _route,
        "one_hot, cumsum",
        _route_by_cumsum,
        lambda n: [normal(n, n), integers(8, n, 2), normal(n, 2)],
    ),
    *same_name(
        jnp, "argwhere nonzero", 1, Mode.FORWARD, lambda n: [integers(999, n, n) == 0], size=2048
    ),
    *same_name(jnp, "unique", 1, Mode.FORWARD, lambda n: [integers(64, n, n)], size=64),
    *same_name(
        jnp,
        "compress",
        2,
        inputs=lambda n: [np.arange(n) % (n // 32) == 0, normal(n, n)],
        axis=0,
        size=32,
    ),
    *same_name(
        jnp,
        "searchsorted isin",
        2,
        Mode.FORWARD,
        lambda n: [np.arange(n, dtype=np.int32) * 3, integers(3 * n, n, n)],
    ),
]
ROWS += beside_jax(
    "`take_along_axis`",
    jo.take_along_axis,
    "jnp.take_along_axis",
    partial(jnp.take_along_axis, axis=-1),
    lambda n: [normal(n, n), integers(n, n, n // 8)],
)
