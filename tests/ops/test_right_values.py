"""Inputs on which a plain formula goes wrong, by kind, with the right results."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import grad, jit
from jax.numpy import bfloat16, float16, inf, nan

import jaxops as jo
from tests.case import floats, ints
from tests.helpers import assert_same

pytestmark = pytest.mark.thorough


def assert_near(actual, expected, tolerance=1e-5):
    np.testing.assert_allclose(np.float64(actual), expected, tolerance)


def both_modes(function, x, scale):
    """Return `scale` times the slope at `x`, by reverse and by forward mode."""
    return jax.vjp(function, x)[1](scale)[0], jax.jvp(function, (x,), (scale,))[1]


# The range of intermediate results


@pytest.mark.parametrize(
    "x",
    [
        floats([2, 0.5] * 512),
        np.tile(floats([1e-3, 4, 4, 4, 4, 4, 1, 1]), 16),
        floats([1e30] * 20 + [-1e-30] * 20 + [3]),
        floats([1.5] * 1000 + [1 / 1.5] * 1000),
        floats([1e30] * 9 + [0] + [1e-30] * 9),
    ],
    ids=len,
)
def test_a_product_comes_out_in_any_order(x):
    logs = np.log(abs(np.float64(x)), where=x != 0, out=np.zeros(len(x)))
    signs = np.sign(x)
    others = [np.delete(signs, i).prod() * np.exp(logs.sum() - logs[i]) for i in range(len(x))]

    def scattered(x):
        return jo.scatter_mul(jnp.ones(1), np.zeros(len(x), np.int32), x)[0]

    for product in jo.prod, lambda x: jo.cumprod(x, 0)[-1], scattered:
        value, gradient = jit(jax.value_and_grad(product))(x)
        assert_near(value, signs.prod() * np.exp(logs.sum()), 1e-4)
        assert_near(gradient, others, 1e-4)


def test_a_zero_ends_a_running_product():
    x = floats([0] + [10] * 127)
    assert not jo.cumprod(x, 0).any()
    assert_same(grad(lambda x: jo.cumprod(x, 0)[-1])(x), floats([inf] + [0] * 127))
    assert not jax.jvp(partial(jo.cumprod, axis=0), (x,), (x,))[1].any()


def test_the_second_derivative_of_a_long_product_beside_a_zero():
    x, direction = floats([0] + [3, 1 / 3] * 300), floats([1] + [0] * 600)
    assert_near(
        jit(lambda x: jax.jvp(grad(jo.prod), (x,), (direction,))[1])(x)[1:], 1 / x[1:], 1e-3
    )


def test_one_wild_example_leaves_the_others_right():
    x = floats([[2, 3, 4], [1e30, 1e30, 1e-30]])
    assert_near(jit(jax.vmap(jo.prod))(x), [24, 1e30])


def test_sums_that_overflow_on_the_way():
    large = floats([2e38, 3e38])
    assert_near(jo.mean(large), 2.5e38)
    assert_near(jo.sum(floats([3e38, 3e38, -3e38])), 3e38)
    for n in 2, 64:
        assert_near(jo.avg_pool(np.tile(large, n // 2).reshape(1, n, 1), n).item(), 2.5e38)
    rows = np.repeat(floats([-3e38, *[0] * 7, 3e38, 3e38, -3e38]), 32).reshape(-1, 32)
    assert_near(jo.cumsum(rows, 0), rows.cumsum(0, np.float64))


@pytest.mark.parametrize(
    ("function", "x", "scale", "expected"),
    [
        (jo.rsqrt, 1e-30, 1e-20, -5e24),
        (jo.reciprocal, 1e-30, 1e-30, -1e30),
        (jo.reciprocal, 1e30, 1e30, -1e-30),
        (partial(jo.divide, 1e-30), 1e10, 1e30, -1e-20),
        (partial(jo.power, y=3), 1e-30, 1e30, 3e-30),
        (jo.exp, -100.0, 1e30, 3.720076e-14),
        (jo.sigmoid, 100.0, 1e30, 3.720076e-14),
        (jo.square, 3e38, 1e-10, 6e28),
    ],
)
def test_a_slope_out_of_range_with_a_gradient_in_range(function, x, scale, expected):
    assert_near(both_modes(function, np.float32(x), np.float32(scale)), [expected] * 2, 3e-5)


def test_dividing_by_the_largest_floats():
    assert_near(jo.divide(np.full(4, 3e38, np.float32), 2e38), 1.5)


# Lost digits


@pytest.mark.parametrize("shape", [(32768, 32), (2**20, 1)])
def test_a_long_cumsum_of_equal_terms(shape):
    exact = np.arange(1, shape[0] + 1) * np.float64(np.float32(0.1))
    assert_near(jo.cumsum(jnp.full(shape, 0.1), 0)[:, 0], exact)


def test_slopes_where_the_result_has_saturated():
    assert_near(grad(jo.sigmoid)(15.0), 3.059021e-7)
    assert_near(grad(jo.tanh)(8.0), 4.501406e-7)
    assert_near(grad(grad(jo.tanh))(1e-6), -2e-6)
    assert_same(grad(jo.sigmoid)(bfloat16(5)), bfloat16(0.00664806))


def test_a_confident_class_keeps_its_digits():
    logits, small = floats([15, 0]), 3.059022e-7
    for loss in (
        partial(jo.sparse_softmax_cross_entropy, labels=0),
        partial(jo.softmax_cross_entropy, labels=floats([1, 0])),
        lambda x: -jo.log_softmax(x)[0],
    ):
        assert_near(loss(logits), small)
        assert_near(grad(loss)(logits), [-small, small])
    assert_near(grad(lambda x: jo.softmax(x)[0])(logits), [small, -small])
    for softmax in jo.softmax, partial(jo.segment_softmax, ids=[0, 0], num_segments=1):
        assert_near(jax.jvp(softmax, (logits,), (floats([1.3, 0.3]),))[1], [small, -small])
    assert_near(jax.jvp(jo.log_softmax, (logits,), (floats([1.3, 0.3]),))[1], [small, -1])


def test_log_loss_keeps_its_epsilon():
    assert_near(jo.log_loss([1.0], [0.0]), -np.log(1e-7))
    assert_near(jo.log_loss([1.0], [0.0], epsilon=1e-9), -np.log(1e-9))
    assert_near(jo.log_loss([1e-9], [0.0], epsilon=0), 1e-9)


def test_no_point_of_a_range_reaches_its_stop():
    assert_same(jo.arange(0, 0.9, 0.3), floats([0, 0.3, 0.6]))
    assert_same(jo.arange(0, -0.9, -0.3), floats([0, -0.3, -0.6]))
    assert jo.arange(4096, dtype=float16)[-3:].tolist() == [4092, 4094, 4094]
    with pytest.raises(ValueError, match="float32 cannot tell"):
        jo.arange(1e8, 1e8 + 2, 0.5)


def test_large_logits_after_fused_arithmetic():
    x = floats([1e10, 2e10, 3e10])
    assert jit(lambda x: jo.softmax(x * 0.3))(x).tolist() == [0, 0, 1]
    assert jit(lambda x: jo.log_softmax(x * 0.3))(x)[2] == 0
    loss = jit(jax.value_and_grad(lambda x: jo.sparse_softmax_cross_entropy(x * 0.3, 2)))
    assert not any(map(np.any, loss(x)))


# Half types and float8


def test_half_types_are_rounded_once():
    assert_near(jax.vjp(jo.divide, float16(300), float16(0.05))[1](float16(0.01))[1], -1200, 2e-3)
    assert jo.floor_divide(bfloat16(268), bfloat16(1.5)) == 178
    assert jo.multiply(float16(2**-10), 1e5) == float16(1e5 / 1024)
    ones, ids = jnp.ones(3000, bfloat16), np.zeros(3000, np.int32)
    assert jax.jvp(lambda x: jo.segment_sum(x, ids, 1), (ones,), (ones,))[1] == 3008
    assert jo.matmul(ones, ones) == jo.conv(ones[None, :, None], ones[:, None, None]) == 3008
    assert_near(grad(lambda u: jo.scatter_max(ones[:1] * 0, ids, u)[0])(ones)[0], 1 / 3000, 4e-3)


@pytest.mark.parametrize(
    ("dtype", "n"), [(bfloat16, 257), (float16, 2049), (np.float32, 2**24 + 1)]
)
def test_an_integer_exponent_is_not_rounded(dtype, n):
    assert jo.power(dtype(-1), n) == -1
    assert grad(jo.power)(dtype(-1), n) == dtype(n)
    assert grad(jo.power)(dtype(-1), n + 1) == dtype(-n - 1)


def test_a_float8_with_no_infinity():
    x = jnp.array([[[-1], [-2]]], jnp.float8_e4m3fn)
    for y in jo.max(x), -jo.min(-x), jo.max_pool(x, 2, padding=1)[0, 0], jo.top_k(x[0].T, 1)[0]:
        assert y.astype(np.float32).item() == -1
    assert jo.argmin(x) == 1


@pytest.mark.parametrize("dtype", [jnp.float4_e2m1fn, jnp.float8_e8m0fnu])
def test_a_format_with_no_nan_or_no_sign_is_refused(dtype):
    with pytest.raises(TypeError, match="cast it first"):
        jo.log(np.ones(2, dtype))


def test_comparing_a_half_type_with_a_python_number():
    assert jo.less(bfloat16(256), 257) and jo.equal(bfloat16(0.1), 0.1)
    assert jo.less(float16(0), 1e-10) and jo.greater(float16(inf), 1e5)


# Integers, and the sign of zero

MIXED = [
    (np.uint8([1, 255]), 256),
    (np.uint8([1, 255]), -1),
    (np.int8([-100, 100]), 200),
    (ints([1, -1]), np.uint32([3_000_000_000, 2**32 - 1])),
]


@pytest.mark.parametrize(("x", "y"), MIXED)
@pytest.mark.parametrize("name", "equal not_equal less less_equal greater greater_equal".split())  # noqa: SIM905
def test_integers_are_compared_by_value(name, x, y):
    for a, b in (x, y), (y, x):
        assert_same(jit(getattr(jo, name))(a, b), getattr(np, name)(np.int64(a), np.int64(b)))


@pytest.mark.parametrize(("x", "y"), MIXED)
def test_an_integer_that_promotion_would_wrap_is_refused(x, y):
    for op in (
        *(jo.multiply, jo.maximum, jo.minimum, jo.floor_divide, jo.mod, jo.squared_difference),
        partial(jo.where, [True, False]),
        lambda x, y: jo.stack([x[0], y[0] if np.ndim(y) else y]),
    ):
        with pytest.raises(ValueError, match="cannot hold"):
            op(x, y)
        with pytest.raises(ValueError, match="cannot hold"), jo.checked():
            jit(op)(x, y)


def test_a_term_may_wrap_if_the_sum_is_true():
    pixels = np.uint8([1, 255])
    for add in jo.add, lambda x, y: jit(lambda x: jo.add(x, y))(x):
        assert add(pixels, -1).tolist() == [0, 254]
        assert add(pixels, 1).tolist() == [2, 0]  # as any sum wraps
        with pytest.raises(ValueError, match="y is 256, which uint8 cannot hold"):
            add(pixels, 256)
    with pytest.raises(ValueError, match=r"y\[1\] is -1, which uint8 cannot hold"):
        jo.subtract(pixels, -1)


def test_the_widest_integers_of_both_signs(x64):
    assert jo.less(np.int64(2**63 - 1), np.uint64(2**63))
    with pytest.raises(ValueError, match="float64 cannot hold"):
        jo.maximum(np.int64(1), np.uint64(2**63 + 1))


@pytest.mark.parametrize(("x", "y"), [(2, 64), (3, 64), (-1, 65), (0, 128), (7, 2**30 + 5)])
def test_an_integer_power_wraps_as_a_product_does(x, y):
    assert int(jo.power(x, y)) % 2**32 == pow(x, y, 2**32)


def test_unsigned_labels():
    assert_near(jo.log_loss([0.25, 0.25], np.uint8([1, 0]), epsilon=0), -np.log(3 / 16) / 2)


@pytest.mark.parametrize("name", ["mod", "floor_divide"])
def test_the_sign_of_a_zero(name):
    x, y = floats([-4, 4, 0, -0.0, -0.5, 0.5]), floats([2, -2, -1, 1, -1, 1])
    assert_same(np.signbit(getattr(jo, name)(x, y)), np.signbit(getattr(np, name)(x, y)))


# Infinities, zeros and NaN in rules


@pytest.mark.parametrize("exponent", [0, 1, 2.0, 3])
def test_every_derivative_of_a_power_at_zero(exponent):
    function, coefficient = partial(jo.power, y=exponent), 1
    for order, mode in enumerate([grad, jax.jacfwd, grad], 1):
        function, coefficient = mode(function), coefficient * (exponent - order + 1)
        assert jit(function)(0.0) == (coefficient if order == exponent else 0)


def test_a_masked_term_adds_nothing_to_any_derivative():
    point = floats([0, 0, -inf]), floats([1, 0, 0])
    assert jax.jvp(jo.softmax_cross_entropy, point, (point[1], 0 * point[1]))[1] == -0.5
    assert_near(
        jax.hessian(jo.softmax_cross_entropy)(*point), [[0.25, -0.25, 0], [-0.25, 0.25, 0], [0] * 3]
    )
    loss = partial(jo.log_loss, epsilon=0, reduction="sum")
    point = floats([0, 0]), floats([0, 1]), floats([1, 0])
    assert loss(*point) == 0
    for mode in grad, jax.jacfwd:
        assert np.isfinite(mode(loss, (0, 1, 2))(*point)).all()


@pytest.mark.parametrize("op", [jo.scatter_max, jo.scatter_min])
@pytest.mark.parametrize("mode", [jax.jacfwd, jax.jacrev])
def test_a_nan_wins_a_scatter_in_both_modes(op, mode):
    updates = floats([nan, 2 if op is jo.scatter_max else -2])
    assert mode(partial(op, jnp.zeros(2), [0, 1]))(updates).tolist() == [[1, 0], [0, 1]]


def test_python_numbers_give_weak_results():
    for op in jo.power, jo.divide, jo.floor_divide, jo.mod:
        assert (jnp.ones(2, bfloat16) * op(2.0, 3)).dtype == bfloat16
