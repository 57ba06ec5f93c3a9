import jax.numpy as jnp
import numpy as np
from scipy import special

import jaxops as jo
from tests.case import BadValue, Case, Refusal, floats, ints, normal

x, y, positive = normal(4, 3), normal(3), abs(normal(4, 3, seed=1)) + 0.5
z = (normal(3) + 1j * normal(3, seed=1)).astype(np.complex64)
whole, flags = ints([[7, -7, 2]] * 4), np.array([True, False, True])
truncate_divide = jo.get_op("truncatediv")


def like_numpy(names, *args, **options):
    return [Case(getattr(jo, name), getattr(np, name), *args, **options) for name in names.split()]


def cast(x, dtype):
    return x.astype(dtype)


CASES = [
    *like_numpy("add subtract multiply divide maximum minimum floor_divide mod fmod", x, y),
    Case(jo.multiply, np.multiply, x, z),
    Case(jo.divide, np.divide, whole, y),
    Case(jo.mod, np.mod, whole, ints(-3)),
    Case(truncate_divide, lambda x, y: np.trunc(x / y).astype(x.dtype), whole, ints([2, 2, -3])),
    Case(jo.power, np.power, positive, y),
    Case(jo.power, np.power, x, ints([0, 2, -3])),
    Case(jo.squared_difference, lambda x, y: (x - y) ** 2, x, y),
    *like_numpy("negative abs square exp expm1 sin cos tan atan sinh cosh asinh", x),
    *like_numpy("asin acos atanh", np.tanh(x / 2)),
    *like_numpy("acosh", positive + 1),
    *like_numpy("floor ceil round sign", 3 * x),
    *like_numpy("round", whole),
    *like_numpy("fmod", whole, ints(-3)),
    *like_numpy("bitwise_and bitwise_or bitwise_xor", whole, ints([6, -3, 0])),
    *like_numpy("bitwise_not", whole),
    *like_numpy("left_shift right_shift", whole, ints([2, 1, 40])),
    Case(jo.atan2, np.arctan2, x, y),
    *like_numpy("sqrt reciprocal log log1p", positive),
    Case(jo.abs, np.abs, z),
    Case(jo.rsqrt, lambda x: 1 / np.sqrt(x), positive),
    Case(jo.erf, special.erf, x),
    Case(jo.get_op("erfc"), special.erfc, x),
    *like_numpy("equal not_equal greater greater_equal less less_equal", whole, floats([7, 0, 1])),
    *like_numpy("logical_and logical_or logical_xor", x > 0, flags),
    Case(jo.logical_not, np.logical_not, flags),
    *like_numpy("isfinite isnan isinf", floats([1, np.nan, -np.inf, 0])),
    Case(jo.get_op("identity"), np.copy, x),
    Case(jo.stop_gradient, np.copy, x),
    Case(jo.astype, cast, x, complex),
    Case(jo.astype, lambda x, dtype: cast(x.clip(-128, 127), dtype), 9 * x, np.int8),
    Case(jo.bitcast, lambda x, dtype: x[..., None].view(dtype), x, np.uint16, derivatives=0),
    Case(jo.ensure, lambda _, x: x, positive > 0, x),
]

REFUSALS = [
    Refusal(jo.add, (TypeError, ValueError), "broadcasting", x, normal(4)),
    BadValue(jo.floor_divide, r"y\[1\] is 0, but an integer cannot", whole, ints([1, 0, 1])),
    BadValue(jo.mod, "y is 0", whole, ints(0)),
    BadValue(jo.fmod, "y is 0", whole, ints(0)),
    BadValue(jo.left_shift, "y is -1, but a count cannot", whole, ints(-1)),
    BadValue(jo.right_shift, "y is -1, but a count cannot", whole, ints(-1)),
    Refusal(jo.bitwise_and, TypeError, "takes integers or booleans, got float32", whole, y),
    Refusal(jo.bitwise_not, TypeError, "takes integers or booleans", y),
    Refusal(jo.floor, TypeError, "must be real", z),
    Refusal(jo.asin, TypeError, "must be real", z),
    BadValue(truncate_divide, "y is 0", whole, ints(0)),
    BadValue(jo.power, "y is -1, but an integer has no negative", whole, ints(-1)),
    BadValue(jo.ensure, r"condition\[1\] is False: too big", flags, x, message="too big"),
    Refusal(jo.bitcast, ValueError, "16", y.astype(jnp.bfloat16), np.float32),
    Refusal(jo.bitcast, TypeError, "needs jax_enable_x64", normal(2), np.float64),
]
