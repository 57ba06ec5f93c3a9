"""A call with a forward-mode rule of its own, which no transform separates from it.

`jax.custom_jvp` comes close, but JAX drops its rule when it differentiates a `scan`, so that a
Hessian meets the bare `custom_vjp` inside; and under `vmap` it trusts the rule to put the batch
axis where the function does. One primitive has neither fault.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import jax
from jax import Array
from jax.interpreters import ad, batching, mlir

from jaxops.core.flags import as_one_step

# This is `jax.extend.core.Primitive`, whose package takes longer to import than all of jaxops.
Primitive = type(jax.lax.add_p)

# From arrays and their tangents, to results and theirs. A tangent that is zero is None.
Jvp: TypeAlias = Callable[[list[Array], list[Array | None]], tuple[list[Array], list[Array | None]]]


def call_with_jvp(
    name: str, function: Callable[..., Any], jvp: Jvp, arrays: Sequence[Array]
) -> Any:
    """Return `function(*arrays)`. Its derivatives come from `jvp`, which sees flat results."""
    jaxpr, shapes = jax.make_jaxpr(function, return_shape=True)(*arrays)
    results = _op_p.bind(*arrays, name=name, jaxpr=jaxpr, jvp=jvp)
    return jax.tree.unflatten(jax.tree.structure(shapes), results)


def _evaluate(*arrays: Array, jaxpr: Any, **_: Any) -> list[Array]:
    return jax.core.eval_jaxpr(jaxpr.jaxpr, jaxpr.consts, *arrays)


def _run(*arrays: Array, name: str, jaxpr: Any, **_: Any) -> list[Array]:
    return as_one_step(name, lambda: _evaluate(*arrays, jaxpr=jaxpr))


def _differentiate(
    arrays: Sequence[Array], tangents: Sequence[Any], *, jaxpr: Any, jvp: Jvp, **_: Any
) -> tuple[list[Array], list[Any]]:
    ys, dys = jvp(list(arrays), [None if isinstance(t, ad.Zero) else t for t in tangents])
    zeros = [ad.Zero(aval.to_tangent_aval()) for aval in jaxpr.out_avals]
    return ys, [zero if dy is None else dy for dy, zero in zip(dys, zeros, strict=True)]


def _batch(
    arrays: Sequence[Array], axes: Sequence[int | None], *, name: str, jaxpr: Any, jvp: Jvp
) -> tuple[list[Array], list[int]]:
    function = jax.vmap(functools.partial(_evaluate, jaxpr=jaxpr), tuple(axes))
    results = call_with_jvp(name, function, jax.vmap(jvp, (list(axes), list(axes))), arrays)
    return results, [0] * len(results)


_op_p = Primitive("jaxops_op")
_op_p.multiple_results = True
_op_p.def_impl(_run)
_op_p.def_effectful_abstract_eval(lambda *_, jaxpr, **__: (jaxpr.out_avals, jaxpr.effects))
mlir.register_lowering(_op_p, mlir.lower_fun(_evaluate, multiple_results=True))
ad.primitive_jvps[_op_p] = _differentiate
batching.primitive_batchers[_op_p] = _batch
