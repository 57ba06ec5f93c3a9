"""Which equation of a jaxpr makes each variable, and how many read it."""

import collections
import functools
import heapq
from collections.abc import Sequence
from typing import Any

from jaxops.core.compat import jaxpr_and_consts
from jaxops.rewriting.compat import Atom, Equation, Literal
from jaxops.rewriting.interpreter import variables


class DefUse:
    def __init__(self, closed: Any) -> None:
        jaxpr, consts = jaxpr_and_consts(closed)
        # A copy, so that a cache does not keep its own key alive.
        self.jaxpr = jaxpr = jaxpr.replace(eqns=_live(jaxpr))
        self.consts = dict(zip(jaxpr.constvars, consts, strict=True))
        self.positions = {var: i for i, each in enumerate(jaxpr.eqns) for var in each.outvars}
        readings = [each.invars for each in jaxpr.eqns] + [jaxpr.outvars]
        self.readers = collections.Counter(var for atoms in readings for var in variables(atoms))

    def producer(self, atom: Atom) -> Equation | None:
        position = None if isinstance(atom, Literal) else self.positions.get(atom)
        return None if position is None else self.jaxpr.eqns[position]

    @functools.cached_property
    def last_reader(self) -> dict[Atom, Equation]:
        return {var: each for each in self.jaxpr.eqns for var in variables(each.invars)}

    def private_producer(self, atom: Atom) -> Equation | None:
        """The same, if `atom` is its only result and has only one reader."""
        found = self.producer(atom)
        return found if found and found.outvars == [atom] and self.readers[atom] == 1 else None

    def in_order(self, equations: Sequence[Equation]) -> list[Equation]:
        return [
            self.jaxpr.eqns[i] for i in sorted({self.positions[e.outvars[0]] for e in equations})
        ]

    def only_for(self, last: Equation, operands: Sequence[Atom]) -> list[Equation]:
        """Return `last` and the equations that nothing else needs, back as far as the operands."""
        chain, needed = list[Equation](), set(variables(operands))
        inside = collections.Counter[Atom]()
        waiting = [-self.positions[last.outvars[0]]]
        while waiting:
            chain.append(equation := self.jaxpr.eqns[-heapq.heappop(waiting)])
            for var in variables(equation.invars):
                inside[var] += 1
                earlier = (
                    var not in needed and inside[var] == self.readers[var] and self.producer(var)
                )
                if earlier and earlier.outvars == [var] and not earlier.effects:
                    heapq.heappush(waiting, -self.positions[var])
        return chain[::-1]


def _live(jaxpr: Any) -> list[Equation]:
    """A dead equation that read a layer's middle would keep the layer from being rewritten."""
    needed, live = {*variables(jaxpr.outvars)}, []
    for equation in reversed(jaxpr.eqns):
        if equation.effects or needed.intersection(equation.outvars):
            needed.update(variables(equation.invars))
            live.append(equation)
    return live[::-1]
