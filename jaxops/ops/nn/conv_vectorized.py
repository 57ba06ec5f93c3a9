"""XLA's own convolution, given its arrays as a CPU's vector units want them."""

import jax.numpy as jnp
from jax import Array

from jaxops.core.implementation import Call, Implementation, Thresholds, never
from jaxops.core.precision import is_narrow
from jaxops.core.samples import Sample, normal
from jaxops.ops.nn import conv_plain
from jaxops.ops.nn.conv_plain import ConvConfig, is_on_real_images, with_channels_last

_SIZES = Thresholds(
    "0.10.2", "0.12.2", lanes=16
)  # a ragged last block of outputs can double the time


def _needs_converting(call: Call) -> bool:
    config = call.config
    is_ragged = config.groups == 1 and _spare_lanes(config.outputs) > 0
    return is_ragged or config.windows.channel_axis == 1 or is_narrow(call.dtype)


vectorized = Implementation(
    "vectorized",
    "XLA's own, with channels last, in float32, and with the outputs padded to whole vectors.",
    supports=is_on_real_images,
    is_faster=_needs_converting,
    thresholds=_SIZES,
    beats_jax=never,
    samples=[
        Sample("conv", normal(8, 16, 32, 32), normal(3, 3, 16, 50), layout="NCHW"),
        Sample("conv", normal(8, 32, 32, 16), normal(3, 3, 16, 48)),
    ],
)


@with_channels_last(conv_plain.convolve, vectorized)
def _convolve(x: Array, kernel: Array, config: ConvConfig) -> Array:
    wide = in_whole_lanes(kernel) if config.groups == 1 else kernel
    return conv_plain.convolve.plain(x, wide, config)[..., : config.outputs]


with_channels_last(conv_plain.input_gradient, vectorized)(conv_plain.input_gradient.plain)


@with_channels_last(conv_plain.kernel_gradient, vectorized)
def _kernel_gradient(g: Array, x: Array, config: ConvConfig) -> Array:
    wide = in_whole_lanes(g) if config.groups == 1 else g
    return conv_plain.kernel_gradient.plain(wide, x, config)[..., : config.outputs]


def in_whole_lanes(x: Array) -> Array:
    return jnp.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, _spare_lanes(x.shape[-1]))])


def _spare_lanes(outputs: int) -> int:
    return -outputs % _SIZES.lanes if outputs > 2 * _SIZES.lanes else 0
