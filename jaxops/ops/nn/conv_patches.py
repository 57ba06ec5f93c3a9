"""A convolution in one group as matrix products of patches, for a few hundred pixels at a time.

That is for images too large to copy out whole. The patches of one part stay in the cache.
"""

import dataclasses
import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.choices import is_in_a_loop
from jaxops.core.compat import CPU_CONVOLUTION_IS_SLOW
from jaxops.core.implementation import Call, Implementation, Thresholds
from jaxops.core.samples import Sample, normal
from jaxops.ops.common.blocks import largest_divisor, part
from jaxops.ops.common.pad_and_crop import padded
from jaxops.ops.nn import conv_plain
from jaxops.ops.nn.conv_matmul import has_contiguous_patches
from jaxops.ops.nn.conv_plain import ConvConfig, with_channels_last
from jaxops.ops.nn.windows import Windows

_SIZES = Thresholds(
    "0.10.2",
    "0.12.2",
    fewest_channels=32,  # both in and out
    most_taps=27,
    fewest_pixels=128,  # in a part
    pixels=384,  # in a part, or four for each output, since each part reads the whole kernel
    products_to_rewrite=2**25,
)


def _part_of(config: ConvConfig) -> Windows:
    """Return the windows over a few whole images, or else over a band of one, once padded."""
    windows, most = config.windows.channels_last(), max(_SIZES.pixels, 4 * config.outputs)
    batch, height, *others, _ = windows.count
    rows = largest_divisor(height, most // math.prod(others))
    images = largest_divisor(batch, most // math.prod(windows.count[1:-1]))
    band = (rows - 1) * windows.strides[1] + windows.extent[1]
    shape = images, band, *windows.covered[2:]
    return dataclasses.replace(windows, shape=shape, padding=((0, 0),) * len(shape))


def _pays(config: ConvConfig) -> bool:
    return (
        len(config.windows.shape) > 3  # along one axis, XLA's own is quicker
        and min(config.inputs, config.outputs) >= _SIZES.fewest_channels
        and config.windows.num_taps <= _SIZES.most_taps
        and math.prod(_part_of(config).count[:-1]) >= _SIZES.fewest_pixels
    )


def _is_large(call: Call) -> bool:
    windows = call.config.windows
    products = math.prod(windows.count) * windows.num_taps * call.config.outputs
    return products >= _SIZES.products_to_rewrite or is_in_a_loop()


def _has_unit_strides(call: Call) -> bool | str:
    return has_contiguous_patches(call) if max(call.config.windows.strides) == 1 else "it strides"


patches = Implementation(
    "patches",
    "Multiplies the patches of a few hundred pixels at a time, above all for a kernel's gradient.",
    supports=has_contiguous_patches,
    is_faster=lambda call: CPU_CONVOLUTION_IS_SLOW and _pays(call.config),
    thresholds=_SIZES,
    beats_jax=_is_large,
    samples=[
        Sample("conv", normal(2, 32, 32, 32), normal(3, 3, 32, 32), padding=[(1, 1), (4, 0)]),
        Sample("conv", normal(6, 21, 20, 32), normal(2, 3, 32, 40), 2),
        Sample("conv", normal(8, 2048, 8), normal(5, 8, 8), padding="SAME"),
    ],
)


@with_channels_last(conv_plain.convolve, patches)
def _convolve(x: Array, kernel: Array, config: ConvConfig) -> Array:
    def of_a_part(i: Array) -> Array:
        matrix = lax.collapse(kernel, 0, -1)
        return jnp.matmul(_patches(x, i, config), matrix, precision=config.precision)

    return lax.map(of_a_part, _parts(config)).reshape(*config.windows.count[:-1], config.outputs)


@with_channels_last(conv_plain.input_gradient, patches, supports=_has_unit_strides)
def _input_gradient(g: Array, kernel: Array, config: ConvConfig) -> Array:
    """Convolve the cotangent with the kernel, flipped and transposed."""
    spans = zip(config.windows.extent, config.windows.padding, strict=True)
    padding = tuple((span - 1 - a, span - 1 - b) for span, (a, b) in spans)
    back = dataclasses.replace(config.windows, shape=g.shape, padding=padding)
    flipped = jnp.flip(kernel, range(kernel.ndim - 2)).mT
    return _convolve(g, flipped, ConvConfig(back, config.inputs, 1, config.precision))


@with_channels_last(conv_plain.kernel_gradient, patches, is_faster=lambda call: _pays(call.config))
def _kernel_gradient(g: Array, x: Array, config: ConvConfig) -> Array:
    def add_part(total: Array, item: tuple[Array, Array]) -> Any:
        # The barrier keeps the transpose on the smaller operand.
        by_output = lax.optimization_barrier(item[1].T)
        return total + jnp.matmul(
            by_output, _patches(x, item[0], config), precision=config.precision
        ), None

    parts, windows = _parts(config), config.windows
    zeros = jnp.zeros((config.outputs, windows.num_taps * config.inputs), g.dtype)
    total, _ = lax.scan(add_part, zeros, (parts, g.reshape(len(parts), -1, config.outputs)))
    return total.T.reshape(*windows.spatial(windows.size), config.inputs, config.outputs)


def _parts(config: ConvConfig) -> Array:
    whole, own = (math.prod(each.count[:2]) for each in (config.windows, _part_of(config)))
    return lax.iota(np.int32, whole // own)


def _patches(x: Array, i: Array, config: ConvConfig) -> Array:
    windows, own = config.windows, _part_of(config)
    (images, rows, *_), band = own.count, own.shape[1]
    run, place = jnp.divmod(i, windows.count[1] // rows)
    seen = padded(part(x, run * images, images), windows.margins)
    seen = lax.optimization_barrier(part(seen, place * rows * windows.strides[1], band, 1))
    return lax.collapse(own.patches(seen), 0, -1)
