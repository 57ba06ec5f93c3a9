"""The models in PyTorch, eagerly. Images are channels-last in memory, its quickest on a CPU."""

from typing import Any

import jax
import numpy as np
import torch
from torch.nn import functional

from benchmarks.models import designs
from benchmarks.peers.with_torch import tensor


def _conv_and_norm(w: Any, statistics: Any, rate: Any, name: str, x: Any, stride: int = 1) -> Any:
    kernel, norm, seen = w[name]["kernel"], w[f"{name}_norm"], statistics[f"{name}_norm"]
    groups = x.shape[1] // kernel.shape[1]
    x = functional.conv2d(x, kernel, None, stride, kernel.shape[2] // 2, groups=groups)
    return functional.batch_norm(
        x,
        seen["mean"],
        seen["var"],
        norm["scale"],
        norm["bias"],
        rate is not None,
        1 - designs.MOMENTUM,
    )


def _dropout(x: Any, rate: float | None) -> Any:
    """A rate of `None` means inference, for the norms too."""
    return x if rate is None else functional.dropout(x, rate)


def _dense(layer: Any, x: Any) -> Any:
    return functional.linear(x, layer["kernel"], layer["bias"])


def _layer_norm(layer: Any, x: Any) -> Any:
    return functional.layer_norm(x, x.shape[-1:], layer["scale"], layer["bias"])


def _classified(w: Any, x: Any, labels: Any) -> Any:
    return functional.cross_entropy(_dense(w["head"], x).flatten(0, -2), labels.flatten())


def mobilenet(w: Any, statistics: Any, rate: Any, x: Any, labels: Any) -> Any:
    def rectified(name: str, x: Any, stride: int = 1) -> Any:
        return functional.relu6(_conv_and_norm(w, statistics, rate, name, x, stride), inplace=True)

    x = rectified("stem", x.permute(0, 3, 1, 2), 2)
    for name, before, inside, after, stride in designs.mobilenet_blocks():
        y = rectified(f"{name}_expand", x) if inside != before else x
        y = rectified(f"{name}_depthwise", y, stride)
        y = _conv_and_norm(w, statistics, rate, f"{name}_project", y)
        x = x + y if (before, stride) == (after, 1) else y
    return _classified(w, rectified("last", x).mean((2, 3)), labels)


def resnet(w: Any, statistics: Any, rate: Any, x: Any, labels: Any) -> Any:
    x = _conv_and_norm(w, statistics, rate, "stem", x.permute(0, 3, 1, 2), 2).relu_()
    x = functional.max_pool2d(x, 3, 2, 1)
    for name, _, _, stride in designs.resnet_blocks():
        y = _conv_and_norm(w, statistics, rate, f"{name}_first", x, stride).relu_()
        y = _conv_and_norm(w, statistics, rate, f"{name}_second", y)
        x = (
            y + (_conv_and_norm(w, statistics, rate, f"{name}_skip", x, 2) if stride > 1 else x)
        ).relu_()
    return _classified(w, x.mean((2, 3)), labels)


def gpt(w: Any, _: Any, rate: float, tokens: Any, labels: Any) -> Any:
    x = functional.embedding(tokens, w["tokens"]["embedding"]) + w["places"]["embedding"]
    x = _dropout(x, rate)
    for i in range(designs.BLOCKS):
        qkv = _dense(w[f"b{i}_qkv"], _layer_norm(w[f"b{i}_attention_norm"], x))
        heads = qkv.unflatten(2, (3, designs.HEADS, -1)).permute(2, 0, 3, 1, 4)
        y = functional.scaled_dot_product_attention(*heads, is_causal=True)
        x = x + _dropout(_dense(w[f"b{i}_out"], y.transpose(1, 2).flatten(2)), rate)
        y = _dense(w[f"b{i}_up"], _layer_norm(w[f"b{i}_mlp_norm"], x))
        y = _dense(w[f"b{i}_down"], functional.gelu(y, approximate="tanh"))
        x = x + _dropout(y, rate)
    return _classified(w, _layer_norm(w["last_norm"], x), labels)


def mlp(w: Any, _: Any, __: float, x: Any, labels: Any) -> Any:
    for i in range(3):
        x = _dense(w[f"layer{i}"], x).relu_()
    return _classified(w, x, labels)


def _lstm(layer: Any, x: Any) -> Any:
    weights = (
        layer["kernel"],
        layer["recurrent_kernel"],
        layer["bias"],
        torch.zeros(4 * designs.HIDDEN, dtype=x.dtype),
    )
    state = [x.new_zeros(1, len(x), designs.HIDDEN)] * 2
    return torch.lstm(x, state, weights, True, 1, 0, True, False, True)[0]


def lstm(w: Any, _: Any, __: Any, x: Any, labels: Any) -> Any:
    return _classified(w, _lstm(w["lstm"], x), labels)


def bilstm(w: Any, _: Any, __: float, x: Any, lengths: Any, labels: Any, letters: Any) -> Any:
    """Packed sequences would miss oneDNN's kernel, so each is turned round within its length."""
    order = torch.arange(len(x))[:, None], (lengths[:, None] - 1 - torch.arange(x.shape[1]))
    ys = torch.cat([_lstm(w["forward"], x), _lstm(w["backward"], x[order])[order]], 2)
    log_p = _dense(w["head"], ys).log_softmax(2).transpose(0, 1)
    return functional.ctc_loss(log_p, labels, lengths, letters, reduction="none").mean()


def arranged(weights: Any) -> Any:
    """Put a kernel's outputs first, then its inputs."""

    def turned(path: Any, x: np.ndarray) -> np.ndarray:
        if "kernel" not in path[-1].key:
            return x
        return np.moveaxis(np.ascontiguousarray(np.moveaxis(x, -1, 0)), -1, 1)

    return jax.tree.map_with_path(turned, weights)


def trainer(model: str, weights: Any, statistics: Any, rate: float, *batch: Any) -> Any:
    """Return the function that gives the loss and the gradients, and the weights that it reads."""
    weights, statistics, batch = jax.tree.map(tensor, (arranged(weights), statistics, batch))
    leaves = [x.requires_grad_() for x in jax.tree.leaves(weights)]

    def value_and_gradients() -> Any:
        value = globals()[model](weights, statistics, rate, *batch)
        return value.detach(), torch.autograd.grad(value, leaves)

    return value_and_gradients, [x.detach() for x in leaves]
