import numpy as np

import jaxops as jo
from tests.case import BadValue, Case, Refusal, ints, normal


def matmul(a, b, transpose_a, transpose_b):
    return a.mT @ b.mT


def einsum(operands, subscripts):
    return np.einsum(subscripts, *operands)


def grouped_matmul(x, kernels, group_sizes):
    *runs, rest = np.split(x, np.cumsum(group_sizes))
    return np.concatenate([*map(np.matmul, runs, kernels), np.zeros((len(rest), kernels.shape[2]))])


grouped = normal(7, 2), normal(3, 2, 5)
x, contract = normal(4, 3), jo.get_op("Einsum", "tensorflow")

CASES = [
    Case(jo.matmul, np.matmul, normal(4, 1, 2, 3), normal(2, 3, 5)),
    Case(jo.matmul, np.matmul, normal(3), normal(2, 3, 2)),
    Case(jo.matmul, matmul, normal(3, 2), x, transpose_a=True, transpose_b=True),
    Case(jo.grouped_matmul, grouped_matmul, *grouped, ints([2, 0, 4])),
    Case(contract, einsum, [normal(4, 2, 3), normal(4, 5, 3)], "...ij,...kj"),
    Case(contract, einsum, [normal(3, 3, 2), normal(1, 2), normal(2, 4)], "iij,ij,jk->i"),
]

REFUSALS = [
    Refusal(jo.matmul, ValueError, "cannot multiply", x, x),
    Refusal(jo.matmul, ValueError, "cannot multiply", x, normal(1, 2)),
    Refusal(jo.grouped_matmul, ValueError, "do not match", x, grouped[1], ints([1, 1, 1])),
    Refusal(jo.grouped_matmul, ValueError, "each of the 3 kernels", *grouped, ints([1, 1])),
    Refusal(jo.grouped_matmul, TypeError, "integers", *grouped, normal(3)),
    BadValue(jo.grouped_matmul, r"group_sizes\[1\] is -1", *grouped, ints([2, -1, 4])),
    BadValue(jo.grouped_matmul, "add up to 8, but x has 7", *grouped, ints([2, 2, 4])),
    BadValue(jo.grouped_matmul, "add up to 4294967296", *grouped, ints([2, *[2**31 - 1] * 2])),
    Refusal(contract, ValueError, "'j' has two lengths", [x, x], "ij,jk"),
    Refusal(contract, ValueError, "takes 2 operands", [x], "ij,jk"),
    Refusal(contract, ValueError, "does not name the axes", [x], "i"),
    Refusal(contract, ValueError, "repeats a letter", [x], "ij->ii"),
    Refusal(contract, ValueError, "cannot read", [x], "i-j"),
]
