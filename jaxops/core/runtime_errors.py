"""Raising an error from compiled code. Good values cost a branch, and never leave the device."""

import functools
import logging
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.compat import Primitive, ad, batching, can_call_back, mlir

UNDER_VMAP = (
    "Under vmap, an example also runs the branch of a cond that it does not take, and a"
    " while_loop's body after it has stopped. If the value arose so, call the op inside"
    " jo.unchecked()."
)


def raise_unless(ok: Array, values: Sequence[Array], describe: Callable[..., str]) -> Array:
    """Return true, or raise what `describe` says of the values. XLA drops a flag that is unused.

    A program that is exported cannot call back into Python, so there the flag is just true.
    """
    ok, *values = lax.stop_gradient((ok, *values))
    return _check_p.bind(ok, ok, *values, describe=describe, mapped=())


def _fail(
    ok: Any, each_ok: Any, *values: Any, describe: Callable[..., str], mapped: Sequence[Any]
) -> Any:
    """`each_ok` has an axis for each `vmap`, and `mapped` says which values have that axis too."""
    example = np.unravel_index(np.argmin(each_ok), np.shape(each_ok))
    for i, has_axis in zip(example, mapped, strict=True):
        values = tuple(x[i] if has else x for x, has in zip(values, has_axis, strict=True))
    raise ValueError(describe(*map(np.asarray, values)) + f". {UNDER_VMAP}" * bool(mapped))


def _run(ok: Array, *arrays: Array, **params: Any) -> Array:
    return ok if ok else _fail(ok, *arrays, **params)


def _branch(*arrays: Array, **params: Any) -> Array:
    return lax.cond(
        arrays[0], lambda ok, *_: ok, functools.partial(_fail_p.bind, **params), *arrays
    )


def _lower(context: Any, *arrays: Any, **params: Any) -> Any:
    lowered = _branch if can_call_back(context) else lambda ok, *_, **__: ok | True
    return mlir.lower_fun(lowered, multiple_results=False)(context, *arrays, **params)


def _lower_failure(context: Any, *arrays: Any, **params: Any) -> Any:
    """`jax.pure_callback` would raise on one device of a mesh, and leave the others waiting."""
    devices = context.module_context.axis_context
    is_per_device = bool(getattr(devices, "manual_axes", ()))
    # XLA hoists a pure call out of a loop that may never run, but cannot replicate any other.
    is_alone = getattr(devices, "num_devices", None) == 1

    def callback(*arrays: np.ndarray) -> None:
        try:
            _fail(*arrays, **params)
        except ValueError as error:
            if is_per_device:  # the caller sees nothing while other devices wait for this one
                logging.getLogger("jaxops").error("%s", error)
            raise

    types = context.avals_in, context.avals_out
    return mlir.emit_python_callback(
        context, callback, None, arrays, *types, has_side_effect=is_alone, returns_token=False
    )[0]


def _batch(
    arrays: Sequence[Array], axes: Sequence[int | None], *, describe: Any, mapped: tuple[Any, ...]
) -> tuple[Array, None]:
    """One check serves the whole batch, and the host picks the example at fault."""
    ok, each_ok, *values = jax.vmap(
        lambda *arrays: arrays,
        tuple(axes),
        (0, 0, *(None if axis is None else 0 for axis in axes[2:])),
    )(*arrays)
    mapped = tuple(axis is not None for axis in axes[2:]), *mapped
    return _check_p.bind(jnp.all(ok), each_ok, *values, describe=describe, mapped=mapped), None


def _differentiate(arrays: Sequence[Array], _: Any, **params: Any) -> tuple[Array, Any]:
    ok = _check_p.bind(*arrays, **params)
    return ok, ad.Zero(jax.typeof(ok).to_tangent_aval())


_check_p, _fail_p = Primitive("jaxops_check"), Primitive("jaxops_fail")
for _primitive, _rule in (_check_p, _lower), (_fail_p, _lower_failure):
    _primitive.def_impl(_run)
    _primitive.def_abstract_eval(lambda ok, *_, **__: ok)
    mlir.register_lowering(_primitive, _rule, cacheable=False)  # each callback has its own number
ad.primitive_jvps[_check_p] = _differentiate
batching.primitive_batchers[_check_p] = _batch
