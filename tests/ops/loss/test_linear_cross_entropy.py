"""At sizes that take several blocks, beside Optax in float64."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxops as jo
from tests.case import floats, ints, normal
from tests.helpers import assert_as_in_float64, temporary_bytes
from tests.sampling import rotating

each_way = pytest.mark.parametrize("name", ["plain", "by_rows"])
X, KERNEL, BIAS = normal(3, 101, 8), normal(8, 1301), normal(1301)
LABELS = np.random.default_rng(0).integers(-1, 1301, (3, 101), np.int32)
LABELS[0, :4] = -1, 0, 1300, 1000


def by_optax(logits, labels, smoothing=0):
    targets = optax.smooth_labels(
        jax.nn.one_hot(labels, logits.shape[-1], dtype=logits.dtype), smoothing
    )
    return optax.softmax_cross_entropy(logits, targets) * (labels >= 0)


@pytest.mark.thorough
@each_way
@pytest.mark.parametrize("is_tied, reduction", [(False, "mean"), (True, "none"), (True, "sum")])
def test_every_option(name, is_tied, reduction):
    def ours(x, kernel, bias, weights):
        options = dict(ignore_index=-1, label_smoothing=0.1, softcap=4, reduction=reduction)
        kernel = kernel.T if is_tied else kernel
        with jo.prefer(name):
            return jo.linear_cross_entropy(x, kernel, LABELS, bias, weights=weights, **options)

    def theirs(x, kernel, bias, weights):
        logits = 4 * jnp.tanh((x @ (kernel.T if is_tied else kernel) + bias) / 4)
        losses = weights * by_optax(logits, LABELS, 0.1)
        count = ((weights != 0) & (LABELS >= 0)).sum()
        return dict(none=losses, sum=losses.sum(), mean=losses.sum() / count)[reduction]

    assert_as_in_float64(
        ours, theirs, X, KERNEL.T if is_tied else KERNEL, BIAS, normal(101).clip(0)
    )


@pytest.mark.thorough
@each_way
@pytest.mark.parametrize("softcap", [None, 30])
def test_a_row_that_does_not_count_may_hold_anything(name, softcap):
    spoilt = np.zeros_like(X)
    spoilt[0, 0], spoilt[1, 5], spoilt[2, 5] = np.nan, np.inf, 3e38
    weights = floats(np.arange(101) != 5)

    def ours(x, kernel, bias):
        options = dict(weights=weights, ignore_index=-1, softcap=softcap, reduction="sum")
        with jo.prefer(name):
            return jo.linear_cross_entropy(x + spoilt, kernel, LABELS, bias, **options)

    def theirs(x, kernel, bias):
        logits = x @ kernel + bias
        return (weights * by_optax(30 * jnp.tanh(logits / 30) if softcap else logits, LABELS)).sum()

    assert_as_in_float64(ours, theirs, X, KERNEL, BIAS)


@pytest.mark.thorough
@each_way
def test_whole_blocks_of_classes_may_be_masked(name):
    bias, labels = floats(np.where(np.arange(1301) < 900, -np.inf, 0)), LABELS % 400 + 900

    def ours(x, kernel):
        with jo.prefer(name):
            return jo.linear_cross_entropy(x, kernel, labels, bias)

    assert_as_in_float64(
        ours, lambda x, kernel: by_optax(x @ kernel[:, 900:], labels - 900).mean(), X, KERNEL
    )


@rotating(2)
@each_way
def test_a_loss_near_zero_keeps_its_digits(name):
    kernel = floats([np.where(np.arange(1301) == 700, 1e4 + 30, 1e4)])
    with jo.prefer(name):
        loss, dkernel = jax.value_and_grad(jo.linear_cross_entropy, 1)(
            floats([[1]]), kernel, ints([700])
        )
    np.testing.assert_allclose([loss, -dkernel[0, 700]], 1300 * np.exp(-30), 1e-5)


@rotating(2)
@pytest.mark.parametrize("rows", [0, 3])
def test_no_label_counts(rows):
    loss = partial(jo.linear_cross_entropy, labels=np.full(rows, -1), ignore_index=-1)
    value, gradients = jax.value_and_grad(loss, (0, 1))(X[0, :rows], KERNEL)
    assert value == 0 and not any(map(np.any, gradients))


@pytest.mark.thorough
def test_half_types_accumulate_in_float32():
    assert_as_in_float64(
        lambda x, kernel: jo.linear_cross_entropy(x, kernel, LABELS.clip(0)),
        lambda x, kernel: by_optax(x @ kernel, LABELS.clip(0)).mean(),
        *(each.astype(jnp.bfloat16) for each in (X, KERNEL)),
        tolerance=0.01,
    )


def _specs(*shapes):
    return *(jax.ShapeDtypeStruct(each, np.float32) for each in shapes), np.zeros(
        shapes[0][0], np.int32
    )


@pytest.mark.parametrize("platform", ["cpu", "cuda", "tpu"])
def test_no_platform_holds_all_the_logits(platform):
    both = jax.jit(jax.value_and_grad(jo.linear_cross_entropy, (0, 1)))
    text = (
        both.trace(*_specs((1000, 96), (96, 5003))).lower(lowering_platforms=(platform,)).as_text()
    )
    assert "96x5003" in text and "1000x5003" not in text and "5003x1000" not in text


@pytest.mark.thorough
@each_way
def test_a_tied_table_is_not_copied(name):
    with jo.prefer(name):
        own = temporary_bytes(jo.linear_cross_entropy, *_specs((512, 128), (128, 50_000)))
        tied = temporary_bytes(
            lambda x, table, labels: jo.linear_cross_entropy(x, table.T, labels),
            *_specs((512, 128), (50_000, 128)),
        )
    assert tied < own + 0.2 * 4 * 128 * 50_000
