import argparse
import re
import sys
from pathlib import Path

import jax

from benchmarks import chart, core_ops, layers
from benchmarks.families import FAMILIES, of_every_family
from benchmarks.measuring import measure
from benchmarks.models import training
from benchmarks.peers import work
from benchmarks.report import Result, report
from benchmarks.rows import Mode
from benchmarks.saved import loading, running
from benchmarks.unchanged import gradients

SECTIONS = {
    "Unchanged models, with `accelerate`": gradients.ROWS,
    "Whole models": training.ROWS,
    "Saved models": running.ROWS,
    "Loading a file": loading.ROWS,
    "The five core ops": core_ops.ROWS,
    "Layers": layers.ROWS,
    "Layers at a tenth and at ten times the size": layers.RESIZED,
    "Tuned rules": of_every_family("TUNED"),
    "Large windows and other fallbacks": of_every_family("FALLBACKS"),
    **{f"Family `{name}`": family.ROWS for name, family in FAMILIES.items()},
    "Beside other libraries": work.ROWS,
}
MEASURES = {
    Mode.STEP: training.measure,
    Mode.GRADIENT: gradients.measure,
    Mode.LOADED: running.measure,
    Mode.INFERENCE: running.measure,
    Mode.LOADING: loading.measure,
}


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks", description="Time jaxops beside plain JAX and NumPy."
    )
    parser.add_argument("pattern", nargs="?", default="", help="run the rows that match this regex")
    parser.add_argument("--rounds", type=int, default=15, help="turns for each contender")
    parser.add_argument("--chart", type=Path, help="draw the tuned rules here; needs matplotlib")
    options = parser.parse_args(argv)
    chosen = [
        (title, row)
        for title, rows in SECTIONS.items()
        for row in rows
        if re.search(options.pattern, f"{title}: {row.work}")
    ]
    if not chosen or options.rounds < 1:
        parser.error(f"nothing to run: {len(chosen)} rows match, for {options.rounds} rounds")

    jax.config.update("jax_default_matmul_precision", "highest")  # or a GPU's results would differ
    sections: dict[str, list[Result]] = {}
    for number, (title, row) in enumerate(chosen, 1):
        print(f"[{number}/{len(chosen)}] {row.work}, {row.mode.value}", file=sys.stderr)
        contenders = MEASURES.get(row.mode, measure)(row, options.rounds)
        sections.setdefault(title, []).append((row, contenders))
    print(report(sections, options.rounds))
    if options.chart and (tuned := sections.get("Tuned rules")):
        chart.draw(tuned, f"Forward + backward, JAX {jax.__version__}", options.chart)


if __name__ == "__main__":
    main()
