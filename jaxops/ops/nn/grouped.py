"""A convolution in groups, on a CPU: a dense one for each, since XLA's is slower."""

import dataclasses
from collections.abc import Callable

import jax.numpy as jnp
from jax import Array

from jaxops.ops.nn import dense, depthwise, native
from jaxops.ops.nn.native import Plan

MOST_PIECES = 8  # each is compiled


def convolve(x: Array, kernel: Array, plan: Plan) -> Array:
    return _by_group(dense.convolve, native.convolve, x, kernel, plan)


def to_input(g: Array, kernel: Array, plan: Plan) -> Array:
    return _by_group(dense.to_input, native.to_input, g, kernel, plan)


def to_kernel(g: Array, x: Array, plan: Plan) -> Array:
    """Take a run of groups as one, and keep the blocks in which each group meets itself."""
    run = -(-plan.groups // MOST_PIECES)
    inputs, outputs = (each.shape[-1] // plan.groups for each in (x, g))
    if inputs == 1:  # a depthwise window too large to unroll, for which a loop over taps is quicker
        return depthwise.to_kernel(g, x, plan)

    def piece(first: int) -> Array:
        n = min(run, plan.groups - first)
        whole = dense.to_kernel(
            g[..., first * outputs : (first + n) * outputs],
            x[..., first * inputs : (first + n) * inputs],
            _in_one_group(plan, n * inputs),
        )
        blocks = whole.reshape(*whole.shape[:-2], n, inputs, n, outputs).diagonal(0, -4, -2)
        return blocks.swapaxes(-1, -2).reshape(*whole.shape[:-2], inputs, n * outputs)

    return jnp.concatenate([piece(first) for first in range(0, plan.groups, run)], -1)


def _by_group(
    one: Callable[..., Array], many: Callable[..., Array], x: Array, kernel: Array, plan: Plan
) -> Array:
    if plan.groups > MOST_PIECES:
        return many(x, kernel, plan)
    pairs = zip(jnp.split(x, plan.groups, -1), jnp.split(kernel, plan.groups, -1), strict=True)
    return jnp.concatenate(
        [one(*pair, _in_one_group(plan, kernel.shape[-2])) for pair in pairs], -1
    )


def _in_one_group(plan: Plan, channels: int) -> Plan:
    return dataclasses.replace(plan, windows=plan.windows.with_channels(channels), groups=1)
