"""The reference spells out every path."""

import itertools

import numpy as np
from scipy import special

import jaxops as jo
from tests.case import BadValue, Case, Refusal, ints, normal
from tests.cases.nn.activations import log_softmax


def ctc_loss(logits, labels, logit_lengths, label_lengths, blank=0):
    def loss(logits, labels, frames, length):
        log_p, classes = log_softmax(logits[:frames], 1), range(logits.shape[1])
        logs = [
            log_p[range(frames), path].sum()
            for path in itertools.product(classes, repeat=frames)
            if [c for c, _ in itertools.groupby(path) if c != classes[blank]] == [*labels[:length]]
        ]
        return -special.logsumexp(logs)

    return np.array([*map(loss, logits, labels, logit_lengths, label_lengths)])


logits, labels = normal(4, 5, 3), ints([[1, 2], [2, 2], [1, -1], [7, 7]])
frames, lengths = ints([4, 3, 2, 3]), ints([2, 2, 1, 0])

CASES = [
    Case(jo.ctc_loss, ctc_loss, logits, labels, frames, lengths),
    Case(jo.ctc_loss, ctc_loss, logits[:1], ints([[0, 1, 0]]), ints([5]), ints([3]), blank=-1),
]

REFUSALS = [
    BadValue(jo.ctc_loss, r"labels\[3, 0\] is 7", logits, labels, frames, ints([2, 2, 1, 1])),
    BadValue(jo.ctc_loss, "which is the blank", logits, labels, frames, lengths, blank=2),
    BadValue(jo.ctc_loss, r"logit_lengths\[0\] is 6", logits, labels, frames + 2, lengths),
    BadValue(jo.ctc_loss, r"label_lengths\[3\] is -1", logits, labels, frames, lengths - 1),
    Refusal(jo.ctc_loss, ValueError, "takes logits of", logits, labels[0], frames, lengths),
    Refusal(jo.ctc_loss, ValueError, "blank is 3", logits, labels, frames, lengths, blank=3),
]
