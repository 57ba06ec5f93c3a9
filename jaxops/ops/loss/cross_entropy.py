"""Cross-entropies, of logits over classes and of probabilities."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.attributes import one_axis
from jaxops.core.checks import Requirement
from jaxops.core.decorator import op
from jaxops.core.errors import describe
from jaxops.core.precision import is_narrow, upcast
from jaxops.core.types import ArrayLike, Axis, Shape
from jaxops.ops.common import rows
from jaxops.ops.common.floats import as_floats
from jaxops.ops.common.fusion import with_materialized
from jaxops.ops.common.overflow import reduced_with_headroom, times
from jaxops.ops.loss.labels import check_the_smoothing, classes_exist, counted, smoothed
from jaxops.ops.loss.weighting import Reduction, match_the_shapes, scale_of
from jaxops.ops.nn.softmax_rules import kept_for_the_rule, log_softmax_gradient, logarithms_of
from jaxops.ops.nn.softmaxes import log_softmax
from jaxops.ops.nn.stable_softmax import log_probabilities, shifted


@op(
    family="loss",
    upcast="sums",
    linear="labels",
    nd4j="softmax_cross_entropy_loss_with_logits",
    tensorflow="SoftmaxCrossEntropyWithLogits",
)
def softmax_cross_entropy(
    logits: ArrayLike, labels: ArrayLike, axis: Axis = -1, *, label_smoothing: float = 0.0
) -> Array:
    """Return `-sum(labels * log_softmax(logits))` along `axis`.

    A class with a label of 0 and a logit of `-inf` is masked: it adds nothing to the loss or to any
    derivative.

    Args:
        logits: `[..., classes]`, or with the classes along `axis`.
        labels: A weight for each class, in the shape of `logits`. They need not sum to 1.
        axis: The axis of the classes.
        label_smoothing: The share of each label that is spread evenly over all the classes, from 0
            to 1.

    Returns:
        A loss for each example, in the shape of `logits` less that axis.

    Gradient:
        `logits` gets `g * (softmax(logits) * sum(labels) - labels)`, which stays accurate at a
        probability near 1. The labels have a gradient too.

    Raises:
        ValueError: If the shapes differ, or `label_smoothing` is not from 0 to 1.

    Examples:
        >>> jo.softmax_cross_entropy([0.0, 0.0, -np.inf], [1, 0, 0])
        Array(0.6931472, dtype=float32)
    """
    return _dense_forward(logits, labels, axis, label_smoothing)[0]


@softmax_cross_entropy.forward_pass
def _dense_forward(
    logits: Array, labels: Array, axis: Axis, label_smoothing: float
) -> tuple[Array, Array]:
    if logits.shape != labels.shape:
        raise ValueError(f"logits is {describe(logits)}, but labels is {describe(labels)}")
    (logits, labels), axis = _promoted(logits, labels), one_axis(axis, logits.ndim)
    labels, log_p = smoothed(labels, label_smoothing, labels.shape[axis]), _log_p(logits, axis)
    return (labels * _surprise(log_p, labels)).sum(axis), kept_for_the_rule(logits, log_p)


@softmax_cross_entropy.backward
def _softmax_cross_entropy_backward(
    g: Array, residuals: Array, labels: Array, axis: int, label_smoothing: float
) -> tuple[Array, Array]:
    (kept, labels), axis = _promoted(residuals, labels), axis % labels.ndim
    g, labels = jnp.expand_dims(g, axis), smoothed(labels, label_smoothing, labels.shape[axis])
    log_p = logarithms_of(kept, lambda logits: _log_p(logits, axis))
    dlabels = g * ((1 - label_smoothing) * _surprise(log_p, labels))
    return g * -log_softmax_gradient(kept, labels, (axis,)), dlabels


def _log_p(logits: Array, axis: int) -> Array:
    if is_narrow(logits.dtype):  # the op would round its result
        return log_probabilities(logits, (axis,))
    return log_softmax(logits, axis)


def _promoted(logits: Array, labels: Array) -> tuple[Array, Array]:
    """Logits of a half type stay so until they are stored."""
    wide, labels = as_floats(upcast(logits), upcast(labels))
    return logits if wide.dtype == upcast(logits).dtype else wide, labels


def _surprise(log_p: Array, labels: Array) -> Array:
    return jnp.where((labels == 0) & (log_p == -jnp.inf), 0, -log_p)


@op(
    family="loss",
    indices="labels",
    upcast="sums",
    nd4j="sparse_softmax_cross_entropy_loss_with_logits",
    tensorflow="SparseSoftmaxCrossEntropyWithLogits",
)
def sparse_softmax_cross_entropy(
    logits: ArrayLike,
    labels: ArrayLike,
    *,
    ignore_index: Axis | None = None,
    label_smoothing: float = 0.0,
) -> Array:
    """Return the cross-entropy of logits and integer labels.

    Args:
        logits: `[..., classes]`. A class other than the label may have a logit of `-inf`.
        labels: `[...]`, the class of each example.
        ignore_index: A label that has zero loss and gradient, whatever the rest of its example
            holds.
        label_smoothing: The share of each label that is spread evenly over all the classes, from 0
            to 1.

    Returns:
        `[...]`, which is `-log_softmax(logits)` at each label.

    Gradient:
        `logits` gets `g * (softmax(logits) - one_hot(labels))`, which stays accurate at a
        probability near 1.

    Raises:
        ValueError: If the shapes do not match, or a label is out of range. Under `jit`, that
            example's loss is NaN instead.
        TypeError: If `labels` does not hold integers.

    Examples:
        >>> jo.sparse_softmax_cross_entropy([[0.0, 0.0, -np.inf]], [1])
        Array([0.6931472], dtype=float32)
    """

    def loss(logits: Array) -> Array:
        scores = shifted(counted(logits, labels, ignore_index), (labels.ndim,))
        chosen = rows.take(scores, labels, "clip", labels.ndim, labels.ndim)
        rest = jnp.where(_is_label(logits, labels), 0, jnp.exp(scores)).sum(-1)
        if not label_smoothing:
            return jnp.log1p(rest + jnp.expm1(chosen)) - chosen
        mean = (scores / logits.shape[-1]).sum(-1)
        return (
            jnp.log1p(rest + jnp.expm1(chosen))
            - (1 - label_smoothing) * chosen
            - label_smoothing * mean
        )

    return counted(with_materialized(loss, logits), labels, ignore_index)


@sparse_softmax_cross_entropy.backward
def _sparse_softmax_cross_entropy_backward(
    g: Array, logits: Array, labels: Array, ignore_index: int | None, label_smoothing: float
) -> Array:
    g = counted(g, labels, ignore_index)

    def gradient(logits: Array) -> Array:
        logits = counted(logits, labels, ignore_index)
        scores, is_label = shifted(logits, (labels.ndim,)), _is_label(logits, labels)
        chosen = rows.take(scores, labels, "clip", labels.ndim, labels.ndim)[..., None]
        # The label's probability less 1 is minus the sum of the others, which has more digits.
        weights = jnp.where(is_label, 0, jnp.exp(scores))
        rest = weights.sum(-1, keepdims=True)
        slopes = jnp.where(is_label, -rest, weights) / (rest + jnp.exp(chosen))
        if label_smoothing:
            slopes += label_smoothing * (is_label.astype(slopes.dtype) - 1 / logits.shape[-1])
        return g[..., None] * slopes

    return with_materialized(gradient, logits)


def _is_label(logits: Array, labels: Array) -> Array:
    classes = lax.broadcasted_iota(np.int32, logits.shape, labels.ndim)
    return classes == rows.positions(labels, 0)[..., None]


@sparse_softmax_cross_entropy.requires
def _classes_exist(logits: Array, labels: Array, ignore_index: int | None) -> Requirement | None:
    if not np.ndim(logits) or logits.shape[:-1] != labels.shape:
        raise ValueError(
            f"labels is {describe(labels)}, but must have the shape of logits,"
            f" {list(np.shape(logits))}, less its last axis"
        )
    return classes_exist(labels, logits.shape[-1], ignore_index, lambda flags: flags[..., None])


softmax_cross_entropy.prepare(check_the_smoothing)
sparse_softmax_cross_entropy.prepare(check_the_smoothing)


@sparse_softmax_cross_entropy.examples
def _first_class(shape: Shape, dtype: np.dtype[Any]) -> tuple[np.ndarray, np.ndarray]:
    return np.ones(shape, dtype), np.zeros(shape[:-1], np.int32)


@op(family="loss", arrays=("predictions", "labels", "weights"), upcast=True, nd4j="log_loss")
def log_loss(
    predictions: ArrayLike,
    labels: ArrayLike,
    weights: ArrayLike = 1,
    *,
    epsilon: float = 1e-7,
    reduction: Reduction = "mean",
) -> Array:
    """Return the binary cross-entropy of probabilities.

    A term `0 * log(0)`, whose label or weight is 0, adds nothing to the loss or to any derivative.

    Args:
        predictions: Probabilities, of any shape.
        labels: The targets, in the shape of `predictions`.
        weights: They multiply the terms, and broadcast to their shape.
        epsilon: It is added inside each logarithm.
        reduction: `"mean"`, `"weighted_mean"`, `"sum"` or `"none"`, as in `reduce_loss`.

    Returns:
        A scalar, or with `"none"` a term for each element.

    Gradient:
        The predictions, the labels and the weights all have one.

    Raises:
        ValueError: If the shapes do not match, or `reduction` is unknown.

    Examples:
        >>> jo.log_loss([0.5, 1.0], [1, 1], epsilon=0, reduction="sum")
        Array(0.6931472, dtype=float32)
    """
    predictions, labels, weights = as_floats(predictions, labels, weights)
    weighted = weights * _log_losses(predictions, labels, weights, epsilon)
    if reduction == "none":
        return weighted
    scale = scale_of(weights, weighted, reduction)
    return reduced_with_headroom(lambda weighted: weighted.sum() * scale, weighted)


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
    predictions, labels, weights = as_floats(predictions, labels, weights)
    losses = _log_losses(predictions, labels, weights, epsilon)
    (yes, log_yes), (no, log_no) = _odds(predictions, labels, weights, epsilon)
    scale = scale_of(weights, losses, reduction)
    return (
        times(g, weights * scale, (1 - labels) / no - labels / yes),
        times(g, weights * scale, log_no - log_yes),
        times(g, scale, losses - out if reduction == "weighted_mean" else losses),
    )


log_loss.prepare(match_the_shapes)


@log_loss.examples
def _even_odds(shape: Shape, dtype: np.dtype[Any]) -> tuple[np.ndarray, np.ndarray]:
    return np.full(shape, 0.5, dtype), np.ones(shape, dtype)


def _odds(p: Array, labels: Array, weights: Array, epsilon: float) -> list[tuple[Array, Array]]:
    """Return `p + epsilon` and `1 - p + epsilon`, each with its logarithm.

    Odds of 0 count as 1 where their term has a factor of 0.
    """
    # Hidden from XLA, which would add it to the 1 first, and so round it away.
    small = lax.optimization_barrier(jnp.asarray(epsilon, p.dtype))

    def with_logarithm(odds: Array, less_one: Array, factor: Array) -> tuple[Array, Array]:
        is_moot = (odds == 0) & ((factor == 0) | (weights == 0))
        odds, less_one = jnp.where(is_moot, 1, odds), jnp.where(is_moot, 0, less_one)
        # Near 1, the rounding of the odds is most of their logarithm.
        lost = jnp.where(abs(less_one) < 0.25, less_one - (odds - 1), 0)
        return odds, jnp.log(odds) + lax.stop_gradient(lost)

    return [
        with_logarithm(p + small, p - 1 + small, labels),
        with_logarithm(1 - p + small, small - p, 1 - labels),
    ]


def _log_losses(predictions: Array, labels: Array, weights: Array, epsilon: float) -> Array:
    (_, log_yes), (_, log_no) = _odds(predictions, labels, weights, epsilon)
    return -labels * log_yes - (1 - labels) * log_no
