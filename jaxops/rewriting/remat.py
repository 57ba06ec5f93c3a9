"""Recomputing a layer's large input in the backward pass, from the cheap steps that made it.

On a CPU, temporaries past a few tens of megabytes are fresh pages on every call, which cost more
than a norm and an activation do.
"""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxops.core.compat import in_classic_form, jaxs_own_rule
from jaxops.core.forward_mode import with_forward_mode
from jaxops.core.implementation import Thresholds
from jaxops.core.primitive import replaced
from jaxops.rewriting.compat import Atom, Equation
from jaxops.rewriting.interpreter import Instruction, as_function, inputs_of, variables
from jaxops.rewriting.match import Candidate, Rewrite
from jaxops.rewriting.normal_form import NormalForm
from jaxops.rewriting.replacement import Replacement, why_unsupported
from jaxops.rewriting.table import consult

# A smaller input is not worth the time to compile.
_SIZES = Thresholds("0.10.2", "0.12.2", fewest_elements=2**19, longest_chain=12)
LINEAR = {"add", "sub", "mul", "neg", "pad", "copy", "convert_element_type"}
CHEAP = LINEAR | {"max", "min", "logistic"}
CALLS = dict(jit="jaxpr", custom_jvp_call="call_jaxpr")


def with_recomputed_input(candidate: Candidate, replacement: Replacement) -> Replacement:
    """Extend a convolution's rewrite over the steps before it, if only it needs their results."""
    equation = candidate.equation
    if replacement.op != "conv" or candidate.place.outside_grad or why_unsupported(equation.invars):
        return replacement
    source = equation.invars[0]
    if source.aval.size < _SIZES.fewest_elements:
        return replacement
    steps, variants = _cheap_steps_to(source, candidate.normal_form)
    if all(step.equation.primitive.name in LINEAR for step in steps):  # it must stay transposable
        return replacement
    inputs = inputs_of([*steps, replacement.by_op])
    function = as_function([*steps, replacement.by_op], inputs, equation.outvars, scoped=False)
    function = recomputed(function, [var.aval for var in inputs])
    rewrite = Rewrite("conv, input recomputed", function, inputs, variant=tuple(variants))
    return Replacement(equation, candidate.def_use, rewrite)


def _cheap_steps_to(var: Atom, normal_form: NormalForm) -> tuple[list[Instruction], list[Hashable]]:
    """Go back for as long as there is one large array behind each, and nothing else reads it."""
    steps, variants = list[Instruction](), list[Hashable]()
    while len(steps) < _SIZES.longest_chain and (
        equation := normal_form.def_use.private_producer(var)
    ):
        if not _is_cheap(equation) or why_unsupported(equation.invars):
            break
        found = consult(Candidate(equation, normal_form))
        step = found.by_op if isinstance(found, Replacement) else Instruction.of(equation)
        large = [each for each in variables(step.operands) if 4 * each.aval.size > var.aval.size]
        if len(large) != 1:
            break
        steps.insert(0, step)
        variants.append(isinstance(found, Replacement) and found.rewrite.variant)
        (var,) = large
    return steps, variants


def _is_cheap(equation: Equation) -> bool:
    name, params = in_classic_form(equation)
    if name == "custom_jvp_call" and not jaxs_own_rule(equation):
        return False  # a user's rule is a new closure in each trace, which no cache would know
    if inner := CALLS.get(name):
        return all(map(_is_cheap, params[inner].eqns))
    return name in CHEAP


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
