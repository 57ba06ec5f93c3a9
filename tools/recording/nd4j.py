"""Record ND4J's values, gradients, saved graphs and saved arrays. Arguments name the parts."""

import json
import sys
import tempfile
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import jax.numpy as jnp
import jpype
import numpy as np

from benchmarks.peers import jvm
from benchmarks.peers.jvm import java, nd4j, to_nd4j, to_numpy
from tests.case import normal
from tests.helpers import counting
from tests.store import RECORDED, save
from tools.recording import nd4j_calls, samediff_control, samediff_graphs, samediff_methods

EXAMPLE = Path(__file__).parents[2] / "notebooks/digits.fb"

# Legacy ops that neither run by name nor go into a graph.
LEGACY = {
    **{
        f"broadcast{how.lower()}": f"broadcast.Broadcast{how}Op"
        for how in ("Add", "Sub", "Mul", "Div", "RSub", "RDiv", "Copy")
    },
    **{
        f"broadcast_{how.lower()}": f"broadcast.Broadcast{how}"
        for how in ("Max", "Min", "AMax", "AMin")
    },
    **{
        f"broadcast_{how.lower()}": f"broadcast.bool.Broadcast{how}"
        for how in (
            "EqualTo",
            "NotEqual",
            "GreaterThan",
            "GreaterThanOrEqual",
            "LessThan",
            "LessThanOrEqual",
        )
    },
    **{
        f"{how.lower()}_pairwise": f"transforms.same.{how}"
        for how in ("Max", "Min", "AMax", "AMin")
    },
    "pow_pairwise": "transforms.pairwise.arithmetic.PowPairwise",
    "remainder": "transforms.pairwise.arithmetic.RemainderOp",
    "legacy_axpy": "transforms.pairwise.arithmetic.Axpy",
    "fmod": "transforms.pairwise.arithmetic.FModOp",
    "eps": "transforms.comparison.Eps",
}


def reason(error):
    while error.getCause():
        error = error.getCause()
    return " ".join(str(error.getMessage()).split())[-80:]


def saved_bytes(write):
    with tempfile.TemporaryDirectory() as folder:
        write(jpype.JClass("java.io.File")(f"{folder}/file"))
        return np.fromfile(f"{folder}/file", np.uint8)


def record_call(name, inputs, arguments):
    record = dict(name=name, inputs=list(inputs), arguments=json.dumps(arguments))
    try:
        if path := LEGACY.get(name):
            out = inputs[0] > 0 if "bool" in path or name == "eps" else inputs[0]
            op = java(f"linalg.api.ops.impl.{path}")(
                *map(to_nd4j, (*inputs, out)), *arguments[0], *arguments[1]
            )
            return record | dict(values=[to_numpy(nd4j().exec_(op))])
        op = jvm.custom_op(name, [*map(to_nd4j, inputs)], *arguments)
        return record | dict(values=[*map(to_numpy, nd4j().exec_(op))])
    except jpype.JException as error:
        return record | dict(error=reason(error))


def cotangent(y, seed):
    """The rule of invert_permutation takes only another permutation."""
    is_permutation = y.ndim == 1 and sorted(y) == list(range(y.size))
    return np.roll(y, 1) if is_permutation else normal(*y.shape, seed=seed)


def record_graph(build, *arrays):
    sd, nothing = java("autodiff.samediff.SameDiff").create(), jpype.JClass("java.util.HashMap")()
    smooth = [f"x{i}" for i, x in enumerate(arrays) if x.dtype.kind == "f"]
    inputs = [
        (sd.var if f"x{i}" in smooth else sd.constant)(f"x{i}", to_nd4j(x))
        for i, x in enumerate(arrays)
    ]
    record = {}
    try:
        built = build(sd, *inputs)
        outputs = [built] if hasattr(built, "name") else list(built)
        record["outputs"] = names = [str(y.name()) for y in outputs]
        record["values"] = [to_numpy(sd.output(nothing, *names)[name]) for name in names]
        record["model"] = saved_bytes(lambda file: sd.save(file, False))
        if smooth and (chosen := [y for y in record["values"] if y.dtype.kind == "f"]):
            record["cotangents"] = [cotangent(y, 9 + i) for i, y in enumerate(chosen)]
            pairs = zip(outputs, record["cotangents"], strict=False)
            losses = [sd.sum(y.mul(sd.constant(to_nd4j(g)))).name() for y, g in pairs]
            sd.setLossVariables(*losses)
            gradients = sd.calculateGradients(nothing, *smooth)
            record["gradients"] = [
                to_numpy(gradients[name]) for name in smooth if name in gradients
            ]
    except jpype.JException as error:
        record["error"] = reason(error)
    return record


