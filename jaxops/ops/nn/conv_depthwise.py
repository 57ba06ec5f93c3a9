"""A convolution with a group for each channel, on a CPU: a multiply-add for each tap."""

import functools

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.implementation import Call, Implementation, Thresholds
from jaxops.core.samples import Sample, normal
from jaxops.ops.common.fusion import with_materialized_if_large
from jaxops.ops.common.sums import sums
from jaxops.ops.nn import conv_plain
from jaxops.ops.nn.conv_plain import ConvConfig, with_channels_last
from jaxops.ops.nn.windows import Windows

_SIZES = Thresholds(
    "0.10.2",
    "0.12.2",
    most_taps=49,  # the time to compile grows with them
    most_taps_at_once=25,  # for the kernel's gradient, which holds an eighth of the image for each
)


def _has_a_group_for_each_channel(call: Call) -> bool | str:
    if not call.config.windows.is_static:
        return "the images have a symbolic size"
    return call.config.groups == call.config.inputs != 1 or "it takes a group for each channel"


depthwise = Implementation(
    "depthwise",
    "Multiplies and adds a slice for each tap, where each channel is a group.",
    needs_whole_arrays=False,  # it moves no data between devices, and XLA's is 40 times as slow
    supports=_has_a_group_for_each_channel,
    is_faster=lambda call: call.config.windows.num_taps <= _SIZES.most_taps,
    thresholds=_SIZES,
    samples=[
        Sample("depthwise_conv", normal(4, 32, 32, 16), normal(3, 3, 16, 2), 2, padding="SAME"),
        Sample("depthwise_conv", normal(2, 256, 16), normal(26, 16, 1), 13),
        Sample("depthwise_conv", normal(2, 256, 16), normal(50, 16, 1), 5),
    ],
)


@with_channels_last(conv_plain.convolve, depthwise)
def convolve(x: Array, kernel: Array, config: ConvConfig) -> Array:
    copies, each = _one_for_each_output(x, kernel.shape[-1], config)
    return functools.reduce(jnp.add, map(jnp.multiply, each.taps(copies, 0), _weights(kernel)))


@with_channels_last(conv_plain.input_gradient, depthwise)
def input_gradient(g: Array, kernel: Array, config: ConvConfig) -> Array:
    weights = _weights(kernel)

    def term(tap: np.ndarray, g: Array) -> Array:
        if tap.size == 1:
            return g * weights[tap.item(), :, None]
        return jnp.where(tap >= 0, g * weights[tap[..., 0, 0], :, None], 0)

    dx = config.windows.with_channels(g.shape[-1]).spread(term, g)
    return dx.reshape(*dx.shape[:-1], config.groups, g.shape[-1] // config.groups).sum(-1)


@with_channels_last(conv_plain.kernel_gradient, depthwise)
def kernel_gradient(g: Array, x: Array, config: ConvConfig) -> Array:
    (copies, each), others = _one_for_each_output(x, g.shape[-1], config), tuple(range(g.ndim - 1))

    def at_once(g: Array) -> Array:
        return jnp.stack(sums([seen * g for seen in each.taps(copies, 0)], others))

    if each.num_taps <= _SIZES.most_taps_at_once:
        by_tap = with_materialized_if_large(at_once, g)
    else:
        by_tap = each.map_taps(lambda seen: (seen * g).sum(others), copies)
    return by_tap.reshape(*each.spatial(each.size), 1, g.shape[-1])


def _weights(kernel: Array) -> Array:
    return lax.collapse(kernel, 0, -1)


def _one_for_each_output(x: Array, outputs: int, config: ConvConfig) -> tuple[Array, Windows]:
    return jnp.repeat(x, outputs // config.groups, -1), config.windows.with_channels(outputs)
