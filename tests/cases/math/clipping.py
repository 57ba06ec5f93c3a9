import numpy as np

import jaxops as jo
from tests.case import BadValue, Case, Refusal, floats, ints, normal

x = normal(4, 3)


def clip_by_norm(x, max_norm, axis):
    size = np.linalg.vector_norm(x, axis=axis, keepdims=True)
    return x * np.divide(max_norm, size, np.ones_like(size), where=size > max_norm)


def clip_by_global_norm(arrays, max_norm):
    size = np.linalg.norm(np.concatenate(arrays, None))
    return [x * (max_norm / size) if size > max_norm else x for x in arrays], size


CASES = [
    Case(jo.clip, lambda x, min, max: np.clip(x, min, max), x, floats([-1, 0, 0.4]), floats(0.3)),
    Case(jo.clip, lambda x, max: np.minimum(x, max), ints([1, 5]), max=ints(3)),
    Case(jo.clip_by_norm, clip_by_norm, x, floats(1.3), 1, positive="max_norm"),
    Case(jo.clip_by_global_norm, clip_by_global_norm, [x, x[0]], floats(2), positive="max_norm"),
]

REFUSALS = [
    Refusal(jo.clip, TypeError, "no order", x + 1j, 0),
    BadValue(jo.clip, "max is 300, which int8 cannot", np.int8([1]), None, 300),
    BadValue(jo.clip_by_norm, "max_norm is -1.0, but must be at least 0", x, floats(-1)),
    Refusal(jo.clip_by_global_norm, ValueError, "must be one number", [x], x[0]),
]
