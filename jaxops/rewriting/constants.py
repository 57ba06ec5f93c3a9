"""Learning about an array that a jaxpr builds from nothing, before the program runs."""

from collections.abc import Callable

import jax
from jax import Array

from jaxops.core.compat import Tracer, eval_context
from jaxops.core.jaxpr_cache import jit_by_jaxpr
from jaxops.rewriting.compat import Atom, Equation
from jaxops.rewriting.interpreter import Step, as_function, variables
from jaxops.rewriting.sites import Flow

MOST_EQUATIONS = 24  # behind one array, which keeps the walk linear


def ask_of_a_constant(atom: Atom, flow: Flow, facts: Callable[[Array], list[Array]]) -> list[bool]:
    """Return the `facts` of the array's value, or none if it is not constant."""
    if (equations := _constant_equations(atom, flow)) is None:
        return []
    steps = [*map(Step.of, flow.in_order(equations))]
    read = variables([atom, *(operand for each in equations for operand in each.invars)])
    consts = {var: flow.consts[var] for var in read if var in flow.consts}
    build = as_function(steps, [*consts], [atom])
    with eval_context():
        return [*map(bool, jit_by_jaxpr(lambda *xs: facts(build(*xs)[0]), *consts.values()))]


def _constant_equations(atom: Atom, flow: Flow) -> list[Equation] | None:
    """Return the equations behind `atom`, if they are few and need no argument."""
    found: list[Equation] = []
    waiting = variables([atom])
    while waiting:
        var = waiting.pop()
        if var in flow.consts and not isinstance(flow.consts[var], Tracer | jax.Ref):
            continue
        if not (equation := flow.producer(var)) or equation.effects or len(found) > MOST_EQUATIONS:
            return None
        found.append(equation)
        waiting += variables(equation.invars)
    return found
