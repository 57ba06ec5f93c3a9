"""A chart of the ratios in one section."""

from pathlib import Path

from benchmarks.report import Result


def draw(results: list[Result], title: str, path: Path) -> None:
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
        title=title,
        xscale="log",
        xlim=(0.9, 1.4 * max(ratios)),
        xlabel="times as fast as plain JAX",
    )
    axes.set_xticks([1, 2, 5, 10, 20], ["1", "2", "5", "10", "20"])
    axes.tick_params(labelsize=8)
    axes.invert_yaxis()
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=90)
