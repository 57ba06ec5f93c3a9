"""Large draws have the bits of `jax.random`, whatever the kind of key."""

from functools import partial

import jax
import numpy as np
import pytest

import jaxops as jo
from tests.helpers import assert_same
from tests.sampling import thorough

SHAPE = 3, 50, 41


@pytest.mark.parametrize(
    "make, dtype, is_partitionable",
    [
        (jax.random.key, np.float32, True),
        thorough(jax.random.PRNGKey, np.float64, True),
        thorough(jax.random.key, np.float32, False),
        thorough(lambda seed: jax.random.key(seed, impl="rbg"), np.float32, True),
    ],
)
def test_the_bits_stay(make, dtype, is_partitionable):
    with jax.enable_x64(dtype is np.float64), jax.threefry_partitionable(is_partitionable):
        key = jax.random.split(make(7))[1]
        assert_same(jo.random.uniform(key, SHAPE, dtype), jax.random.uniform(key, SHAPE, dtype))


@pytest.mark.thorough
@pytest.mark.parametrize("name", ["normal", "exponential", "bernoulli"])
def test_under_vmap(name):
    keys = jax.random.split(jax.random.key(1))
    ours, theirs = (partial(getattr(each, name), shape=SHAPE) for each in (jo.random, jax.random))
    assert_same(jax.vmap(ours)(keys), jax.vmap(theirs)(keys))
