"""Keeping formulations that are tuned for XLA's CPU backend away from the others."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.compat import CPU_FUSES_ACROSS_BARRIERS
from jaxops.core.sharding import on_one_device

LARGE_FROM = 2**15  # elements


def by_platform(x: Array, *, one_cpu: Callable[[], Any], default: Callable[[], Any]) -> Any:
    """Call `one_cpu` only where `x` lies whole on a CPU and its shape is not symbolic."""
    if not on_one_device(x) or type(x.size) is not int:
        return default()
    return lax.platform_dependent(cpu=one_cpu, default=default)


def materialize_if_large(compute: Callable[[], Array], x: Array) -> Array:
    """Compute an array from `x` in a loop of its own, if that is large and on one CPU.

    XLA would fuse it into a consumer that repeats the work, or whose reshape stops vectorisation.
    """
    if type(x.size) is not int or x.size < LARGE_FROM:
        return compute()
    return by_platform(x, one_cpu=lambda: _behind_a_branch(compute), default=compute)


def with_materialized(function: Callable[..., Any], *arrays: Array) -> Any:
    """Call a `function` that reads the arrays more than once, and needs the same bits each time.

    XLA copies an array's producer into each of its readers, and may round it differently in each.
    Then no element equals the maximum, and the largest less the maximum is not 0.
    """
    function = jax.jit(function)  # traced once, for all the branches below

    def past_a_barrier() -> Any:
        return function(*lax.optimization_barrier(arrays))

    if not CPU_FUSES_ACROSS_BARRIERS:
        return past_a_barrier()
    return lax.platform_dependent(
        cpu=lambda: _behind_a_branch(lambda: function(*arrays)), default=past_a_barrier
    )


def with_materialized_if_large(function: Callable[..., Any], *arrays: Array) -> Any:
    """Call `function` on stored arrays, if they are large and on one CPU.

    With their producers fused into it, a loop that is long already would not be vectorised.
    """
    if type(arrays[0].size) is not int or arrays[0].size < LARGE_FROM:
        return function(*arrays)
    function = jax.jit(function)
    return by_platform(
        arrays[0],
        one_cpu=lambda: with_materialized(function, *arrays),
        default=lambda: function(*arrays),
    )


def _behind_a_branch(compute: Callable[[], Any]) -> Any:
    """XLA never fuses across a branch that it cannot predict."""
    compute = jax.jit(compute)
    return lax.cond(
        lax.optimization_barrier(True), compute, lambda: jax.tree.map(jnp.zeros_like, compute())
    )


def with_fast_path(
    x: Array, applies: Callable[[], Array], quick: Callable[[], Any], always: Callable[[], Any]
) -> Any:
    """Call `always`, or on one CPU call `quick` if it `applies` to the values in every example.

    Elsewhere a branch would make the device wait for the host, or for the other devices.
    """
    always = jax.jit(always)  # traced once for both
    return by_platform(
        x, one_cpu=lambda: lax.cond(in_every_example(applies()), quick, always), default=always
    )


@jax.custom_batching.custom_vmap
def in_every_example(holds: Array) -> Array:
    """Reduce a flag over the axes of `vmap`, under which a `cond` would run both branches."""
    return holds


@in_every_example.def_vmap
def _in_the_whole_batch(size: Any, batched: Any, holds: Array) -> tuple[Array, bool]:
    return in_every_example(holds.all()), False


def number_of_examples(*arrays: Array) -> Array:
    """Count the examples that `vmap` maps the arrays over. XLA sees a constant."""
    return _count_examples(*lax.stop_gradient(arrays))


@jax.custom_batching.custom_vmap
def _count_examples(*arrays: Array) -> Array:
    return jnp.ones((), np.float32)


@_count_examples.def_vmap
def _count_this_batch(size: Any, batched: Any, *arrays: Array) -> tuple[Array, bool]:
    return _count_examples(*arrays) * size, False
