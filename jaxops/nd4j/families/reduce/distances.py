"""ND4J's reductions of two arrays."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxops.nd4j.convention import as_if
from jaxops.nd4j.encoding import Rest, encoded, reduced_axes
from jaxops.ops.math.arithmetic import maximum, minimum, multiply
from jaxops.ops.math.casting import in_dtype
from jaxops.ops.math.logic import not_equal
from jaxops.ops.reduce import reductions
from jaxops.ops.reduce.norms import cosine_similarity, vector_norm
from jaxops.ops.shape.reshaping import reshape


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
