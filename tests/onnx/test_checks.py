"""Bad values and long loops in a model: what is raised, how soon, and how often it compiles."""

import jax
import numpy as np
import onnx
import pytest

import jaxops as jo
from tests.case import floats, ints, normal
from tests.helpers import compilations, raises_when_run
from tests.onnx.building import Node, _session, assert_agree
from tests.sampling import thorough

SCORES = floats([[0, 1, 5], [2, 9, 3]])


def parsed(body, outputs="float[] y"):
    return onnx.parser.parse_model(
        f"""<ir_version: 10, opset_import: ["": 18]>
        g (float[N, 3] x, int32 id) => ({outputs}) {{ {body} }}"""
    )


def loop(count, body, first="x", kind="float[]"):
    return f"""n = Constant<value_int={count}>() yes = Constant<value=bool{{1}}>()
        last = Loop(n, yes, {first}) <body = b (int64 i, bool go, {kind} h)
            => (bool on, {kind} new) {{ {body} }}>"""


@pytest.fixture
def function(tmp_path):
    def function(model):
        (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
        graph = jo.load_onnx(tmp_path / "model.onnx")
        f = graph.function(graph.outputs)
        return lambda x, id: [*f({}, dict(x=x, id=id)).values()]

    return function


def in_onnxruntime(model, x, id):
    return _session(model).run(None, dict(x=x, id=ints(id)))


CLASS = " y = ArgMax<axis=-1, keepdims=0>(row)"
LOOK_UPS = dict(
    plainly=("row = Gather(x, id)", r"node 'row' \(Gather\): gather: indices is 7"),
    in_a_loop=(
        loop(20, "on = Identity(go) r = Gather(x, id) new = Add(h, r)") + " row = Neg(last)",
        r"node 'r' \(Gather\)",
    ),
    in_a_branch=(
        """axes = Constant<value_ints=[0]>() zero = Constant<value=int32{0}>()
        ok = Greater(id, zero) row = If(ok) <
        then_branch = t () => (float[] r) { r = Gather(x, id) },
        else_branch = e () => (float[] b) { b = ReduceSum<keepdims=0>(x, axes) }>""",
        r"node 'r' \(Gather\)",
    ),
)


@pytest.mark.parametrize("name", [thorough(n, unless=n == "plainly") for n in LOOK_UPS])
def test_a_bad_id_gives_nan_scores_and_no_class(function, name):
    body, message = LOOK_UPS[name]
    scores = jax.jit(function(parsed(body, "float[] row")))
    assert np.isnan(scores(SCORES, 7)[0]).all()
    assert "callback" not in scores.lower(SCORES, 7).as_text()
    classify = jax.jit(function(model := parsed(body + CLASS, "int64[] y")))
    assert_agree(classify(SCORES, 1), in_onnxruntime(model, SCORES, 1), 0, 0)
    with raises_when_run(message):
        jax.block_until_ready(classify(SCORES, 7))
    with jo.unchecked():
        assert "callback" not in classify.lower(SCORES, 7).as_text()


@pytest.mark.thorough
def test_under_vmap_a_branch_raises_only_for_the_examples_that_take_it(function):
    model = parsed(
        """five = Constant<value=int32{5}>() ok = Less(id, five) k = Cast<to=6>(x) y = If(ok) <
        then_branch = t () => (int32[] r) { r = Gather(k, id) },
        else_branch = e () => (int32[] b) { b = Constant<value=int32[3]{0, 0, 0}>() }>""",
        "int32[] y",
    )
    f = jax.jit(jax.vmap(function(model), (None, 0)))
    assert f(SCORES, ints([1, 7]))[0].tolist() == [[2, 9, 3], [0, 0, 0]]
    with raises_when_run(r"node 'r' \(Gather\)"):
        jax.block_until_ready(f(SCORES, ints([1, 3])))


SHRINK = "top = ReduceMax<keepdims=0>(x) t = Sin(h) new = Mul(t, top)"


@pytest.mark.thorough
@pytest.mark.parametrize(
    "body",
    [
        loop(30, f"on = Identity(go) {SHRINK}"),
        loop(
            999,
            """k = Constant<value_float=1.25>() new = Mul(h, k) top = ReduceMax<keepdims=0>(new)
            far = Constant<value_float=1e4>() on = Less(top, far)""",
        ),
    ],
    ids=["counted", "on the data"],
)
def test_eager_calls_of_a_long_loop_compile_once(function, body):
    f = function(model := parsed(body, "float[] last"))
    f(normal(2, 3), 0)
    with compilations() as events:
        for x in SCORES / 10, SCORES / 20:
            assert_agree(f(x, 0), in_onnxruntime(model, x, 0), 1e-4, 1e-6)
    assert not events


@pytest.mark.thorough
def test_eager_calls_of_a_recurrent_layer_compile_once(tmp_path):
    node = Node("RNN", 14, normal(5, 2, 3), normal(1, 4, 3), normal(1, 4, 4), hidden_size=4)
    f, x = node.function(tmp_path), normal(5, 2, 3, seed=1)
    f({})
    with compilations() as events:
        assert_agree(f(dict(x0=x)), node.in_onnxruntime(x0=x), 1e-4, 1e-5)
    assert not events


@pytest.mark.parametrize(
    "body",
    [
        thorough(loop(2**28, "on = Identity(go) new = Transpose(h)")),
        "none = SequenceEmpty() "
        + loop(2**28, "on = Identity(go) new = SequenceInsert(h, x)", "none", "seq(float[])"),
    ],
    ids=["a shape changes", "a list grows"],
)
def test_a_count_past_the_limit_is_refused_before_python_takes_the_steps(function, body):
    with pytest.raises(ValueError, match="past the limit of 16777216 steps"):
        function(parsed(body, "float[] last"))(SCORES, 0)


@pytest.mark.thorough
def test_a_loop_that_stops_on_a_growing_shape_is_not_taken_for_endless(function):
    grow = """new = Concat<axis=0>(h, x) size = Size(new) most = Constant<value_int=150>()
        on = Less(size, most)"""
    model = parsed(loop(2**40, grow), "float[] last")
    assert_agree(function(model)(SCORES, 0), in_onnxruntime(model, SCORES, 0), 0, 0)
