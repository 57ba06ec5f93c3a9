"""A view of a jaxpr in which different spellings of one formula look the same.

- Transposes, broadcasts and reshapes that only add or drop axes of length 1 are no steps: they say
  which axis of an operand is which.
- Small `jit` calls are looked through, and arithmetic on plain numbers is done.
- Products and quotients are one `mul` of any number of factors, with their numbers folded.
- Squares, roots and reciprocals are `pow`.
- A `where` has its constant last, and takes any nonzero condition as true.
- Picking one element from each row is a step, and so is a whole linear recurrence.
"""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxops.core.compat import Tracer, in_classic_form, jaxs_own_rule
from jaxops.core.types import Shape
from jaxops.rewriting import algebra
from jaxops.rewriting.associative_scan import recurrence_at
from jaxops.rewriting.calls import calls, is_mapped_call_of
from jaxops.rewriting.compat import Atom, Equation, Literal, ShapedArray, is_plain_jit
from jaxops.rewriting.def_use import DefUse
from jaxops.rewriting.row_indexing import columns_of
from jaxops.rewriting.terms import Node, Term, number

LONGEST_CALL, DEEPEST_CALL = 32, 3  # which keep the time linear in the size of the jaxpr


class NormalForm:
    """The term for each variable. An inner jaxpr has `arguments`, and calls `around` it."""

    def __init__(
        self,
        def_use: DefUse,
        arguments: Sequence[Term] | None = None,
        around: Sequence[Equation] = (),
    ):
        self.def_use, self._calls, self._terms = def_use, around, dict[Atom, Term]()
        self.steps: dict[int, Node] = {}  # by the identity of the equation that is each
        for var, term in zip(def_use.jaxpr.invars, arguments or (), strict=False):
            self._enter(var, term)
        for equation in def_use.jaxpr.eqns:
            is_one_array = len(equation.outvars) == 1 and not equation.effects
            if is_one_array and all(is_real(x.aval) for x in (*equation.invars, *equation.outvars)):
                node = self._enter(equation.outvars[0], self._simplified(equation)).node
                if node.equation is equation:
                    self.steps[id(equation)] = node

    def __getitem__(self, atom: Atom) -> Term:
        is_literal = isinstance(atom, Literal)
        if not is_literal and atom in self._terms:
            return self._terms[atom]
        value, aval = atom.val if is_literal else self.def_use.consts.get(atom), atom.aval
        if value is not None and not aval.shape and not isinstance(value, Tracer):
            return number(value, aval.dtype)
        term = Term.of(Node("input", aval.shape, aval.dtype))
        return term if is_literal else self._enter(atom, term)

    def _enter(self, var: Atom, term: Term) -> Term:
        node = term.node
        node.is_shared |= self.def_use.readers[var] > 1
        is_broadcast = sum(n != 1 for n in var.aval.shape) > sum(a is not None for a in term.axes)
        if not (self._calls or node.held_in or is_broadcast):
            node.held_in = var, term
        self._terms[var] = term
        return term

    def _simplified(self, equation: Equation) -> Term:
        (name, params), aval = in_classic_form(equation), equation.outvars[0].aval
        terms, shapes = [self[x] for x in equation.invars], [x.aval.shape for x in equation.invars]

        def step(op: str, *operands: Term, reduced: Shape = ()) -> Term:
            made_by = (*self._calls, equation)[0]
            return Term.of(
                Node(op, aval.shape, aval.dtype, operands, reduced, None, equation, made_by)
            )

        if _is_a_squeeze(equation, terms):
            name = "squeeze"
        if (places := _places(name, params, shapes, aval.shape)) is not None:
            return terms[0].moved(places)
        if name == "convert_element_type" and terms[0].node.dtype == aval.dtype:
            return terms[0]
        if name == "iota":
            counted = Node(name, (aval.shape[axis := params["dimension"]],), aval.dtype)
            return Term.of(counted).moved([axis])
        if (axis := _picked_axis(equation)) is not None:
            x = terms[0].moved([aval.ndim if a == axis else a for a in range(aval.ndim)])
            return step("take_along_axis", x, terms[1], reduced=(shapes[0][axis],))
        if (columns := columns_of(equation, self.def_use)) is not None:
            return step("index", terms[0], self[columns], reduced=shapes[0][-1:])
        if found := recurrence_at(equation, self.def_use):
            a = self[found.a].moved(range(aval.ndim - found.a.aval.ndim, aval.ndim))
            return step("linear_recurrence", a, self[found.b])
        if len(self._calls) < DEEPEST_CALL and (inner := _transparent_call(equation)):
            return NormalForm(inner, terms, (*self._calls, equation))[inner.jaxpr.outvars[0]]
        if name in ("reduce_sum", "reduce_max", "dot_general"):
            places, reduced = _reduction(params, shapes, len(aval.shape))
            return step(name, *map(Term.moved, terms, places), reduced=reduced)
        if rule := jaxs_own_rule(equation):
            name = rule.split()[0]
        if any(len(shape) not in (0, len(aval.shape)) for shape in shapes):
            return step(name)
        if jnp.issubdtype(aval.dtype, jnp.floating) and name != "select_n":
            return algebra.arithmetic(name, params, terms, aval.dtype, step) or step(name, *terms)
        return algebra.logic(name, terms, aval.dtype, step) or step(name, *terms)


