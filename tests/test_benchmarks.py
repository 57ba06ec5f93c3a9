"""That the benchmark runs and is honest. Nothing here depends on a time."""

import jax.numpy as jnp
import pytest

import jaxops as jo
from benchmarks.__main__ import main
from benchmarks.measuring import Contender, measure
from benchmarks.models import designs, training
from benchmarks.report import report
from benchmarks.rows import Mode, Rival, Row, normal


def row(mode, rival):
    return Row("flipping", mode, lambda: [normal(4)], jo.reverse, [Rival("theirs", rival, 0.8)])


def test_the_command_prints_progress_and_a_table(capsys):
    main(["core ops: `reverse`, 64", "--rounds", "1"])
    out, err = capsys.readouterr()
    assert "[2/2]" in err
    assert "forward + backward | `jnp.flip`" in out


@pytest.mark.parametrize("mode", [Mode.EAGER, Mode.FORWARD, Mode.BOTH, Mode.IN_PLACE])
def test_results_are_compared_first(mode):
    measure(row(mode, jnp.flip), rounds=1)
    with pytest.raises(AssertionError, match="jaxops and theirs disagree"):
        measure(row(mode, jnp.negative), rounds=1)


def test_a_loss_is_shown():
    slow, fast = Contender(None, times=[2e-3]), Contender(None, times=[1e-3])
    assert "0.50  | 0.8, MISSED" in report({"": [(row(Mode.EAGER, jnp.flip), [slow, fast])]}, 1)


@pytest.mark.thorough
def test_whole_models_are_compared_first():
    inputs = designs.bilstm(batch=2, frames=10)
    ours = training.gradients("jaxops", "bilstm", inputs)
    training.compare(ours, "Flax", "bilstm", inputs)
    ours["forward"]["bias"] = ours["forward"]["bias"] * 1.0001
    with pytest.raises(AssertionError, match="jaxops and Flax disagree"):
        training.compare(ours, "Flax", "bilstm", inputs)
