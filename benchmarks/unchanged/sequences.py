"""Small sequence models as researchers write them in Flax, with no jaxops in them."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import linen as nn
from jax import Array, lax

from benchmarks.rows import integers, normal

dense = partial(nn.Dense, use_bias=False)
DROPOUT = 0.1


class Task(NamedTuple):
    """A network that classifies its inputs. Its weights are random."""

    net: nn.Module
    inputs: list[Any]
    labels: np.ndarray

    def loss(self, params: Any, key: Array, labels: Array, *inputs: Array) -> tuple[Array, Any]:
        logits = self.net.apply(params, *inputs, rngs=dict(dropout=key))
        return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean(), ()


def on_text(net: nn.Module, vocabulary: int, sequences: int, length: int) -> Task:
    text = integers(vocabulary, sequences, length + 1)
    return Task(net, [text[:, :-1]], text[:, 1:])


def rotated(x: Array) -> Array:
    half = x.shape[-1] // 2
    angles = jnp.arange(x.shape[1])[:, None, None] * 10_000.0 ** (-jnp.arange(half) / half)
    (u, v), cos, sin = jnp.split(x, 2, -1), jnp.cos(angles), jnp.sin(angles)
    return jnp.concatenate([u * cos - v * sin, v * cos + u * sin], -1)


class Llama(nn.Module):
    """Two blocks of width 256, with 8 heads that share 2 of keys, and attention by hand."""

    @nn.compact
    def __call__(self, tokens: Array) -> Array:
        x, is_past = nn.Embed(32_000, 256)(tokens), jnp.tri(tokens.shape[1], dtype=bool)
        for _ in range(2):
            h = nn.RMSNorm()(x)
            q, k, v = (dense(n * 32)(h).reshape(*tokens.shape, n, 32) for n in (8, 2, 2))
            q, k, v = rotated(q), rotated(k).repeat(4, 2), v.repeat(4, 2)
            scores = jnp.einsum("bqhd,bkhd->bhqk", q, k) / 32**0.5
            weights = jax.nn.softmax(jnp.where(is_past, scores, -jnp.inf))
            x += dense(256)(jnp.einsum("bhqk,bkhd->bqhd", weights, v).reshape(x.shape))
            h = nn.RMSNorm()(x)
            x += dense(256)(nn.silu(dense(688)(h)) * dense(688)(h))
        return dense(32_000)(nn.RMSNorm()(x))


class GPT(nn.Module):
    vocabulary: int = 256
    width: int = 128
    dtype: Any = np.float32

    @nn.compact
    def __call__(self, tokens: Array) -> Array:
        linear, norm = (partial(each, dtype=self.dtype) for each in (nn.Dense, nn.LayerNorm))
        positions = self.param("positions", nn.initializers.normal(), (tokens.shape[1], self.width))
        x = (nn.Embed(self.vocabulary, self.width)(tokens) + positions).astype(self.dtype)
        for _ in range(2):
            attention = nn.MultiHeadDotProductAttention(4, dtype=self.dtype)
            x += attention(norm()(x), mask=nn.make_causal_mask(tokens))
            x += linear(self.width)(nn.gelu(linear(4 * self.width)(norm()(x))))
        return linear(self.vocabulary)(norm()(x)).astype(np.float32)


class Bert(nn.Module):
    """Blocks of width 256, with padding, exact GELU, and dropout on attention and elsewhere."""

    blocks: int = 4
    rate: float = DROPOUT

    @nn.compact
    def __call__(self, tokens: Array, is_valid: Array) -> Array:
        drop, length = nn.Dropout(self.rate, deterministic=False), tokens.shape[1]
        options: Any = dict(dropout_rate=self.rate, broadcast_dropout=False, deterministic=False)
        x = nn.Embed(8000, 256)(tokens) + nn.Embed(length, 256)(jnp.arange(length))
        x = drop(nn.LayerNorm()(x))
        for _ in range(self.blocks):
            y = nn.MultiHeadDotProductAttention(4, **options)(x, mask=is_valid[:, None, None])
            x = nn.LayerNorm()(x + drop(y))
            y = nn.Dense(256)(nn.gelu(nn.Dense(1024)(x), approximate=False))
            x = nn.LayerNorm()(x + drop(y))
        return nn.Dense(3)(drop(jnp.tanh(nn.Dense(256)(x[:, 0]))))


def on_padded_text(net: nn.Module, sequences: int, length: int) -> Task:
    is_valid = np.arange(length) < length - integers(length // 2, sequences, 1)
    return Task(
        net, [integers(8000, sequences, length) * is_valid, is_valid], integers(3, sequences)
    )


class Recurrent(nn.Module):
    cell: Any = nn.OptimizedLSTMCell

    @nn.compact
    def __call__(self, tokens: Array) -> Array:
        x = nn.Embed(128, 256)(tokens)
        for _ in range(2):
            x = nn.RNN(self.cell(256))(x)
        return nn.Dense(128)(x)


class Experts(nn.Module):
    """One decoder block of width 256, in which a token takes the best 2 of 8 experts."""

    @nn.compact
    def __call__(self, tokens: Array) -> Array:
        x = nn.Embed(512, 256)(tokens)
        x += nn.MultiHeadDotProductAttention(4)(nn.RMSNorm()(x), mask=nn.make_causal_mask(tokens))
        x += self.routed(nn.RMSNorm()(x).reshape(-1, 256)).reshape(x.shape)
        return nn.Dense(512)(nn.RMSNorm()(x))

    def routed(self, x: Array) -> Array:
        scores, chosen = lax.top_k(dense(8)(x), 2)
        order, sizes = jnp.argsort(chosen.ravel()), jnp.bincount(chosen.ravel(), length=8)

        def experts(name: str, rows: Array, width: int) -> Array:
            shape = 8, rows.shape[1], width
            kernels = self.param(name, nn.initializers.lecun_normal(batch_axis=0), shape)
            return lax.ragged_dot(rows, kernels, sizes)

        rows = x[order // 2]
        y = experts("down", nn.silu(experts("gate", rows, 512)) * experts("up", rows, 512), 256)
        return jnp.einsum(
            "tkd,tk->td", y[jnp.argsort(order)].reshape(-1, 2, 256), nn.softmax(scores)
        )


def combined(earlier: Any, later: Any) -> Any:
    return earlier[0] * later[0], later[0] * earlier[1] + later[1]


class Mamba(nn.Module):
    """Two blocks of width 128, with 256 channels of 16 states."""

    @nn.compact
    def __call__(self, tokens: Array) -> Array:
        x = nn.Embed(256, 128)(tokens)
        for i in range(2):
            rates = self.param(
                f"rates{i}", lambda _: jnp.log(jnp.tile(jnp.arange(1.0, 17), (256, 1)))
            )
            skip = self.param(f"skip{i}", nn.initializers.ones, (256,))
            u, gate = jnp.split(dense(512)(nn.RMSNorm()(x)), 2, -1)
            u = nn.silu(nn.Conv(256, (4,), padding="CAUSAL", feature_group_count=256)(u))
            delta, b, c = jnp.split(dense(8 + 32)(u), [8, 24], -1)
            delta = nn.softplus(nn.Dense(256, bias_init=nn.initializers.constant(-4))(delta))
            steps = (
                jnp.exp(delta[..., None] * -jnp.exp(rates)),
                (delta * u)[..., None] * b[:, :, None],
            )
            h = lax.associative_scan(combined, steps, axis=1)[1]
            x += dense(128)((jnp.einsum("bldn,bln->bld", h, c) + skip * u) * nn.silu(gate))
        return dense(256)(nn.RMSNorm()(x))


class Residual(nn.Module):
    @nn.compact
    def __call__(self, x: Array, _: None) -> tuple[Array, None]:
        return nn.relu(x + nn.Conv(64, (3, 3))(nn.relu(nn.Conv(64, (3, 3))(x)))), None


class Scanned(nn.Module):
    """Four residual blocks of 64 channels, in a `scan` over their weights."""

    @nn.compact
    def __call__(self, x: Array) -> Array:
        blocks = nn.scan(
            Residual, variable_axes=dict(params=0), split_rngs=dict(params=True), length=4
        )
        x, _ = blocks()(nn.relu(nn.Conv(64, (3, 3))(x)), None)
        return nn.Dense(10)(x.mean((1, 2)))


TASKS = dict(
    scanned_convnet=lambda: Task(Scanned(), [normal(8, 32, 32, 3)], integers(10, 8)),
    moe=lambda: on_text(Experts(), 512, 8, 128),
    long_gpt=lambda: on_text(GPT(), 256, 1, 2048),
    mamba=lambda: on_text(Mamba(), 256, 2, 512),
    lstm=lambda: on_text(Recurrent(), 128, 32, 128),
    llama=lambda: on_text(Llama(), 32_000, 2, 512),
    bert=lambda: on_padded_text(Bert(), 8, 128),
)
