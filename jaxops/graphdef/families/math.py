"""TensorFlow's arithmetic and reductions, which keep their operands' dtype."""

import functools
import math
from typing import Any, Literal

import numpy as np
from jax import Array

from jaxops.core.attributes import axis_set
from jaxops.core.parameters import constant, scalar
from jaxops.core.registry import get_op
from jaxops.graphdef.translation import translates
from jaxops.ops.math.arithmetic import add, divide_as_in_c, truncate_divide
from jaxops.ops.math.casting import bitcast, ensure, in_dtype
from jaxops.ops.math.logic import isfinite
from jaxops.ops.reduce import reductions
from jaxops.ops.reduce.selection import top_k

_INT64 = np.dtype(np.int64)

translates("Div", "RealDiv")(divide_as_in_c)


@translates("Reciprocal", "Inv")
def _reciprocal(x: Array) -> Array:
    return divide_as_in_c(1, x) if x.dtype.kind in "iu" else get_op("Reciprocal")(x)


@translates("AddN")
def _add_n(*terms: Array) -> Array:
    return functools.reduce(add, terms)


@translates("Equal", "NotEqual")
def _equality(
    x: Array, y: Array, *, op: str, incompatible_shape_error: Literal[True] = True
) -> Array:
    return get_op(op, "tensorflow")(x, y)


@translates("Cast")
def _cast(x: Array, *, DstT: Any, Truncate: Literal[False] = False) -> Array:
    return in_dtype(x.real if x.dtype.kind == "c" and DstT.kind not in "cb" else x, DstT)


@translates("Bitcast")
def _bitcast(x: Array, *, type: Any) -> Array:
    return bitcast(x, type)


@translates("Assert")
def _assert(condition: Array, *, summarize: int = 3) -> Array:
    return ensure(condition)


@translates("CheckNumerics")
def _check_numerics(x: Array, *, message: str = "") -> Array:
    return ensure(isfinite(x), x, message=message)


@translates("Sum", "Prod", "Max", "Min", "All", "Any")
def _reduce(x: Array, axes: Array, *, op: str, keep_dims: bool = False) -> Array:
    return in_dtype(
        get_op(op, "tensorflow")(x, constant("axes", axes), keepdims=keep_dims), x.dtype
    )


@translates("Mean")
def _mean(x: Array, axes: Array, *, keep_dims: bool = False) -> Array:
    named = axis_set(constant("axes", axes), x.ndim)
    if x.dtype.kind not in "iu":
        return reductions.mean(x, named, keepdims=keep_dims)
    total = reductions.sum(in_dtype(x, _INT64), named, keepdims=keep_dims)
    return in_dtype(
        truncate_divide(total, math.prod(x.shape[axis] for axis in named) or 1), x.dtype
    )


@translates("ArgMax", "ArgMin")
def _position(x: Array, axis: Array, *, op: str, output_type: Any = _INT64) -> Array:
    return in_dtype(get_op(op, "tensorflow")(x, scalar("axis", axis)), output_type)


@translates("Cumsum", "Cumprod")
def _scan(
    x: Array, axis: Array, *, op: str, exclusive: bool = False, reverse: bool = False
) -> Array:
    return get_op(op, "tensorflow")(x, scalar("axis", axis), exclusive=exclusive, reverse=reverse)


@translates("TopKV2")
def _top_k_v2(
    x: Array, k: Array, *, sorted: bool = True, index_type: Any = np.int32
) -> list[Array]:
    values, indices = top_k(x, scalar("k", k))  # unsorted means in any order
    return [values, in_dtype(indices, index_type)]


@translates("TopK")
def _top_k(x: Array, *, k: int, sorted: bool = True) -> tuple[Array, Array]:
    return top_k(x, k)
