import numpy as np

import jaxops as jo
from tests.case import Case, Refusal, normal

x = normal(4, 3, 2)

CASES = [
    Case(jo.size_at, lambda x, axis, as_array: np.size(x, axis), x, -2, as_array=True),
    Case(jo.size_at, np.size, normal(2, 0), 1),
]

REFUSALS = [
    Refusal(jo.size_at, ValueError, "axis is 3", x, 3),
    Refusal(jo.size_at, ValueError, "axis is -4", x, -4),  # ND4J wraps twice, by accident
    Refusal(jo.size_at, ValueError, "a scalar has no axes", normal(), 0),
]
