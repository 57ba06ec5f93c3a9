"""Losses with a term for each prediction. Weights and reductions are as in `reduce_loss`."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxops.core.attributes import real
from jaxops.core.decorator import op
from jaxops.core.parameters import Ambiguity
from jaxops.core.types import Arguments, ArrayLike, Spec
from jaxops.core.values import plain_number
from jaxops.ops.common.floats import real_floats, rounded_into
from jaxops.ops.common.promotion import require_broadcasts
from jaxops.ops.loss.labels import check_the_smoothing, smoothed
from jaxops.ops.loss.weighting import Reduction, match_the_shapes, pulled, weighted

_loss: Any = dict(family="loss", arrays=("predictions", "labels", "weights"), upcast=True)
Gradients = tuple[Array, ...]

_OR_DELTA = Ambiguity(
    "weights",
    lambda given: bool(plain_number(given["weights"])) and "delta" not in given,
    "the error at which the loss turns linear, write delta=...",
)
_OR_AVERAGING = Ambiguity(
    "weights",
    lambda given: plain_number(given["weights"]) == "b",
    "PyTorch's size_average, write reduction='mean' or 'sum'",
)
_OR_LOG_INPUT = _OR_AVERAGING._replace(other="PyTorch's log_input, give log rates and leave it out")


def _floats(predictions: Array, labels: Array, weights: Array) -> list[Array]:
    return real_floats(predictions=predictions, labels=labels, weights=weights)


@op(**_loss, ambiguous=[_OR_AVERAGING], nd4j="absolute_difference_loss")
def l1_loss(
    predictions: ArrayLike,
    labels: ArrayLike,
    weights: ArrayLike = 1,
    *,
    reduction: Reduction = "mean",
) -> Array:
    """Return the absolute error, `abs(predictions - labels)`.

    Args:
        predictions: An array of any shape.
        labels: The targets, in the shape of `predictions`.
        weights: They multiply the terms, and broadcast to their shape. A weight of 0 hides even a
            NaN.
        reduction: `"mean"`, `"weighted_mean"`, `"sum"` or `"none"`, as in `reduce_loss`.

    Returns:
        A scalar, or with `"none"` a term for each element.

    Gradient:
        All three arrays have one. Where the error is 0, so is its gradient.

    Raises:
        ValueError: If the shapes do not match, or `reduction` is unknown.
        TypeError: If an array is complex.

    Examples:
        >>> jo.l1_loss([1, 5], [2, 2])
        Array(2., dtype=float32)
    """
    predictions, labels, weights = _floats(predictions, labels, weights)
    return weighted(abs(predictions - labels), weights, reduction)


@l1_loss.backward
def _l1_loss_backward(
    g: Array, predictions: Array, labels: Array, weights: Array, out: Array, reduction: str
) -> Gradients:
    predictions, labels, weights = _floats(predictions, labels, weights)
    slope = jnp.sign(errors := predictions - labels)
    return pulled(g, out, abs(errors), weights, reduction, slope, -slope)


@op(**_loss, ambiguous=[_OR_AVERAGING], nd4j="mean_sqerr_loss")
def mse_loss(
    predictions: ArrayLike,
    labels: ArrayLike,
    weights: ArrayLike = 1,
    *,
    reduction: Reduction = "mean",
) -> Array:
    """Return the squared error, `(predictions - labels) ** 2`.

    Args:
        predictions: An array of any shape.
        labels: The targets, in the shape of `predictions`.
        weights: They multiply the terms, and broadcast to their shape. A weight of 0 hides even a
            NaN.
        reduction: `"mean"`, `"weighted_mean"`, `"sum"` or `"none"`, as in `reduce_loss`.

    Returns:
        A scalar, or with `"none"` a term for each element.

    Gradient:
        All three arrays have one.

    Raises:
        ValueError: If the shapes do not match, or `reduction` is unknown.
        TypeError: If an array is complex.

    Examples:
        >>> jo.mse_loss([1, 5], [2, 2])
        Array(5., dtype=float32)
    """
    predictions, labels, weights = _floats(predictions, labels, weights)
    return weighted((predictions - labels) ** 2, weights, reduction)


@mse_loss.backward
def _mse_loss_backward(
    g: Array, predictions: Array, labels: Array, weights: Array, out: Array, reduction: str
) -> Gradients:
    predictions, labels, weights = _floats(predictions, labels, weights)
    errors = predictions - labels
    return pulled(g, out, errors**2, weights, reduction, 2 * errors, -2 * errors)


@op(**_loss, ambiguous=[_OR_DELTA], nd4j="huber_loss")
def huber_loss(
    predictions: ArrayLike,
    labels: ArrayLike,
    weights: ArrayLike = 1,
    *,
    delta: float = 1.0,
    reduction: Reduction = "mean",
) -> Array:
    """Return half the squared error up to `delta`, continued as a straight line beyond it.

    Args:
        predictions: An array of any shape.
        labels: The targets, in the shape of `predictions`.
        weights: They multiply the terms, and broadcast to their shape. A weight of 0 hides even a
            NaN.
        delta: The size of the error at which the line begins.
        reduction: `"mean"`, `"weighted_mean"`, `"sum"` or `"none"`, as in `reduce_loss`.

    Returns:
        A scalar, or with `"none"` a term for each element.

    Gradient:
        All three arrays have one. The slope of a term is its error, clipped to `delta`.

    Raises:
        ValueError: If the shapes do not match, `delta` is negative, or `reduction` is unknown.
        TypeError: If an array is complex, or a plain number comes third by position, where it could
            mean `delta`.

    Examples:
        >>> jo.huber_loss([1, 5], [2, 2], reduction="none")
        Array([0.5, 2.5], dtype=float32)
    """
    predictions, labels, weights = _floats(predictions, labels, weights)
    return weighted(_huber(predictions - labels, delta)[0], weights, reduction)


@huber_loss.backward
def _huber_loss_backward(
    g: Array,
    predictions: Array,
    labels: Array,
    weights: Array,
    out: Array,
    delta: float,
    reduction: str,
) -> Gradients:
    predictions, labels, weights = _floats(predictions, labels, weights)
    losses, slope = _huber(predictions - labels, delta)
    return pulled(g, out, losses, weights, reduction, slope, -slope)


def _huber(errors: Array, delta: float) -> tuple[Array, Array]:
    slope = jnp.where(abs(errors) > real("delta", delta, 0), jnp.sign(errors) * delta, errors)
    return slope * (errors - slope / 2), slope


@op(**_loss, nd4j="hinge_loss")
def hinge_loss(
    predictions: ArrayLike,
    labels: ArrayLike,
    weights: ArrayLike = 1,
    *,
    reduction: Reduction = "mean",
) -> Array:
    """Return the hinge loss, `relu(1 - labels * predictions)`.

    Args:
        predictions: An array of any shape.
        labels: -1 or 1, in the shape of `predictions`.
        weights: They multiply the terms, and broadcast to their shape. A weight of 0 hides even a
            NaN.
        reduction: `"mean"`, `"weighted_mean"`, `"sum"` or `"none"`, as in `reduce_loss`.

    Returns:
        A scalar, or with `"none"` a term for each element.

    Gradient:
        All three arrays have one. At the hinge it is 0.

    Raises:
        ValueError: If the shapes do not match, or `reduction` is unknown.
        TypeError: If an array is complex.

    Examples:
        >>> jo.hinge_loss([2, 2], [1, -1], reduction="none")
        Array([0., 3.], dtype=float32)
    """
    predictions, labels, weights = _floats(predictions, labels, weights)
    short = 1 - labels * predictions
    return weighted(jnp.where(short <= 0, 0, short), weights, reduction)


@hinge_loss.backward
def _hinge_loss_backward(
    g: Array, predictions: Array, labels: Array, weights: Array, out: Array, reduction: str
) -> Gradients:
    predictions, labels, weights = _floats(predictions, labels, weights)
    short = 1 - labels * predictions
    losses, *slopes = (jnp.where(short <= 0, 0, y) for y in (short, -labels, -predictions))
    return pulled(g, out, losses, weights, reduction, *slopes)


@op(**_loss, ambiguous=[_OR_LOG_INPUT], nd4j="log_poisson_loss")
def poisson_loss(
    predictions: ArrayLike,
    labels: ArrayLike,
    weights: ArrayLike = 1,
    *,
    full: bool = False,
    reduction: Reduction = "mean",
) -> Array:
    """Return the Poisson loss of log rates, `exp(predictions) - labels * predictions`.

    Args:
        predictions: The logarithms of the rates, of any shape.
        labels: The counts, in the shape of `predictions`.
        weights: They multiply the terms, and broadcast to their shape. A weight of 0 hides even a
            NaN.
        full: Whether to add Stirling's approximation of `log(labels!)`, which is 0 for a label of
            0.
        reduction: `"mean"`, `"weighted_mean"`, `"sum"` or `"none"`, as in `reduce_loss`.

    Returns:
        A scalar, or with `"none"` a term for each element.

    Gradient:
        All three arrays have one.

    Raises:
        ValueError: If the shapes do not match, or `reduction` is unknown.
        TypeError: If an array is complex.

    Examples:
        >>> jo.poisson_loss([0, -np.inf], [3, 0], reduction="none")
        Array([1., 0.], dtype=float32)
    """
    predictions, labels, weights = _floats(predictions, labels, weights)
    return weighted(_poisson(predictions, labels, full)[0], weights, reduction)


@poisson_loss.backward
def _poisson_loss_backward(
    g: Array,
    predictions: Array,
    labels: Array,
    weights: Array,
    out: Array,
    full: bool,
    reduction: str,
) -> Gradients:
    predictions, labels, weights = _floats(predictions, labels, weights)
    losses, *slopes = _poisson(predictions, labels, full)
    return pulled(g, out, losses, weights, reduction, *slopes)


def _poisson(log_rates: Array, counts: Array, full: bool) -> tuple[Array, Array, Array]:
    rates, is_zero = jnp.exp(log_rates), counts == 0
    losses, slope = rates - _product(counts, log_rates), -log_rates
    if full:
        log = jnp.log(n := jnp.where(is_zero, 1, counts))
        # Near the best rate, three large terms would cancel and leave their rounding.
        is_near = ~is_zero & (abs(log_rates - log) < 1)
        off = jnp.where(is_near, log_rates - log, 0)
        far = losses + jnp.where(is_zero, 0, n * (log - 1))
        losses = jnp.where(is_near, n * rounded_into(jnp.expm1(off) - off, 0, jnp.inf), far)
        losses += jnp.where(is_zero, 0, (log + jnp.log(2 * jnp.pi)) / 2)
        slope += jnp.where(is_zero, 0, log + 0.5 / n)
    return losses, rates - counts, slope


@op(
    family="loss",
    arrays=("logits", "labels", "weights", "positive_weight"),
    upcast=True,
    nd4j=("sigm_cross_entropy_loss", "weighted_cross_entropy_with_logits"),
)
def sigmoid_cross_entropy(
    logits: ArrayLike,
    labels: ArrayLike,
    weights: ArrayLike = 1,
    *,
    positive_weight: ArrayLike = 1,
    label_smoothing: float = 0.0,
    reduction: Reduction = "none",
) -> Array:
    """Return the binary cross-entropy of `sigmoid(logits)`, with no overflow.

    Args:
        logits: An array of any shape.
        labels: Probabilities, in the shape of `logits`.
        weights: They multiply the terms, and broadcast to their shape. A weight of 0 hides even a
            NaN.
        positive_weight: It multiplies the term of the label 1, and broadcasts.
        label_smoothing: The share of each label that is replaced by a half.
        reduction: `"mean"`, `"weighted_mean"`, `"sum"` or `"none"`, as in `reduce_loss`.

    Returns:
        A term for each element, or a scalar if you name a `reduction`.

    Gradient:
        All four arrays have one. By default, that of the logits is
        `g * (sigmoid(logits) - labels)`.

    Raises:
        ValueError: If the shapes do not match, or `reduction` is unknown.
        TypeError: If an array is complex.

    Examples:
        >>> jo.sigmoid_cross_entropy([1000, np.inf], [0, 1])
        Array([1000.,    0.], dtype=float32)
    """
    x, labels, weights, boost = real_floats(
        logits=logits, labels=labels, weights=weights, positive_weight=positive_weight
    )
    return weighted(_binary(x, smoothed(labels, label_smoothing, 2), boost)[0], weights, reduction)


@sigmoid_cross_entropy.backward
def _sigmoid_cross_entropy_backward(
    g: Array,
    logits: Array,
    labels: Array,
    weights: Array,
    positive_weight: Array,
    out: Array,
    label_smoothing: float,
    reduction: str,
) -> Gradients:
    x, labels, weights, boost = real_floats(
        logits=logits, labels=labels, weights=weights, positive_weight=positive_weight
    )
    losses, *slopes = _binary(x, smoothed(labels, label_smoothing, 2), boost)
    dx, dlabels, dboost, dweights = pulled(g, out, losses, weights, reduction, *slopes)
    return dx, dlabels * (1 - label_smoothing), dweights, dboost


def _binary(x: Array, labels: Array, boost: Array) -> tuple[Array, ...]:
    """Return the terms, and their slope in each argument."""
    is_low = x < 0  # not `abs`, whose second derivative at 0 would be wrong
    small = jnp.exp(jnp.where(is_low, x, -x))
    if_yes, if_no = (
        jnp.log1p(small) + y for y in (jnp.where(is_low, -x, 0), jnp.where(is_low, 0, x))
    )
    yes, no = (y / (1 + small) for y in (jnp.where(is_low, small, 1), jnp.where(is_low, 1, small)))
    return (
        _product(labels * boost, if_yes) + _product(1 - labels, if_no),
        (1 - labels) * yes - labels * boost * no,
        _product(boost - 1, if_yes) - x,
        _product(labels, if_yes),
    )


def _product(factor: Array, x: Array) -> Array:
    """A factor of 0 hides an infinity."""
    return factor * jnp.where((factor == 0) & jnp.isinf(x), 0, x)


@sigmoid_cross_entropy.prepare
def _match_the_logits(
    logits: Spec,
    labels: Spec,
    weights: Spec,
    positive_weight: Spec,
    label_smoothing: Any,
    reduction: str,
) -> Arguments:
    require_broadcasts("positive_weight", positive_weight, logits.shape)
    return match_the_shapes(logits, labels, weights, reduction) | check_the_smoothing(
        label_smoothing
    )


for _op in l1_loss, mse_loss, huber_loss, hinge_loss, poisson_loss:
    _op.prepare(match_the_shapes)
