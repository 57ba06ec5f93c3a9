"""jaxops beside recordings of the real ND4J. Every difference is in `tests/departures.py`."""

import json
import re
from pathlib import Path

import jax
import numpy as np
import pytest
from scipy import stats

import jaxops as jo
from jaxops.nd4j.convention import SYNONYMS, translator
from jaxops.nd4j.encoding import needs_a_key
from tests import departures
from tests.sampling import is_sampled, thorough
from tests.store import RECORDED, load

pytestmark = pytest.mark.nd4j

ROOT = Path(__file__).parents[2]
CALLS, GRAPHS, ARRAYS, DIGITS = (
    load(RECORDED / f"nd4j-1.0.0-M2.1/{part}.npz")
    for part in ("calls", "graphs", "arrays", "digits")
)
DRAWN = {name: record for name, record in GRAPHS.items() if name.endswith(" drawn")}
GRAPHS = {
    name: r for name, r in GRAPHS.items() if "model" in r and name not in DRAWN
}  # else it failed

OTHER_VALUES = {name: right for row in departures.RECORDED for name, right in row.values.items()}
OTHER_GRADIENTS = {name for row in departures.RECORDED for name in row.gradients.split()}
# Aliases, ops that this ND4J lacks or cannot run alone, and one that takes an array of strings.
NOT_IN_THIS_ND4J = {
    "InvertPermutation",
    "assign",
    "check_numerics",
    "identity_n",
    "linspace",
    "noop",
    "not",
    "old_assign",
    "oneslike",
    "rollaxis",
    "stridedslice",
    "tile_to_shape",
}


def agree(ours, theirs, tolerance=1e-4):
    return len(ours) == len(theirs) and all(
        (np.shape(a), a.dtype.kind) == (b.shape, b.dtype.kind)
        and np.allclose(a, b, tolerance, tolerance / 10, equal_nan=True)
        for a, b in zip(ours, theirs, strict=True)
    )


def loaded(data, folder):
    data.tofile(path := folder / "file")
    return path


@pytest.mark.parametrize(
    "name",
    [thorough(name, unless=is_sampled(name, 96)) for name in CALLS if "values" in CALLS[name]],
)
def test_values(name):
    record = CALLS[name]
    try:
        ours = jo.nd4j.call(
            record["name"], record.get("inputs", []), *json.loads(record["arguments"])
        )
    except ValueError:
        ours = []
    assert agree(jax.tree.leaves(ours), record["values"]) == (name not in OTHER_VALUES)
    if right := OTHER_VALUES.get(name):
        assert agree(jax.tree.leaves(ours), [] if right is ValueError else right)


def test_every_departure_has_its_recording():
    assert set(OTHER_VALUES) <= {name for name, record in CALLS.items() if "values" in record}
    assert {name for name, record in GRAPHS.items() if "gradients" in record} >= OTHER_GRADIENTS


@pytest.mark.parametrize(
    "name",
    [
        "invert_permutation of a repeat",
        "invert_permutation out of range",
        "invert_permutation of a matrix",
        "reverse on a missing axis",
        "size_at on a missing axis",
        "gather out of range",
        "range away from its limit",
        "pad reflecting twice",
        "reverse_sequence too long",
    ],
)
def test_both_refuse(name):
    record = CALLS[name]
    assert record["error"]
    with pytest.raises(ValueError):
        jo.nd4j.call(record["name"], record.get("inputs", []), *json.loads(record["arguments"]))


