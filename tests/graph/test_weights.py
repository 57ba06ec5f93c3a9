"""What `trainable` chooses. Real exports and Keras models are beside their recorded gradients."""

import itertools

import jax
import numpy as np
import onnx
import pytest

import jaxops as jo
from jaxops.cli import main
from tests.case import normal
from tests.graph.writing import const, node, placeholder
from tests.onnx.building import _session
from tests.onnx.test_structure import OWN, loop, parsed
from tests.sampling import thorough
from tests.store import RECORDED, load

ANGLES = np.arange(6)[:, None] * np.array([1, 0.1])
STORED = dict(
    w=normal(3, 3),
    v=normal(3),
    table=normal(6, 3),
    column=normal(3, 1),
    one=np.float32([0.3]),
    two=np.float32(2),
    spread=1 + normal(3) ** 2,
    zeros=np.zeros((6, 3)),
    lower=np.tri(3),
    hidden=np.triu(np.full((3, 3), -np.inf), 1),
    cos=np.cos(ANGLES[::-1][[0, 2, 1]]),
    sin=np.sin(ANGLES[::-1][[0, 2, 1]]),
    waves=np.concatenate([np.sin(ANGLES), np.cos(ANGLES)], 1),
    slopes=0.5 ** np.arange(1, 5),
    grid=np.indices((4, 4))[0] + 0.5,
)
LAYER = "a = MatMul(x, w) "
IDS = "ids = Cast<to=7>(x) "
STEPS = "n = Constant<value_int=2>() "


def with_stored(model, **others):
    text = onnx.printer.to_text(model).replace(",", " ").replace("(", " ").replace(")", " ")
    for name, x in (STORED | others).items():
        if name in text.split():
            x = np.float32(x) if x.dtype.kind == "f" else x
            model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(x), name))
    return model


@pytest.fixture
def opened(tmp_path):
    def opened(model, trainable=True, **others):
        model = with_stored(parsed(model), **others) if isinstance(model, str) else model
        (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
        return jo.load_onnx(tmp_path / "model.onnx", trainable=trainable)

    return opened


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (LAYER + "y = Pow(a, v)", "an exponent"),
        (LAYER + "b = Add(a, one) y = Sqrt(b)", "a single number"),
        (LAYER + "b = Add(a, hidden) y = Softmax(b)", "a mask"),
        (LAYER + "b = Add(a, zeros) y = Softmax(b)", "a single number, repeated"),
        (LAYER + "y = Mul(a, lower)", "a mask"),
        ("k = Mul(w, lower) y = MatMul(x, k)", "a mask"),
        (LAYER + "b = Mul(a, cos) c = Mul(a, sin) y = Add(b, c)", "a table of angles"),
        (LAYER + "y = Add(a, waves)", "a table of angles"),
        (LAYER + IDS + "b = Gather(waves, ids) y = Add(a, b)", "a table of angles"),
        (LAYER + "b = MatMul(x, column) c = Sin(b) d = Cos(b) y = Sum(a, c, d)", "of angles"),
        (LAYER + "y = Mul(a, slopes)", "follows a formula"),
        (LAYER + "y = Add(a, grid)", "follows a formula"),
        ("b = Sub(x, v) c = Div(b, spread) y = MatMul(c, w)", "prepares an input"),
        ("b = Mul(x, spread) c = Add(b, v) y = MatMul(c, w)", "prepares an input"),
        (LAYER + "y = Sub(a, v)", "a mean"),
        (LAYER + "r = Sqrt(spread) y = Div(a, r)", "a moving statistic"),
        (LAYER + "y = Clip(a, one)", "a setting"),
        (LAYER + "b = Less(a, v) y = Where(b, a, x)", "no gradient reaches it"),
    ],
)
def test_what_is_no_weight_is_left_out_with_the_reason(opened, body, reason):
    graph = opened(body)
    assert list(graph.params) == ["w"] and graph.constants
    assert all(reason in each for each in graph.constants.values()), graph.constants
    assert not opened(body, trainable=["w", *graph.constants]).constants


