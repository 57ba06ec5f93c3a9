import numpy as np

import jaxops as jo
from tests.case import BadValue, Case, Refusal, floats, ints, normal


def by_step(start, *, num, step):
    return np.stack([start + i * step for i in range(num)])


CASES = [
    Case(jo.linspace, np.linspace, normal(4), normal(4, seed=1), 5),
    Case(jo.linspace, np.linspace, normal(2, 1), normal(3), 4, endpoint=False),
    Case(jo.linspace, np.linspace, floats(0.3), floats(2), 1),
    Case(jo.linspace, np.linspace, np.complex64(1 + 2j), floats(-3), 3),
    Case(jo.linspace, np.linspace, ints([0, 3]), ints(12), 5, dtype=np.int32),
    Case(jo.linspace, by_step, normal(2), num=4, step=floats(0.25)),
    Case(jo.arange, np.arange, 3, -4, -2),
    Case(jo.arange, np.arange, 0.5, 3, 0.25),
]

zero, one = ints(0), ints(1)

REFUSALS = [
    Refusal(jo.linspace, TypeError, "exactly one of stop and step", zero),
    Refusal(jo.linspace, TypeError, "exactly one of stop and step", zero, one, step=one),
    Refusal(jo.linspace, ValueError, "num must be at least 0, got -1", zero, one, -1),
    Refusal(jo.linspace, TypeError, "num must be an integer, got 2.5", zero, one, 2.5),
    Refusal(jo.linspace, ValueError, "num is 2147483648, but at most", zero, one, 2**31),
    Refusal(jo.linspace, TypeError, "got bool", zero, one, dtype=bool),
    Refusal(jo.linspace, TypeError, "complex ends", zero, np.complex64(1j), dtype=np.float32),
    Refusal(jo.linspace, ValueError, "broadcast", normal(2), normal(3)),
    BadValue(jo.linspace, "stop is 128, but int8", zero, ints(128), 3, dtype=np.int8),
    BadValue(jo.linspace, "start is -129.0", floats(-129), one, 3, dtype=np.int8),
    BadValue(jo.linspace, "stop is nan", zero, floats(np.nan), 3, dtype=np.int32),
    BadValue(jo.linspace, "step is 1073741824", zero, num=3, step=ints(2**30), dtype=np.int32),
    Refusal(jo.arange, ValueError, "holds fractions, which int32", 0, 3, 0.5, dtype=np.int32),
    Refusal(jo.arange, ValueError, "a step of -1 never leads", 0, 3, -1),
    Refusal(jo.arange, ValueError, "a step of 0 never leads", 0, 3, 0),
    Refusal(jo.arange, ValueError, "reaches 199, which int8", 200, dtype=np.int8),
    Refusal(jo.arange, ValueError, "length is 4294967296, but at most", 2**32),
    Refusal(jo.arange, TypeError, "stop must be a finite number", 0, np.inf),
]
