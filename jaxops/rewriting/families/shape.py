"""Mirrored borders and repeats, whose gradients autodiff sums slowly."""

import functools
from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxops.ops.shape.padding import pad
from jaxops.ops.shape.repeating import repeat
from jaxops.rewriting.calls import calls, is_call_of
from jaxops.rewriting.compat import Equation
from jaxops.rewriting.def_use import DefUse
from jaxops.rewriting.match import Candidate, MatchResult, Rewrite
from jaxops.rewriting.table import rewrites
from jaxops.rewriting.terms import Term


@rewrites("jit")
def _mirrored_borders(candidate: Candidate, *, jaxpr: Any, **_: Any) -> MatchResult:
    if not calls(candidate.equation, "_pad", 2) or not candidate.is_on_floats:
        return None
    x, inside = candidate.types[0], DefUse(jaxpr)
    widths = np.zeros((x.ndim, 2), int)
    for joining in (each for each in inside.jaxpr.eqns if each.primitive.name == "concatenate"):
        side, axis = (
            int(not _is_a_call(inside.producer(joining.invars[0]))),
            joining.params["dimension"],
        )
        widths[axis, side] += joining.invars[-side].aval.shape[axis]
    for mode in ("reflect", "symmetric") if widths.any() else ():
        options: Any = dict(mode=mode)
        if is_call_of(candidate.equation, lambda x, _: jnp.pad(x, widths, **options)):  # noqa: B023
            if (widths.max(1) > np.array(x.shape) - (mode == "reflect")).any():
                return "it reflects more than once"
            mirrored = functools.partial(pad, widths=widths.tolist(), **options)
            return Rewrite("pad", mirrored, candidate.equation.invars[:1], only_under_grad=True)
    return None


@rewrites("reshape")
def _repeats(candidate: Candidate, *, dimensions: Any, **_: Any) -> MatchResult:
    """`jnp.repeat` broadcasts along a new axis, and merges that with the one before it."""
    copies, y = candidate.types[0].shape, candidate.result.shape
    if dimensions is not None or not candidate.is_on_floats or len(copies) != len(y) + 1:
        return None
    term = candidate.normal_form[candidate.equation.invars[0]]
    own = [axis for axis in term.axes if axis is not None]
    added = [axis for axis, n in enumerate(copies) if n != 1 and axis not in own]
    if len(added) != 1 or own != sorted(own) or not term.node.held_in:
        return None
    (x, layout), axis, count = term.node.held_in, added[0] - 1, copies[added[0]]
    shape = copies[: axis + 1] + copies[axis + 2 :]
    if layout != Term.of(term.node) or y != tuple(
        n * count if a == axis else n for a, n in enumerate(shape)
    ):
        return None
    return Rewrite("repeat", lambda x: repeat(x.reshape(shape), count, axis), [x], variant=copies)


def _is_a_call(equation: Equation | None) -> bool:
    return equation is not None and equation.primitive.name == "jit"
