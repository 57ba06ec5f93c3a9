"""The sizes of the models, their first weights, and a batch for each.

Weights are `{layer: {part: array}}`, with kernels as `[*window, in, out]`.
"""

import dataclasses
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks.rows import integers, normal

CLASSES, MOMENTUM = 100, 0.9
VOCABULARY, WIDTH, HEADS, BLOCKS, DROPOUT = 256, 256, 4, 4, 0.1
FEATURES, HIDDEN, LETTERS = 128, 256, 30

# Each stage of MobileNetV2: expansion, channels, blocks and the first block's stride.
_STAGES = [(1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1)]
_STAGES += [(6, 160, 3, 2), (6, 320, 1, 1)]


def mobilenet_blocks() -> Iterator[tuple[str, int, int, int, int]]:
    """Yield a name, the channels in, inside and out, and the stride."""
    before = 32
    for stage, (expansion, channels, blocks, stride) in enumerate(_STAGES):
        for i in range(blocks):
            yield f"b{stage}{i}", before, before * expansion, channels, 1 if i else stride
            before = channels


def resnet_blocks() -> Iterator[tuple[str, int, int, int]]:
    """Yield a name, the channels in and out, and the stride."""
    before = 64
    for i, channels in enumerate(np.repeat([64, 128, 256, 512], 2).tolist()):
        yield f"b{i}", before, channels, channels // before
        before = channels


@dataclasses.dataclass
class Weights:
    layers: dict[str, Any] = dataclasses.field(default_factory=dict)

    def drawn(self, *shape: int) -> np.ndarray:
        return normal(*shape, seed=len(self.layers)) / np.float32(math.prod(shape[:-1]) ** 0.5)

    def norm(self, name: str, n: int) -> None:
        self.layers[name] = dict(scale=1 + self.drawn(n) / 10, bias=self.drawn(n)[::-1] / 10)

    def dense(self, name: str, inputs: int, outputs: int) -> None:
        self.layers[name] = dict(kernel=self.drawn(inputs, outputs), bias=self.drawn(outputs) / 10)

    def conv_and_norm(self, name: str, window: int, inputs: int, outputs: int) -> None:
        self.layers[name] = dict(kernel=self.drawn(window, window, inputs, outputs))
        self.norm(f"{name}_norm", outputs)


def statistics(weights: Any) -> dict[str, Any]:
    """Return the running statistics of the norms that follow a convolution."""
    return {
        name: dict(mean=np.zeros_like(layer["scale"]), var=np.ones_like(layer["scale"]))
        for name, layer in weights.items()
        if "scale" in layer and name.removesuffix("_norm") in weights
    }


def trained_statistics(weights: Any) -> dict[str, Any]:
    """The same, as a saved model has them. XLA would fold zeros and ones away."""

    def ramp(x: np.ndarray) -> np.ndarray:
        return x + np.linspace(0, 0.1, len(x), dtype=x.dtype)

    return {
        name: {part: ramp(x) for part, x in parts.items()}
        for name, parts in statistics(weights).items()
    }


def _images(batch: int) -> list[np.ndarray]:
    return [normal(batch, 96, 96, 3), integers(CLASSES, batch)]


def mobilenet(batch: int = 8) -> list[Any]:
    weights = Weights()
    weights.conv_and_norm("stem", 3, 3, 32)
    for name, before, inside, after, _ in mobilenet_blocks():
        if inside != before:
            weights.conv_and_norm(f"{name}_expand", 1, before, inside)
        weights.conv_and_norm(f"{name}_depthwise", 3, 1, inside)
        weights.conv_and_norm(f"{name}_project", 1, inside, after)
    weights.conv_and_norm("last", 1, 320, 1280)
    weights.dense("head", 1280, CLASSES)
    return [weights.layers, *_images(batch)]


def resnet(batch: int = 8) -> list[Any]:
    weights = Weights()
    weights.conv_and_norm("stem", 7, 3, 64)
    for name, before, after, stride in resnet_blocks():
        weights.conv_and_norm(f"{name}_first", 3, before, after)
        weights.conv_and_norm(f"{name}_second", 3, after, after)
        if stride > 1:
            weights.conv_and_norm(f"{name}_skip", 1, before, after)
    weights.dense("head", 512, CLASSES)
    return [weights.layers, *_images(batch)]


def gpt(batch: int = 4, length: int = 512) -> list[Any]:
    weights = Weights()
    for name, rows in dict(tokens=VOCABULARY, places=length).items():
        weights.layers[name] = dict(embedding=weights.drawn(rows, WIDTH))
    for i in range(BLOCKS):
        weights.norm(f"b{i}_attention_norm", WIDTH)
        weights.dense(f"b{i}_qkv", WIDTH, 3 * WIDTH)
        weights.dense(f"b{i}_out", WIDTH, WIDTH)
        weights.norm(f"b{i}_mlp_norm", WIDTH)
        weights.dense(f"b{i}_up", WIDTH, 4 * WIDTH)
        weights.dense(f"b{i}_down", 4 * WIDTH, WIDTH)
    weights.norm("last_norm", WIDTH)
    weights.dense("head", WIDTH, VOCABULARY)
    text = integers(VOCABULARY, batch, length + 1)
    return [weights.layers, text[:, :-1], text[:, 1:]]


def mlp(batch: int = 256, width: int = 1024) -> list[Any]:
    weights = Weights()
    for i in range(3):
        weights.dense(f"layer{i}", width, width)
    weights.dense("head", width, CLASSES)
    return [weights.layers, normal(batch, width), integers(CLASSES, batch)]


def bilstm(batch: int = 32, frames: int = 100) -> list[Any]:
    weights = Weights()
    for name in "forward", "backward":
        weights.dense(name, FEATURES, 4 * HIDDEN)
        weights.layers[name]["recurrent_kernel"] = weights.drawn(HIDDEN, 4 * HIDDEN)
    weights.dense("head", 2 * HIDDEN, LETTERS)
    lengths, letters = frames - integers(frames // 4, batch), frames // 5
    labels = 1 + integers(LETTERS - 1, batch, letters), letters - integers(letters // 2, batch)
    return [weights.layers, normal(batch, frames, FEATURES), lengths, *labels]


def lstm(batch: int = 32, frames: int = 100) -> list[Any]:
    weights = Weights()
    weights.dense("lstm", FEATURES, 4 * HIDDEN)
    weights.layers["lstm"]["recurrent_kernel"] = weights.drawn(HIDDEN, 4 * HIDDEN)
    weights.dense("head", HIDDEN, LETTERS)
    return [weights.layers, normal(batch, frames, FEATURES), integers(LETTERS, batch, frames)]
