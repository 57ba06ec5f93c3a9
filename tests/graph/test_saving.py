"""Saving a model with new weights. `tools/recording/reopening.py` asks ND4J and TensorFlow too."""

import os
import pickle
import shutil
import stat
from pathlib import Path

import jax
import numpy as np
import onnx
import pytest
from google.protobuf import text_format

import jaxops as jo
from jaxops.graphdef.schema import graph_def
from jaxops.onnx import writer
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


@pytest.mark.parametrize("bad", [np.nan, -np.inf])
def test_a_new_nan_or_infinity_is_refused(path, bad):
    graph = opened(path)
    name, x = next(iter(graph.params.items()))
    graph.params[name] = np.where(x == np.max(x), np.float32(bad), x)
    with pytest.raises(ValueError, match=f"{name}.* is {bad}, which it was not in the file"):
        graph.save(path, graph.params)
    assert path.read_bytes() == FILES[path.name]


def test_an_infinity_that_the_file_had_can_stay_where_it_was(load, tmp_path):
    graph, path = load(const("w", [-np.inf, np.nan, 1]), trainable="w"), tmp_path / "again.pb"
    graph.save(path, dict(w=np.float32([-np.inf, np.nan, 2])))
    for moved in [np.inf, 0, 0], [np.nan, 0, 0], [0, 0, -np.inf]:
        with pytest.raises(ValueError, match="not in the file"):
            graph.save(path, dict(w=np.float32(moved)))


def test_a_link_is_followed_and_permissions_are_kept(path, monkeypatch):
    graph, modes = opened(path), []
    path.chmod(0o640)
    if not os.geteuid():
        os.chown(path, 1234, 1234)
    before = path.stat()
    (link := path.with_stem("latest")).symlink_to(path.name)
    monkeypatch.setattr(os, "fsync", lambda draft: modes.append(os.stat(draft).st_mode))
    graph.save(link, changed(graph.params))
    assert link.is_symlink() and path.read_bytes() != FILES[path.name]
    after = path.stat()
    assert modes == [after.st_mode] == [before.st_mode]
    assert (after.st_uid, after.st_gid) == (before.st_uid, before.st_gid)


@pytest.mark.parametrize(
    ("protect", "message"),
    [
        (lambda path: path.chmod(0o444), "read-only"),
        (lambda path: path.with_stem("twin").hardlink_to(path), "has hard links"),
    ],
    ids=["read-only", "hard link"],
)
def test_a_file_that_must_not_be_replaced(path, protect, message):
    graph = opened(path)
    protect(path)
    with pytest.raises(PermissionError, match=f"{message}.*{path.name}"):
        graph.save(path, changed(graph.params))
    assert path.read_bytes() == FILES[path.name]


def test_a_pipe_is_written_into(load, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe.pb")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        load(const("w", [1, 2])).save(pipe, {})
        assert pipe.is_fifo() and graph_def().FromString(reader.read()).node[0].name == "w"


@pytest.fixture
def large(tmp_path, monkeypatch):
    """A model that needs a data file, and a function that saves it and gives that file."""
    monkeypatch.setattr(writer, "_LARGEST_MESSAGE", 0)
    (path := tmp_path / "model.onnx").write_bytes(FILES["model.onnx"])
    graph = opened(path)

    def save(factor, to=path):
        graph.save(to, {name: np.asarray(x) * factor for name, x in graph.params.items()})
        stored = onnx.load(to, load_external_data=False).graph.initializer
        return tmp_path / next(t.external_data[0].value for t in stored if t.external_data)

    return path, save


def test_the_data_is_as_private_as_the_model_and_replaces_the_earlier(large, monkeypatch):
    path, save = large
    path.chmod(0o600)
    for factor in 1, 2, 2, 3:
        data = save(factor)
        assert {*path.parent.iterdir()} == {path, data}
        assert stat.S_IMODE(data.stat().st_mode) == 0o600
    monkeypatch.undo()
    opened(path).save(path, opened(path).params)
    assert [*path.parent.iterdir()] == [path]


def test_data_stays_if_another_model_reads_it_or_we_did_not_write_it(large):
    path, save = large
    first = save(1)
    shutil.copy(path, backup := path.with_name("best.bak"))
    (second := save(2)).write_bytes(b"the user's own")
    third = save(3)
    assert {*path.parent.iterdir()} == {path, backup, first, second, third}
    with pytest.raises(ValueError, match="holds something else"):
        save(2)
    with pytest.raises(ValueError, match="holds the weights of"):
        opened(path).save(third, opened(path).params)


def test_data_lies_beside_the_file_that_a_link_leads_to(large):
    path, save = large
    (link := path.parent / "links/latest.onnx").parent.mkdir()
    link.symlink_to(path)
    assert save(2, to=link).exists() and opened(link).params.keys() == opened(path).params.keys()


def test_a_save_that_fails_halfway_leaves_no_data_behind(large, monkeypatch):
    def full_after_one(descriptor):
        if next(calls):
            raise OSError(28, "No space left on device")

    (path, save), calls = large, iter([0, 1])
    data = save(1)
    monkeypatch.setattr(os, "fsync", full_after_one)
    with pytest.raises(OSError, match="No space left"):
        save(2)
    assert {*path.parent.iterdir()} == {path, data} and opened(path).params


@pytest.mark.thorough
def test_a_function_with_loops_can_be_pickled(tmp_path):
    KERAS["stacked_cells"]["lowered"].tofile(path := tmp_path / "model.pb")
    graph, feeds = opened(path), {"x": KERAS["stacked_cells"]["x"]}
    f = graph.function(graph.outputs)
    first, second = (
        jax.make_jaxpr(g)(graph.params, feeds) for g in (f, pickle.loads(pickle.dumps(f)))
    )
    assert str(first) == str(second)


def test_a_function_of_any_format_can_be_pickled_and_leaves_params_behind(path):
    graph = opened(path)
    pickled = pickle.dumps(graph.function(graph.outputs))
    with pytest.raises(ValueError, match="params lacks"):
        pickle.loads(pickled)({}, {})
    assert np.asarray(max(graph.params.values(), key=np.size)).tobytes() not in pickled


def test_a_failed_save_leaves_the_file_whole(path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    graph = opened(path)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=f"No space left.*{path.name}"):
        graph.save(path, changed(graph.params))
    assert path.read_bytes() == FILES[path.name] and [*path.parent.iterdir()] == [path]


@pytest.mark.parametrize("is_large", [False, True], ids=["one file", "external data"])
@pytest.mark.thorough
def test_onnxruntime_gives_the_same_outputs(tmp_path, is_large, monkeypatch):
    runtime, record = pytest.importorskip("onnxruntime"), EXPORTS["MobileNet scripted"]
    record["model"].tofile(path := tmp_path / "model.onnx")
    graph, feeds = opened(path), {"x": record["x"]}
    if is_large:
        monkeypatch.setattr(writer, "_LARGEST_MESSAGE", 0)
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
