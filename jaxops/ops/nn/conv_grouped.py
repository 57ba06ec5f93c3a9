"""A convolution in groups, on a CPU: a dense one for each, since XLA's is slower."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.implementation import Implementation, Thresholds, always
from jaxops.core.samples import Sample, normal
from jaxops.ops.common.blocks import largest_divisor
from jaxops.ops.nn import conv_depthwise, conv_plain
from jaxops.ops.nn.conv_plain import ConvConfig, Function, is_on_real_images, with_channels_last

_SIZES = Thresholds(
    "0.10.2",
    "0.12.2",
    most_pieces=8,  # each is compiled
    longest_run=8,  # groups taken as one, at that many times the work and the memory
)
grouped = Implementation(
    "grouped",
    "Runs an ordinary convolution for each group or, for the kernel's gradient, each run of them.",
    supports=lambda call: is_on_real_images(call) if call.config.groups > 1 else "it has one group",
    is_faster=lambda call: call.config.groups <= _SIZES.most_pieces,
    thresholds=_SIZES,
    samples=[
        Sample("conv", normal(4, 32, 32, 16), normal(3, 3, 8, 24), groups=2),
        Sample("conv", normal(2, 256, 2), normal(50, 1, 2), 5, groups=2),
        Sample("conv", normal(4, 256, 18), normal(3, 2, 27), 2, groups=9),
        Sample("conv", normal(2, 64, 130), normal(1, 2, 65), groups=65),
    ],
)


@with_channels_last(conv_plain.convolve, grouped)
def convolve(x: Array, kernel: Array, config: ConvConfig) -> Array:
    return _by_group(conv_plain.convolve, x, kernel, config)


@with_channels_last(conv_plain.input_gradient, grouped)
def input_gradient(g: Array, kernel: Array, config: ConvConfig) -> Array:
    return _by_group(conv_plain.input_gradient, g, kernel, config)


@with_channels_last(conv_plain.kernel_gradient, grouped, is_faster=always)
def kernel_gradient(g: Array, x: Array, config: ConvConfig) -> Array:
    """Take a run of groups as one, and keep the blocks in which each group meets itself."""
    inputs, outputs = (each.shape[-1] // config.groups for each in (x, g))
    if inputs == 1:  # a depthwise window too large to unroll, for which a loop over taps is quicker
        return conv_depthwise.kernel_gradient(g, x, config)

    def of_a_run(g: Array, x: Array) -> Array:
        n = x.shape[-1] // inputs
        whole = conv_plain.kernel_gradient(g, x, _in_one_group(config, n))
        blocks = whole.reshape(*whole.shape[:-2], n, inputs, n, outputs).diagonal(0, -4, -2)
        return blocks.swapaxes(-1, -2).reshape(*whole.shape[:-2], inputs, n * outputs)

    run = -(-config.groups // _SIZES.most_pieces)
    if run > _SIZES.longest_run:
        run = largest_divisor(config.groups, _SIZES.longest_run)
        runs = [
            jnp.moveaxis(y.reshape(*y.shape[:-1], config.groups // run, -1), -2, 0) for y in (g, x)
        ]
        return lax.collapse(jnp.moveaxis(lax.map(lambda pair: of_a_run(*pair), runs), 0, -2), -2)
    cuts = np.arange(run, config.groups, run)
    pieces = map(of_a_run, jnp.split(g, cuts * outputs, -1), jnp.split(x, cuts * inputs, -1))
    return jnp.concatenate(list(pieces), -1)


def _by_group(function: Function, x: Array, kernel: Array, config: ConvConfig) -> Array:
    pairs = zip(jnp.split(x, config.groups, -1), jnp.split(kernel, config.groups, -1), strict=True)
    return jnp.concatenate([function(*pair, _in_one_group(config, 1)) for pair in pairs], -1)


def _in_one_group(config: ConvConfig, groups: int) -> ConvConfig:
    """Return the convolution that takes so many groups as one."""
    inputs, outputs = (n // config.groups * groups for n in (config.inputs, config.outputs))
    return ConvConfig(config.windows.with_channels(inputs), outputs, 1, config.precision)
