"""XLA's own convolution, given its arrays as a CPU's library wants them.

XLA moves the axes into that order itself, but not inside a loop or a branch. There, the two
convolutions that autodiff writes for the gradients take a hundred times as long.
"""

import jax.numpy as jnp
from jax import Array, lax

from jaxops.core.choices import is_in_a_loop
from jaxops.core.implementation import Call, Implementation, Thresholds, always
from jaxops.core.precision import is_narrow
from jaxops.core.samples import Sample, normal
from jaxops.ops.common.pad_and_crop import padded
from jaxops.ops.nn import conv_plain
from jaxops.ops.nn.conv_plain import ConvConfig, is_on_real_images, with_channels_last

# A ragged last block of outputs can double the time.
_SIZES = Thresholds("0.10.2", "0.12.2", lanes=16)


def _needs_converting(call: Call) -> bool:
    config = call.config
    is_ragged = config.groups == 1 and _spare_lanes(config.outputs) > 0
    return is_ragged or config.windows.channel_axis == 1 or is_narrow(call.dtype)


def _has_known_windows(call: Call) -> bool | str:
    return is_on_real_images(call) if call.config.windows.is_static else "a size is symbolic"


vectorized = Implementation(
    "vectorized",
    "XLA's own, in the one layout that is quick inside a loop, in float32, and with the outputs"
    " padded to whole vectors.",
    supports=_has_known_windows,
    is_faster=_needs_converting,
    thresholds=_SIZES,
    beats_jax=lambda call: is_in_a_loop(),
    samples=[
        Sample("conv", normal(8, 16, 32, 32), normal(3, 3, 16, 50), layout="NCHW"),
        Sample("conv", normal(8, 32, 32, 16), normal(3, 3, 16, 48)),
        Sample("conv", normal(8, 511, 18), normal(3, 2, 27), 3, padding=6, dilation=2, groups=9),
    ],
)


@with_channels_last(conv_plain.convolve, vectorized)
def _convolve(x: Array, kernel: Array, config: ConvConfig) -> Array:
    wide = in_whole_lanes(kernel) if config.groups == 1 else kernel
    return conv_plain.convolve.plain(x, wide, config)[..., : config.outputs]


@with_channels_last(conv_plain.input_gradient, vectorized, is_faster=always)
def _input_gradient(g: Array, kernel: Array, config: ConvConfig) -> Array:
    """Convolve the spread-out cotangent with the kernel, flipped and transposed in each group."""
    windows, window = config.windows, kernel.shape[:-2]
    spans = zip(windows.extent, windows.margins, strict=True)
    margins = [(span - 1 - a, span - 1 - b) for span, (a, b) in spans]
    y = lax.conv_general_dilated(
        g,
        conv_plain.flipped(kernel, config.groups),
        (1,) * len(window),
        [(max(a, 0), max(b, 0)) for a, b in windows.spatial(margins)],
        windows.spatial(windows.strides),
        windows.spatial(windows.dilation),
        _channels_last(g),
        config.groups,
        precision=config.precision,
    )
    return padded(y, [(min(a, 0), min(b, 0)) for a, b in margins])  # a CPU can misread those


@with_channels_last(
    conv_plain.kernel_gradient,
    vectorized,
    supports=lambda call: _has_known_windows(call) if call.config.groups == 1 else "it has groups",
    is_faster=always,
)
def _kernel_gradient(g: Array, x: Array, config: ConvConfig) -> Array:
    """Convolve each channel of the images with the cotangent, with the batch as the channels."""
    windows = config.windows
    y = lax.conv_general_dilated(
        padded(x, windows.margins).swapaxes(0, -1),
        jnp.moveaxis(in_whole_lanes(g), 0, -2),
        windows.spatial(windows.dilation),
        "VALID",  # given an image smaller than the cotangent, XLA would swap the two
        rhs_dilation=windows.spatial(windows.strides),
        dimension_numbers=_channels_last(x),
        precision=config.precision,
    )
    return jnp.moveaxis(y, 0, -2)[..., : config.outputs]


def _channels_last(x: Array) -> tuple[str, str, str]:
    spatial = "DHW"[-(x.ndim - 2) :]
    return f"N{spatial}C", f"{spatial}IO", f"N{spatial}C"


def in_whole_lanes(x: Array) -> Array:
    return jnp.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, _spare_lanes(x.shape[-1]))])


def _spare_lanes(outputs: int) -> int:
    return -outputs % _SIZES.lanes if outputs > 2 * _SIZES.lanes else 0
