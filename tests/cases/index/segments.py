import numpy as np
from scipy import special

import jaxops as jo
from tests.case import BadValue, Case, ints, normal


def reducing(function, empty):
    def reference(x, ids, number, out_of_range=None):
        members = (x[ids == i] for i in range(number))
        nothing = np.full(x.shape[ids.ndim :], empty)
        return np.array([function(rows, 0) if len(rows) else nothing for rows in members])

    return reference


def softmax(x, ids, number, out_of_range=None):
    y = np.zeros(x.shape)
    for i in {*range(number)} & {*ids.ravel()}:
        y[ids == i] = special.softmax(x[ids == i], 0)
    return y


x, ids, strays = normal(4, 3), ints([1, 0, 1, 1]), ints([[1, -1, 0], [1, 3, 0]])
REFERENCES = {
    jo.segment_mean: reducing(np.mean, 0.0),
    jo.segment_max: reducing(np.max, -np.inf),
    jo.segment_min: reducing(np.min, np.inf),
    jo.segment_prod: reducing(np.prod, 1.0),
    jo.segment_softmax: softmax,
}

CASES = [
    *(Case(op, reference, x, ids, 2) for op, reference in REFERENCES.items()),
    *(
        Case(op, REFERENCES[op], normal(2, 3), strays, number, out_of_range="zero")
        for op, number in [
            (jo.segment_mean, 3),
            (jo.segment_max, 2),
            (jo.segment_prod, 3),
            (jo.segment_softmax, 3),
        ]
    ),
]

REFUSALS = [BadValue(op, r"ids\[0\] is 1", x, ids, 1) for op in REFERENCES]
