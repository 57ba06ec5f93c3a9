"""The elementwise ops."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

import jaxops as jo
from benchmarks.rows import (
    Mode,
    Row,
    beside_jax,
    integers,
    near_one,
    probabilities,
    same_name,
)


def _cast(function: Callable[..., Array], dtype: Any) -> Callable[[Array], Array]:
    return lambda x: function(x, dtype)


def _on(inputs: Callable[[int], list[Any]], names: str, mode: Mode) -> list[Row]:
    pairs = {name: (getattr(jo, name), getattr(jnp, name)) for name in names.split()}
    return [
        row
        for name, (ours, theirs) in pairs.items()
        for row in beside_jax(f"`{name}`", ours, f"jnp.{name}", theirs, inputs, mode)
    ]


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
    *_on(lambda n: [near_one(n, n) / 2], "asin acos atanh", Mode.BOTH),
    *_on(lambda n: [near_one(n, n) * 2], "acosh", Mode.BOTH),
    *same_name(jnp, "floor ceil round sign", 1),
    *_on(lambda n: [integers(2**20, n, n), integers(9, n, n)], _ON_BITS, Mode.FORWARD),
    *_on(lambda n: [integers(2**20, n, n)], "bitwise_not", Mode.FORWARD),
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
]
