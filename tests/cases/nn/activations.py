import numpy as np
from scipy import special

import jaxops as jo
from tests.case import Case, Refusal, normal


def log_softmax(x, axis):
    shifted = x - x.max(axis, keepdims=True)  # so that the smallest terms keep their digits
    return shifted - special.logsumexp(shifted, axis, keepdims=True)


x = normal(4, 3)

CASES = [
    Case(jo.relu, lambda x: x.clip(0), x),
    Case(jo.sigmoid, special.expit, x),
    Case(jo.softmax, special.softmax, x, -1),
    Case(jo.log_softmax, log_softmax, normal(4, 2, 3), (1, 2)),
    Case(jo.tanh, np.tanh, x),
]

REFUSALS = [
    Refusal(jo.softmax, ValueError, "axis is 2", x, 2),
]
