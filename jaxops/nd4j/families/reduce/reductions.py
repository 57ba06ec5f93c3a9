"""ND4J's reductions and statistics of one array."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.nd4j.convention import Call, synonyms, translator
from jaxops.nd4j.encoding import Rest, encoded, one_of, reduced_axes
from jaxops.ops.common.axes import number_along
from jaxops.ops.math.arithmetic import divide
from jaxops.ops.math.casting import as_summed, in_dtype
from jaxops.ops.math.elementary import log, square
from jaxops.ops.math.logic import equal, isinf, isnan
from jaxops.ops.math.special import xlogy
from jaxops.ops.reduce import reductions
from jaxops.ops.reduce.norms import vector_norm
from jaxops.ops.reduce.statistics import logsumexp, var
from jaxops.ops.shape.reordering import transpose
from jaxops.ops.shape.reshaping import reshape


@translator.entry(
    *(f"reduce_{how}" for how in ("sum", "mean", "prod", "max", "min")),
    *("all", "any", "argmax", "argmin"),
)
def _reduce(call: Call) -> Array:
    (keepdims,) = call.take("bargs", "keepdims", *call.take("targs", "keepdims", False))
    x, given = call.take("inputs", "x axes", None)
    y = translator.op(call.name)(x, reduced_axes(x, given, call.iargs), keepdims=bool(keepdims))
    keeps_dtype = call.name in ("reduce_sum", "reduce_prod") and hasattr(x, "dtype")
    return in_dtype(y, x.dtype) if keeps_dtype and x.dtype.kind in "iu" else y


@translator.entry("cumsum", "cumprod")
def _scan(call: Call) -> Array:
    if len(call.iargs) < 2:
        raise TypeError(f"iargs must be [exclusive, reverse, axes...]; got {len(call.iargs)}")
    (x, given), op = call.take("inputs", "x axes", None), translator.op(call.name)
    axes = reduced_axes(x, given, call.iargs[2:])
    options = dict(exclusive=call.iargs[0] == 1, reverse=call.iargs[1] == 1)
    if len(axes) == 1:
        return as_summed(op(x, axes[0], **options), x)
    # Several axes are scanned as one, in row-major order.
    order = [axis for axis in range(np.ndim(x)) if axis not in axes] + list(axes)
    moved = transpose(x, order)
    kept = moved.shape[: moved.ndim - len(axes)]
    merged = reshape(moved, (*kept, int(np.prod(moved.shape[len(kept) :]))))
    totals = as_summed(op(merged, -1, **options), x)
    return transpose(reshape(totals, moved.shape), np.argsort(order).tolist())


def _reduction(name: str, doc: str, reduce: Callable[..., Array]) -> None:
    """Enter a function of an array and the keywords `axis` and `keepdims`."""

    def entry(
        x: Array, over: Array | None = None, *, axes: Rest, keep: float = 0, keepdims: bool = False
    ) -> Array:
        return reduce(x, axis=reduced_axes(x, over, axes), keepdims=bool(keepdims or keep))

    entry.__doc__ = doc
    encoded(name)(entry)


def _of_magnitudes(reduce: Callable[..., Array]) -> Callable[..., Array]:
    return lambda x, **axes: reduce(abs(x), **axes)


def _entropy(x: Array, **axes: Any) -> Array:
    return -reductions.sum(xlogy(x, x), **axes)


for _name, _op in dict[str, Any](
    amax=reductions.max, amin=reductions.min, amean=reductions.mean, asum=reductions.sum,
    argamax=reductions.argmax, argamin=reductions.argmin,
).items():  # fmt: skip
    _reduction(_name, "Of the magnitudes.", _of_magnitudes(_op))
_reduction("reduce_norm1", "With `ord=1`.", functools.partial(vector_norm, ord=1))
_reduction("reduce_norm2", "", vector_norm)
_reduction("reduce_norm_max", "With `ord=inf`.", functools.partial(vector_norm, ord=np.inf))
_reduction("reduce_sqnorm", "", lambda x, **axes: reductions.sum(square(x), **axes))
_reduction("reduce_logsumexp", "", logsumexp)
_reduction("entropy", "`-sum(x * log(x))`.", _entropy)
_reduction(
    "shannonentropy", "`entropy` in bits.", lambda x, **axes: _entropy(x, **axes) / math.log(2)
)
_reduction("logentropy", "The logarithm of `entropy`.", lambda x, **axes: log(_entropy(x, **axes)))
_reduction("countNonZero", "", reductions.count_nonzero)
_reduction("countZero", "", lambda x, **axes: reductions.count_nonzero(equal(x, 0), **axes))
_reduction("hasinf", "", lambda x, **axes: reductions.any(isinf(x), **axes))
_reduction("hasnan", "", lambda x, **axes: reductions.any(isnan(x), **axes))


@encoded("norm")
def _norm(x: Array, *, axes: Rest, mode: float = 0) -> Array:
    """Mode 0, 1 and 3 are Euclidean, 2 sums the magnitudes, and 4 takes the largest."""
    return vector_norm(
        x, axis=reduced_axes(x, None, axes), ord=one_of("mode", mode, 2, 2, 1, 2, np.inf)
    )


@encoded("reduce_variance", "reduce_stdev")
def _spread(
    x: Array,
    over: Array | None = None,
    *,
    op: str,
    axes: Rest,
    keep: float = 0,
    correct: float = 0,
    keepdims: bool = False,
    corrected: bool = False,
) -> Array:
    options = dict(ddof=int(bool(corrected or correct)), keepdims=bool(keepdims or keep))
    return translator.op(op)(x, reduced_axes(x, over, axes), **options)


@encoded("moments")
def _moments(
    x: Array, over: Array | None = None, *, axes: Rest, keep: float = 0, keepdims: bool = False
) -> list[Array]:
    axes, keepdims = reduced_axes(x, over, axes), bool(keepdims or keep)
    return [reductions.mean(x, axes, keepdims=keepdims), var(x, axes, keepdims=keepdims)]


@encoded("sufficient_statistics")
def _sufficient_statistics(x: Array, over: Array, shift: Array | None = None) -> list[Array]:
    """The count, the sum and the sum of squares. The shift is not applied."""
    axes = reduced_axes(x, over, ())
    sums = [reductions.sum(each, axes) for each in (x, square(x))]
    return [jnp.asarray(number_along(x, axes), sums[0].dtype), *sums]


@encoded("normalize_moments")
def _normalize_moments(
    count: Array, total: Array, squares: Array, *, shift: float = 0
) -> list[Array]:
    """The mean and the variance, from `sufficient_statistics`."""
    mean = divide(total, count)
    return [mean + shift, divide(squares, count) - square(mean)]


@encoded("zero_fraction")
def _zero_fraction(x: Array) -> Array:
    return reductions.mean(equal(x, 0))


synonyms(reduce_norm_max="reduce_normmax", reduce_stdev="std", reduce_variance="var")
translator.bounded |= {"argamax", "argamin", "countZero"}
