"""A convolution in groups, on a CPU: a dense one for each, since XLA's is slower."""

import dataclasses
from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.ops.nn import dense, depthwise, native
from jaxops.ops.nn.native import Plan

MOST_PIECES = 8  # each is compiled
LONGEST_RUN = 8  # groups taken as one, at that many times the work and the memory


def convolve(x: Array, kernel: Array, plan: Plan) -> Array:
    return _by_group(dense.convolve, native.convolve, x, kernel, plan)


def to_input(g: Array, kernel: Array, plan: Plan) -> Array:
    return _by_group(dense.to_input, native.to_input, g, kernel, plan)


def to_kernel(g: Array, x: Array, plan: Plan) -> Array:
    """Take a run of groups as one, and keep the blocks in which each group meets itself."""
    inputs, outputs = (each.shape[-1] // plan.groups for each in (x, g))
    if inputs == 1:  # a depthwise window too large to unroll, for which a loop over taps is quicker
        return depthwise.to_kernel(g, x, plan)

    def of_a_run(g: Array, x: Array) -> Array:
        n = x.shape[-1] // inputs
        whole = dense.to_kernel(g, x, _in_one_group(plan, n * inputs))
        blocks = whole.reshape(*whole.shape[:-2], n, inputs, n, outputs).diagonal(0, -4, -2)
        return blocks.swapaxes(-1, -2).reshape(*whole.shape[:-2], inputs, n * outputs)

    run = -(-plan.groups // MOST_PIECES)
    if run > LONGEST_RUN:
        run = max(n for n in range(1, LONGEST_RUN + 1) if plan.groups % n == 0)
        runs = [
            jnp.moveaxis(y.reshape(*y.shape[:-1], plan.groups // run, -1), -2, 0) for y in (g, x)
        ]
        return lax.collapse(jnp.moveaxis(lax.map(lambda pair: of_a_run(*pair), runs), 0, -2), -2)
    cuts = np.arange(run, plan.groups, run)
    pieces = map(of_a_run, jnp.split(g, cuts * outputs, -1), jnp.split(x, cuts * inputs, -1))
    return jnp.concatenate(list(pieces), -1)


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
