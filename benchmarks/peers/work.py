"""The rows that are run beside ND4J, TensorFlow and PyTorch, where those are installed.

A peer's module has `prepare(work, inputs, cotangent)`. It returns `None` if the library cannot do
the work, or else a function to time and one that turns its result into NumPy arrays.
"""

import dataclasses
import importlib
import importlib.util
import os
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np

import jaxops as jo
from benchmarks import core_ops, layers
from benchmarks.families import of_every_family
from benchmarks.rows import Mode, Rival, Row, integers, normal

_MODULES = {
    "ND4J": ("jpype", "with_nd4j"),
    "TensorFlow": ("tensorflow", "with_tensorflow"),
    "PyTorch": ("torch", "with_torch"),
}
PEERS = [name for name, (library, _) in _MODULES.items() if importlib.util.find_spec(library)]
LENET = Path(os.environ.get("JAXOPS_CONFORMANCE_DATA", ""), "samediff/LenetMnistSD/model.fb")


def versions() -> str:
    def version(peer: str) -> str:
        if peer == "ND4J":
            return importlib.import_module("benchmarks.peers.jvm").VERSION
        return importlib.import_module(_MODULES[peer][0]).__version__

    return ", ".join(f"{peer} {version(peer)}" for peer in PEERS)


def _prepare(peer: str, work: str, *arrays: Any) -> Any:
    return importlib.import_module(f"benchmarks.peers.{_MODULES[peer][1]}").prepare(work, *arrays)


def rival(peer: str, work: str, same_result: bool = True) -> Rival:
    return Rival(peer, partial(_prepare, peer, work), Mode.PEER, same_result)


def _beside_peers(work: str, row: Row) -> Row:
    same = row.rivals[0].same_result if row.rivals else True
    return dataclasses.replace(row, rivals=[rival(peer, work, same) for peer in PEERS])


def _find(start: str) -> Row:
    rows = *core_ops.ROWS, *layers.ROWS, *of_every_family("TUNED")
    return next(row for row in rows if row.work.replace("`", "").startswith(start))


def _lenet_inputs() -> list[Any]:
    labels = np.eye(10, dtype=np.float32)[integers(10, 64)]
    # With some seeds, two values of some pool differ by one rounding, and either may win.
    images = abs(normal(64, 784, seed=2)) / 4
    return [jax.device_get(jo.load_samediff(LENET).params), {"in": images, "label": labels}]


def _predict(params: Any, feeds: Any) -> Any:
    return jo.load_samediff(LENET).function("out")(params, feeds)["out"]


def _gradients(params: Any, feeds: Any) -> Any:
    f = jo.load_samediff(LENET).function("loss")
    return jax.grad(lambda params: f(params, feeds)["loss"])(params)


_WORK = dict(
    invert="invert_permutation, 1,000,000",
    invert_batch="invert_permutation, 1,000 x",
    reverse="reverse, 64",
    rollaxis="rollaxis, 64",
    linspace="linspace, 1,000,000",
    size_at="size_at",
    max_pool_2="max_pool 2x2",
    max_pool_3="max_pool 3x3",
    avg_pool="avg_pool",
    depthwise="depthwise_conv",
    prod="prod",
    cumsum="cumsum",
    top_k="top_k",
    reverse_sequence="reverse_sequence",
    permute="apply_permutation",
    pad="reflect pad",
    repeat="repeat",
    depthwise_1="conv 3x3, depthwise, 8",
    depthwise_2="conv 3x3, depthwise, stride",
    pointwise="conv 1x1",
    small_512="conv 3x3, to 512",
    small_256="conv 3x3, to 256",
    groups="conv 3x3, 8 groups",
    **{name: name for name in ("batch_norm", "layer_norm", "rms_norm", "group_norm")},
    **{name: name for name in ("attention", "lstm", "gru", "dropout", "argsort")},
)
ROWS = [_beside_peers(work, _find(start)) for work, start in _WORK.items() if PEERS]
if "ND4J" in PEERS and LENET.exists():
    ROWS += [
        _beside_peers(
            work, Row(f"LeNet file, {work}, batch 64", Mode.FORWARD, _lenet_inputs, ours, [])
        )
        for work, ours in dict(inference=_predict, gradients=_gradients).items()
    ]
