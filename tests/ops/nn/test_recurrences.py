"""`linear_recurrence` and `selective_scan`, beside `lax.scan` in float64."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jaxops as jo
from tests.case import floats, normal
from tests.helpers import assert_as_in_float64, residual_bytes
from tests.sampling import rotating

each_way = pytest.mark.parametrize("name", ["plain", "sequential"])


def mamba(u, delta, a, b, c, initial):
    def step(h, item):
        u, delta, b, c = item
        h = jnp.exp(delta[..., None] * a) * h + (delta * u)[..., None] * b[:, None]
        return h, (h * c[:, None]).sum(-1)

    last, y = lax.scan(step, initial, [x.swapaxes(0, 1) for x in (u, delta, b, c)])
    return y.swapaxes(0, 1), last


def of_mamba(length, dtype=np.float32):
    u, b = normal(2, length, 130), normal(2, length, 16)
    arrays = u, abs(u[::-1]) / 9, -abs(normal(130, 16)), b, b[::-1], normal(2, 130, 16)
    return [x.astype(dtype) for x in arrays]


@pytest.mark.thorough
@pytest.mark.parametrize("dtype, tolerance", [(np.float32, 1e-4), (jnp.bfloat16, 0.01)])
def test_chunks_that_do_not_divide_the_length(dtype, tolerance):
    assert_as_in_float64(
        lambda *arrays: jo.selective_scan(*arrays[:5], initial=arrays[5]),
        mamba,
        *of_mamba(203, dtype),
        tolerance=tolerance,
    )


@pytest.mark.thorough
def test_a_sequence_in_two_parts():
    u, delta, a, b, c, _ = of_mamba(150)
    y, last = jo.selective_scan(u, delta, a, b, c)
    _, middle = jo.selective_scan(u[:, :149], delta[:, :149], a, b[:, :149], c[:, :149])
    rest = jo.selective_scan(u[:, 149:], delta[:, 149:], a, b[:, 149:], c[:, 149:], initial=middle)
    jax.tree.map(partial(np.testing.assert_allclose, atol=1e-5), rest, (y[:, 149:], last))


def test_the_states_are_not_kept():
    arrays = of_mamba(512)[:5]
    assert residual_bytes(jo.selective_scan, *arrays) < 1.2 * sum(x.nbytes for x in arrays)


@pytest.mark.thorough
def test_a_decay_of_zero_and_a_padded_step():
    ones, delta = np.ones((1, 3, 1), np.float32), floats([1, 2, 0]).reshape(1, 3, 1)
    y, _ = jo.selective_scan(ones, delta, floats([[-np.inf]]), ones, ones)
    assert y.ravel().tolist() == [1, 2, 2]


@rotating(2)
@each_way
def test_no_steps(name):
    u, delta, a, b, c, initial = of_mamba(0)

    def last(initial):
        return jo.selective_scan(u, delta, a, b, c, initial=initial)[1]

    with jo.prefer(name):
        np.testing.assert_array_equal(jax.jvp(last, [initial], [-initial]), [initial, -initial])
        gradient = jax.grad(lambda h: jo.linear_recurrence(u, u, axis=1, initial=h).sum())(2.0)
    assert gradient == 0


@pytest.mark.thorough
@each_way
def test_factors_whose_product_overflows_while_the_state_is_zero(name):
    a, b = floats([np.nan, *[1e30] * 7, 0.5]), floats([*[0] * 7, 4, 1])
    with jo.prefer(name):
        assert jo.linear_recurrence(a, b).tolist() == [*[0] * 7, 4, 3]


@pytest.mark.thorough
@each_way
def test_a_nan_reaches_only_later_steps(name):
    b = floats([1, 1, np.nan, 1, 1])
    with jo.prefer(name):
        h = jo.linear_recurrence(0.5, b, reverse=True)
    np.testing.assert_array_equal(h, [np.nan] * 3 + [1.5, 1])


@pytest.mark.thorough
def test_a_long_discounted_sum_in_a_half_type():
    def by_scan(a, b):
        return lax.scan(lambda h, b: (a * h + b,) * 2, 0 * b[0], b, reverse=True)[1]

    arrays = floats([1, 0.99]).astype(jnp.bfloat16), abs(normal(3001, 2, dtype=jnp.bfloat16))
    assert_as_in_float64(
        partial(jo.linear_recurrence, reverse=True), by_scan, *arrays, tolerance=0.01
    )
