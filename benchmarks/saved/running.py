"""The rows for running a loaded model. Its norms use their moving statistics."""

import functools
import importlib.util
import os
import tempfile
import time
from pathlib import Path
from typing import Any

import jax
import numpy as np

import jaxops as jo
from benchmarks.measuring import Contender, in_a_process, take_turns
from benchmarks.models import designs, in_jaxops
from benchmarks.rows import Mode, Rival, Row
from benchmarks.saved import exporting


def compiled(function: Any, *arguments: Any) -> Contender:
    arguments, start = jax.tree.map(jax.numpy.array, arguments), time.perf_counter()
    program = jax.jit(function).lower(*arguments).compile()
    seconds, memory = time.perf_counter() - start, program.memory_analysis()
    return Contender(lambda: program(*arguments), None, memory.temp_size_in_bytes, seconds)


def _loaded(path: Path, feeds: Any, mode: Mode) -> Contender:
    graph = (jo.load_onnx if path.suffix == ".onnx" else jo.load_graphdef)(path, trainable=True)
    f = graph.function(output := graph.outputs[-1])

    def loss(params: Any, feeds: Any) -> Any:
        return f(params, feeds)[output]

    return compiled(jax.value_and_grad(loss) if mode is Mode.LOADED else loss, graph.params, feeds)


def _written_in_jaxops(model: str, weights: Any, batch: Any, path: Path) -> Contender:
    def loss(own: Any, statistics: Any, batch: Any) -> Any:
        return in_jaxops.loss(model, own, statistics, jax.random.key(0), None, *batch)[0]

    return compiled(jax.value_and_grad(loss), weights, designs.trained_statistics(weights), batch)


def _in_its_owner(model: str, weights: Any, batch: Any, path: Path) -> Contender:
    if path.suffix == ".onnx":
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = os.cpu_count()
        session = onnxruntime.InferenceSession(path, options)
        feeds = {f"x{i}": x if x.dtype.kind == "f" else np.int64(x) for i, x in enumerate(batch)}
        return Contender(lambda: session.run(None, feeds)[0])
    import tensorflow as tf

    graph = tf.compat.v1.GraphDef.FromString(path.read_bytes())
    imported = tf.compat.v1.wrap_function(lambda: tf.import_graph_def(graph, name=""), [])
    run, given = imported.prune(["x0:0", "x1:0"], "Identity:0"), [*map(tf.constant, batch)]
    return Contender(lambda: run(*given).numpy())


def _summary(result: Any) -> list[float]:
    """The loss, and the size of the gradient, which a change of layout leaves alone."""
    loss, *gradients = jax.tree.leaves(result)
    return [float(loss), sum(float(np.square(np.float64(g)).sum()) for g in gradients) ** 0.5]


def measure(row: Row, rounds: int) -> list[Contender]:
    (weights, *batch), model, (suffix, export) = row.inputs(), row.inputs.__name__, row.ours()
    with tempfile.TemporaryDirectory() as folder:
        in_a_process(export, model, weights, batch, path := Path(folder, f"model{suffix}"))
        ours = _loaded(path, {f"x{i}": x for i, x in enumerate(batch)}, row.mode)
        theirs = row.rivals[0].function(model, weights, batch, path)
    message = f"{row.work}: the file and {row.rivals[0].label} disagree"
    np.testing.assert_allclose(_summary(ours.run()), _summary(theirs.run()), 5e-3, err_msg=message)
    take_turns([ours, theirs], rounds, settle=True)
    return [ours, theirs]


def _rows(work: str, inputs: Any, opset: int | None = None) -> list[Row]:
    if opset:
        export: Any = ".onnx", functools.partial(exporting.from_pytorch, opset=opset)
        work, owner, needs = f"{work}, ONNX opset {opset}", "onnxruntime", "torch"
    else:
        export = ".pb", exporting.from_keras
        work, owner, needs = f"{work}, frozen from Keras", "TensorFlow", "tensorflow"
    rivals = {
        Mode.LOADED: Rival("written in jaxops", _written_in_jaxops),
        Mode.INFERENCE: Rival(owner, _in_its_owner),
    }
    rows = [Row(work, mode, inputs, lambda: export, [rival]) for mode, rival in rivals.items()]
    return rows if importlib.util.find_spec(needs) else []


ROWS = [
    *_rows("MobileNetV2, 8 x 96 x 96", designs.mobilenet, 17),
    *_rows("ResNet-18, 8 x 96 x 96", designs.resnet, 17),
    *_rows("GPT, 4 x 512", designs.gpt, 20),
    *_rows("GPT, 4 x 512", designs.gpt, 14),
    *_rows("LSTM, 32 x 100", designs.lstm, 17),
    *_rows("MobileNetV2, 8 x 96 x 96", designs.mobilenet),
    *_rows("LSTM, 32 x 100", designs.lstm),
]
