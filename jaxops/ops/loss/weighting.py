"""Weighting a loss's terms and reducing them, in ND4J's four ways."""

from typing import Any, Literal, TypeAlias, get_args

import jax.numpy as jnp
from jax import Array

from jaxops.core.attributes import option
from jaxops.core.compat import max_dim
from jaxops.core.decorator import op
from jaxops.core.errors import describe
from jaxops.core.types import Arguments, ArrayLike, Spec
from jaxops.ops.common.fast_path import with_fast_path
from jaxops.ops.common.floats import real_floats
from jaxops.ops.common.overflow import times
from jaxops.ops.common.promotion import require_broadcasts

Reduction: TypeAlias = Literal["none", "sum", "weighted_mean", "mean"]


@op(family="loss", arrays=("losses", "weights"), upcast=True, linear="losses")
def reduce_loss(
    losses: ArrayLike, weights: ArrayLike = 1, *, reduction: Reduction = "mean"
) -> Array:
    """Multiply the terms of a loss by weights, and reduce them.

    Args:
        losses: The terms, of any shape.
        weights: They multiply the terms, and broadcast to their shape. A weight of 0 hides even a
            NaN.
        reduction: `"mean"` divides the sum by the number of weights that are not 0, and
            `"weighted_mean"` by the sum of the weights. `"sum"` does not divide, and `"none"`
            returns every term.

    Returns:
        A scalar, or with `"none"` a term for each element.

    Gradient:
        Both arrays have one. If the divisor is 0, so are the loss and the gradients.

    Raises:
        ValueError: If the shapes do not match, or `reduction` is unknown.
        TypeError: If an array is complex.

    Examples:
        >>> jo.reduce_loss([2, 4, np.inf], [1, 1, 0])
        Array(3., dtype=float32)
    """
    losses, weights = real_floats(losses=losses, weights=weights)
    return weighted(losses, weights, reduction)


@reduce_loss.backward
def _reduce_loss_backward(
    g: Array, losses: Array, weights: Array, out: Array, reduction: str
) -> tuple[Array, ...]:
    return pulled(g, out, *real_floats(losses=losses, weights=weights), reduction, 1)


@reduce_loss.prepare
def _match_the_weights(losses: Spec, weights: Spec, reduction: str) -> Arguments:
    option("reduction", reduction, *get_args(Reduction))
    require_broadcasts("weights", weights, losses.shape)
    return {}


def match_the_shapes(predictions: Spec, labels: Spec, weights: Spec, reduction: str) -> Arguments:
    option("reduction", reduction, *get_args(Reduction))
    if not predictions.shape == labels.shape == jnp.broadcast_shapes(labels.shape, weights.shape):
        raise ValueError(
            f"labels, {describe(labels)}, must have the shape of predictions,"
            f" {describe(predictions)}, and weights, {describe(weights)}, broadcast to it"
        )
    return {}


def weighted(losses: Array, weights: Array, reduction: str) -> Array:
    def terms(losses: Array) -> Array:
        return weights * _unless_hidden(losses, weights)

    if reduction == "none":
        return terms(losses)
    scale, own = scale_of(weights, losses, reduction), (1,) * losses.ndim + weights.shape
    # XLA's CPU sums fuse a product, but first write out a select or a broadcast.
    if shared := [a for a in range(-losses.ndim, 0) if own[a] == 1]:
        return scale * terms(losses.sum(shared, keepdims=True)).sum()
    plain = (weights * losses).sum()
    return scale * with_fast_path(
        losses, lambda: jnp.isfinite(plain), lambda: plain, lambda: terms(losses).sum()
    )


def pulled(
    g: Array, out: Array, losses: Array, weights: Array, reduction: str, *slopes: Any
) -> tuple[Array, ...]:
    """Return a gradient for each of the terms' `slopes`, and then that for the weights."""
    scale, losses = scale_of(weights, losses, reduction), _unless_hidden(losses, weights)
    slopes = tuple(jnp.broadcast_to(slope, losses.shape) for slope in slopes)
    return (
        *(times(g, weights * scale, _unless_hidden(slope, weights)) for slope in slopes),
        times(g, scale, losses - out if reduction == "weighted_mean" else losses),
    )


def scale_of(weights: Array, losses: Array, reduction: str) -> Array:
    """Return what the sum of the weighted losses is multiplied by."""
    if reduction in ("none", "sum"):
        return jnp.ones((), losses.dtype)
    counted = weights != 0 if reduction == "mean" else weights
    copies = jnp.asarray(losses.size // max_dim(weights.size, 1), losses.dtype)
    total = counted.sum(dtype=losses.dtype) * copies
    return (total != 0) / jnp.where(total == 0, 1, total)


def _unless_hidden(x: Array, weights: Array) -> Array:
    return jnp.where((weights == 0) & ~jnp.isfinite(x), 0, x)
