"""The benchmark's models as their owners export them, with the loss as the one output."""

import os
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.models import designs


def from_pytorch(model: str, weights: Any, batch: list[np.ndarray], path: Path, opset: int) -> None:
    import torch

    from benchmarks.models import in_torch
    from benchmarks.peers.with_torch import tensor

    class Model(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            layers = {
                f"_{name}": torch.nn.ParameterDict({k: tensor(x) for k, x in parts.items()})
                for name, parts in in_torch.arranged(weights).items()
            }
            self.layers = torch.nn.ModuleDict(layers)
            self.seen = {
                name: {part: tensor(x) for part, x in parts.items()}
                for name, parts in designs.trained_statistics(weights).items()
            }

        def forward(self, *batch: Any) -> Any:
            own = {name[1:]: parts for name, parts in self.layers.items()}
            return getattr(in_torch, model)(own, self.seen, None, *batch)

    names = dict(input_names=[f"x{i}" for i in range(len(batch))], output_names=["loss"])
    given = tuple(tensor(x) if x.dtype.kind == "f" else tensor(x).long() for x in batch)
    options = dict(dynamo=False, opset_version=opset, do_constant_folding=False)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(Model().eval(), given, path, **names, **options)


def from_keras(model: str, weights: Any, batch: list[np.ndarray], path: Path) -> None:
    os.environ["KERAS_BACKEND"] = "tensorflow"  # so this needs a process of its own
    import keras
    import tensorflow as tf
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    def applied(layer: Any, x: Any, *arrays: np.ndarray) -> Any:
        y = layer(x)
        layer.set_weights(arrays)
        return y

    def conv_and_norm(name: str, x: Any, stride: int = 1) -> Any:
        kernel, norm = weights[name]["kernel"], weights[f"{name}_norm"]
        x = keras.layers.ZeroPadding2D(len(kernel) // 2)(x) if len(kernel) > 1 else x
        if "depthwise" in name:
            layer = keras.layers.DepthwiseConv2D(len(kernel), stride, use_bias=False)
            kernel = kernel.swapaxes(2, 3)
        else:
            layer = keras.layers.Conv2D(kernel.shape[3], len(kernel), stride, use_bias=False)
        normalization = keras.layers.BatchNormalization(epsilon=1e-5)
        seen = designs.trained_statistics(weights)[f"{name}_norm"]
        own = norm["scale"], norm["bias"], seen["mean"], seen["var"]
        return applied(normalization, applied(layer, x, kernel), *own)

    def mobilenet(x: Any) -> Any:
        x = keras.ops.relu6(conv_and_norm("stem", x, 2))
        for name, before, inside, after, stride in designs.mobilenet_blocks():
            y = keras.ops.relu6(conv_and_norm(f"{name}_expand", x)) if inside != before else x
            y = keras.ops.relu6(conv_and_norm(f"{name}_depthwise", y, stride))
            y = conv_and_norm(f"{name}_project", y)
            x = x + y if (before, stride) == (after, 1) else y
        return keras.ops.mean(keras.ops.relu6(conv_and_norm("last", x)), (1, 2))

    def lstm(x: Any) -> Any:
        own = [weights["lstm"][part] for part in ("kernel", "recurrent_kernel", "bias")]
        return applied(keras.layers.LSTM(designs.HIDDEN, return_sequences=True), x, *own)

    given, head = keras.Input(batch[0].shape[1:]), weights["head"]
    features = dict(mobilenet=mobilenet, lstm=lstm)[model](given)
    dense = keras.layers.Dense(len(head["bias"]))
    network = keras.Model(given, applied(dense, features, head["kernel"], head["bias"]))

    def loss(x: Any, labels: Any) -> Any:
        return tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, network(x)))

    specs = [tf.TensorSpec(x.shape, x.dtype, f"x{i}") for i, x in enumerate(batch)]
    frozen = convert_variables_to_constants_v2(tf.function(loss).get_concrete_function(*specs))
    path.write_bytes(frozen.graph.as_graph_def().SerializeToString())
