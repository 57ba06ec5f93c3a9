"""Spellings that the normal form makes one, and code that is only near a pattern."""

import contextlib

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.nn import softmax

import jaxops as jo
from tests.rewriting.comparing import (
    assert_near,
    assert_unchanged,
    derivatives,
    normal,
    ops_in,
    reasons_in,
)
from tests.sampling import thorough

pytestmark = pytest.mark.usefixtures("at_any_size")

# Equal lengths, so that only the labels can tell the axes apart.
QKV = [normal(4, 4, 4, 4, seed=seed) for seed in range(3)]
PADDING = jnp.arange(4) < jnp.array([1, 2, 4, 3]).reshape(4, 1, 1, 1)
PAST, KEPT = np.tri(4, dtype=bool), QKV[2] > -0.5


def by_hand(x, axis=-1):
    powers = jnp.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


def attention(weigh):
    return lambda q, k, v, mask: weigh(q @ k.mT, mask) @ v


def heads_last(q, k, v, mask):
    return jnp.einsum("bkhd,khqb->dbqh", v, by_hand(jnp.einsum("bqhd,bkhd->khqb", q, k), 0))


def two_axes_of_keys(q, k, v, mask):
    return jnp.einsum("bqij,bijd->bqd", softmax(jnp.einsum("bqd,bijd->bqij", q[0], k), (2, 3)), v)


ATTENTIONS = dict(
    scale_first=attention(lambda s, m: softmax(0.3 * s * 2)),
    traced_root=attention(lambda s, m: softmax(s / jnp.sqrt(s.shape[-1]))),
    in_a_jit=attention(lambda s, m: jax.jit(by_hand)(jnp.where(m, s, -np.inf))),
    fill_first=attention(lambda s, m: softmax(jnp.where(~m, -np.inf, s))),
    masked_fill=attention(lambda s, m: softmax(jnp.where(m * 2 == 0, -1e9, s))),
    past_hidden=attention(lambda s, m: softmax(jnp.where(PAST, -3e38, s))),
    two_masks=attention(lambda s, m: softmax(jnp.where(PAST & m, s, -1e4))),
    added=attention(lambda s, m: softmax(s + jnp.where(PAST, 0, -np.inf))),
    added_first=attention(lambda s, m: softmax(jnp.where(~m, -1e9, 0) + s)),
    multiplied=attention(lambda s, m: softmax(s + -1e9 * (1.0 - m))),
    biased=attention(lambda s, m: softmax(s + QKV[0][0])),
    float_mask=attention(lambda s, m: softmax(s + jnp.log(m * 1.0))),
    biased_and_masked=attention(lambda s, m: softmax(jnp.where(m, QKV[1] + s, -3e38))),
    dropped=attention(lambda s, m: jnp.where(KEPT, softmax(jnp.where(m, s, -np.inf)) / 0.7, 0)),
    dropped_by_flax=attention(
        lambda s, m: softmax(jnp.where(m & PAST, s, -3e38)) * (KEPT[0] / 0.7)
    ),
    heads_last=heads_last,
    two_axes_of_keys=two_axes_of_keys,
    shared_keys=lambda q, k, v, m: softmax(q @ k[:, :1].mT) @ v[:, :1],
    one_query=lambda q, k, v, m: softmax(k[0, 0] @ q[0, 0, 0]) @ v[0, 0],
)


@pytest.mark.parametrize("name", ATTENTIONS)
def test_a_spelling_of_attention_is_found(name):
    (op,) = ops_in(ATTENTIONS[name], *QKV, PADDING)
    assert op == (
        "attention, causal" if name in ("two_masks", "added", "dropped_by_flax") else "attention"
    )


