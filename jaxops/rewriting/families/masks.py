"""Taking an attention mask apart, to learn what it hides before the program runs."""

from collections.abc import Hashable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.rewriting.compat import Atom, Equation, Literal
from jaxops.rewriting.constants import MOST_EQUATIONS, ask_of_a_constant
from jaxops.rewriting.sites import Flow


class Named(NamedTuple):
    """An array with a name for each axis."""

    atom: Atom
    axes: tuple[Hashable, ...]

    def before(self, equation: Equation) -> "Named":
        """Return the operand of the transpose or broadcast that makes this array."""
        places = equation.params.get("broadcast_dimensions")
        places = np.argsort(equation.params["permutation"]) if places is None else places
        return Named(equation.invars[0], tuple(self.axes[place] for place in places))


def factors(mask: Named, flow: Flow) -> list[Named]:
    """Return arrays that, broadcast, are all nonzero just where `mask` is."""
    found, waiting = list[Named](), [mask]
    for _ in range(MOST_EQUATIONS):
        if waiting:
            parts = _parts(factor := waiting.pop(), flow)
            found, waiting = found + [factor] * (not parts), waiting + parts
    return found + waiting


def _parts(mask: Named, flow: Flow) -> list[Named]:
    if not (equation := flow.producer(mask.atom)):
        return []
    name, operands = equation.primitive.name, equation.invars
    if name in ("transpose", "broadcast_in_dim"):
        return [mask.before(equation)]
    if name == "and" and mask.atom.aval.dtype == bool:
        return [Named(atom, mask.axes[: atom.aval.ndim]) for atom in operands]
    if name == "convert_element_type":
        keeps_zeros = bool in (mask.atom.aval.dtype, operands[0].aval.dtype)
    else:
        keeps_zeros = name == "ne" and isinstance(operands[1], Literal) and operands[1].val == 0
    return [Named(operands[0], mask.axes[: operands[0].aval.ndim])] if keeps_zeros else []


class Known(NamedTuple):
    """Each is false for a mask that is not constant."""

    shows_all: bool = False
    shows_the_past: bool = False
    hides_the_future: bool = False


def known_of(mask: Named, flow: Flow, query: Hashable, key: Hashable) -> Known:
    def facts(value: Array) -> list[Array]:
        shown = jnp.asarray(value, bool)
        lengths = dict(zip(mask.axes, shown.shape, strict=True))
        if min(lengths.get(query, 1), lengths.get(key, 1)) == 1:
            return [shown.all(), shown.all()]
        i, j = (lax.broadcasted_iota(int, shown.shape, mask.axes.index(a)) for a in (query, key))
        return [shown.all(), (shown | (j > i)).all(), (~shown | (j <= i)).all()]

    return Known(*ask_of_a_constant(mask.atom, flow, facts))
