import numpy as np

import jaxops as jo
from tests.case import BadValue, Case, Refusal, floats, ints, normal

x, mask = normal(2, 3), np.array([True, False, True])
sparse, repeats = floats([[0, 2, 0], [3, 0, 4]]), ints([7, 5, 7, -1, 5, 7])


def padded(y, size, axis=0, fill=0):
    widths = [(0, size - n if a == axis else 0) for a, n in enumerate(y.shape)]
    return np.pad(y, widths, constant_values=fill)


def argwhere(x, size, fill_value):
    return padded(np.argwhere(x), size, 0, fill_value)


def unique(x, *flags, size):
    values, *rest = np.unique(x, *flags) if flags else [np.unique(x)]
    return padded(values, size), *(y if i == 1 else padded(y, size) for i, y in enumerate(rest))


def compress(condition, x, axis, size):
    return padded(np.compress(condition, x, axis), size, axis)


CASES = [
    Case(jo.argwhere, argwhere, sparse, size=6, fill_value=-1, derivatives=0),
    Case(jo.nonzero, lambda x, size: [*argwhere(x, size, 0).T], sparse > 0, size=6),
    Case(jo.compress, compress, mask, x.T, 0, size=3),
    Case(jo.unique, unique, repeats, True, True, True, size=6),
    Case(jo.searchsorted, np.searchsorted, ints([3, 3, 3]), ints([[1, 3, 4]]), "right"),
    Case(jo.isin, np.isin, repeats, ints([[5, 9], [-1, 0]])),
]

REFUSALS = [
    BadValue(jo.argwhere, "x gives 3 elements, but size is 2", sparse, size=2),
    BadValue(jo.compress, "condition gives 2 elements", mask, x, 1, size=1),
    BadValue(jo.unique, "x gives 3 elements", repeats, size=2),
    BadValue(jo.searchsorted, r"a\[0\] is 7, which is above the next", repeats, ints(1)),
    Refusal(jo.compress, ValueError, "condition is", mask, x, 0, size=1),
    Refusal(jo.nonzero, ValueError, "a scalar has no indices", floats(1), size=1),
]
