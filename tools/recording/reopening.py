"""Save models with new weights, and check that ND4J and TensorFlow then give jaxops' outputs."""

import tempfile
from pathlib import Path

import jax
import jpype
import numpy as np
import tensorflow as tf
from google.protobuf import text_format

import jaxops as jo
from benchmarks.peers.jvm import java, to_nd4j, to_numpy
from tests.store import RECORDED, load

EXAMPLES = Path(__file__).parents[2] / "notebooks"


def in_tensorflow(path, feeds, output):
    graph = tf.compat.v1.GraphDef()
    is_text = path.suffix == ".pbtxt"
    text_format.Parse(path.read_text(), graph) if is_text else graph.ParseFromString(
        path.read_bytes()
    )
    imported = tf.compat.v1.wrap_function(lambda: tf.import_graph_def(graph, name=""), [])
    run = imported.prune([f"{name}:0" for name in feeds], f"{output}:0")
    return run(*map(tf.constant, feeds.values()))


def in_nd4j(path, feeds, output):
    model = java("autodiff.samediff.SameDiff").load(jpype.JClass("java.io.File")(str(path)), False)
    given = jpype.JClass("java.util.HashMap")({name: to_nd4j(x) for name, x in feeds.items()})
    return to_numpy(model.output(given, output)[output])


def check(label, graph, path, owner, feeds, output):
    params = {name: x * 0.9 + 0.01 for name, x in graph.params.items()}
    graph.save(path, params)
    f = jax.jit(graph.function(output))
    np.testing.assert_allclose(owner(path, feeds, output), f(params, feeds)[output], 1e-4, 1e-5)
    assert not np.allclose(f(params, feeds)[output], f(graph.params, feeds)[output])
    print(f"{label}: the same")


def main(folder):
    for name, record in load(RECORDED / f"tensorflow-{tf.__version__}/keras.npz").items():
        for form in {"lowered", "functional"} & record.keys():
            record[form].tofile(folder / "model.pb")
            graph = jo.load_graphdef(folder / "model.pb", trainable=True)
            for file in "new.pb", "new.pbtxt":
                label, feeds = f"{name}, {form}, {file}", {"x": record["x"]}
                check(label, graph, folder / file, in_tensorflow, feeds, "Identity")
    feeds = {"in": jo.read_nd4j_array(EXAMPLES / "digits.bin")}
    check(
        "digits", jo.load_samediff(EXAMPLES / "digits.fb"), folder / "new.fb", in_nd4j, feeds, "out"
    )
    record = load(RECORDED / "nd4j-1.0.0-M2.1/graphs.npz")["whileLoop counted"]
    record["model"].tofile(folder / "loop.fb")
    graph = jo.load_samediff(folder / "loop.fb")
    check("whileLoop", graph, folder / "new.fb", in_nd4j, {}, record["outputs"][0])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
