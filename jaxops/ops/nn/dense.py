"""A convolution and its two transposes, tuned for XLA's CPU backend."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.compat import CPU_CONVOLUTION_IS_SLOW
from jaxops.ops.common.margins import padded
from jaxops.ops.common.platforms import by_platform, number_of_examples
from jaxops.ops.nn.windows import Windows

# Copying out the patches, for one matrix product, pays for very few channels or for many taps.
FEW_CHANNELS, MANY_TAPS = 3, 25
MOST_PATCH_ELEMENTS = 2**22  # patches hold the input once for each tap
LANES = 16  # a ragged last block of output channels can double the time


def convolve(x: Array, kernel: Array, windows: Windows) -> Array:
    def by_patches() -> Array:
        return windows.patches(x) @ _as_matrix(_whole_lanes(kernel))

    def tuned() -> Array:
        pays = CPU_CONVOLUTION_IS_SLOW and x.shape[-1] > FEW_CHANNELS
        y = _patches_or(
            lambda: native(x, _whole_lanes(kernel), windows), by_patches, pays, windows, x
        )
        return y[..., : kernel.shape[-1]]

    return _choose(x, kernel, windows, tuned, lambda: native(x, kernel, windows))


def to_input(g: Array, kernel: Array, windows: Windows) -> Array:
    def plain() -> Array:
        return native_to_input(g, kernel, windows)

    def by_patches() -> Array:
        return windows.from_patches(g @ _as_matrix(kernel).T)

    def tuned() -> Array:
        return _patches_or(plain, by_patches, True, windows, g, kernel)

    return _choose(g, kernel, windows, tuned, plain)


def to_kernel(g: Array, x: Array, windows: Windows) -> Array:
    def in_whole_lanes() -> Array:
        return native_to_kernel(_whole_lanes(g), x, windows)[..., : g.shape[-1]]

    def by_patches() -> Array:
        # The barrier keeps the operands in this order, which is the quicker one.
        transposed = lax.optimization_barrier(_as_matrix(g).T @ _as_matrix(windows.patches(x)))
        return transposed.T.reshape(*windows.spatial(windows.size), x.shape[-1], g.shape[-1])

    def tuned() -> Array:
        return _patches_or(in_whole_lanes, by_patches, CPU_CONVOLUTION_IS_SLOW, windows, x)

    return _choose(g, x, windows, tuned, lambda: native_to_kernel(g, x, windows))


def native(x: Array, kernel: Array, windows: Windows, groups: int = 1) -> Array:
    spatial = "DHW"[-(x.ndim - 2) :]
    layout = f"NC{spatial}" if windows.channel_axis == 1 else f"N{spatial}C"
    padding = windows.padding
    if not windows.is_static:  # XLA's padding, and that of the transposes, cannot be symbolic
        axes = zip(x.shape, windows.padding, windows.covered, strict=True)
        margins = [(before, covered - before - n) for n, (before, _), covered in axes]
        margins[windows.channel_axis] = (0, 0)
        x, padding = padded(x, margins), ((0, 0),) * x.ndim
    return lax.conv_general_dilated(
        x,
        kernel,
        windows.spatial(windows.strides),
        windows.spatial(padding),
        rhs_dilation=windows.spatial(windows.dilation),
        dimension_numbers=(layout, f"{spatial}IO", layout),
        feature_group_count=groups,
    )


def native_to_input(g: Array, kernel: Array, windows: Windows, groups: int = 1) -> Array:
    return _transposed(lambda x: native(x, kernel, windows, groups), windows.shape, g)


def native_to_kernel(g: Array, x: Array, windows: Windows, groups: int = 1) -> Array:
    channels = x.shape[windows.channel_axis] // groups, g.shape[windows.channel_axis]
    shape = (*windows.spatial(windows.size), *channels)
    return _transposed(lambda kernel: native(x, kernel, windows, groups), shape, g)


def _transposed(linear: Callable[[Array], Array], shape: tuple[int, ...], g: Array) -> Array:
    return jax.linear_transpose(linear, jnp.zeros_like(g, shape=shape))(g)[0]


def _as_matrix(x: Array) -> Array:
    return lax.collapse(x, 0, -1)


def _whole_lanes(x: Array) -> Array:
    spare = -x.shape[-1] % LANES if x.shape[-1] > 2 * LANES else 0
    return jnp.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, spare)])


def _patches_or(
    other: Callable[[], Array],
    by_patches: Callable[[], Array],
    pays: bool,
    windows: Windows,
    *sources: Array,
) -> Array:
    """Call `by_patches` if those of all the examples that `vmap` gives the `sources` are few."""
    size = math.prod(windows.count) * windows.num_taps
    suits = windows.shape[-1] <= FEW_CHANNELS or windows.num_taps >= MANY_TAPS
    if not (pays and suits and windows.dilation[-2] == 1 and 0 < size <= MOST_PATCH_ELEMENTS):
        return other()
    return lax.cond(number_of_examples(*sources) <= MOST_PATCH_ELEMENTS // size, by_patches, other)


def _choose(
    x: Array, y: Array, windows: Windows, tuned: Callable[[], Array], plain: Callable[[], Array]
) -> Array:
    is_static = all(type(n) is int for n in (*y.shape, *windows.shape))
    if x.dtype not in (np.float32, np.float64) or windows.channel_axis == 1 or not is_static:
        return plain()
    return by_platform(x, one_cpu=tuned, default=plain)
