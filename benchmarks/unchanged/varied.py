"""Models of many other kinds, in Flax, to show that none gets slower."""

from functools import partial

import jax
import jax.numpy as jnp
from flax import linen as nn
from jax import Array, lax

from benchmarks.rows import integers, normal
from benchmarks.unchanged import sequences
from benchmarks.unchanged.sequences import Task, on_padded_text, on_text


class ViT(nn.Module):
    @nn.compact
    def __call__(self, images: Array) -> Array:
        x = nn.Conv(192, (8, 8), 8)(images).reshape(len(images), -1, 192)
        for _ in range(2):
            x += nn.MultiHeadDotProductAttention(3)(nn.LayerNorm()(x))
            x += nn.Dense(192)(nn.gelu(nn.Dense(768)(nn.LayerNorm()(x))))
        return nn.Dense(10)(x.mean(1))


class UNet(nn.Module):
    @nn.compact
    def __call__(self, x: Array) -> Array:
        def block(x: Array, width: int) -> Array:
            return nn.silu(nn.GroupNorm(8)(nn.Conv(width, (3, 3))(x)))

        skips = []
        for width in 32, 64:
            skips.append(x := block(x, width))
            x = nn.max_pool(x, (2, 2), (2, 2))
        x = block(x, 128)
        for skip in reversed(skips):
            x = nn.ConvTranspose(skip.shape[-1], (2, 2), (2, 2))(x)
            x = block(jnp.concatenate([x, skip], -1), skip.shape[-1])
        return nn.Conv(4, (1, 1))(x)


class WaveNet(nn.Module):
    @nn.compact
    def __call__(self, samples: Array) -> Array:
        x, skips = nn.Embed(256, 32)(samples), 0
        for dilation in 1, 2, 4, 8, 16, 32:
            y = nn.Conv(64, (2,), kernel_dilation=dilation, padding="CAUSAL")(x)
            y = jnp.tanh(y[..., :32]) * nn.sigmoid(y[..., 32:])
            x, skips = x + nn.Conv(32, (1,))(y), skips + nn.Conv(64, (1,))(y)
        return nn.Dense(256)(nn.relu(skips))


class VAE(nn.Module):
    """It gives the logits of four levels for each pixel."""

    @nn.compact
    def __call__(self, x: Array) -> Array:
        for width in 32, 64:
            x = nn.relu(nn.Conv(width, (4, 4), 2)(x))
        mean, spread = jnp.split(nn.Dense(64)(x.reshape(len(x), -1)), 2, -1)
        z = mean + jnp.exp(spread) * jax.random.normal(self.make_rng("dropout"), mean.shape)
        x = nn.relu(nn.Dense(x[0].size)(z)).reshape(x.shape)
        return nn.ConvTranspose(4, (4, 4), (2, 2))(nn.relu(nn.ConvTranspose(32, (4, 4), (2, 2))(x)))


class GraphNet(nn.Module):
    @nn.compact
    def __call__(self, x: Array, edges: Array) -> Array:
        total = partial(jax.ops.segment_sum, segment_ids=edges[1], num_segments=len(x))
        for _ in range(3):
            messages = nn.relu(nn.Dense(64)(jnp.concatenate([x[edges[0]], x[edges[1]]], -1)))
            x = nn.LayerNorm()(x + nn.Dense(64)(total(messages)))
        return nn.Dense(7)(x)


class Mixer(nn.Module):
    @nn.compact
    def __call__(self, images: Array) -> Array:
        def mlp(x: Array) -> Array:
            return nn.Dense(x.shape[-1])(nn.gelu(nn.Dense(256)(x)))

        x = nn.Conv(128, (4, 4), 4)(images).reshape(len(images), -1, 128)
        for _ in range(3):
            x += mlp(nn.LayerNorm()(x).mT).mT
            x += mlp(nn.LayerNorm()(x))
        return nn.Dense(10)(x.mean(1))


class LinearRNN(nn.Module):
    """Its states are complex, and each sequence is scanned under `vmap`."""

    @nn.compact
    def __call__(self, tokens: Array) -> Array:
        x = nn.Embed(256, 64)(tokens)
        for i in range(2):
            rate, phase = self.param(f"modes{i}", nn.initializers.uniform(0.1), (2, 64))
            a = jnp.broadcast_to(jnp.exp(-rate + 1j * phase), x.shape[1:])
            scan = partial(lax.associative_scan, sequences.combined)
            h = jax.vmap(lambda b, a=a, scan=scan: scan((a, b))[1])(nn.Dense(64)(x) + 0j)
            x += nn.gelu(nn.Dense(64)(nn.LayerNorm()(h.real)))
        return nn.Dense(256)(x)


class Stylizer(nn.Module):
    """Each convolution follows a reflecting pad, the first of three channels."""

    @nn.compact
    def __call__(self, x: Array) -> Array:
        for width, reach in (16, 3), (16, 1), (4, 1):
            x = jnp.pad(x, [(0, 0), (reach, reach), (reach, reach), (0, 0)], "reflect")
            x = nn.Conv(width, (2 * reach + 1,) * 2, padding="VALID")(nn.leaky_relu(x))
        return x


class SmallCNN(nn.Module):
    @nn.compact
    def __call__(self, x: Array) -> Array:
        for width in 16, 32, 64:
            x = nn.max_pool(nn.relu(nn.Conv(width, (3, 3))(x)), (2, 2), (2, 2))
        return nn.Dense(10)(x.reshape(len(x), -1))


def _on_images(net: nn.Module, count: int, side: int, by_pixel: bool = False) -> Task:
    labels = integers(4, count, side, side) if by_pixel else integers(10, count)
    return Task(net, [normal(count, side, side, 3)], labels)


TASKS = dict(
    vit=lambda: _on_images(ViT(), 8, 112),
    unet=lambda: _on_images(UNet(), 4, 64, by_pixel=True),
    wavenet=lambda: on_text(WaveNet(), 256, 4, 2048),
    vae=lambda: _on_images(VAE(), 32, 32, by_pixel=True),
    graph_net=lambda: Task(
        GraphNet(), [normal(4096, 64), integers(4096, 2, 16_384)], integers(7, 4096)
    ),
    bfloat16_decoder=lambda: on_text(sequences.GPT(8192, 128, jnp.bfloat16), 8192, 2, 1024),
    mixer=lambda: _on_images(Mixer(), 32, 32),
    gru=lambda: on_text(sequences.Recurrent(nn.GRUCell), 128, 16, 128),
    linear_rnn=lambda: on_text(LinearRNN(), 256, 8, 1024),
    stylizer=lambda: _on_images(Stylizer(), 4, 96, by_pixel=True),
    long_bert=lambda: on_padded_text(sequences.Bert(1, 0), 8, 512),
    small_cnn=lambda: _on_images(SmallCNN(), 32, 32),
)
