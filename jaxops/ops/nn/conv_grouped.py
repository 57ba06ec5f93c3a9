"""A convolution in groups, on a CPU: a dense one for each, since XLA's is slower."""

import dataclasses
from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.ops.nn import conv_depthwise, conv_matmul, conv_plain
from jaxops.ops.nn.conv_plain import ConvConfig

MOST_PIECES = 8  # each is compiled
LONGEST_RUN = 8  # groups taken as one, at that many times the work and the memory


def convolve(x: Array, kernel: Array, config: ConvConfig) -> Array:
    return _by_group(conv_matmul.convolve, conv_plain.convolve, x, kernel, config)


def input_gradient(g: Array, kernel: Array, config: ConvConfig) -> Array:
    return _by_group(conv_matmul.input_gradient, conv_plain.input_gradient, g, kernel, config)


def kernel_gradient(g: Array, x: Array, config: ConvConfig) -> Array:
    """Take a run of groups as one, and keep the blocks in which each group meets itself."""
    inputs, outputs = (each.shape[-1] // config.groups for each in (x, g))
    if inputs == 1:  # a depthwise window too large to unroll, for which a loop over taps is quicker
        return conv_depthwise.kernel_gradient(g, x, config)

    def of_a_run(g: Array, x: Array) -> Array:
        n = x.shape[-1] // inputs
        whole = conv_matmul.kernel_gradient(g, x, _in_one_group(config, n * inputs))
        blocks = whole.reshape(*whole.shape[:-2], n, inputs, n, outputs).diagonal(0, -4, -2)
        return blocks.swapaxes(-1, -2).reshape(*whole.shape[:-2], inputs, n * outputs)

    run = -(-config.groups // MOST_PIECES)
    if run > LONGEST_RUN:
        run = max(n for n in range(1, LONGEST_RUN + 1) if config.groups % n == 0)
        runs = [
            jnp.moveaxis(y.reshape(*y.shape[:-1], config.groups // run, -1), -2, 0) for y in (g, x)
        ]
        return lax.collapse(jnp.moveaxis(lax.map(lambda pair: of_a_run(*pair), runs), 0, -2), -2)
    cuts = np.arange(run, config.groups, run)
    pieces = map(of_a_run, jnp.split(g, cuts * outputs, -1), jnp.split(x, cuts * inputs, -1))
    return jnp.concatenate(list(pieces), -1)


def _by_group(
    one: Callable[..., Array],
    many: Callable[..., Array],
    x: Array,
    kernel: Array,
    config: ConvConfig,
) -> Array:
    if config.groups > MOST_PIECES:
        return many(x, kernel, config)
    pairs = zip(jnp.split(x, config.groups, -1), jnp.split(kernel, config.groups, -1), strict=True)
    return jnp.concatenate(
        [one(*pair, _in_one_group(config, kernel.shape[-2])) for pair in pairs], -1
    )


def _in_one_group(config: ConvConfig, channels: int) -> ConvConfig:
    return dataclasses.replace(config, windows=config.windows.with_channels(channels), groups=1)