def record_arrays():
    index, matrix = java("linalg.indexing.NDArrayIndex"), to_nd4j(counting((3, 4)))
    arrays = {
        name: to_nd4j((counting((2, 3)) * 23 % 5).astype(jnp.dtype(name))) for name in jvm.TYPES
    }
    arrays |= dict(
        fortran=to_nd4j(counting((2, 3, 4))).dup("f"),
        transposed=matrix.transpose(),
        strided=matrix.get(index.interval(1, 3), index.interval(*map(jpype.JLong, [0, 2, 4]))),
        column=matrix.getColumn(1),
        scalar=to_nd4j(np.float64(0.1)),
        large_integer=to_nd4j(np.int64([2**53 + 1, -1])),
        empty=to_nd4j(np.zeros((2, 0), np.float32)),
    )
    records = {}
    for name, x in arrays.items():
        sd = java("autodiff.samediff.SameDiff").create()
        sd.constant("x", x)
        records[name] = record = dict(
            dtype=to_numpy(x).dtype.name, text=json.dumps(to_numpy(x).tolist())
        )
        record["model"] = saved_bytes(lambda file, sd=sd: sd.save(file, False))
        try:
            record["file"] = saved_bytes(lambda file, x=x: nd4j().saveBinary(x, file))
        except jpype.JException as error:
            record["error"] = reason(error)
    return records


def train_on_digits():
    """Train a small convolutional network in ND4J, and save it as the shipped example."""
    from sklearn.datasets import load_digits

    pixels, classes = load_digits(return_X_y=True)
    pixels, labels = np.float32(pixels / 16), np.eye(10, dtype=np.float32)[classes]
    sd, config = java("autodiff.samediff.SameDiff").create(), samediff_graphs.config
    image = sd.placeHolder("in", samediff_graphs.FLOAT, jvm.longs([-1, 64]))
    label = sd.placeHolder("label", samediff_graphs.FLOAT, jvm.longs([-1, 10]))
    shapes = dict(kernel=(3, 3, 1, 8), kernel_bias=(8,), weights=(72, 10), bias=(10,))
    p = {name: sd.var(name, to_nd4j(normal(*shape) / 5)) for name, shape in shapes.items()}
    image = sd.reshape(image, jvm.longs([-1, 1, 8, 8]))
    x = sd.cnn().conv2d(image, p["kernel"], p["kernel_bias"], config("Conv2D", kH=3, kW=3))
    x = sd.cnn().maxPooling2d(sd.nn().relu(x, 0.0), config("Pooling2D", kH=2, kW=2, sH=2, sW=2))
    logits = sd.reshape(x, jvm.longs([-1, 72])).mmul(p["weights"]).add("logits", p["bias"])
    mean = samediff_graphs.enum("autodiff.loss.LossReduce", "MEAN_BY_NONZERO_WEIGHT_COUNT")
    out, one = sd.nn().softmax("out", logits), sd.constant("one", to_nd4j(np.float32(1)))
    sd.setLossVariables(sd.loss().logLoss("loss", label, out, one, mean, 1e-6))
    training = java("autodiff.samediff.TrainingConfig").builder()
    training.updater(java("linalg.learning.config.Adam")(0.02))
    sd.setTrainingConfig(training.dataSetFeatureMapping("in").dataSetLabelMapping("label").build())
    for start in np.arange(300) * 100 % 1500:
        batch = (to_nd4j(each[start : start + 100]) for each in (pixels, labels))
        sd.fit(java("linalg.dataset.DataSet")(*batch))
    saved_bytes(lambda file: sd.save(file, False)).tofile(EXAMPLE)
    held_out = pixels[1500:1532], labels[1500:1532]
    nd4j().saveBinary(
        to_nd4j(held_out[0]), jpype.JClass("java.io.File")(str(EXAMPLE.with_suffix(".bin")))
    )
    feeds = jpype.JClass("java.util.HashMap")(
        dict(zip(["in", "label"], map(to_nd4j, held_out), strict=True))
    )
    gradients = sd.calculateGradients(feeds, *shapes)
    return dict(
        label=held_out[1],
        out=to_numpy(sd.output(feeds, "out")["out"]),
        gradients=[to_numpy(gradients[name]) for name in sorted(shapes)],
    )


TABLES = dict(
    graphs=(
        record_graph,
        samediff_graphs.GRAPHS | samediff_methods.GRAPHS | samediff_control.GRAPHS,
    ),
    calls=(record_call, nd4j_calls.ALL),
)


def record_entry(part, name):
    record, table = TABLES[part]
    return record(*table[name])


def record_table(part):
    """Record in another process, since some ops crash ND4J, at once or a little later."""
    records, worker = {}, None
    for name in TABLES[part][1]:
        print(name, file=sys.stderr)
        while name not in records:
            is_fresh, worker = not worker, worker or ProcessPoolExecutor(1, get_context("spawn"))
            try:
                records[name] = worker.submit(record_entry, part, name).result()
            except BrokenProcessPool:
                worker = None
                if is_fresh:
                    records[name] = dict(error="ND4J crashed")
    return records


if __name__ == "__main__":
    parts = dict(arrays=record_arrays, digits=lambda: dict(digits=train_on_digits()))
    parts |= {part: partial(record_table, part) for part in TABLES}
    for part in sys.argv[1:] or parts:
        save(RECORDED / f"nd4j-{jvm.VERSION}/{part}.npz", parts[part]())
