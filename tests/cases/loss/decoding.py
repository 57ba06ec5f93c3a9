import collections
import itertools

import numpy as np
from scipy import special

import jaxops as jo
from tests.case import BadValue, Case, Refusal, ints, normal

logits, lengths = normal(4, 3, 3), ints([3, 2, 3, 3])


def by_every_alignment(logits, logit_lengths, blank, width):
    """With so few frames, this beam drops nothing that it needs."""
    results = []
    for scores, length in zip(special.log_softmax(logits, 2), logit_lengths, strict=True):
        chances = collections.Counter()
        for path in np.ndindex((scores.shape[1],) * length):
            labels = tuple(c for c, _ in itertools.groupby(path) if c != blank % scores.shape[1])
            chances[labels] += np.exp(scores[range(length), path].sum())
        best = (chances.most_common() + [((), 0)] * width)[:width]
        padded = [[*labels, *[0] * len(scores)][: len(scores)] for labels, _ in best]
        logs = [np.log(chance) if chance else -np.inf for _, chance in best]
        results.append((padded, [len(labels) for labels, _ in best], logs))
    return [*map(np.array, zip(*results, strict=True))]


CASES = [
    Case(jo.ctc_beam_search, by_every_alignment, logits, lengths, blank=-1, width=5, derivatives=0)
]

REFUSALS = [
    BadValue(jo.ctc_beam_search, r"logit_lengths\[0\] is 4", logits, lengths + 1),
    Refusal(jo.ctc_beam_search, ValueError, "blank is 3", logits, lengths, blank=3),
]
