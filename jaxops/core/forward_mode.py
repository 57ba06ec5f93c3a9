"""Forward mode for a `jax.custom_vjp`, which by itself refuses it.

The `custom_vjp` is given a forward-mode rule. Its tangent is one primitive, the linear map whose
transpose is the backward rule. Reverse mode transposes the primitive and so runs the rule as
written; forward mode evaluates it, by transposing the rule.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
from jax import Array
from jax.tree import unflatten

from jaxops.core.compat import Primitive, ad, batching, mlir
from jaxops.core.flags import watching
from jaxops.core.precision import is_inexact
from jaxops.core.primitive import Rules, call_with_rules, replaced

# From the residuals and a cotangent for each result, to a gradient for each perturbed operand.
Pullback: TypeAlias = Callable[[Sequence[Array], list[Array]], list[Array]]


def with_forward_mode(
    name: str,
    custom_vjp_for: Callable[[tuple[int, ...]], Callable[..., Any]],
    differentiable: Sequence[int],
    linear: tuple[frozenset[int], ...],
) -> Callable[..., Any]:
    """Return a function of arrays that can be differentiated in both modes.

    Args:
        name: The op's.
        custom_vjp_for: Takes the positions of the perturbed arrays and returns the `custom_vjp`.
        differentiable: The positions of the arrays that have a derivative.
        linear: Each group of positions that the op is linear in.
    """

    def both_modes(*arrays: Array) -> Any:
        return call_with_rules(
            custom_vjp_for(tuple(differentiable)), Rules(name, jvp, linear), arrays
        )

    def jvp(arrays: list[Array], tangents: list[Any]) -> tuple[list[Array], list[Array | None]]:
        perturbed = tuple(i for i in differentiable if tangents[i] is not None)
        if not perturbed:
            results = jax.tree.leaves(both_modes(*arrays))
            return results, [None] * len(results)

        def inexact_results(*changed: Array) -> tuple[list[Array], list[Array]]:
            out = custom_vjp_for(perturbed)(*replaced(arrays, perturbed, changed))
            return list(filter(is_inexact, jax.tree.leaves(out))), jax.tree.leaves(out)

        ys, vjp, results = jax.vjp(inexact_results, *(arrays[i] for i in perturbed), has_aux=True)
        dys = iter(_push_forward(name, vjp, [tangents[i] for i in perturbed], ys) if ys else ())
        return results, [next(dys) if is_inexact(y) else None for y in results]

    return both_modes


def _push_forward(name: str, vjp: Any, tangents: list[Array], ys: list[Array]) -> list[Array]:
    residuals, structure = jax.tree.flatten(vjp)
    return _tangent_p.bind(
        *residuals,
        *tangents,
        name=name,
        pullback=lambda residuals, cotangents: list(unflatten(structure, residuals)(cotangents)),
        num_residuals=len(residuals),
        out_avals=tuple(jax.typeof(y).to_tangent_aval() for y in ys),
    )


def _evaluate(
    *args: Array, pullback: Pullback, num_residuals: int, out_avals: Sequence[Any], **_: Any
) -> list[Array]:
    # The pullback is linear, so its own pullback, taken anywhere, is its transpose.
    origin = [ad.zeros_like_aval(aval) for aval in out_avals]
    transposed = jax.vjp(lambda cotangents: pullback(args[:num_residuals], cotangents), origin)[1]
    return transposed(list(args[num_residuals:]))[0]


def _run(*args: Array, name: str, **params: Any) -> list[Array]:
    return watching(f"the derivative of {name}", lambda: _evaluate(*args, **params))


def _transpose(
    cotangents: list[Any], *args: Any, pullback: Pullback, num_residuals: int, **_: Any
) -> list[Array | None]:
    gradients = pullback(args[:num_residuals], [ad.instantiate_zeros(g) for g in cotangents])
    wanted = map(ad.is_undefined_primal, args[num_residuals:])
    return [None] * num_residuals + [
        gradient if is_wanted else None
        for gradient, is_wanted in zip(gradients, wanted, strict=True)
    ]


def _differentiate(args: Sequence[Array], tangents: Sequence[Any], **params: Any) -> Any:
    # Explicit zeros would turn an infinite residual into NaN.
    moving = [i for i, tangent in enumerate(tangents) if not isinstance(tangent, ad.Zero)]
    return jax.jvp(
        lambda *changed: _evaluate(*replaced(args, moving, changed), **params),
        [args[i] for i in moving],
        [tangents[i] for i in moving],
    )


def _batch(
    args: Sequence[Array],
    axes: Sequence[int | None],
    *,
    name: str,
    pullback: Pullback,
    num_residuals: int,
    out_avals: Sequence[Any],
) -> tuple[list[Array], list[int]]:
    def batched_pullback(residuals: Sequence[Array], cotangents: list[Array]) -> list[Array]:
        mapped = jax.vmap(pullback, in_axes=(tuple(axes[:num_residuals]), 0))
        return [
            g.sum(0) if axis is None else jnp.moveaxis(g, 0, axis)
            for g, axis in zip(
                mapped(tuple(residuals), cotangents), axes[num_residuals:], strict=True
            )
        ]

    # Asking vmap for the new types also gets the batch axis its sharding.
    zeros = jax.vmap(lambda *_: [ad.zeros_like_aval(aval) for aval in out_avals], tuple(axes))
    results = _tangent_p.bind(
        *args,
        name=name,
        pullback=batched_pullback,
        num_residuals=num_residuals,
        out_avals=tuple(jax.make_jaxpr(zeros)(*args).out_avals),
    )
    return results, [0] * len(results)


_tangent_p = Primitive("jaxops_tangent")
_tangent_p.multiple_results = True
_tangent_p.def_impl(_run)
_tangent_p.def_abstract_eval(lambda *_, out_avals, **__: list(out_avals))
mlir.register_lowering(_tangent_p, mlir.lower_fun(_evaluate, multiple_results=True))
ad.primitive_jvps[_tangent_p] = _differentiate
ad.primitive_transposes[_tangent_p] = _transpose
batching.primitive_batchers[_tangent_p] = _batch
