"""Logits turned into probabilities."""

import jax.numpy as jnp
from jax import Array

from jaxops.core.attributes import axis_set
from jaxops.core.decorator import op
from jaxops.core.types import ArrayLike, Axes
from jaxops.ops.common.floats import as_float
from jaxops.ops.common.masks import check_the_mask, only
from jaxops.ops.nn.softmax_rules import kept_for_the_rule, log_softmax_gradient, softmax_gradient
from jaxops.ops.nn.stable_softmax import log_probabilities, probabilities


@op(
    family="nn",
    arrays=("x", "where"),
    differentiable="x",
    upcast="sums",
    nd4j="softmax",
    tensorflow="Softmax",
    onnx="Softmax",
)
def softmax(x: ArrayLike, axis: Axes = -1, *, where: ArrayLike | None = None) -> Array:
    """Return `exp(x)`, scaled to sum to 1 along `axis`, with no overflow.

    Args:
        x: Logits of any shape.
        axis: The axis or axes of the classes.
        where: Booleans that broadcast to the shape of `x`. An entry that they leave out touches no
            other, even if it is NaN.

    Returns:
        Floats in the shape of `x`. A logit of `-inf` gives 0, and so does one that is left out,
        even if all are. Logits that are all `-inf`, or that hold `inf`, give NaN.

    Gradient:
        `p * (g - sum(g * p))`, where `p` is the result. It stays accurate at a probability near 1.

    Raises:
        ValueError: If an axis is out of range, or `where` does not broadcast.
        TypeError: If `where` does not hold booleans.

    Examples:
        >>> jo.softmax([1000, 1000, -np.inf])
        Array([0.5, 0.5, 0. ], dtype=float32)
    """
    axes = axis_set(axis, x.ndim)
    return only(where, probabilities(_hiding(x, where, axes), axes), 0)


def _kept(x: Array, out: Array, axis: Axes, where: Array | None) -> Array:
    return kept_for_the_rule(_hiding(as_float(x), where, axis_set(axis, x.ndim)), out)


softmax.saves(kept=_kept)


@softmax.backward
def _softmax_backward(g: Array, kept: Array, axis: Axes, where: Array | None) -> Array:
    axes = axis_set(axis, g.ndim)
    return only(where, softmax_gradient(kept, only(where, g, 0), axes), 0)


@op(
    family="nn",
    arrays=("x", "where"),
    differentiable="x",
    upcast="sums",
    nd4j="log_softmax",
    tensorflow="LogSoftmax",
    onnx="LogSoftmax",
)
def log_softmax(x: ArrayLike, axis: Axes = -1, *, where: ArrayLike | None = None) -> Array:
    """Return the logarithm of `softmax`, which stays finite where that underflows to 0.

    Args:
        x: Logits of any shape.
        axis: The axis or axes of the classes.
        where: Booleans that broadcast to the shape of `x`. An entry that they leave out touches no
            other, even if it is NaN.

    Returns:
        Floats in the shape of `x`. An entry that is left out is `-inf`.

    Gradient:
        `g - softmax(x) * sum(g)`. Like the result, it stays accurate at a probability near 1.

    Raises:
        ValueError: If an axis is out of range, or `where` does not broadcast.
        TypeError: If `where` does not hold booleans.

    Examples:
        >>> jo.log_softmax([0, -1000])
        Array([    0., -1000.], dtype=float32)
    """
    axes = axis_set(axis, x.ndim)
    return only(where, log_probabilities(_hiding(x, where, axes), axes), -jnp.inf)


def _kept_logarithms(x: Array, out: Array, axis: Axes, where: Array | None) -> Array:
    return _kept(x, _hiding(out, where, axis_set(axis, x.ndim)), axis, where)


log_softmax.saves(kept=_kept_logarithms)


@log_softmax.backward
def _log_softmax_backward(g: Array, kept: Array, axis: Axes, where: Array | None) -> Array:
    axes = axis_set(axis, g.ndim)
    return only(where, log_softmax_gradient(kept, only(where, g, 0), axes), 0)


softmax.prepare(check_the_mask)
log_softmax.prepare(check_the_mask)


def _hiding(logits: Array, where: Array | None, axes: tuple[int, ...]) -> Array:
    """Give the hidden logits no weight, or equal weights if there are no others."""
    if where is None:
        return logits
    some_show = jnp.expand_dims(where, range(logits.ndim - where.ndim)).any(axes, keepdims=True)
    return jnp.where(where, logits, jnp.where(some_show, -jnp.inf, 0.0))
