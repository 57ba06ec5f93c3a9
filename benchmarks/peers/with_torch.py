"""PyTorch, eagerly. Images are channels-last in memory, which is its quickest layout on a CPU."""

import os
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
)


def _tensor(x: np.ndarray) -> Any:
    if x.dtype == jnp.bfloat16:
        return torch.tensor(x.astype(np.float32)).bfloat16()
    return torch.tensor(x, dtype=torch.int64 if x.dtype.kind == "i" else None)


def prepare(work: str, inputs: list[Any], cotangent: Any) -> Any:
    if work not in _WORK:
        return None
    function, tensors = _WORK[work], [*map(_tensor, inputs)]
    if cotangent is None:
        return lambda: function(*tensors), lambda y: [np.asarray(y)]
    smooth, g = [x.requires_grad_() for x in tensors if x.is_floating_point()], _tensor(cotangent)

    def both() -> list[Any]:
        y = function(*tensors)
        return [y, *torch.autograd.grad(y, smooth, g)]

    return both, lambda results: [y.detach().float().numpy() for y in results]
