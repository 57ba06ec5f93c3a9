import numpy as np
from scipy import special

import jaxops as jo
from tests.case import Case, Refusal, floats, normal

x, y, weights = normal(4, 3), normal(4, 3, seed=1), floats([0.5, 2, 1])


def reduced(losses, weights=1, reduction="mean"):
    terms, weights = (
        np.where(weights == 0, 0, losses) * weights,
        np.broadcast_to(weights, losses.shape),
    )
    divisor = dict(sum=1, mean=np.count_nonzero(weights), weighted_mean=weights.sum())
    if reduction == "none":
        return terms
    return terms.sum() / divisor[reduction] if divisor[reduction] else terms.dtype.type(0)


def loss(terms):
    def reference(predictions, labels, weights=1, reduction="mean", **options):
        return reduced(terms(predictions, labels, **options), weights, reduction)

    return reference


def poisson(x, n, full):
    return np.exp(x) - n * x + n * np.log(n) - n + np.log(2 * np.pi * n) / 2


def binary(logits, labels, weights, positive_weight):
    terms = positive_weight * labels * np.logaddexp(0, -logits)
    return reduced(terms + (1 - labels) * np.logaddexp(0, logits), weights, "none")


CASES = [
    Case(jo.reduce_loss, reduced, x, weights, reduction="weighted_mean", fixed="weights"),
    Case(jo.l1_loss, loss(lambda x, y: abs(x - y)), x, y, weights, reduction="sum"),
    Case(jo.mse_loss, loss(lambda x, y: (x - y) ** 2), x, y, weights, fixed="weights"),
    Case(
        jo.huber_loss,
        loss(lambda x, y, delta: special.huber(delta, x - y)),
        *(x, y, weights),
        delta=0.7,
        reduction="none",
    ),
    Case(
        jo.hinge_loss,
        loss(lambda x, y: np.maximum(1 - x * y, 0)),
        *(x, np.sign(y), weights),
        fixed="labels weights",
    ),
    Case(jo.poisson_loss, loss(poisson), x, abs(y) + 1, full=True, fixed="labels"),
    Case(
        jo.sigmoid_cross_entropy,
        binary,
        *(3 * x, special.expit(y), weights),
        positive_weight=floats(2),
        fixed="labels weights positive_weight",
    ),
    Case(
        jo.sigmoid_cross_entropy,
        lambda x, y, label_smoothing: np.logaddexp(0, x) - x * (0.8 * y + 0.1),
        *(x, special.expit(y)),
        label_smoothing=0.2,
        fixed="labels",
    ),
]

REFUSALS = [
    Refusal(jo.mse_loss, ValueError, "must have the shape of predictions", x[:, :1], y[:, 0]),
    Refusal(jo.l1_loss, ValueError, "reduction must be one of", x, y, reduction="avg"),
    Refusal(jo.huber_loss, ValueError, "delta must be finite and at least 0", x, y, delta=-1),
    Refusal(jo.reduce_loss, ValueError, "does not broadcast", weights, x),
]
