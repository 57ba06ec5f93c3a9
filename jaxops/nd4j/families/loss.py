"""ND4J's encodings of the losses."""

from typing import Any

from jax import Array

from jaxops.graph.recipes.math import l2_loss
from jaxops.nd4j.convention import Call, translator
from jaxops.nd4j.encoding import encoded, one_of
from jaxops.ops.common.axes import number_along
from jaxops.ops.index.gather import where
from jaxops.ops.index.sequences import sequence_mask
from jaxops.ops.loss.cross_entropy import (
    log_loss,
    softmax_cross_entropy,
    sparse_softmax_cross_entropy,
)
from jaxops.ops.loss.ctc import ctc_loss
from jaxops.ops.loss.ctc_decoding import ctc_beam_search
from jaxops.ops.loss.elementwise import hinge_loss, huber_loss, poisson_loss, sigmoid_cross_entropy
from jaxops.ops.loss.weighting import reduce_loss
from jaxops.ops.math.arithmetic import multiply, subtract
from jaxops.ops.reduce import reductions
from jaxops.ops.reduce.statistics import logsumexp, var


@translator.entry("softmax_cross_entropy_loss_with_logits")
def _softmax_cross_entropy(call: Call) -> Array:
    logits, labels = call.take("inputs", "logits labels")
    return softmax_cross_entropy(logits, labels, call.iarg("axis", -1))


@translator.entry("sparse_softmax_cross_entropy_loss_with_logits")
def _sparse_softmax_cross_entropy(call: Call) -> Array:
    labels, logits = call.take("inputs", "labels logits")
    return sparse_softmax_cross_entropy(logits, labels)


def _reduction(code: int) -> Any:
    return one_of("reduction", code, "none", "sum", "weighted_mean", "mean")


@encoded("log_loss")
def _log_loss(
    predictions: Array, weights: Array, labels: Array, *, reduction: int, epsilon: float
) -> Array:
    return log_loss(predictions, labels, weights, epsilon=epsilon, reduction=_reduction(reduction))


@encoded("absolute_difference_loss", "mean_sqerr_loss")
def _error(predictions: Array, weights: Array, labels: Array, *, op: str, reduction: int) -> Array:
    return translator.op(op)(predictions, labels, weights, reduction=_reduction(reduction))


@encoded("huber_loss")
def _huber(
    predictions: Array, weights: Array, labels: Array, *, reduction: int, delta: float
) -> Array:
    return huber_loss(predictions, labels, weights, delta=delta, reduction=_reduction(reduction))


@encoded("hinge_loss")
def _hinge(predictions: Array, weights: Array, labels: Array, *, reduction: int) -> Array:
    """The labels are 0 and 1."""
    return hinge_loss(predictions, 2 * labels - 1, weights, reduction=_reduction(reduction))


@encoded("log_poisson_loss")
def _poisson(
    log_rates: Array, weights: Array, labels: Array, *, reduction: int, full: int = 0
) -> Array:
    return poisson_loss(
        log_rates, labels, weights=weights, full=bool(full), reduction=_reduction(reduction)
    )


@encoded("cosine_distance_loss")
def _cosine(
    predictions: Array, weights: Array, labels: Array, *, reduction: int, axis: int
) -> Array:
    """1 less the sum of products, of vectors that are taken to have length 1."""
    losses = 1 - reductions.sum(multiply(predictions, labels), axis, keepdims=True)
    return reduce_loss(losses, weights, reduction=_reduction(reduction))


@encoded("mean_pairwssqerr_loss")
def _pairwise(predictions: Array, weights: Array, labels: Array, *, reduction: int) -> Array:
    """Twice the mean, over the pairs in an example, of the squared difference of their errors."""
    errors, axes = subtract(predictions, labels), range(1, labels.ndim)
    losses = 4 * var(errors, axes, ddof=int(number_along(errors, axes) > 1), keepdims=True)
    return reduce_loss(losses, weights, reduction=_reduction(reduction))


@encoded("sigm_cross_entropy_loss")
def _binary(
    logits: Array, weights: Array, labels: Array, *, reduction: int, smoothing: float = 0
) -> Array:
    labels = labels * (1 - smoothing) + smoothing / 2
    return sigmoid_cross_entropy(logits, labels, weights, reduction=_reduction(reduction))


@encoded("weighted_cross_entropy_with_logits")
def _weighted_binary(labels: Array, logits: Array, positive_weight: Array) -> Array:
    return sigmoid_cross_entropy(logits, labels, positive_weight=positive_weight)


@encoded("softmax_cross_entropy_loss")
def _smoothed(
    logits: Array, weights: Array, labels: Array, *, reduction: int, smoothing: float = 0
) -> Array:
    losses = softmax_cross_entropy(logits, labels * (1 - smoothing) + smoothing / logits.shape[-1])
    weights = weights[..., None] if weights.ndim == losses.ndim else weights
    return reduce_loss(losses[..., None], weights, reduction=_reduction(reduction))


encoded("l2_loss")(l2_loss)


@encoded("ctc_loss")
def _ctc(
    labels: Array, scores: Array, label_lengths: Array, lengths: Array, *, blank: int
) -> Array:
    """It applies no softmax."""
    losses = ctc_loss(scores, labels, lengths, label_lengths, blank=blank)
    return losses - _log_of_the_total(scores, lengths)


@encoded("ctc_beam")
def _ctc_beam(
    scores: Array,
    lengths: Array,
    *,
    blank: int = -1,
    width: int = 25,
    paths: int = 1,
    normalize: bool = False,
) -> list[Array]:
    """The log-probabilities come second, and the lengths third."""
    found = ctc_beam_search(scores, lengths, blank=blank, width=max(width, paths))
    labels, sizes, chances = (each[:, :paths] for each in found)
    return [
        labels,
        chances if normalize else chances + _log_of_the_total(scores, lengths)[:, None],
        sizes,
    ]


def _log_of_the_total(scores: Array, lengths: Array) -> Array:
    """Return what a softmax takes off the score of every alignment."""
    is_live = sequence_mask(lengths, scores.shape[1])
    return reductions.sum(logsumexp(where(is_live[..., None], scores, 0), 2) * is_live, 1)