def is_real(aval: Any) -> bool:
    dtype = aval.dtype if type(aval) is ShapedArray else None
    return dtype == jnp.bfloat16 or getattr(dtype, "kind", "V") in "biuf"


def _picked_axis(equation: Equation) -> int | None:
    """Return the axis of a `take_along_axis` that has one index for each row, and no options."""
    if not calls(equation, "take_along_axis", 2):
        return None
    x, indices = (atom.aval.shape for atom in equation.invars)
    axes = [
        axis for axis, sizes in enumerate(zip(x, indices, strict=False)) if sizes[0] != sizes[1]
    ]
    is_one = len(x) == len(indices) and len(axes) == 1 and indices[axes[0]] == 1
    return axes[0] if is_one and is_mapped_call_of(equation, jnp.take_along_axis, axes[0]) else None


def _is_a_squeeze(equation: Equation, terms: list[Term]) -> bool:
    """Optax drops the last axis by `take(0, -1)`."""
    if not calls(equation, "_take", 2) or terms[1].node.value != 0:
        return False
    shape, result = equation.invars[0].aval.shape, equation.outvars[0].aval.shape
    return shape == (*result, 1) and is_mapped_call_of(equation, jnp.take, len(result), (0, None))


def _places(name: str, params: Any, shapes: list[Shape], result: Shape) -> Any:
    """If an equation only rearranges its operand, return where each axis goes."""
    if name == "transpose":
        return np.argsort(params["permutation"]).tolist()
    if name == "broadcast_in_dim":
        return [*map(int, params["broadcast_dimensions"])]
    if name == "slice" and shapes[0] == result:
        return range(len(result))
    if name == "squeeze" or (name == "reshape" and params["dimensions"] is None):
        old, new = ({a: n for a, n in enumerate(shape) if n != 1} for shape in (shapes[0], result))
        return dict(zip(old, new, strict=True)) if [*old.values()] == [*new.values()] else None
    return None


def _transparent_call(equation: Equation) -> DefUse | None:
    """A `custom_jvp` is its rule too, so only two of JAX's own are looked through."""
    name, params = in_classic_form(equation)
    jaxpr = params["jaxpr"] if name == "jit" and is_plain_jit(params) else None
    if (jaxs_own_rule(equation) or "").startswith(("_softmax_jvp ", "_logsumexp_impl_jvp ")):
        jaxpr = params["call_jaxpr"]
    return DefUse(jaxpr) if jaxpr and len(jaxpr.eqns) <= LONGEST_CALL else None


def _reduction(params: Any, shapes: list[Shape], rank: int) -> tuple[list[Any], Shape]:
    """Return where each operand's axes go, and the lengths of those that are reduced."""
    summed, shared = params.get("dimension_numbers") or ([params["axes"]], [()])
    free, places = iter(range(len(shared[0]), rank)), []
    for shape, own, batch in zip(shapes, summed, shared, strict=True):
        known = {a: i for i, a in enumerate(batch)} | {a: rank + i for i, a in enumerate(own)}
        places.append([known[a] if a in known else next(free) for a in range(len(shape))])
    return places, tuple(shapes[0][a] for a in summed[0])
