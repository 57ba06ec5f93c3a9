import numpy as np
from scipy import special

import jaxops as jo
from tests.case import BadValue, Case, Refusal, floats, ints, normal
from tests.cases.nn.activations import log_softmax


def cross_entropy(logits, labels, axis=-1):
    return -(labels * log_softmax(logits, axis)).sum(axis)


def sparse_cross_entropy(logits, labels, ignore_index=None):
    losses = cross_entropy(logits, np.eye(logits.shape[-1])[labels.clip(0)])
    return np.where(labels == ignore_index, 0, losses)


def log_loss(p, y, weights, epsilon=1e-7, reduction="mean"):
    weights = np.broadcast_to(weights, p.shape)
    losses = -weights * (y * np.log(p + epsilon) + (1 - y) * np.log(1 - p + epsilon))
    if reduction == "none":
        return losses
    return (
        losses.sum()
        / dict(sum=1, mean=(weights != 0).sum(), weighted_mean=weights.sum())[reduction]
    )


x = normal(4, 3)
p, labels = special.expit(x), special.expit(normal(4, 3, seed=1))

CASES = [
    Case(jo.softmax_cross_entropy, cross_entropy, x, labels),
    Case(jo.softmax_cross_entropy, cross_entropy, x, labels, 0, derivatives=1),
    Case(jo.sparse_softmax_cross_entropy, sparse_cross_entropy, x, ints([2, 0, 0, 1])),
    Case(
        jo.sparse_softmax_cross_entropy,
        sparse_cross_entropy,
        x,
        ints([2, -9, 0, 1]),
        ignore_index=-9,
    ),
    Case(jo.log_loss, log_loss, p, labels, p[0]),
    Case(jo.log_loss, log_loss, p, labels, p[0], reduction="weighted_mean"),
    Case(jo.log_loss, log_loss, p, labels, floats(2), epsilon=0.1, reduction="none"),
]

REFUSALS = [
    Refusal(jo.softmax_cross_entropy, ValueError, "labels is", x, labels[0]),
    BadValue(jo.sparse_softmax_cross_entropy, r"labels\[0\] is 3", x, ints([3, 0, 0, 1])),
    BadValue(jo.sparse_softmax_cross_entropy, "is -1", x, ints([-9, -1, 0, 1]), ignore_index=-9),
    Refusal(jo.sparse_softmax_cross_entropy, ValueError, "less its last axis", x, ints([0])),
    Refusal(jo.log_loss, ValueError, "must have the shape of predictions", p, labels[0]),
]
