"""A convolution with a group for each channel, on a CPU: a multiply-add for each tap."""

import functools

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.ops.common.fusion import with_materialized_if_large
from jaxops.ops.common.sums import sums
from jaxops.ops.nn.conv_plain import ConvConfig
from jaxops.ops.nn.windows import Windows

MOST_TAPS_AT_ONCE = 25  # for the kernel's gradient, which holds an eighth of the image for each


def convolve(x: Array, kernel: Array, config: ConvConfig) -> Array:
    copies, each = _one_for_each_output(x, kernel.shape[-1], config)
    return functools.reduce(jnp.add, map(jnp.multiply, each.taps(copies, 0), _weights(kernel)))


def input_gradient(g: Array, kernel: Array, config: ConvConfig) -> Array:
    weights = _weights(kernel)

    def term(tap: np.ndarray, g: Array) -> Array:
        if tap.size == 1:
            return g * weights[tap.item(), :, None]
        return jnp.where(tap >= 0, g * weights[tap[..., 0, 0], :, None], 0)

    dx = config.windows.with_channels(g.shape[-1]).spread(term, g)
    return dx.reshape(*dx.shape[:-1], config.groups, g.shape[-1] // config.groups).sum(-1)


def kernel_gradient(g: Array, x: Array, config: ConvConfig) -> Array:
    (copies, each), others = _one_for_each_output(x, g.shape[-1], config), tuple(range(g.ndim - 1))

    def at_once(g: Array) -> Array:
        return jnp.stack(sums([seen * g for seen in each.taps(copies, 0)], others))

    if each.num_taps <= MOST_TAPS_AT_ONCE:
        by_tap = with_materialized_if_large(at_once, g)
    else:
        by_tap = each.map_taps(lambda seen: (seen * g).sum(others), copies)
    return by_tap.reshape(*each.spatial(each.size), 1, g.shape[-1])


def _weights(kernel: Array) -> Array:
    return lax.collapse(kernel, 0, -1)


def _one_for_each_output(x: Array, outputs: int, config: ConvConfig) -> tuple[Array, Windows]:
    return jnp.repeat(x, outputs // config.groups, -1), config.windows.with_channels(outputs)
