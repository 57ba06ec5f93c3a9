"""PyTorch, eagerly. Images are channels-last in memory, which is its quickest layout on a CPU."""

import functools
import os
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
import torch
from torch.nn import functional

from benchmarks.sequences import DROPOUT_RATE, WINDOW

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


def _attention(q: Any, k: Any, v: Any, mask: Any = None) -> Any:
    """It is causal without a mask, which may be a bias."""
    heads = (x.transpose(1, 2) for x in (q, k, v))
    y = functional.scaled_dot_product_attention(*heads, mask, is_causal=mask is None)
    return y.transpose(1, 2)


def _dropped(q: Any, k: Any, v: Any, mask: Any, kept: Any) -> Any:
    """PyTorch's own takes no given bits, and draws them more slowly than this runs."""
    q, k, v = (x.transpose(1, 2) for x in (q, k, v))
    weights = (q / q.shape[3] ** 0.5 @ k.mT).masked_fill_(~mask, -np.inf).softmax(-1)
    return (weights * kept @ (v / (1 - DROPOUT_RATE))).transpose(1, 2)


@functools.cache
def _band(length: int) -> Any:
    return torch.ones(length, length, dtype=torch.bool).tril().triu(1 - WINDOW)


class _Recurrence(torch.autograd.Function):
    """Along axis 1, with a pass in place each way. PyTorch has no kernel for it on a CPU."""

    @staticmethod
    def forward(context: Any, a: Any, b: Any) -> Any:
        h = b.clone()
        for earlier, state, decay in zip(
            h.unbind(1), h.unbind(1)[1:], a.unbind(1)[1:], strict=False
        ):
            state.addcmul_(decay, earlier)
        context.save_for_backward(a, h)
        return h

    @staticmethod
    def backward(context: Any, g: Any) -> Any:
        (a, h), dh = context.saved_tensors, g.clone()
        steps = dh.unbind(1)[::-1]
        for later, step, decay in zip(steps, steps[1:], a.unbind(1)[::-1], strict=False):
            step.addcmul_(decay, later)
        da = torch.empty_like(h)
        da[:, 0] = 0
        torch.mul(dh[:, 1:], h[:, :-1], out=da[:, 1:])
        return da, dh


def selective_scan(u: Any, delta: Any, a: Any, b: Any, c: Any) -> Any:
    h = _Recurrence.apply((delta[..., None] * a).exp_(), (delta * u)[..., None] * b[:, :, None])
    return (h @ c[..., None]).squeeze(-1)


def rotary_embedding(x: Any) -> Any:
    half = x.shape[-1] // 2
    angles = torch.arange(x.shape[1])[:, None, None] * 1e4 ** (-torch.arange(half) / half)
    (u, v), cos, sin = x.chunk(2, -1), angles.cos(), angles.sin()
    return torch.cat([u * cos - v * sin, v * cos + u * sin], -1)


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
    stacked_conv=_on_images(lambda x, kernels: functools.reduce(_conv, kernels.unbind(), x)),
    grouped_matmul=lambda x, kernels, sizes: torch.cat(
        [*map(torch.matmul, x.split(sizes.tolist()), kernels.unbind())]
    ),
    selective_scan=selective_scan,
    linear_recurrence=_Recurrence.apply,
    linear_cross_entropy=lambda x, kernel, labels: functional.cross_entropy(x @ kernel, labels),
    biased=_attention,
    dropped=_dropped,
    windowed=lambda q, k, v: _attention(q, k, v, _band(q.shape[1])),
    packed=lambda q, k, v, ids: _attention(q, k, v, ids[:, None, :, None] == ids[:, None, None]),
    rotary_embedding=rotary_embedding,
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
