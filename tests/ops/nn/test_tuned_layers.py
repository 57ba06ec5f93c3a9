"""The layers at awkward sizes, beside XLA's own, to second order."""

import re
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jaxops as jo
from tests.case import normal
from tests.cases.nn import normalization
from tests.helpers import assert_as_in_float64, residual_bytes, value_and_gradient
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


@pytest.mark.parametrize(
    "shape, window, options",
    [
        ((2, 40, 40, 8), (3, 3), dict(padding="SAME")),
        thorough((2, 33, 31, 8), (4, 2), dict(strides=(3, 2), padding=4, dilation=(1, 2))),
        thorough((2, 32, 32, 8), (3, 3), dict(padding=2)),
        thorough((4, 500, 8), (3,), dict(padding=[(8, 0)], dilation=4)),
        thorough((2, 9, 16, 16, 8), (2, 3, 3), dict(strides=2)),
        thorough((2, 8, 40, 40), (3, 3), dict(layout="NCHW")),
    ],
)
def test_conv_in_a_loop_has_the_quick_layout(shape, window, options):
    def stacked(x, kernels):
        return lax.map(lambda kernel: jo.conv(x, kernel, **options), kernels)

    def plain(x, kernels):
        with jo.prefer("plain"):
            return jnp.stack([jo.conv(x, kernel, **options) for kernel in kernels])

    arrays = normal(*shape), normal(2, *window, 8, 8)
    assert_as_in_float64(stacked, plain, *arrays)
    if jax.default_backend() == "cpu":
        text = value_and_gradient(lambda arrays: stacked(*arrays)).lower(arrays).compile().as_text()
        labels = re.findall(r"dim_labels=([\w>-]+)", text)
        assert labels and all(re.fullmatch(r"b(\d+)f_\1io->b\1f", each) for each in labels)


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
    for heads in x[:, :128], x:  # at once and in blocks: the three arrays, and the result
        assert residual_bytes(jo.attention, *[heads] * 3) < 4.2 * heads.nbytes
    assert residual_bytes(lambda x: jo.batch_norm(x)[0], x) < 1.01 * x.nbytes
    assert residual_bytes(lambda x: jo.dropout(jax.random.PRNGKey(0), x, 0.5), x) < 64
    assert residual_bytes(jo.relu6, x) == x.size
