"""Logits made safe to exponentiate."""

import jax.numpy as jnp
from jax import Array, lax

from jaxops.core.precision import upcast
from jaxops.ops.common.floats import as_float
from jaxops.ops.common.fusion import with_materialized


def shifted(logits: Array, axes: tuple[int, ...]) -> Array:
    """Make the largest logit 0, which takes stored logits. A softmax ignores the shift."""
    logits = upcast(as_float(logits))
    return logits - lax.stop_gradient(logits).max(axes, keepdims=True, initial=-jnp.inf)


def probabilities(logits: Array, axes: tuple[int, ...]) -> Array:
    def normalized(logits: Array) -> Array:
        weights = jnp.exp(shifted(logits, axes))
        return weights / weights.sum(axes, keepdims=True)

    return with_materialized(normalized, logits)


def probabilities_or_zeros(logits: Array) -> tuple[Array, Array, Array]:
    """Return `exp(logits - top) / total` along the last axis, `top` and `total`.

    Where every logit is `-inf`, the probabilities and the total are 0. The logits must have the
    same bits for each reader.
    """
    top = lax.stop_gradient(logits).max(-1, keepdims=True, initial=jnp.finfo(logits.dtype).min)
    weights = jnp.exp(logits - top)
    total = weights.sum(-1, keepdims=True)
    return weights / jnp.where(total == 0, 1, total), top, total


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
