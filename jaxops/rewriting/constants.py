"""Learning about an array that a jaxpr builds from nothing, before the program runs."""

from collections.abc import Callable, Sequence

import jax
from jax import Array

from jaxops.core.compat import Tracer, eval_context
from jaxops.core.flags import usual_promotion
from jaxops.core.jaxpr_cache import jit_by_jaxpr
from jaxops.rewriting.compat import Atom, Equation
from jaxops.rewriting.def_use import DefUse
from jaxops.rewriting.interpreter import Instruction, as_function, variables

MOST_EQUATIONS = 24  # behind one array, which keeps the walk linear


def ask_of_constants(
    atoms: Sequence[Atom], def_use: DefUse, facts: Callable[..., list[Array]]
) -> list[bool]:
    """Return the `facts` of the arrays' values, or none if they are not constant."""
    if (equations := _constant_equations(atoms, def_use)) is None:
        return []
    steps = [*map(Instruction.of, def_use.in_order(equations))]
    read = variables([*atoms, *(operand for each in equations for operand in each.invars)])
    consts = {var: def_use.consts[var] for var in read if var in def_use.consts}
    build = as_function(steps, [*consts], atoms)
    with eval_context(), usual_promotion():
        return [*map(bool, jit_by_jaxpr(lambda *xs: facts(*build(*xs)), *consts.values()))]


def _constant_equations(atoms: Sequence[Atom], def_use: DefUse) -> list[Equation] | None:
    """Return the equations behind the atoms, if they are few and need no argument."""
    found: list[Equation] = []
    waiting = variables(atoms)
    while waiting:
        var = waiting.pop()
        if var in def_use.consts and not isinstance(def_use.consts[var], Tracer | jax.Ref):
            continue
        if (
            not (equation := def_use.producer(var))
            or equation.effects
            or len(found) > MOST_EQUATIONS
        ):
            return None
        found.append(equation)
        waiting += variables(equation.invars)
    return found
