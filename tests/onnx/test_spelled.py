"""Layers that a file spells out: which become an op, and that all give what onnxruntime does."""

import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxops as jo
from jaxops.onnx.translation import translator
from tests.case import normal
from tests.onnx.building import _session, assert_agree, onnx
from tests.sampling import is_sampled, thorough

SHAPE = 2, 2, 4, 4  # square, so that a wrong axis gives a wrong value and no error
LOWER = np.tri(4, dtype=bool)
PADDED = np.array([[0, 0, 1, 1], [1, 1, 1, 0]], bool)[:, None, None] & LOWER
LOWEST = np.finfo(np.float32).min
FEEDS = dict(x=normal(*SHAPE), k=normal(*SHAPE, seed=1), v=normal(*SHAPE, seed=2), padded=PADDED)
STORED = dict(
    zero=0.0, half=0.5, one=1.0, two=2.0, three=3.0, root=2**0.5, cubic=0.044715, epsilon=0.01,
    slope=(2 / np.pi) ** 0.5, never=-np.inf, lowest=LOWEST, small=-3.0, last=[-1], rows=[2],
    w=normal(4, seed=3), b=normal(4, seed=4), column=normal(4, 1), lower=LOWER, upper=~LOWER,
    causal=np.where(LOWER, 0, LOWEST), strict=np.where(~LOWER.T, 0, -np.inf), table=normal(2, 4, 4),
)  # fmt: skip

RMS = """p = Pow(x, two) m = ReduceMean(p, last) e = Add(m, epsilon) s = Sqrt(e) r = Reciprocal(s)
    n = Mul(x, r) c = Cast<to=1>(n) y = Mul(w, c)"""
NORM = """u = ReduceMean(x, last) d = Sub(x, u) p = Pow(d, two) m = ReduceMean(p, last)
    e = Add(m, epsilon) s = Sqrt(e) n = Div(d, s) z = Mul(n, w) y = Add(z, b)"""
GELU = "d = Div(x, root) e = Erf(d) g = Add(e, one) m = Mul(x, g) y = Mul(m, half)"
NEARLY_GELU = "d = Div(n, root) f = Erf(d) g = Add(f, one) h = Mul(n, w) y = Mul(h, g)"
TANH = """h = Mul(x, half) p = Pow(x, three) c = Mul(p, cubic) a = Add(x, c) s = Mul(a, slope)
    t = Tanh(s) g = Add(t, one) y = Mul(h, g)"""
PLAIN = "a = Softmax(s) y = MatMul(a, v)"
GUARDED = "a = Softmax(s) n = IsNaN(a) g = Where(n, zero, a) y = MatMul(g, v)"


def attention(scores, rest=PLAIN):
    return f"p = MatMul(x, k) {scores} {rest}"


ADDED = "m = Where(padded, zero, never) s = Add(p, m)"
SPELLINGS = [
    ("rms_norm", RMS),
    ("rms_norm", RMS.replace("Reciprocal(s)", "Div(one, s)").replace("Pow(x, two)", "Mul(x, x)")),
    ("rms_norm", RMS.replace("Mul(w, c)", "Mul(column, c)")),
    (None, RMS.replace("last", "rows")),
    (None, RMS.replace("ReduceMean", "ReduceMean<keepdims=0>").replace("(x, r)", "(r, w)")),
    (None, RMS.replace("Reciprocal(s)", "Div(two, s)")),
    (None, RMS.replace("Mul(x, r)", "Mul(k, r)")),
    ("layer_norm", NORM),
    ("layer_norm", NORM.replace("Add(z, b)", "Add(z, k)")),
    (None, NORM.replace("(x, last)", "(x, rows)")),
    ("gelu", GELU),
    (None, GELU.replace("root", "two")),
    ("rms_norm", RMS.replace("y = Mul(w, c)", NEARLY_GELU)),
    ("gelu", TANH),
    (None, TANH.replace("three", "two")),
    ("silu", "s = Sigmoid(x) y = Mul(s, x)"),
    (None, "s = Sigmoid(k) y = Mul(s, x)"),
    ("attention", attention("s = Div(p, two)")),
    ("attention", attention("d = Mul(half, p) s = Add(table, d)")),
    ("attention", attention("s = Add(p, causal)")),
    ("attention", attention("s = Add(p, strict)")),
    ("attention", attention(ADDED)),
    ("attention", attention(ADDED, GUARDED)),
    ("attention", attention(ADDED.replace("never", "lowest"), GUARDED)),
    ("attention", attention("s = Where(lower, p, lowest)")),
    ("attention", attention("m = Not(upper) s = Where(m, p, never)")),
    ("attention", attention("m = Where(lower, zero, never) s = Add(p, m)")),
    ("attention", attention("s = Where(upper, never, p)")),
    ("attention", attention("s = Where(padded, p, never)", GUARDED)),
    (None, attention("s = Where(padded, p, lowest)")),
    (None, attention("s = Where(lower, p, small)")),
    (None, attention("s = Mul(p, w)")),
    (None, attention("s = Identity(p)", PLAIN.replace("Softmax", "Softmax<axis=2>"))),
    (None, attention(ADDED, GUARDED.replace("zero", "one"))),
    ("attention", "y = Attention<is_causal=1, scale=0.3>(x, k, v)"),
]
OPS = "attention", "gelu", "layer_norm", "rms_norm", "silu"


