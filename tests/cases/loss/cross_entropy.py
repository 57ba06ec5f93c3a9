import numpy as np
from scipy import special

import jaxops as jo
from tests.case import BadValue, Case, Refusal, floats, ints, normal
from tests.cases.nn.activations import log_softmax


def cross_entropy(logits, labels, axis=-1, label_smoothing=0):
    labels = (1 - label_smoothing) * labels + label_smoothing / labels.shape[axis]
    return -(labels * log_softmax(logits, axis)).sum(axis)


def sparse_cross_entropy(logits, labels, ignore_index=None, label_smoothing=0):
    one_hot = labels[..., None] == np.arange(logits.shape[-1])
    return np.where(labels == ignore_index, 0, cross_entropy(logits, one_hot, -1, label_smoothing))


def linear_cross_entropy(
    x,
    kernel,
    labels,
    bias=0,
    weights=1,
    ignore_index=None,
    label_smoothing=0,
    softcap=None,
    reduction="mean",
):
    logits, weights = x @ kernel + bias, np.where(labels == ignore_index, 0, weights)
    logits = softcap * np.tanh(logits / softcap) if softcap else logits
    losses = weights * sparse_cross_entropy(logits, labels, ignore_index, label_smoothing)
    if reduction == "none":
        return losses
    divisor = dict(sum=1, mean=(weights != 0).sum(), weighted_mean=weights.sum())[reduction]
    return losses.sum() / (divisor or np.inf)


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
head, classes = (normal(4, 2, 3), normal(3, 5)), ints([[0, 4], [2, 2], [1, 3], [4, 0]])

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
    Case(jo.softmax_cross_entropy, cross_entropy, x, labels, label_smoothing=0.2),
    Case(
        jo.sparse_softmax_cross_entropy,
        sparse_cross_entropy,
        x,
        ints([2, 0, 0, 1]),
        ignore_index=1,
        label_smoothing=0.2,
    ),
    Case(jo.linear_cross_entropy, linear_cross_entropy, *head, classes),
    Case(
        jo.linear_cross_entropy,
        linear_cross_entropy,
        *(*head, classes - 1, normal(5)),
        weights=p[:, :2],
        ignore_index=-1,
        label_smoothing=0.1,
        softcap=2,
        reduction="none",
    ),
    Case(
        jo.linear_cross_entropy,
        linear_cross_entropy,
        *head,
        classes,
        weights=p[0, :2],
        ignore_index=2,
        reduction="weighted_mean",
        positive="weights",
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
    Refusal(jo.softmax_cross_entropy, ValueError, "from 0 to 1", x, labels, label_smoothing=2),
    Refusal(jo.linear_cross_entropy, ValueError, "do not match", head[0], head[1].T, classes),
    Refusal(jo.linear_cross_entropy, ValueError, "less its last axis", *head, classes.T),
    Refusal(jo.linear_cross_entropy, ValueError, "there are 5 classes", *head, classes, normal(3)),
    Refusal(jo.linear_cross_entropy, ValueError, "weights is", *head, classes, weights=normal(5)),
    Refusal(jo.linear_cross_entropy, ValueError, "one of", *head, classes, reduction="avg"),
    Refusal(jo.linear_cross_entropy, ValueError, "above 0", *head, classes, softcap=-1),
    BadValue(jo.linear_cross_entropy, r"labels\[0, 1\] is 5", *head, classes + 1),
    BadValue(jo.linear_cross_entropy, "is -1", *head, classes - 1, ignore_index=-100),
    Refusal(jo.log_loss, ValueError, "must have the shape of predictions", p, labels[0]),
]
