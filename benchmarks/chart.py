"""The chart of the unchanged models."""

import re
from pathlib import Path

import jax
import numpy as np

from benchmarks.report import Result, machine


def draw(results: list[Result], path: Path) -> None:
    """Draw how many times as fast as plain JAX each model is with `accelerate`, and in PyTorch."""
    from matplotlib.figure import Figure

    figure = Figure((8, 1.1 + 0.3 * len(results)), layout="constrained")
    axes, places = figure.subplots(), np.arange(len(results))
    bars = [(0, "JAX with jo.accelerate", "C0"), (2, "PyTorch", "C1")]
    for offset, (i, label, colour) in zip(
        [-0.2, 0.2], bars[: len(results[0][1]) - 1], strict=False
    ):
        ratios = np.array([each[i].speedup_over(each[1]) for _, each in results])
        drawn = axes.barh(places + offset, ratios - 1, 0.4, left=1, label=label, color=colour)
        axes.bar_label(drawn, [f"{r:.{1 if r >= 2 else 2}f}" for r in ratios], padding=2, size=7)
    axes.set_yticks(places, [re.sub(r" \(.*\)", "", r.work).replace("`", "") for r, _ in results])
    axes.set_xscale("log")
    axes.set_xticks(ticks := [0.5, 1, 2, 5, 10, 20, 50, 100], map(str, ticks))
    axes.set_xlabel("Times as fast as the same model in plain JAX")
    axes.set_title(f"A gradient step on {machine()}, with JAX {jax.__version__}", size=10)
    axes.axvline(1, color="0.3", linewidth=0.8)
    axes.minorticks_off()
    axes.margins(y=0.01)
    axes.tick_params(labelsize=9)
    axes.spines[["top", "right"]].set_visible(False)
    axes.invert_yaxis()
    axes.legend(loc="lower right", frameon=False)
    figure.savefig(path, dpi=100)
