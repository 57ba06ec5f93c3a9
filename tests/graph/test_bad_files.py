import sys
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxops as jo
from tests.case import normal
from tests.graph.test_control import PROGRAMS, counting_to
from tests.graph.test_graphs import FLATTEN
from tests.graph.writing import as_binary, const, node, placeholder, samediff_chain
from tests.nd4j.test_recorded import GRAPHS
from tests.onnx.test_structure import EXPORTS, MODELS
from tests.sampling import thorough

EXAMPLES = Path(__file__).parents[2] / "notebooks"
FILES = {
    "model.fb": (jo.load_samediff, (EXAMPLES / "digits.fb").read_bytes()),
    "model.pb": (jo.load_graphdef, as_binary("".join(FLATTEN))),
    "model.pbtxt": (jo.load_graphdef, "".join(FLATTEN).encode()),
    "model.onnx": (jo.load_onnx, EXPORTS["MobileNet scripted"]["model"].tobytes()),
    "array.bin": (jo.read_nd4j_array, (EXAMPLES / "digits.bin").read_bytes()),
}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: b"", "the file is empty"),
        (lambda data: data[: len(data) // 2 + 3], "truncated|ends early"),
        (lambda data: b"PK\x03\x04" + data, "MultiLayerNetwork"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (lambda data: b"SDNB" + data, "SDNB"),
        (lambda data: b"\x08\x01\x12" + data, "SavedModel"),
    ],
)
def test_a_spoilt_file_is_named_with_what_was_expected(name, spoil, message, tmp_path):
    read, data = FILES[name]
    (tmp_path / name).write_bytes(spoil(data))
    with pytest.raises(ValueError, match=f"(?s){name}: .*({message}).*; expected an? "):
        read(tmp_path / name)


def test_a_saved_model_folder(tmp_path):
    (tmp_path / "saved_model.pb").touch()
    with pytest.raises(ValueError, match="a SavedModel; expected a frozen GraphDef"):
        jo.load_graphdef(tmp_path)


def calling(name):
    return [placeholder("x"), node("y", "PartitionedCall", "x", f=f'func {{ name: "{name}" }}')]


def library(**callees):
    def function(name, callee):
        signature = f'name: "{name}" input_arg {{ name: "x" }} output_arg {{ name: "z" }}'
        body = calling(callee)[1].replace("node", "node_def", 1)
        body += 'ret { key: "z" value: "y:output:0" }'
        return f"function {{ signature {{ {signature} }} {body} }}"

    return f"library {{ {' '.join(map(function, callees, callees.values()))} }}"


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ([node("a", "Neg", "b"), node("b", "Neg", "a")], "a cycle runs through .*'a' -> 'b'"),
        ([node("a", "Neg", "gone")], "node 'a' reads 'gone', which does not exist"),
        ([placeholder("a"), placeholder("a")], "two nodes are called 'a'"),
        ([const("a", [1, 2], shape=[1])], r"node 'a' \(Const\): 2 values do not fit"),
        ([const("a", 1, shape=[2**20, 2**20])], "node 'a' .* declares 4398046511104 bytes"),
        ([placeholder("x"), node("a", "Exit", "x")], "node 'a' .* leaves a loop that it is not in"),
        ([node("a", "Merge", "b", "b"), node("b", "NextIteration", "a")], "'a' .* no enter opens"),
        (
            [n.replace('"loop"', '"other"') if '"y_in"' in n else n for n in counting_to(3)],
            "node 'y.*frame",
        ),
        (
            [*calling("f0"), library(f0="f1", f1="f0")],
            "node 'f1/y' .* function 'f0', which it lies in",
        ),
        (
            [*calling("f0"), library(**{f"f{i}": f"f{i + 1}" for i in range(99)})],
            "node 'f15/y' .* 16 levels",
        ),
        (calling("gone"), "node 'y' .* function 'gone', which does not exist"),
        ([const("a", 1).replace("float_val", "flaot_val")], "flaot_val"),
    ],
)
def test_a_graphdef_that_makes_no_sense(load, nodes, message):
    with pytest.raises(ValueError, match=f"model.pbtxt: .*{message}"):
        load(*nodes)


