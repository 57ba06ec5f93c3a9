"""Keeping XLA from fusing a producer into its readers, where that is wrong or slow."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxops.core.compat import CPU_FUSES_ACROSS_BARRIERS
from jaxops.core.dispatcher import dispatched
from jaxops.core.implementation import Implementation, Thresholds, never
from jaxops.core.samples import Sample, normal


def with_materialized(function: Callable[..., Any], *arrays: Array | None) -> Any:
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


def barrier_on_a_cpu(x: Array) -> Array:
    """For a barrier that only serves a CPU's speed. Elsewhere it would cost a pass over memory."""
    return lax.platform_dependent(x, cpu=lax.optimization_barrier, default=lambda x: x)


def _behind_a_branch(compute: Callable[[], Any]) -> Any:
    """XLA never fuses across a branch that it cannot predict."""
    compute = jax.jit(compute)
    return lax.cond(
        lax.optimization_barrier(True), compute, lambda: jax.tree.map(jnp.zeros_like, compute())
    )


@dispatched("""bernoulli binomial categorical dropout gamma local_response_norm poisson prod
    rotary_embedding""")
def materialize_if_large(compute: Callable[[], Array], x: Array) -> Array:
    """Compute an array from `x`, for a reader that would repeat the work or not be vectorised."""
    return compute()


@dispatched("")
def with_materialized_if_large(function: Callable[[Array], Array], x: Array) -> Array:
    """Call a `function` whose loop, with the producer of `x`, is too long to be vectorised."""
    return function(x)


_SIZES = Thresholds("0.10.2", "0.12.2", fewest_elements=2**15)
materialized = Implementation(
    "materialized",
    "Writes a value out once, where XLA would compute it again in each reader.",
    is_faster=lambda call: call.x.size >= _SIZES.fewest_elements,
    thresholds=_SIZES,
    beats_jax=never,
    samples=[
        Sample("local_response_norm", normal(4, 8, 8, 64), alpha=0.1),
        Sample("local_response_norm", normal(4, 32, 32, 64), alpha=0.1),
    ],
)
materialize_if_large.implement(materialized)(lambda compute, x: _behind_a_branch(compute))
with_materialized_if_large.implement(materialized)(with_materialized)
