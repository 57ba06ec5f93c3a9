"""ONNX's reductions, which keep the dtype and by default the axes."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.attributes import axis_set, one_axis
from jaxops.core.precision import is_inexact, upcast
from jaxops.core.values import scalar
from jaxops.onnx.operands import Ints, listed
from jaxops.onnx.translation import defined, translator
from jaxops.ops.common import extremes
from jaxops.ops.common.axes import number_along
from jaxops.ops.math import elementary
from jaxops.ops.math.bits import bitwise_not
from jaxops.ops.math.casting import in_dtype
from jaxops.ops.reduce import reductions
from jaxops.ops.reduce.norms import vector_norm
from jaxops.ops.reduce.selection import top_k
from jaxops.ops.reduce.statistics import logsumexp
from jaxops.ops.shape.reordering import reverse

defined("LogCumSumExp")


def _reduction(name: str) -> Callable[[Callable[[Array, Ints], Array]], Any]:
    """Enter a function that reduces `x` over some axes and keeps them."""

    def enter(reduce: Callable[[Array, Ints], Array]) -> Any:
        def entry(
            x: Array,
            axes_input: Array | None = None,
            *,
            axes: Ints = (),
            keepdims: int = 1,
            noop_with_empty_axes: int = 0,
        ) -> Array:
            given = listed("axes", axes_input, axes)
            named = axis_set(given if given or noop_with_empty_axes else None, x.ndim)
            y = in_dtype(reduce(x, named), x.dtype)
            return y if keepdims else y.squeeze(named)

        entry.__doc__ = reduce.__doc__
        translator.entry(name)(entry)
        return reduce

    return enter


@_reduction("ReduceSum")
def _sum(x: Array, axes: Ints) -> Array:
    return reductions.sum(x, axes, keepdims=True)


@_reduction("ReduceProd")
def _product(x: Array, axes: Ints) -> Array:
    return reductions.prod(x, axes, keepdims=True)


@_reduction("ReduceMax")
def _max(x: Array, axes: Ints) -> Array:
    if 0 in x.shape:
        return jnp.max(x, axes, keepdims=True, initial=extremes.lowest(x.dtype))
    return reductions.max(x, axes, keepdims=True)


@_reduction("ReduceMin")
def _min(x: Array, axes: Ints) -> Array:
    if 0 in x.shape:
        return jnp.min(x, axes, keepdims=True, initial=extremes.highest(x.dtype))
    return reductions.min(x, axes, keepdims=True)


@_reduction("ReduceMean")
def _mean(x: Array, axes: Ints) -> Array:
    """The mean of integers is truncated, and that of nothing is 0."""
    if is_inexact(x) and number_along(x, axes) == 0:
        return _sum(x, axes)
    if is_inexact(x):
        return reductions.mean(x, axes, keepdims=True)
    n = number_along(x, axes) or 1
    rests = jnp.fmod(x, n)  # summed apart from the quotients, since the whole sum may not fit
    carried, rest = jnp.divmod(_sum(rests, axes), n)
    floor = _sum((x - rests) // n, axes) + carried
    return floor + ((floor < 0) & (rest != 0))


@_reduction("ReduceL1")
def _sum_of_sizes(x: Array, axes: Ints) -> Array:
    """The sum of absolute values."""
    return _sum(elementary.abs(x), axes)


@_reduction("ReduceL2")
def _length(x: Array, axes: Ints) -> Array:
    """The Euclidean length, by `vector_norm`."""
    if is_inexact(x):
        return vector_norm(x, axis=axes, keepdims=True)
    return elementary.sqrt(_sum_of_squares(in_dtype(x, np.float64), axes))  # exact, where whole


@_reduction("ReduceSumSquare")
def _sum_of_squares(x: Array, axes: Ints) -> Array:
    """The sum of squares."""
    return _sum(elementary.square(upcast(x)), axes)


@_reduction("ReduceLogSum")
def _log_of_sum(x: Array, axes: Ints) -> Array:
    """The logarithm of the sum."""
    return elementary.log(_sum(upcast(x), axes))


@_reduction("ReduceLogSumExp")
def _log_sum_exp(x: Array, axes: Ints) -> Array:
    return logsumexp(x, axes, keepdims=True)


@translator.entry("ArgMax", "ArgMin")
def _position(
    x: Array, *, op: str, axis: int = 0, keepdims: int = 1, select_last_index: int = 0
) -> Array:
    found = translator.op(op)(
        reverse(x, axis) if select_last_index else x, axis, keepdims=bool(keepdims)
    )
    return in_dtype(x.shape[axis] - 1 - found if select_last_index else found, np.int64)


@translator.entry("CumSum", "CumProd")
def _scan(x: Array, axis: Array, *, op: str, exclusive: int = 0, reverse: int = 0) -> Array:
    options = dict(exclusive=bool(exclusive), reverse=bool(reverse))
    return in_dtype(translator.op(op)(x, scalar("axis", axis), **options), x.dtype)


@translator.entry("TopK")
def _top_k(
    x: Array,
    k_input: Array | None = None,
    *,
    k: Any = None,
    axis: int = -1,
    largest: int = 1,
    sorted: int = 1,  # unsorted means in any order
) -> list[Array]:
    def ranked(x: Array) -> Array:
        """Turn the order round, for the smallest. Negation would leave the lowest integer so."""
        return x if largest else elementary.negative(x) if is_inexact(x) else bitwise_not(x)

    lines = jnp.moveaxis(ranked(x), one_axis(axis, x.ndim), -1)
    values, indices = top_k(lines, k if k_input is None else scalar("k", k_input))
    return [jnp.moveaxis(y, -1, axis) for y in (ranked(values), in_dtype(indices, np.int64))]
