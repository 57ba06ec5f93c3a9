import jax.numpy as jnp
import numpy as np

import jaxops as jo
from tests.case import BadValue, Case, Refusal, floats, ints, normal


def argsort(p, axis=-1):
    return np.argsort(p, axis).astype(p.dtype)


def unpermute(x, perm, inverse):
    return x[np.argsort(perm)]


def permute_each(x, perm, axis):
    return np.take_along_axis(x, perm[..., None], axis)


def sorts_to_a_range(p):
    return (np.sort(p) == np.arange(p.shape[-1])).all(-1)


invert, permute = jo.invert_permutation, jo.apply_permutation

CASES = [
    Case(invert, argsort, ints([[2, 0, 1], [0, 2, 1], [1, 2, 0], [0, 1, 2]]), axis=1),
    Case(invert, argsort, ints([[2, 0], [0, 2], [1, 1]]), axis=0),
    Case(invert, argsort, ints([3, 4, 0, 2, 1])),
    Case(invert, argsort, floats([[2, 0, 1]]), derivatives=0),
    Case(permute, np.take, normal(4, 4), ints([2, 0, 3, 1]), 1),
    Case(permute, unpermute, normal(3, 2), ints([2, 0, 1]), inverse=True),
    Case(permute, permute_each, normal(2, 3, 2), ints([[2, 0, 1], [1, 0, 2]]), axis=1),
    Case(jo.is_permutation, sorts_to_a_range, ints([[0, 1], [1, 1], [1, 0], [0, 2]])),
]

REFUSALS = [
    BadValue(invert, r"p\[2\] is 0, a repeat", ints([2, 0, 0])),
    BadValue(invert, r"p\[1\] is 3; .* 0 to 2", ints([0, 3, 1])),
    BadValue(invert, r"p\[0\] is -1", ints([-1, 0, 1])),
    BadValue(invert, r"p\[1\] is 1.5", floats([0, 1.5, 2])),
    BadValue(invert, r"p\[0\] is nan", floats([np.nan, 1])),
    BadValue(invert, r"p\[1\] is inf", floats([0, np.inf])),
    BadValue(invert, r"p\[1, 1\] is 1, a repeat", ints([[0, 1], [1, 1]]), axis=1),
    Refusal(invert, ValueError, r"\[n, 1\], got \[2, 2\].* give axis", ints([[0, 1], [1, 0]])),
    Refusal(invert, ValueError, r"got \[\]", ints(0)),
    Refusal(invert, ValueError, "axis is 1", ints([0]), axis=1),
    Refusal(invert, TypeError, "got bool", np.array([True, False])),
    Refusal(invert, TypeError, "got complex64", np.zeros(1, np.complex64)),
    Refusal(invert, ValueError, "129 positions, but int8", np.zeros(129, np.int8)),
    Refusal(invert, ValueError, "258 positions, but bfloat16", np.zeros(258, jnp.bfloat16)),
    BadValue(permute, r"perm\[2\] is 0, a repeat", normal(3), ints([2, 0, 0])),
    BadValue(permute, r"perm\[0\] is -1", normal(2), ints([-1, 0]), inverse=True),
    Refusal(permute, ValueError, r"must have shape \[3\]", normal(3), ints([1, 0])),
    Refusal(permute, TypeError, "perm must hold integers", normal(2), floats([1, 0])),
    Refusal(jo.is_permutation, TypeError, "got bool", np.array([True])),
]
