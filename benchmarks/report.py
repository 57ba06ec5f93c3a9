"""The benchmark's tables, in Markdown."""

import os
import platform
import re
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from benchmarks.measuring import Contender
from benchmarks.peers import work as peers
from benchmarks.rows import Mode, Row
from benchmarks.sequences import LENGTHS
from benchmarks.trade_offs import SLOWER, bought_by

Result = tuple[Row, Sequence[Contender]]

_COLUMNS = (
    "Work",
    "Mode",
    "Against",
    "Ratio",
    "Time",
    "Residuals",
    "Temporaries",
    "Compile",
)


def heading(rounds: int) -> str:
    lines = [
        f"# Benchmark on JAX {jax.__version__}",
        "",
        f"Made by `python -m benchmarks` on {machine()}, with Python {platform.python_version()}"
        f" and NumPy {np.__version__}, in {rounds} rounds.",
        "A ratio is the other side's time divided by jaxops', so above 1 jaxops is faster.",
        "In a pair of figures, jaxops' comes first. [Benchmarks](../benchmarks.md) has the method.",
    ]
    if versions := peers.versions():
        lines.append(f"The other libraries are {versions}.")
    return "\n".join(lines)


def section(title: str, results: list[Result]) -> str:
    first = results[0][0]
    if first.mode is Mode.MEMORY:
        table = _memory_table(results)
    elif first.rivals[0].mode is Mode.PEER:
        table = _peer_table(results)
    elif first.mode is Mode.LOADING:
        table = _loading_table(results)
    else:
        table = _growth_table(results) if first.usual else _table(results)
    return titled(title, table)


def titled(title: str, table: list[Any]) -> str:
    # The last column is not padded, since it may hold a sentence.
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    widths[-1] = 3
    table.insert(1, tuple("-" * width for width in widths))
    lines = [f"| {' | '.join(map(str.ljust, cells, widths))} |" for cells in table]
    return "\n".join(["", f"## {title}", "", *lines])


def _growth_table(results: list[Result]) -> list[tuple[str, ...]]:
    """End each row with its figures over those at the usual size."""
    table = [(*_COLUMNS[:-1], "Time grows", "Residuals grow", "Temporaries grow")]
    for row, (ours, theirs, *usual) in results:
        pairs = zip(map(_figures, (ours, theirs)), map(_figures, usual), strict=True)
        by_side = [map(_growth, large, small) for large, small in pairs]
        (cells,) = _cells(row, [ours, theirs])
        table.append((*cells[:-1], *map(" / ".join, zip(*by_side, strict=True))))
    return table


def _loading_table(results: list[Result]) -> list[tuple[str, ...]]:
    """The growth is from a file with a tenth of the layers."""
    table = [("Work", "File", "Time", "Peak memory", "Time grows", "Peak grows")]
    for row, (whole, tenth) in results:
        time, _, peak = map(_growth, _figures(whole), _figures(tenth))
        file, most = memory(whole.residual_bytes), memory(whole.temporary_bytes)
        table.append((row.work, file, time_of(whole.times), most, time, peak))
    return table


def _memory_table(results: list[Result]) -> list[tuple[str, ...]]:
    table = [("Work", *(f"Temporaries, {n:,} tokens" for n in LENGTHS), "Temporaries grow")]
    for row, contenders in results:
        short, long = (each.temporary_bytes for each in contenders)
        table.append((row.work, memory(short), memory(long), _growth(long, short)))
    return table


def _figures(contender: Contender) -> tuple[Any, ...]:
    return np.median(contender.times), contender.residual_bytes, contender.temporary_bytes


def _growth(large: float | None, small: float | None) -> str:
    return f"{large / small:.1f}" if large and small else "-"


def _table(results: list[Result]) -> list[tuple[str, ...]]:
    """Add a column of reasons, if an op is slower than its first rival and one is known."""
    table, reasons = [_COLUMNS], ["What the time buys"]
    for row, (ours, first, *others) in results:
        table += _cells(row, [ours, first, *others])
        reasons += [bought_by(row.work) if ours.speedup_over(first) < SLOWER else ""]
        reasons += [""] * len(others)
    if not any(reasons[1:]):
        return table
    return [(*cells, reason) for cells, reason in zip(table, reasons, strict=True)]


def _peer_table(results: list[Result]) -> list[tuple[str, ...]]:
    """Give each peer a column of ratios."""
    table = [("Work", "Mode", "jaxops", *(rival.label for rival in results[0][0].rivals))]
    ratios = np.array(
        [[ours.speedup_over(p) if p else np.nan for p in peers] for _, (ours, *peers) in results]
    )
    for (row, (ours, *_)), each in zip(results, ratios, strict=True):
        table.append((row.work, row.mode.value, time_of(ours.times), *map(_ratio, each)))
    means = [
        statistics.geometric_mean(known) if (known := [*c[~np.isnan(c)]]) else np.nan
        for c in ratios.T
    ]
    return [*table, ("Geometric mean", "", "", *map(_ratio, means))]


def _ratio(ratio: float) -> str:
    return "-" if np.isnan(ratio) else f"{ratio:.2f}"


def _cells(row: Row, contenders: Sequence[Contender]) -> list[tuple[str, ...]]:
    ours, table = contenders[0], []
    for rival, theirs in zip(row.rivals, contenders[1:], strict=True):
        table.append(
            (
                row.work,
                row.mode.value,
                rival.label,
                _ratio(ours.speedup_over(theirs)),
                f"{time_of(ours.times)} / {time_of(theirs.times)}",
                memory(ours.residual_bytes, theirs.residual_bytes),
                memory(ours.temporary_bytes, theirs.temporary_bytes),
                _compile_times(ours.compile_seconds, theirs.compile_seconds),
            )
        )
    return table


def time_of(times: list[float]) -> str:
    seconds = np.median(times)
    return f"{seconds * 1e6:.0f} us" if seconds < 1e-3 else f"{seconds * 1e3:.1f} ms"


def _compile_times(ours: float | None, theirs: float | None) -> str:
    return f"{ours:.2f} / {theirs:.2f} s" if ours and theirs else ""


def memory(*pair: int | None) -> str:
    def in_units(n: int | None) -> str:
        if n is None:
            return "-"
        return (
            f"{n} B" if n < 2**10 else f"{n / 2**10:.0f} KB" if n < 2**20 else f"{n / 2**20:.1f} MB"
        )

    return "" if pair[0] is None else " / ".join(map(in_units, pair))


def machine() -> str:
    device, cpuinfo = jax.devices()[0], Path("/proc/cpuinfo")
    if device.platform != "cpu":
        return device.device_kind
    named = cpuinfo.exists() and re.search(r"model name\s*: (.*)", cpuinfo.read_text())
    return f"{os.cpu_count()} cores of {named[1] if named else platform.machine()}"
