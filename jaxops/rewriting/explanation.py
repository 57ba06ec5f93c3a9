"""The table that `explain` gives."""

import collections
import dataclasses
import functools
import os
from typing import NamedTuple

from jaxops.core.errors import describe
from jaxops.rewriting.compat import Equation
from jaxops.rewriting.interpreter import variables
from jaxops.rewriting.source_info import line_in_a_library, line_of
from jaxops.rewriting.walk import Replaced, RewrittenJaxpr

OUTSIDE_GRAD = (
    "This function holds a backward pass that is already written, and that stays as it is."
    " Put accelerate inside grad: jax.grad(jo.accelerate(loss))."
)


class Row(NamedTuple):
    """`times` equal things at one line. Each became the `op`, or was left for the `reason`."""

    line: str
    was: str
    op: str | None
    reason: str | None
    times: int = 1


@dataclasses.dataclass(frozen=True, repr=False)
class Explanation:
    """What `accelerate` does to a function. It prints as a table."""

    rows: tuple[Row, ...]
    is_outside_grad: bool

    def __repr__(self) -> str:
        table = [("Line", "Times", "Was", "On a CPU")] + [
            (os.path.basename(row.line), str(row.times), row.was, row.op or f"left: {row.reason}")
            for row in self.rows
        ]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ["  ".join(map(str.ljust, cells, widths)).rstrip() for cells in table]
        lines = lines if self.rows else ["Nothing here is a layer that jaxops speeds up."]
        return "\n".join(lines + [OUTSIDE_GRAD] * self.is_outside_grad)


def explained(jaxpr: RewrittenJaxpr) -> Explanation:
    @functools.cache
    def counted(jaxpr: RewrittenJaxpr, is_outermost: bool) -> collections.Counter[Row]:
        """A row from inside a library's own `jit` has no line until it takes its caller's."""
        counts = collections.Counter[Row]()
        for equation, outcome in jaxpr.findings:
            if isinstance(outcome, RewrittenJaxpr):
                rows = counted(outcome, False)
            elif isinstance(outcome, Replaced):
                rows = collections.Counter([Row("", _what(equation, outcome), outcome.op, None)])
            else:
                rows = collections.Counter([Row("", _what(equation, None), None, outcome)])
            if rows:
                line = line_of(equation) or (line_in_a_library(equation) if is_outermost else "")
            for row, times in rows.items():
                counts[row._replace(line=row.line or line)] += times
        return counts

    rows = (row._replace(times=times) for row, times in counted(jaxpr, True).items())
    return Explanation(tuple(rows), jaxpr.meets_a_backward_pass)


def _what(equation: Equation, replaced: Replaced | None) -> str:
    name = equation.params.get("name", equation.primitive.name).lstrip("_")
    if replaced and replaced.earlier:
        name += f" and {len(replaced.earlier)} before it"
    atoms = variables(equation.invars)[:2] or equation.outvars[:1]
    return f"{name}: {', '.join(describe(atom.aval) for atom in atoms)}"
