"""What a rewrite sees of a jaxpr, and what it answers."""

import collections
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from jaxops.core.compat import jaxpr_and_consts
from jaxops.rewriting.compat import Atom, Equation, Literal
from jaxops.rewriting.interpreter import variables
from jaxops.rewriting.source_info import is_jaxs_own


class Flow:
    """Which equation of a jaxpr makes each variable, and how many read it."""

    def __init__(self, closed: Any) -> None:
        jaxpr, consts = jaxpr_and_consts(closed)
        self.jaxpr = jaxpr.replace()  # a copy, so that a plan does not keep its own key alive
        self.consts = dict(zip(jaxpr.constvars, consts, strict=True))
        self._producers = {var: each for each in jaxpr.eqns for var in each.outvars}
        self._positions = {id(each): i for i, each in enumerate(jaxpr.eqns)}
        readings = [each.invars for each in jaxpr.eqns] + [jaxpr.outvars]
        self._readers = collections.Counter(var for atoms in readings for var in variables(atoms))

    def producer(self, atom: Atom, *primitives: str) -> Equation | None:
        """Return the equation that makes `atom`, if it is one of the `primitives` named."""
        found = None if isinstance(atom, Literal) else self._producers.get(atom)
        return found if found and (not primitives or found.primitive.name in primitives) else None

    def private_producer(self, atom: Atom, *primitives: str) -> Equation | None:
        """The same, if `atom` is its only result and has only one reader."""
        found = self.producer(atom, *primitives)
        return found if found and found.outvars == [atom] and self._readers[atom] == 1 else None

    def in_order(self, equations: Sequence[Equation]) -> list[Equation]:
        return [self.jaxpr.eqns[i] for i in sorted({self._positions[id(e)] for e in equations})]

    def is_read_elsewhere(self, equations: Sequence[Equation]) -> bool:
        """Say whether anything but these equations needs a result of any but the last."""
        inside = collections.Counter(var for each in equations for var in variables(each.invars))
        return any(self._readers[v] > inside[v] for each in equations[:-1] for v in each.outvars)


def number_in(atom: Atom) -> float | None:
    """Return the value of a literal that is one real number."""
    is_number = isinstance(atom, Literal) and np.shape(atom.val) == () and np.isrealobj(atom.val)
    return float(atom.val) if is_number else None


class Site(NamedTuple):
    """An equation that a rewrite is asked about."""

    equation: Equation
    flow: Flow

    @property
    def types(self) -> list[Any]:
        return [atom.aval for atom in self.equation.invars]

    @property
    def result(self) -> Any:
        return self.equation.outvars[0].aval

    @property
    def is_on_floats(self) -> bool:
        return jnp.issubdtype(self.types[0].dtype, jnp.floating)

    def calls(self, name: str, operands: int) -> bool:
        """Say whether this `jit` is JAX's own function of that name, and not a user's."""
        params, shape = self.equation.params, (len(self.types), len(self.equation.outvars))
        return params["name"] == name and shape == (operands, 1) and is_jaxs_own(params["jaxpr"])

    def is_call_of(self, function: Callable[..., Any]) -> bool:
        """Say whether this is the call that `function` makes, with the same options."""
        *_, call = jax.make_jaxpr(function)(*self.types).eqns
        own, theirs = self.equation.params["jaxpr"], call.params.get("jaxpr")
        return own is theirs or (not jaxpr_and_consts(own)[1] and str(own) == str(theirs))


class Rewrite(NamedTuple):
    """`function` gives the equation's results by way of `op`.

    It takes the equation's own operands. A rewrite of a chain names its `operands`, and the
    `earlier` equations. Equal equations with an equal `op` share one `function`, so whatever else
    it depends on goes in `variant`. It outlives the call, and must not hold the `Site`.

    If the op agrees with the equations only on some values, `applies` takes the operands and says
    whether they are such.
    """

    op: str
    function: Callable[..., Any]
    operands: Sequence[Atom] | None = None
    earlier: Sequence[Equation] = ()
    applies: Callable[..., Any] | None = None
    variant: Hashable = None


# Text is the reason for declining. `None` means that this is no such layer at all.
Verdict: TypeAlias = Rewrite | str | None

LARGE = 2**15  # elements; below it, an op gains less than it costs to compile
NO_GAIN = "XLA is as quick at this shape"
NOT_FLOATS = "it is not on real floats"
