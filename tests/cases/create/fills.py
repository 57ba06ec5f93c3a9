import numpy as np

import jaxops as jo
from tests.case import BadValue, Case, Refusal, floats, ints, normal


def identities(rows, batch_shape):
    return np.broadcast_to(np.eye(rows), (*batch_shape, rows, rows))


def meshgrid(vectors, **options):
    return np.meshgrid(*vectors, **options)


CASES = [
    Case(jo.full, np.full, (2, 4), normal(4)),
    Case(jo.full, np.full, 3, ints(7), dtype=np.int8),
    Case(jo.get_op("zeros_as"), np.zeros_like, normal(4, 2)),
    Case(jo.get_op("ones_as"), np.ones_like, ints([[1, 2]] * 4)),
    Case(jo.eye, np.eye, 2, 3),
    Case(jo.eye, identities, 2, batch_shape=(3, 1)),
    Case(jo.tri, np.tri, 3, 4, -1, dtype=bool),
    Case(jo.meshgrid, meshgrid, [normal(4), normal(3), normal(2)]),
    Case(jo.meshgrid, meshgrid, [normal(2), ints([1, 2, 3])], indexing="ij"),
]

too_many = "more than int32 counts"

REFUSALS = [
    Refusal(jo.full, ValueError, too_many, (2**16, 2**16), floats(1)),
    Refusal(jo.full, TypeError, "which int32 cannot hold", 2, floats(0.5), dtype=np.int32),
    BadValue(jo.full, "value is 300, which int8", 2, ints(300), dtype=np.int8),
    Refusal(jo.eye, ValueError, too_many, 2**16),
    Refusal(jo.eye, ValueError, "rows must be at least 0", -1),
    Refusal(jo.tri, ValueError, too_many, 2**16),
    Refusal(jo.meshgrid, ValueError, too_many, [normal(2**11)] * 3),
    Refusal(jo.meshgrid, ValueError, "a list of vectors", [normal(2, 2)]),
]
