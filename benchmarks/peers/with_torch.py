"""PyTorch, eagerly. Images are channels-last in memory, which is its quickest layout on a CPU."""

import os
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
import torch
from torch.nn import functional

torch.set_num_threads(os.cpu_count())


def _on_images(function: Any) -> Any:
    return lambda x, *rest: function(x.permute(0, 3, 1, 2), *rest).permute(0, 2, 3, 1)


def _invert(p: Any) -> Any:
    places = torch.arange(p.shape[-1], dtype=torch.int32).expand(p.shape)
    return torch.empty(p.shape, dtype=torch.int32).scatter_(-1, p, places)


def _reverse_sequence(x: Any, lengths: Any) -> Any:
    step, length = torch.arange(x.shape[1]), lengths[:, None]
    return x.gather(1, torch.where(step < length, length - 1 - step, step))


def _depthwise(x: Any, kernel: Any) -> Any:
    return functional.conv2d(x, kernel.permute(2, 3, 0, 1), padding=1, groups=x.shape[1])


def _conv(x: Any, kernel: Any, stride: int = 1) -> Any:
    kernel, groups = kernel.permute(3, 2, 0, 1), x.shape[1] // kernel.shape[2]
    return functional.conv2d(x, kernel, None, stride, kernel.shape[2] // 2, groups=groups)


def _attention(*arrays: Any) -> Any:
    heads = (x.transpose(1, 2) for x in arrays)
    return functional.scaled_dot_product_attention(*heads, is_causal=True).transpose(1, 2)


def _recurrent(function: Any, x: Any, kernel: Any, recurrent_kernel: Any, bias: Any) -> Any:
    h = x.new_zeros(1, len(x), len(recurrent_kernel))
    weights = kernel.T, recurrent_kernel.T, bias, torch.zeros_like(bias)
    state = [h, h] if function is torch.lstm else h
    return function(x, state, weights, True, 1, 0, True, False, True)[0]


_CONVOLUTIONS = "depthwise_1", "pointwise", "small_512", "small_256", "groups"
_WORK = dict(
    invert=_invert,
    invert_batch=_invert,
    reverse=lambda x: x.flip(2),
    rollaxis=lambda x: x.movedim(2, 0).contiguous(),
    linspace=lambda start, stop: torch.linspace(start, stop, 1_000_000),
    size_at=lambda x: x.size(0),
    max_pool_2=_on_images(lambda x: functional.max_pool2d(x, 2, 2)),
    max_pool_3=_on_images(lambda x: functional.max_pool2d(x, 3, 2)),
    avg_pool=_on_images(lambda x: functional.avg_pool2d(x, 3, 2)),
    depthwise=_on_images(_depthwise),
    prod=lambda x: x.prod(1),
    cumsum=lambda x: x.cumsum(0),
    top_k=lambda x: x.topk(2).values,
    reverse_sequence=_reverse_sequence,
    permute=lambda x, p: x.index_select(0, p),
    pad=_on_images(lambda x: functional.pad(x, (3, 3, 3, 3), "reflect")),
    repeat=lambda x: x.repeat_interleave(4, -1),
    **dict.fromkeys(_CONVOLUTIONS, _on_images(_conv)),
    depthwise_2=_on_images(partial(_conv, stride=2)),
    batch_norm=_on_images(lambda x, *w: functional.batch_norm(x, None, None, *w, training=True)),
    layer_norm=lambda x, *w: functional.layer_norm(x, x.shape[-1:], *w),
    rms_norm=lambda x, scale: functional.rms_norm(x, x.shape[-1:], scale, 1e-5),
    group_norm=_on_images(lambda x, *w: functional.group_norm(x, 8, *w)),
    attention=_attention,
    lstm=partial(_recurrent, torch.lstm),
    gru=partial(_recurrent, torch.gru),
    dropout=lambda x, key: functional.dropout(x, 0.1),
    argsort=lambda x: x.argsort(stable=True),
)


def tensor(x: np.ndarray) -> Any:
    if x.dtype == jnp.bfloat16:
        return torch.tensor(x.astype(np.float32)).bfloat16()
    return torch.tensor(x, dtype=torch.int64 if x.dtype.kind == "i" else None)


def prepare(work: str, inputs: list[Any], cotangent: Any) -> Any:
    if work not in _WORK:
        return None
    function, tensors = _WORK[work], [*map(tensor, inputs)]
    if work in (*_CONVOLUTIONS, "depthwise_2", "lstm", "gru"):
        # In memory a kernel's outputs come first, as in PyTorch's own layers.
        tensors[1:] = (x.movedim(-1, 0).contiguous().movedim(0, -1) for x in tensors[1:])
    if cotangent is None:
        return lambda: function(*tensors), lambda y: [np.asarray(y)]
    smooth, g = [x.requires_grad_() for x in tensors if x.is_floating_point()], tensor(cotangent)

    def both() -> list[Any]:
        y = function(*tensors)
        return [y, *torch.autograd.grad(y, smooth, g)]

    return both, lambda results: [y.detach().float().numpy() for y in results]
