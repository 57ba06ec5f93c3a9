"""Loops, conditionals, lists and draws in TensorFlow's graphs, and Keras models that use them."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import jaxops as jo
from jaxops.graph import schedule
from tests.graph.writing import const, node, placeholder
from tests.nd4j.test_recorded import agree
from tests.sampling import thorough
from tests.store import RECORDED, load

PROGRAMS, KERAS = (
    load(RECORDED / f"tensorflow-2.22.1/{part}.npz") for part in ("control", "keras")
)
FORMS = "lowered", "functional"
QUICK = {
    ("branch_in_a_loop", "lowered"),
    ("scans_and_maps", "functional"),
    ("cases", "functional"),
}


def forms(records):
    pairs = [(name, form) for name, record in records.items() for form in FORMS if form in record]
    return [thorough(*pair, unless=pair in QUICK) for pair in pairs]


@pytest.fixture
def opened(tmp_path):
    def opened(record, form="lowered", **options):
        record[form].tofile(tmp_path / "model.pb")
        return jo.load_graphdef(tmp_path / "model.pb", **options)

    return opened


def with_its_loss(f, outputs):
    def loss(params, x):
        ys = list(map(f(params, {"x": x}).get, outputs))
        return sum(jnp.sin(y).sum() for y in ys if y.dtype.kind == "f"), ys

    return loss


@pytest.mark.parametrize(("name", "form"), forms(PROGRAMS))
@pytest.mark.thorough
def test_programs_under_jit(opened, name, form):
    record = PROGRAMS[name]
    loss = with_its_loss(
        opened(record, form).function(record["outputs"], max_steps=9), record["outputs"]
    )
    gradient, values = jax.jit(jax.grad(loss, 1, has_aux=True))({}, record["x"])
    assert agree(values, record["values"])
    assert "gradient" not in record or agree([gradient], [record["gradient"]])


@pytest.mark.thorough
@pytest.mark.parametrize("name", PROGRAMS)
def test_programs_without_jit_and_mapped(opened, name):
    record = PROGRAMS[name]
    loss = with_its_loss(opened(record).function(record["outputs"]), record["outputs"])
    assert agree(loss({}, record["x"])[1], record["values"])
    mapped = jax.jit(jax.vmap(loss, (None, 0)))({}, np.stack([-record["x"], record["x"]]))[1]
    assert agree([y[1] for y in mapped], record["values"])
    if "gradient" in record:
        assert agree([jax.grad(loss, 1, has_aux=True)({}, record["x"])[0]], [record["gradient"]])


@pytest.mark.parametrize(("name", "form"), forms(KERAS))
def test_keras_models_and_the_gradients_of_their_weights(opened, name, form):
    record = KERAS[name]
    graph = opened(record, form, trainable=True)
    assert (list(graph.inputs), graph.outputs, graph.unsupported) == (["x"], ["Identity"], [])
    loss = with_its_loss(graph.function("Identity"), graph.outputs)
    gradients, values = jax.jit(jax.grad(loss, has_aux=True))(graph.params, record["x"])
    assert agree(values, [record["y"]])

    def holding(weight):
        return [n for n, x in graph.params.items() if np.array_equal(x, weight)]

    for weight, gradient in record["weights"]:
        total = sum(gradients[n] for n in holding(weight))
        assert abs(total - gradient).max() <= 1e-4 * abs(gradient).max() + 1e-6
    assert len(graph.params) == len(record["weights"])
    assert not any(map(holding, record.get("statistics", [])))


def test_params_that_hold_moving_statistics_are_still_taken(opened, tmp_path):
    record = KERAS["causal_convolutions"]
    graph, every = (
        opened(record, trainable=True),
        opened(record, trainable=opened(record).constants).params,
    )
    earlier = {name: x for name, x in every.items() if x.ndim}
    assert len(earlier) - len(graph.params) == len(record["statistics"]) == 4
    f = jax.jit(graph.function("Identity"))
    assert agree([f(earlier, {"x": record["x"]})["Identity"]], [record["y"]])
    graph.save(tmp_path / "again.pb", earlier)


def counting_to(n, *more):
    """A loop that halves `x`, `n` times."""

    def variable(name, first, then):
        return [
            node(f"{name}_in", "Enter", first, frame_name='s: "loop"'),
            node(name, "Merge", f"{name}_in", f"{name}_next"),
            node(f"{name}_on", "Switch", name, "go"),
            node(f"{name}_next", "NextIteration", then),
            node(f"{name}_out", "Exit", f"{name}_on"),
        ]

    return [
        *(placeholder("x"), const("zero", 0, "INT32"), const("one", 1, "INT32")),
        *(const("n", n, "INT32"), const("half", 0.5), *more),
        *(node("below", "Less", "i", "n"), node("go", "LoopCond", "below")),
        *(node("more", "Add", "i_on:1", "one"), *variable("i", "zero", "more")),
        *(node("less", "Mul", "y_on:1", "noise" if more else "half"), *variable("y", "x", "less")),
    ]


def test_the_program_does_not_grow_with_the_count(load):
    def program(n):
        return str(jax.make_jaxpr(load(*counting_to(n)).function("y_out"))({}, {"x": 1.0}))

    assert "length=100000" in program(100_000)
    assert program(100_000).replace("100000", "3") == program(3)


def test_a_constant_in_a_loop_can_be_trained_but_a_value_in_it_is_no_output(load):
    graph = load(*counting_to(3), trainable="half")
    f = graph.function("y_out")
    assert jax.grad(lambda p: f(p, {"x": 8.0})["y_out"])(graph.params) == {"half": 6}
    assert graph.outputs == ["i_out", "y_out"]
    with pytest.raises(jo.UnsupportedOpError, match="an output lies in a loop"):
        graph.function("less")


def test_a_function_is_planned_once(load, monkeypatch):
    f = load(*counting_to(2)).function("y_out")
    f({}, {"x": 1.0})
    monkeypatch.setattr(schedule, "needed", None)
    assert f({}, {"x": 8.0}) == {"y_out": 2}


@pytest.mark.thorough
def test_a_loop_that_stops_on_the_data_needs_a_bound(opened):
    record = PROGRAMS["stops_on_the_data"]
    graph, x = opened(record), record["x"]

    def loss(**options):
        return lambda x: graph.function("Identity", **options)({}, {"x": x})["Identity"].sum()

    with pytest.raises(jo.UnsupportedOpError, match="max_steps=100"):
        jax.jit(jax.grad(loss()))(x)
    assert np.isfinite(jax.jit(lambda x: jax.jvp(loss(), (x,), (x,))[1])(x))
    assert np.isnan(jax.jit(loss(max_steps=2))(x))
    with pytest.raises(ValueError, match="past max_steps, which is 2"):
        loss(max_steps=2)(x)
    with pytest.raises(ValueError, match="max_steps must be from 0"):
        graph.function("Identity", max_steps=-1)


@pytest.mark.thorough
@pytest.mark.parametrize("form", FORMS)
def test_an_assertion_in_a_loop_marks_the_outputs(opened, form):
    f = jax.jit(opened(PROGRAMS["assertion_in_a_loop"], form).function("Identity"))
    feeds = {"x": np.full((1, 3), 600, np.float32)}
    assert np.isnan(f({}, feeds)["Identity"]).all()
    with pytest.raises(ValueError, match="condition is False"), jo.checked():
        f({}, feeds)


@pytest.mark.thorough
def test_each_step_draws_anew_and_so_needs_a_key(load):
    draw = node("noise", "RandomUniform", "none", "^more", dtype="type: DT_FLOAT", seed="i: 1")
    f = load(*counting_to(300, const("none", [], "INT32"), draw)).function(["y_out"])
    with pytest.raises(jo.UnsupportedOpError, match=r"node 'noise'.*pass key="):
        f({}, {"x": 1.0})
    f = load(*counting_to(2, const("none", [], "INT32"), draw)).function(["y_out"])
    keys = jax.random.split(jax.random.key(0), 4000)
    products = jax.jit(jax.vmap(lambda key: f({}, {"x": 1.0}, key)["y_out"]))(keys)
    assert abs(products.mean() - 1 / 4) < 0.02  # the square of one draw has the mean 1/3


FLOAT = "type: DT_FLOAT"


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "distribution"),
    [
        ("RandomUniform", ["shape"], dict(dtype=FLOAT), stats.uniform()),
        ("RandomStandardNormal", ["shape"], dict(dtype=FLOAT), stats.norm()),
        ("TruncatedNormal", ["shape"], dict(dtype=FLOAT), stats.truncnorm(-2, 2)),
        ("RandomGamma", ["shape", "rate"], {}, stats.gamma(2.5)),
        ("RandomPoissonV2", ["shape", "rate"], {}, stats.poisson(2.5)),
        ("RandomUniformInt", ["shape", "low", "n"], {}, stats.randint(-9, 4000)),
        ("Multinomial", ["logits", "n"], {}, stats.bernoulli(0.75)),
    ],
)
def test_draws_from_a_key(load, op, inputs, attributes, distribution):
    f = load(
        *(const("shape", [4000], "INT32"), const("low", -9, "INT32"), const("n", 4000, "INT32")),
        *(const("rate", 2.5), const("logits", np.log([[1, 3]]))),
        node("y", op, *inputs, **attributes),
    ).function("y")
    with pytest.raises(jo.UnsupportedOpError, match="pass key="):
        f({}, {})
    y = np.ravel(f({}, {}, jax.random.key(0))["y"])
    assert stats.ks_2samp(y, distribution.rvs(4000, random_state=0), method="asymp").pvalue > 1e-3
