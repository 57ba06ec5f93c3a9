"""Recurrences, recurrent cells, grouped products and random bits."""

from functools import partial

import equinox as eqx
import haiku as hk
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import linen
from jax import lax
from jax.nn import sigmoid

import jaxops as jo
from tests.helpers import assert_same
from tests.rewriting.comparing import (
    assert_near,
    assert_unchanged,
    derivatives,
    normal,
    ops_in,
    reasons_in,
)
from tests.sampling import rotating

pytestmark = pytest.mark.usefixtures("at_any_size")

KEY = jax.random.key(0)
A, B = normal(5, 5, 5) / 2, normal(5, 5, 5, seed=1)


def scanned(a, b, **options):
    return lax.associative_scan(lambda p, q: (q[0] * p[0], q[1] + p[1] * q[0]), (a, b), **options)


def by_einsum(h, c):
    return jnp.einsum("bldn,bln->bld", h, c)


def mamba(u, delta, read=by_einsum, axis=1):
    decays, drives = jnp.exp(delta[..., None] * -abs(A[0])), delta[..., None] * B[:, :, None]
    return read(scanned(decays, drives * u[..., None], axis=axis)[1], A)


RECURRENCES = dict(
    reversed=("linear_recurrence", lambda a, b: scanned(a, b, axis=2, reverse=True)[1]),
    with_the_products=("linear_recurrence", scanned),
    one_decay_a_step=("linear_recurrence", lambda a, b: scanned(a[..., :1], b, axis=1)[1]),
    complex_and_shared=(
        "linear_recurrence",
        lambda a, b: jax.vmap(lambda b: scanned(jnp.exp(1j * a[0]), b + 0j)[1])(b).imag,
    ),
    mamba=("selective_scan", mamba),
    mamba_along_the_first_axis=("selective_scan", partial(mamba, axis=0)),
    mamba_by_a_sum=("selective_scan", partial(mamba, read=lambda h, c: (h * c[:, :, None]).sum(3))),
    along_the_channels=("linear_recurrence", partial(mamba, axis=2)),
    mamba_read_across=("selective_scan", partial(mamba, read=partial(jnp.einsum, "bldn,lbn->bld"))),
)


@pytest.mark.parametrize("name", RECURRENCES)
def test_a_recurrence_is_found(name):
    assert ops_in(RECURRENCES[name][1], A, B) == {RECURRENCES[name][0]}


@rotating(2)
@pytest.mark.parametrize("name", RECURRENCES)
def test_a_recurrence_gives_what_it_gave(name):
    assert_unchanged(RECURRENCES[name][1], A, B)


@pytest.mark.parametrize(
    "combine",
    [
        lambda p, q: (p[0] * q[0], p[0] * q[1] + p[1]),
        lambda p, q: (p[0] + q[0], q[0] * p[1] + q[1]),
        lambda p, q: (p[0] * q[0], q[0] * p[1] + p[1]),
    ],
)
def test_another_associative_scan_is_left(combine):
    assert not ops_in(lambda a, b: lax.associative_scan(combine, (a, b))[1], A, B)


def in_flax(cell, **options):
    net = linen.RNN(cell(5), return_carry=True, **options)
    return net.apply, net.init(KEY, B)


def in_equinox(kind):
    def f(cell, x):
        def step(state, x):
            return (state := cell(x, state)), jax.tree.leaves(state)[0]

        start = (A[0, 0], A[0, 1]) if kind is eqx.nn.LSTMCell else A[0, 0]
        return jax.vmap(partial(lax.scan, step, start))(x), lax.scan(
            step, start, x[0], reverse=True
        )

    return f, kind(5, 5, key=KEY)


def in_haiku(kind):
    net = hk.transform(lambda x: hk.dynamic_unroll(core := kind(5), x, core.initial_state(5)))
    return lambda params, x: net.apply(params, KEY, x), net.init(KEY, B)


def in_keras(name):
    import keras

    layer = getattr(keras.layers, name)(5, return_sequences=True, return_state=True)
    layer.build(B.shape)
    state = [each.value for each in layer.non_trainable_variables]
    weights = [each.value for each in layer.trainable_variables]
    return lambda weights, x: layer.stateless_call(weights, state, x)[0], weights


