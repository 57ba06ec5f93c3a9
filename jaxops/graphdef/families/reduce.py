"""TensorFlow's reductions."""

import math
from typing import Any

import numpy as np
from jax import Array

from jaxops.core.attributes import axis_set
from jaxops.core.parameters import constant, scalar
from jaxops.graphdef.translation import translator
from jaxops.ops.math.arithmetic import truncate_divide
from jaxops.ops.math.casting import in_dtype
from jaxops.ops.reduce import reductions
from jaxops.ops.reduce.selection import top_k

_INT64 = np.dtype(np.int64)


@translator.entry("Sum", "Prod", "Max", "Min", "All", "Any")
def _reduce(x: Array, axes: Array, *, op: str, keep_dims: bool = False) -> Array:
    return in_dtype(translator.op(op)(x, constant("axes", axes), keepdims=keep_dims), x.dtype)


@translator.entry("Mean")
def _mean(x: Array, axes: Array, *, keep_dims: bool = False) -> Array:
    named = axis_set(constant("axes", axes), x.ndim)
    if x.dtype.kind not in "iu":
        return reductions.mean(x, named, keepdims=keep_dims)
    total = reductions.sum(in_dtype(x, _INT64), named, keepdims=keep_dims)
    return in_dtype(
        truncate_divide(total, math.prod(x.shape[axis] for axis in named) or 1), x.dtype
    )


@translator.entry("ArgMax", "ArgMin")
def _position(x: Array, axis: Array, *, op: str, output_type: Any = _INT64) -> Array:
    return in_dtype(translator.op(op)(x, scalar("axis", axis)), output_type)


@translator.entry("Cumsum", "Cumprod")
def _scan(
    x: Array, axis: Array, *, op: str, exclusive: bool = False, reverse: bool = False
) -> Array:
    return translator.op(op)(x, scalar("axis", axis), exclusive=exclusive, reverse=reverse)


@translator.entry("TopKV2")
def _top_k_v2(
    x: Array, k: Array, *, sorted: bool = True, index_type: Any = np.int32
) -> list[Array]:
    values, indices = top_k(x, scalar("k", k))  # unsorted means in any order
    return [values, in_dtype(indices, index_type)]


@translator.entry("TopK")
def _top_k(x: Array, *, k: int, sorted: bool = True) -> tuple[Array, Array]:
    return top_k(x, k)
