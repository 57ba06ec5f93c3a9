"""A convolution in one group, on a CPU: where it pays, a matrix product of copied-out patches.

It does for one tap, whose patches are the image; for images so small that the kernel outweighs
them, since XLA copies the kernel on every call; and for very few channels or many taps.
"""

import functools
import math
from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax

from jaxops.core.compat import CPU_CONVOLUTION_IS_SLOW
from jaxops.ops.common.fusion import materialize_if_large, number_of_examples
from jaxops.ops.nn import conv_plain
from jaxops.ops.nn.conv_plain import ConvConfig
from jaxops.ops.nn.windows import Windows

FEW_CHANNELS, MANY_TAPS = 3, 25
PIXELS_FOR_EACH_OUTPUT = 2  # in a small image: of the whole batch, for each output channel
MOST_PATCH_ELEMENTS = 2**22  # patches hold the input once for each tap
FEW_TERMS = 27  # in a result, as from a 3x3 window on a colour image
LANES = 16  # a ragged last block of output channels can double the time


def convolve(x: Array, kernel: Array, config: ConvConfig) -> Array:
    windows, wide = config.windows, _whole_lanes(kernel)

    def by_patches() -> Array:
        y = jnp.matmul(
            _as_matrix(_patches(x, windows)), _as_matrix(wide), precision=config.precision
        )
        return y.reshape(*windows.count[:-1], -1)

    def term_by_term() -> Array:
        seen = (tap[..., c, None] for tap in windows.taps(x, 0) for c in range(x.shape[-1]))
        return functools.reduce(jnp.add, map(jnp.multiply, seen, _as_matrix(kernel)))

    is_first_layer = x.shape[-1] <= FEW_CHANNELS and 1 < windows.num_taps <= FEW_TERMS / x.shape[-1]
    if CPU_CONVOLUTION_IS_SLOW and is_first_layer:
        return materialize_if_large(term_by_term, x)
    pays = CPU_CONVOLUTION_IS_SLOW and x.shape[-1] > FEW_CHANNELS
    most = most_examples(windows, kernel.shape[-1], pays)
    y = _by_patches_up_to(most, by_patches, lambda: conv_plain.convolve(x, wide, config), x)
    return y[..., : kernel.shape[-1]]


def input_gradient(g: Array, kernel: Array, config: ConvConfig) -> Array:
    windows = config.windows

    def by_patches() -> Array:
        patches = jnp.einsum(
            "po,io->pi", _as_matrix(g), _as_matrix(kernel), precision=config.precision
        )
        if windows.num_taps > 1:
            return windows.from_patches(patches)
        return conv_plain.transposed(
            lambda x: _as_matrix(_patches(x, windows)), windows.shape, patches
        )

    most = most_examples(windows, g.shape[-1], True)
    return _by_patches_up_to(
        most, by_patches, lambda: conv_plain.input_gradient(g, kernel, config), g, kernel
    )


def kernel_gradient(g: Array, x: Array, config: ConvConfig) -> Array:
    windows = config.windows

    def in_whole_lanes() -> Array:
        return conv_plain.kernel_gradient(_whole_lanes(g), x, config)[..., : g.shape[-1]]

    def by_patches() -> Array:
        patches, rows = _as_matrix(_patches(x, windows)), _as_matrix(g)
        if windows.num_taps > 1 and len(rows) > PIXELS_FOR_EACH_OUTPUT * g.shape[-1]:
            # The barrier keeps the operands in this order, which is the quicker one.
            product = lax.optimization_barrier(
                jnp.matmul(rows.T, patches, precision=config.precision)
            ).T
        else:
            product = lax.dot_general(patches, rows, (((0,), (0,)), ((), ())), config.precision)
        return product.reshape(*windows.spatial(windows.size), x.shape[-1], g.shape[-1])

    most = most_examples(windows, g.shape[-1], CPU_CONVOLUTION_IS_SLOW)
    return _by_patches_up_to(most, by_patches, in_whole_lanes, x)


def most_examples(windows: Windows, outputs: int, is_slow: bool) -> float:
    """Return for how many examples of a `vmap` patches pay. `is_slow` is XLA's, for odd shapes."""
    if windows.num_taps == 1:
        return math.inf
    if windows.dilation[-2] > 1:
        return 0
    fitting = MOST_PATCH_ELEMENTS // (math.prod(windows.count) * windows.num_taps)
    if is_slow and (windows.shape[-1] <= FEW_CHANNELS or windows.num_taps >= MANY_TAPS):
        return fitting
    return min(fitting, PIXELS_FOR_EACH_OUTPUT * outputs // math.prod(windows.count[:-1]))


def _by_patches_up_to(
    most: float, by_patches: Callable[[], Array], other: Callable[[], Array], *sources: Array
) -> Array:
    if most in (0, math.inf):
        return by_patches() if most else other()
    return lax.cond(number_of_examples(*sources) <= most, by_patches, other)


def _patches(x: Array, windows: Windows) -> Array:
    return next(windows.taps(x, 0)) if windows.num_taps == 1 else windows.patches(x)


def _as_matrix(x: Array) -> Array:
    return lax.collapse(x, 0, -1)


def _whole_lanes(x: Array) -> Array:
    spare = -x.shape[-1] % LANES if x.shape[-1] > 2 * LANES else 0
    return jnp.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, spare)])
