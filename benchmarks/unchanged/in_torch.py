"""The Equinox and Keras models in PyTorch, with their weights. Images are channels-last in memory.

Keras's own PyTorch backend is no rival: it spells layers out, where these are PyTorch's kernels.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from benchmarks.peers.with_torch import tensor


def _step(logits: Callable[[], Any], labels: Any, leaves: list[Any]) -> Callable[[], Any]:
    def value_and_gradients() -> Any:
        value = functional.cross_entropy(logits(), tensor(labels))
        return value.detach(), torch.autograd.grad(value, leaves)

    return value_and_gradients


def _in_memory(x: Any) -> Any:
    return x.contiguous(memory_format=torch.channels_last) if x.ndim == 4 else x.contiguous()


def small_net(weights: list[Any], x: Any, labels: Any) -> Callable[[], Any]:
    w, x = [_in_memory(tensor(np.array(each))).requires_grad_() for each in weights], tensor(x)
    x = _in_memory(x)

    def logits() -> Any:
        y = functional.max_pool2d(functional.conv2d(x, w[0], w[1].ravel(), 1, 1).relu_(), 2)
        y = functional.conv2d(y, w[2], w[3].ravel(), 1, 1, groups=32).relu_()
        return functional.linear(functional.avg_pool2d(y, 2).flatten(1), w[4], w[5])

    return _step(logits, labels, w)


def from_keras(model: Any, x: Any, labels: Any) -> Callable[[], Any]:
    leaves: list[Any] = []
    return _step(partial(_translated(model, leaves), tensor(x)), labels, leaves)


def _translated(layer: Any, leaves: list[Any]) -> Callable[[Any], Any]:
    """Return the layer as a function of images with channels last, and list its weights."""
    kind = type(layer).__name__
    if kind == "Functional":
        return _graph(layer, leaves)
    if kind == "Sequential":
        chain = [_translated(each, leaves) for each in layer.layers]
        return lambda x: reduce(lambda x, function: function(x), chain, x)
    weights = getattr(layer, "weights", [])  # a plain `+` has none
    w = [_in_memory(tensor(_arranged(each))) for each in weights]
    leaves += [x.requires_grad_() for x, v in zip(w, weights, strict=True) if v.trainable]
    function = _LAYERS[kind]
    activation = _ACTIVATIONS[layer.get_config().get("activation", "linear")]
    return lambda x: activation(function(layer, x, *w))


def _graph(model: Any, leaves: list[Any]) -> Callable[[Any], Any]:
    layers = [each for each in model.operations if type(each).__name__ != "InputLayer"]
    # The `input` and `output` of a model within a model are those of its own inside.
    steps = [(_translated(each, leaves), each._inbound_nodes[-1]) for each in layers]

    def run(x: Any) -> Any:
        values = {steps[0][1].input_tensors[0].name: x}
        for function, call in steps:
            xs = [values[given.name] for given in call.input_tensors]
            values[call.outputs[0].name] = x = function(xs if xs[1:] else xs[0])
        return x

    return run


def _arranged(variable: Any) -> np.ndarray:
    x = np.array(variable)
    if x.ndim < 4:
        return x
    return (
        x.reshape(*x.shape[:2], 1, -1).T.swapaxes(2, 3) if x.shape[3] == 1 else x.T.swapaxes(2, 3)
    )


def _channels_first(function: Callable[..., Any], x: Any, *args: Any) -> Any:
    return function(x.permute(0, 3, 1, 2), *args).permute(0, 2, 3, 1)


def _padded(layer: Any, x: Any, window: Any, fill: float) -> tuple[Any, int]:
    """PyTorch's layers pad both sides alike, so any more is padded first."""
    n, k, stride = x.shape[1], window[0], layer.strides[0]
    total = max(k - (n - 1) % stride - 1, 0) * (layer.padding == "same")
    if total % 2 == 0:
        return x, total // 2
    return functional.pad(x, (0, 0, *(total // 2, total - total // 2) * 2), value=fill), 0


def _conv(layer: Any, x: Any, kernel: Any, bias: Any = None) -> Any:
    (x, padding), groups = _padded(layer, x, kernel.shape[2:], 0), x.shape[3] // kernel.shape[1]
    return _channels_first(functional.conv2d, x, kernel, bias, layer.strides, padding, 1, groups)


def _max_pool(layer: Any, x: Any) -> Any:
    x, padding = _padded(layer, x, layer.pool_size, -np.inf)
    return _channels_first(functional.max_pool2d, x, layer.pool_size, layer.strides, padding)


def _batch_norm(layer: Any, x: Any, scale: Any, bias: Any, mean: Any, variance: Any) -> Any:
    options = True, 1 - layer.momentum, layer.epsilon
    return _channels_first(functional.batch_norm, x, mean, variance, scale, bias, *options)


def _dropout(layer: Any, x: Any) -> Any:
    """With a `noise_shape`, these models drop whole examples."""
    if layer.noise_shape:
        return x * functional.dropout(x.new_ones(len(x), 1, 1, 1), layer.rate)
    return functional.dropout(x, layer.rate)


def _normalization(layer: Any, x: Any, *_: Any) -> Any:
    return (x - tensor(np.array(layer.mean))) / tensor(np.sqrt(np.array(layer.variance)))


_ACTIVATIONS = dict(
    linear=lambda x: x,
    relu=functional.relu,
    silu=functional.silu,
    gelu=functional.gelu,
    sigmoid=functional.sigmoid,
)
_LAYERS: dict[str, Callable[..., Any]] = dict(
    Activation=lambda _, x: x,
    Add=lambda _, xs: xs[0] + xs[1],
    BatchNormalization=_batch_norm,
    Conv2D=_conv,
    Dense=lambda _, x, kernel, bias: functional.linear(x, kernel.T, bias),
    DepthwiseConv2D=_conv,
    Dropout=_dropout,
    GlobalAveragePooling2D=lambda _, x: x.mean((1, 2)),
    LayerNormalization=lambda c, x, *w: functional.layer_norm(x, x.shape[-1:], *w, c.epsilon),
    LayerScale=lambda _, x, scale: x * scale,
    MaxPooling2D=_max_pool,
    Multiply=lambda _, xs: xs[0] * xs[1],
    Normalization=_normalization,
    Rescaling=lambda c, x: x * c.scale + c.offset,
    Reshape=lambda c, x: x.reshape(len(x), *c.target_shape),
    SeparableConv2D=lambda c, x, each, mix: _channels_first(
        functional.conv2d, _conv(c, x, each), mix
    ),
    ZeroPadding2D=lambda c, x: functional.pad(x, (0, 0, *c.padding[1], *c.padding[0])),
)
