"""A convolution in groups, on a CPU. XLA's is quick, but for the kernel's gradient."""

import dataclasses

import jax.numpy as jnp
from jax import Array

from jaxops.ops.nn import dense
from jaxops.ops.nn.native import Plan, convolve, to_input

__all__ = ["convolve", "to_input", "to_kernel"]

MOST_PIECES = 8  # each is compiled


def to_kernel(g: Array, x: Array, plan: Plan) -> Array:
    """Take a run of groups as one, and keep the blocks in which each group meets itself."""
    run = -(-plan.groups // MOST_PIECES)
    inputs, outputs = (each.shape[-1] // plan.groups for each in (x, g))

    def piece(first: int) -> Array:
        n = min(run, plan.groups - first)
        own = dataclasses.replace(plan, windows=plan.windows.with_channels(n * inputs), groups=1)
        whole = dense.to_kernel(
            g[..., first * outputs : (first + n) * outputs],
            x[..., first * inputs : (first + n) * inputs],
            own,
        )
        blocks = whole.reshape(*whole.shape[:-2], n, inputs, n, outputs).diagonal(0, -4, -2)
        return blocks.swapaxes(-1, -2).reshape(*whole.shape[:-2], inputs, n * outputs)

    return jnp.concatenate([piece(first) for first in range(0, plan.groups, run)], -1)