@pytest.mark.parametrize("name", [thorough(name, unless=is_sampled(name, 80)) for name in GRAPHS])
def test_saved_graphs_give_the_values_and_gradients(name, tmp_path):
    record = GRAPHS[name]
    graph = jo.load_samediff(loaded(record["model"], tmp_path))
    f = graph.function(record["outputs"], max_steps=8)

    def loss(params):
        ys = [f(params, {})[output] for output in record["outputs"]]
        pairs = zip(ys, record.get("cotangents", []), strict=False)
        return sum(((y * g).sum() for y, g in pairs), 0.0), ys

    if name == "nonMaxSuppression":  # its shape depends on the weights
        assert agree(loss(graph.params)[1], record["values"])
        return
    gradients, values = jax.jit(jax.grad(loss, has_aux=True))(graph.params)
    assert agree(values, record["values"])
    if name.startswith(("whileLoop", "ifCond", "tensorArray")):  # ND4J has no gradient for these
        differences = central_differences(jax.jit(lambda p: loss(p)[0]), graph.params)
        assert agree(jax.tree.leaves(gradients), differences, 0.05)
    if "gradients" in record:
        ours = jax.tree.leaves(gradients)
        assert agree(ours, record["gradients"]) == (name not in OTHER_GRADIENTS)
        if name in OTHER_GRADIENTS:
            differences = central_differences(jax.jit(lambda p: loss(p)[0]), graph.params)
            assert agree(ours, differences, 0.05)
            assert not agree(record["gradients"], differences, 0.05)


def central_differences(function, params, step=2**-9):
    def slope(name, i):
        ahead, behind = (params | {name: params[name].at[i].add(h)} for h in (step, -step))
        return (function(ahead) - function(behind)) / (2 * step)

    return [
        np.reshape([slope(name, i) for i in np.ndindex(x.shape)], x.shape)
        for name, x in sorted(params.items())
    ]


def test_every_op_was_compared(tmp_path):
    compared = {record["name"] for record in CALLS.values() if "values" in record}
    for record in GRAPHS.values():
        compared |= set(jo.load_samediff(loaded(record["model"], tmp_path)).op_counts)
    compared |= {SYNONYMS.get(name, name) for name in compared}
    entries = translator.library.keys() - SYNONYMS.keys()
    exact = {name for name in entries if not needs_a_key(translator.library[name])}
    departing = {name for row in departures.RECORDED for name in re.findall(r"`(\w+)`", row.op)}
    assert len(exact) > 400
    assert exact - compared - departing == NOT_IN_THIS_ND4J


@pytest.mark.parametrize("name", [thorough(name, unless="dropout" in name) for name in DRAWN])
@pytest.mark.thorough
def test_saved_random_graphs_draw_from_the_same_distribution(name, tmp_path):
    record = DRAWN[name]
    graph = jo.load_samediff(loaded(record["model"], tmp_path))
    f, (theirs,), (output,) = graph.function(record["outputs"]), record["values"], record["outputs"]
    with pytest.raises(jo.UnsupportedOpError, match="draws random numbers; pass key="):
        f(graph.params, {})
    ours = f(graph.params, {}, jax.random.key(0))[output]
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    assert stats.ks_2samp(ours.ravel(), theirs.ravel()).pvalue > 1e-3
    again, other = (jax.jit(f)(graph.params, {}, jax.random.key(n))[output] for n in (0, 1))
    assert np.allclose(again, ours, 1e-4, 1e-5) and not np.allclose(other, ours)


@pytest.mark.parametrize("name", ARRAYS)
def test_saved_arrays(name, tmp_path, x64):
    record = ARRAYS[name]
    graph = jo.load_samediff(loaded(record["model"], tmp_path))
    alone = jo.read_nd4j_array(loaded(record["file"], tmp_path))
    for x in alone, graph.function("x")({}, {})["x"]:
        assert (x.dtype.name, x.tolist()) == (record["dtype"], json.loads(record["text"]))


@pytest.mark.thorough
def test_the_network_that_nd4j_trained():
    record, graph = DIGITS["digits"], jo.load_samediff(ROOT / "notebooks/digits.fb")
    feeds = {"in": jo.read_nd4j_array(ROOT / "notebooks/digits.bin"), "label": record["label"]}
    f = graph.function(["out", "loss"])
    out = jax.jit(f)(graph.params, feeds)["out"]
    gradients = jax.jit(jax.grad(lambda params: f(params, feeds)["loss"]))(graph.params)
    assert agree([out, *jax.tree.leaves(gradients)], [record["out"], *record["gradients"]])
    assert (out.argmax(1) == record["label"].argmax(1)).mean() > 0.8
