"""ND4J's encodings of the reductions."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.parameters import scalar
from jaxops.graph.recipes import index as recipes
from jaxops.nd4j.convention import Call, as_if, dtype_of, synonyms, translator
from jaxops.nd4j.encoding import Rest, encoded, one_of, reduced_axes
from jaxops.nd4j.families.math.conditions import matches
from jaxops.ops.common.bounds import concrete
from jaxops.ops.common.extremes import positions
from jaxops.ops.common.reducing import as_rows, kept, number_along
from jaxops.ops.index.gathering import gather
from jaxops.ops.index.scattering_nd import scatter_nd
from jaxops.ops.math.arithmetic import divide, maximum, minimum, multiply
from jaxops.ops.math.casting import in_dtype
from jaxops.ops.math.elementary import log, square
from jaxops.ops.math.logic import equal, isinf, isnan, less, less_equal, not_equal
from jaxops.ops.math.special import xlogy
from jaxops.ops.reduce import reductions
from jaxops.ops.reduce.counting import bincount, histogram
from jaxops.ops.reduce.norms import cosine_similarity, vector_norm
from jaxops.ops.reduce.selection import top_k
from jaxops.ops.reduce.statistics import logsumexp, var
from jaxops.ops.shape.joining import stack
from jaxops.ops.shape.reordering import reverse, transpose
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
        return op(x, axes[0], **options)
    # Several axes are scanned as one, in row-major order.
    order = [axis for axis in range(np.ndim(x)) if axis not in axes] + list(axes)
    moved = transpose(x, order)
    kept = moved.shape[: moved.ndim - len(axes)]
    merged = reshape(moved, (*kept, int(np.prod(moved.shape[len(kept) :]))))
    return transpose(reshape(op(merged, -1, **options), moved.shape), np.argsort(order))


@translator.entry("top_k")
def _top_k(call: Call) -> list[Array]:
    x, k = call.take("inputs", "x k", call.iargs[:1] or 1)
    values, indices = top_k(x, k := scalar("k", k))
    if not call.take("bargs", "sorted", True)[0]:  # they then keep the order that they have in x
        last = indices.ndim - 1
        indices = reverse(top_k(indices, k)[0], last)
        values = gather(x, indices, last, batch_dims=last)
    return [values, indices]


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


for _name, _op in dict(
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


def _distance(name: str, doc: str, measure: Callable[..., Array]) -> None:
    def entry(x: Array, y: Array, *, axes: Rest, keepdims: bool = False) -> Array:
        if x.shape != y.shape and x.size == y.size:
            y = reshape(y, x.shape)
        x, y = jnp.broadcast_arrays(x, y)
        return measure(x, y, axis=reduced_axes(x, None, axes), keepdims=keepdims)

    entry.__doc__ = doc
    encoded(name)(entry)


def _jaccard_distance(x: Array, y: Array, **axes: Any) -> Array:
    return 1 - reductions.sum(minimum(x, y), **axes) / reductions.sum(maximum(x, y), **axes)


_distance(
    "dot", "The sum of products.", lambda x, y, **axes: reductions.sum(multiply(x, y), **axes)
)
_distance("cosinesimilarity", "", cosine_similarity)
_distance("cosinedistance", "1 less it.", lambda x, y, **axes: 1 - cosine_similarity(x, y, **axes))
_distance("euclidean", "Of `x - y`.", lambda x, y, **axes: vector_norm(x - y, **axes))
_distance(
    "manhattan", "Of `x - y`, with `ord=1`.", lambda x, y, **axes: vector_norm(x - y, ord=1, **axes)
)
_distance(
    "hammingdistance",
    "The share that differ.",
    lambda x, y, **axes: reductions.mean(not_equal(x, y), **axes),
)
_distance(
    "jaccarddistance", "1 less the sum of the minima over that of the maxima.", _jaccard_distance
)


@encoded("equals_with_eps")
def _differs(
    x: Array, y: Array, *, axes: Rest, epsilon: float = 1e-5, keepdims: bool = False
) -> Array:
    """0 where all are within `epsilon`, and else 1."""
    is_close = reductions.all(
        as_if("eps", [x, y], (), [epsilon]), reduced_axes(x, None, axes), keepdims=keepdims
    )
    return in_dtype(~is_close, jnp.result_type(x, float))


@encoded("zero_fraction")
def _zero_fraction(x: Array) -> Array:
    return reductions.mean(equal(x, 0))


@encoded("match_condition", "first_index", "last_index")
def _matches(
    x: Array,
    *,
    op: str,
    axes: Rest,
    value: float,
    epsilon: float,
    mode: float,
    keepdims: bool = False,
) -> Array:
    """How many meet the [condition](nd4j.md#conditions), or which does first or last, or -1."""
    axes, found = reduced_axes(x, None, axes), matches(x, value, epsilon, mode)
    if op == "match_condition":
        return reductions.count_nonzero(found, axes, keepdims=keepdims)
    places, n = positions(x.shape, axes), number_along(x, axes)
    if op == "last_index":
        return jnp.where(found, places, -1).max(axes, keepdims=keepdims, initial=-1)
    first = jnp.where(found, places, n).min(axes, keepdims=keepdims, initial=n)
    return jnp.where(first == n, -1, first)


@encoded("ismax")
def _is_max(x: Array, *, axes: Rest) -> Array:
    """1 at the first maximum, and 0 elsewhere."""
    axes = reduced_axes(x, None, axes)
    return in_dtype(positions(x.shape, axes) == reductions.argmax(x, axes, keepdims=True), x.dtype)


@encoded("is_non_decreasing", "is_strictly_increasing")
def _rises(x: Array, *, op: str) -> Array:
    flat = x.ravel()
    return reductions.all((less if "strictly" in op else less_equal)(flat[:-1], flat[1:]))


@encoded("percentile")
def _percentile(x: Array, *, axes: Rest, q: float, mode: float = 2, keepdims: float = 0) -> Array:
    """An element, never a blend: by mode 0 the lower, 1 the higher, 2 the nearest."""
    axes = reduced_axes(x, None, axes)
    if not 0 <= q <= 100:
        raise ValueError(f"q must be from 0 to 100, got {q}")
    rank = q * (number_along(x, axes) - 1) / 100
    rank = one_of("mode", mode, math.floor(rank), math.ceil(rank), math.ceil(rank - 0.5))
    y = recipes.nth_element(as_rows(x, axes), rank, False)
    return kept(y, x, axes) if keepdims else y


@encoded("nth_element")
def _nth_element(x: Array, n: Array, *, reverse: int = 0) -> Array:
    return recipes.nth_element(x, scalar("n", n), bool(reverse))


@encoded("in_top_k")
def _in_top_k(scores: Array, targets: Array, *, k: int) -> Array:
    """Whether each row's target is among its `top_k`, where the first wins a tie."""
    return reductions.any(
        top_k(scores, k)[1] == gather(jnp.arange(scores.shape[-1]), targets)[..., None], -1
    )


@encoded("bincount")
def _bincount(x: Array, *given: Array, least: int = 0, most: int | None = None) -> Array:
    """After `x` come the weights, the least and the greatest length, or the weights and those."""
    weights, lengths = (given[0], given[1:]) if len(given) % 2 else (None, given)
    least, most = [scalar("a length", n) for n in lengths] or (least, most)
    counts = bincount(x, weights if weights is not None and weights.size else None, least)
    return counts[:most]


@encoded("histogram")
def _histogram(x: Array, *, bins: int) -> Array:
    return histogram(x, bins)[0]


@encoded("histogram_fixed_width")
def _fixed_histogram(
    x: Array, ends: Array, number: Array | None = None, *, bins: int = 100
) -> Array:
    """What is outside the range is counted in the first or the last bin."""
    low, high = ends
    return recipes.clamped_histogram(
        x, low, high, bins if number is None else scalar("bins", number)
    )


@encoded("confusion_matrix")
def _confusion_matrix(
    labels: Array,
    predictions: Array,
    weights: Array | None = None,
    *,
    classes: int | None = None,
    type: int = 10,
) -> Array:
    """Counts, or sums of the weights' whole parts, by label and prediction."""
    if classes is None:
        classes = 1 + max(
            int(concrete("the labels", y, "number of classes").max(initial=-1))
            for y in (labels, predictions)
        )
    pairs = in_dtype(stack([labels, predictions], -1), np.int32)
    terms = in_dtype(jnp.ones(labels.shape) if weights is None else weights, dtype_of(type))
    return scatter_nd(pairs, terms, (classes, classes))


synonyms(reduce_norm_max="reduce_normmax", reduce_stdev="std", reduce_variance="var", ismax="IsMax")
translator.bounded |= {
    "argamax",
    "argamin",
    "countZero",
    "match_condition",
    "first_index",
    "last_index",
    "histogram",
    "histogram_fixed_width",
    "nth_element",
    "percentile",
    "ismax",
}
