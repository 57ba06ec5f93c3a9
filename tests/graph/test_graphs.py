from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxops as jo
from tests.case import floats, ints, normal
from tests.graph.writing import as_binary, const, node, placeholder, samediff_chain
from tests.helpers import assert_same, raises_when_run

W = floats([[1, 2], [3, 4], [5, 6], [7, 8]])
INT64 = "type: DT_INT64"

# It flattens each example, to a shape that it works out itself, and multiplies by W.
FLATTEN = [
    placeholder("x", -1, 2, 2),
    node("shape", "Shape", "x"),
    node("sizes", "Unpack", "shape", num="i: 3"),
    node("rest", "Mul", "sizes:1", "sizes:2"),
    node("target", "Pack", "sizes", "rest", N="i: 2"),
    node("flat", "Reshape", "x:0", "target"),
    const("w", W),
    node("y", "MatMul", "flat", "w", T="type: DT_FLOAT"),
]


def test_an_unknown_feed_is_told_the_inputs(load):
    f = load(*FLATTEN).function("y")
    with pytest.raises(ValueError, match="inputs are x"):
        f({}, {"image": np.ones((1, 2, 2))})


def test_contents_in_place_of_a_path_are_not_printed(load):
    graph = load(*FLATTEN)
    for call in jo.load_onnx, jo.load_graphdef, jo.load_samediff, lambda x: graph.save(x, {}):
        with pytest.raises(TypeError, match=r"^path must be the name of a file, got bytes$"):
            call(b"contents")


def test_shapes_stay_static_for_any_batch_size(load):
    f = load(*FLATTEN).function(["y:0", "flat"])
    for batch in 0, 1, 3:
        x = normal(batch, 2, 2)
        results = jax.jit(f)({}, {"x:0": x})
        assert_same(results["flat"], x.reshape(batch, 4))
        np.testing.assert_allclose(results["y:0"], x.reshape(batch, 4) @ W, 1e-5)
    assert jax.vmap(f, (None, 0))({}, {"x": normal(5, 3, 2, 2)})["y:0"].shape == (5, 3, 2)


def test_text_and_binary_files_agree(tmp_path):
    text = "".join(FLATTEN) + 'library { function { signature { name: "f" } } }\n'
    (tmp_path / "windows.PBTXT").write_text(text, "utf-8-sig", newline="\r\n")
    (tmp_path / "model.pb").write_bytes(as_binary("".join(FLATTEN)))
    for path in tmp_path.iterdir():
        y = jo.load_graphdef(path).function("y")({}, {"x": [[[1, 0], [0, 1]]]})["y"]
        assert_same(y, floats([[8, 10]]))


def test_a_graph_describes_itself(load):
    graph = load(*FLATTEN, trainable=True)
    assert graph.inputs == {"x": ((None, 2, 2), np.float32)}
    assert (graph.outputs, graph.losses, graph.unsupported) == (["y"], [], [])
    assert "6 ops, 8 parameters, inputs [x: float32[?, 2, 2]], outputs [y]" in repr(graph)


@pytest.mark.parametrize("trainable", [True, "w", ["w"], lambda name: name == "w"])
def test_a_constant_can_be_trained_or_fed(load, trainable):
    x, graph = np.ones((3, 2, 2)), load(*FLATTEN, trainable=trainable)
    f, frozen = graph.function(["y"]), load(*FLATTEN).function(["y"])
    assert_same(jax.grad(lambda p: f(p, {"x": x})["y"].sum())(graph.params)["w"], 0 * W + 3)
    assert_same(jax.grad(lambda w: frozen({}, {"x": x, "w": w})["y"].sum())(W), 0 * W + 3)
    with pytest.raises(ValueError, match="params lacks 'w'"):
        f({}, {"x": x})


