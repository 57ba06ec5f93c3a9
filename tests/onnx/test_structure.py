"""Loops, conditionals, sequences, functions and stored tensors, beside onnxruntime."""

import jax
import numpy as np
import onnx
import pytest

import jaxops as jo
from tests.case import normal
from tests.onnx.building import _session, assert_agree
from tests.sampling import thorough
from tests.store import RECORDED, load

HEAD = '<ir_version: 10, opset_import: ["": 18, "own": 1]>'
OWN = '<domain: "own", opset_import: ["": 18, "own": 1]>'


def parsed(body, outputs="float y", functions=""):
    outputs = ", ".join(each.replace(" ", "[] ", 1) for each in outputs.split(", "))
    return onnx.parser.parse_model(
        f"{HEAD} g (float[N, 3] x) => ({outputs}) {{ {body} }} {functions}"
    )


def loop(count, condition, body, more=""):
    return f"""Loop({count}, {condition}, x) <body = b (int64 i, bool go, float[] h)
        => (bool on, float[] new {more}) {{ {body} }}>"""


MODELS = dict(
    counted_loop=parsed(
        "n = Constant<value_int=30>() y, rows = "
        + loop(
            "n",
            '""',
            "on = Identity(go) k = Cast<to=1>(i)"
            " s = Mul(h, x) t = Sin(s) new = Add(t, k) row = Cos(h)",
            ", float[] row",
        ),
        "float y, float rows",
    ),
    loop_on_the_data=parsed(
        """n = Constant<value_int=9223372036854775807>() yes = Constant<value=bool{1}>()
        large = Constant<value_float=50.0>() y = """
        + loop("n", "yes", "new = Add(h, h) top = ReduceMax<keepdims=0>(new) on = Less(top, large)")
    ),
    loop_that_only_its_body_stops=parsed(
        "n = Constant<value_int=9>() large = Constant<value_float=20.0>() y = "
        + loop("n", '""', "new = Add(h, h) top = ReduceMax<keepdims=0>(new) on = Less(top, large)")
    ),
    loop_whose_body_always_goes_on=parsed(
        "n = Constant<value_int=20>() y, rows = "
        + loop(
            "n", '""', "on = Constant<value=bool{1}>() new = Sin(h) row = Neg(h)", ", float[] row"
        ),
        "float y, float rows",
    ),
    loop_of_no_steps=parsed(
        "n = Constant<value_int=0>() y = " + loop("n", '""', "on = Identity(go) new = Neg(h)")
    ),
    loop_that_fills_a_sequence=parsed(
        """n = Constant<value_int=3>() none = SequenceEmpty()
        all = Loop(n, "", none) <body = b (int64 i, bool go, seq(float[]) some)
            => (bool on, seq(float[]) more) {
            on = Identity(go) row = Gather(x, i) more = SequenceInsert(some, row) }>
        y = ConcatFromSequence<axis=1, new_axis=1>(all)"""
    ),
    conditional=parsed(
        """low = ReduceMin<keepdims=0>(x) zero = Constant<value_float=0.0>() ok = Greater(low, zero)
        y = If(ok) <then_branch = t () => (float[] a) { a = Sqrt(x) },
                    else_branch = e () => (float[] b) { b = Mul(x, low) }>"""
    ),
    scan=parsed(
        """first = ReduceSum<keepdims=0>(x) last, y = Scan(first, x) <num_scan_inputs=1,
            scan_input_axes=[1], scan_input_directions=[1], scan_output_axes=[-1],
            body = b (float h, float[] column) => (float new, float[] row) {
                row = Add(column, h) m = ReduceMean<keepdims=0>(row) new = Tanh(m) }>"""
    ),
    between_convolutions=parsed(
        """shape = Constant<value_ints=[1, 2, 2, 3]>() image = Reshape(x, shape)
        k = Constant<value=float[2, 2, 1, 2]{1, 2, -1, 0.5, 3, -2, 1, 1}>() a = Conv(image, k)
        two = Constant<value_floats=[0.5, 2.0]>() b = BatchNormalization(a, two, two, two, two)
        by_column = Mul(b, two) up = Constant<value=float[2, 1, 1]{-1, 4}>() c = Add(up, by_column)
        d = Tanh(c) y = AveragePool<kernel_shape=[2, 1]>(d)"""
    ),
    sequences=parsed(
        """two = Constant<value_int=2>() end = Constant<value_int=-1>()
        parts = SplitToSequence<axis=1>(x, two) a = SequenceAt(parts, end)
        b = SequenceInsert(parts, x, end)
        c = SequenceErase(b) d = Identity(c) y = ConcatFromSequence<axis=1>(d)
        n = SequenceLength(b) z = Exp(a)""",
        "float y, float z, int64 n",
    ),
    functions=parsed(
        "a = own.Twice<slope=0.5>(x) y = own.Leak(a)",
        functions=f"""{OWN} Leak <slope: float = 0.1> (v) => (w) {{
            w = LeakyRelu<alpha: float = @slope>(v) }}
        {OWN} Twice <slope> (v) => (w) {{
            u = own.Leak<slope: float = @slope>(v) w = Add(u, v) }}""",
    ),
)