def model_of(body):
    inputs = "float[2,2,4,4] x, float[2,2,4,4] k, float[2,2,4,4] v, bool[2,1,4,4] padded"
    model = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["": 23]> g ({inputs}) => (float[] y) {{ {body} }}'
    )
    for name, x in STORED.items():
        x = np.float32(x) if np.asarray(x).dtype.kind == "f" else np.asarray(x)
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(x), name))
    return model


def function_of(body, folder):
    onnx.save(model_of(body), folder / "model.onnx")
    return jo.load_onnx(folder / "model.onnx").function("y")


def ops_in(f):
    text = str(jax.make_jaxpr(f)({}, FEEDS))
    return [op for op in OPS if op in text]


EACH = [
    thorough(*pair, id=str(i), unless=is_sampled(pair[1], 6)) for i, pair in enumerate(SPELLINGS)
]


@pytest.mark.parametrize(("op", "body"), EACH)
def test_only_a_true_spelling_becomes_the_op_and_each_is_right(op, body, tmp_path):
    f = function_of(body, tmp_path)
    assert ops_in(f) == ([op] if op else [])
    assert_agree(
        jax.jit(f)({}, FEEDS).values(), _session(model_of(body)).run(None, FEEDS), 1e-5, 1e-5
    )


@pytest.mark.thorough
@pytest.mark.parametrize("body", [body for op, body in SPELLINGS if op and "lowest) s" not in body])
def test_a_gradient_is_the_slope_of_onnxruntimes_result(body, tmp_path):
    f, session, step = function_of(body, tmp_path), _session(model_of(body)), 2e-3
    way = {name: normal(*SHAPE, seed=5 + i) for i, name in enumerate("xkv")}
    after, before = (
        session.run(None, FEEDS | {name: FEEDS[name] + h * way[name] for name in way})[0]
        for h in (step, -step)
    )
    weights = np.where(np.isnan(after), 0, normal(*SHAPE, seed=9))

    def loss(floats):
        return jnp.where(weights == 0, 0, f({}, FEEDS | floats)["y"] * weights).sum()

    gradients = jax.jit(jax.grad(loss))({name: FEEDS[name] for name in way})
    slope = sum(np.vdot(gradients[name], way[name]) for name in way)
    assert slope == pytest.approx(np.nansum((after - before) * weights) / (2 * step), rel=5e-3)


def test_a_tensor_inside_a_layer_can_be_fed_and_a_constant_of_it_trained(tmp_path):
    f, x = pickle.loads(pickle.dumps(function_of(RMS, tmp_path))), FEEDS["x"]
    y = jax.jit(f)({}, dict(x=x, s=np.float32(2)))["y"]
    np.testing.assert_allclose(y, x / 2 * STORED["w"], 1e-6)
    slope = jax.grad(lambda e: f({"epsilon": e}, dict(x=x))["y"].sum())(np.float32(1))
    squares = (x**2).mean(-1, keepdims=True) + 1
    assert slope == pytest.approx((-x * STORED["w"] / 2 / squares**1.5).sum(), rel=1e-4)


def test_a_users_translation_of_a_part_is_used(tmp_path, monkeypatch):
    monkeypatch.setitem(translator.users, "Sigmoid", lambda x: x)
    f = function_of("s = Sigmoid(x) y = Mul(s, x)", tmp_path)
    np.testing.assert_allclose(jax.jit(f)({}, FEEDS)["y"], FEEDS["x"] ** 2, 1e-6)
