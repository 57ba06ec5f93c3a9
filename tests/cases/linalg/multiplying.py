import numpy as np

import jaxops as jo
from tests.case import Case, Refusal, normal


def matmul(a, b, transpose_a, transpose_b):
    return a.mT @ b.mT


def einsum(operands, subscripts):
    return np.einsum(subscripts, *operands)


x, contract = normal(4, 3), jo.get_op("Einsum", "tensorflow")

CASES = [
    Case(jo.matmul, np.matmul, normal(4, 1, 2, 3), normal(2, 3, 5)),
    Case(jo.matmul, np.matmul, normal(3), normal(2, 3, 2)),
    Case(jo.matmul, matmul, normal(3, 2), x, transpose_a=True, transpose_b=True),
    Case(contract, einsum, [normal(4, 2, 3), normal(4, 5, 3)], "...ij,...kj"),
    Case(contract, einsum, [normal(3, 3, 2), normal(1, 2), normal(2, 4)], "iij,ij,jk->i"),
]

REFUSALS = [
    Refusal(jo.matmul, ValueError, "cannot multiply", x, x),
    Refusal(jo.matmul, ValueError, "cannot multiply", x, normal(1, 2)),
    Refusal(contract, ValueError, "'j' has two lengths", [x, x], "ij,jk"),
    Refusal(contract, ValueError, "takes 2 operands", [x], "ij,jk"),
    Refusal(contract, ValueError, "does not name the axes", [x], "i"),
    Refusal(contract, ValueError, "repeats a letter", [x], "ij->ii"),
    Refusal(contract, ValueError, "cannot read", [x], "i-j"),
]