@pytest.mark.parametrize("name", [thorough(n, unless=n == "heads_last") for n in ATTENTIONS])
def test_it_gives_what_it_gave(name):
    """Also where scores outweigh the mask, a query sees nothing, or a value is not finite."""
    f, (q, k, v) = ATTENTIONS[name], QKV
    ours, theirs = (jax.jit(lambda *xs, f=f: derivatives(f, xs, 1)) for f in (jo.accelerate(f), f))
    assert_near(ours(q, k, v, PADDING), theirs(q, k, v, PADDING), 2e-5)
    for args in [
        (q, k, v, PADDING.at[0].set(False)),
        (1e5 * q, 1e5 * k, v, PADDING),
        (q, k.at[0, 0, 3].set(np.nan), v, PADDING),
        (q, k, v.at[0, 0, 3, 1].set(np.inf), PADDING),
    ]:
        assert_near(ours(*args)[0], theirs(*args)[0], 2e-5)


@pytest.mark.parametrize(
    "reason, weigh",
    [
        ("nearly attention, but it has an extra `tanh`", lambda s, m: softmax(jnp.tanh(s))),
        ("multiplied by floats", lambda s, m: softmax(s) * QKV[0]),
        ("extra `stop_gradient`", lambda s, m: softmax(lax.stop_gradient(s))),
        ("mixes precisions", lambda s, m: softmax(s.astype(jnp.bfloat16))),
        ("has no `sub`", lambda s, m: (e := jnp.exp(s)) / e.sum(-1, keepdims=True)),
        ("has other axes", lambda s, m: softmax(s, 2)),
        (
            "has other axes",
            lambda s, m: (e := jnp.exp(s - s.max(-1, keepdims=True))) / e.sum(-1)[:, :, None],
        ),
        ("extra `where`", lambda s, m: softmax(jnp.where(m, s, -3e38) * 1e-30)),
        ("keep some weight", lambda s, m: softmax(jnp.where(m, s, -9))),
    ],
)
def test_what_is_nearly_attention_is_left_with_the_difference(reason, weigh):
    (given,) = reasons_in(attention(weigh), *QKV, PADDING)
    assert reason in given and not ops_in(attention(weigh), *QKV, PADDING)


@pytest.mark.thorough
@pytest.mark.parametrize(
    "f",
    [
        lambda q, k, v: softmax((q @ k.mT * 0.5).astype("float32")).astype(q.dtype) @ v,
        lambda q, k, v: softmax(jnp.where(PAST, q @ k.mT, jnp.finfo(q.dtype).min)) @ v,
        jax.nn.dot_product_attention,
    ],
)
def test_attention_in_bfloat16(f):
    arrays = [x.astype(jnp.bfloat16) for x in QKV]
    assert ops_in(f, *arrays) & {"attention", "attention, causal"}
    assert_unchanged(f, *arrays, tolerance=0.05)


@pytest.mark.thorough
def test_a_learned_bias_has_its_gradient():
    def f(q, k, v, bias):
        return jax.nn.dot_product_attention(q, k, v, bias, is_causal=True)

    assert ops_in(f, *QKV, QKV[0][:1]) == {"attention, causal"}
    assert_unchanged(f, *QKV, QKV[0][:1], order=2)


def test_weights_that_are_returned_are_not_found_twice():
    def f(q, k, v):
        return (weights := softmax(q @ k.mT)) @ v, weights

    assert reasons_in(f, *QKV) == {"a value from its middle is used elsewhere"}


def test_a_mask_that_layers_share_is_no_obstacle():
    def f(q, k, v, mask):
        bias = jnp.where(mask, 0, -1e9)
        return softmax(softmax(q @ k.mT + bias) @ v @ k.mT + bias) @ v

    assert sum(row.times for row in jo.accelerate(f).explain(*QKV, PADDING).rows if row.op) == 2


def test_ordinary_layers_are_near_nothing():
    def f(x, w):
        gate = jax.nn.sigmoid(x @ w)
        return jax.nn.gelu(((1 - gate) * x + gate * w) @ w) @ w @ w

    assert jo.accelerate(f).explain(normal(4, 4), normal(4, 4)).rows == ()


