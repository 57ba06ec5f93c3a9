"""What a rewrite is asked about, and what it answers."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp

from jaxops.core.compat import is_jaxs_own, jaxpr_and_consts
from jaxops.rewriting.compat import Atom, Equation
from jaxops.rewriting.def_use import DefUse
from jaxops.rewriting.normal_form import NormalForm
from jaxops.rewriting.terms import Node


class Candidate(NamedTuple):
    """An equation that may be a layer, or the last step of one."""

    equation: Equation
    normal_form: NormalForm

    @property
    def def_use(self) -> DefUse:
        return self.normal_form.def_use

    @property
    def node(self) -> Node | None:
        """The equation's own step in the normal form, if it is one, and gives floats."""
        node = self.normal_form.steps.get(id(self.equation))
        return node if node and jnp.issubdtype(node.dtype, jnp.floating) else None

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
    """`function` gives the equation's results by way of `op`, if the op says that this pays.

    It outlives the call, so it must not hold the `Candidate`.

    Attributes:
        operands: What it takes, if not the equation's own. Steps that then serve nothing go too.
        inner: Earlier equations whose results must not be read elsewhere.
        applies: Takes the operands, if the op agrees with the equations only on some values.
        variant: Whatever else it depends on. Equal equations with an equal `op` share a function.
        implementation: The only one that beats these equations, if they are not the op's usual.
    """

    op: str
    function: Callable[..., Any]
    operands: Sequence[Atom] | None = None
    inner: Sequence[Equation] = ()
    applies: Callable[..., Any] | None = None
    variant: Hashable = None
    implementation: str | None = None


# Text is the reason for declining. `None` means that this is no such layer at all.
MatchResult: TypeAlias = Rewrite | str | None

NOT_FLOATS = "it is not on real floats"
