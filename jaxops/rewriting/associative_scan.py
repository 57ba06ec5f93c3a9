"""Finding a linear recurrence in the tree of equations that `lax.associative_scan` leaves."""

import functools
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array, lax

from jaxops.core.flags import usual_promotion
from jaxops.rewriting.compat import Atom, Equation, Literal
from jaxops.rewriting.def_use import DefUse


class Recurrence(NamedTuple):
    """`h[t] = a[t] * h[t - 1] + b[t]`, along an axis of `b`. `a` may lack leading axes."""

    a: Atom
    b: Atom
    axis: int


def states(a: Array, b: Array, axis: int = 0) -> Array:
    return lax.associative_scan(lambda p, q: (p[0] * q[0], q[0] * p[1] + q[1]), (a, b), axis=axis)[
        1
    ]


def recurrence_at(equation: Equation, def_use: DefUse) -> Recurrence | None:
    """The tree ends by interleaving even steps with odd ones. Its even steps show `a` and `b`."""

    def operands(atom: Atom, name: str) -> list[Atom]:
        made_by = def_use.producer(atom)
        return made_by.invars if made_by and made_by.primitive.name == name else []

    def sliced(atom: Atom) -> list[Atom]:
        return operands((operands(atom, "broadcast_in_dim") or [atom])[0], "slice")

    (result, *_), reader = equation.outvars, def_use.last_reader.get(equation.outvars[0])
    if equation.primitive.name != "add" or not (evens := operands(equation.invars[0], "pad")):
        return None
    is_inner = (
        reader and reader.primitive.name == "pad" and np.any(reader.params["padding_config"], 0)[2]
    )
    if is_inner or len(parts := operands(evens[0], "concatenate")) != 2:
        return None
    axis = def_use.producer(evens[0]).params["dimension"]  # type: ignore[union-attr]
    factors = [x for term in operands(parts[1], "add") for x in operands(term, "mul")]
    for a, b in ((a, b) for b in sliced(parts[0]) for x in factors for a in sliced(x)):
        if (traced := _traced(a.aval, b.aval, axis)) and _is_same(result, [a, b], def_use, traced):
            return Recurrence(a, b, axis)
    return None


@functools.lru_cache(maxsize=64)
def _traced(a: Any, b: Any, axis: int) -> DefUse | None:
    """An `a` that is shared by a batch comes from `vmap`."""
    mapped = b.ndim - a.ndim
    if not 0 <= mapped <= axis or a.shape[axis - mapped] != b.shape[axis] or a.dtype != b.dtype:
        return None
    function: Any = functools.partial(states, axis=axis - mapped)
    for _ in range(mapped):
        function = jax.vmap(function, (None, 0))
    with usual_promotion():
        return DefUse(jax.make_jaxpr(function)(a, b))


def _is_same(result: Atom, inputs: list[Atom], given: DefUse, wanted: DefUse) -> bool:
    """Compare two trees of equations, in which sums and products may be either way round."""
    leaves = dict(zip(wanted.jaxpr.invars, inputs, strict=True))

    def same(ours: Atom, theirs: Atom) -> bool:
        if isinstance(ours, Literal) or isinstance(theirs, Literal):
            return type(ours) is type(theirs) and ours.val == theirs.val
        return leaves[theirs] is ours if theirs in leaves else same_step(ours, theirs)

    @functools.cache
    def same_step(ours: Atom, theirs: Atom) -> bool:
        own, other = given.producer(ours), wanted.producer(theirs)
        if not (own and other and _described(own) == _described(other)):
            return False
        orders = [own.invars, own.invars[::-1]][: 1 + (own.primitive.name in ("add", "mul"))]
        return any(all(map(same, order, other.invars)) for order in orders)

    return same(result, wanted.jaxpr.outvars[0])


def _described(equation: Equation) -> tuple[Any, ...]:
    params, aval = dict(equation.params), equation.outvars[0].aval
    if "strides" in params:
        params["strides"] = tuple(params["strides"] or [1] * aval.ndim)
    return equation.primitive, params, len(equation.invars), aval.shape, aval.dtype
