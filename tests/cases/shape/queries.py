import numpy as np

import jaxops as jo
from tests.case import Case, Refusal, normal

x = normal(4, 3, 2)
broadcast_shapes = jo.get_op("broadcast_dynamic_shape")
reduced_shape = jo.get_op("evaluate_reduction_shape")

CASES = [
    Case(jo.size_at, lambda x, axis, as_array: np.size(x, axis), x, -2, as_array=True),
    Case(jo.size_at, np.size, normal(2, 0), 1),
    Case(jo.get_op("shape_of"), lambda x, as_array: np.array(x.shape), x, as_array=True),
    Case(jo.get_op("size"), lambda x, as_array: x.size, x, as_array=True),
    Case(jo.get_op("rank"), lambda x, as_array: x.ndim, x, as_array=True),
    Case(broadcast_shapes, lambda *_, as_array: np.array([2, 3]), (2, 1), (3,), as_array=True),
    Case(reduced_shape, lambda *_, as_array: np.array([4]), (2, 3, 4), (0, -2), as_array=True),
    Case(reduced_shape, lambda *_, keepdims: np.array([1, 1]), (2, 3), keepdims=True),
]

REFUSALS = [
    Refusal(jo.size_at, ValueError, "axis is 3", x, 3),
    Refusal(jo.size_at, ValueError, "axis is -4", x, -4),  # ND4J wraps twice, by accident
    Refusal(jo.size_at, ValueError, "a scalar has no axes", normal(), 0),
    Refusal(broadcast_shapes, ValueError, "broadcast", (2,), (3,)),
    Refusal(reduced_shape, ValueError, "axis is 2", (2, 3), 2),
]
