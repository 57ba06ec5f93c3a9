"""The table that `explain` gives."""

import collections
import dataclasses
import functools
import os
from typing import Any, NamedTuple

from jaxops.core.compat import in_classic_form, jaxpr_and_consts
from jaxops.core.errors import describe
from jaxops.rewriting.compat import Equation
from jaxops.rewriting.costs import cost_of, repetitions
from jaxops.rewriting.interpreter import variables
from jaxops.rewriting.source_info import line_in_a_library, line_of
from jaxops.rewriting.walk import LOOKS_INSIDE, Replaced, RewrittenJaxpr

OUTSIDE_GRAD = (
    "This function holds a backward pass that is already written. Its convolutions, max pools and"
    " grouped products are rewritten. Attention, norms, recurrences and a loss's last layer gain"
    " only inside grad: jax.grad(jo.accelerate(loss))."
)
NO_REWRITE = "jaxops has nothing quicker for this step alone"
XLAS_PRODUCT = "no op beats XLA's matrix product"
LEAST_SHARE, LEAST_COST = 0.02, 2**16  # for a row that is neither a layer nor nearly one


class Row(NamedTuple):
    """`times` equal things at one line. Each became the `op`, or was left for the `reason`."""

    line: str
    was: str
    op: str | None
    reason: str | None
    times: int = 1


@dataclasses.dataclass(frozen=True, repr=False)
class Explanation:
    """What `accelerate` does to a function, as `explain` returns it. It prints as a table.

    Attributes:
        rows: One for each layer or costly step, the costliest first. A row has the source `line`,
            what the step `was`, how many `times` it occurs, and either the `op` that it became or
            the `reason` why it was left.
        is_outside_grad: Whether the function holds a backward pass. If so, `accelerate` would find
            more inside `jax.grad`.
        costs: For each row, a guess at its share of the time in plain JAX, from 0 to 1.

    Examples:
        >>> jo.accelerate(jnp.argsort).explain(jnp.ones((256, 256))).rows[0].op
        'argsort'
    """

    rows: tuple[Row, ...]
    is_outside_grad: bool
    costs: tuple[float, ...]

    def __repr__(self) -> str:
        table = [("Cost", "Line", "Times", "Was", "On a CPU"), *map(_cells, self.rows, self.costs)]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ["  ".join(map(str.ljust, cells, widths)).rstrip() for cells in table]
        if not self.rows:
            lines = ["Nothing here is costly, or a layer that jaxops speeds up."]
        elif (rest := 1 - sum(self.costs)) >= 0.005:
            lines.append(f"The other {rest:.0%} is in small steps, which are left.")
        return "\n".join(lines + [OUTSIDE_GRAD] * self.is_outside_grad)


def _cells(row: Row, cost: float) -> tuple[str, ...]:
    outcome = row.op or f"left: {row.reason}"
    return f"{cost:.0%}", os.path.basename(row.line), str(row.times), row.was, outcome


def explained(jaxpr: RewrittenJaxpr) -> Explanation:
    @functools.cache
    def costs_in(jaxpr: RewrittenJaxpr, is_outermost: bool) -> dict[Row, float]:
        """A row from inside a library's own `jit` has no line until it takes its caller's."""
        times, costs = collections.Counter[Row](), collections.defaultdict[Row, float](float)
        for equation, outcome in jaxpr.findings:
            is_a_call = isinstance(outcome, RewrittenJaxpr)
            found = costs_in(outcome, False) if is_a_call else _own_cost(equation, outcome)
            line = line_of(equation) or (line_in_a_library(equation) if is_outermost else "")
            for row, cost in found.items():
                once = row._replace(line=row.line or line, times=1)
                times[once] += row.times
                costs[once] += cost * (repetitions(equation) if is_a_call else 1)
        return {row._replace(times=times[row]): cost for row, cost in costs.items()}

    costs = costs_in(jaxpr, True)
    total = sum(costs.values()) or 1
    least = max(LEAST_SHARE * total, LEAST_COST)
    rows = tuple(
        row
        for row in sorted(costs, key=lambda row: -costs[row])
        if row.reason not in (NO_REWRITE, XLAS_PRODUCT) or costs[row] >= least
    )
    return Explanation(rows, jaxpr.meets_a_backward_pass, tuple(costs[row] / total for row in rows))


def _own_cost(equation: Equation, outcome: Any) -> dict[Row, float]:
    if isinstance(outcome, Replaced):
        cost = sum(map(cost_of, [equation, *outcome.earlier]))
        return {Row("", _what(equation, outcome), outcome.op, None): cost}
    name = equation.primitive.name
    reason = outcome or (XLAS_PRODUCT if name == "dot_general" else NO_REWRITE)
    cost = 0 if name in LOOKS_INSIDE else cost_of(equation)  # whose steps have rows of their own
    return {Row("", _what(equation, None), None, reason): cost}


def _what(equation: Equation, replaced: Replaced | None) -> str:
    name, params = in_classic_form(equation)
    if "call_jaxpr" in params:
        name = jaxpr_and_consts(params["call_jaxpr"])[0].debug_info.func_name
    name = params.get("name", name).lstrip("_")
    if replaced and replaced.earlier:
        name += f" and {len(replaced.earlier)} before it"
    atoms = variables(equation.invars)[:2] or equation.outvars[:1]
    return f"{name}: {', '.join(describe(x.aval) for x in atoms if hasattr(x.aval, 'dtype'))}"
