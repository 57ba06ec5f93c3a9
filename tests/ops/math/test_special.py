"""The special functions where XLA's own go wrong, beside SciPy."""

import jax
import numpy as np
import pytest
from scipy import special

import jaxops as jo
from tests.case import floats

pytestmark = pytest.mark.thorough


def with_slopes(function, *arrays):
    arrays, steps = np.float64(arrays), 1e-7 * np.eye(len(arrays))[..., None]
    moved = [[function(*arrays * (1 + way * h)) for way in (1, -1)] for h in steps]
    slopes = [
        (ahead - behind) / (2e-7 * x) for (ahead, behind), x in zip(moved, arrays, strict=True)
    ]
    return function(*arrays), *slopes


@pytest.mark.parametrize(
    ("name", "arrays"),
    [
        ("gammainc", [[1e4, 1e6, 2, 3, 1e-3], [1.01e4, 1e6 - 500, 9, 3, 0.9]]),
        ("gammaincc", [[2, 1e-20, 1e4], [40, 1, 1.05e4]]),
        ("betainc", [[1e4, 2, 0.01, 500], [2e4, 3, 0.02, 2], [0.33, 0.9, 0.4, 0.99]]),
    ],
)
def test_parameters_that_are_large_small_or_whole(name, arrays):
    arrays = floats(arrays)
    y, pullback = jax.vjp(getattr(jo, name), *arrays)
    expected = with_slopes(getattr(special, name), *arrays)
    np.testing.assert_allclose([y, *pullback(np.ones_like(y))], expected, 3e-3)


def test_far_below_zero():
    x = floats([-20.5, -100.25, -0.3])
    trigamma = (np.pi / np.sin(np.pi * np.float64(x))) ** 2 - special.polygamma(1, 1 - x)
    np.testing.assert_allclose(jax.vmap(jax.grad(jo.digamma))(x), trigamma, 1e-5)
    np.testing.assert_allclose(jo.zeta(3, x[1:]), special.zeta(3, x[1:]), 1e-5)


def test_a_high_order():
    n, x = np.array([[30, 25, 40, 3, 1], [100, 60, 20, 1e12, 1e30]])
    np.testing.assert_allclose(jo.polygamma(floats(n), floats(x)), special.polygamma(n, x), 1e-4)


def test_outside_the_domain():
    assert np.isnan(jo.gammainc(floats([-1, 1, 0]), floats([1, -1, 0]))).all()
    assert np.isnan(jo.betainc(floats([0, 1]), 1, floats([0.5, 1.5]))).all()
    assert np.isnan(jo.zeta(floats([0.5, 2.5]), floats([1, -0.5]))).all()


def test_a_second_derivative_in_x():
    curvature = jax.grad(jax.grad(lambda x: jo.gammainc(3.0, x)))(1.0)
    np.testing.assert_allclose(curvature, np.exp(-1) / 2, 1e-5)
