"""Wiring an op's forward function and backward rule into a `jax.custom_vjp`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, cast

import jax
import jax.numpy as jnp
from jax import Array
from jax.tree import unflatten

from jaxops.core.checks import is_valid, poison, poison_gradients
from jaxops.core.compat import ad
from jaxops.core.definition import Definition, Hook
from jaxops.core.forward_mode import with_forward_mode
from jaxops.core.precision import is_inexact, narrow_result_type, upcast
from jaxops.core.primitive import as_one_step
from jaxops.core.sharding import call_sharded, vary_together
from jaxops.core.types import Arguments

# The names by which a rule asks for the op's result, and for the rest of its forward pass.
RESULT, RESIDUALS = "out", "residuals"


def apply_with_rule(
    definition: Definition,
    forward: Callable[[Arguments], Any],
    operands: Arguments,
    attributes: Arguments,
    marks: bool,
) -> Any:
    """Run `forward` under the op's rule. With `marks`, bad values poison results and gradients."""
    keyed, structure = jax.tree.flatten_with_path(vary_together(operands))
    places = [path for path, _ in keyed]  # an operand's name, then its position in a list
    arrays = [array for _, array in keyed]
    avals = [jax.typeof(array) for array in arrays]
    narrow = narrow_result_type(arrays) if definition.upcast else None

    def operands_from(arrays: Sequence[Array]) -> Arguments:
        return unflatten(structure, map(upcast, arrays) if definition.upcast else arrays)

    def named(arrays: Sequence[Array]) -> Arguments:
        return operands_from(arrays) | attributes

    def values_are_good(arrays: Sequence[Array]) -> Array:
        # Asked again going backward: a rule reads its indices anyway, and XLA shares the work.
        return is_valid(cast(Hook, definition.requires)(named(arrays)))

    def compute(*arrays: Array) -> Any:
        return finished(forward(named(arrays)), arrays)

    def compute_with_residuals(*arrays: Array) -> tuple[Any, Arguments]:
        out, residuals = cast(Hook, definition.forward_pass)(named(arrays))
        return finished(out, arrays), {RESIDUALS: residuals}

    def finished(out: Any, arrays: Sequence[Array]) -> Any:
        out = jax.tree.map(jnp.asarray, out)
        if narrow:
            out = jax.tree.map(lambda y: y.astype(narrow) if is_inexact(y) else y, out)
        return jax.tree.map(partial(poison, values_are_good(arrays)), out) if marks else out

    def with_result(arrays: Sequence[Array], out: Any) -> Arguments:
        if narrow:  # the rounded result has lost digits that a rule needs
            out = apply_with_rule(definition, forward, operands_from(arrays), attributes, False)
        return {RESULT: out} | named(arrays)

    def summarise(arrays: Sequence[Array], out: Any) -> Arguments:
        return {name: hook(with_result(arrays, out)) for name, hook in definition.saves}

    def primal(*arrays: Array) -> Any:
        with definition.flags():
            return call_sharded(compute, *arrays)

    def result_and_residuals(*arrays: Array) -> tuple[Any, Arguments]:
        def forward_pass() -> tuple[Any, Arguments]:
            with definition.flags():
                return call_sharded(compute_with_residuals, *arrays)

        if definition.forward_pass:
            return as_one_step(definition.name, forward_pass)
        # A product shows its steps, by which the policies of `jax.checkpoint` save.
        if len(linear) > 1:
            return as_one_step(definition.name, lambda: primal(*arrays)), {}
        return both_modes(*arrays), {}  # so that higher derivatives use the rule as well

    def custom_vjp_for(perturbed: tuple[int, ...]) -> Callable[..., Any]:
        def pull_back(g: Any, arrays: Sequence[Array], out: Any, saved: Arguments) -> list[Array]:
            def rule(g: Any) -> list[Array]:
                g = jax.tree.map(upcast, g) if narrow else g
                by_name = _run_rule(definition, g, saved | with_result(arrays, out))
                return [_fit(definition, by_name, places[i], arrays[i]) for i in perturbed]

            if not marks:
                return rule(g)
            return poison_gradients(values_are_good(arrays), rule, g, [avals[i] for i in perturbed])

        def sharded_pull_back(g: Any, *residuals: Any) -> list[Array]:
            with definition.flags():
                return call_sharded(pull_back, g, *residuals, like=[avals[i] for i in perturbed])

        def forward_pass(*arrays: Array) -> tuple[Any, Any]:
            out, saved = result_and_residuals(*arrays)
            with definition.flags():
                saved |= call_sharded(summarise, arrays, out)
            return out, _keep_what_is_read(sharded_pull_back, out, (arrays, out, saved))

        def backward_pass(rule: Callable[[Any], list[Array]], g: Any) -> tuple[Array | None, ...]:
            found = as_one_step(f"the gradient of {definition.name}", lambda: rule(g))
            gradients = dict(zip(perturbed, found, strict=True))
            return tuple(gradients.get(i) for i in range(len(avals)))

        if definition.backward:
            backward_pass.__name__ = definition.backward.function.__name__
        custom_vjp = jax.custom_vjp(primal)
        custom_vjp.defvjp(forward_pass, backward_pass)
        return custom_vjp

    primal.__name__ = primal.__qualname__ = definition.name
    differentiable = [
        i
        for i, (place, aval) in enumerate(zip(places, avals, strict=True))
        if place[0].key in definition.differentiable and is_inexact(aval)
    ]
    linear = _linear_positions(definition, [place[0].key for place in places])
    both_modes: Callable[..., Any] = with_forward_mode(
        definition.name, custom_vjp_for, differentiable, linear
    )
    return both_modes(*arrays)


