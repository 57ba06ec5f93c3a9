"""The elementwise ops."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy import special

import jaxops as jo
from benchmarks.rows import (
    SLOW_SIDES,
    Mode,
    beside_jax,
    integers,
    near_one,
    normal,
    probabilities,
    same_name,
)


def _cast(function: Callable[..., Array], dtype: Any) -> Callable[[Array], Array]:
    return lambda x: function(x, dtype)


def _clip_by_global_norm(*arrays: Array) -> tuple[list[Array], Array]:
    norm = jnp.sqrt(sum((x * x).sum() for x in arrays))
    return [x * jnp.minimum(1, 2 / norm) for x in arrays], norm


_ON_BITS = "bitwise_and bitwise_or bitwise_xor left_shift right_shift"
_COMPARISONS = "equal not_equal greater greater_equal less less_equal logical_and logical_or"


ROWS = [
    *same_name(jnp, "add subtract multiply divide maximum minimum power floor_divide mod fmod", 2),
    *beside_jax(
        "`squared_difference`",
        jo.squared_difference,
        "(x - y) ** 2",
        lambda x, y: (x - y) ** 2,
        probabilities,
    ),
    *same_name(jnp, "negative abs square sqrt reciprocal exp log log1p", 1),
    *same_name(jnp, "expm1 sin cos tan atan sinh cosh asinh", 1),
    *same_name(jnp, "atan2", 2),
    *same_name(jnp, "asin acos atanh", 1, inputs=lambda n: [near_one(n, n) / 2]),
    *same_name(jnp, "acosh", 1, inputs=lambda n: [near_one(n, n) * 2]),
    *same_name(jnp, "floor ceil round sign", 1),
    *same_name(
        jnp, _ON_BITS, 2, Mode.FORWARD, lambda n: [integers(2**20, n, n), integers(9, n, n)]
    ),
    *same_name(jnp, "bitwise_not", 1, Mode.FORWARD, lambda n: [integers(2**20, n, n)]),
    *same_name(lax, "rsqrt erf stop_gradient", 1),
    *same_name(jnp, f"{_COMPARISONS} logical_xor", 2, Mode.FORWARD),
    *same_name(jnp, "logical_not isfinite isnan isinf", 1, Mode.FORWARD),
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
    *same_name(special, "gammaln digamma", 1),
    *same_name(special, "xlogy", 2),
    *same_name(special, "gammainc gammaincc", 2, sides=SLOW_SIDES),
    *same_name(special, "zeta", 2, inputs=lambda n: [3 * near_one(n, n)] * 2, sides=SLOW_SIDES),
    *beside_jax(
        "`polygamma`",
        partial(jo.polygamma, 2),
        "special.polygamma",
        partial(special.polygamma, 2),
        lambda n: [near_one(n, n)],
        sides=SLOW_SIDES,
    ),
    *beside_jax(
        "`betainc`, for `x`",
        partial(jo.betainc, 2.5, 4.0),
        "special.betainc",
        partial(special.betainc, 2.5, 4.0),
        lambda n: probabilities(n)[:1],
        sides=SLOW_SIDES,
    ),
    *same_name(jnp, "clip", 1, inputs=lambda n: [normal(n, n)], min=-0.5, max=1.0),
    *beside_jax(
        "`clip_by_norm`",
        partial(jo.clip_by_norm, max_norm=2.0, axis=1),
        "x * minimum(1, c / norm)",
        lambda x: x * jnp.minimum(1, 2 / jnp.linalg.norm(x, axis=1, keepdims=True)),
    ),
    *beside_jax(
        "`clip_by_global_norm`",
        lambda *xs: jo.clip_by_global_norm(xs, 2.0),
        "the same in jnp",
        _clip_by_global_norm,
        probabilities,
    ),
]
