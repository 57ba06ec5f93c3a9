"""Reductions and running totals."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

import jaxops as jo
from benchmarks.rows import (
    Mode,
    Rival,
    Row,
    beside_jax,
    integers,
    near_one,
    normal,
    permutations,
    same_name,
    size,
)


def _along(name: str, axis: int, note: str = "", data: Any = near_one) -> Row:
    return Row(
        f"`{name}`, axis {axis} of {size(1024, 1024)}{note}",
        Mode.BOTH,
        lambda: [data(1024, 1024)],
        partial(getattr(jo, name), axis=axis),
        [Rival(f"`jnp.{name}`", partial(getattr(jnp, name), axis=axis))],
    )


def _with_zeros(*shape: int) -> np.ndarray:
    return near_one(*shape) * (integers(1024, *shape) > 0)


def _distinct(n: int) -> list[np.ndarray]:
    return [np.float32(permutations(n, n))]


def _top(k: int, rows: int, n: int) -> Row:
    return Row(
        f"`top_k`, {k} of {n:,}, {rows:,} rows",
        Mode.BOTH,
        lambda: [normal(rows, n)],
        partial(jo.top_k, k=k),
        [Rival("`lax.top_k`", partial(lax.top_k, k=k))],
    )


TUNED = [
    _along("prod", 1),
    _along("prod", 1, ", with zeros", _with_zeros),
    _along("cumsum", 0),
    _top(2, 16_384, 64),
]


FALLBACKS = [
    _along("prod", 0),
    _along("cumsum", 1),
    _along("cumprod", 0),
    _top(3, 256, 4096),
    _top(256, 256, 4096),
]


ROWS = [
    *same_name(jnp, "sum mean prod max min cumsum cumprod", 1, axis=1),
    *same_name(jnp, "sort", 1, axis=1),
    *same_name(jnp, "all any argmax argmin argsort", 1, Mode.FORWARD, axis=1),
    *same_name(jnp, "var std", 1, axis=1),
    *same_name(jnp.linalg, "norm vector_norm", 1, axis=1),
    *same_name(jax.nn, "logsumexp", 1, axis=1),
    *beside_jax(
        "`cosine_similarity`",
        jo.cosine_similarity,
        "dot / (norm * norm)",
        lambda x, y: (x * y).sum(1) / (jnp.linalg.norm(x, axis=1) * jnp.linalg.norm(y, axis=1)),
        lambda n: [normal(n, n), near_one(n, n, seed=1)],
    ),
    *same_name(jnp, "median", 1, inputs=_distinct, axis=1),
    *same_name(jnp, "quantile percentile", 1, inputs=_distinct, q=0.25, axis=1),
    *same_name(jnp, "count_nonzero", 1, Mode.FORWARD, axis=1),
    *same_name(
        jnp, "bincount", 2, inputs=lambda n: [integers(99, n * n), normal(n * n)], length=99
    ),
    *same_name(jnp, "histogram", 1, Mode.FORWARD, lambda n: [normal(n, n)], bins=64, range=(-4, 4)),
]
ROWS += [
    row
    for name in ("mean", "var")
    for row in beside_jax(
        f"`{name}` with `where`",
        lambda x, mask, name=name: getattr(jo, name)(x, 1, where=mask),
        f"jnp.{name}",
        lambda x, mask, name=name: getattr(jnp, name)(x, 1, where=mask),
        lambda n: [normal(n, n), integers(4, n, n) > 0],
    )
]
