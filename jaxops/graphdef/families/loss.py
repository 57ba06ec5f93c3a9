"""TensorFlow's losses."""

import jax.numpy as jnp
from jax import Array

from jaxops.graph.recipes.math import l2_loss
from jaxops.graphdef.translation import translator
from jaxops.ops.index.gather import one_hot
from jaxops.ops.loss.cross_entropy import softmax_cross_entropy, sparse_softmax_cross_entropy
from jaxops.ops.math.arithmetic import subtract
from jaxops.ops.nn.softmaxes import softmax
from jaxops.ops.shape.reshaping import broadcast_to


@translator.entry("SoftmaxCrossEntropyWithLogits")
def _cross_entropy(logits: Array, labels: Array) -> list[Array]:
    shape = jnp.broadcast_shapes(logits.shape, labels.shape)
    logits, labels = broadcast_to(logits, shape), broadcast_to(labels, shape)
    return [softmax_cross_entropy(logits, labels), subtract(softmax(logits), labels)]


@translator.entry("SparseSoftmaxCrossEntropyWithLogits")
def _sparse_cross_entropy(logits: Array, labels: Array) -> list[Array]:
    hot = one_hot(labels, logits.shape[-1], dtype=logits.dtype)
    return [sparse_softmax_cross_entropy(logits, labels), subtract(softmax(logits), hot)]


translator.entry("L2Loss")(l2_loss)
