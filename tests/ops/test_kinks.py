"""What the docstrings promise at ties, zeros, kinks and infinities, exactly and in both modes."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxops as jo
from tests.case import floats
from tests.helpers import assert_same
from tests.sampling import thorough

inf, nan = np.inf, np.nan


def at(op, point, value, *gradient, **options):
    """The value at a point, and the gradient of its sum for each argument that is listed."""
    is_quick = op is not jo.cumprod or "exclusive" not in options
    return thorough(partial(op, **options), point, value, gradient, unless=is_quick, id=op.name)


POINTS = [
    at(jo.maximum, ([2, 1, nan], [2, 3, 1]), [2, 3, nan], [0.5, 0, 1], [0.5, 1, 0]),
    at(jo.minimum, ([2, 1, 1], [2, 3, nan]), [2, 1, nan], [0.5, 1, 0], [0.5, 0, 1]),
    at(jo.divide, (1, 0), inf, inf, -inf),
    at(jo.power, ([0, 0, 0, -2], [0, 1, 2, 2]), [1, 0, 0, 4], [0, 1, 0, -4], [0, 0, 0, 0]),
    at(jo.floor_divide, (6, 3), 2, 0, 0),
    at(jo.mod, ([6, -1], [3, 3]), [0, 2], [1, 1], [-2, 1]),
    at(jo.atan2, ([0, 0, 1], [0, 2, inf]), [0, 0, 0], [0, 0.5, 0], [0, 0, 0]),
    at(jo.abs, ([0, -0.0, -2],), [0, 0, 2], [0, 0, -1]),
    at(jo.sqrt, (0,), 0, inf),
    at(jo.sqrt, (-1,), nan, nan),
    at(jo.rsqrt, (0,), inf, -inf),
    at(jo.reciprocal, (0,), inf, -inf),
    at(jo.log, (0,), -inf, inf),
    at(jo.log1p, (-1,), -inf, inf),
    at(jo.relu, ([0, -1, 2, nan, inf],), [0, 0, 2, nan, inf], [0, 0, 1, 0, 1]),
    at(jo.sigmoid, ([-inf, -200, 0, 200, inf],), [0, 0, 0.5, 1, 1], [0, 0, 0.25, 0, 0]),
    at(jo.tanh, ([-inf, 0, 50],), [-1, 0, 1], [0, 1, 0]),
    at(jo.softmax, ([1e30, 1e30, -inf],), [0.5, 0.5, 0], [0, 0, 0]),
    at(jo.softmax, ([-inf, -inf],), [nan, nan]),
    at(jo.softmax, ([inf, 0],), [nan, nan]),
    at(jo.log_softmax, ([0, -1000],), [0, -1000], [-1, 1]),
    at(jo.softmax_cross_entropy, ([5, -inf], [1, 0]), 0, [0, 0]),
    at(jo.sparse_softmax_cross_entropy, ([5, -inf, -995],), 1000, [1, 0, -1], labels=2),
    at(jo.log_loss, ([0, 1], [0, 1]), 0, [0.5, -0.5], epsilon=0),
    at(jo.log_loss, ([0.5], [1], [0]), 0, [0], [0], [0]),
    at(jo.log_loss, ([0.5], [1], [0]), 0, [0], [0], [0], reduction="weighted_mean"),
    at(jo.max, ([1, 3, 3],), 3, [0, 1, 0]),
    at(jo.max, ([inf, nan, nan],), nan, [0, 1, 0]),
    at(jo.max, ([-inf, -inf],), -inf, [1, 0]),
    at(jo.max, ([],), -inf, []),
    at(jo.min, ([[2, 1], [1, 1]],), 1, [[0, 1], [0, 0]]),
    at(jo.min, ([],), inf, []),
    at(jo.sum, ([],), 0, []),
    at(jo.mean, ([],), nan, []),
    at(jo.prod, ([],), 1, []),
    at(jo.prod, ([2, 0, 3],), 0, [0, 6, 0]),
    at(jo.prod, ([0, 2, 0],), 0, [0, 0, 0]),
    at(jo.prod, ([1e-30, 1e-30, 2],), 0, [2e-30, 2e-30, 0]),
    at(jo.cumsum, ([1, inf, 1],), [0, 1, inf], [2, 1, 0], axis=0, exclusive=True),
    at(jo.cumprod, ([2, 0, 3, 0],), [2, 0, 0, 0], [1, 8, 0, 0], axis=0),
    at(jo.cumprod, ([2, 3, inf],), [1, 2, 6], [4, 2, 0], axis=0, exclusive=True),
    at(jo.cumprod, ([nan, 3, 2],), [6, 2, 1], [0, 2, 4], axis=0, exclusive=True, reverse=True),
    at(jo.stop_gradient, ([1],), [1], [0]),
]


@pytest.mark.parametrize(("function", "point", "value", "gradient"), POINTS)
@pytest.mark.thorough
def test_value_and_gradient(function, point, value, gradient):
    @jax.jit
    def everything(*args):
        def total(*args):
            return function(*args).sum()

        modes = jax.grad, jax.jacfwd
        return function(*args), [
            [mode(total, i)(*args) for mode in modes] for i in range(len(gradient))
        ]

    y, derivatives = everything(*map(floats, point))
    assert_same(y, floats(value))
    for both_modes, expected in zip(derivatives, gradient, strict=True):
        for each in both_modes:
            assert_same(each, floats(expected))


def test_a_product_with_infinity_or_nan_spares_that_element():
    assert_same(jax.grad(jo.prod)(floats([2, inf, 3])), floats([inf, 6, inf]))
    assert_same(jax.grad(jo.prod)(floats([2, nan, 3])), floats([nan, 6, nan]))


@pytest.mark.thorough
def test_the_hessian_of_a_product_at_zeros():
    assert jax.hessian(jo.prod)(floats([0, 0, 3])).tolist() == [[0, 3, 0], [3, 0, 0], [0, 0, 0]]


def test_comparisons_with_nan_and_zeros():
    for compare in jo.equal, jo.greater, jo.greater_equal, jo.less, jo.less_equal:
        assert not compare(nan, nan)
    assert jo.not_equal(nan, nan) and jo.equal(0.0, -0.0)


def test_casts_at_their_limits():
    assert jo.astype([nan, inf, -1e9], np.int8).tolist() == [0, 127, -128]
    assert jo.astype([257], np.uint8).tolist() == [1]
    assert jax.grad(lambda x: jo.astype(x, int) * x)(2.5) == 2
    assert_same(jax.grad(lambda x: jo.astype(x, jnp.bfloat16))(floats(1)), floats(1))
