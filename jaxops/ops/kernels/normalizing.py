"""Logits made safe to exponentiate."""

import jax.numpy as jnp
from jax import Array, lax

from jaxops.ops.kernels.platforms import on_stored
from jaxops.ops.kernels.precision import as_float


def shifted(logits: Array, axes: tuple[int, ...]) -> Array:
    """Make the largest logit 0, which takes stored logits. A softmax ignores the shift."""
    logits = as_float(logits)
    return logits - lax.stop_gradient(logits).max(axes, keepdims=True, initial=-jnp.inf)


def probabilities(logits: Array, axes: tuple[int, ...]) -> Array:
    def normalized(logits: Array) -> Array:
        weights = jnp.exp(shifted(logits, axes))
        return weights / weights.sum(axes, keepdims=True)

    return on_stored(normalized, logits)


def log_probabilities(logits: Array, axes: tuple[int, ...]) -> Array:
    def normalized(logits: Array) -> Array:
        scores = shifted(logits, axes)
        # The largest weight is 1, and would round the others' digits away.
        is_top = (scores == 0).astype(scores.dtype)
        rest = (jnp.exp(scores) - is_top).sum(axes, keepdims=True)
        return scores - jnp.log1p(rest + (is_top.sum(axes, keepdims=True) - 1))

    return on_stored(normalized, logits)


def less_shares(g: Array, log_p: Array, axes: tuple[int, ...]) -> Array:
    """Return `g - p * sum(g)`, with all its digits where a probability is nearly 1."""
    # Any split of the sum is right. This one has that class alone in `lead`, and has no jump.
    weight = lax.stop_gradient(log_p.real + 1.5).clip(0, 1)
    lead, rest = ((g * w).sum(axes, keepdims=True) for w in (weight, 1 - weight))
    return g * -jnp.expm1(log_p) - jnp.exp(log_p) * ((lead - g) + rest)
