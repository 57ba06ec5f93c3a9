"""The references are JAX's streams. `tests/ops/random` holds the draws to SciPy's distributions."""

import jax
import numpy as np
from scipy import stats

import jaxops as jo
from tests.case import BadValue, Case, Refusal, floats, ints, normal

random, key, f32 = jo.random, np.uint32([0, 7]), np.float32
x = normal(4, 3)
positive, chances = abs(x) + 0.5, floats([[0.1, 0.5, 0.9]] * 4)


def noise(name, like):
    return np.asarray(getattr(jax.random, name)(key, like.shape, f32), like.dtype)


def uniform(key, dtype, minval, maxval):
    share = noise("uniform", minval)
    return minval * (1 - share) + maxval * share


def gaussian(key, dtype, mean, stddev):
    return mean + stddev * noise("normal", mean)


def truncated_normal(key, lower, upper, dtype):
    return stats.truncnorm.ppf(noise("uniform", lower) + 2.0**-24, lower, upper)


def exponential(key, dtype, rate):
    return noise("exponential", rate) / rate


def permutation(key, x, axis):
    with jax.enable_x64(False):
        return x.take(jax.random.permutation(key, x.shape[axis]), axis)


CASES = [
    Case(
        random.uniform, uniform, key, dtype=f32, minval=x, maxval=floats(3), fixed="minval maxval"
    ),
    Case(random.normal, gaussian, key, dtype=f32, mean=x, stddev=positive[0], positive="stddev"),
    Case(
        random.truncated_normal, truncated_normal, key, x, floats(3), dtype=f32, fixed="lower upper"
    ),
    Case(random.exponential, exponential, key, dtype=f32, rate=positive, positive="rate"),
    Case(random.gamma, jax.random.gamma, key, positive, derivatives=0),
    Case(random.bernoulli, jax.random.bernoulli, key, chances, derivatives=0),
    Case(
        random.binomial,
        lambda *given: jax.random.binomial(*given).astype(int),
        *(key, ints([[3, 40, 500]] * 4), chances[0]),
        derivatives=0,
    ),
    Case(random.poisson, jax.random.poisson, key, 9 * positive, derivatives=0),
    Case(random.categorical, jax.random.categorical, key, x, derivatives=0),
    Case(random.permutation, permutation, key, x, 1),
]

REFUSALS = [
    Refusal(random.normal, TypeError, "key must be one key", x),
    Refusal(random.normal, ValueError, "mean is .* does not broadcast", key, 3, mean=x),
    Refusal(random.uniform, TypeError, "must be a float type", key, 3, int),
    BadValue(random.uniform, "must be at most maxval", key, minval=floats(2)),
    BadValue(random.normal, "stddev is -1.0", key, stddev=floats(-1)),
    BadValue(random.truncated_normal, "must be below upper", key, floats(1), floats(0)),
    BadValue(random.exponential, "rate is 0.0", key, rate=floats(0)),
    BadValue(random.gamma, "a is -1.0", key, floats(-1)),
    BadValue(random.bernoulli, "p is 1.5", key, floats(1.5)),
    BadValue(random.binomial, "n is 2.5", key, floats(2.5), floats(0.5)),
    BadValue(random.poisson, "lam is nan", key, floats(np.nan)),
    BadValue(random.categorical, "leaves no chances", key, floats([-np.inf] * 2)),
]
