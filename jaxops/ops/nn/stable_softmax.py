"""Logits made safe to exponentiate."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax

from jaxops.ops.common.floats import as_float
from jaxops.ops.common.fusion import with_materialized


def shifted(logits: Array, axes: tuple[int, ...]) -> Array:
    """Make the largest logit 0, which takes stored logits. A softmax ignores the shift."""
    logits = as_float(logits)
    return logits - lax.stop_gradient(logits).max(axes, keepdims=True, initial=-jnp.inf)


def probabilities(logits: Array, axes: tuple[int, ...]) -> Array:
    def normalized(logits: Array) -> Array:
        weights = jnp.exp(shifted(logits, axes))
        return weights / weights.sum(axes, keepdims=True)

    return with_materialized(normalized, logits)


def probabilities_or_zeros(logits: Array) -> tuple[Array, Array, Array]:
    """Return `exp(logits - top) / total` along the last axis, `top` and `total`.

    Where every logit is `-inf`, the probabilities and the total are 0.
    """

    def normalized(logits: Array) -> tuple[Array, Array, Array]:
        top = lax.stop_gradient(logits).max(-1, keepdims=True, initial=jnp.finfo(logits.dtype).min)
        weights = jnp.exp(logits - top)
        total = weights.sum(-1, keepdims=True)
        return weights / jnp.where(total == 0, 1, total), top, total

    return with_materialized(normalized, logits)


def log_probabilities(logits: Array, axes: tuple[int, ...]) -> Array:
    def normalized(logits: Array) -> Array:
        scores = shifted(logits, axes)
        total = jnp.exp(scores).sum(axes, keepdims=True)
        if jnp.iscomplexobj(total):
            return scores - jnp.log(total)
        # A weight of 1 that stands out rounds away the digits of the rest, which this sums alone.
        weights = jnp.exp(-abs(scores))  # spelt anew, or XLA would store them for the two sums
        rest = jnp.minimum(weights, 1 - weights).sum(axes, keepdims=True)
        return scores - jnp.where(total < 1.5, jnp.log1p(rest), jnp.log(total))

    return with_materialized(normalized, logits)


def log_softmax_gradient(g: Array, log_p: Array, axes: tuple[int, ...]) -> Array:
    """Return `g - p * sum(g)`, with all its digits where a probability is nearly 1."""
    plain = g - jnp.exp(log_p) * g.sum(axes, keepdims=True)
    if jnp.iscomplexobj(log_p):
        return plain

    def weight(log_p: Array) -> Array:
        """Nearly 0 for a class that stands out, and then 1 for the rest. A mask is slower."""
        return lax.stop_gradient(jnp.minimum(4 * log_p * log_p, 1))

    top = log_p.max(axes, keepdims=True, initial=-jnp.inf)
    rest = jnp.exp(top) * (g * weight(log_p)).sum(axes, keepdims=True)
    own = jnp.exp(top) * weight(top) - jnp.expm1(top)
    return jnp.where(log_p > -0.25, g * own - rest, plain)


def through_probabilities(g: Array, p: Array, total: Callable[[Array], Array]) -> Array:
    """The rule of a softmax. `total` gives each entry the sum over those that it competes with."""
    dx = p * (g - total(g * p))
    # It should sum to 0; the rest is rounding at a probability near 1. Taken away like this, the
    # rule is its own transpose, so forward mode keeps those digits too.
    return dx - p * total(dx)
