"""The references move one position within a block at a time, by slicing."""

import numpy as np

import jaxops as jo
from tests.case import Case, Refusal, normal


def to_depth(x, block, layout="NHWC", order="DCR"):
    x = x if layout == "NHWC" else np.moveaxis(x, 1, 3)
    phases = [x[:, i::block, j::block] for i, j in np.ndindex(block, block)]
    y = np.stack(phases, 3 if order == "DCR" else 4).reshape(*phases[0].shape[:3], -1)
    return y if layout == "NHWC" else np.moveaxis(y, 3, 1)


def to_batch(x, block, widths):
    x = np.pad(x, [(0, 0), *widths, *[(0, 0)] * (x.ndim - len(block) - 1)])
    phases = [map(slice, offset, [None] * len(block), block) for offset in np.ndindex(block)]
    return np.concatenate([x[:, *phase] for phase in phases])


def undoing(forward, shape):
    """Return the inverse of `forward`, which rearranges arrays of the given shape."""

    def reference(y, *args, **kwargs):
        x = np.zeros(np.prod(shape) + 1, y.dtype)  # the first place takes the padding
        x[forward(np.arange(1, x.size).reshape(shape), *args, **kwargs)] = y
        return x[1:].reshape(shape)

    return reference


other = dict(layout="NCHW", order="CRD")

CASES = [
    Case(jo.space_to_depth, to_depth, normal(4, 2, 4, 3), 2),
    Case(jo.space_to_depth, to_depth, normal(1, 2, 3, 6), 3, **other),
    Case(jo.depth_to_space, undoing(to_depth, (4, 2, 4, 2)), normal(4, 1, 2, 8), 2),
    Case(jo.depth_to_space, undoing(to_depth, (1, 2, 2, 4)), normal(1, 8, 1, 2), 2, **other),
    Case(jo.space_to_batch, to_batch, normal(4, 3, 5, 2), (2, 3), [(1, 0), (0, 1)]),
    Case(jo.batch_to_space, undoing(to_batch, (2, 3, 2)), normal(4, 3, 2), (2,), [(1, 2)]),
]

REFUSALS = [
    Refusal(jo.space_to_depth, ValueError, "W is 3 .* not a multiple of 2", normal(1, 2, 3, 1), 2),
    Refusal(jo.space_to_depth, ValueError, "takes an NHWC array", normal(2, 2, 1), 2),
    Refusal(jo.depth_to_space, ValueError, "C is 6 .* not a multiple of 4", normal(1, 1, 1, 6), 2),
    Refusal(jo.depth_to_space, ValueError, "order must be", normal(1, 1, 1, 4), 2, order="RCD"),
    Refusal(jo.space_to_batch, ValueError, "not multiples of the block", normal(1, 3, 2), 2),
    Refusal(jo.batch_to_space, ValueError, "the batch, 3, is not", normal(3, 1, 1), 2),
    Refusal(jo.batch_to_space, ValueError, "take more than", normal(4, 1, 1), 2, 2),
]
