"""Each implementation beside `"plain"`, on the samples that it declares around its thresholds."""

import re
import sys
from typing import Any

import jax

import jaxops as jo
from benchmarks import measuring, report
from benchmarks.rows import Mode
from jaxops.core.compat import default_platform
from jaxops.core.implementation import Implementation
from jaxops.core.precision import is_inexact
from tools.implementations import as_call, declared, share_chosen

TITLE, LEVEL = "Crossover", 0.8
_COLUMNS = "Name", "Sample", "Forced", "Chosen", "Usual", "Plain", "Compile", "Threshold"
_LEGEND = f"""Forced and Usual are times faster than plain, with any gradient: for the
implementation, and for the usual choice. Compile is their seconds. A threshold holds if the usual
choice has {LEVEL} of the best speed. Some give up speed so that a model compiles sooner."""


def matching(pattern: str) -> list[tuple[Implementation, Any]]:
    here = [each for each, _ in declared() if each.runs_on(default_platform())]
    every = [(each, sample) for each in here for sample in each.samples]
    return [row for row in every if re.search(pattern, f"crossover: {row[0].name} {row[1]}")]


def run(pattern: str, rounds: int) -> str:
    rows, table = matching(pattern), [_COLUMNS]
    for number, (implementation, sample) in enumerate(rows, 1):
        print(f"{TITLE} [{number}/{len(rows)}] {implementation.name}, {sample}", file=sys.stderr)
        table.append(_row(implementation, sample, rounds))
    return f"{report.titled(TITLE, table)}\n\n{_LEGEND}"


def _row(implementation: Implementation, sample: Any, rounds: int) -> tuple[str, ...]:
    function, arrays = as_call(sample)
    has_floats = any(map(is_inexact, jax.tree.leaves(jax.eval_shape(function, *arrays))))
    mode = Mode.BOTH if has_floats else Mode.FORWARD
    mode = Mode.IN_PLACE if str(sample.op).endswith(".inplace") else mode
    contenders = []
    for name in "plain", implementation.name, None:
        with jo.prefer(name):
            contenders.append(measuring.prepare(function, mode, arrays))
    measuring.take_turns(contenders, rounds, settle=False)
    plain, forced, usual = contenders
    verdict = "holds" if usual.speedup_over(forced) >= LEVEL else "FORCED IS FASTER"
    return (
        f'`"{implementation.name}"`',
        f"`{sample}`",
        f"{forced.speedup_over(plain):.2f}",
        {0: "no", 1: "yes"}.get(share_chosen(implementation, function, arrays), "in part"),
        f"{usual.speedup_over(plain):.2f}",
        report.time_of(plain.times),
        " / ".join(f"{each.compile_seconds or 0:.1f}" for each in (forced, usual)),
        verdict if usual.speedup_over(plain) >= LEVEL else "PLAIN IS FASTER",
    )
