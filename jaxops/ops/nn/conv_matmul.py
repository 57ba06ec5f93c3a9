"""A convolution in one group as a matrix product of copied-out patches.

That pays for one tap, whose patches are the image; for images so small that the kernel outweighs
them, since XLA copies the kernel on every call; and for very few channels or many taps.
"""

import functools
import math
from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax

from jaxops.core.compat import CPU_CONVOLUTION_IS_SLOW
from jaxops.core.implementation import Call, Implementation, Thresholds
from jaxops.core.samples import Sample, normal
from jaxops.ops.common.batching import number_of_examples
from jaxops.ops.common.fusion import materialize_if_large
from jaxops.ops.nn import conv_plain
from jaxops.ops.nn.conv_plain import ConvConfig, is_on_real_images, with_channels_last
from jaxops.ops.nn.conv_vectorized import in_whole_lanes
from jaxops.ops.nn.windows import Windows

_SIZES = Thresholds(
    "0.10.2",
    "0.12.2",
    few_channels=3,
    many_taps=25,
    pixels_for_each_output=2,  # in a small image: of the whole batch, for each output channel
    most_patch_elements=2**22,  # patches hold the input once for each tap
    few_terms=27,  # in a result, as from a 3x3 window on a colour image
)


def has_contiguous_patches(call: Call) -> bool | str:
    windows = call.config.windows
    if call.config.groups > 1 or (
        windows.num_taps > 1 and windows.spatial(windows.dilation)[-1] > 1
    ):
        return "it takes one group, and a window that is not dilated in width"
    return is_on_real_images(call)


def _most_examples(config: ConvConfig, is_slow: bool) -> float:
    """Return for how many examples of a `vmap` patches pay. `is_slow` is XLA's, for odd shapes."""
    taps, pixels = config.windows.num_taps, math.prod(config.windows.count) // config.inputs
    if taps == 1:
        return math.inf
    fitting = _SIZES.most_patch_elements // (pixels * config.inputs * taps)
    if is_slow and (config.inputs <= _SIZES.few_channels or taps >= _SIZES.many_taps):
        return fitting
    return min(fitting, _SIZES.pixels_for_each_output * config.outputs // pixels)


def _pays(config: ConvConfig, is_slow: bool, *sources: Array) -> bool | Callable[[], Array]:
    most = _most_examples(config, is_slow)
    return most > 0 if most in (0, math.inf) else lambda: number_of_examples(*sources) <= most


def _pays_going_forward(call: Call) -> bool | Callable[[], Array]:
    is_slow = CPU_CONVOLUTION_IS_SLOW and call.config.inputs > _SIZES.few_channels
    return _has_few_terms(call.config) or _pays(call.config, is_slow, call.x)


def _has_few_terms(config: ConvConfig) -> bool:
    is_few = (
        config.inputs <= _SIZES.few_channels
        and 1 < config.windows.num_taps <= _SIZES.few_terms / config.inputs
    )
    return CPU_CONVOLUTION_IS_SLOW and is_few


def _pays_for_the_kernel_too(call: Call) -> bool:
    """With one tap, XLA is as quick on a few channels, and along a single axis."""
    windows = call.config.windows
    if windows.num_taps == 1:
        return call.config.inputs > _SIZES.few_channels and len(windows.spatial(windows.size)) > 1
    return _most_examples(call.config, CPU_CONVOLUTION_IS_SLOW) > 0


matmul = Implementation(
    "matmul",
    "Multiplies copied-out patches: for one tap, small images, few channels or many taps.",
    supports=has_contiguous_patches,
    is_faster=_pays_going_forward,
    thresholds=_SIZES,
    beats_jax=_pays_for_the_kernel_too,
    samples=[
        Sample("conv", normal(8, 16, 16, 32), normal(1, 1, 32, 40), 2),
        Sample("conv", normal(2, 4, 4, 128), normal(3, 3, 128, 128), padding="SAME"),
        Sample("conv", normal(8, 32, 32, 3), normal(3, 3, 3, 16)),
        Sample("conv", normal(8, 32, 32, 32), normal(3, 3, 32, 32)),
    ],
)


@with_channels_last(conv_plain.convolve, matmul)
def convolve(x: Array, kernel: Array, config: ConvConfig) -> Array:
    def term_by_term() -> Array:
        seen = (tap[..., c, None] for tap in config.windows.taps(x, 0) for c in range(x.shape[-1]))
        return functools.reduce(jnp.add, map(jnp.multiply, seen, _as_matrix(kernel)))

    if _has_few_terms(config):
        return materialize_if_large(term_by_term, x)
    wide = _as_matrix(in_whole_lanes(kernel))
    y = jnp.matmul(_patches(x, config.windows), wide, precision=config.precision)
    return y.reshape(*config.windows.count[:-1], -1)[..., : config.outputs]


@with_channels_last(
    conv_plain.input_gradient,
    matmul,
    is_faster=lambda call: _pays(call.config, True, call.g, call.kernel),
)
def input_gradient(g: Array, kernel: Array, config: ConvConfig) -> Array:
    windows = config.windows
    patches = jnp.einsum("po,io->pi", _as_matrix(g), _as_matrix(kernel), precision=config.precision)
    if windows.num_taps > 1:
        return windows.from_patches(patches)
    return conv_plain.transposed(lambda x: _patches(x, windows), windows.shape, patches)


@with_channels_last(
    conv_plain.kernel_gradient,
    matmul,
    is_faster=lambda call: _pays(call.config, CPU_CONVOLUTION_IS_SLOW, call.x),
)
def kernel_gradient(g: Array, x: Array, config: ConvConfig) -> Array:
    windows = config.windows
    patches, rows = _patches(x, windows), _as_matrix(g)
    if windows.num_taps > 1 and len(rows) > _SIZES.pixels_for_each_output * config.outputs:
        # The barrier keeps the operands in this order, which is the quicker one.
        product = lax.optimization_barrier(
            jnp.matmul(rows.T, patches, precision=config.precision)
        ).T
    else:
        product = lax.dot_general(patches, rows, (((0,), (0,)), ((), ())), config.precision)
    return product.reshape(*windows.spatial(windows.size), config.inputs, config.outputs)


def _patches(x: Array, windows: Windows) -> Array:
    return _as_matrix(next(windows.taps(x, 0)) if windows.num_taps == 1 else windows.patches(x))


def _as_matrix(x: Array) -> Array:
    return lax.collapse(x, 0, -1)
