import numpy as np

import jaxops as jo
from tests.case import BadValue, Case, Refusal, ints, normal

x, indices = normal(4, 3), ints([[0, 0], [2, -3], [1, -1], [2, 1]])

CASES = [
    Case(jo.take_along_axis, np.take_along_axis, x, indices, 1),
    Case(jo.take_along_axis, np.take_along_axis, normal(1, 3, 2), indices[:, :, None], -2),
    Case(jo.take_along_axis, np.take_along_axis, x, ints([11, -12, 0]), None),
]

REFUSALS = [
    Refusal(jo.take_along_axis, ValueError, "must have the rank", x, indices[0], 1),
    Refusal(jo.take_along_axis, ValueError, "on every axis but 0", x, indices, 0),
    BadValue(jo.take_along_axis, r"indices\[1, 0\] is 3, but the axis has 3", x, indices + 1, 1),
    BadValue(jo.take_along_axis, r"indices\[1, 1\] is -4", x, indices - 1, 1),
]
