"""Telling a call of one of JAX's own functions, and its options, from a `jit` equation."""

import functools
from collections.abc import Callable
from typing import Any

import jax

from jaxops.core.compat import is_jaxs_own, jaxpr_and_consts
from jaxops.rewriting.compat import Equation


def calls(equation: Equation, name: str, operands: int) -> bool:
    """Say whether this is JAX's own function of that name, and not a user's."""
    params, shape = equation.params, (len(equation.invars), len(equation.outvars))
    is_named = equation.primitive.name == "jit" and params["name"] == name
    return is_named and shape == (operands, 1) and is_jaxs_own(params["jaxpr"])


def is_call_of(equation: Equation, function: Callable[..., Any]) -> bool:
    """Say whether this is the call that `function` makes, with the same options."""
    *_, call = jax.make_jaxpr(function)(*(atom.aval for atom in equation.invars)).eqns
    own, theirs = equation.params["jaxpr"], call.params.get("jaxpr")
    return own is theirs or (not jaxpr_and_consts(own)[1] and str(own) == str(theirs))


def is_mapped_call_of(
    equation: Equation, function: Callable[..., Any], axis: int, in_axes: Any = 0
) -> bool:
    """The same for `function(*operands, axis=axis)`, perhaps under `vmap`s of the leading axes."""
    function = functools.partial(function, axis=axis - equation.invars[0].aval.ndim)
    for _ in range(axis + 1):
        if is_call_of(equation, function):
            return True
        function = jax.vmap(function, in_axes)
    return False
