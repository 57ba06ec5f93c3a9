"""Inputs on which the layers of JAX, Flax or Optax go wrong, and their kinds."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from jax import grad, jit
from jax.numpy import bfloat16, float16, inf, nan

import jaxops as jo
from tests.case import floats, ints, normal
from tests.cases.nn import layers
from tests.helpers import assert_close, assert_same

pytestmark = pytest.mark.thorough

# Each normalises a vector as a whole.
NORMS = dict(
    layer=jo.layer_norm,
    batch=lambda x, **options: jo.batch_norm(x[:, None], **options)[0][:, 0],
    group=lambda x, **options: jo.group_norm(x[None, :, None], 1, **options).ravel(),
)
each_norm = pytest.mark.parametrize(
    "norm", [pytest.param(norm, id=name) for name, norm in NORMS.items()]
)


@each_norm
def test_a_norm_keeps_its_digits_and_its_range(norm):
    four = floats([-3, -1, 1, 3])
    for x in 3000.75 + four / 4, four * 1e20, four * 1e38, 3e38 + four * 2.0**110:
        np.testing.assert_allclose(norm(x), four / 5**0.5, 1e-4)
    np.testing.assert_allclose(norm(four * 1e-30, epsilon=0), four / 5**0.5, 1e-6)
    assert_same(abs(norm(floats([1e30] * 4))), floats([0] * 4))
    assert np.isnan(norm(floats([1, 2, 3, inf]))).all()


@each_norm
@pytest.mark.parametrize("mean, spread", [(1e4, 1), (0, 1e25), (1e10, 1e5)])
def test_a_large_norms_gradient_far_from_zero(norm, mean, spread):
    x, g = np.float32(mean + spread * normal(2**16)), normal(2**16, seed=1)
    y, dx = jit(lambda x: (norm(x), jax.vjp(norm, x)[1](g)[0]))(x)
    gain = (np.float64(x).var() + 1e-5) ** -0.5
    exact = (x - np.float64(x).mean()) * gain
    np.testing.assert_allclose(y, exact, atol=1e-5)
    np.testing.assert_allclose(dx / gain, g - g.mean() - exact * (g * exact).mean(), atol=1e-5)


def test_activations_at_the_ends():
    assert grad(partial(jo.gelu, approximate=True))(float16(300)) == 1
    for op in jo.gelu, partial(jo.gelu, approximate=True), jo.silu, jo.mish, jo.hard_swish:
        y, slopes = jax.jvp(op, (floats([-inf, inf, nan]),), (floats([1, 1, 1]),))
        np.testing.assert_array_equal([y, slopes], [[0, inf, nan], [0, 1, nan]])


def with_gradients(function, *args):
    def total(*args):
        return sum(jnp.sin(y).sum() for y in jax.tree.leaves(function(*args)))

    return jit(lambda *args: (function(*args), grad(total, range(len(args)))(*args)))(*args)


def test_a_query_that_sees_no_key_gives_zeros():
    value = floats([2, 6]).reshape(2, 1, 1)
    for hiding in dict(mask=np.zeros(2, bool)), dict(bias=floats([-inf, -inf])):
        found = with_gradients(partial(jo.attention, **hiding), value, value, value)
        assert not np.any(jax.tree.leaves(found))


def test_a_hidden_key_touches_nothing():
    attend = partial(jo.attention, mask=np.arange(6) < 4)
    given = [normal(2, length, 2, 4, seed=i) for i, length in enumerate([5, 6, 6])]

    def with_hidden(value):
        spoilt = (np.where(np.arange(6)[:, None, None] < 4, x, value) for x in given[1:])
        return with_gradients(attend, given[0], *spoilt)

    clean = with_gradients(attend, *given)
    jax.tree.map(assert_same, with_hidden(7.0), clean)
    jax.tree.map(assert_same, with_hidden(nan), with_hidden(inf))
    # Those two take another branch, which rounds differently.
    jax.tree.map(partial(np.testing.assert_allclose, atol=5e-7), with_hidden(nan), clean)


@pytest.mark.parametrize("length", [8, 256])
def test_huge_scores_pick_one_value(length):
    query, key, value = (normal(length, 2, 4, seed=seed) for seed in range(3))
    y, gradients = with_gradients(
        lambda q, k, v: jo.attention(q * 1e6, k * 1e6, v), query, key, value
    )
    best = np.einsum("qhd,khd->qhk", query, key).argmax(2)
    assert_same(y, value[best, np.arange(2)])
    assert not np.any(gradients[:2])


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("op", [jo.lstm, jo.gru])
def test_padding_touches_nothing(op, reverse):
    x, *weights = layers.of_lstm if op is jo.lstm else layers.of_gru
    state = [layers.h, -layers.h] if op is jo.lstm else layers.h

    def run(x, weights, state):
        return op(x, *weights, state=state, lengths=layers.lengths, reverse=reverse)

    is_real = (np.arange(3) < layers.lengths[:, None])[..., None]
    both = jit(partial(with_gradients, run))
    found = both(np.where(is_real, x, nan), weights, state)
    jax.tree.map(assert_same, found, both(x, weights, state))
    assert layers.lengths[1] == 0
    assert_same(np.array(found[0][1])[..., 1, :], np.array(state)[..., 1, :])


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("implementation", jo.lstm.implementations)
def test_padding_touches_nothing_at_inference(implementation, reverse):
    x, *weights = layers.of_lstm
    options = dict(state=[layers.h, -layers.h], lengths=layers.lengths, reverse=reverse)
    padded = np.where((np.arange(3) < layers.lengths[:, None])[..., None], x, nan)
    with jo.prefer(lstm=implementation):
        found = jit(lambda x: jo.lstm(1.25 * x, *weights, **options))(padded)
    jax.tree.map(
        partial(np.testing.assert_allclose, atol=1e-6),
        found,
        layers.lstm(1.25 * x, *weights, **options),
    )


def test_a_saturated_gate_keeps_its_slope():
    def cell(bias):
        return jo.lstm(jnp.zeros((1, 1, 1)), jnp.zeros((1, 4)), jnp.zeros((1, 4)), bias)[1][0].sum()

    slopes = grad(cell)(floats([30, 0, 20, 0]))
    np.testing.assert_allclose(slopes, [np.exp(-30), 0, 4 * np.exp(-40), 0], 1e-5)


def test_ctc_with_no_alignment_is_infinite_and_has_no_gradient():
    def losses(logits):
        return jo.ctc_loss(logits, [[2, 2], [1, 2], [1, 1]], [2, 2, 0], [2, 2, 1])

    loss, pullback = jax.vjp(losses, jnp.zeros((3, 3, 3)).at[:, 2].set(nan))
    np.testing.assert_allclose(loss, [inf, np.log(9), inf], 1e-6)
    expected = np.zeros((3, 3, 3))
    expected[1, :2] = 1 / 3 - np.eye(3)[1:]
    np.testing.assert_allclose(pullback(jnp.ones(3))[0], expected, 1e-5)


def test_ctc_keeps_its_digits_over_many_frames():
    logits, labels = normal(1, 2000, 20), 1 + np.arange(300, dtype=np.int32)[None] % 19
    ours = jax.value_and_grad(lambda x: jo.ctc_loss(x, labels, [2000], [300])[0])(logits)
    with jax.enable_x64(True):
        exact = jax.value_and_grad(
            lambda x: optax.ctc_loss(x, np.zeros((1, 2000)), labels, np.zeros((1, 300)))[0]
        )(np.float64(logits))
    assert_close(ours, exact)


def test_an_ignored_example_touches_nothing():
    def loss(logits):
        return jo.sparse_softmax_cross_entropy(logits, [-100, 0], ignore_index=-100).sum()

    value, gradient = jax.value_and_grad(loss)(floats([[nan, inf], [0, 0]]))
    assert_close((value, gradient), (np.log(2), floats([[0, 0], [-0.5, 0.5]])))


def test_a_softmax_of_nothing_is_zeros():
    x, shown = floats([[nan, 0, 0], [1, inf, 2]]), np.array([[0, 1, 1], [0, 0, 0]], bool)
    y, (gradient,) = with_gradients(partial(jo.softmax, where=shown), x)
    assert_same(y, floats([[0, 0.5, 0.5], [0, 0, 0]]))
    assert not gradient.any()
    assert_same(jo.log_softmax(x, where=shown) == -inf, ~shown)


def test_segments():
    ids = ints([0, 0, 1])
    assert_same(
        grad(lambda x: jo.segment_prod(x, ids, 2).sum())(floats([0, 5, 3])), floats([5, 0, 1])
    )
    assert_same(
        grad(lambda x: jo.segment_max(x, ids, 2).sum())(floats([4, 4, nan])), floats([0.5, 0.5, 1])
    )
    zeros, same = jnp.zeros(1024, bfloat16), np.zeros(1024, np.int32)
    assert np.float32(jo.segment_softmax(zeros, same, 1)).sum() == 1
    assert jo.segment_mean(zeros + 1, same, 1) == 1


def test_resizing_keeps_a_nan_local_and_places_pixels_exactly():
    assert_same(
        jo.image.resize(floats([1, 2, 3, nan]), [8]),
        floats([1, 1.25, 1.75, 2.25, 2.75, nan, nan, nan]),
    )
    assert_same(jo.image.resize(ints([0, 1]), [41], method="nearest"), ints([0] * 20 + [1] * 21))


def test_sorting_puts_nan_last_and_keeps_zeros_in_order():
    assert_same(jo.sort(floats([2, -nan, -inf, 1])), floats([-inf, 1, 2, nan]))
    assert_same(jo.argsort(floats([0.0, -0.0, 0.0])), ints([0, 1, 2]))
