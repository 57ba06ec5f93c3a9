"""Twins of the sequence models, with the same shapes and steps but weights of their own."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import nn
from torch.nn import functional

from benchmarks.peers.with_torch import rotary_embedding, selective_scan, tensor
from benchmarks.unchanged.sequences import DROPOUT

linear, rms_norm = partial(nn.Linear, bias=False), partial(nn.RMSNorm, eps=1e-6)


class Residual(nn.Sequential):
    def forward(self, x: Any) -> Any:
        return x + super().forward(x)


class Attention(nn.Module):
    """Causal, unless it is given a mask. With fewer heads of keys it is Llama's."""

    def __init__(self, width: int, heads: int, shared: int | None = None) -> None:
        super().__init__()
        self.counts, self.is_llama = [heads, *[shared or heads] * 2], shared is not None
        self.qkv = nn.Linear(width, sum(self.counts) * width // heads, not self.is_llama)
        self.out = nn.Linear(width, width, not self.is_llama)

    def forward(self, x: Any, mask: Any = None) -> Any:
        q, k, v = self.qkv(x).unflatten(-1, (sum(self.counts), -1)).split(self.counts, 2)
        q, k = map(rotary_embedding, (q, k)) if self.is_llama else (q, k)
        y = functional.scaled_dot_product_attention(
            *(each.transpose(1, 2) for each in (q, k, v)),
            mask,
            0 if mask is None else DROPOUT,
            is_causal=mask is None,
            enable_gqa=self.is_llama,
        )
        return self.out(y.transpose(1, 2).flatten(2))


class Gated(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.gate, self.up, self.down = (
            linear(width, hidden),
            linear(width, hidden),
            linear(hidden, width),
        )

    def forward(self, x: Any) -> Any:
        return self.down(functional.silu(self.gate(x)) * self.up(x))


class Positions(nn.Embedding):
    def forward(self, x: Any) -> Any:
        return x + self.weight


class Experts(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.router, self.experts = linear(256, 8), nn.ModuleList(Gated(256, 512) for _ in range(8))

    def forward(self, tokens: Any) -> Any:
        x = tokens.flatten(0, 1)
        scores, chosen = self.router(x).topk(2)
        weights, y = scores.softmax(-1), torch.zeros_like(x)
        for i, expert in enumerate(self.experts):
            rows, ranks = torch.where(chosen == i)
            y.index_add_(0, rows, expert(x.index_select(0, rows)) * weights[rows, ranks, None])
        return y.view_as(tokens)


class Mamba(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.expand, self.select, self.out = linear(128, 512), linear(256, 40), linear(256, 128)
        self.conv, self.delta = nn.Conv1d(256, 256, 4, padding=3, groups=256), nn.Linear(8, 256)
        self.rates = nn.Parameter(torch.arange(1.0, 17).log().repeat(256, 1))
        self.skip = nn.Parameter(torch.ones(256))
        nn.init.constant_(self.delta.bias, -4)

    def forward(self, x: Any) -> Any:
        u, gate = self.expand(x).chunk(2, -1)
        u = functional.silu(self.conv(u.mT)[..., :-3].mT.contiguous())
        delta, b, c = self.select(u).split([8, 16, 16], -1)
        y = selective_scan(u, functional.softplus(self.delta(delta)), -self.rates.exp(), b, c)
        return self.out((y + self.skip * u) * functional.silu(gate))


class LSTM(nn.LSTM):
    def forward(self, x: Any) -> Any:
        return super().forward(x)[0]


class Bert(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        norm, drop = partial(nn.LayerNorm, 256), nn.Dropout(DROPOUT)
        self.embed = nn.Sequential(nn.Embedding(8000, 256), Positions(128, 256), norm(), drop)
        self.attentions = nn.ModuleList(Attention(256, 4) for _ in range(4))
        self.rest = nn.ModuleList(
            nn.Sequential(norm(), Residual(*_mlp(256, "none"), drop), norm()) for _ in range(4)
        )
        self.head = nn.Sequential(nn.Linear(256, 256), nn.Tanh(), drop, nn.Linear(256, 3))

    def forward(self, tokens: Any, is_valid: Any) -> Any:
        x = self.embed(tokens)
        for attention, rest in zip(self.attentions, self.rest, strict=True):
            x = rest(x + functional.dropout(attention(x, is_valid[:, None, None]), DROPOUT))
        return self.head(x[:, 0])


class ConvNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        conv, relu = partial(nn.Conv2d, out_channels=64, kernel_size=3, padding=1), nn.ReLU(True)
        blocks = (nn.Sequential(Residual(conv(64), relu, conv(64)), relu) for _ in range(4))
        self.body = nn.Sequential(conv(3), relu, *blocks).to(memory_format=torch.channels_last)
        self.head = nn.Linear(64, 10)

    def forward(self, x: Any) -> Any:
        return self.head(self.body(x.permute(0, 3, 1, 2)).mean((2, 3)))


def _mlp(width: int, approximate: str) -> list[nn.Module]:
    return [nn.Linear(width, 4 * width), nn.GELU(approximate), nn.Linear(4 * width, width)]


def _decoder(first: list[nn.Module], norm: Any, branches: list[Any], head: nn.Linear) -> nn.Module:
    width = head.in_features
    blocks = (Residual(norm(width), branch) for branch in branches)
    return nn.Sequential(nn.Embedding(head.out_features, width), *first, *blocks, norm(width), head)


def _twice(make: Callable[[], list[nn.Module]]) -> list[nn.Module]:
    return make() + make()


_TWINS: dict[str, Callable[[], nn.Module]] = dict(
    scanned_convnet=ConvNet,
    moe=lambda: _decoder([], rms_norm, [Attention(256, 4), Experts()], nn.Linear(256, 512)),
    long_gpt=lambda: _decoder(
        [Positions(2048, 128)],
        nn.LayerNorm,
        _twice(lambda: [Attention(128, 4), nn.Sequential(*_mlp(128, "tanh"))]),
        nn.Linear(128, 256),
    ),
    mamba=lambda: _decoder([], rms_norm, [Mamba(), Mamba()], linear(128, 256)),
    lstm=lambda: nn.Sequential(
        nn.Embedding(128, 256), LSTM(256, 256, 2, batch_first=True), nn.Linear(256, 128)
    ),
    llama=lambda: _decoder(
        [], rms_norm, _twice(lambda: [Attention(256, 8, 2), Gated(256, 688)]), linear(256, 32_000)
    ),
    bert=Bert,
)


def trainer(name: str, size: int, labels: Any, *inputs: Any) -> Callable[[], Any]:
    """Return the function for the loss and its gradients. `size` counts the weights in Flax."""
    torch.manual_seed(0)
    net, labels, tensors = _TWINS[name](), tensor(labels), [*map(tensor, inputs)]
    own = sum(weight.numel() for weight in net.parameters())
    assert abs(own - size) < 0.01 * size, f"{name} has {size} weights in Flax and {own} in PyTorch"

    def step() -> Any:
        loss = functional.cross_entropy(net(*tensors).flatten(0, -2), labels.flatten())
        return loss.detach(), torch.autograd.grad(loss, [*net.parameters()])

    return step