def by_hand(new_state):
    def f(w, xs):
        def step(h, x):
            r, z = sigmoid(x @ w[0] + h @ w[1]), sigmoid(x + h @ w[2].T)
            return (new_state(h, z, jnp.tanh(x @ w[3] + r * (h @ w[4] + w[0, 0]))),) * 2

        return lax.scan(step, w[0], xs)

    return f, A


CELLS = {
    "lstm, Flax": partial(in_flax, linen.OptimizedLSTMCell),
    "lstm, Flax, gate by gate": partial(in_flax, linen.LSTMCell, reverse=True),
    "gru, Flax": partial(in_flax, linen.GRUCell),
    "lstm, Equinox": partial(in_equinox, eqx.nn.LSTMCell),
    "gru, Equinox": partial(in_equinox, eqx.nn.GRUCell),
    "lstm, Haiku": partial(in_haiku, hk.LSTM),
    "gru, Haiku": partial(in_haiku, hk.GRU),
    "lstm, Keras": partial(in_keras, "LSTM"),
    "gru, Keras": partial(in_keras, "GRU"),
    "gru, by hand": partial(by_hand, lambda h, z, n: h + z * (n - h)),
}


@pytest.mark.thorough
@pytest.mark.parametrize("name", CELLS)
def test_a_recurrent_cell(name, request):
    if "Keras" in name:
        request.getfixturevalue("keras")
    f, params = CELLS[name]()
    leaves, structure = jax.tree.flatten(params)

    def flat(x, *leaves):
        return f(jax.tree.unflatten(structure, leaves), x)

    leaves = [normal(*x.shape, seed=seed) / 2 for seed, x in enumerate(leaves)]
    rows = jo.accelerate(flat).explain(B, *leaves).rows
    assert {row.op for row in rows} == {name.partition(",")[0]}
    assert_unchanged(flat, B, *leaves)


@pytest.mark.parametrize(
    "new_state",
    [
        lambda h, z, n: z * h + z * n,
        lambda h, z, n: n + z * (n - h),
        lambda h, z, n: z * h.T + (1 - z) * n,
    ],
)
def test_another_cell_is_left(new_state):
    assert not ops_in(*by_hand(new_state), B)


@pytest.mark.thorough
def test_a_cell_that_gives_every_state_is_left_with_the_reason():
    net, lengths = linen.RNN(linen.LSTMCell(5), return_carry=True), jnp.arange(5) + 1
    (reason,) = reasons_in(partial(net.apply, seq_lengths=lengths), net.init(KEY, B), B)
    assert "give more than the new state" in reason


@pytest.mark.thorough
def test_ragged_dot_with_any_sizes_and_values():
    f, x = lax.ragged_dot, normal(9, 5)
    assert ops_in(f, x, A, jnp.zeros(5, int)) == {"grouped_matmul"}
    ours, theirs = (jax.jit(lambda *xs, f=f: derivatives(f, xs, 1)) for f in (jo.accelerate(f), f))
    for sizes in map(jnp.array, ([2, 0, 3, 1, 1], [4, 4, 4, 0, 1], [5, -3, 4, 0, 1])):
        assert_near(ours(x, A, sizes), theirs(x, A, sizes), 2e-5)
    for args in (x, A.at[1, 2, 3].set(np.nan)), (x.at[::4].set(np.inf), A):
        assert_near(*(g(*args, jnp.array([2, 0, 3, 1, 1]))[0] for g in (ours, theirs)), 2e-5)


@pytest.mark.parametrize("impl", ["threefry2x32", pytest.param("rbg", marks=pytest.mark.thorough)])
def test_random_bits_stay(impl):
    def f(keys):
        def draws(key):
            return jax.random.bernoulli(key, 0.3, (3, 2**14)), jax.random.bits(
                key, (4099,), "uint8"
            )

        return jax.vmap(draws)(keys)

    keys = jax.random.split(jax.random.key(3, impl=impl))
    assert ops_in(f, keys) == {"random bits"}
    jax.tree.map(assert_same, jax.jit(jo.accelerate(f))(keys), jax.jit(f)(keys))
