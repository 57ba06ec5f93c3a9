"""A convolution and its two transposes. On a CPU, few channels go faster as one matrix product."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.ops.kernels.platforms import by_platform
from jaxops.ops.kernels.windows import Windows

FEW_CHANNELS = 24
MOST_PATCH_ELEMENTS = 2**23  # patches hold the input once for each tap
LANES = 16  # XLA's CPU matrix product takes twice as long with a ragged last block of columns


def convolve(x: Array, kernel: Array, windows: Windows) -> Array:
    def by_patches() -> Array:
        padded = jnp.pad(_as_matrix(kernel), [(0, 0), (0, -kernel.shape[-1] % LANES)])
        return (windows.patches(x) @ padded)[..., : kernel.shape[-1]]

    return _choose(x, windows, by_patches, lambda: native(x, kernel, windows))


def to_input(g: Array, kernel: Array, windows: Windows) -> Array:
    def by_patches() -> Array:
        return _transposed(windows.patches, windows.shape, g @ _as_matrix(kernel).T)

    return _choose(g, windows, by_patches, lambda: native_to_input(g, kernel, windows))


def to_kernel(g: Array, x: Array, windows: Windows) -> Array:
    def by_patches() -> Array:
        # The barrier keeps the operands in this order, which is the quicker one.
        transposed = lax.optimization_barrier(_as_matrix(g).T @ _as_matrix(windows.patches(x)))
        return transposed.T.reshape(*windows.spatial(windows.size), x.shape[-1], g.shape[-1])

    return _choose(g, windows, by_patches, lambda: native_to_kernel(g, x, windows))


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


def _choose(
    x: Array, windows: Windows, by_patches: Callable[[], Array], natively: Callable[[], Array]
) -> Array:
    suits = (
        x.dtype in (np.float32, np.float64)
        and windows.channel_axis != 1
        and type(windows.shape[0]) is int
        and 0 < np.prod(windows.count) * windows.num_taps <= MOST_PATCH_ELEMENTS
        and windows.shape[-1] <= FEW_CHANNELS
        and windows.dilation[-2] == 1
        and windows.num_taps > 1
    )
    return by_platform(x, one_cpu=by_patches, default=natively) if suits else natively()
