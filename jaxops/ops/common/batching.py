"""Seeing past `vmap`, for a choice that is made once for the whole batch."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax


@jax.custom_batching.custom_vmap
def in_every_example(holds: Array) -> Array:
    """Reduce flags over the axes of `vmap`, under which a `cond` would run both branches."""
    return holds


@in_every_example.def_vmap
def _in_the_whole_batch(size: Any, batched: Any, holds: Array) -> tuple[Array, bool]:
    return in_every_example(holds.all(0)), False


def number_of_examples(*arrays: Array) -> Array:
    """Count the examples that `vmap` maps the arrays over. XLA sees a constant."""
    return _count_examples(*lax.stop_gradient(arrays))


@jax.custom_batching.custom_vmap
def _count_examples(*arrays: Array) -> Array:
    return jnp.ones((), np.float32)


@_count_examples.def_vmap
def _count_this_batch(size: Any, batched: Any, *arrays: Array) -> tuple[Array, bool]:
    return _count_examples(*arrays) * size, False
