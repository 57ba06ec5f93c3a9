"""Record what PyTorch gives for the layers: `python -m tools.recording.pytorch`."""

import jax
import numpy as np
import torch
from torch.nn import functional
from torch.nn.utils import rnn

from tests import store
from tests.layer_calls import ACTIVATIONS, CALLS, cotangents


def on_images(function):
    return lambda x, **rest: function(x.movedim(-1, 1), **rest).movedim(1, -1)


def attention(query, key, value, mask=None, bias=None):
    heads = (x.transpose(1, 2) for x in (query, key, value))
    added = None if mask is None else bias.masked_fill(~mask, -np.inf)
    y = functional.scaled_dot_product_attention(
        *heads, added, is_causal=mask is None, enable_gqa=True
    )
    return y.transpose(1, 2)


def batch_norm(x, scale, bias):
    y = functional.batch_norm(x.movedim(-1, 1), None, None, scale, bias, training=True)
    return y.movedim(1, -1), x.mean((0, 1, 2)), x.var((0, 1, 2), correction=0)


def recurrent(layer, x, lengths, state, *weights):
    """Run both directions with the same weights, on packed sequences."""
    module = layer(x.shape[2], 2, batch_first=True, bidirectional=True)
    named = dict(zip(dict(module.named_parameters()), weights * 2, strict=True))
    packed = rnn.pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
    states = jax.tree.map(lambda each: torch.stack([each, each]), state)
    ys, last = torch.func.functional_call(module, named, (packed, states), tie_weights=False)
    return rnn.pad_packed_sequence(ys, batch_first=True)[0].chunk(2, 2), last


def lstm(direction):
    def run(x, kernel, recurrent_kernel, bias, state, lengths):
        weights = kernel.T, recurrent_kernel.T, bias, torch.zeros_like(bias)
        ys, (h, c) = recurrent(torch.nn.LSTM, x, lengths, tuple(state[::-1]), *weights)
        return ys[direction], c[direction], h[direction]

    return run


def gru(x, kernel, recurrent_kernel, bias, recurrent_bias, state, lengths):
    weights = kernel.T, recurrent_kernel.T, bias, recurrent_bias
    ys, h = recurrent(torch.nn.GRU, x, lengths, state, *weights)
    return ys[0], h[0]


def ctc_loss(logits, labels, logit_lengths, label_lengths):
    log_p = logits.log_softmax(2).transpose(0, 1)
    return functional.ctc_loss(log_p, labels, logit_lengths, label_lengths, reduction="none")


def activation(name):
    function = getattr(functional, name if hasattr(functional, name) else name.replace("_", ""))
    return lambda x: function(x)


THEIRS = {
    **{name: activation(name) for name in (*ACTIVATIONS, "gelu")},
    "gelu, approximate": lambda x: functional.gelu(x, approximate="tanh"),
    "layer_norm": lambda x, scale, bias: functional.layer_norm(x, [6], scale, bias),
    "rms_norm": lambda x, scale: functional.rms_norm(x, [6], scale, 1e-5),
    "group_norm": on_images(lambda x, scale, bias: functional.group_norm(x, 2, scale, bias)),
    "batch_norm": batch_norm,
    "attention, causal": attention,
    "attention, masked": attention,
    "conv": on_images(
        lambda x, kernel: functional.conv2d(x, kernel.permute(3, 2, 0, 1), None, 2, 1, groups=3)
    ),
    "lstm": lstm(0),
    "lstm, reversed": lstm(1),
    "gru": gru,
    "ctc_loss": ctc_loss,
    "ignore_index": lambda logits, labels: functional.cross_entropy(
        logits, labels, reduction="none"
    ),
    "label_smoothing": lambda logits, labels: functional.cross_entropy(
        logits, labels, reduction="none", label_smoothing=0.1
    ),
    "linear_cross_entropy": lambda x, kernel, labels, bias: functional.linear_cross_entropy(
        x, kernel.T, labels, linear_bias=bias, ignore_index=-100, label_smoothing=0.1
    ),
    "grouped_matmul": lambda x, kernels, group_sizes: torch.cat(
        [*map(torch.matmul, x.split(group_sizes.tolist()), kernels)]
    ),
    "take_along_axis": lambda x, indices: x.take_along_dim(indices, 2),
    "softmax": lambda x, where: x.masked_fill(~where, -np.inf).softmax(-1),
    "einsum": lambda operands: torch.einsum("btf,fh,bh->tb", *operands),
    "sort": lambda x: x.sort(1).values,
    "resize": on_images(
        lambda x: functional.interpolate(x, (8, 3), mode="bilinear", antialias=True)
    ),
    "resize, cubic": on_images(
        lambda x: functional.interpolate(x, (3, 9), mode="bicubic", antialias=True)
    ),
}


def tensor(x):
    if x.dtype.kind == "f":
        return torch.tensor(np.float64(x), requires_grad=True)
    return torch.tensor(x, dtype=torch.int64 if x.dtype.kind == "i" else None)


def record(name):
    tensors = jax.tree.map(tensor, CALLS[name].split()[1])
    ys, smooth = jax.tree.leaves(THEIRS[name](**tensors)), jax.tree.leaves(tensors)
    gradients = torch.autograd.grad(
        ys, [x for x in smooth if x.requires_grad], [*map(tensor, cotangents(ys))]
    )
    return dict(results=[y.detach().numpy() for y in ys], gradients=[g.numpy() for g in gradients])


if __name__ == "__main__":
    folder = store.RECORDED / f"pytorch-{torch.__version__.partition('+')[0]}"
    store.save(folder / "layers.npz", {name: record(name) for name in THEIRS})
