"""Putting an op in the place of equations, on a CPU alone."""

import functools
from collections.abc import Callable
from typing import Any

import jax
from jax import Array, lax

from jaxops.core.compat import CPU_KEEPS_PLATFORM_BRANCHES
from jaxops.core.flags import usual_promotion
from jaxops.core.jaxpr_cache import Keyed, fingerprint
from jaxops.core.sharding import call_sharded
from jaxops.ops.common.fusion import in_every_example
from jaxops.rewriting.compat import Equation
from jaxops.rewriting.interpreter import Step, as_function, inputs_of
from jaxops.rewriting.sites import Rewrite, Site

Function = Callable[..., Any]


def swapped(site: Site, rewrite: Rewrite) -> Step | str:
    """Return the step for the rewrite, or the reason why the op will not take its arrays."""
    equation = site.equation
    chain = site.flow.in_order([*rewrite.earlier, equation])
    steps, own = [*map(Step.of, chain)], step_of(equation, rewrite)
    inputs = inputs_of([*steps, own])
    key = rewrite.op, rewrite.variant, fingerprint(chain, inputs, own.operands)
    function = _shared(Keyed((key, jax.enable_x64.value), (rewrite, steps, own, inputs)))
    return function if isinstance(function, str) else Step(equation, inputs, function)


@functools.lru_cache(maxsize=512)
def _shared(layer: Keyed) -> Function | str:
    """Layers that are alike get one function, which JAX then traces and compiles only once."""
    rewrite, steps, own, inputs = layer.value
    outputs = own.equation.outvars
    plain, tuned = (as_function(each, inputs, outputs, False) for each in (steps, [own]))
    try:
        jax.eval_shape(tuned, *(jax.ShapeDtypeStruct(v.aval.shape, v.aval.dtype) for v in inputs))
    except (TypeError, ValueError) as error:
        return str(error)
    if rewrite.applies:
        operands = as_function([], inputs, own.operands)
        tuned = _where_it_applies(rewrite.applies, operands, tuned, plain)
    is_convolution = own.equation.primitive.name == "conv_general_dilated"
    return _on_a_cpu(rewrite.op, tuned, plain, is_convolution)


def step_of(equation: Equation, rewrite: Rewrite) -> Step:
    """Return the step that calls the op, whatever the platform."""
    types = [var.aval for var in equation.outvars]

    def results(*arrays: Array) -> list[Array]:
        with usual_promotion():
            ys = jax.tree.leaves(rewrite.function(*arrays))
        return [y.astype(aval.dtype) for y, aval in zip(ys, types, strict=True)]

    operands = equation.invars if rewrite.operands is None else rewrite.operands
    return Step(equation, operands, lambda *arrays: call_sharded(results, *arrays, like=types))


def _on_a_cpu(name: str, tuned: Function, plain: Function, has_convolution: bool) -> Function:
    def either(*arrays: Array) -> Any:
        return lax.platform_dependent(*arrays, cpu=tuned, default=plain)

    either.__name__ = either.__qualname__ = name.partition(",")[0]
    if CPU_KEEPS_PLATFORM_BRANCHES and has_convolution:
        either = jax.checkpoint(either, prevent_cse=False, policy=_all_but_the_platform)
    return jax.jit(either)


def _all_but_the_platform(primitive: Any, *_: Any, **__: Any) -> bool:
    """Have the backward pass ask for the platform again, so that XLA sees a constant."""
    return primitive.name != "platform_index"


def _where_it_applies(
    applies: Function, operands: Function, tuned: Function, plain: Function
) -> Function:
    def either(*arrays: Array) -> Any:
        with usual_promotion():
            holds = in_every_example(applies(*operands(*lax.stop_gradient(arrays))))
        # Without the checkpoint, the branch that is taken would fill the other's residuals.
        return lax.cond(holds, tuned, jax.checkpoint(plain), *arrays)

    return either
