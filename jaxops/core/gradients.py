"""Wiring an op's forward function and backward rule into a `jax.custom_vjp`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, cast

import jax
import jax.numpy as jnp
from jax import Array
from jax.tree import unflatten

from jaxops.core.checks import is_valid, poison, poison_gradients
from jaxops.core.compat import ad, dce_jaxpr, jaxpr_and_consts
from jaxops.core.definition import Definition, Hook
from jaxops.core.forward_mode import with_forward_mode
from jaxops.core.precision import is_inexact, narrow_result_type, upcast
from jaxops.core.primitive import as_one_step, replaced
from jaxops.core.sharding import call_sharded, vary_together
from jaxops.core.types import Arguments

# The names by which a rule asks for the op's result, and for the rest of its forward pass.
RESULT, RESIDUALS = "out", "residuals"


class _CallWithRule:
    """One call of an op, as a function of its flat arrays that has the op's backward rule.

    With `marks`, bad values poison the results and the gradients.
    """

    def __init__(
        self,
        definition: Definition,
        forward: Callable[[Arguments], Any],
        operands: Arguments,
        attributes: Arguments,
        marks: bool,
    ) -> None:
        self.definition, self.forward = definition, forward
        self.attributes, self.marks = attributes, marks
        keyed, self.structure = jax.tree.flatten_with_path(operands)
        self.places = [path for path, _ in keyed]  # an operand's name, then its position in a list
        self.avals = [jax.typeof(array) for _, array in keyed]
        self.narrow = narrow_result_type([x for _, x in keyed]) if definition.upcast else None
        names = [place[0].key for place in self.places]
        differentiable = [
            i
            for i, (name, aval) in enumerate(zip(names, self.avals, strict=True))
            if name in definition.differentiable and is_inexact(aval)
        ]
        self.linear = _linear_positions(definition, names)
        self.in_both_modes = with_forward_mode(
            definition.name, self._custom_vjp, differentiable, self.linear
        )

    def _custom_vjp(self, perturbed: tuple[int, ...]) -> Callable[..., Any]:
        name, rule = self.definition.name, self.definition.backward
        function = jax.custom_vjp(_named(name, self._primal))
        function.defvjp(
            _named("forward_pass", self._forward_pass, perturbed),
            _named(rule.function.__name__ if rule else name, self._backward_pass, perturbed),
        )
        return function

    def _primal(self, *arrays: Array) -> Any:
        return self._in_op(lambda *xs: self._finished(self.forward(self._by_name(xs)), xs), *arrays)

    def _forward_pass(self, perturbed: tuple[int, ...], *arrays: Array) -> tuple[Any, Any]:
        name, saved = self.definition.name, dict[str, Any]()
        if self.definition.forward_pass:
            out, saved = as_one_step(name, lambda: self._in_op(self._with_residuals, *arrays))
        elif len(self.linear) > 1:  # a product shows its steps, by which `jax.checkpoint` saves
            out = as_one_step(name, lambda: self._primal(*arrays))
        else:
            out = self.in_both_modes(*arrays)  # so that higher derivatives use the rule as well
        saved |= self._in_op(self._summaries, arrays, out)
        types = [self.avals[i] for i in perturbed]
        pull_back = partial(self._in_op, partial(self._pull_back, perturbed), like=types)
        return out, _keep_what_is_read(pull_back, out, (arrays, out, saved))

    def _backward_pass(
        self, perturbed: tuple[int, ...], rule: Callable[[Any], list[Array]], g: Any
    ) -> tuple[Array | None, ...]:
        found = as_one_step(f"the gradient of {self.definition.name}", lambda: rule(g))
        return tuple(replaced([None] * len(self.avals), perturbed, found))

    def _pull_back(
        self, perturbed: Sequence[int], g: Any, arrays: Sequence[Array], out: Any, saved: Arguments
    ) -> list[Array]:
        def rule(g: Any) -> list[Array]:
            g = jax.tree.map(upcast, g) if self.narrow else g
            by_name = _run_rule(self.definition, g, saved | self._with_result(arrays, out))
            return [_fit(self.definition, by_name, self.places[i], arrays[i]) for i in perturbed]

        if not self.marks:
            return rule(g)
        return poison_gradients(self._is_valid(arrays), rule, g, [self.avals[i] for i in perturbed])

    def _with_residuals(self, *arrays: Array) -> tuple[Any, Arguments]:
        arrays = tuple(map(jnp.asarray, arrays))  # a jaxpr's literal may be a Python number
        out, residuals = cast(Hook, self.definition.forward_pass)(self._by_name(arrays))
        return self._finished(out, arrays), {RESIDUALS: residuals}

    def _summaries(self, arrays: Sequence[Array], out: Any) -> Arguments:
        return {name: hook(self._with_result(arrays, out)) for name, hook in self.definition.saves}

    def _finished(self, out: Any, arrays: Sequence[Array]) -> Any:
        out = jax.tree.map(jnp.asarray, out)
        if self.narrow:
            out = jax.tree.map(lambda y: y.astype(self.narrow) if is_inexact(y) else y, out)
        return jax.tree.map(partial(poison, self._is_valid(arrays)), out) if self.marks else out

    def _with_result(self, arrays: Sequence[Array], out: Any) -> Arguments:
        if self.narrow and not self._stays(self.narrow):  # the rounded result has lost digits
            operands = self._operands(arrays)
            out = apply_with_rule(self.definition, self.forward, operands, self.attributes, False)
        return {RESULT: out} | self._by_name(arrays)

    def _is_valid(self, arrays: Sequence[Array]) -> Array:
        # Asked again going backward: a rule reads its indices anyway, and XLA shares the work.
        return is_valid(cast(Hook, self.definition.requires)(self._by_name(arrays)))

    def _operands(self, arrays: Sequence[Array]) -> Arguments:
        pairs = zip(arrays, self.avals, strict=True)
        given = [x if self._stays(aval.dtype) else upcast(x) for x, aval in pairs]
        return unflatten(self.structure, given)

    def _stays(self, dtype: Any) -> bool:
        """Say whether the op takes arrays of this type as they are."""
        mode = self.definition.upcast
        return dtype.itemsize == 2 if mode == "sums" else not mode

    def _by_name(self, arrays: Sequence[Array]) -> Arguments:
        return self._operands(arrays) | self.attributes

    def _in_op(self, function: Callable[..., Any], *args: Any, like: Any = None) -> Any:
        with self.definition.flags():
            return call_sharded(function, *args, like=like)


def apply_with_rule(
    definition: Definition,
    forward: Callable[[Arguments], Any],
    operands: Arguments,
    attributes: Arguments,
    marks: bool,
) -> Any:
    operands = vary_together(operands)
    function = _CallWithRule(definition, forward, operands, attributes, marks)
    return function.in_both_modes(*jax.tree.leaves(operands))


def _named(name: str, method: Callable[..., Any], *leading: Any) -> Callable[..., Any]:
    """Give a part the name by which JAX's messages and jaxprs call it."""

    def function(*args: Any) -> Any:
        return method(*leading, *args)

    function.__name__ = function.__qualname__ = name
    return function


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

    _, is_read = dce_jaxpr(jaxpr_and_consts(jax.make_jaxpr(run)(values, out))[0], True)
    kept = [x if is_kept else None for x, is_kept in zip(values, is_read, strict=False)]
    return jax.tree_util.Partial(run, kept)


def _as_array(g: Any) -> Any:
    """Under `disable_jit`, a cotangent arrives as the caller gave it."""
    return g if getattr(g, "dtype", None) == jax.float0 else jnp.asarray(g)
