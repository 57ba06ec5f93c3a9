"""A convolution and its two transposes, each by the formulation that suits it and the platform.

The formulations for a CPU take channels last, and nothing narrower than float32.
"""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxops.core.compat import CPU_CONVOLUTION_IS_SLOW
from jaxops.core.precision import widened
from jaxops.ops.common.platforms import by_platform
from jaxops.ops.nn import dense, depthwise, grouped, native
from jaxops.ops.nn.native import Plan
from jaxops.ops.nn.windows import Windows


def convolve(x: Array, kernel: Array, plan: Plan) -> Array:
    def tuned(way: Any, last: Plan) -> Array:
        return _as_given(way.convolve(_channels_last(x, plan), widened(kernel), last), plan)

    return _choose(x, kernel, plan, tuned, native.convolve)


def to_input(g: Array, kernel: Array, plan: Plan) -> Array:
    def tuned(way: Any, last: Plan) -> Array:
        return _as_given(way.to_input(_channels_last(g, plan), widened(kernel), last), plan)

    return _choose(g, kernel, plan, tuned, native.to_input)


def to_kernel(g: Array, x: Array, plan: Plan) -> Array:
    def tuned(way: Any, last: Plan) -> Array:
        return way.to_kernel(_channels_last(g, plan), _channels_last(x, plan), last)

    return _choose(g, x, plan, tuned, native.to_kernel)


def is_tuned(windows: Windows, groups: int, outputs: int) -> bool:
    """Say whether a CPU runs such a convolution, or its kernel's gradient, other than as XLA's."""
    return groups > 1 or dense.most_examples(windows, outputs, CPU_CONVOLUTION_IS_SLOW) > 0


def _choose(
    a: Array, b: Array, plan: Plan, tuned: Callable[..., Array], plain: Callable[..., Array]
) -> Array:
    windows, last = plan.windows, dataclasses.replace(plan, windows=plan.windows.channels_last())

    def by(way: Any) -> Callable[[], Array]:
        return lambda: tuned(way, last).astype(a.dtype)

    def default() -> Array:
        return plain(a, b, plan)

    if plan.groups == windows.shape[windows.channel_axis] != 1 and windows.unrolls:
        # Even for a sharded array: this moves no data, and XLA's own is 40 times as slow.
        return lax.platform_dependent(cpu=by(depthwise), default=default)
    is_known = all(type(n) is int and n for n in (*a.shape, *b.shape, *windows.shape))
    if not (is_known and jnp.issubdtype(a.dtype, jnp.floating)):
        return default()
    return by_platform(a, one_cpu=by(dense if plan.groups == 1 else grouped), default=default)


def _channels_last(x: Array, plan: Plan) -> Array:
    return jnp.moveaxis(widened(x), plan.windows.channel_axis, -1)


def _as_given(y: Array, plan: Plan) -> Array:
    return jnp.moveaxis(y, -1, plan.windows.channel_axis)
