"""Authors' names, the list of tensors and a new head, on files written as the exporter's are."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxops as jo
from jaxops.cli import main
from tests.case import normal
from tests.graph.test_weights import DECODER
from tests.onnx.building import _session, onnx

TABLE, KERNEL, TOKEN = normal(70, 4), normal(4, 4, seed=1), normal(1, 1, 4, seed=2)
FEEDS = {"ids": np.array([[1, 5, 2], [0, 69, 3]])}
STORED = {
    "table.weight": TABLE,
    "expand": TOKEN.repeat(2, 0),
    "val_1": KERNEL.T,
    "dense.bias": normal(4, seed=3),
    "val_2": TABLE.T,
}
FOLDED = dict(expand=["token", "val_0"], val_1=["dense.weight"], val_2=["table.weight"])
NAMES = {"table.weight", "token", "dense.weight", "dense.bias"}


def exported(has_notes=True, stored=STORED, length="3"):
    model = onnx.parser.parse_model(
        f"""<ir_version: 10, opset_import: ["": 18], producer_name: "pytorch">
        g (int64[2, {length}] ids) => (float[] y) {{
            rows = Gather("table.weight", ids) joined = Concat<axis=1>(expand, rows)
            product = MatMul(joined, val_1) sum = Add(product, "dense.bias")
            hidden = Tanh(sum) y = MatMul(hidden, val_2) }}"""
    )
    model.graph.initializer.extend(onnx.numpy_helper.from_array(x, n) for n, x in stored.items())
    if has_notes:
        model.graph.metadata_props.add(
            key="pkg.torch.export.ExportedProgram.graph_signature",
            value="\n".join(f"p_{name}: PARAMETER target='{name}'" for name in sorted(NAMES)),
        )
        for name, sources in FOLDED.items():
            notes = model.graph.value_info.add(name=name).metadata_props
            notes.add(key="pkg.onnxscript.optimizer.folded_from", value=str(sources))
    return model


def by_hand(params):
    rows = params["table.weight"][FEEDS["ids"]]
    joined = jnp.concatenate([params["token"].repeat(2, 0), rows], 1)
    hidden = jnp.tanh(joined @ params["dense.weight"].T + params["dense.bias"])
    return hidden @ params["table.weight"].T


@pytest.fixture
def opened(tmp_path):
    def opened(model, trainable=True):
        onnx.save(model, tmp_path / "model.onnx")
        return jo.load_onnx(tmp_path / "model.onnx", trainable=trainable)

    return opened


def saved(graph, params, folder, feeds=FEEDS):
    graph.save(folder / "saved.onnx", params)
    return _session(onnx.load(folder / "saved.onnx")).run(None, feeds)[0]


def test_copies_of_a_weight_train_and_are_saved_as_one(opened, tmp_path):
    graph = opened(exported())
    f = graph.function("y")
    assert set(graph.params) == NAMES and not graph.constants
    np.testing.assert_array_equal(graph.params["dense.weight"], KERNEL)
    slopes = jax.jit(jax.grad(lambda params: jnp.sin(f(params, FEEDS)["y"]).sum()))(graph.params)
    wanted = jax.jit(jax.grad(lambda params: jnp.sin(by_hand(params)).sum()))(graph.params)
    for name in NAMES:
        np.testing.assert_allclose(slopes[name], wanted[name], 1e-4, 1e-4)
    params = jax.tree.map(lambda w, g: w - 0.01 * g, graph.params, slopes)
    np.testing.assert_allclose(saved(graph, params, tmp_path), by_hand(params), atol=1e-5)
    assert set(jo.load_onnx(tmp_path / "saved.onnx", trainable=True).params) == NAMES


def test_with_no_notes_the_values_and_the_bias_tell(opened):
    with pytest.warns(UserWarning, match="no names for the weights 'unnamed/expand'"):
        params = opened(exported(has_notes=False)).params
    assert set(params) == NAMES - {"token"} | {"unnamed/expand"}
    np.testing.assert_array_equal(params["dense.weight"], KERNEL)
    np.testing.assert_array_equal(params["unnamed/expand"], TOKEN)


def test_tensors_that_the_author_named_stay_apart_though_their_values_repeat(opened):
    text = onnx.printer.to_text(exported(has_notes=False, stored={}))
    model = onnx.parser.parse_model(text.replace("expand", "start").replace("val_2", "out_weight"))
    stored = STORED | dict(start=STORED["expand"], out_weight=TABLE.T)
    for name in stored.keys() - {"expand", "val_2"}:
        model.graph.initializer.append(onnx.numpy_helper.from_array(stored[name], name))
    params = opened(model).params
    assert (params["start"].shape, params["out_weight"].shape) == ((2, 1, 4), (4, 70))


def test_params_of_an_earlier_release_have_the_files_names_and_may_have_drifted(opened, tmp_path):
    earlier = {name: x + normal(*x.shape, seed=7) / 9 for name, x in STORED.items()}
    graph, (wanted,) = opened(exported()), _session(exported(stored=earlier)).run(None, FEEDS)
    np.testing.assert_allclose(graph.function("y")(earlier, FEEDS)["y"], wanted, atol=1e-5)
    np.testing.assert_allclose(saved(graph, earlier, tmp_path), wanted, atol=1e-5)
    with pytest.warns(UserWarning, match="'table.weight/val_2'"):
        again = jo.load_onnx(tmp_path / "saved.onnx", trainable=True)
    np.testing.assert_allclose(again.function("y")(again.params, FEEDS)["y"], wanted, atol=1e-5)
    np.testing.assert_array_equal(opened(exported(), ["val_1"]).params["val_1"], KERNEL.T)


def test_a_test_of_a_name_sees_the_authors(opened):
    graph = opened(exported(), lambda name: "dense" in name)
    assert set(graph.params) == {"dense.weight", "dense.bias"} == NAMES - set(graph.constants)
    params = graph.params | {"token": 2 * TOKEN, "table.weight": TABLE / 2}
    np.testing.assert_allclose(graph.function("y")(params, FEEDS)["y"], by_hand(params), atol=1e-5)
    recorded = opened(onnx.ModelProto.FromString(DECODER["files"]["with notes"].tobytes()))
    assert recorded.params["mix.weight"].shape == (24, 8)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"token": STORED["expand"]}, r"'token' is float32\[2, 1, 4\]"),
        ({"dense.weight": None}, r"params lacks 'dense\.weight'"),
    ],
)
def test_bad_params_are_refused_by_the_authors_name(opened, tmp_path, change, message):
    graph = opened(exported())
    params = {name: x for name, x in (graph.params | change).items() if x is not None}
    with pytest.raises(ValueError, match=message):
        graph.function("y")(params, FEEDS)
    with pytest.raises(ValueError, match=message):
        graph.save(tmp_path / "saved.onnx", params)


def test_donating_params_changes_nothing_else(opened, tmp_path):
    graph = opened(exported())
    wanted, head = by_hand(graph.params), graph.with_head("hidden", 2)
    jax.jit(lambda params: jax.tree.map(jnp.negative, params), donate_argnums=0)(head.params)
    np.testing.assert_allclose(saved(graph, graph.params, tmp_path), wanted, atol=1e-5)


@pytest.mark.parametrize(("length", "rows"), [("3", 4), ("N", None)])
def test_every_tensor_is_listed_though_the_file_declares_no_shapes(opened, length, rows):
    tensors = opened(exported(length=length), False).tensors
    assert set(tensors) == {*STORED, "ids", "rows", "joined", "product", "sum", "hidden", "y"}
    assert tensors["y"] == ("MatMul", (2, rows, 70), np.float32, "")
    assert tensors["val_2"][:3] == ("initializer", (4, 70), np.float32)
    assert tensors["ids"].dtype == np.int64


def test_what_follows_an_unknown_op_has_no_shape(opened):
    model = exported()
    model.graph.node[4].op_type = "Mystery"
    tensors = opened(model, False).tensors
    assert (tensors["sum"].shape, tensors["y"].shape) == ((2, 4, 4), None)


def test_inspect_searches_the_tensors(opened, tmp_path, capsys):
    opened(exported())
    command = ["inspect", str(tmp_path / "model.onnx"), "--tensors"]
    assert main([*command, "matmul"]) == 0
    lines = "product: MatMul, float32[2, 4, 4]\ny: MatMul, float32[2, 4, 70]\n"
    assert capsys.readouterr().out == lines
    assert main([*command, "Conv"]) == 1 and "no tensor has 'Conv'" in capsys.readouterr().err
    assert main(["inspect", "notebooks/digits.fb", "--tensors"]) == 0
    assert "out: softmax, float32[?, 10]" in capsys.readouterr().out


@pytest.mark.parametrize("trainable", [True, False])
def test_a_new_head_is_saved_and_runs_in_onnxruntime(opened, tmp_path, trainable):
    graph = opened(exported(), trainable)
    model = graph.with_head("joined", 5, jax.random.key(0))
    kept = {"table.weight", "token"} if trainable else set()
    assert set(model.params) == kept | {"head.weight", "head.bias"} and model.outputs == ["logits"]
    params = model.params | {"head.bias": normal(5)}
    joined = np.concatenate([STORED["expand"], TABLE[FEEDS["ids"]]], 1)
    wanted = joined @ params["head.weight"].T + params["head.bias"]
    np.testing.assert_allclose(model.function("logits")(params, FEEDS)["logits"], wanted, atol=1e-5)
    np.testing.assert_allclose(saved(model, params, tmp_path), wanted, atol=1e-5)
    onnx.checker.check_model(onnx.load(tmp_path / "saved.onnx"))
    assert "val_1" not in model.tensors and graph.outputs == ["y"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (dict(tensor="hiden", size=2), "no tensor is called 'hiden'.*hidden"),
        (dict(tensor="ids", size=2), "a head needs floats"),
        (dict(tensor="hidden", size=0), "a size of 1 or more"),
        (dict(tensor="hidden", size=2, name="dense"), "already has a tensor called 'dense.bias'"),
    ],
)
def test_a_head_that_cannot_be_is_refused(opened, arguments, message):
    with pytest.raises(ValueError, match=message):
        opened(exported()).with_head(**arguments)


def test_a_file_cut_short_anywhere_gets_one_error(tmp_path):
    whole = exported(has_notes=False).SerializeToString()
    for size in range(20, len(whole), 97):
        (tmp_path / "part.onnx").write_bytes(whole[:size])
        with pytest.raises(ValueError, match=r"part\.onnx: read as binary.*ends early"):
            jo.load_onnx(tmp_path / "part.onnx")