@pytest.mark.parametrize(
    "body",
    [
        LAYER + "b = Mul(a, spread) y = Add(b, v)",
        LAYER + "y = PRelu(a, one)",
        "a = MatMul(x, column) y = Add(a, one)",
        "a = Add(x, table) y = MatMul(a, w)",
        LAYER + "s = Shape(a) token = Expand(v, s) y = Concat<axis=0>(token, a)",
        IDS + "y = Gather(table, ids)",
        "t = Transpose(w) h = Cast<to=10>(t) k = Identity(h) y = MatMul(x, k)",
        "k = MatMul(w, column) a = MatMul(x, k) y = Sin(a)",
        STEPS + "y = " + loop("n", '""', "on = Identity(go) new = MatMul(h, w)"),
        "y = GRU<hidden_size=1>(x, w, column, v)",
    ],
)
def test_no_weight_is_lost(opened, body):
    assert not opened(body).constants


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64", "complex64"])
@pytest.mark.parametrize("shape", [(), (0,), (2, 0, 4), (1, 1), (5,), (4, 1, 4)], ids=str)
def test_no_stored_values_keep_a_model_from_loading(opened, shape, dtype):
    for value, op in itertools.product([0, 0.75, np.nan, -np.inf], ["Add", "Mul", "Gather"]):
        model = parsed(f"y = {op}(odd, x)")
        odd = np.full(shape, value).astype(jax.numpy.dtype(dtype))
        model.graph.initializer.append(onnx.numpy_helper.from_array(odd, "odd"))
        assert list(opened(model, trainable=False).constants) == ["odd"]


def test_a_use_is_followed_into_a_function_and_out_of_it(opened):
    function = f"{OWN} F (p, q, r) => (s, t) {{ s = Pow(p, q) t = Transpose(r) }}"
    graph = opened(
        with_stored(parsed("a, k = own.F(x, v, w) y = MatMul(a, k)", functions=function))
    )
    assert (list(graph.params), graph.constants) == (["w"], {"v": "an exponent"})


def test_a_weight_that_a_loop_stores_is_trained_and_saved(opened, tmp_path):
    model = parsed(STEPS + "y = " + loop("n", '""', "on = Identity(go) new = MatMul(h, w)"))
    body = model.graph.node[1].attribute[0].g
    body.initializer.append(onnx.numpy_helper.from_array(STORED["w"], "w"))
    graph, feeds = opened(model), {"x": normal(2, 3)}
    graph.save(path := tmp_path / "again.onnx", params := {"w": normal(3, 3, seed=1)})
    (wanted,) = _session(onnx.load(path)).run(None, feeds)
    np.testing.assert_allclose(graph.function("y")(params, feeds)["y"], wanted, 1e-4)
    assert list(graph.params) == ["w"]


def test_pytorchs_notes_overrule_the_use(opened):
    model = with_stored(parsed(LAYER + "b = Pow(a, two) c = Add(b, v) y = Sum(c, table, spread)"))
    kinds = dict(two="PARAMETER", w="BUFFER", original="PARAMETER")
    lines = [f"p_{name}: {kind} target='{name}'" for name, kind in kinds.items()]
    model.graph.metadata_props.add(
        key="pkg.torch.export.ExportedProgram.graph_signature", value="\n".join(lines)
    )
    for name, sources in dict(v=["original", "val_3"], table=["w"]).items():
        notes = model.graph.value_info.add(name=name).metadata_props
        notes.add(key="pkg.onnxscript.optimizer.folded_from", value=str(sources))
    with pytest.warns(UserWarning, match="'original/v', which the exporter worked out"):
        assert set(opened(model).params) == {"two", "original/v", "spread"}


DECODER = load(RECORDED / "pytorch-2.16.0/decoder.npz")


@pytest.mark.parametrize("how", DECODER["files"])
def test_an_exported_decoder_has_pytorchs_parameters(opened, how):
    graph = opened(onnx.ModelProto.FromString(DECODER["files"][how].tobytes()))
    assert sorted(x.size for x in graph.params.values()) == sorted(DECODER["step"]["sizes"])


@pytest.mark.parametrize("how", [*map(thorough, DECODER["files"])])
def test_a_step_on_a_batch_padded_on_the_left_is_pytorchs(opened, how):
    graph = opened(onnx.ModelProto.FromString(DECODER["files"][how].tobytes()))
    f, step = graph.function("y"), DECODER["step"]

    def stepped(params):
        slopes = jax.grad(lambda params: jax.numpy.sin(f(params, feeds)["y"]).sum())(params)
        return f(jax.tree.map(lambda w, g: w - float(step["rate"]) * g, params, slopes), feeds)["y"]

    feeds = {"x": step["x"]}
    np.testing.assert_allclose(jax.jit(stepped)(graph.params), step["y"], 1e-4, 1e-5)