@pytest.fixture
def opened(tmp_path):
    def opened(model, **options):
        (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
        return jo.load_onnx(tmp_path / "model.onnx", **options)

    return opened


@pytest.mark.parametrize(
    "name", [thorough(n, unless=n in ("counted_loop", "functions")) for n in MODELS]
)
def test_values_and_gradients(opened, name):
    graph, x, session = opened(MODELS[name]), normal(4, 3) / 2, _session(MODELS[name])
    f = graph.function(graph.outputs, max_steps=12)
    for run in f, jax.jit(f):
        assert_agree(
            map(run({}, {"x": x}).get, graph.outputs), session.run(None, {"x": x}), 1e-4, 1e-5
        )
    direction, h = normal(4, 3, seed=1), 1e-3
    ahead, behind = (
        np.float64(session.run(["y"], {"x": x + s * direction})).sum() for s in (h, -h)
    )
    gradient = jax.jit(jax.grad(lambda x: f({}, {"x": x})["y"].sum()))(x)
    np.testing.assert_allclose((gradient * direction).sum(), (ahead - behind) / (2 * h), 0.02, 0.01)


def test_traced_int64_is_exact_or_marks_the_outputs(opened):
    f = jax.jit(opened(parsed("n = Cast<to=7>(x) m = Mul(n, n) y = Cast<to=1>(m)")).function("y"))
    assert f({}, {"x": np.float32([[3, -4, 46000]])})["y"].tolist() == [[9, 16, 46000**2]]
    assert np.isnan(f({}, {"x": np.float32([[3, -4, 47000]])})["y"]).all()


def test_what_is_unsupported_in_a_subgraph_is_listed_on_loading(opened):
    body = "n = Constant<value_int=2>() z = Cast<to=8>(x) y = "
    graph = opened(parsed(body + loop("n", '""', "on = Identity(go) new = own.Novel<k=2>(h)")))
    assert graph.unsupported == [
        "Cast with ONNX's dtype number 8, in node 'z'",
        "the op own.Novel, in node 'new'",
    ]
    jo.onnx.translates("own.Novel")(lambda h, *, k, opset: h * k * opset)
    assert graph.function("y")({}, {"x": [[1, 2, 3]]})["y"].tolist() == [[4, 8, 12]]


def calls(depth, width):
    def function(i):
        steps = " ".join(f"v{k + 1} = own.F{i + 1}(v{k})" for k in range(width))
        return f"{OWN} F{i} (v0) => (v{width}) {{ {steps} }}"

    return parsed("y = own.F0(x)", functions=" ".join(map(function, range(depth))))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (
            parsed("y = own.F(x)", functions=f"{OWN} F (v) => (w) {{ w = own.F(v) }}"),
            "node 'w' .* calls the function that it lies in",
        ),
        (calls(400, 1), "node 'v1' .* past the limit of 16 levels"),
        (calls(12, 10), r"node 'v\d+' .* passes the limit of 1048576 nodes"),
        (parsed("y = Neg(z) z = Neg(y)"), "a cycle runs through"),
        (parsed("y = Neg(gone)"), "node 'y' .* reads 'gone', which does not exist"),
        (parsed("y = Neg(x) y = Abs(x)"), "two tensors are called 'y'"),
        (
            parsed("y = Constant<value=float[1048576, 1048576] {1}>()"),
            "node 'y' .* declares 4398046511104 bytes",
        ),
    ],
    ids="recursive deep wide cycle dangling twice huge".split(),  # noqa: SIM905
)
def test_a_model_that_makes_no_sense(opened, model, message):
    with pytest.raises(ValueError, match=f"model.onnx: .*{message}"):
        opened(model)


def test_a_huge_count_is_refused(opened):
    body = "n = Constant<value_int=1000000000000>() y = "
    f = opened(parsed(body + loop("n", '""', "on = Identity(go) new = Neg(h)"))).function("y")
    with pytest.raises(ValueError, match=r"node 'y' \(Loop\): .* past the limit of 16777216 steps"):
        jax.eval_shape(f, {}, {"x": normal(1, 3)})


def with_data_in(location, **keys):
    model = parsed("y = Add(x, w)")
    tensor = model.graph.initializer.add(name="w", dims=[3], data_type=1, data_location=1)
    for key, value in dict(location=location, **keys).items():
        tensor.external_data.add(key=key, value=str(value))
    return model


