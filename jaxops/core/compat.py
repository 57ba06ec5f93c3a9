"""All that depends on JAX's version, and the lower-level names of JAX that jaxops uses.

`tests/core/test_compat.py` fails when the installed JAX no longer needs a workaround, or needs one.
"""

import functools
import inspect
import os
from typing import Any

import jax
import numpy as np
from jax.core import Tracer, eval_context, eval_jaxpr, max_dim, min_dim

# Not on first use: importing `jax.extend` adds flags, so all that `jit` has seen compiles again.
from jax.extend.core import Primitive, find_top_trace
from jax.extend.random import define_prng_impl, threefry_prng_impl
from jax.interpreters import ad, batching, mlir
from jax.interpreters.partial_eval import dce_jaxpr

__all__ = [
    "Primitive",
    "Tracer",
    "ad",
    "batching",
    "dce_jaxpr",
    "eval_context",
    "eval_jaxpr",
    "max_dim",
    "min_dim",
    "mlir",
]

JAX_FOLDER = os.path.join(os.path.dirname(jax.__file__), "")

# On a CPU, `max` and `min` of a large array skip NaN, so a second pass looks for one.
CPU_EXTREMES_SKIP_NAN = jax.__version_info__ < (0, 12, 1)

# An `optimization_barrier` is gone before the CPU's fusion pass, so a branch has to do its work.
CPU_FUSES_ACROSS_BARRIERS = jax.__version_info__ < (0, 11, 1)

# A branch on the platform is lowered even for one platform. If its index comes from another
# function, XLA removes it too late to give the convolutions in it their quick layout.
CPU_KEEPS_PLATFORM_BRANCHES = jax.__version_info__ < (0, 12)

# The CPU's convolution, and its kernel's gradient, lose to a matrix product of copied-out patches.
CPU_CONVOLUTION_IS_QUICK_FROM = (0, 12)
CPU_CONVOLUTION_IS_SLOW = jax.__version_info__ < CPU_CONVOLUTION_IS_QUICK_FROM

# A product that sums over several axes takes up to twice as long as one over the same rows, merged.
CPU_PRODUCT_OVER_AXES_IS_SLOW = jax.__version_info__ < (0, 12)


def is_mapped(x: object) -> bool:
    """Say whether `x` has the batch axis, inside a `vmap` that is inside `jax.eval_shape`."""
    return getattr(x, "batch_dim", None) is not None


def is_tracing() -> bool:
    """Say whether operations are being staged, as inside `jit`, and not run."""
    return isinstance(jax.lax.iota("int32", 1), Tracer)


def current_trace() -> Any:
    """Return what receives operations now, which each transform replaces with its own."""
    return find_top_trace(())


def is_eager() -> bool:
    """Say whether no transform at all is running, not even `grad` or `vmap`."""
    now = current_trace()
    with eval_context():
        return current_trace() is now


def as_constant(x: Any) -> Any:
    """Return the value of a `jnp.array` or `jnp.arange` made inside `jit`, or else `x` itself."""
    if not isinstance(x, Tracer) or not hasattr(x._trace, "get_const"):
        return x
    made_by = getattr(x, "parent", None)
    if made_by and made_by.primitive is jax.lax.iota_p and x.ndim == 1 and type(x.size) is int:
        return np.arange(x.size).astype(x.dtype)
    value = x._trace.get_const(x)
    return x if value is None else as_constant(value)


def is_transpose(x: Any) -> bool:
    """Say whether `x` is a matrix's `.T`, taken inside the `jit` that is being traced."""
    while hasattr(x, "primal"):  # a derivative's tracer
        x = x.primal
    made_by = getattr(x, "parent", None) if isinstance(x, Tracer) else None
    return made_by is not None and made_by.primitive is jax.lax.transpose_p and x.ndim == 2


@functools.cache
def threefry_with(random_bits: Any) -> Any:
    """Return JAX's default kind of key, with another function for its bits."""
    own = {
        name: getattr(threefry_prng_impl, name)
        for name in ("key_shape", "seed", "split", "fold_in")
    }
    return define_prng_impl(**own, random_bits=random_bits, name="unrolled_threefry2x32")


@functools.cache
def default_platform() -> str:
    """Name the default backend as lowering does: `"cuda"` or `"rocm"`, where JAX says `"gpu"`."""
    if (backend := jax.default_backend()) != "gpu":
        return backend
    return "rocm" if "rocm" in jax.devices()[0].client.platform_version.lower() else "cuda"


def can_call_back(context: Any) -> bool:
    """Say whether a program is being lowered to run in this process."""
    module = context.module_context
    try:
        return not module.lowering_parameters.for_export and module.get_backend() is not None
    except (ValueError, RuntimeError):  # it is for a platform that this machine lacks
        return False


def jaxpr_and_consts(jaxpr: Any) -> tuple[Any, list[Any]]:
    """Return a jaxpr and its constants, whether or not this JAX has two classes for it."""
    return getattr(jaxpr, "jaxpr", jaxpr), getattr(jaxpr, "consts", [])


def in_classic_form(equation: Any) -> tuple[str, dict[str, Any]]:
    """Return an equation's name and parameters as they are without the flags like `jax_remat3`."""
    own: Any = equation.params["_prim"] if equation.primitive.name == "call_hi_primitive" else None
    match type(own).__name__:
        case "RematTraced":
            return "remat2", own.params
        case "CustomJVPTraced" | "CustomVJPTraced" as kind:
            return f"custom_{kind[6:9].lower()}_call", dict(call_jaxpr=own.traced.jaxpr)
    return equation.primitive.name, equation.params


def is_jaxs_own(jaxpr: Any) -> bool:
    return JAX_FOLDER in (jaxpr_and_consts(jaxpr)[0].debug_info.func_src_info or "")


def jaxs_own_rule(equation: Any) -> str | None:
    """Name a `custom_jvp` call's rule and its place, if it and the function are both JAX's own."""
    name, params = in_classic_form(equation)
    if name != "custom_jvp_call" or not is_jaxs_own(params["call_jaxpr"]):
        return None  # `defjvps` wraps a user's rules in a function of JAX's
    if "jvp_jaxpr_fun" in params:
        place = params["jvp_jaxpr_fun"].debug_info.func_src_info
    else:
        wrapper = inspect.unwrap(equation.params["_prim"].jvp_rule)
        rule = inspect.getclosurevars(wrapper).nonlocals.get("jvp_fun")
        place = f"{rule.__name__} at {rule.__code__}" if inspect.isfunction(rule) else ""
    return place if JAX_FOLDER in place else None
