"""The rows for loading a file, beside one a tenth of its size. Each load has a process."""

import functools
import importlib.util
import tempfile
import time
from pathlib import Path
from typing import Any

import jax

import jaxops as jo
from benchmarks.measuring import Contender, in_a_process
from benchmarks.rows import Mode, Rival, Row, normal


def _onnx(path: Path, layers: int, width: int) -> None:
    from onnx import helper, numpy_helper, save

    nodes = [helper.make_node("MatMul", [f"x{i}", f"w{i}"], [f"x{i + 1}"]) for i in range(layers)]
    weights = [numpy_helper.from_array(normal(width, width), f"w{i}") for i in range(layers)]
    ends = ([helper.make_tensor_value_info(f"x{i}", 1, None)] for i in (0, layers))
    save(helper.make_model(helper.make_graph(nodes, "chain", *ends, weights)), path)


def _graphdef(path: Path, layers: int, width: int) -> None:
    import tensorflow as tf

    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, [None, width])
        for _ in range(layers):
            x = x @ normal(width, width)
    path.write_bytes(graph.as_graph_def().SerializeToString())


def _samediff(path: Path, layers: int, width: int) -> None:
    import jpype

    from benchmarks.peers.jvm import java, to_nd4j

    sd = java("autodiff.samediff.SameDiff").create()
    x = sd.constant("x", to_nd4j(normal(1, width)))
    for i in range(layers):
        x = x.mmul(f"x{i}", sd.var(f"w{i}", to_nd4j(normal(width, width))))
    sd.save(jpype.JClass("java.io.File")(str(path)), False)


def _load(path: Path) -> tuple[float, int]:
    """Return the seconds, and the bytes by which the process's peak grew. It needs Linux."""

    def load(path: Path) -> Any:
        if path.suffix == ".fb":
            return jo.load_samediff(path)
        return (jo.load_onnx if path.suffix == ".onnx" else jo.load_graphdef)(path, trainable=True)

    def peak() -> int:
        status = Path("/proc/self/status").read_text()
        return 1024 * int(status.partition("VmHWM:")[2].split()[0])

    load(path.with_stem("tiny"))  # so that the imports are not counted
    before, start = peak(), time.perf_counter()
    jax.block_until_ready(load(path).params)
    return time.perf_counter() - start, peak() - before


def measure(row: Row, rounds: int) -> list[Contender]:
    """The residuals are the file's size, and the temporaries what loading it takes."""
    (write, suffix, layers, width), contenders = row.inputs(), []
    with tempfile.TemporaryDirectory() as folder:
        in_a_process(write, Path(folder, f"tiny{suffix}"), 1, 2)
        for n in layers, layers // 10:
            in_a_process(write, path := Path(folder, f"model{suffix}"), n, width)
            seconds, peaks = zip(
                *(in_a_process(_load, path) for _ in range(min(rounds, 3))), strict=True
            )
            contenders.append(Contender(print, path.stat().st_size, max(peaks), times=[*seconds]))
    return contenders


ROWS = [
    Row(
        f"{name}, {work}",
        Mode.LOADING,
        functools.partial(tuple, (write, suffix, *sizes)),
        _load,
        [Rival("a tenth of it", _load)],
    )
    for name, write, suffix, needs in [
        ("ONNX", _onnx, ".onnx", "onnx"),
        ("TensorFlow", _graphdef, ".pb", "tensorflow"),
        ("SameDiff", _samediff, ".fb", "jpype"),
    ]
    for work, sizes in {
        "100 weights of 4 MB": (100, 1024),
        "10,000 small layers": (10_000, 2),
    }.items()
    if importlib.util.find_spec(needs)
]