def test_a_test_of_a_name_picks_among_the_weights(opened):
    body = LAYER + "y = BatchNormalization(a, v, v, one, spread)"
    graph = opened(body, trainable=lambda name: name != "w")
    assert list(graph.params) == ["v"] and "did not choose" in graph.constants["w"]


@pytest.mark.parametrize("trainable", [[], lambda name: False, lambda name: name == "two"])
def test_selecting_nothing_is_an_error(opened, trainable):
    with pytest.raises(ValueError, match=r"selects nothing; .* 'w'"):
        opened(LAYER + "y = Mul(a, two)", trainable)


QUANTISED = [
    "k = DequantizeLinear(codes, two) y = Gemm(x, k, v)",
    "k = Cast<to=1>(codes) a = MatMul(x, k) y = Add(a, v)",
    "q = QuantizeLinear(w, two) k = DequantizeLinear(q, two) y = Gemm(x, k, v)",
    "q = Cast<to=2>(x) a = MatMulInteger(q, codes) b = Cast<to=1>(a) y = Add(b, v)",
]


@pytest.mark.parametrize("body", [*QUANTISED, "y = Mul(x, two)"])
def test_a_model_that_cannot_be_trained_says_so_but_can_be_opened(opened, tmp_path, body):
    codes = np.int8(10 * STORED["w"])
    for trainable in True, lambda name: True:
        with pytest.raises(ValueError, match="is quantised" if "v" in body else "no weights"):
            opened(body, trainable, codes=codes)
    assert not opened(body, False, codes=codes).params
    assert main(["inspect", str(tmp_path / "model.onnx")]) == 0


def test_params_may_hold_more_than_the_weights_or_lack_a_constant_node(opened, tmp_path):
    """Releases 0.1.0 and 0.2.0 took every float initializer, and no `Constant`."""
    graph = opened(LAYER + "c = Constant<value=float[3]{1, 5, 2}>() b = Add(a, c) y = Mul(b, two)")
    earlier, feeds = dict(w=normal(3, 3, seed=1), two=np.float32(2.5)), {"x": normal(2, 3)}
    assert set(graph.params) == {"w", "c"}
    graph.save(path := tmp_path / "again.onnx", earlier)
    (wanted,) = _session(onnx.load(path)).run(None, feeds)
    np.testing.assert_allclose(wanted, (feeds["x"] @ earlier["w"] + [1, 5, 2]) * 2.5, 1e-5)
    np.testing.assert_allclose(jax.jit(graph.function("y"))(earlier, feeds)["y"], wanted, 1e-5)


def variable(name, values):
    return const(f"{name}/resource", values) + node(
        f"{name}/ReadVariableOp", "Identity", f"{name}/resource"
    )


def test_tensorflows_variables_are_told_from_its_constants(load, tmp_path):
    graph = load(
        placeholder("x", 2, 3),
        variable("mean", STORED["v"]),
        node("centred", "Sub", "x", "mean/ReadVariableOp"),
        const("mixed/b", STORED["w"]),
        node("mixed", "MatMul", "centred", "mixed/b"),
        variable("kernel", STORED["w"]),
        node("dense", "MatMul", "mixed", "kernel/ReadVariableOp"),
        variable("gain", 0.5),
        node("y", "Mul", "dense", "gain/ReadVariableOp"),
        trainable=True,
    )
    assert list(graph.params) == ["kernel/resource", "gain/resource"]
    # The releases took every array and no scalar.
    earlier = {"mean/resource": normal(3, seed=1)}
    earlier |= dict.fromkeys(["mixed/b", "kernel/resource"], normal(3, 3, seed=1))
    graph.save(path := tmp_path / "again.pb", earlier)
    x, w = normal(2, 3), earlier["mixed/b"]
    for each, params in (graph, earlier), (jo.load_graphdef(path), {}):
        y = jax.jit(each.function("y"))(params, {"x": x})["y"]
        np.testing.assert_allclose(y, (x - earlier["mean/resource"]) @ w @ w / 2, 1e-4)
