"""A convolution and its two transposes, tuned for XLA's CPU backend."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.ops.kernels.platforms import by_platform
from jaxops.ops.kernels.windows import Windows

# Copying out the patches, for one matrix product, pays for very few channels or for many taps.
FEW_CHANNELS, MANY_TAPS = 3, 25
MOST_PATCH_ELEMENTS = 2**22  # patches hold the input once for each tap
NATIVE_IS_SLOW = jax.__version_info__ < (0, 12)  # since then, only the input's gradient is
LANES = 16  # a ragged last block of output channels can double the time


def convolve(x: Array, kernel: Array, windows: Windows) -> Array:
    outputs = kernel.shape[-1]

    def tuned() -> Array:
        if NATIVE_IS_SLOW and _suits_patches(x, windows) and x.shape[-1] > FEW_CHANNELS:
            return (windows.patches(x) @ _as_matrix(_whole_lanes(kernel)))[..., :outputs]
        return native(x, _whole_lanes(kernel), windows)[..., :outputs]

    return _choose(x, windows, tuned, lambda: native(x, kernel, windows))


def to_input(g: Array, kernel: Array, windows: Windows) -> Array:
    def plain() -> Array:
        return native_to_input(g, kernel, windows)

    def tuned() -> Array:
        return windows.from_patches(g @ _as_matrix(kernel).T)

    return _choose(g, windows, tuned, plain) if _suits_patches(g, windows) else plain()


def to_kernel(g: Array, x: Array, windows: Windows) -> Array:
    def tuned() -> Array:
        if not (NATIVE_IS_SLOW and _suits_patches(x, windows)):
            return native_to_kernel(_whole_lanes(g), x, windows)[..., : g.shape[-1]]
        # The barrier keeps the operands in this order, which is the quicker one.
        transposed = lax.optimization_barrier(_as_matrix(g).T @ _as_matrix(windows.patches(x)))
        return transposed.T.reshape(*windows.spatial(windows.size), x.shape[-1], g.shape[-1])

    return _choose(g, windows, tuned, lambda: native_to_kernel(g, x, windows))


def native(x: Array, kernel: Array, windows: Windows, groups: int = 1) -> Array:
    spatial = "DHW"[-(x.ndim - 2) :]
    layout = f"NC{spatial}" if windows.channel_axis == 1 else f"N{spatial}C"
    return lax.conv_general_dilated(
        x,
        kernel,
        windows.spatial(windows.strides),
        windows.spatial(windows.padding),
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


def _suits_patches(x: Array, windows: Windows) -> bool:
    return (
        type(x.size) is int
        and 0 < math.prod(windows.count) * windows.num_taps <= MOST_PATCH_ELEMENTS
        and (windows.shape[-1] <= FEW_CHANNELS or windows.num_taps >= MANY_TAPS)
        and windows.dilation[-2] == 1
    )


def _choose(
    x: Array, windows: Windows, tuned: Callable[[], Array], plain: Callable[[], Array]
) -> Array:
    if x.dtype not in (np.float32, np.float64) or windows.channel_axis == 1:
        return plain()
    return by_platform(x, one_cpu=tuned, default=plain)
