"""The models in Flax's Linen, with Optax's losses."""

from typing import Any

import flax.linen as nn
import jax.numpy as jnp
import optax
from jax import Array

from benchmarks.models import designs


def _conv_and_norm(
    name: str, x: Array, k: int, out: int, stride: int = 1, groups: int = 1
) -> Array:
    options = dict(padding=k // 2, feature_group_count=groups, use_bias=False)
    x = nn.Conv(out, (k, k), stride, name=name, **options)(x)
    return nn.BatchNorm(False, momentum=designs.MOMENTUM, name=f"{name}_norm")(x)


def _classified(x: Array, labels: Array, classes: int = designs.CLASSES) -> Array:
    logits = nn.Dense(classes, name="head")(x)
    return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()


class MobileNet(nn.Module):
    @nn.compact
    def __call__(self, _: float, x: Array, labels: Array) -> Array:
        x = nn.relu6(_conv_and_norm("stem", x, 3, 32, 2))
        for name, before, inside, after, stride in designs.mobilenet_blocks():
            y = nn.relu6(_conv_and_norm(f"{name}_expand", x, 1, inside)) if inside != before else x
            y = nn.relu6(_conv_and_norm(f"{name}_depthwise", y, 3, inside, stride, inside))
            y = _conv_and_norm(f"{name}_project", y, 1, after)
            x = x + y if (before, stride) == (after, 1) else y
        return _classified(nn.relu6(_conv_and_norm("last", x, 1, 1280)).mean((1, 2)), labels)


class ResNet(nn.Module):
    @nn.compact
    def __call__(self, _: float, x: Array, labels: Array) -> Array:
        x = nn.relu(_conv_and_norm("stem", x, 7, 64, 2))
        x = nn.max_pool(x, (3, 3), (2, 2), [(1, 1)] * 2)
        for name, _, after, stride in designs.resnet_blocks():
            y = nn.relu(_conv_and_norm(f"{name}_first", x, 3, after, stride))
            y = _conv_and_norm(f"{name}_second", y, 3, after)
            x = nn.relu(y + (_conv_and_norm(f"{name}_skip", x, 1, after, 2) if stride > 1 else x))
        return _classified(x.mean((1, 2)), labels)


class Gpt(nn.Module):
    @nn.compact
    def __call__(self, rate: float, tokens: Array, labels: Array) -> Array:
        width, length, dropout = designs.WIDTH, tokens.shape[1], nn.Dropout(rate, (), False)
        x = nn.Embed(designs.VOCABULARY, width, name="tokens")(tokens)
        x = dropout(x + nn.Embed(length, width, name="places").embedding)
        mask = nn.make_causal_mask(tokens[:1], dtype=bool)
        for i in range(designs.BLOCKS):
            y = nn.LayerNorm(1e-5, name=f"b{i}_attention_norm")(x)
            qkv = nn.Dense(3 * width, name=f"b{i}_qkv")(y)
            heads = jnp.unstack(qkv.reshape(*tokens.shape, 3, designs.HEADS, -1), axis=2)
            y = nn.dot_product_attention(*heads, mask=mask).reshape(x.shape)
            x += dropout(nn.Dense(width, name=f"b{i}_out")(y))
            y = nn.Dense(4 * width, name=f"b{i}_up")(nn.LayerNorm(1e-5, name=f"b{i}_mlp_norm")(x))
            x += dropout(nn.Dense(width, name=f"b{i}_down")(nn.gelu(y)))
        return _classified(nn.LayerNorm(1e-5, name="last_norm")(x), labels, designs.VOCABULARY)


class Mlp(nn.Module):
    @nn.compact
    def __call__(self, _: float, x: Array, labels: Array) -> Array:
        for i in range(3):
            x = nn.relu(nn.Dense(x.shape[1], name=f"layer{i}")(x))
        return _classified(x, labels)


class BiLstm(nn.Module):
    @nn.compact
    def __call__(self, _: float, x: Array, lengths: Array, labels: Array, letters: Array) -> Array:
        layers = (
            nn.RNN(nn.OptimizedLSTMCell(designs.HIDDEN, param_dtype=x.dtype, name=name))
            for name in ("forward", "backward")
        )
        ys = nn.Bidirectional(*layers)(x, seq_lengths=lengths)
        logits = nn.Dense(designs.LETTERS, name="head")(ys)
        return optax.ctc_loss(logits, padding(x, lengths), labels, padding(labels, letters)).mean()


def padding(x: Array, lengths: Array) -> Array:
    return (jnp.arange(x.shape[1]) >= lengths[:, None]) * 1.0


def lstm_cell(kernel: Any, recurrent_kernel: Any, bias: Any) -> dict[str, Any]:
    """Return the parameters of an `LSTMCell`, which has a layer for each gate."""
    w, u, b = (jnp.split(x, 4, -1) for x in (kernel, recurrent_kernel, bias))
    inputs = {f"i{gate}": dict(kernel=w[i]) for i, gate in enumerate("ifgo")}
    return inputs | {f"h{gate}": dict(kernel=u[i], bias=b[i]) for i, gate in enumerate("ifgo")}


def arranged(weights: Any) -> Any:
    return {
        name: lstm_cell(**layer) if "recurrent_kernel" in layer else layer
        for name, layer in weights.items()
    }


def loss(model: str, weights: Any, statistics: Any, key: Array, rate: float, *batch: Array) -> Any:
    module = dict(mobilenet=MobileNet, resnet=ResNet, gpt=Gpt, mlp=Mlp, bilstm=BiLstm)[model]()
    variables, rngs = dict(params=weights, batch_stats=statistics), dict(dropout=key)
    value, changed = module.apply(variables, rate, *batch, rngs=rngs, mutable="batch_stats")
    return value, changed["batch_stats"]
