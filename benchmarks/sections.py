"""The sections of the benchmark, and running one."""

import re
import sys
from pathlib import Path

import jax
import numpy as np

from benchmarks import chart, checks, core_ops, layers, measuring, report, sequences
from benchmarks.families import FAMILIES, of_every_family
from benchmarks.models import training
from benchmarks.peers import work
from benchmarks.rows import Mode, Row
from benchmarks.saved import loading, pretrained, running
from benchmarks.unchanged import gradients

UNCHANGED = "Unchanged models, with `accelerate`"
SECTIONS = {
    UNCHANGED: gradients.ROWS,
    "Unchanged models of other kinds": gradients.VARIED,
    "Unchanged models, with `accelerate` elsewhere": gradients.ELSEWHERE,
    "Whole models": training.ROWS,
    "The five core ops": core_ops.ROWS,
    "Raising from compiled code": checks.ROWS,
    "Layers": layers.ROWS,
    "Sequence ops": sequences.ROWS,
    "Sequence ops: memory": sequences.MEMORY,
    "Layers at a tenth of the size": layers.SMALLER,
    "Growth at ten times the size": core_ops.GROWN + layers.GROWN,
    "Saved models": running.ROWS,
    "Pretrained models": pretrained.ROWS,
    "Loading a file": loading.ROWS,
    "Beside other libraries": work.ROWS,
    "Tuned rules": of_every_family("TUNED"),
    "Large windows and other fallbacks": of_every_family("FALLBACKS"),
    **{f"Family `{name}`": family.ROWS for name, family in FAMILIES.items()},
}
MEASURES = {
    Mode.STEP: training.measure,
    Mode.GRADIENT: gradients.measure,
    Mode.LOSS: gradients.measure,
    Mode.LOADED: running.measure,
    Mode.INFERENCE: running.measure,
    Mode.PRETRAINED: pretrained.measure,
    Mode.MEMORY: sequences.measure_memory,
    Mode.LOADING: loading.measure,
}


def matching(title: str, pattern: str) -> list[Row]:
    return [row for row in SECTIONS[title] if re.search(pattern, f"{title}: {row.work}")]


def run(title: str, pattern: str, rounds: int, picture: Path | None) -> str:
    """Return the table of the rows that match, and draw its chart in `picture`."""
    jax.config.update("jax_default_matmul_precision", "highest")  # or a GPU's results would differ
    rows, results = matching(title, pattern), []
    before = _ticks()
    for number, row in enumerate(rows, 1):
        print(f"{title} [{number}/{len(rows)}] {row.work}, {row.mode.value}", file=sys.stderr)
        results.append((row, MEASURES.get(row.mode, measuring.measure)(row, rounds)))
    if picture:
        chart.draw(results, picture)
    table, ticks = report.section(title, results), _ticks() - before
    if not ticks.any():
        return table
    return f"{table}\n\nThe host took {ticks[-1] / ticks.sum():.0%} of the cores' time for others."


def _ticks() -> np.ndarray:
    """Return Linux's counts of the cores' time. The last is what a virtual machine was denied."""
    stat = Path("/proc/stat")
    return np.array(stat.read_text().split()[1:9] if stat.exists() else [], int)
