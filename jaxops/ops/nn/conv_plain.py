"""XLA's own convolution, and its two transposes."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.dispatcher import Dispatched, dispatched
from jaxops.core.implementation import Call, Implementation
from jaxops.core.precision import is_inexact, upcast
from jaxops.core.types import Precision, Shape
from jaxops.ops.common.pad_and_crop import padded
from jaxops.ops.nn.windows import Windows


@dataclasses.dataclass(frozen=True)
class ConvConfig:
    """All of a convolution but its arrays. The kernel is `[*window, in / groups, out]`."""

    windows: Windows
    outputs: int
    groups: int
    precision: Precision

    @property
    def inputs(self) -> int:
        return self.windows.shape[self.windows.channel_axis]


Function: TypeAlias = Callable[[Array, Array, ConvConfig], Array]
_OPS = "conv conv_transpose depthwise_conv"


@dispatched(_OPS)
def convolve(x: Array, kernel: Array, config: ConvConfig) -> Array:
    windows, spatial = config.windows, "DHW"[-(x.ndim - 2) :]
    layout = f"NC{spatial}" if windows.channel_axis == 1 else f"N{spatial}C"
    padding = windows.padding
    if not windows.is_static:  # XLA's padding, and that of the transposes, cannot be symbolic
        margins = windows.margins
        margins[windows.channel_axis] = (0, 0)
        x, padding = padded(x, margins), ((0, 0),) * x.ndim
    else:  # padding as wide as the window is negative in the transposes, which a CPU can misread
        spans = zip(padding, windows.extent, strict=True)
        padding = tuple((min(a, span - 1), min(b, span - 1)) for (a, b), span in spans)
        if padding != windows.padding:
            x = padded(x, np.subtract(windows.padding, padding).tolist())
    return lax.conv_general_dilated(
        x,
        kernel,
        windows.spatial(windows.strides),
        windows.spatial(padding),
        rhs_dilation=windows.spatial(windows.dilation),
        dimension_numbers=(layout, f"{spatial}IO", layout),
        feature_group_count=config.groups,
        precision=config.precision,
    )


@dispatched(_OPS)
def input_gradient(g: Array, kernel: Array, config: ConvConfig) -> Array:
    if is_inexact(g):
        return transposed(lambda x: convolve.plain(x, kernel, config), config.windows.shape, g)
    # JAX transposes no integers, so this convolves the spread-out array.
    windows = config.windows
    axes = zip(windows.extent, windows.margins, windows.strides, strict=True)
    margins = [(span - 1 - a, span - 1 - b, stride - 1) for span, (a, b), stride in axes]
    spread = lax.pad(g, np.zeros((), g.dtype), margins)
    back = dataclasses.replace(
        windows, shape=spread.shape, strides=(1,) * g.ndim, padding=((0, 0),) * g.ndim
    )
    config = dataclasses.replace(config, windows=back, outputs=config.inputs)
    return convolve(spread, flipped(kernel, config.groups), config)


def flipped(kernel: Array, groups: int) -> Array:
    """Return the kernel of the transpose: flipped, with in and out swapped in each group."""
    *window, inputs, outputs = kernel.shape
    by_group = jnp.flip(kernel, range(len(window))).reshape(
        *window, inputs, groups, outputs // groups
    )
    return by_group.swapaxes(-1, -3).reshape(*window, outputs // groups, groups * inputs)


@dispatched(_OPS)
def kernel_gradient(g: Array, x: Array, config: ConvConfig) -> Array:
    axis = config.windows.channel_axis
    shape = (
        *config.windows.spatial(config.windows.size),
        x.shape[axis] // config.groups,
        g.shape[axis],
    )
    return transposed(lambda kernel: convolve.plain(x, kernel, config), shape, g)


def transposed(linear: Callable[[Array], Array], shape: Shape, g: Array) -> Array:
    return jax.linear_transpose(linear, jnp.zeros_like(g, shape=shape))(g)[0]


def with_channels_last(
    function: Dispatched[..., Array], implementation: Implementation, **changes: Any
) -> Callable[[Function], Function]:
    """Enter an implementation of `function` that takes channels last, and no half types."""

    def enter(own: Function) -> Function:
        @functools.wraps(own)
        def in_any_layout(a: Array, b: Array, config: ConvConfig) -> Array:
            axis, last = config.windows.channel_axis, config.windows.channels_last()
            config, images = (
                dataclasses.replace(config, windows=last),
                jnp.moveaxis(upcast(a), axis, -1),
            )
            if function is kernel_gradient:
                return own(images, jnp.moveaxis(upcast(b), axis, -1), config).astype(a.dtype)
            return jnp.moveaxis(own(images, upcast(b), config), -1, axis).astype(a.dtype)

        function.implement(implementation, **changes)(in_any_layout)
        return own

    return enter


def is_on_real_images(call: Call) -> bool | str:
    is_real = jnp.issubdtype(call.dtype, jnp.floating)
    return (is_real and 0 not in call.config.windows.shape) or "it takes real floats"
