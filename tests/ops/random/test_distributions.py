"""The draws beside SciPy's distributions."""

import jax
import numpy as np
import pytest
from scipy import special, stats

import jaxops as jo
from tests.case import floats, ints

pytestmark = pytest.mark.thorough

key, N = jax.random.key(0), 4000
SHAPE, BOX = ints([N]), np.arange(N + 9.0)


def nd4j(name, *inputs, iargs=(), targs=()):
    return lambda: jo.nd4j.call(name, inputs, iargs, targs, key=key)


def of_values(values, chances):
    return stats.rv_discrete(values=(values, chances))


def crops():
    keys = jax.random.split(key, N)
    return jax.vmap(lambda key: jo.nd4j.call("random_crop", [BOX, SHAPE], key=key)[0])(keys)


DRAWS = dict(
    half=(lambda: jo.random.uniform(key, N, np.float16, 1, 3), stats.uniform(1, 2)),
    far_tail=(lambda: jo.random.truncated_normal(key, 8, np.inf, N), stats.truncnorm(8, np.inf)),
    randomuniform=(nd4j("randomuniform", SHAPE, targs=[1.0, 3.0]), stats.uniform(1, 2)),
    integers=(nd4j("randomuniform", SHAPE, 2, 5, iargs=[9]), stats.randint(2, 5)),
    random_normal=(nd4j("random_normal", SHAPE, targs=[1.0, 3.0]), stats.norm(1, 3)),
    random_bernoulli=(nd4j("random_bernoulli", SHAPE, targs=[0.3]), stats.bernoulli(0.3)),
    random_gamma=(nd4j("random_gamma", SHAPE, 2.5, 4.0), stats.gamma(2.5, scale=0.25)),
    random_poisson=(nd4j("random_poisson", SHAPE, 30.0), stats.poisson(30)),
    binomial_ex=(
        nd4j("distribution_binomial_ex", np.full(N, 0.2), targs=[9.0]),
        stats.binom(9, 0.2),
    ),
    multinomial=(nd4j("random_multinomial", np.log([[1, 3.0]]), N), stats.bernoulli(0.75)),
    choice=(nd4j("choice", [5, 7], [0.2, 0.8], iargs=[N]), of_values([5, 7], [0.2, 0.8])),
    random_crop=(crops, stats.randint(0, 10)),
    dropout=(nd4j("dropout", np.ones(N), iargs=[7], targs=[0.25]), of_values([0, 4], [0.75, 0.25])),
    alpha_dropout=(
        nd4j("alpha_dropout", np.ones(N), targs=[0.25, 2.0, -1.0, 3.0]),
        of_values([1, 5], [0.75, 0.25]),
    ),
    merge=(nd4j("probablistic_merge", np.zeros(N), np.ones(N), targs=[0.3]), stats.bernoulli(0.3)),
)


@pytest.mark.parametrize("name", DRAWS)
def test_the_distribution(name):
    draw, distribution = DRAWS[name]
    drawn = np.sort(np.float64(draw()).ravel())
    below = drawn.searchsorted(drawn, "right") / N
    assert drawn.size == N and abs(below - distribution.cdf(drawn)).max() < 0.03


def test_uniform_never_reaches_its_upper_end_in_a_half_type():
    assert jo.random.uniform(key, N, jax.numpy.bfloat16, 1, 2).max() < 2


def test_a_shuffle_keeps_its_rows():
    shuffled = nd4j("random_shuffle", BOX[:40].reshape(20, 2))()
    assert sorted(shuffled.tolist()) == BOX[:40].reshape(20, 2).tolist() != shuffled.tolist()


def test_the_gradient_of_gamma_is_that_of_its_quantile():
    a = floats([0.3, 1, 4.5, 300])
    drawn, slopes = jax.jvp(lambda a: jo.random.gamma(key, a), [a], [np.ones_like(a)])
    a = np.float64(a)
    ahead, behind = (special.gammaincinv(a + h, special.gammainc(a, drawn)) for h in (1e-6, -1e-6))
    np.testing.assert_allclose(slopes, (ahead - behind) / 2e-6, 1e-3)
