"""Going through a jaxpr once, to settle what takes the place of each equation."""

import dataclasses
import functools
import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import jax

from jaxops.core.compat import in_classic_form
from jaxops.rewriting import families  # noqa: F401, it fills the table
from jaxops.rewriting.compat import Equation, in_the_form_of, inner_jaxprs, with_params
from jaxops.rewriting.def_use import DefUse
from jaxops.rewriting.index_checks import marked_like, with_checked_index
from jaxops.rewriting.interpreter import Instruction, as_function, bind
from jaxops.rewriting.match import Candidate, Place
from jaxops.rewriting.normal_form import NormalForm
from jaxops.rewriting.remat import with_recomputed_input
from jaxops.rewriting.replacement import Replacement, flags
from jaxops.rewriting.source_info import came_through
from jaxops.rewriting.table import consult, near_miss

LOOPS = {"scan", "while", "cond"}  # to XLA, a branch is as far from the main program
LOOKS_INSIDE = LOOPS | {"jit", "remat2", "shard_map"}
HAS_ITS_OWN_RULE = {"custom_jvp_call": "custom_jvp", "custom_vjp_call": "custom_vjp"}


class Replaced(NamedTuple):
    """The op that took an equation's place, and that of the `earlier` ones."""

    op: str
    earlier: Sequence[Equation] = ()


class Finding(NamedTuple):
    """What became of an equation: an op, a reason to leave it, its rewritten inside, or nothing."""

    equation: Equation
    outcome: "Replaced | str | RewrittenJaxpr | None"


@dataclasses.dataclass(eq=False)
class RewrittenJaxpr:
    """The instructions that take the place of a jaxpr's equations."""

    def_use: DefUse
    steps: list[Instruction] = dataclasses.field(default_factory=list)
    findings: list[Finding] = dataclasses.field(default_factory=list)
    changes: bool = False
    meets_a_backward_pass: bool = False

    @functools.cached_property
    def run(self) -> Callable[..., list[Any]]:
        jaxpr, consts = self.def_use.jaxpr, self.def_use.consts
        run = as_function(self.steps, [*consts, *jaxpr.invars], jaxpr.outvars)
        return lambda *arrays: run(*consts.values(), *arrays)

    @functools.cached_property
    def jaxpr(self) -> Any:
        """Traced when first needed, since only then are the axes of a `shard_map` bound."""
        return jax.make_jaxpr(self.run)(*(var.aval for var in self.def_use.jaxpr.invars))


# By jaxpr, for as long as JAX keeps it: an inner `jit` is then rewritten and compiled only once.
_cache = weakref.WeakKeyDictionary[Any, dict[Hashable, RewrittenJaxpr]]()


@dataclasses.dataclass(frozen=True)
class Walk:
    """What to do to a jaxpr and to those inside it."""

    checks_indices: bool
    rewrites: bool = True
    explains: bool = False
    place: Place = dataclasses.field(default_factory=Place)

    def cached(self, jaxpr: Any) -> RewrittenJaxpr:
        by_key = _cache.setdefault(jaxpr, {})
        key = self, flags()
        if key not in by_key:
            by_key[key] = self.rewritten(jaxpr)
        return by_key[key]

    def rewritten(self, jaxpr: Any) -> RewrittenJaxpr:
        normal_form = NormalForm(def_use := DefUse(jaxpr))
        result, absorbed = RewrittenJaxpr(def_use), set[int]()
        transposed = {id(each) for each in def_use.jaxpr.eqns if came_through("transpose", each)}
        result.meets_a_backward_pass = bool(transposed)
        for equation in reversed(def_use.jaxpr.eqns):  # so that a chain is met at its end
            if id(equation) in absorbed:
                continue
            place = Place(
                self.place.in_a_loop,
                self.place.outside_grad or bool(transposed),
                self.place.in_a_backward_pass or id(equation) in transposed,
            )
            step, outcomes = self._replaced(Candidate(equation, normal_form, place))
            outcomes = outcomes or [None] * self.explains
            for outcome in reversed(outcomes):
                result.findings.append(Finding(equation, outcome))
                if isinstance(outcome, Replaced):
                    absorbed.update(map(id, outcome.earlier))
                elif isinstance(outcome, RewrittenJaxpr):
                    result.meets_a_backward_pass |= outcome.meets_a_backward_pass
            result.steps.append(step or Instruction.of(equation))
            result.changes |= step is not None
        result.steps.reverse()
        result.findings.reverse()
        return result

    def _replaced(self, candidate: Candidate) -> tuple[Instruction | None, list[Any]]:
        equation, name = candidate.equation, in_classic_form(candidate.equation)[0]
        checks = self.checks_indices and not candidate.place.in_a_backward_pass
        if checks and (checked := with_checked_index(equation)):
            return checked, [] if name == "convert_element_type" else [Replaced("index checked")]
        found = consult(candidate) if self.rewrites else None
        if checks and isinstance(found, Replacement) and any(map(with_checked_index, found.chain)):
            found = "it holds an index that is checked"
        if isinstance(found, Replacement):
            found = with_recomputed_input(candidate, found)
            return found.instruction(), [Replaced(found.op, found.chain[:-1])]
        if name in HAS_ITS_OWN_RULE:
            return self._beside_its_rule(equation)
        if self.rewrites and self.explains and not candidate.place.in_a_backward_pass:
            found = found or near_miss(candidate)
        outcomes = [found] if found else []
        if name not in LOOKS_INSIDE:
            return None, outcomes
        # Code for a platform is tuned already, perhaps by this walk.
        walk = self._only_checking if equation.params.get("branches_platforms") else self
        in_a_loop = candidate.place.in_a_loop or name in LOOPS
        walk = dataclasses.replace(walk, place=candidate.place._replace(in_a_loop=in_a_loop))
        inside = [*map(walk.cached, jax.tree.leaves(inner_jaxprs(equation)))]
        if not any(each.changes for each in inside):
            return None, [*outcomes, *inside]
        enter = functools.partial(walk._enter, equation)
        return Instruction(equation, equation.invars, enter), [*outcomes, *inside]

    def _beside_its_rule(self, equation: Equation) -> tuple[Instruction | None, list[Any]]:
        name, params = in_classic_form(equation)
        body, rule = params["call_jaxpr"], HAS_ITS_OWN_RULE[name]
        has_layers = self.rewrites and Walk(checks_indices=False).cached(body).changes
        outcomes: list[Any] = [f"a {rule} is kept as its author wrote it"] * has_layers
        if self.checks_indices and (checking := self._only_checking.cached(body)).changes:
            return marked_like(equation, checking.run), [*outcomes, checking]
        return None, outcomes

    @property
    def _only_checking(self) -> "Walk":
        return dataclasses.replace(self, rewrites=False)

    def _enter(self, equation: Equation, *arrays: Any) -> Any:
        params = equation.params
        if equation.primitive.name == "shard_map":
            run = self.cached(params["jaxpr"]).run
            return jax.shard_map(
                lambda *blocks: tuple(run(*blocks)),
                axis_names=params["newly_manual_axes"],
                **{name: params[name] for name in ("mesh", "in_specs", "out_specs", "check_vma")},
            )(*arrays)

        def replaced(jaxpr: Any) -> Any:
            result = self.cached(jaxpr)
            return in_the_form_of(jaxpr, result.jaxpr) if result.changes else jaxpr

        return bind(
            equation, with_params(equation, jax.tree.map(replaced, inner_jaxprs(equation))), *arrays
        )
