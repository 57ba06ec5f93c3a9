"""All that depends on JAX's version, and the lower-level names of JAX that jaxops uses.

`tests/core/test_compat.py` fails when the installed JAX no longer needs a workaround, or needs one.
"""

import jax
from jax.core import Tracer, eval_jaxpr, max_dim, min_dim
from jax.interpreters import ad, batching, mlir

__all__ = ["Primitive", "Tracer", "ad", "batching", "eval_jaxpr", "max_dim", "min_dim", "mlir"]

# This is `jax.extend.core.Primitive`, whose package takes longer to import than all of jaxops.
Primitive = type(jax.lax.add_p)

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


def is_mapped(x: object) -> bool:
    """Say whether `x` has the batch axis, inside a `vmap` that is inside `jax.eval_shape`."""
    return getattr(x, "batch_dim", None) is not None
