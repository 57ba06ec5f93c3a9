"""Recomputing a layer's large input in the backward pass, from the cheap steps that made it.

On a CPU, temporaries past a few tens of megabytes are fresh pages on every call, which cost more
than a norm and an activation do.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxops.core.compat import jaxs_own_rule
from jaxops.core.forward_mode import with_forward_mode
from jaxops.core.primitive import replaced
from jaxops.rewriting.compat import Atom, Equation
from jaxops.rewriting.interpreter import Step, as_function, inputs_of, variables
from jaxops.rewriting.replacement import step_of
from jaxops.rewriting.sites import Flow, Rewrite, Site, Verdict
from jaxops.rewriting.table import consult, obstacle

RECOMPUTE_FROM = 2**19  # elements; a smaller input is not worth the time to compile
LONGEST_CHAIN = 12
LINEAR = {"add", "sub", "mul", "neg", "pad", "copy", "convert_element_type"}
CHEAP = LINEAR | {"max", "min", "logistic"}
CALLS = dict(jit="jaxpr", custom_jvp_call="call_jaxpr")


def with_recomputed_input(site: Site, verdict: Verdict) -> Verdict:
    """Extend a convolution's rewrite over the steps before it, if only it needs their results."""
    equation = site.equation
    if not isinstance(verdict, Rewrite) or verdict.op != "conv":
        return verdict
    source = equation.invars[0]
    if obstacle(equation.invars) or source.aval.size < RECOMPUTE_FROM:
        return verdict
    steps, earlier = _cheap_steps_to(source, site.flow)
    if all(each.primitive.name in LINEAR for each in earlier):  # and it must stay transposable
        return verdict
    steps.append(step_of(equation, verdict))
    inputs = inputs_of(steps)
    function = as_function(steps, inputs, equation.outvars, scoped=False)
    function = recomputed(function, [var.aval for var in inputs])
    return Rewrite("conv, input recomputed", function, inputs, earlier)


def _cheap_steps_to(var: Atom, flow: Flow) -> tuple[list[Step], list[Equation]]:
    """Go back for as long as there is one large array behind each, and nothing else reads it."""
    steps: list[Step] = []
    earlier: list[Equation] = []
    while len(steps) < LONGEST_CHAIN and (equation := flow.private_producer(var)):
        if not _is_cheap(equation) or obstacle(equation.invars):
            break
        verdict = consult(Site(equation, flow))
        step = step_of(equation, verdict) if isinstance(verdict, Rewrite) else Step.of(equation)
        large = [each for each in variables(step.operands) if 4 * each.aval.size > var.aval.size]
        if len(large) != 1:
            break
        steps.insert(0, step)
        earlier += [equation, *getattr(verdict, "earlier", ())]
        (var,) = large
    return steps, earlier


def _is_cheap(equation: Equation) -> bool:
    if equation.primitive.name == "custom_jvp_call" and not jaxs_own_rule(equation):
        return False  # a user's rule is a new closure in each trace, which no cache would know
    if inner := CALLS.get(equation.primitive.name):
        return all(map(_is_cheap, equation.params[inner].eqns))
    return equation.primitive.name in CHEAP


def recomputed(f: Callable[..., list[Array]], types: Sequence[Any]) -> Callable[..., Any]:
    """Return `f`, keeping only its inputs. On JAX 0.10, XLA undoes a `jax.checkpoint` on a CPU."""
    floats = [i for i, aval in enumerate(types) if jnp.issubdtype(aval.dtype, jnp.floating)]
    vectors = [i for i in floats if types[i].size in types[i].shape]

    @functools.cache
    def custom_vjp_for(perturbed: tuple[int, ...]) -> Callable[..., Any]:
        def backward(arrays: Sequence[Array], g: list[Array]) -> tuple[Any, ...]:
            # XLA cannot reuse the forward pass's results for steps that seem to wait for `g`.
            never = (g[0].ravel()[0] > 0) & (g[0].ravel()[0] < 0)
            late = [jnp.where(never, 0, x) if i in vectors else x for i, x in enumerate(arrays)]
            _, pullback = jax.vjp(
                lambda *xs: f(*replaced(late, perturbed, xs)), *(late[i] for i in perturbed)
            )
            return tuple(replaced([None] * len(arrays), perturbed, pullback(g)))

        function = jax.custom_vjp(f)
        function.defvjp(lambda *arrays: (f(*arrays), arrays), backward)
        return function

    return with_forward_mode("recomputed", custom_vjp_for, floats, ())
