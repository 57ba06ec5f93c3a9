"""Caching by what a jaxpr says, for code that has to be traced again on every call."""

import dataclasses
import functools
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import jax
import numpy as np

from jaxops.core.compat import (
    eval_jaxpr,
    in_classic_form,
    is_tracing,
    jaxpr_and_consts,
    jaxs_own_rule,
)


@dataclasses.dataclass(frozen=True)
class Keyed:
    """A value that a cache knows by its key alone."""

    key: Hashable
    value: Any = dataclasses.field(compare=False)


def jit_by_jaxpr(function: Callable[..., Any], *args: Any) -> Any:
    """Call `function`, which may be a new closure, without compiling the same program twice."""
    if is_tracing():  # it is then part of the caller's program
        return function(*args)
    closed, shapes = jax.make_jaxpr(function, return_shape=True)(*args)
    jaxpr, consts = jaxpr_and_consts(closed)
    jaxpr = jaxpr.replace(constvars=[], invars=[*jaxpr.constvars, *jaxpr.invars])
    results = _jitted(Keyed(_described(jaxpr), jaxpr))(*consts, *jax.tree.leaves(args))
    return jax.tree.unflatten(jax.tree.structure(shapes), results)


@functools.lru_cache(maxsize=64)
def _jitted(jaxpr: Keyed) -> Callable[..., list[Any]]:
    return jax.jit(functools.partial(eval_jaxpr, jaxpr.value, ()), inline=True)


def fingerprint(
    equations: Sequence[Any], inputs: Sequence[Any], outputs: Iterable[Any]
) -> Hashable:
    """Describe equations without the names of their variables. Equal ones compute the same."""
    made = (var for each in equations for var in each.outvars)
    numbers = {var: number for number, var in enumerate([*inputs, *made])}

    def named(atom: Any) -> Hashable:
        return (
            (atom.aval, np.asarray(atom.val).tobytes()) if hasattr(atom, "val") else numbers[atom]
        )

    def parameters(equation: Any) -> Hashable:
        params = equation.params
        if rule := jaxs_own_rule(equation):  # each call wraps it in a new function
            params = in_classic_form(equation)[1] | dict(jvp_jaxpr_fun=rule)
        return tuple((name, _described(value)) for name, value in params.items())

    steps = ((e.primitive, e.ctx, parameters(e), *map(named, e.invars)) for e in equations)
    return tuple(var.aval for var in inputs), tuple(steps), tuple(map(named, outputs))


def _described(value: Any) -> Any:
    if type(value) in (tuple, list):
        return tuple(map(_described, value))
    if hasattr(value, "eqns") and not (jaxpr := jaxpr_and_consts(value)[0]).constvars:
        return fingerprint(jaxpr.eqns, jaxpr.invars, jaxpr.outvars)
    return type(value), value
