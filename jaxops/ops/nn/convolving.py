"""A convolution and its two transposes, each by the formulation that suits it and the platform.

The formulations for a CPU take channels last, and nothing narrower than float32.
"""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxops.core.compat import CPU_CONVOLUTION_IS_SLOW
from jaxops.core.precision import upcast
from jaxops.ops.common.fusion import by_platform
from jaxops.ops.nn import conv_depthwise, conv_grouped, conv_matmul, conv_plain
from jaxops.ops.nn.conv_plain import ConvConfig
from jaxops.ops.nn.windows import Windows


def convolve(x: Array, kernel: Array, config: ConvConfig) -> Array:
    def tuned(way: Any, last: ConvConfig) -> Array:
        return _as_given(way.convolve(_channels_last(x, config), upcast(kernel), last), config)

    return _choose(x, kernel, config, tuned, conv_plain.convolve)


def input_gradient(g: Array, kernel: Array, config: ConvConfig) -> Array:
    def tuned(way: Any, last: ConvConfig) -> Array:
        return _as_given(
            way.input_gradient(_channels_last(g, config), upcast(kernel), last), config
        )

    return _choose(g, kernel, config, tuned, conv_plain.input_gradient)


def kernel_gradient(g: Array, x: Array, config: ConvConfig) -> Array:
    def tuned(way: Any, last: ConvConfig) -> Array:
        return way.kernel_gradient(_channels_last(g, config), _channels_last(x, config), last)

    return _choose(g, x, config, tuned, conv_plain.kernel_gradient)


def is_tuned(windows: Windows, groups: int, outputs: int) -> bool:
    """Say whether a CPU runs such a convolution, or its kernel's gradient, other than as XLA's."""
    return groups > 1 or conv_matmul.most_examples(windows, outputs, CPU_CONVOLUTION_IS_SLOW) > 0


def _choose(
    a: Array, b: Array, config: ConvConfig, tuned: Callable[..., Array], plain: Callable[..., Array]
) -> Array:
    windows, last = (
        config.windows,
        dataclasses.replace(config, windows=config.windows.channels_last()),
    )

    def by(way: Any) -> Callable[[], Array]:
        return lambda: tuned(way, last).astype(a.dtype)

    def default() -> Array:
        return plain(a, b, config)

    if config.groups == windows.shape[windows.channel_axis] != 1 and windows.unrolls:
        # Even for a sharded array: this moves no data, and XLA's own is 40 times as slow.
        return lax.platform_dependent(cpu=by(conv_depthwise), default=default)
    is_known = all(type(n) is int and n for n in (*a.shape, *b.shape, *windows.shape))
    if not (is_known and jnp.issubdtype(a.dtype, jnp.floating)):
        return default()
    return by_platform(
        a, one_cpu=by(conv_matmul if config.groups == 1 else conv_grouped), default=default
    )


def _channels_last(x: Array, config: ConvConfig) -> Array:
    return jnp.moveaxis(upcast(x), config.windows.channel_axis, -1)


def _as_given(y: Array, config: ConvConfig) -> Array:
    return jnp.moveaxis(y, -1, config.windows.channel_axis)
