"""Arithmetic, reductions, activations and losses."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

import jaxops as jo
from benchmarks.rows import LEVEL, Mode, Rival, Row, beside_jax, integers, normal, size


def _near_one(*shape: int, seed: int = 0) -> np.ndarray:
    return 1 + normal(*shape, seed=seed) / 50


def _along(name: str, axis: int, target: float, note: str = "", data: Any = _near_one) -> Row:
    return Row(
        f"`{name}`, axis {axis} of {size(1024, 1024)}{note}",
        Mode.BOTH,
        lambda: [data(1024, 1024)],
        partial(getattr(jo, name), axis=axis),
        [Rival(f"`jnp.{name}`", partial(getattr(jnp, name), axis=axis), target)],
    )


def _with_zeros(*shape: int) -> np.ndarray:
    return _near_one(*shape) * (integers(1024, *shape) > 0)


def _top(k: int, rows: int, n: int, target: float) -> Row:
    return Row(
        f"`top_k`, {k} of {n:,}, {rows:,} rows",
        Mode.BOTH,
        lambda: [normal(rows, n)],
        partial(jo.top_k, k=k),
        [Rival("`lax.top_k`", partial(lax.top_k, k=k), target)],
    )


TUNED = [
    _along("prod", 1, 10),
    _along("prod", 1, 10, ", with zeros", _with_zeros),
    _along("cumsum", 0, 5),
    _top(2, 16_384, 64, 3),
]

FALLBACKS = [
    _along("prod", 0, LEVEL),
    _along("cumsum", 1, LEVEL),
    _along("cumprod", 0, LEVEL),
    _top(3, 256, 4096, LEVEL),
    _top(256, 256, 4096, LEVEL),
]


def _like(
    library: Any, names: str, arity: int, mode: Mode = Mode.BOTH, **options: Any
) -> list[Row]:
    """Compare each op with the function of the same name, on positive numbers."""
    prefix = {jnp: "jnp", lax: "lax", jax.nn: "nn"}[library]
    return [
        row
        for name in names.split()
        for row in beside_jax(
            f"`{name}`",
            partial(getattr(jo, name), **options),
            f"{prefix}.{name}",
            partial(getattr(library, name), **options),
            lambda n: [_near_one(n, n, seed=seed) for seed in range(arity)],
            mode,
        )
    ]


def _probabilities(n: int) -> list[np.ndarray]:
    return [_near_one(n, n, seed=seed) / 2 for seed in range(2)]


def _log_loss(p: Array, y: Array) -> Array:
    return -(y * jnp.log(p + 1e-7) + (1 - y) * jnp.log(1 - p + 1e-7)).mean()


def _sparse(logits: Array, labels: Array) -> Array:
    return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels[:, None], 1)[:, 0]


def _cast(function: Callable[..., Array], dtype: Any) -> Callable[[Array], Array]:
    return lambda x: function(x, dtype)


_COMPARISONS = "equal not_equal greater greater_equal less less_equal logical_and logical_or"

ROWS = [
    *_like(jnp, "add subtract multiply divide maximum minimum power floor_divide mod", 2),
    *beside_jax(
        "`squared_difference`",
        jo.squared_difference,
        "(x - y) ** 2",
        lambda x, y: (x - y) ** 2,
        _probabilities,
    ),
    *_like(jnp, "negative abs square sqrt reciprocal exp log log1p tanh", 1),
    *_like(lax, "rsqrt erf stop_gradient", 1),
    *_like(jax.nn, "relu sigmoid softmax log_softmax", 1),
    *_like(jnp, _COMPARISONS, 2, Mode.FORWARD),
    *_like(jnp, "logical_not isfinite", 1, Mode.FORWARD),
    *_like(jnp, "sum mean prod max min cumsum cumprod", 1, axis=1),
    *_like(jnp, "all any argmax argmin", 1, Mode.FORWARD, axis=1),
    *beside_jax("`astype`", _cast(jo.astype, np.float16), "astype", _cast(jnp.astype, np.float16)),
    *beside_jax(
        "`bitcast`",
        _cast(jo.bitcast, np.int32),
        "bitcast_convert_type",
        _cast(lax.bitcast_convert_type, np.int32),
        mode=Mode.FORWARD,
    ),
    *beside_jax("`identity`", jo.get_op("identity"), "x", lambda x: x),
    *beside_jax("`ensure`", lambda x: jo.ensure(x[0, 0] < 9, x), "x", lambda x: x),
    *beside_jax(
        "`softmax_cross_entropy`",
        jo.softmax_cross_entropy,
        "log_softmax",
        lambda logits, labels: -(labels * jax.nn.log_softmax(logits)).sum(-1),
        _probabilities,
    ),
    *beside_jax(
        "`sparse_softmax_cross_entropy`",
        jo.sparse_softmax_cross_entropy,
        "log_softmax",
        _sparse,
        lambda n: [normal(n, n), integers(n, n)],
    ),
    *beside_jax("`log_loss`", jo.log_loss, "jnp.log", _log_loss, _probabilities),
]
