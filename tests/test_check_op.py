"""The checker has to fail the ops that deserve it."""

import collections

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxops as jo
from jaxops.testing import check_op
from tests.case import normal


def sine(rule, scale=1.0):
    @jo.op
    def sin(x):
        return scale * jnp.sin(x)

    sin.backward(rule)
    return sin


def test_a_right_rule_passes():
    arguments = collections.deque([normal(5)])  # any sequence will do
    check_op(sine(lambda g, x: g * jnp.cos(x)), arguments, reference=np.sin)


def test_it_takes_an_op_and_a_list_of_arguments():
    with pytest.raises(TypeError, match="has decorated"):
        check_op(jnp.sin, [normal(5)], reference=np.sin)
    with pytest.raises(TypeError, match="args must be a list"):  # or its one row would be checked
        check_op(jo.sin, normal(1, 5), reference=np.sin)


@pytest.mark.parametrize(("size", "scale"), [(5, 1.0), (20_000, 1.0), (5, 1e-12)])
@pytest.mark.thorough
def test_a_rule_one_percent_off_fails(size, scale):
    op = sine(lambda g, x: 1.01 * scale * g * jnp.cos(x), scale)
    with pytest.raises(AssertionError, match=r"sin fails .* reverse mode .* order 1"):
        check_op(op, [normal(size)], reference=lambda x: scale * np.sin(x))


@pytest.mark.thorough
@pytest.mark.parametrize("wrong", ["base", "height"])
def test_the_error_names_the_argument_whose_gradient_is_wrong(wrong):
    @jo.op
    def area(base, height):
        return base * height

    @area.backward
    def area_backward(g, base, height):
        return tuple(
            g * x * (1.1 if name == wrong else 1)
            for name, x in [("base", height), ("height", base)]
        )

    with pytest.raises(AssertionError, match=f"The derivative for {wrong} is wrong"):
        check_op(area, [normal(3), normal(3, seed=1)], reference=np.multiply)


def test_a_rule_that_is_wrong_only_at_second_order_fails():
    op = sine(lambda g, x: g * jax.lax.stop_gradient(jnp.cos(x)))
    check_op(op, [normal(5)], reference=np.sin, order=1)
    with pytest.raises(AssertionError, match="order 2"):
        check_op(op, [normal(5)], reference=np.sin)


def test_a_rule_that_is_right_only_for_a_cotangent_of_ones_fails():
    with pytest.raises(AssertionError, match="reverse mode"):
        check_op(sine(lambda g, x: g[::-1] * jnp.cos(x)), [normal(5)], reference=np.sin)


def test_a_rule_that_is_not_linear_in_the_cotangent_fails_in_forward_mode():
    op = sine(lambda g, x: jax.lax.stop_gradient(g) * jnp.cos(x))
    with pytest.raises(AssertionError, match="forward mode"):
        check_op(op, [normal(5)], reference=np.sin)


def test_a_rule_that_loses_precision_fails():
    op = sine(lambda g, x: g * ((jnp.cos(x) + x * 1e4) - jax.lax.optimization_barrier(x) * 1e4))
    with pytest.raises(AssertionError, match="against the one in float64"):
        check_op(op, [normal(5)], reference=np.sin, order=1)


@pytest.mark.parametrize(
    "reference",
    [np.cos, lambda x: np.sin(x)[None], lambda x: np.sin(x) + 0j, lambda x: 1.001 * np.sin(x)],
)
def test_a_wrong_value_shape_or_kind_fails(reference):
    with pytest.raises(AssertionError, match="against the reference"):
        check_op(sine(lambda g, x: g * jnp.cos(x)), [normal(5)], reference=reference)


def test_an_op_that_mixes_up_a_batch_fails():
    identity = jax.custom_batching.custom_vmap(lambda x: x)
    identity.def_vmap(lambda size, batched, x: (x[::-1], True))

    @jo.op(differentiable=())
    def mixing(x):
        return identity(x)

    with pytest.raises(AssertionError, match="vmap"):
        check_op(mixing, [normal(5)], reference=lambda x: x)
