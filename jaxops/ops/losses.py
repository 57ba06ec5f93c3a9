"""Losses. Half types are computed in float32."""

from typing import Any, Literal

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.attributes import one_axis, option
from jaxops.core.checks import Requirement
from jaxops.core.errors import describe
from jaxops.core.op import op
from jaxops.core.precision import widened
from jaxops.core.types import Arguments, ArrayLike, Axis, Shape, Spec
from jaxops.ops.bounds import in_range
from jaxops.ops.kernels import rows
from jaxops.ops.kernels.normalizing import log_probabilities, shifted
from jaxops.ops.kernels.precision import as_float


@op(nd4j="softmax_cross_entropy_loss_with_logits", tensorflow="SoftmaxCrossEntropyWithLogits")
def softmax_cross_entropy(logits: ArrayLike, labels: ArrayLike, axis: Axis = -1) -> Array:
    """Return `-sum(labels * log_softmax(logits))` along `axis`.

    The labels have a gradient, and need not sum to 1. A label of 0 adds 0, even at a logit of
    `-inf`.

    >>> jo.softmax_cross_entropy([0.0, 0.0, -np.inf], [1, 0, 0])
    Array(0.6931472, dtype=float32)
    """
    if logits.shape != labels.shape:
        raise ValueError(f"logits is {describe(logits)}, but labels is {describe(labels)}")
    axes = (one_axis(axis, logits.ndim),)
    terms = jnp.where(labels == 0, 0, labels * -log_probabilities(logits, axes))
    return terms.sum(axes).astype(jnp.result_type(as_float(logits), labels))


@softmax_cross_entropy.backward
def _softmax_cross_entropy_backward(
    g: Array, logits: Array, labels: Array, axis: int
) -> tuple[Array, Array]:
    g, log_p = jnp.expand_dims(widened(g), axis), log_probabilities(logits, (axis % logits.ndim,))
    return g * (jnp.exp(log_p) * widened(labels).sum(axis, keepdims=True) - labels), -g * log_p


@op(
    indices="labels",
    nd4j="sparse_softmax_cross_entropy_loss_with_logits",
    tensorflow="SparseSoftmaxCrossEntropyWithLogits",
)
def sparse_softmax_cross_entropy(logits: ArrayLike, labels: ArrayLike) -> Array:
    """Return `-log_softmax(logits)` at each label, a class number along the last axis.

    A label out of range is refused. Other classes may have a logit of `-inf`.

    >>> jo.sparse_softmax_cross_entropy([[0.0, 0.0, -np.inf]], [1])
    Array([0.6931472], dtype=float32)
    """
    scores = shifted(logits, (logits.ndim - 1,))
    chosen = rows.take(scores, labels, "clip", labels.ndim, labels.ndim)
    return (jnp.log(jnp.exp(scores).sum(-1)) - chosen).astype(as_float(logits).dtype)


@sparse_softmax_cross_entropy.backward
def _sparse_softmax_cross_entropy_backward(g: Array, logits: Array, labels: Array) -> Array:
    weights = jnp.exp(shifted(logits, (labels.ndim,)))
    classes = lax.broadcasted_iota(np.int32, logits.shape, labels.ndim)
    is_label = classes == rows.positions(labels, 0)[..., None]
    return g[..., None] * (weights / weights.sum(-1, keepdims=True) - is_label)


@sparse_softmax_cross_entropy.requires
def _classes_exist(logits: Array, labels: Array) -> Requirement | None:
    if not np.ndim(logits) or logits.shape[:-1] != labels.shape:
        raise ValueError(
            f"labels is {describe(labels)}, but must have the shape of logits,"
            f" {list(np.shape(logits))}, less its last axis"
        )
    return in_range("labels", labels, logits.shape[-1])


@sparse_softmax_cross_entropy.examples
def _first_class(shape: Shape, dtype: np.dtype[Any]) -> tuple[np.ndarray, np.ndarray]:
    return np.ones(shape, dtype), np.zeros(shape[:-1], np.int32)


@op(arrays=("predictions", "labels", "weights"), nd4j="log_loss")
def log_loss(
    predictions: ArrayLike,
    labels: ArrayLike,
    weights: ArrayLike = 1,
    *,
    epsilon: float = 1e-7,
    reduction: Literal["none", "sum", "weighted_mean", "mean"] = "mean",
) -> Array:
    """Return the weighted binary cross-entropy of probabilities, with `epsilon` inside each log.

    `"mean"` divides the sum by the number of nonzero weights, and `"weighted_mean"` by their sum.
    Where that is 0, so are the loss and the gradient. `0 * log(0)` counts as 0.

    >>> jo.log_loss([0.5, 1.0], [1, 1], epsilon=0, reduction="sum")
    Array(0.6931472, dtype=float32)
    """
    weighted = weights * _log_losses(predictions, labels, epsilon)
    if reduction != "none":
        weighted = weighted.sum() * _scale(weights, weighted, reduction)
    return weighted.astype(jnp.result_type(as_float(predictions), labels, weights))


@log_loss.backward
def _log_loss_backward(
    g: Array,
    predictions: Array,
    labels: Array,
    weights: Array,
    out: Array,
    epsilon: float,
    reduction: str,
) -> tuple[Array, Array, Array]:
    losses, (yes, no) = _log_losses(predictions, labels, epsilon), _odds(predictions, epsilon)
    g = g * _scale(weights, losses, reduction)
    slope = (1 - labels) / _unless_moot(1 - labels, no) - labels / _unless_moot(labels, yes)
    dweights = g * (losses - out if reduction == "weighted_mean" else losses)
    return g * weights * slope, g * weights * (jnp.log(no) - jnp.log(yes)), dweights


@log_loss.prepare
def _match_the_shapes(predictions: Spec, labels: Spec, weights: Spec, reduction: str) -> Arguments:
    option("reduction", reduction, "none", "sum", "weighted_mean", "mean")
    if not predictions.shape == labels.shape == jnp.broadcast_shapes(labels.shape, weights.shape):
        raise ValueError(
            f"labels, {describe(labels)}, must have the shape of predictions,"
            f" {describe(predictions)}, and weights, {describe(weights)}, broadcast to it"
        )
    return {}


@log_loss.examples
def _even_odds(shape: Shape, dtype: np.dtype[Any]) -> tuple[np.ndarray, np.ndarray]:
    return np.full(shape, 0.5, dtype), np.ones(shape, dtype)


def _odds(predictions: Array, epsilon: float) -> tuple[Array, Array]:
    p = widened(as_float(predictions))
    return p + epsilon, 1 - p + epsilon


def _unless_moot(factor: Array, odds: Array) -> Array:
    """Replace odds of 0 with 1 where their term has a factor of 0."""
    return jnp.where((factor == 0) & (odds == 0), 1, odds)


def _log_losses(predictions: Array, labels: Array, epsilon: float) -> Array:
    yes, no = _odds(predictions, epsilon)
    surprise = -labels * jnp.log(_unless_moot(labels, yes))
    return surprise - (1 - labels) * jnp.log(_unless_moot(1 - labels, no))


def _scale(weights: Array, losses: Array, reduction: str) -> Array:
    """Return what the sum of the weighted losses is multiplied by."""
    if reduction in ("none", "sum"):
        return jnp.ones((), losses.dtype)
    counted = weights != 0 if reduction == "mean" else weights
    total = jnp.broadcast_to(counted, losses.shape).sum(dtype=losses.dtype)
    return (total != 0) / jnp.where(total == 0, 1, total)
