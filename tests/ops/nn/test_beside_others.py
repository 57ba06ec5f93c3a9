"""The layers' values and gradients beside Flax, Optax, `jax.nn`, and a recording of PyTorch."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
import pytest

from benchmarks.models.in_flax import lstm_cell, padding
from tests import store
from tests.helpers import assert_close
from tests.layer_calls import ACTIVATIONS, CALLS, results_and_gradients
from tests.sampling import is_sampled, thorough

PYTORCH = store.load(*store.RECORDED.glob("pytorch-*/layers.npz"))


def layer(module):
    return lambda x, **params: module.apply(dict(params=params), x)


def batch_norm(x, **params):
    start = dict(params=params, batch_stats=dict(mean=jnp.zeros(6), var=jnp.zeros(6)))
    y, after = nn.BatchNorm(False, momentum=0).apply(start, x, mutable="batch_stats")
    return y, after["batch_stats"]


def normalize(x, mean, variance, **params):
    return nn.BatchNorm(True).apply(
        dict(params=params, batch_stats=dict(mean=mean, var=variance)), x
    )


def recurrent(cell, params, x, state, lengths, reverse=False):
    rnn = nn.RNN(cell, return_carry=True, reverse=reverse, keep_order=True)
    last, ys = rnn.apply(
        dict(params=dict(cell=params)), x, initial_carry=state, seq_lengths=lengths
    )
    return ys * (1 - padding(x, lengths))[..., None], last


def lstm(x, state, lengths, reverse=False, **weights):
    return recurrent(nn.LSTMCell(2), lstm_cell(**weights), x, tuple(state), lengths, reverse)


def gru(x, kernel, recurrent_kernel, bias, recurrent_bias, state, lengths):
    w, u, b, c = (jnp.split(v, 3, -1) for v in (kernel, recurrent_kernel, bias, recurrent_bias))
    params = {
        f"i{g}": dict(kernel=w[i], bias=b[i] + c[i] * (g != "n")) for i, g in enumerate("rzn")
    }
    params |= dict(hr=dict(kernel=u[0]), hz=dict(kernel=u[1]), hn=dict(kernel=u[2], bias=c[2]))
    return recurrent(nn.GRUCell(2), params, x, state, lengths)


def ctc_loss(logits, labels, logit_lengths, label_lengths):
    return optax.ctc_loss(
        logits, padding(logits, logit_lengths), labels, padding(labels, label_lengths)
    )


def ignoring(logits, labels):
    return optax.softmax_cross_entropy_with_integer_labels(logits, labels.clip(0)) * (labels >= 0)


def smoothed(logits, labels):
    return optax.softmax_cross_entropy(logits, optax.smooth_labels(labels, 0.1))


def linear_cross_entropy(x, kernel, labels, bias):
    return smoothed(x @ kernel + bias, jax.nn.one_hot(labels, 6)).mean(where=labels >= 0)


IN_JAX = {
    **{name: lambda x, name=name: getattr(jax.nn, name)(x) for name in ACTIVATIONS},
    "gelu": partial(jax.nn.gelu, approximate=False),
    "gelu, approximate": jax.nn.gelu,
    "layer_norm": layer(nn.LayerNorm(1e-5)),
    "rms_norm": layer(nn.RMSNorm(1e-5)),
    "group_norm": layer(nn.GroupNorm(2, epsilon=1e-5)),
    "batch_norm": batch_norm,
    "normalize": normalize,
    "attention, causal": partial(jax.nn.dot_product_attention, is_causal=True),
    "attention, masked": jax.nn.dot_product_attention,
    "conv": layer(nn.Conv(9, (3, 3), 2, 1, feature_group_count=3, use_bias=False)),
    "lstm": lstm,
    "lstm, reversed": partial(lstm, reverse=True),
    "gru": gru,
    "ctc_loss": ctc_loss,
    "ignore_index": ignoring,
    "label_smoothing": smoothed,
    "linear_cross_entropy": linear_cross_entropy,
    "grouped_matmul": lambda x, kernels, group_sizes: jax.lax.ragged_dot(x, kernels, group_sizes),
    "take_along_axis": lambda x, indices: jnp.take_along_axis(x, indices, 2),
    "softmax": jax.nn.softmax,
    "einsum": lambda operands: jnp.einsum("btf,fh,bh->tb", *operands),
    "sort": lambda x: jnp.sort(x, 1),
    "resize": lambda x: jax.image.resize(x, (2, 8, 3, 6), "linear"),
    "resize, cubic": lambda x: jax.image.resize(x, (2, 3, 9, 6), "cubic"),
}


@pytest.mark.parametrize("name", [thorough(name, unless=is_sampled(name, 18)) for name in CALLS])
def test_values_and_gradients(name):
    function, arrays = CALLS[name].split()
    ours = jax.jit(partial(results_and_gradients, function))(arrays)
    theirs = jax.jit(partial(results_and_gradients, lambda given: IN_JAX[name](**given)))(arrays)
    assert_close(ours, theirs)
    if name != "normalize":  # PyTorch has no gradient for given statistics
        assert_close(ours, (PYTORCH[name]["results"], PYTORCH[name]["gradients"]))


@pytest.mark.parametrize("name", ["conv", "einsum"])
def test_precision_reaches_every_product_on_an_accelerator(name):
    call = CALLS[name]
    function, arrays = type(call)(call.op, *call.args, **call.kwargs, precision="high").split()
    both = jax.jit(partial(results_and_gradients, function)).trace(arrays)
    lines = both.lower(lowering_platforms=("cuda",)).as_text().splitlines()
    products = [line for line in lines if "dot_general" in line or ".convolution" in line]
    assert len(products) >= 3 and all("HIGH" in line and "HIGHEST" not in line for line in products)
