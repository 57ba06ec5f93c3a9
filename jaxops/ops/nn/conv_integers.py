"""A convolution of integers on a GPU, whose library has none: a matrix product for each tap."""

import functools

import jax.numpy as jnp
from jax import Array, lax

from jaxops.core.implementation import Call, Implementation, never
from jaxops.core.precision import is_inexact
from jaxops.core.samples import Sample, integers
from jaxops.ops.nn import conv_plain
from jaxops.ops.nn.conv_plain import ConvConfig, with_channels_last


def _is_on_integers(call: Call) -> bool | str:
    if not call.config.windows.is_static:
        return "the images have a symbolic size"
    return not is_inexact(call) or "it takes integers"


by_taps = Implementation(
    "by_taps",
    "Adds a matrix product for each tap, since cuDNN convolves no integers.",
    platforms=["cuda", "rocm"],
    needs_whole_arrays=False,
    supports=_is_on_integers,
    beats_jax=never,
    samples=[
        Sample("conv", integers(2, 9, 8, 6, below=9), integers(3, 2, 3, 4, below=9), 2, groups=2),
        Sample(
            "conv_transpose",
            integers(2, 5, 4, below=9),
            integers(3, 3, 4, below=9),
            (2, 10, 6),
            2,
            padding="SAME",
            dilation=2,
            groups=2,
        ),
    ],
)


@with_channels_last(conv_plain.convolve, by_taps)
def _convolve(x: Array, kernel: Array, config: ConvConfig) -> Array:
    (*_, inputs, outputs), groups = kernel.shape, config.groups
    matrices = kernel.reshape(config.windows.num_taps, inputs, groups, outputs // groups)

    def term(seen: Array, matrix: Array) -> Array:
        by_group = seen.reshape(*seen.shape[:-1], groups, inputs)
        return lax.collapse(jnp.einsum("...gi,igo->...go", by_group, matrix), -2)

    return functools.reduce(jnp.add, map(term, config.windows.taps(x, 0), matrices))
