"""Saving a model with new weights. `tests/recording/reopening.py` asks ND4J and TensorFlow too."""

import os
from pathlib import Path

import jax
import numpy as np
import onnx
import pytest
from google.protobuf import text_format

import jaxops as jo
from jaxops.graphdef.schema import graph_def
from jaxops.onnx import writing
from tests.graph.test_control import KERAS
from tests.graph.writing import const
from tests.nd4j.test_recorded import ARRAYS
from tests.onnx.building import _session
from tests.onnx.test_structure import EXPORTS, parsed

LOOPS = KERAS["stacked_cells"]["functional"].tobytes()
FILES = {
    "model.fb": (Path(__file__).parents[2] / "notebooks/digits.fb").read_bytes(),
    "model.pb": LOOPS,
    "model.pbtxt": text_format.MessageToString(graph_def().FromString(LOOPS)).encode(),
    "model.onnx": EXPORTS["ResNet exported"]["model"].tobytes(),
}


def opened(path, **options):
    if path.suffix == ".fb":
        return jo.load_samediff(path)
    load = jo.load_onnx if path.suffix == ".onnx" else jo.load_graphdef
    return load(path, **dict(trainable=True) | options)


@pytest.fixture(params=FILES)
def path(request, tmp_path):
    (path := tmp_path / request.param).write_bytes(FILES[request.param])
    return path


def changed(params):
    return {name: np.asarray(x) * np.float32(0.9) + np.float32(0.01) for name, x in params.items()}


def test_new_weights_come_back_and_all_else_is_kept(path):
    graph, original = opened(path), path.read_bytes()
    path.unlink()  # the graph does not depend on it
    graph.save(path, params := changed(graph.params))
    again = opened(path)
    assert all(np.array_equal(again.params[name], x) for name, x in params.items())
    graph.save(path, graph.params)
    parse = {".onnx": onnx.ModelProto.FromString, ".pb": graph_def().FromString}.get(
        path.suffix, bytes
    )
    assert parse(path.read_bytes()) == parse(original)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda params, name: params | {"novel": params[name]}, "'novel' is not in graph.params"),
        (lambda params, name: {n: x for n, x in params.items() if n != name}, "params lacks"),
        (lambda params, name: params | {name: params[name][None]}, "but the model stores"),
        (lambda params, name: params | {name: np.float64(params[name])}, "is float64.* stores"),
    ],
    ids=["name", "missing", "shape", "dtype"],
)
def test_wrong_weights_are_refused(path, spoil, message):
    graph = opened(path)
    with pytest.raises(ValueError, match=f"{path.name}: .*{message}"):
        graph.save(path, spoil(graph.params, next(iter(graph.params))))
    assert path.read_bytes() == FILES[path.name]


def test_a_failed_save_leaves_the_file_whole(path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    graph = opened(path)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=f"No space left.*{path.name}"):
        graph.save(path, changed(graph.params))
    assert path.read_bytes() == FILES[path.name] and [*path.parent.iterdir()] == [path]


@pytest.mark.parametrize("is_large", [False, True], ids=["one file", "external data"])
def test_onnxruntime_gives_the_same_outputs(tmp_path, is_large, monkeypatch):
    runtime, record = pytest.importorskip("onnxruntime"), EXPORTS["MobileNet scripted"]
    record["model"].tofile(path := tmp_path / "model.onnx")
    graph, feeds = opened(path), {"x": record["x"]}
    if is_large:
        monkeypatch.setattr(writing, "_LARGEST_MESSAGE", 0)
    graph.save(path, params := changed(graph.params))
    onnx.checker.check_model(path)
    (theirs,) = runtime.InferenceSession(path).run(None, feeds)
    np.testing.assert_allclose(jax.jit(graph.function("y"))(params, feeds)["y"], theirs, 1e-4, 1e-5)
    assert not np.allclose(theirs, record["y"]) and len([*tmp_path.iterdir()]) == 1 + is_large


def test_an_onnx_constant_can_be_trained_and_saved(tmp_path):
    model = parsed(
        "a = Constant<value_floats=[1.0, 2.0, 3.0]>() b = Constant<value=float{4}>()"
        " c = Mul(x, a) y = Add(c, b)"
    )
    (path := tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    opened(path, trainable=["a", "b"]).save(path, dict(a=np.float32([5, 6, 7]), b=np.float32(1)))
    assert _session(onnx.load(path)).run(None, {"x": np.ones((1, 3), "f")})[0].tolist() == [
        [6, 7, 8]
    ]


def test_a_constant_that_one_value_fills(load, tmp_path):
    graph = load(const("w", 2, shape=[3]), const("wide", 1, shape=[10**6]), trainable="w")
    graph.save(path := tmp_path / "again.pb", dict(w=np.float32([2, 2, 5])))
    assert opened(path).params["w"].tolist() == [2, 2, 5] and path.stat().st_size < 200


@pytest.mark.parametrize("name", ["fortran", "transposed", "bfloat16", "scalar"])
def test_samediff_keeps_an_arrays_layout(name, tmp_path, monkeypatch, x64):
    monkeypatch.setattr(jo.nd4j.samediff, "_TRAINABLE", 1)  # these were recorded as constants
    ARRAYS[name]["model"].tofile(path := tmp_path / "model.fb")
    graph = opened(path)
    graph.save(path, {"x": -graph.params["x"]})
    assert np.array_equal(opened(path).params["x"], -graph.params["x"])
