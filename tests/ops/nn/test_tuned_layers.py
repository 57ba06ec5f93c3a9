"""The layers at awkward sizes, beside XLA's own, to second order."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jaxops as jo
from tests.case import normal
from tests.cases.nn import normalization
from tests.helpers import residual_bytes
from tests.ops.test_fast_paths import assert_close, derivatives
from tests.sampling import thorough


def in_lax(x, kernel, strides, groups, layout="NWC"):
    numbers = layout, "WIO", layout
    return lax.conv_general_dilated(x, kernel, [strides], "SAME", None, None, numbers, groups)


@pytest.mark.parametrize(
    "shape, taps, outputs, strides, groups",
    [
        thorough((2, 9, 5), 1, 40, 2, 1),
        thorough((1, 16, 5), 3, 8, 1, 1),
        thorough((1, 17, 5), 3, 8, 1, 1),
        thorough(
            (2, 9, 16),
            3,
            24,
            2,
            8,
        ),
        thorough((2, 9, 22), 3, 33, 2, 11),
        thorough((8, 512, 16), 3, 16, 2, 16),
        thorough((7, 601, 8), 3, 16, 1, 8),
        thorough((11, 601, 8), 2, 8, 3, 8),
        thorough((2, 2048, 8), 25, 8, 1, 8),
        thorough((2, 2048, 8), 26, 8, 1, 8),
        thorough((2, 256, 12), 50, 24, 2, 12),
    ],
)
def test_conv(shape, taps, outputs, strides, groups):
    x, kernel = normal(*shape), normal(taps, shape[-1] // groups, outputs)
    ours = partial(jo.conv, strides=strides, padding="SAME", groups=groups)
    theirs = partial(in_lax, strides=strides, groups=groups)
    assert_close(derivatives(ours, x, kernel), derivatives(theirs, x, kernel))


@pytest.mark.thorough
@pytest.mark.parametrize("taps, groups", [(1, 1), (3, 1), (3, 2), (3, 8)])
def test_conv_under_vmap_with_channels_first_in_a_half_type(taps, groups):
    x, kernel = (
        normal(3, 1, 8, 6, dtype=jnp.bfloat16),
        normal(taps, 8 // groups, 8, dtype=jnp.bfloat16),
    )

    def theirs(x, kernel):
        return in_lax(x.astype(np.float32), kernel.astype(np.float32), 1, groups, "NCW").astype(
            x.dtype
        )

    ours = partial(jo.conv, padding="SAME", layout="NCW", groups=groups)
    assert_close(*(derivatives(jax.vmap(f, (0, None)), x, kernel) for f in (ours, theirs)), 0.05)


def test_conv_transpose_in_groups():
    g, kernel, shape = normal(2, 4, 6), normal(3, 2, 6), (2, 8, 4)
    expected = jax.vjp(lambda x: in_lax(x, kernel, 2, 2), jnp.zeros(shape))[1](g)
    assert_close(jo.conv_transpose(g, kernel, shape, 2, padding="SAME", groups=2), expected)


@pytest.mark.thorough
def test_a_nan_stays_in_its_group():
    x = normal(1, 4, 32)
    x[..., 2] = np.nan
    gradient = jax.grad(lambda kernel: jo.conv(x, kernel, groups=16).sum())(normal(2, 2, 16))
    assert np.isnan(gradient).any((0, 1)).nonzero()[0].tolist() == [1]


@pytest.mark.parametrize(
    "queries, keys, is_causal, has_mask",
    [
        thorough(255, 256, True, True),
        thorough(259, 255, True, False),
        thorough(1153, 1153, True, True),
        thorough(130, 600, True, False),
        thorough(384, 190, False, True),
        thorough(3, 2**16, False, False),
    ],
)
def test_attention(queries, keys, is_causal, has_mask):
    arrays = normal(2, queries, 2, 4), normal(2, keys, 1, 4), normal(2, keys, 1, 4, seed=1)
    mask = (normal(2, 1, queries, keys) > 0) | (np.arange(keys) == 0) if has_mask else None
    ours, theirs = (
        lambda q, k, v, bias, f=f: f(q, k, v, bias=bias, mask=mask, is_causal=is_causal)
        for f in (jo.attention, jax.nn.dot_product_attention)
    )
    bias = normal(2, 1, keys)
    assert_close(derivatives(ours, *arrays, bias), derivatives(theirs, *arrays, bias), 1e-3)


@pytest.mark.thorough
def test_attention_in_blocks_under_vmap():
    arrays = [normal(2, 1, 256, 2, 4, seed=seed) for seed in range(3)]
    both = (
        jax.vmap(partial(f, is_causal=True)) for f in (jo.attention, jax.nn.dot_product_attention)
    )
    assert_close(*(derivatives(f, *arrays) for f in both), 1e-3)


@pytest.mark.thorough
@pytest.mark.parametrize("shape", [(8, 64, 64), (3, 301, 64), (11, 53, 64)])
def test_norms_whatever_divides_the_batch(shape):
    x, scale, bias = 5 + normal(*shape), normal(64), normal(64, seed=1)
    assert_close(
        jo.batch_norm(x, scale, bias), normalization.batch_norm(np.float64(x), scale, bias)
    )
    assert_close(jo.group_norm(x, 4, scale, bias), normalization.group_norm(x, 4, scale, bias))


def test_the_rules_keep_little():
    x = normal(2, 256, 2, 16)
    assert residual_bytes(jo.attention, x, x, x) == 3 * x.nbytes
    assert residual_bytes(lambda x: jo.batch_norm(x)[0], x) < 1.01 * x.nbytes
    assert residual_bytes(lambda x: jo.dropout(jax.random.PRNGKey(0), x, 0.5), x) < 64
    assert residual_bytes(jo.relu6, x) == x.size