def test_only_what_is_needed_runs(load):
    graph = load(*FLATTEN, node("a", "Dawsn", "y"), node("b", "Neg", "a"))
    assert graph.function(["y"])({}, {"flat": np.ones((1, 4))})["y"].tolist() == [[16, 20]]
    assert graph.function(["b"], feeds=["a"])({}, {"a": 2.0})["b"] == -2


def test_all_that_is_unsupported_is_listed_at_once(load):
    graph = load(
        placeholder("x", 1),
        node("a", "Dawsn", "x"),
        node("b", "StatelessRandomBinomial", "a"),
        node("c", "BiasAdd", "b", "x", data_format='s: "NCHW_VECT_C"'),
        node("d", "Neg", "c", novel="i: 1"),
        node("e", "Identity", "d", T="type: DT_STRING"),
        node("merge", "Merge", "e", "x"),
    )
    with pytest.raises(jo.UnsupportedOpError) as refusal:
        graph.function(["merge"])
    assert str(refusal.value).split("\n  ")[1:] == [
        "BiasAdd with data_format='NCHW_VECT_C', in node 'c'",
        "Neg with the attribute novel, in node 'd'",
        "a merge whose inputs are not the sides of one switch, in node 'merge'",
        "the dtype string, in node 'e'",
        "the op Dawsn, in node 'a'",
        "the op StatelessRandomBinomial, in node 'b'",
    ]


def test_a_user_can_add_a_translation_after_loading(load, tmp_path):
    graph = load(
        const("x", 2), node("y", "Scale", "x", by="i: 3"), node("z", "Scale", "x", by="i: 4")
    )
    (tmp_path / "model.fb").write_bytes(samediff_chain([("triple", 0)]))
    other = jo.load_samediff(tmp_path / "model.fb")

    @jo.graphdef.translates("Scale")
    def scale(x, *, by: Literal[3]):
        return x * by

    jo.nd4j.translates("triple")(lambda call: 3 * call.inputs[0])
    assert graph.function("y")({}, {})["y"] == other.function("v1")({}, {"v0": 2})["v1"] == 6
    assert graph.unsupported == ["Scale with by=4, in node 'z'"]
    with pytest.raises(ValueError, match="Scale has a translation already"):
        jo.graphdef.translates("Scale")(lambda x: x)


@pytest.mark.parametrize(
    ("feeds", "message"),
    [
        ({}, r"feeds lacks 'x' \(float32\[\?, 2, 2\]\)"),
        ({"X": 0}, "no tensor is called 'X'; did you mean 'x'"),
        ({"x": normal(2, 2)}, r"'x' is float32\[2, 2\], but the graph takes"),
        ({"x": normal(1, 2, 2), "x:0": 0}, "names 'x:0' twice"),
        ({"x": "text"}, "must be an array of numbers"),
        ({"flat": normal(1, 3)}, r"node 'y' \(MatMul\): matmul: cannot multiply"),
    ],
)
def test_bad_feeds_name_the_file_and_the_place(load, feeds, message):
    with pytest.raises((TypeError, ValueError), match=f"model.pbtxt: .*{message}"):
        load(*FLATTEN).function(["y"])({}, feeds)


def test_a_traced_shape_is_refused_by_node(load):
    f = load(*FLATTEN).function(["flat"])
    feeds = {"x": normal(1, 2, 2), "target": ints([4])}
    assert f({}, feeds)["flat"].shape == (4,)
    with pytest.raises(jo.UnsupportedOpError, match=r"node 'flat' \(Reshape\) needs a shape"):
        jax.jit(f)({}, feeds)


def test_an_assertion_raises_or_marks_the_outputs(load):
    f = load(
        placeholder("x"),
        const("zero", 0),
        node("text", "Const", value="tensor { dtype: DT_STRING }"),
        node("positive", "Greater", "x", "zero"),
        node("check", "Assert", "positive", "text", T="list { type: DT_STRING }"),
        node("y", "Neg", "x", "^check"),
    ).function(["y"])
    assert jax.jit(f)({}, {"x": 1.0})["y"] == -1
    assert np.isnan(jax.jit(f)({}, {"x": -1.0})["y"])
    with pytest.raises(ValueError, match="node 'check'"):
        f({}, {"x": -1.0})


