import numpy as np
from scipy import special

import jaxops as jo
from tests.case import BadValue, Case, Refusal, floats, ints, normal

x, cube, ids = normal(4, 5), normal(4, 3, 2), ints([2, 0, 2, 5, 0])


def cosine_similarity(x, y):
    sizes = np.linalg.norm(x, axis=-1) * np.linalg.norm(y, axis=-1)
    return (x * y).sum(-1) / np.where(sizes == 0, 1, sizes)


def bincount(x, weights=None, *, length):
    return np.bincount(x, weights, length)


CASES = [
    Case(jo.linalg.vector_norm, np.linalg.vector_norm, cube, axis=(1, 2)),
    *(
        Case(jo.linalg.vector_norm, np.linalg.vector_norm, x, axis=1, ord=order, keepdims=True)
        for order in (1, 3, np.inf)
    ),
    Case(jo.linalg.norm, np.linalg.norm, cube, "fro", (1, 2)),
    Case(jo.linalg.norm, np.linalg.norm, (x[0] + 1j * x[1]).astype(np.complex64)),
    Case(jo.cosine_similarity, cosine_similarity, x, normal(5)),
    Case(jo.var, np.var, x, 1, ddof=1),
    Case(jo.std, np.std, cube, (1, 2), keepdims=True),
    Case(jo.logsumexp, special.logsumexp, 3 * x, 1),
    Case(jo.var, np.var, x, 1, where=ids != 5),
    Case(jo.std, np.std, x, ddof=1, where=x > -0.5),
    Case(
        jo.logsumexp,
        lambda x, axis, where: special.logsumexp(x[:, where], axis),
        x,
        1,
        where=ids != 0,
    ),
    Case(jo.quantile, np.quantile, x, 0.3, 1),
    Case(jo.quantile, np.quantile, x, (0.1, 0.75, 0.9), 1),
    Case(jo.percentile, np.percentile, cube, 30, (1, 2), method="higher", keepdims=True),
    Case(jo.median, np.median, normal(4, 6), 1),
    Case(jo.count_nonzero, np.count_nonzero, x.round(), 1),
    Case(jo.bincount, bincount, ids, x[0], length=7),
    Case(jo.bincount, bincount, ids, length=6),
    Case(jo.histogram, np.histogram, x[1], 3, (-1, 2), weights=x[0], fixed="x"),
    Case(jo.histogram, np.histogram, x, 4, derivatives=0),
]

REFUSALS = [
    Refusal(jo.linalg.norm, ValueError, "Use vector_norm", x, 2),
    Refusal(jo.linalg.vector_norm, ValueError, "ord must be a number", x, ord="fro"),
    Refusal(jo.var, TypeError, "must be real", x + 1j),
    Refusal(jo.quantile, ValueError, "q must be from 0 to 1", x, 50),
    Refusal(jo.median, ValueError, "above 0", x[:0]),
    BadValue(jo.bincount, r"x\[3\] is 5, but must be from 0 to 4", ids, length=5),
    Refusal(jo.bincount, ValueError, "weights is", ids, x, length=6),
    BadValue(jo.histogram, r"x\[1\] is inf, but must be finite", floats([1, np.inf])),
    Refusal(jo.histogram, ValueError, "range must rise", x, 2, (1, 0)),
]
