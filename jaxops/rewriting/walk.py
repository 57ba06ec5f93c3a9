"""Going through a jaxpr once, to settle what takes the place of each equation."""

import dataclasses
import functools
import weakref
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import jax

from jaxops.rewriting import families  # noqa: F401, it fills the table
from jaxops.rewriting.compat import ClosedJaxpr, Equation, Jaxpr, in_the_form_of
from jaxops.rewriting.index_checks import marked_like, with_checked_index
from jaxops.rewriting.interpreter import Step, as_function, bind
from jaxops.rewriting.remat import with_recomputed_input
from jaxops.rewriting.replacement import swapped
from jaxops.rewriting.sites import Flow, Rewrite, Site
from jaxops.rewriting.source_info import came_through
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


# By jaxpr, for as long as JAX keeps it: an inner `jit` is then neither planned nor compiled again.
_plans = weakref.WeakKeyDictionary[Any, dict[Hashable, Plan]]()


@dataclasses.dataclass(frozen=True)
class Walk:
    """What to do to a jaxpr and to those inside it."""

    checks_indices: bool
    rewrites: bool = True

    def plan(self, jaxpr: Any) -> Plan:
        plans = _plans.setdefault(jaxpr, {})
        key = self, jax.enable_x64.value, jax.default_matmul_precision.value
        if key not in plans:
            plans[key] = self.new_plan(jaxpr)
        return plans[key]

    def new_plan(self, jaxpr: Any) -> Plan:
        flow = Flow(jaxpr)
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
        if self.checks_indices and (checked := with_checked_index(equation)):
            is_index = name == "convert_element_type"
            return checked, [] if is_index else [Rewrite("index checked", checked.function)]
        verdict = with_recomputed_input(site, consult(site)) if self.rewrites else None
        if isinstance(verdict, Rewrite):
            if isinstance(step := swapped(site, verdict), Step):
                return step, [verdict]
            verdict = step
        if name in HAS_ITS_OWN_RULE:
            return self._beside_its_rule(equation)
        outcomes = [verdict] if verdict else []
        if name not in LOOKS_INSIDE:
            return None, outcomes
        # Code for a platform is tuned already, perhaps by this walk.
        walk = self._only_checking if equation.params.get("branches_platforms") else self
        plans = [*map(walk.plan, jax.tree.leaves(_jaxprs(equation)))]
        if not any(plan.changes for plan in plans):
            return None, [*outcomes, *plans]
        enter = functools.partial(walk._enter, equation)
        return Step(equation, equation.invars, enter), [*outcomes, *plans]

    def _beside_its_rule(self, equation: Equation) -> tuple[Step | None, list[Any]]:
        body, rule = equation.params["call_jaxpr"], HAS_ITS_OWN_RULE[equation.primitive.name]
        has_layers = self.rewrites and Walk(checks_indices=False).plan(body).changes
        outcomes: list[Any] = [f"a {rule} is kept as its author wrote it"] * has_layers
        if self.checks_indices and (checking := self._only_checking.plan(body)).changes:
            return marked_like(equation, checking.run), [*outcomes, checking]
        return None, outcomes

    @property
    def _only_checking(self) -> "Walk":
        return dataclasses.replace(self, rewrites=False)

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
