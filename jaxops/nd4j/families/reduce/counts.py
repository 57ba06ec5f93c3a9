"""ND4J's ops that count into bins."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.values import scalar
from jaxops.graph.recipes import index as recipes
from jaxops.nd4j.convention import dtype_of, translator
from jaxops.nd4j.encoding import encoded
from jaxops.ops.common.bounds import concrete
from jaxops.ops.index.scatter_nd import scatter_nd
from jaxops.ops.math.casting import as_summed, in_dtype
from jaxops.ops.reduce.histograms import bincount, histogram
from jaxops.ops.shape.concatenation import stack


@encoded("bincount")
def _bincount(x: Array, *given: Array, least: int = 0, most: int | None = None) -> Array:
    """After `x` come the weights, the least and the greatest length, or the weights and those."""
    weights, lengths = (given[0], given[1:]) if len(given) % 2 else (None, given)
    least, most = [scalar("a length", n) for n in lengths] or (least, most)
    if weights is None or not weights.size:
        return bincount(x, None, least)[:most]
    return as_summed(bincount(x, weights, least), weights)[:most]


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


translator.bounded |= {"histogram", "histogram_fixed_width"}