def test_external_data(opened, tmp_path):
    (tmp_path / "weights").mkdir()
    np.float32([9, 1, 2, 3, 9]).tofile(tmp_path / "weights/data")
    graph = opened(with_data_in("weights/data", offset=4, length=12), trainable=True)
    assert graph.params["w"].tolist() == [1, 2, 3]
    for keys in dict(offset=12), dict(length=8), dict(offset=-4):
        with pytest.raises(ValueError, match=r"tensor 'w': .* cannot hold it"):
            opened(with_data_in("weights/data", **keys))
    with pytest.raises(ValueError, match="'gone', which is not beside the model"):
        opened(with_data_in("gone"))


def test_external_data_never_comes_from_another_folder(tmp_path):
    np.float32([1, 2, 3]).tofile(outside := tmp_path / "data")
    (folder := tmp_path / "model").mkdir()
    (folder / "link").symlink_to(outside)
    for location in "../data", outside, "link":
        (folder / "m.onnx").write_bytes(with_data_in(location).SerializeToString())
        with pytest.raises(ValueError, match="outside the model's folder"):
            jo.load_onnx(folder / "m.onnx")


@pytest.mark.parametrize("shared", ["", "data", "model.onnx"])
def test_a_model_in_hugging_faces_cache_is_read_and_never_replaced(tmp_path, shared):
    own, common = tmp_path / "models--a--b/blobs", tmp_path / "blobs/c0"
    snapshot = own.with_name("snapshots") / "main/onnx"
    for folder in own, common, snapshot:
        folder.mkdir(parents=True)
    (common.parent / ".huggingface-shared-blobs").touch()
    model, data = with_data_in("data").SerializeToString(), np.float32([1, 2, 3]).tobytes()
    for k, (name, content) in enumerate({"model.onnx": model, "data": data}.items()):
        (snapshot / name).symlink_to(own / str(k))
        if name == shared:
            (own / str(k)).symlink_to(common / str(k))
        (snapshot / name).write_bytes(content)
    graph = jo.load_onnx(path := snapshot / "model.onnx", trainable=True)
    assert graph.params["w"].tolist() == [1, 2, 3]
    with pytest.raises(PermissionError, match="Hugging Face's cache"):
        graph.save(path, graph.params)
    (snapshot / "data").unlink()
    (snapshot / "data").symlink_to(outside := tmp_path / "token")
    outside.write_bytes(data)
    with pytest.raises(ValueError, match="outside the model's folder"):
        jo.load_onnx(path)


@pytest.mark.parametrize("places", [[1, 5], [[0, 1], [1, 2]]], ids=["flat", "by axis"])
@pytest.mark.parametrize("is_a_node", [False, True], ids=["initializer", "Constant"])
def test_a_sparse_tensor_is_read_and_saved(opened, tmp_path, places, is_a_node):
    def stored(values):
        return onnx.numpy_helper.from_array(values, "w")

    model, x = parsed("y = Mul(x, w)"), normal(2, 3)
    sparse = onnx.helper.make_sparse_tensor(stored(normal(2)), stored(np.int64(places)), [2, 3])
    if is_a_node:
        model.graph.node.insert(
            0, onnx.helper.make_node("Constant", [], ["w"], sparse_value=sparse)
        )
    else:
        model.graph.sparse_initializer.append(sparse)
    graph, path = opened(model, trainable=True), tmp_path / "again.onnx"
    assert_agree([x * graph.params["w"]], _session(model).run(None, {"x": x}), 0, 0)
    graph.save(path, graph.params)
    assert onnx.load(path) == model
    graph.save(path, {"w": x})
    assert_agree([x * x], _session(onnx.load(path)).run(None, {"x": x}), 0, 0)


EXPORTS = load(RECORDED / "pytorch-2.16.0/exports.npz")


@pytest.mark.parametrize("name", [thorough(n, unless=n == "Transformer scripted") for n in EXPORTS])
@pytest.mark.thorough
def test_models_that_pytorch_exported_have_its_gradients(tmp_path, name):
    record = EXPORTS[name]
    record["model"].tofile(tmp_path / "model.onnx")
    graph = jo.load_onnx(tmp_path / "model.onnx", trainable=True)
    assert sorted(graph.params) == sorted(record["names"])  # no moving statistics
    f = graph.function("y")

    def loss(params, x):
        y = f(params, {"x": x})["y"]
        return jax.numpy.sin(y).sum(), y

    gradients, y = jax.jit(jax.grad(loss, has_aux=True))(graph.params, record["x"])
    np.testing.assert_allclose(y, record["y"], 1e-4, 1e-5)
    for weight, wanted in zip(record["names"], record["gradients"], strict=True):
        assert abs(gradients[weight] - wanted).max() <= 1e-4 * abs(wanted).max() + 1e-6, weight