def test_64_bit_types_never_lose_digits(load):
    graph = load(
        const("tenth", 0.1, "DOUBLE"),
        node("rounded", "Cast", "tenth", DstT="type: DT_FLOAT"),
        const("big", 2**40 + 1, "INT64"),
        node("small", "FloorMod", "big", "n", T=INT64),
        placeholder("n", dtype="INT64"),
        node("square", "Mul", "n", "n", T=INT64),
        node("same", "Identity", "n", T=INT64),
    )

    def run(name, wrap=lambda f: f):
        return wrap(graph.function([name]))({}, {"n": 2**20})[name]

    assert (run("rounded"), run("small"), run("same", jax.jit)) == (np.float32(0.1), 1, 2**20)
    for args in ["tenth"], ["big"], ["square"]:
        with pytest.raises((ValueError, jo.UnsupportedOpError), match="jax_enable_x64"):
            run(*args)
    with pytest.raises(ValueError, match="jax_enable_x64"):
        graph.function("square")({}, {"n": jnp.array(2**20)})
    assert run("small", jax.jit) == 1
    with raises_when_run(r"node 'square' .* jax_enable_x64"):
        int(run("square", jax.jit))
    with pytest.raises(ValueError, match=r"node 'square' .* jax_enable_x64"), jo.checked():
        run("square", jax.jit)
    with jax.enable_x64(True):
        assert (float(run("tenth")), int(run("square", jax.jit))) == (0.1, 2**40)


def test_a_traced_cast_to_int64_must_be_exact(load):
    graph = load(placeholder("n", dtype="UINT32"), node("y", "Cast", "n", DstT=INT64))
    f = jax.jit(graph.function("y"))
    assert f({}, {"n": np.uint32(7)})["y"] == 7
    with raises_when_run("does not fit 32 bits"):
        int(f({}, {"n": np.uint32(2**31 + 7)})["y"])


def test_integer_feeds_must_fit(load):
    f = load(placeholder("n", dtype="INT8"), node("y", "Identity", "n")).function("y")
    assert_same(f({}, {"n": 5})["y"], np.int8(5))
    for bad in 300, 0.5:
        with pytest.raises((TypeError, ValueError), match="int8 cannot"):
            f({}, {"n": bad})


def test_the_last_value_fills_a_constant(load):
    graph = load(const("a", [1, 2], shape=[4]), const("b", [], shape=[2]), const("c", 7, shape=[2]))
    results = graph.function(["a", "b", "c"])({}, {})
    assert [y.tolist() for y in results.values()] == [[1, 2, 2, 2], [0, 0], [7, 7]]


@pytest.mark.thorough
def test_a_long_chain_needs_no_recursion(load, tmp_path):
    n = 20_000
    links = (node(f"v{i + 1}", "Neg", f"v{i}") for i in reversed(range(n)))
    (tmp_path / "model.fb").write_bytes(samediff_chain([("neg", i) for i in range(n)]))
    for graph in load(*links, placeholder("v0")), jo.load_samediff(tmp_path / "model.fb"):
        jaxpr = jax.make_jaxpr(graph.function(graph.outputs))({}, {"v0": jnp.ones(())})
        assert len(jaxpr.eqns) >= n


def test_a_histogram_tells_large_integers_apart(load):
    ends = placeholder("x", dtype="INT32"), placeholder("range", dtype="INT32")
    graph = load(
        *ends, placeholder("n", dtype="INT32"), node("y", "HistogramFixedWidth", "x", "range", "n")
    )
    x, span = np.int32(2**30 + np.arange(12)), np.int32([2**30, 2**30 + 12])
    f = jax.jit(lambda x, span: graph.function("y")({}, dict(x=x, range=span, n=3))["y"])
    assert f(x, span).tolist() == np.histogram(x, 3, span)[0].tolist()
