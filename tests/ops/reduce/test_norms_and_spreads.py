"""Lengths and variances at zero, far from it, and past the range of their squares."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxops as jo
from tests.case import floats


@pytest.mark.parametrize(
    "x", [floats([3e20, 4e20]), floats([3e-25, 4e-25]), np.float16([300, 400])]
)
def test_a_norm_whose_squares_are_out_of_range(x):
    size, gradient = jax.jit(jax.value_and_grad(lambda x: jo.linalg.norm(x * 1)))(x)
    assert size.dtype == x.dtype
    np.testing.assert_allclose(size, float(x[1]) * 1.25, 1e-6)
    np.testing.assert_allclose(gradient, [0.6, 0.8], 1e-3)


@pytest.mark.thorough
@pytest.mark.parametrize(
    "function",
    [
        jo.linalg.norm,
        lambda x: jo.linalg.norm(x) ** 2,
        lambda x: jo.linalg.vector_norm(x, ord=0.5),
        jo.std,
        lambda x: jo.cosine_similarity(x, jnp.ones(3)),
    ],
)
def test_the_gradient_at_zero_is_zero(function):
    assert jax.jit(jax.grad(function))(jnp.zeros(3)).tolist() == [0, 0, 0]


@pytest.mark.thorough
def test_clipping_where_the_norm_itself_overflows_or_is_zero():
    x = floats([[3e38, -3e38], [0, 0], [0.1, 0.2]])
    y, pullback = jax.vjp(lambda x: jo.clip_by_norm(x, 2**0.5, 1), x)
    np.testing.assert_allclose(y[0], [1, -1], 1e-6)
    assert (y[1:] == x[1:]).all() and (pullback(np.ones_like(x))[0][1:] == 1).all()
    (first, second), _ = jo.clip_by_global_norm([x[0, :1], x[0, 1:]], 2**0.5)
    np.testing.assert_allclose([first, second], [[1], [-1]], 1e-6)


def test_a_variance_far_from_zero():
    x = floats([3000, 3000.5, 3001, 3001.5])
    variance, gradient = jax.jit(jax.value_and_grad(jo.var))(x)
    assert (variance, gradient.tolist()) == (0.3125, [-0.375, -0.125, 0.125, 0.375])