@pytest.mark.parametrize(("read", "message"), [(1, "a cycle"), (7, "'v1' refers to .* not exist")])
def test_a_samediff_graph_that_makes_no_sense(read, message, tmp_path):
    (tmp_path / "model.fb").write_bytes(samediff_chain([("neg", read)]))
    with pytest.raises(ValueError, match=f"model.fb: .*{message}"):
        jo.load_samediff(tmp_path / "model.fb")


@pytest.mark.parametrize("name", FILES)
def test_the_limit_is_adjustable(name, tmp_path):
    read, data = FILES[name]
    (tmp_path / name).write_bytes(data)
    with pytest.raises(ValueError, match="limit of 16; raise max_bytes"):
        read(tmp_path / name, max_bytes=16)


def test_a_computed_tensor_is_limited_too(load):
    nodes = (
        const("shape", [2**15, 2**15], "INT32"),
        const("one", 1),
        node("y", "Fill", "shape", "one"),
    )
    with pytest.raises(ValueError, match=r"node 'y' .* float32\[32768, 32768\], is past the limit"):
        load(*nodes).function("y")({}, {})


STRUCTURED = {
    "frames.pb": (jo.load_graphdef, as_binary("".join(counting_to(3)))),
    "lists.pb": (jo.load_graphdef, PROGRAMS["branch_in_a_loop"]["lowered"].tobytes()),
    "functions.pb": (jo.load_graphdef, PROGRAMS["branch_in_a_loop"]["functional"].tobytes()),
    "loop.fb": (jo.load_samediff, GRAPHS["whileLoop counted"]["model"].tobytes()),
    "list.fb": (jo.load_samediff, GRAPHS["tensorArray scatter"]["model"].tobytes()),
    **{f"{name}.onnx": (jo.load_onnx, model.SerializeToString()) for name, model in MODELS.items()},
}
SHAPES = {"model.fb": (1, 64), "model.onnx": (1, 3, 12, 12), "frames.pb": ()}


@pytest.mark.parametrize(
    "name",
    [thorough(name, unless=name in FILES and "onnx" not in name) for name in FILES | STRUCTURED],
)
@pytest.mark.thorough
def test_mutated_files_load_or_give_a_clear_error(name, tmp_path):
    (read, data), random, refused = (FILES | STRUCTURED)[name], np.random.default_rng(0), 0
    for _ in range(150):
        mutated = np.frombuffer(data, np.uint8).copy()
        places = random.integers(0, 120 if name == "array.bin" else len(data), 2)
        mutated[places] = random.choice([0, 1, 57, 127, 128, 255], 2)
        mutated.tofile(tmp_path / name)
        try:
            graph = read(tmp_path / name, max_bytes=2**20)
            if isinstance(graph, jo.Graph):
                x = np.float32(normal(*SHAPES.get(name, (1, 2, 2) if name in FILES else (4, 3))))
                feeds = dict.fromkeys(graph.inputs.keys() & {"in", "x"}, x)
                jax.eval_shape(graph.function(graph.outputs), graph.params, feeds)
        except (TypeError, ValueError, jo.UnsupportedOpError) as error:
            assert name in str(error)
            refused += 1
    assert refused > 10


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [
        ("model.onnx", "onnx", "onnx"),
        ("model.fb", "flatbuffers", "samediff"),
        ("model.pb", "google.protobuf.message", "graphdef"),
    ],
)
def test_a_missing_extra_is_named(name, module, extra, tmp_path, monkeypatch):
    read, data = FILES[name]
    (tmp_path / name).write_bytes(data)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=rf"\[{extra}\]"):
        read(tmp_path / name)


def test_a_huge_list_is_refused(load):
    nodes = const("n", 2**30, "INT32"), node("y", "TensorArrayV3", "n", dtype="type: DT_FLOAT")
    with pytest.raises(ValueError, match=r"node 'y' .* cannot have 1073741824 items"):
        load(*nodes).function("y")({}, {})
