"""Frozen graphs beside the values and gradients that the real TensorFlow recorded for them."""

import jax
import numpy as np
import pytest

import jaxops as jo
from tests import departures
from tests.helpers import released_ops
from tests.nd4j.test_recorded import agree
from tests.store import RECORDED, load

GRAPHS = load(RECORDED / "tensorflow-2.22.1/graphs.npz")

OTHER_GRADIENTS = {f"{row.gradients} at ties" for row in departures.TENSORFLOW}
# These write into a variable, check, or were dropped from TensorFlow, so nothing can record them.
NOT_RECORDED = set(
    """ScatterAdd ScatterSub ScatterMul ScatterDiv ScatterMax ScatterMin ScatterUpdate ScatterNdAdd
    ScatterNdSub ScatterNdUpdate ParallelConcat Assert TopK InvertPermutation""".split()  # noqa: SIM905
)


@pytest.mark.thorough
@pytest.mark.parametrize("name", GRAPHS)
def test_values_and_gradients(name, tmp_path):
    record = GRAPHS[name]
    record["model"].tofile(tmp_path / "model.pb")
    f = jo.load_graphdef(tmp_path / "model.pb").function(record["outputs"])

    def loss(inputs):
        results = f({}, {f"x{i}": x for i, x in enumerate(inputs)})
        ys = [results[output] for output in record["outputs"]]
        pairs = zip(ys, record.get("cotangents", []), strict=False)
        return sum(((y * g).sum() for y, g in pairs), 0.0), ys

    if name.startswith("Unique"):  # the values decide the shape, and TensorFlow has no gradient
        assert agree(loss(record["inputs"])[1], record["values"])
        return
    gradients, values = jax.jit(jax.grad(loss, has_aux=True))(record["inputs"])
    assert agree(values, record["values"])
    if "gradients" in record:
        assert agree(gradients, record["gradients"]) == (name not in OTHER_GRADIENTS)
        totals = (sum(map(np.sum, each)) for each in (gradients, record["gradients"]))
        np.testing.assert_allclose(*totals, 1e-3, 1e-4)  # a tie shares the same gradient out


def test_every_differentiable_op_was_recorded():
    ours = [op for op in released_ops() if op.differentiable]
    assert {name for op in ours for name in op.names_in("tensorflow")} - set(GRAPHS) == NOT_RECORDED