def _linear_positions(definition: Definition, names: list[str]) -> tuple[frozenset[int], ...]:
    groups = [[i for i, name in enumerate(names) if name in group] for group in definition.linear]
    groups += [[i] for i, name in enumerate(names) if (f"{name}[i]",) in definition.linear]
    return tuple(map(frozenset, filter(None, groups)))


def _run_rule(definition: Definition, g: Any, arguments: Arguments) -> Arguments:
    """Return the rule's gradient for each differentiable operand, by name."""
    names = definition.differentiable
    if definition.backward is None:
        raise NotImplementedError(
            f"{definition.name} has no backward rule: add one with @{definition.name}.backward,"
            " or declare differentiable=()"
        )
    gradients = definition.backward(arguments, g)
    if len(names) == 1 and not isinstance(gradients, tuple):
        gradients = (gradients,)
    if not isinstance(gradients, tuple) or len(gradients) != len(names):
        raise TypeError(
            f"{definition.name}: the backward rule must return one gradient for each of"
            f" {', '.join(names)}"
        )
    return dict(zip(names, gradients, strict=True))


def _fit(definition: Definition, gradients: Arguments, place: Sequence[Any], x: Array) -> Array:
    """Pick one array's gradient and undo broadcasting and promotion, as `custom_vjp` does not."""
    name, gradient = place[0].key, gradients[place[0].key]
    if gradient is not None and len(place) > 1:
        gradient = gradient[place[1].idx]
    if gradient is None:
        return jnp.zeros_like(x)
    if not hasattr(gradient, "shape"):
        raise TypeError(
            f"{definition.name}: the backward rule gave a {type(gradient).__name__} for {name};"
            " give an array or None, and a tuple for several"
        )
    added = gradient.ndim - x.ndim
    sizes = list(zip(x.shape, gradient.shape[added:], strict=False))
    if added < 0 or any(own not in (1, given) for own, given in sizes):
        raise TypeError(
            f"{definition.name}: the backward rule gave a gradient of shape {gradient.shape}"
            f" for {name}, which has shape {x.shape}"
        )
    stretched = [added + i for i, (own, given) in enumerate(sizes) if own != given]
    if added or stretched:
        gradient = upcast(gradient).sum([*range(added), *stretched]).reshape(x.shape)
    if jnp.issubdtype(x.dtype, jnp.floating):
        gradient = gradient.real
    return gradient.astype(x.dtype)


def _keep_what_is_read(
    pull_back: Callable[..., list[Array]], out: Any, residuals: tuple[Any, ...]
) -> Callable[[Any], list[Array]]:
    """Return `pull_back` as a pytree that holds only the arrays whose values it reads.

    The others come back as zeros, which serve for their shapes and which XLA never allocates.
    """
    values, structure = jax.tree.flatten(residuals)
    avals = [jax.typeof(value) for value in values]

    def run(values: Sequence[Array | None], g: Any) -> list[Array]:
        filled = [
            ad.zeros_like_aval(aval) if value is None else jnp.asarray(value)
            for value, aval in zip(values, avals, strict=True)
        ]
        return pull_back(jax.tree.map(_as_array, g), *unflatten(structure, filled))

    jaxpr = jax.make_jaxpr(run)(values, out).jaxpr
    read = set(map(id, jaxpr.outvars))
    for equation in reversed(jaxpr.eqns):
        if equation.effects or not read.isdisjoint(map(id, equation.outvars)):
            read.update(map(id, equation.invars))
    kept = [x if id(var) in read else None for x, var in zip(values, jaxpr.invars, strict=False)]
    return jax.tree_util.Partial(run, kept)


def _as_array(g: Any) -> Any:
    """Under `disable_jit`, a cotangent arrives as the caller gave it."""
    return g if getattr(g, "dtype", None) == jax.float0 else jnp.asarray(g)
