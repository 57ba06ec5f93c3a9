"""Ops that compare, count or pick, on numbers that float32 cannot tell apart, beside NumPy."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special

import jaxops as jo
from tests.case import floats, ints, normal

thorough = pytest.mark.thorough
EDGE = 2**31
WHOLE = ints([-EDGE, -EDGE + 1, -(2**24) - 1, 0, 1, 2**24, 2**24 + 1, 2**24 + 3, EDGE - 1])
REAL = floats([-np.inf, -EDGE, -(2**24), -0.5, 1, 2**24, 2**24 + 4, EDGE, np.inf, np.nan])
TIMES = 1.6e9 + np.array([3.0, 1.0, 4.0, 2.0])

pytestmark = pytest.mark.thorough


def assert_equal(actual, expected):
    jax.tree.map(np.testing.assert_array_equal, actual, expected)


@pytest.mark.parametrize("whole", [WHOLE, pytest.param(np.sort(WHOLE.view("u4")), marks=thorough)])
def test_integers_beside_floats(whole):
    def everything(xp, a, b):
        pairs = (a, b), (b, a)
        return (
            [f(x[:, None], y) for f in (xp.less, xp.equal) for x, y in pairs],
            [xp.searchsorted(x, y, side) for side in ("left", "right") for x, y in pairs],
            [xp.isin(x, y) for x, y in pairs],
        )

    found = jax.jit(lambda a, b: everything(jo, a, 2 * b))(whole, REAL / 2)
    assert_equal(found, everything(np, np.float64(whole), np.float64(REAL)))


ON_THE_HOST = dict(
    argsort=lambda xp: xp.argsort(TIMES),
    isin=lambda xp: xp.isin(TIMES, TIMES[:2]),
    argmax=lambda xp: xp.argmax(TIMES),
    greater=lambda xp: xp.greater(TIMES, 1.6e9 + 2),
    number=lambda xp: xp.greater(ints(TIMES), 1.6e9 + 2.5),
    searchsorted=lambda xp: xp.searchsorted(np.sort(TIMES), TIMES + 0.5),
    histogram=lambda xp: xp.histogram(TIMES, 3)[0],
    nonzero=lambda xp: xp.nonzero(np.array([0, 1e-60])),
    isfinite=lambda xp: xp.isfinite(np.array([1e60, np.inf])),
    floor=lambda xp: xp.floor(np.array([1 - 1e-12])),
    astype=lambda xp: xp.astype(TIMES, np.int32),
)


@pytest.mark.parametrize(
    "name", ["argsort", *(pytest.param(name, marks=thorough) for name in [*ON_THE_HOST][1:])]
)
def test_float64_on_the_host(name):
    for found in ON_THE_HOST[name](jo), jax.jit(lambda: ON_THE_HOST[name](jo))():
        assert_equal(found, ON_THE_HOST[name](np))
        assert all(y.itemsize <= 4 for y in jax.tree.leaves(found))


@thorough
def test_float64_on_the_host_beside_traced_arrays():
    def binned(weights):
        return jo.histogram(TIMES, 3, weights=weights)[0] @ floats([1, 2, 3])

    assert_equal(jax.jit(jax.grad(binned))(np.ones(4, np.float32)), floats([3, 1, 3, 2]))
    places = jax.vmap(jax.jit(lambda v: jo.searchsorted(np.sort(TIMES), v)))(ints(TIMES))
    assert_equal(places, ints([2, 0, 3, 1]))
    assert_equal(jo.top_k(TIMES, 2)[1], ints([2, 0]))


def test_host_floats_are_rounded_beside_a_float32_array():
    assert jo.equal(jnp.array([0.1]), np.array([0.1])).all()


def test_unique_refuses_to_merge_distinct_values():
    assert jo.unique(np.array([0.3, 0.7, 0.3, np.nan])).size == 3
    with pytest.raises(ValueError, match="one number in float32; set jax_enable_x64"):
        jo.unique(TIMES)


@pytest.mark.parametrize(
    "range",
    [
        None,
        *(
            pytest.param(each, marks=thorough)
            for each in [(1.5e9 + 2.5, 1.5e9 + 70), (-1e10, 1e10), (3e9, 4e9), (-4e9, -3e9)]
        ),
    ],
)
def test_a_histogram_of_large_integers(range):
    x = ints([1_500_000_000 + np.arange(91), np.linspace(-EDGE, EDGE - 1, 91), np.full(91, 7)])
    counts = jax.vmap(jax.jit(lambda x: jo.histogram(x, 9, range)[0]))(x)
    assert_equal(counts, np.array([np.histogram(np.int64(row), 9, range)[0] for row in x]))


def test_a_quantile_picks_an_integer_and_never_falls():
    levels = np.linspace(0, 1, 60).tolist()
    assert_equal(
        jo.quantile(WHOLE, levels, method="higher"), np.quantile(WHOLE, levels, method="higher")
    )
    assert (np.diff(jo.quantile(floats([-77.7, -77.7001]), levels)) >= 0).all()


def test_results_stay_in_their_range():
    x = normal(300, 21)
    assert abs(jax.jit(lambda x: jo.cosine_similarity(x, -7 * x))(x)).max() == 1
    assert abs(jo.erf(np.linspace(-6, 6, 9999, dtype=np.float32))).max() == 1


@thorough
def test_a_chance_near_one_gives_no_negative_loss():
    logits, lengths = np.full((50, 3, 2), -40, np.float32), ints([3] * 50)
    logits[:, :2, 1], logits[:, 2, 0], logits[:, 1, 0] = 0, 0, np.linspace(-4, 4, 50)
    assert 0 <= jo.ctc_loss(logits, np.ones((50, 1), np.int32), lengths, lengths // 3).min() < 1e-6
    assert -1e-6 < jo.ctc_beam_search(logits, lengths, width=3)[2].max() <= 0


def test_the_full_poisson_loss_of_large_counts():
    counts = floats([1e5, 3e6, 7e7])
    logs, n = np.log(counts), np.float64(counts)
    expected = np.exp(np.float64(logs)) - n * logs + special.gammaln(n + 1)
    found = jo.poisson_loss(logs, counts, full=True, reduction="none")
    np.testing.assert_allclose(found, expected, 1e-4)
