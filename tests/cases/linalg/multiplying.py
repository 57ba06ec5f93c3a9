import numpy as np

import jaxops as jo
from tests.case import Case, Refusal, normal


def matmul(a, b, transpose_a, transpose_b):
    return a.mT @ b.mT


x = normal(4, 3)

CASES = [
    Case(jo.matmul, np.matmul, normal(4, 1, 2, 3), normal(2, 3, 5)),
    Case(jo.matmul, np.matmul, normal(3), normal(2, 3, 2)),
    Case(jo.matmul, matmul, normal(3, 2), x, transpose_a=True, transpose_b=True),
]

REFUSALS = [
    Refusal(jo.matmul, ValueError, "cannot multiply", x, x),
    Refusal(jo.matmul, ValueError, "cannot multiply", x, normal(1, 2)),
]
