"""The models in jaxops. Each takes weights, the step's context and a batch, and gives the loss."""

import dataclasses
from typing import Any

import jax
from jax import Array

import jaxops as jo
from benchmarks.models import designs


@dataclasses.dataclass
class Context:
    statistics: dict[str, Any]
    key: Array
    rate: float | None  # of dropout; `None` in inference, where norms use their statistics

    def dropout(self, x: Array) -> Array:
        if self.rate is None:
            return x
        self.key, key = jax.random.split(self.key)
        return jo.dropout(key, x, self.rate)


def _conv_and_norm(w: Any, context: Context, name: str, x: Array, stride: int = 1) -> Array:
    kernel, norm = w[name]["kernel"], f"{name}_norm"
    groups = x.shape[-1] // kernel.shape[-2]
    x = jo.conv(x, kernel, stride, padding=len(kernel) // 2, groups=groups)
    if context.rate is None:
        seen = context.statistics[norm]
        return jo.normalize(x, seen["mean"], seen["var"], **w[norm])
    x, mean, variance = jo.batch_norm(x, **w[norm])
    context.statistics[norm] = jax.tree.map(
        lambda old, new: designs.MOMENTUM * old + (1 - designs.MOMENTUM) * new,
        context.statistics[norm],
        dict(mean=mean, var=variance),
    )
    return x


def _dense(layer: Any, x: Array) -> Array:
    return jo.bias_add(jo.matmul(x, layer["kernel"]), layer["bias"])


def _classified(w: Any, x: Array, labels: Array) -> Array:
    return jo.mean(jo.sparse_softmax_cross_entropy(_dense(w["head"], x), labels))


def mobilenet(w: Any, context: Context, x: Array, labels: Array) -> Array:
    x = jo.relu6(_conv_and_norm(w, context, "stem", x, 2))
    for name, before, inside, after, stride in designs.mobilenet_blocks():
        y = jo.relu6(_conv_and_norm(w, context, f"{name}_expand", x)) if inside != before else x
        y = jo.relu6(_conv_and_norm(w, context, f"{name}_depthwise", y, stride))
        y = _conv_and_norm(w, context, f"{name}_project", y)
        x = x + y if (before, stride) == (after, 1) else y
    x = jo.relu6(_conv_and_norm(w, context, "last", x))
    return _classified(w, jo.mean(x, (1, 2)), labels)


def resnet(w: Any, context: Context, x: Array, labels: Array) -> Array:
    x = jo.max_pool(jo.relu(_conv_and_norm(w, context, "stem", x, 2)), 3, 2, padding=1)
    for name, _, _, stride in designs.resnet_blocks():
        y = jo.relu(_conv_and_norm(w, context, f"{name}_first", x, stride))
        y = _conv_and_norm(w, context, f"{name}_second", y)
        x = jo.relu(y + (_conv_and_norm(w, context, f"{name}_skip", x, 2) if stride > 1 else x))
    return _classified(w, jo.mean(x, (1, 2)), labels)


def gpt(w: Any, context: Context, tokens: Array, labels: Array) -> Array:
    x = context.dropout(jo.gather(w["tokens"]["embedding"], tokens) + w["places"]["embedding"])
    for i in range(designs.BLOCKS):
        qkv = _dense(w[f"b{i}_qkv"], jo.layer_norm(x, **w[f"b{i}_attention_norm"]))
        heads = jo.unstack(qkv.reshape(*tokens.shape, 3, designs.HEADS, -1), 2)
        y = jo.attention(*heads, is_causal=True).reshape(x.shape)
        x += context.dropout(_dense(w[f"b{i}_out"], y))
        y = _dense(w[f"b{i}_up"], jo.layer_norm(x, **w[f"b{i}_mlp_norm"]))
        x += context.dropout(_dense(w[f"b{i}_down"], jo.gelu(y, approximate=True)))
    return _classified(w, jo.layer_norm(x, **w["last_norm"]), labels)


def bilstm(w: Any, _: Context, x: Array, lengths: Array, labels: Array, letters: Array) -> Array:
    forward, _ = jo.lstm(x, **w["forward"], lengths=lengths)
    backward, _ = jo.lstm(x, **w["backward"], lengths=lengths, reverse=True)
    logits = _dense(w["head"], jo.concatenate([forward, backward], -1))
    return jo.mean(jo.ctc_loss(logits, labels, lengths, letters))


def lstm(w: Any, _: Context, x: Array, labels: Array) -> Array:
    return _classified(w, jo.lstm(x, **w["lstm"])[0], labels)


def arranged(weights: Any) -> Any:
    return weights


def loss(model: str, weights: Any, statistics: Any, key: Array, rate: Any, *batch: Array) -> Any:
    context = Context(dict(statistics), key, rate)
    return globals()[model](weights, context, *batch), context.statistics
