"""ND4J's encodings of the losses."""

from typing import Any

from jax import Array

from jaxops.nd4j.convention import Call, translator
from jaxops.ops.loss.cross_entropy import (
    log_loss,
    softmax_cross_entropy,
    sparse_softmax_cross_entropy,
)


@translator.entry("softmax_cross_entropy_loss_with_logits")
def _softmax_cross_entropy(call: Call) -> Array:
    logits, labels = call.take("inputs", "logits labels")
    return softmax_cross_entropy(logits, labels, call.iarg("axis", -1))


@translator.entry("sparse_softmax_cross_entropy_loss_with_logits")
def _sparse_softmax_cross_entropy(call: Call) -> Array:
    labels, logits = call.take("inputs", "labels logits")
    return sparse_softmax_cross_entropy(logits, labels)


@translator.entry("log_loss")
def _log_loss(call: Call) -> Array:
    predictions, weights, labels = call.take("inputs", "predictions weights labels")
    reductions: Any = "none", "sum", "weighted_mean", "mean"
    if (mode := call.iarg("reduction")) not in range(4):
        raise ValueError(f"reduction must be from 0 to 3, for {', '.join(reductions)}; got {mode}")
    (epsilon,) = call.take("targs", "epsilon")
    return log_loss(predictions, labels, weights, epsilon=epsilon, reduction=reductions[mode])
