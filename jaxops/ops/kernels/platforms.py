"""Keeping formulations that are tuned for XLA's CPU backend away from the others."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.sharding import on_one_device

LARGE_FROM = 2**15  # elements


def by_platform(x: Array, *, one_cpu: Callable[[], Any], default: Callable[[], Any]) -> Any:
    """Call `one_cpu` only where `x` lies whole on a CPU and its shape is not symbolic."""
    if not on_one_device(x) or type(x.size) is not int:
        return default()
    return lax.platform_dependent(cpu=one_cpu, default=default)


def unfused(compute: Callable[[], Array], x: Array) -> Array:
    """Compute an array from `x` in a loop of its own, if that is large and on one CPU.

    XLA would fuse it into a consumer that repeats the work, or whose reshape stops vectorisation.
    JAX 0.10 fuses across an `optimization_barrier`, but never across an unpredictable branch.
    """

    def behind_a_branch() -> Array:
        spec, always = jax.eval_shape(compute), lax.rng_uniform(np.int32(0), np.int32(2), ()) < 2
        return lax.cond(always, compute, lambda: jnp.zeros(spec.shape, spec.dtype))

    if type(x.size) is not int or x.size < LARGE_FROM:
        return compute()
    return by_platform(x, one_cpu=behind_a_branch, default=compute)
