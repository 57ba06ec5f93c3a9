"""The draws beside SciPy's distributions, where float32 arithmetic could bias them."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import jaxops as jo

pytestmark = pytest.mark.thorough

key, N, random = jax.random.key(3), 200_000, jo.random


def assert_follows(draws, distribution):
    """Bin the draws at the distribution's quantiles, with more bins in the tails."""
    draws = np.float64(draws)
    edges = np.unique(distribution.ppf(stats.norm.cdf(np.linspace(-3.5, 3.5, 29))))
    if not hasattr(distribution, "pmf"):  # an edge lies between two floats
        floats = np.unique(np.float32(edges))
        edges = (np.float64(floats) + np.nextafter(floats, np.float32(np.inf))) / 2
    expected = np.diff([0, *distribution.cdf(edges), 1]) * draws.size
    counts, can_be = np.bincount(edges.searchsorted(draws), None, len(expected)), expected > 0
    assert np.isfinite(draws).all() and not counts[~can_be].any()
    assert stats.chisquare(counts[can_be], expected[can_be]).pvalue > 1e-4


@pytest.mark.parametrize("mean", [5e-4, 3.0, 1000.0, 1025.5, 3e5, 2.0**24])
def test_poisson(mean):
    assert_follows(random.poisson(key, mean, N), stats.poisson(mean))


@pytest.mark.parametrize(
    ("n", "p"),
    [
        *((4000, 0.4), (5000, 0.5), (5000, 0.999), (7, 1e-4)),
        *((10**7, p) for p in (1e-7, 3e-6, 7e-6, 1e-3, 0.7, 1 - 2**-18)),
    ],
)
def test_binomial(n, p):
    assert_follows(random.binomial(key, n, p, N), stats.binom(n, float(np.float32(p))))


def test_certain_counts():
    found = random.binomial(key, np.int32([0, 10**7, 10**7, 10**7]), np.float32([0.5, 0, -0.0, 1]))
    assert found.tolist() == [0, 0, 0, 10**7]


@pytest.mark.parametrize("a", [5.0, 2e4, 1e9])
def test_gamma(a):
    assert_follows(random.gamma(key, a, N), stats.gamma(a))


def test_gamma_of_a_tiny_shape():
    above = (random.gamma(key, 5e-4, N) > 1e-20).sum()
    assert stats.binomtest(int(above), N, stats.gamma(5e-4).sf(1e-20)).pvalue > 1e-4


INTERVALS = [(9.9, np.inf), (10.1, 10.2), (40, np.inf), (-np.inf, -20), (-300.01, -300), (3, 3.001)]


@pytest.mark.parametrize(("low", "high"), INTERVALS)
def test_truncated_normal_and_its_gradient(low, high):
    bounds, share = np.float32([low, high]), np.float64(jax.random.uniform(key, 500)) + 2.0**-24

    def quantiles(step):
        return stats.truncnorm.ppf(share, *(np.float64(bounds) + step))

    def draw(bounds):
        return random.truncated_normal(key, *bounds, 500)

    np.testing.assert_allclose(draw(bounds), quantiles(0), 3e-7)
    slopes = np.transpose([(quantiles(h) - quantiles(-h)) / 2e-6 for h in 1e-6 * np.eye(2)])
    np.testing.assert_allclose(jax.jacfwd(draw)(bounds), slopes, atol=3e-4)


@pytest.mark.parametrize(("low", "high"), [(0, 1e-9), (-3e-8, 1e-8), (-2e-20, -1e-20)])
def test_truncated_normal_is_level_in_a_tiny_interval(low, high):
    assert_follows(random.truncated_normal(key, low, high, N), stats.uniform(low, high - low))


def test_uniform_has_no_spike_at_either_end():
    halves = np.float64(random.uniform(key, N, jnp.bfloat16))
    assert (halves == 0).sum() < 3 and halves.max() < 1 and abs(halves.mean() - 0.5) < 2e-3
    counts = np.unique(random.uniform(key, N, minval=1e7, maxval=1e7 + 8), return_counts=True)[1]
    assert len(counts) == 8 and stats.chisquare(counts).pvalue > 1e-4


def test_chances_below_the_step_of_a_uniform_draw():
    """Of 2**26 draws, JAX's coarse noise would give 8 hits at any chance below 1e-7."""

    def hits(draw):
        return jax.jit(lambda keys: jax.lax.map(lambda key: draw(key).sum(), keys).sum())(
            jax.random.split(key, 64)
        )

    assert hits(lambda key: random.bernoulli(key, 1e-11, 2**20)) == 0

    def rare_class(key):
        logits = jnp.where(jnp.arange(2**18), -17.0, 0)  # the rare ones have 1% together
        return random.categorical(key, logits, shape=8) > 0

    assert 1 <= hits(rare_class) <= 14


def test_ordinary_draws_are_those_of_jax():
    logits = np.random.default_rng(0).normal(size=(3, 5, 4)).astype(np.float32)
    for axis, shape in [(0, None), (1, (2, 3, 4)), (-1, (6, 3, 5))]:
        found = random.categorical(key, logits, axis, shape)
        np.testing.assert_array_equal(found, jax.random.categorical(key, logits, axis, shape))
    np.testing.assert_array_equal(
        random.bernoulli(key, 0.3, 9999), jax.random.bernoulli(key, 0.3, (9999,))
    )
