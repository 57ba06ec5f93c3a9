"""A depthwise convolution and its two transposes: on a CPU, a multiply-add for each tap."""

import functools
from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.precision import widened
from jaxops.ops.nn import dense
from jaxops.ops.nn.windows import Windows


def convolve(x: Array, kernel: Array, windows: Windows) -> Array:
    x, kernel, groups = widened(x), widened(kernel), kernel.shape[-2]

    def by_taps() -> Array:
        copies, each = _one_for_each_output(x, kernel.shape[-1], windows)
        weights = _weights(kernel, windows.channel_axis, x.ndim)
        return functools.reduce(jnp.add, map(jnp.multiply, each.taps(copies, 0), weights))

    return _choose(windows, by_taps, lambda: dense.native(x, _grouped(kernel), windows, groups))


def to_input(g: Array, kernel: Array, windows: Windows) -> Array:
    g, kernel, axis = widened(g), widened(kernel), windows.channel_axis
    groups, multiplier = kernel.shape[-2:]

    def by_taps() -> Array:
        weights = _weights(kernel, 2 * axis, 2 * g.ndim)

        def term(tap: np.ndarray, g: Array) -> Array:
            if tap.size == 1:
                return g * weights[tap.item()]
            return functools.reduce(
                jnp.add, (jnp.where(tap == i, g * weights[i], 0) for i in tap[tap >= 0])
            )

        dx = windows.with_channels(groups * multiplier).spread(term, g)
        by_copy = dx.reshape(*dx.shape[:axis], groups, multiplier, *dx.shape[axis + 1 :])
        return by_copy.sum(axis + 1)

    return _choose(
        windows, by_taps, lambda: dense.native_to_input(g, _grouped(kernel), windows, groups)
    )


def to_kernel(g: Array, x: Array, windows: Windows) -> Array:
    g, x, axis = widened(g), widened(x), windows.channel_axis
    groups, multiplier = x.shape[axis], g.shape[axis] // max(x.shape[axis], 1)
    shape = (*windows.spatial(windows.size), groups, multiplier)

    def by_taps() -> Array:
        copies, each = _one_for_each_output(x, multiplier, windows)
        others = [other for other in range(g.ndim) if other != axis]
        # A loop over the batch is quicker, but its code grows with every row of the image.
        return each.map_taps(lambda seen: (seen * g).sum(others), copies).reshape(shape)

    return _choose(
        windows, by_taps, lambda: dense.native_to_kernel(g, x, windows, groups).reshape(shape)
    )


def _choose(windows: Windows, by_taps: Callable[[], Array], grouped: Callable[[], Array]) -> Array:
    return lax.platform_dependent(cpu=by_taps, default=grouped) if windows.unrolls else grouped()


def _grouped(kernel: Array) -> Array:
    return jnp.expand_dims(lax.collapse(kernel, -2), -2)


def _weights(kernel: Array, axis: int, rank: int) -> list[Array]:
    """Return each tap's weights, along `axis` of an array of the given rank."""
    table = lax.collapse(lax.collapse(kernel, -2), 0, -1)
    return [jnp.expand_dims(row, [a for a in range(rank) if a != axis]) for row in table]


def _one_for_each_output(x: Array, multiplier: int, windows: Windows) -> tuple[Array, Windows]:
    copies = jnp.repeat(x, multiplier, windows.channel_axis)
    return copies, windows.with_channels(copies.shape[windows.channel_axis])
