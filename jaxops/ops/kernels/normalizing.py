"""Logits made safe to exponentiate, in at least float32."""

import jax.numpy as jnp
from jax import Array, lax

from jaxops.core.precision import widened
from jaxops.ops.kernels.precision import as_float


def shifted(logits: Array, axes: tuple[int, ...]) -> Array:
    """Make the largest logit 0. A softmax does not depend on the shift."""
    logits = widened(as_float(logits))
    return logits - lax.stop_gradient(logits).max(axes, keepdims=True, initial=-jnp.inf)


def log_probabilities(logits: Array, axes: tuple[int, ...]) -> Array:
    logits = shifted(logits, axes)
    return logits - jnp.log(jnp.exp(logits).sum(axes, keepdims=True))
