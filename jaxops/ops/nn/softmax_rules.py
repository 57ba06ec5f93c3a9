"""The gradients of a softmax and its logarithm, with all their digits at a probability near 1."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax

from jaxops.core.dispatcher import dispatched
from jaxops.core.implementation import Implementation, never
from jaxops.core.precision import is_narrow
from jaxops.core.samples import Sample, normal
from jaxops.ops.nn.stable_softmax import probabilities


@dispatched("log_softmax softmax softmax_cross_entropy")
def kept_for_the_rule(logits: Array, result: Array) -> Array:
    """Past a barrier of its own, the rule shares no step, and a GPU runs it as one kernel."""
    return lax.optimization_barrier(logits)


@dispatched("softmax_cross_entropy")
def logarithms_of(kept: Array, find: Callable[[Array], Array]) -> Array:
    """Return the log-probabilities, which `find` makes of logits."""
    return find(kept)


@dispatched("softmax")
def softmax_gradient(kept: Array, g: Array, axes: tuple[int, ...]) -> Array:
    return _from_probabilities(probabilities(kept, axes), g, axes)


@dispatched("log_softmax softmax_cross_entropy")
def log_softmax_gradient(kept: Array, g: Array, axes: tuple[int, ...]) -> Array:
    return _log_rule(probabilities(kept, axes), g, axes)


def _log_rule(p: Array, g: Array, axes: tuple[int, ...]) -> Array:
    dx = g - p * g.sum(axes, keepdims=True)
    return dx - p * dx.sum(axes, keepdims=True)  # as in `through_probabilities`


def through_probabilities(g: Array, p: Array, total: Callable[[Array], Array]) -> Array:
    """The rule of a softmax. `total` gives each entry the sum over those that it competes with."""
    dx = p * (g - total(g * p))
    # It should sum to 0; the rest is rounding at a probability near 1. Taken away like this, the
    # rule is its own transpose, so forward mode keeps those digits too.
    return dx - p * total(dx)


from_result = Implementation(
    "from_result",
    "Keeps the result for the gradient, in place of the logits, which spares their sums.",
    needs_whole_arrays=False,
    supports=lambda call: not is_narrow(call.dtype) or "a rounded result has too few digits",
    beats_jax=never,
    samples=[
        *(Sample(name, normal(512, 256, std=4)) for name in ("softmax", "log_softmax")),
        Sample("softmax_cross_entropy", normal(512, 256, std=4), normal(512, 256, mean=5)),
    ],
)
kept_for_the_rule.implement(from_result)(lambda logits, result: result)
logarithms_of.implement(from_result)(lambda kept, find: kept)


@softmax_gradient.implement(from_result)
def _from_probabilities(p: Array, g: Array, axes: tuple[int, ...]) -> Array:
    return through_probabilities(g, p, lambda y: y.sum(axes, keepdims=True))


@log_softmax_gradient.implement(from_result)
def _from_their_logarithms(log_p: Array, g: Array, axes: tuple[int, ...]) -> Array:
    return _log_rule(jnp.exp(log_p), g, axes)
