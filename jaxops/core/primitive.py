"""A call with a forward-mode rule of its own, which no transform separates from it.

`jax.custom_jvp` comes close, but JAX drops its rule when it differentiates a `scan`, so that a
Hessian meets the bare `custom_vjp` inside; and under `vmap` it trusts the rule to put the batch
axis where the function does. One primitive has neither fault.
"""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import jax
from jax import Array

from jaxops.core.compat import (
    Primitive,
    ad,
    batching,
    eval_jaxpr,
    is_mapped,
    jaxpr_and_consts,
    mlir,
)
from jaxops.core.flags import inside_an_op, is_debugging, usual_promotion, watching
from jaxops.core.precision import is_inexact

# From arrays and their tangents, to results and theirs. A tangent that is zero is None.
Jvp: TypeAlias = Callable[[list[Array], list[Array | None]], tuple[list[Array], list[Array | None]]]


@dataclasses.dataclass(frozen=True, repr=False)
class Rules:
    """What transforms need to know about a call. `linear` holds groups of its arrays' positions."""

    name: str
    jvp: Jvp
    linear: tuple[frozenset[int], ...]

    def __repr__(self) -> str:
        return self.name


def call_with_rules(function: Callable[..., Any], rules: Rules, arrays: Sequence[Array]) -> Any:
    """Return `function(*arrays)`. Its derivatives come from `rules`, which see flat results."""
    jaxpr, shapes = jax.make_jaxpr(function, return_shape=True)(*arrays)
    results = _op_p.bind(*arrays, jaxpr=jaxpr, rules=rules)
    return jax.tree.unflatten(jax.tree.structure(shapes), results)


def as_one_step(name: str, function: Callable[[], Any]) -> Any:
    """Call `function`. For `debug_nans` and `debug_infs` it is one primitive, called `name`.

    JAX looks for the culprit by running a jaxpr's equations one by one.
    """
    if not is_debugging():
        return function()
    with inside_an_op():
        closed, shapes = jax.make_jaxpr(function, return_shape=True)()
    jaxpr, arrays = jaxpr_and_consts(closed)

    def steps(*arrays: Array) -> list[Array]:
        return eval_jaxpr(jaxpr, arrays)

    results = with_derivatives_of(name, steps, steps, *arrays)
    return jax.tree.unflatten(jax.tree.structure(shapes), results)


