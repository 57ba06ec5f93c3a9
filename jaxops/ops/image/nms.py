"""Choosing among boxes that overlap."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.attributes import count, countable
from jaxops.core.checks import Requirement, all_of
from jaxops.core.decorator import op
from jaxops.core.errors import describe
from jaxops.core.precision import upcast
from jaxops.core.types import Arguments, ArrayLike, Shape, Spec
from jaxops.ops.common.bounds import each_is, is_a_chance
from jaxops.ops.common.floats import real_float


@op(
    family="image",
    namespace="image",
    arrays=("boxes", "scores", "iou_threshold", "score_threshold"),
    differentiable=(),
    overflows=False,
    exact="scores",
    nd4j=("non_max_suppression", "non_max_suppression_v3"),
    tensorflow=("NonMaxSuppression", *(f"NonMaxSuppressionV{n}" for n in (2, 3, 4, 5))),
    onnx="NonMaxSuppression",
)
def non_max_suppression(
    boxes: ArrayLike,
    scores: ArrayLike,
    size: int,
    *,
    iou_threshold: ArrayLike = 0.5,
    score_threshold: ArrayLike = -np.inf,
) -> Array:
    """Choose the best-scoring boxes that do not overlap too much.

    Among equal scores, the earlier box is chosen first.

    Args:
        boxes: `[count, 4]`, each two opposite corners `(y1, x1, y2, x2)`.
        scores: `[count]`.
        size: The most boxes to choose, which is static.
        iou_threshold: A box is dropped if its intersection over union with a chosen box is above
            this.
        score_threshold: A box is dropped unless its score is above this.

    Returns:
        `[size]`, the indices of the chosen boxes, best first, and then -1 in any spare place.

    Gradient:
        None. The result is integers.

    Raises:
        ValueError: If the shapes do not match, a value is NaN, a corner reaches 1e18, or
            `iou_threshold` is not from 0 to 1. Traced values are checked too.
        TypeError: If an array is complex.

    Examples:
        >>> boxes = [[0, 0, 2, 2], [0, 0, 2, 3], [5, 5, 6, 6]]
        >>> jo.image.non_max_suppression(boxes, [0.5, 0.9, 0.1], 3)
        Array([ 1,  2, -1], dtype=int32)
    """
    boxes = upcast(real_float("boxes", boxes))

    def suppressed(scores: Array, best: Array) -> Array:
        return jnp.where(overlaps(boxes, best) > iou_threshold, -jnp.inf, scores)

    return greedily(scores, size, score_threshold, suppressed)[0]


def greedily(
    scores: Array, size: int, threshold: Any, rescored: Callable[[Array, Array], Array]
) -> tuple[Array, Array]:
    """Take the best score above `threshold` and rescore the rest, `size` times or until none is.

    Return the positions, then -1, and the scores that they had, then 0.
    """
    scores = upcast(real_float("scores", scores))
    chosen = jnp.full_like(scores, -1, np.int32, shape=size), jnp.zeros_like(scores, shape=size)

    def take(state: Any) -> Any:
        n, scores, places, values = state
        best = scores.argmax().astype(np.int32)
        rest = rescored(scores, best).at[best].set(-jnp.inf)
        return n + 1, rest, places.at[n].set(best), values.at[n].set(scores[best])

    def goes_on(state: Any) -> Array:
        return (state[0] < size) & (state[1] > threshold).any()

    if scores.size == 0 or not size:
        return chosen
    return lax.while_loop(goes_on, take, (0, scores, *chosen))[2:]


def overlaps(boxes: Array, one: Array) -> Array:
    """Return each box's intersection over union with the box numbered `one`."""
    low, high = jnp.minimum(boxes[:, :2], boxes[:, 2:]).T, jnp.maximum(boxes[:, :2], boxes[:, 2:]).T
    shared = jnp.minimum(high, high[:, one, None]) - jnp.maximum(low, low[:, one, None])
    areas, shared = (sides[0] * sides[1] for sides in (high - low, jnp.maximum(shared, 0)))
    return jnp.where(shared > 0, shared / (areas + areas[one] - shared), 0)


@non_max_suppression.prepare
def match_the_scores(boxes: Spec, scores: Spec, size: Any) -> Arguments:
    if scores.ndim != 1 or boxes.shape != (*scores.shape, 4):
        raise ValueError(
            f"takes a row of 4 and a score for each box, got {describe(boxes)} and"
            f" {describe(scores)}"
        )
    countable(count("size", size))
    return {}


@non_max_suppression.requires
def _all_are_numbers(
    boxes: Array, scores: Array, iou_threshold: Array, score_threshold: Array
) -> Requirement | None:
    return all_of(
        each_is("boxes", boxes, lambda x: abs(x.astype(np.float32)) < 1e18, "below 1e18 in size"),
        each_is("scores", scores, lambda x: x == x, "a number"),
        is_a_chance("iou_threshold", iou_threshold),
        each_is("score_threshold", score_threshold, lambda x: x == x, "a number"),
    )


@non_max_suppression.examples
def _all_alike(shape: Shape, dtype: np.dtype[Any]) -> list[np.ndarray]:
    return [np.ones(shape, dtype), np.ones(shape[:1], dtype)]
