"""Going through a jaxpr once, to settle what takes the place of each equation."""

import dataclasses
import functools
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import jax

from jaxops.rewriting import families  # noqa: F401, it fills the table
from jaxops.rewriting.checking import with_checked_index
from jaxops.rewriting.compat import ClosedJaxpr, Equation, Jaxpr, in_the_form_of
from jaxops.rewriting.recomputing import with_recomputed_input
from jaxops.rewriting.sites import Flow, Rewrite, Site
from jaxops.rewriting.sources import came_through
from jaxops.rewriting.steps import Step, as_function, bind
from jaxops.rewriting.swapping import swapped
from jaxops.rewriting.table import consult

LOOKS_INSIDE = {"jit", "scan", "while", "cond", "remat2", "shard_map"}
HAS_ITS_OWN_RULE = {"custom_jvp_call": "custom_jvp", "custom_vjp_call": "custom_vjp"}


class Finding(NamedTuple):
    """What became of an equation: an op, a reason for leaving it, or the plan for its inside."""

    equation: Equation
    outcome: "Rewrite | str | Plan"


@dataclasses.dataclass(eq=False)
class Plan:
    """The steps that take the place of a jaxpr's equations."""

    flow: Flow
    steps: list[Step] = dataclasses.field(default_factory=list)
    findings: list[Finding] = dataclasses.field(default_factory=list)
    changes: bool = False
    meets_a_backward_pass: bool = False

    @functools.cached_property
    def run(self) -> Callable[..., list[Any]]:
        jaxpr, consts = self.flow.jaxpr, self.flow.consts
        run = as_function(self.steps, [*consts, *jaxpr.invars], jaxpr.outvars)
        return lambda *arrays: run(*consts.values(), *arrays)

    @functools.cached_property
    def jaxpr(self) -> Any:
        """Traced when first needed, since only then are the axes of a `shard_map` bound."""
        return jax.make_jaxpr(self.run)(*(var.aval for var in self.flow.jaxpr.invars))


class Walk:
    """It plans a jaxpr only once, however many equations call it."""

    def __init__(self, check_indices: bool) -> None:
        self._check_indices = check_indices
        self._plans: dict[Any, Plan] = {}
        self._shared: dict[Hashable, Any] = {}

    def plan(self, jaxpr: Any) -> Plan:
        if jaxpr not in self._plans:
            self._plans[jaxpr] = self._new_plan(Flow(jaxpr))
        return self._plans[jaxpr]

    def _new_plan(self, flow: Flow) -> Plan:
        plan, absorbed = Plan(flow), set[int]()
        for equation in reversed(flow.jaxpr.eqns):  # so that a chain is met at its end
            if id(equation) in absorbed:
                continue
            step, outcomes = None, list[Any]()
            if came_through("transpose", equation):
                plan.meets_a_backward_pass = True
            else:
                step, outcomes = self._replaced(Site(equation, flow))
            for outcome in reversed(outcomes):
                plan.findings.append(Finding(equation, outcome))
                if isinstance(outcome, Rewrite):
                    absorbed.update(map(id, outcome.earlier))
                elif isinstance(outcome, Plan):
                    plan.meets_a_backward_pass |= outcome.meets_a_backward_pass
            plan.steps.append(step or Step.of(equation))
            plan.changes |= step is not None
        plan.steps.reverse()
        plan.findings.reverse()
        return plan

    def _replaced(self, site: Site) -> tuple[Step | None, list[Any]]:
        equation, name = site.equation, site.equation.primitive.name
        if self._check_indices and (checked := with_checked_index(equation)):
            return checked, [Rewrite("index checked", checked.function)]
        verdict = with_recomputed_input(site, consult(site))
        if isinstance(verdict, Rewrite):
            return swapped(site, verdict, self._shared), [verdict]
        outcomes = [verdict] if verdict else []
        if name in HAS_ITS_OWN_RULE and self.plan(equation.params["call_jaxpr"]).changes:
            return None, [f"a {HAS_ITS_OWN_RULE[name]} is kept as its author wrote it"]
        if name not in LOOKS_INSIDE or equation.params.get("branches_platforms"):
            return None, outcomes  # code for a platform is tuned already, perhaps by this walk
        plans = [*map(self.plan, jax.tree.leaves(_jaxprs(equation)))]
        changes = any(plan.changes for plan in plans)
        step = Step(equation, equation.invars, functools.partial(self._enter, equation))
        return step if changes else None, [*outcomes, *plans]

    def _enter(self, equation: Equation, *arrays: Any) -> Any:
        params = equation.params
        if equation.primitive.name == "shard_map":
            run = self.plan(params["jaxpr"]).run
            return jax.shard_map(
                lambda *blocks: tuple(run(*blocks)),
                axis_names=params["newly_manual_axes"],
                **{name: params[name] for name in ("mesh", "in_specs", "out_specs", "check_vma")},
            )(*arrays)

        def rewritten(jaxpr: Any) -> Any:
            plan = self.plan(jaxpr)
            return in_the_form_of(jaxpr, plan.jaxpr) if plan.changes else jaxpr

        return bind(equation, params | jax.tree.map(rewritten, _jaxprs(equation)), *arrays)


def _jaxprs(equation: Equation) -> dict[str, Any]:
    """Return the parameters that are a jaxpr, or a `cond`'s tuple of them."""
    return {
        name: value
        for name, value in equation.params.items()
        if isinstance(value, Jaxpr | ClosedJaxpr) or name == "branches"
    }