def with_derivatives_of(
    name: str, equivalent: Callable[..., Any], function: Callable[..., Any], *args: Any
) -> Any:
    """Return `function(*args)`, but let autodiff go through an `equivalent` function.

    That is for a loop which JAX cannot transpose, or whose transpose would be slow. The arguments
    are pytrees of arrays, and neither function may close over a tracer.
    """
    leaves, structure = jax.tree.flatten(args)
    x64 = jax.enable_x64.value

    def of_leaves(function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *leaves: function(*jax.tree.unflatten(structure, leaves))

    def jvp(arrays: list[Array], tangents: list[Any]) -> tuple[list[Array], list[Array | None]]:
        moving = [i for i, tangent in enumerate(tangents) if tangent is not None]
        ys = _op_p.bind(*arrays, jaxpr=jaxpr, rules=rules)
        with usual_promotion(), jax.enable_x64(x64):
            _, dys = jax.jvp(
                lambda *changed: of_leaves(equivalent)(*replaced(arrays, moving, changed)),
                [arrays[i] for i in moving],
                [tangents[i] for i in moving],
            )
        pairs = zip(ys, jax.tree.leaves(dys), strict=True)
        return ys, [dy if is_inexact(y) else None for y, dy in pairs]

    rules = Rules(name, jvp, (frozenset(range(len(leaves))),))
    jaxpr, shapes = jax.make_jaxpr(of_leaves(function), return_shape=True)(*leaves)
    results = _op_p.bind(*leaves, jaxpr=jaxpr, rules=rules)
    return jax.tree.unflatten(jax.tree.structure(shapes), results)


def replaced(items: Sequence[Any], positions: Sequence[int], new: Sequence[Any]) -> list[Any]:
    replacements = dict(zip(positions, new, strict=True))
    return [replacements.get(i, item) for i, item in enumerate(items)]


def _evaluate(*arrays: Array, jaxpr: Any, **_: Any) -> list[Array]:
    return eval_jaxpr(*jaxpr_and_consts(jaxpr), *arrays)


def _run(*arrays: Array, jaxpr: Any, rules: Rules) -> list[Array]:
    return watching(rules.name, lambda: _evaluate(*arrays, jaxpr=jaxpr))


def _differentiate(
    arrays: Sequence[Array], tangents: Sequence[Any], *, jaxpr: Any, rules: Rules
) -> tuple[list[Array], list[Any]]:
    ys, dys = rules.jvp(list(arrays), [None if isinstance(t, ad.Zero) else t for t in tangents])
    zeros = [ad.Zero(aval.to_tangent_aval()) for aval in jaxpr.out_avals]
    return ys, [zero if dy is None else dy for dy, zero in zip(dys, zeros, strict=True)]


def _transpose(cotangents: list[Any], *arrays: Any, jaxpr: Any, rules: Rules) -> list[Any]:
    """A linear function's pullback, taken anywhere, is its transpose."""
    unknown = [i for i, x in enumerate(arrays) if ad.is_undefined_primal(x)]
    if all(isinstance(g, ad.Zero) for g in cotangents):
        return [None] * len(arrays)
    if not any(group.issuperset(unknown) for group in rules.linear):
        raise NotImplementedError(
            f"{rules.name} is not declared linear in those arrays, so it has no transpose; for its"
            " derivative's, use jax.vjp"
        )
    _, pullback = jax.vjp(
        lambda *xs: _op_p.bind(*replaced(arrays, unknown, xs), jaxpr=jaxpr, rules=rules),
        *(ad.zeros_like_aval(arrays[i].aval) for i in unknown),
    )
    gradients = pullback([ad.instantiate_zeros(g) for g in cotangents])
    return replaced([None] * len(arrays), unknown, gradients)


def _batch(
    arrays: Sequence[Array], axes: Sequence[int | None], *, jaxpr: Any, rules: Rules
) -> tuple[list[Array], list[int | None]]:
    function = functools.partial(_evaluate, jaxpr=jaxpr)
    out_axes = _result_axes(function, arrays, axes)

    def jvp(arrays: list[Array], tangents: list[Any]) -> tuple[list[Array], list[Any]]:
        ys, dys = jax.vmap(rules.jvp, (list(axes), list(axes)), (out_axes, 0))(arrays, tangents)
        # A result that is the same for every example has the same tangent for each.
        pairs = zip(dys, out_axes, strict=True)
        return ys, [dy if dy is None or axis == 0 else dy[:1].sum(0) for dy, axis in pairs]

    mapped = jax.vmap(function, tuple(axes), out_axes)
    return call_with_rules(mapped, dataclasses.replace(rules, jvp=jvp), arrays), out_axes


def _result_axes(
    function: Callable[..., list[Array]], arrays: Sequence[Array], axes: Sequence[int | None]
) -> list[int | None]:
    """Return 0 for each result that depends on the batch, and `None` for the rest."""
    found: list[int | None] = []

    def watch(*arrays: Array) -> None:
        found.extend(0 if is_mapped(y) else None for y in function(*arrays))

    jax.eval_shape(jax.vmap(watch, tuple(axes)), *arrays)
    return found


_op_p = Primitive("jaxops_op")
_op_p.multiple_results = True
_op_p.def_impl(_run)
_op_p.def_effectful_abstract_eval(lambda *_, jaxpr, rules: (jaxpr.out_avals, jaxpr.effects))
# Under `jax_custom_vjp3`, JAX expands the `custom_vjp` inside before it lowers.
_op_p.to_lojax = _evaluate  # type: ignore[method-assign]
mlir.register_lowering(_op_p, mlir.lower_fun(_evaluate, multiple_results=True))
ad.primitive_jvps[_op_p] = _differentiate
ad.primitive_transposes[_op_p] = _transpose
batching.primitive_batchers[_op_p] = _batch
