import jax.numpy as jnp
import numpy as np

import jaxops as jo
from tests.case import BadValue, Case, Refusal, floats, ints, normal

x, matrix = normal(4, 3, 2), normal(4, 3)


def box(x, begin, size):
    return x[tuple(slice(b, None if n == -1 else b + n) for b, n in zip(begin, size, strict=True))]


def pad(x, widths, value):
    return np.pad(x, widths, constant_values=value)


CASES = [
    Case(jo.reshape, np.reshape, x, (4, -1)),
    Case(jo.reshape, np.reshape, x, (6, 4), order="F"),
    Case(jo.expand_dims, np.expand_dims, matrix, (1, -1)),
    Case(jo.squeeze, np.squeeze, normal(4, 1, 3, 1), -1),
    Case(jo.broadcast_to, np.broadcast_to, normal(4, 1), (2, 4, 3)),
    Case(jo.tile, np.tile, matrix, (2, 1, 3)),
    Case(jo.tile, np.tile, normal(2, 3, dtype=jnp.bfloat16), 9),
    Case(jo.repeat, np.repeat, matrix, 3, -1),
    Case(jo.repeat, np.repeat, x, (2, 0, 1), 1),
    Case(jo.concatenate, np.concatenate, [matrix, normal(4, 1)], -1),
    Case(jo.concatenate, np.concatenate, [normal(2), ints([1]), normal(0)]),
    Case(jo.split, np.split, x, (1, -1), 1),
    Case(jo.stack, np.stack, [matrix, normal(4, 3, seed=1)], -2),
    Case(jo.unstack, lambda x, axis: list(np.moveaxis(x, axis, 0)), x, 1),
    Case(jo.slice, box, x, (0, 1, 1), (-1, 2, 1)),
    Case(jo.strided_slice, lambda x, index: x[index], x, np.s_[:, ::-2, None, -1]),
    Case(jo.strided_slice, lambda x, index: x[index], x, np.s_[1::2, ..., 5:]),
    Case(jo.pad, pad, matrix, ((0, 0), (2, 1)), value=floats(0.5)),
    Case(jo.pad, np.pad, x, ((3, 1), (2, 2), (0, 1)), mode="reflect"),
    Case(jo.pad, np.pad, matrix, (3, 1), mode="symmetric"),
]

REFUSALS = [
    Refusal(jo.reshape, TypeError, "cannot reshape", x, (5, 5)),
    Refusal(jo.reshape, ValueError, "-1 cannot be inferred", normal(0, 2), (0, -1)),
    Refusal(jo.reshape, ValueError, "at least -1", x, (-2, 12)),
    Refusal(jo.expand_dims, ValueError, "axis is 4", x, 4),
    Refusal(jo.squeeze, ValueError, "not equal to one", x, 0),
    Refusal(jo.broadcast_to, ValueError, "broadcasting", x, (4, 3, 3)),
    Refusal(jo.tile, ValueError, "reps must be at least 0", x, -1),
    Refusal(jo.repeat, ValueError, "2 counts, but the axis has 3", x, (1, 2), 1),
    Refusal(jo.concatenate, TypeError, "must be a list of arrays", floats(1)),
    Refusal(jo.concatenate, ValueError, "at least one array", []),
    Refusal(jo.concatenate, TypeError, "Cannot concatenate", [matrix, normal(4, 2)]),
    Refusal(jo.split, ValueError, "length 4 does not divide into 3", x, 3),
    Refusal(jo.split, ValueError, "must rise from 0 to 4", x, (3, 1)),
    Refusal(jo.split, ValueError, "must rise from 0 to 4", x, (5,)),
    Refusal(jo.split, ValueError, "from 1 to 65536", normal(0), 2**30),
    Refusal(jo.tile, ValueError, "the limit is", x, np.broadcast_to(1, 2**30)),
    Refusal(jo.stack, ValueError, "shape", [matrix, matrix.T]),
    Refusal(jo.slice, ValueError, "2 elements from 2 do not fit axis 1", matrix, (0, 2), (1, 2)),
    Refusal(jo.slice, ValueError, "one entry for each axis", matrix, (0,), (1,)),
    Refusal(jo.strided_slice, ValueError, "index 3 is out of range", matrix, np.s_[:, 3]),
    Refusal(jo.strided_slice, ValueError, "step cannot be 0", matrix, np.s_[::0]),
    Refusal(jo.strided_slice, TypeError, "must be an integer", matrix, ([0, 1],)),
    Refusal(jo.pad, ValueError, "at most 2 elements to axis 1", matrix, 3, mode="reflect"),
    Refusal(jo.pad, ValueError, "mode must be one of", matrix, 1, mode="edge"),
    Refusal(jo.pad, ValueError, "at least 0", matrix, -1),
    Refusal(jo.pad, TypeError, "which int32 cannot hold", ints([1]), 1, value=floats(0.5)),
    BadValue(jo.pad, "value is 300, which int8", np.int8([1]), 1, value=ints(300)),
]
