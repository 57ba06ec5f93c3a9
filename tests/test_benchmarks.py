"""That the benchmark runs and is honest. Nothing here depends on a time."""

import dataclasses

import jax.numpy as jnp
import pytest

import jaxops as jo
from benchmarks.__main__ import main
from benchmarks.measuring import Contender, measure
from benchmarks.models import designs, training
from benchmarks.report import section
from benchmarks.rows import Mode, Rival, Row, normal


def row(mode, rival):
    return Row("flipping", mode, lambda: [normal(4)], jo.reverse, [Rival("theirs", rival)])


@pytest.mark.thorough
def test_the_command_prints_progress_and_a_table(capfd):
    main(["core ops: `reverse`, 64", "--rounds", "1"])
    out, err = capfd.readouterr()
    assert "[2/2]" in err
    assert "forward + backward | `jnp.flip`" in out


@pytest.mark.parametrize("mode", [Mode.EAGER, Mode.FORWARD, Mode.BOTH, Mode.IN_PLACE])
def test_results_are_compared_first(mode):
    measure(row(mode, jnp.flip), rounds=1)
    with pytest.raises(AssertionError, match="jaxops and theirs disagree"):
        measure(row(mode, jnp.negative), rounds=1)


def test_a_loss_is_shown_with_its_reason():
    slow, fast = Contender(None, times=[2e-3]), Contender(None, times=[1e-3])
    known = dataclasses.replace(row(Mode.EAGER, jnp.flip), work="`log_softmax`, 4")
    lost, won = (section("", [(known, pair)]) for pair in ([slow, fast], [fast, slow]))
    assert "0.50" in lost and "second sum" in lost
    assert "2.00" in won and "second sum" not in won


def test_growth_is_from_the_usual_size():
    usual = row(Mode.BOTH, jnp.flip)
    grown = dataclasses.replace(usual, inputs=lambda: [normal(40)], usual=usual)
    assert len(measure(grown, rounds=1)) == 4
    figures = (12, 100, 0), (30, 50, 80), (1, 10, 0), (2, 10, 4)
    contenders = [Contender(None, *memory, times=[time]) for time, *memory in figures]
    *_, time, residuals, temporaries, _ = section("", [(grown, contenders)]).split("|")
    assert [*map(str.strip, (time, residuals, temporaries))] == [
        "12.0 / 15.0",
        "10.0 / 5.0",
        "- / 20.0",
    ]


@pytest.mark.thorough
def test_whole_models_are_compared_first():
    inputs = designs.bilstm(batch=2, frames=10)
    ours = training.gradients("jaxops", "bilstm", inputs)
    training.compare(ours, "Flax", "bilstm", inputs)
    ours["forward"]["bias"] = ours["forward"]["bias"] * 1.0001
    with pytest.raises(AssertionError, match="jaxops and Flax disagree"):
        training.compare(ours, "Flax", "bilstm", inputs)


@pytest.mark.thorough
def test_the_crossover_has_a_row_on_each_side_of_a_threshold(capfd):
    main(["crossover: unrolled repeat", "--rounds", "1"])
    rows = [line.split("|") for line in capfd.readouterr().out.splitlines() if "repeat(" in line]
    assert [row[4].strip() for row in rows] == ["yes", "no"]
