"""Charts of a section."""

import re
from pathlib import Path

import jax
import numpy as np

from benchmarks.report import Result, machine


def draw_times(results: list[Result], path: Path) -> None:
    """Draw each unchanged model's time with `accelerate`, without it, and in PyTorch."""
    from matplotlib.figure import Figure

    figure = Figure((8, 0.9 + 0.5 * len(results)), layout="constrained")
    axes, places = figure.subplots(), np.arange(len(results))
    bars = [(1, "JAX", "0.7"), (0, "JAX with accelerate", "C0"), (2, "PyTorch", "C1")]
    for offset, (i, label, colour) in enumerate(bars[: len(results[0][1])], -1):
        times = [1e3 * np.median(contenders[i].times) for _, contenders in results]
        drawn = axes.barh(places + 0.28 * offset, times, 0.28, label=label, color=colour)
        axes.bar_label(drawn, fmt="{:,.0f}", padding=2, fontsize=8)
    axes.set_yticks(places, [re.sub(",.*, ", "\n", row.work) for row, _ in results], fontsize=9)
    axes.set_xlabel(f"milliseconds for a gradient step: JAX {jax.__version__}, {machine()}")
    axes.margins(x=0.08, y=0.02)
    axes.spines[["top", "right"]].set_visible(False)
    axes.invert_yaxis()
    axes.legend(loc="upper right", frameon=False)
    figure.savefig(path, dpi=100)


def draw_ratios(results: list[Result], path: Path) -> None:
    """Draw each row that has a target beside its first rival."""
    from matplotlib.figure import Figure

    results = [(row, contenders) for row, contenders in results if row.rivals[0].target]
    ratios = [ours.speedup_over(theirs) for _, (ours, theirs, *_) in results]
    labels = [f"{row.work}\nagainst {row.rivals[0].label}".replace("`", "") for row, _ in results]
    targets = [row.rivals[0].target for row, _ in results]
    colours = [
        "C0" if ratio >= target else "C1" for ratio, target in zip(ratios, targets, strict=True)
    ]
    figure = Figure((9, 1 + 0.45 * len(results)), layout="constrained")
    axes = figure.subplots()
    axes.barh(labels, [ratio - 1 for ratio in ratios], left=1, color=colours)
    axes.plot(targets, labels, "k|", markersize=20, label="target (orange: missed)")
    for label, ratio, target in zip(labels, ratios, targets, strict=True):
        axes.text(max(ratio, target) * 1.04, label, f"{ratio:.1f}x", va="center")
    axes.set(
        title=f"Forward + backward, JAX {jax.__version__}",
        xscale="log",
        xlim=(0.9, 1.4 * max(ratios)),
        xlabel="times as fast as plain JAX",
    )
    axes.set_xticks([1, 2, 5, 10, 20], ["1", "2", "5", "10", "20"])
    axes.tick_params(labelsize=8)
    axes.invert_yaxis()
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=90)
