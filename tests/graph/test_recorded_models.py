"""Small models and edge cases, beside what TensorFlow, Keras and ND4J recorded for them."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxops as jo
from tests.graph.test_conformance import DATA, pytestmark  # noqa: F401

FOLDER = DATA / "models"
INDEX = FOLDER / "index.json"
CASES = {case["name"]: case for case in json.loads(INDEX.read_text())} if INDEX.exists() else {}


def opened(name, **options):
    case = CASES[name]
    load = jo.load_samediff if case["file"].endswith(".fb") else jo.load_graphdef
    stored = dict(np.load(FOLDER / case["arrays"]))
    feeds = {feed: stored[f"feed_{i}"] for i, feed in enumerate(case["feeds"])}
    return load(FOLDER / case["file"], **options), feeds, stored


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit], ids=["eager", "jit"])
@pytest.mark.parametrize("name", CASES)
def test_values_and_gradients(name, wrap):
    case, (graph, feeds, stored) = CASES[name], opened(name)
    assert not graph.unsupported and len(graph.inputs) == len(feeds)
    f = graph.function(case["outputs"])
    if (name, wrap) == ("bitcast_int64", jax.jit):
        with pytest.raises(jo.UnsupportedOpError, match="jax_enable_x64"):
            wrap(f)(graph.params, feeds)
        return
    if name == "cast_out_of_range":  # TensorFlow promises no value, but there is only one here
        stored |= {f"output_{i}": y for i, y in enumerate(f({}, feeds).values())}
    if name == "sd_range_down":  # ND4J drops the last value
        stored |= {
            name: np.append(stored[name], np.int32(1)) for name in stored if len(stored[name]) == 2
        }
    results = wrap(f)(graph.params, feeds)
    for i, output in enumerate(case["outputs"]):
        wanted = jnp.asarray(stored[f"output_{i}"])
        np.testing.assert_allclose(results[output], wanted, 1e-4, 1e-5, strict=True)
    if feed := case.get("gradient_of"):
        bounded = graph.function(case["outputs"], max_steps=50) if wrap is jax.jit else f

        def loss(x):
            ys = bounded({}, {feed: x}).values()
            return sum((y**2).sum() for y in ys if y.dtype.kind == "f")

        error = abs(wrap(jax.grad(loss))(feeds[feed]) - stored["gradient"]).max()
        assert error <= 1e-4 * abs(stored["gradient"]).max()


@pytest.mark.parametrize("name", [n for n in CASES if "keras" in CASES[n]["file"]])
def test_any_batch_size_and_one_scan_for_each_loop(name):
    case, (graph, feeds, _) = CASES[name], opened(name, trainable=True)
    f, x = graph.function(case["outputs"]), feeds["x:0"]
    for size in 0, 1, 5:
        batch = jax.ShapeDtypeStruct((size, *x.shape[1:]), x.dtype)
        traced = jax.make_jaxpr(f)(graph.params, {"x": batch})
        assert size in traced.out_avals[0].shape
    loops = [e.primitive.name for e in traced.eqns if e.primitive.name in ("scan", "while")]
    count = case.get("trip_count")
    assert loops == ([] if not count else ["while"] if count == "data" else ["scan"])
