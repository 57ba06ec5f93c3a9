"""What a rewrite is asked about, and what it answers."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxops.rewriting.compat import Atom, Equation
from jaxops.rewriting.def_use import DefUse
from jaxops.rewriting.normal_form import NormalForm
from jaxops.rewriting.terms import Node


class Place(NamedTuple):
    """Where an equation stands. A function that is `outside_grad` holds its own backward pass."""

    in_a_loop: bool = False
    outside_grad: bool = False
    in_a_backward_pass: bool = False


class Candidate(NamedTuple):
    """An equation that may be a layer, or the last step of one."""

    equation: Equation
    normal_form: NormalForm
    place: Place = Place()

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


class Rewrite(NamedTuple):
    """`function` gives the equation's results by way of `op`, if the op says that this pays.

    It outlives the call, so it must not hold the `Candidate`.

    Attributes:
        operands: What it takes, if not the equation's own. Steps that then serve nothing go too.
        inner: Earlier equations whose results must not be read elsewhere.
        applies: Takes the operands, if the op agrees with the equations only on some values.
        variant: Whatever else it depends on. Equal equations with an equal `op` share a function.
        implementation: The only one that beats these equations, if they are not the op's usual.
        only_under_grad: Whether all the gain is in the backward pass, and the forward pass loses.
        on_a_gpu: Whether to ask the op about a CUDA GPU too, if it pays on a CPU.
    """

    op: str
    function: Callable[..., Any]
    operands: Sequence[Atom] | None = None
    inner: Sequence[Equation] = ()
    applies: Callable[..., Any] | None = None
    variant: Hashable = None
    implementation: str | None = None
    only_under_grad: bool = False
    on_a_gpu: bool = False


# Text is the reason for declining. `None` means that this is no such layer at all.
MatchResult: TypeAlias = Rewrite | str | None

NOT_FLOATS = "it is not on real floats"
OWN_PRECISION = "it asks for a precision of its own"


def has_its_own_precision(product: Equation) -> bool:
    """The products in most ops have the precision of one that asks for none."""
    (usual,) = jax.make_jaxpr(lambda x: lax.dot(x, x))(np.ones(1, np.float32)).eqns
    return product.params["precision"] != usual.params["precision"]
