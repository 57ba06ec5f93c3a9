"""Dropout's bits, tested as a generator's. Each bound is five standard deviations."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import AxisType, NamedSharding
from scipy import stats

import jaxops as jo
from tests.case import floats, normal
from tests.helpers import assert_same, mesh_of

KEY = jax.random.key(0)
UNLIKELY = 2 * stats.norm.sf(5)


def kept(key, shape, rate=0.5):
    return jo.dropout(key, jnp.ones(shape), rate) != 0


def signs(keys, n):
    return np.array(jax.vmap(lambda key: kept(key, n))(keys)) * 2.0 - 1


@pytest.mark.parametrize("rate", [1e-4, 0.1, 0.5, 0.999])
def test_the_rate(rate):
    dropped = 2**20 - int(kept(KEY, 2**20, rate).sum())
    assert stats.binomtest(dropped, 2**20, rate).pvalue > UNLIKELY


def test_no_lag_is_correlated():
    spectrum = np.fft.rfft(signs(KEY[None], 2**20)[0])
    correlations = np.fft.irfft(abs(spectrum) ** 2)[1 : 2**19] / 2**10
    assert abs(correlations).max() < stats.norm.isf(UNLIKELY / 2**20)
    assert correlations.std() == pytest.approx(1, abs=5 / 2**10)


@pytest.mark.parametrize("axis", [0, 1])
def test_every_run_of_eight_is_equally_likely(axis):
    patterns = np.packbits(np.array(kept(KEY, (1024, 1024))), axis)
    assert stats.chisquare(np.bincount(patterns.ravel(), minlength=256)).pvalue > UNLIKELY


@pytest.mark.parametrize(
    "keys",
    [
        lambda: jax.vmap(jax.random.key)(jnp.arange(256)),
        lambda: jax.random.split(KEY, 256),
        lambda: jax.vmap(jax.random.fold_in, (None, 0))(KEY, jnp.arange(256)),
    ],
    ids=["seeds", "split", "folded"],
)
@pytest.mark.thorough
def test_keys_are_independent(keys):
    masks = signs(keys(), 1024)
    for rows in masks, masks.T:  # two keys over all positions, and two positions over all keys
        correlations = (rows @ rows.T / rows.shape[1] ** 0.5)[np.triu_indices(len(rows), 1)]
        assert abs(correlations).max() < stats.norm.isf(UNLIKELY / 2 / len(correlations))
        assert correlations.std() == pytest.approx(1, abs=0.02)


@pytest.mark.thorough
def test_the_same_mask_under_every_transform():
    x, keys = normal(4, 2**14), jax.random.split(KEY, 3)
    mask = kept(KEY, x.shape)

    def drop(x):
        return jo.dropout(KEY, x, 0.5)

    assert_same(jax.jit(drop)(x), jnp.where(mask, 2 * x, 0))
    assert_same(jax.vjp(drop, x)[1](x)[0], drop(x))
    assert_same(jax.jvp(drop, (x,), (x,))[1], drop(x))
    assert_same(jax.vmap(drop)(x[None])[0], drop(x))
    assert_same(jax.vmap(lambda key: kept(key, x.shape))(keys)[2], kept(keys[2], x.shape))
    assert_same(kept(jax.random.PRNGKey(0), x.shape), mask)
    with jax.enable_x64(True):
        assert_same(kept(KEY, x.shape), mask)
    for mesh in map(mesh_of, (AxisType.Auto, AxisType.Explicit)):
        split = jax.device_put(x, NamedSharding(mesh, jax.P(None, "d")))
        with jax.set_mesh(mesh):
            y = jax.jit(drop)(split)
        assert_same(y, drop(x))
        assert y.sharding.is_equivalent_to(split.sharding, 2)


def test_all_and_nothing():
    x = floats([1, np.nan, np.inf])
    assert_same(jo.dropout(KEY, x, 0), x)
    assert_same(jo.dropout(KEY, x, 1), floats([0, 0, 0]))
    assert_same(jax.grad(lambda x: jo.dropout(KEY, x, 1.0).sum())(x), floats([0, 0, 0]))
