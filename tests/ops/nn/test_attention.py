"""Attention's options at sizes that take blocks, beside the formula in float64."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jaxops as jo
from tests.case import ints, normal
from tests.helpers import assert_as_in_float64, temporary_bytes
from tests.ops.test_fast_paths import assert_close, derivatives
from tests.sampling import rotating, thorough


def formula(q, k, v, bias=0, *, shown=True, softcap=None, factors=1):
    k, v = (x.repeat(q.shape[2] // x.shape[2], 2) for x in (k, v))
    scores = jnp.einsum("bqhd,bkhd->bhqk", q, k) / q.shape[3] ** 0.5
    scores = (softcap * jnp.tanh(scores / softcap) if softcap else scores) + bias
    weights = jax.nn.softmax(jnp.where(shown, scores, -1e30)) * shown
    return jnp.einsum("bhqk,bkhd->bqhd", weights * factors, v)


def heads(queries, keys, batch=2):
    return normal(batch, queries, 2, 4), normal(batch, keys, 1, 4), normal(batch, keys, 1, 3)


def options_for(queries, keys):
    """Return pairs of the op's options and the formula's."""
    i, j = np.arange(queries)[:, None], np.arange(keys)
    lengths, flags = ints([keys // 3, keys]), normal(2, 1, queries, keys) > -1
    ends = lengths[:, None, None, None]
    ids = ints([j // 100, j % 3 - 1])[:, :queries]
    return dict(
        none=({}, {}),
        causal=(dict(is_causal=True), dict(shown=j <= i)),
        end=(dict(is_causal="end"), dict(shown=j <= i + keys - queries)),
        lengths=(dict(key_lengths=lengths * [0, 1]), dict(shown=j < ends * (ends == keys))),
        cache=(
            dict(is_causal="end", key_lengths=lengths, window=(70, 5)),
            dict(shown=abs(j - (i + ends - queries) + 35) <= 35),
        ),
        window=(dict(window=(3, 260)), dict(shown=(i - 3 <= j) & (j <= i + 260))),
        segments=(dict(segment_ids=ids), dict(shown=ids[:, None, :, None] == ids[:, None, None])),
        mask=(dict(mask=flags & (j < i - 9)), dict(shown=flags & (j < i - 9))),
        softcap=(dict(softcap=0.7), dict(softcap=0.7)),
        dropout=(dict(dropout_mask=flags, dropout_rate=0.2), dict(factors=flags / 0.8)),
    )


@pytest.mark.parametrize(
    "option, queries, keys",
    [
        *(thorough(option, 531, 531) for option in options_for(1, 1)),
        *(
            pytest.param(option, *lengths, marks=rotating(3))
            for option in ("causal", "end", "cache", "mask")
            for lengths in [(130, 600), (513, 190), (3, 2**15)]
        ),
    ],
)
def test_an_option_with_a_bias(option, queries, keys):
    ours, theirs = options_for(queries, keys)[option]
    assert_as_in_float64(
        lambda q, k, v, bias: jo.attention(1.25 * q - 0.1, k, v, bias=bias, **ours),
        lambda q, k, v, bias: formula(1.25 * q - 0.1, k, v, bias, **theirs),
        *heads(queries, keys),
        normal(2, queries if option in ("none", "causal") else 1, keys),
    )


@pytest.mark.thorough
def test_a_window_is_that_of_jax():
    options = dict(key_value_seq_lengths=ints([600, 590]), local_window_size=(40, 7))
    q, k, _ = heads(600, 600)
    assert_as_in_float64(
        partial(jo.attention, key_lengths=ints([600, 590]), window=(40, 7)),
        partial(jax.nn.dot_product_attention, **options),
        *(q, k, -k),
    )


@pytest.mark.thorough
def test_many_short_causal_heads():
    arrays = [normal(7, 290, 3, 4, seed=seed) for seed in range(3)]
    theirs = partial(formula, shown=np.tri(290, dtype=bool))
    assert_as_in_float64(partial(jo.attention, is_causal=True), theirs, *arrays)


@pytest.mark.thorough
@pytest.mark.parametrize("size", [30, 1e4, 1e15])
def test_scores_so_large_that_one_key_wins(size):
    """A query is its own key, so the gradients of both are all but 0, and must not be noise."""
    x = normal(1, 600, 1, 64) * size
    both = jax.jit(partial(_pulled_through_a_scan, jo.attention))
    dx, dvalue = both(x, value := normal(1, 600, 1, 64, seed=1))
    np.testing.assert_allclose(dvalue, np.cos(value), 1e-5, 1e-6)
    np.testing.assert_allclose(dx, 0, atol=1e-20)


def _pulled_through_a_scan(attend, x, value):
    def loss(x, value):
        def layer(x):
            x = x * 0.7 + 0.3 * x[..., ::-1] * 0.01  # which XLA may round anew in each reader
            return attend(x, x, value)

        return jnp.sin(lax.map(layer, x[None])).sum()

    return jax.grad(loss, (0, 1))(x, value)


@pytest.mark.thorough
def test_values_whose_sum_overflows():
    zeros = np.zeros((1, 512, 1, 2), np.float32)
    np.testing.assert_allclose(jo.attention(zeros, zeros, zeros + 3e38), 3e38, 1e-5)


@pytest.mark.thorough
def test_each_example_of_a_vmap_hides_other_blocks():
    q, k, v = heads(600, 600)
    lengths, j = ints([600, 70]), np.arange(600)
    ours = jax.vmap(lambda q, k, v, n: jo.attention(q, k, v, key_lengths=n))
    theirs = partial(formula, shown=j < lengths[:, None, None, None])
    assert_close(
        derivatives(lambda *arrays: ours(*arrays, lengths), q, k, v),
        derivatives(theirs, q, k, v),
        1e-3,
    )


@pytest.mark.thorough
def test_a_gradient_of_a_gradient_through_a_scan():
    def penalty(attend, q, k, v):
        def loss(q):
            return jnp.sin(lax.map(lambda q: attend(q, k, v), q[None])).sum()

        return (jax.grad(loss)(q) ** 2).sum()

    assert_as_in_float64(
        partial(penalty, partial(jo.attention, is_causal=True)),
        partial(penalty, partial(formula, shown=np.tri(260, dtype=bool))),
        *heads(260, 260, 1),
    )


@pytest.mark.thorough
def test_nan_in_a_cache_past_its_length():
    q, k, v = heads(260, 300)
    attend = partial(jo.attention, is_causal="end", key_lengths=ints([280, 280]))
    is_empty = (np.arange(300) >= 280)[:, None, None]
    assert_as_in_float64(
        lambda q, k, v: attend(q, *(jnp.where(is_empty, np.nan, x) for x in (k, v))),
        lambda q, k, v: formula(q, k[:, :280], v[:, :280], shown=np.tri(260, 280, 20, bool)),
        *(q, k, v),
    )


def _spec(*shape, dtype=np.float32):
    return jax.ShapeDtypeStruct(shape, dtype)


@pytest.mark.thorough
@pytest.mark.skipif(jax.default_backend() != "cpu", reason="only a CPU takes blocks")
@pytest.mark.parametrize(
    "arrays_for, options",
    [
        (lambda n: dict(bias=_spec(1, 2, n, n), mask=_spec(n, n, dtype=bool)), dict(softcap=9)),
        (
            lambda n: dict(
                bias=_spec(n, n),
                key_lengths=_spec(2, dtype=np.int32),
                segment_ids=_spec(2, n, dtype=np.int32),
                dropout_mask=_spec(2, 2, n, n, dtype=bool),
            ),
            dict(is_causal="end", window=(256, 0), dropout_rate=0.1),
        ),
    ],
)
def test_memory_grows_with_the_length(arrays_for, options):
    def bytes_at(n):
        def attend(x, arrays):
            return jo.attention(x, x, x, **arrays, **options)

        return temporary_bytes(attend, _spec(2, n, 2, 32), arrays_for(n))

    assert bytes_at(20_470) < 11 * bytes_at(2047) < 11 * 4 * 2047**2 * 2