NORMS = [
    lambda x, m, v, w, b: (x - m) * lax.rsqrt(v) * w + b,
    lambda x, m, v, w, b: b + w * ((x - m) / jnp.sqrt(v)),
    lambda x, m, v, w, b: 2 / v**1.5 * (x - m) / w + b,
    lambda x, m, v, w, b: ((x.T - m) * w).T + b[:, None],
    lambda x, m, v, w, b: (x - m) * (s := w / v) + b + s,
]


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.thorough
def test_a_spelling_of_a_norm(norm):
    args = normal(4, 4), normal(4), 1 + normal(4, seed=1) ** 2, normal(4, seed=2), normal(4, seed=3)
    assert ops_in(norm, *args) == {"normalize"}
    assert_unchanged(norm, *args)


def test_a_layer_norm_is_near_a_batch_norm():
    def f(x, w):
        return (x - x.mean(1, keepdims=True)) * w + w

    assert reasons_in(f, normal(4, 4), normal(4)) == {
        "it is nearly normalize, but its `scale` has other axes"
    }


def window(x):
    return lax.reduce_window(x, 0.0, lax.add, (1, 3), (1, 1), "SAME")


@pytest.mark.parametrize(
    "op, f",
    [
        ("local_response_norm", lambda x: (2 + window(x * x)) ** -0.75 * x),
        ("local_response_norm", lambda x: x.T / jnp.sqrt(window(jnp.square(x)) / 3 + 1).T),
        ("avg_pool", lambda x: 1 / 3 * window(x)),
        ("mish", lambda x: jnp.tanh(jax.nn.softplus(x)) * x),
    ],
)
@pytest.mark.thorough
def test_another_spelling(op, f):
    assert ops_in(f, normal(4, 4)) == {op}
    assert_unchanged(f, normal(4, 4))


@pytest.mark.parametrize(
    "f",
    [
        lambda x: x.T * (2 + window(x * x)) ** -0.75,
        lambda x: x * (2 + window(x * x.T)) ** -0.75,
        lambda x: x * jnp.tanh(jax.nn.softplus(x.T)),
        lambda x: x * jnp.tanh(jnp.logaddexp(x, 1.0)),
        lambda x: window(x).T / 3,
    ],
)
def test_other_axes_or_numbers_are_another_formula(f):
    assert ops_in(f, normal(4, 4)) <= {"depthwise_conv"}


def convolved(x):
    return lax.conv_general_dilated(x, normal(4, 1, 3), (1,), "SAME", feature_group_count=4)


@contextlib.contextmanager
def flag_on(name):
    if name not in jax.config.values:
        pytest.skip(f"this JAX has no {name}")
    before = jax.config.values[name]
    jax.config.update(name, True)
    try:
        yield
    finally:
        jax.config.update(name, before)


@pytest.mark.parametrize(
    "flag, op, f",
    [
        ("jax_remat3", "conv", lambda x: jax.checkpoint(convolved)(x)),
        ("jax_custom_jvp3", "attention", lambda x: jax.nn.dot_product_attention(x, x, x)),
        ("jax_custom_jvp3", "conv, input recomputed", lambda x: convolved(jax.nn.relu(x))),
        ("jax_softmax_custom_jvp", "attention", lambda x: softmax(x @ x.mT) @ x),
    ],
)
@pytest.mark.thorough
def test_jaxs_upgrade_flags_lose_no_rewrite(flag, op, f):
    with flag_on(flag):
        assert ops_in(f, normal(2, 4, 8)) == {op}
        assert_unchanged(f, normal(2, 4, 8))


def test_equal_functions_with_different_rules_keep_their_own():
    def with_slope(slope):
        f = jax.custom_jvp(lambda x: jnp.maximum(x, 0))
        f.defjvps(lambda tangent, y, x: slope * tangent)
        return f

    assert_unchanged(lambda x: [convolved(with_slope(s)(x)) for s in (1, 2)], normal(2, 4, 8))
