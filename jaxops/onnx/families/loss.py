"""ONNX's losses. Classes run along axis 1."""

from typing import Literal

import jax.numpy as jnp
from jax import Array

from jaxops.core.precision import upcast
from jaxops.onnx.translation import translator
from jaxops.ops.index.gather import gather, where
from jaxops.ops.math.casting import in_dtype
from jaxops.ops.nn.softmaxes import log_softmax
from jaxops.ops.reduce import reductions

Reduction = Literal["none", "sum", "mean"]


@translator.entry("NegativeLogLikelihoodLoss")
def _negative_log_likelihood(
    x: Array,
    labels: Array,
    weights: Array | None = None,
    *,
    ignore_index: int | None = None,
    reduction: Reduction = "mean",
) -> Array:
    """The mean divides by the sum of the labels' weights."""
    counts = jnp.full(labels.shape, True) if ignore_index is None else labels != ignore_index
    classes = labels if ignore_index is None else labels * counts
    picked = gather(jnp.moveaxis(x, 1, -1), classes, -1, batch_dims=x.ndim - 1)
    shares = upcast(where(counts, 1 if weights is None else gather(weights, classes), 0))
    losses = where(counts, -upcast(picked) * shares, 0)
    if reduction != "none":
        losses = reductions.sum(losses)
    if reduction == "mean":
        losses /= in_dtype(reductions.sum(shares), losses.dtype)
    return in_dtype(losses, x.dtype)


@translator.entry("SoftmaxCrossEntropyLoss")
def _softmax_cross_entropy(
    scores: Array,
    labels: Array,
    weights: Array | None = None,
    *,
    ignore_index: int | None = None,
    reduction: Reduction = "mean",
) -> list[Array]:
    logs = log_softmax(scores, 1)
    loss = _negative_log_likelihood(
        logs, labels, weights, ignore_index=ignore_index, reduction=reduction
    )
    return [loss, logs]
