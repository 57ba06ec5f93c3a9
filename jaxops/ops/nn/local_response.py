"""Local response normalisation."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.attributes import count, one_axis, real
from jaxops.core.decorator import op
from jaxops.core.dispatcher import dispatched
from jaxops.core.implementation import Implementation, Thresholds, never
from jaxops.core.parameters import Ambiguity
from jaxops.core.samples import Sample, normal
from jaxops.core.types import Arguments, ArrayLike, Axis, Spec
from jaxops.ops.common.floats import real_float
from jaxops.ops.common.fusion import materialize_if_large
from jaxops.ops.common.pad_and_crop import padded

_OR_SIZE = Ambiguity(
    "radius",
    lambda given: (
        type(given["radius"]) is int and given["radius"] > 0 and not given.keys() & {"bias", "axis"}
    ),
    "PyTorch's odd size, write radius=size // 2, alpha=alpha / size, axis=1",
)


@op(family="nn", upcast=True, ambiguous=[_OR_SIZE], nd4j="lrn", tensorflow="LRN", onnx="LRN")
def local_response_norm(
    x: ArrayLike,
    radius: int = 2,
    *,
    bias: float = 1.0,
    alpha: float = 1e-4,
    beta: float = 0.75,
    axis: Axis = -1,
) -> Array:
    """Divide `x` by `(bias + alpha * s) ** beta`, where `s` sums the squares within `radius`.

    As in TensorFlow, and unlike in PyTorch, `alpha` is not divided by the size of the window.

    Args:
        x: An array with its channels along `axis`.
        radius: How many channels on each side enter the sum.
        bias: The constant in the divisor.
        alpha: The weight of the sum.
        beta: The exponent of the divisor.
        axis: The axis of the channels.

    Returns:
        Floats in the shape of `x`. They are NaN where `s` overflows.

    Gradient:
        `x` has one, through the divisor too.

    Raises:
        ValueError: If `radius` is negative, or `axis` is out of range.
        TypeError: If `x` is complex, or `radius` alone is given by position, where it could mean
            PyTorch's `size`.

    Examples:
        >>> jo.local_response_norm([3, 4], 1, bias=0, alpha=1, beta=0.5)
        Array([0.6, 0.8], dtype=float32)
    """
    return _normalized(x, radius, bias, alpha, beta, axis)[0]


@local_response_norm.forward_pass
def _normalized(
    x: Array, radius: int, bias: float, alpha: float, beta: float, axis: Any
) -> tuple[Array, Array]:
    x = real_float("x", x)
    base = materialize_if_large(lambda: bias + alpha * _within(x * x, radius, axis), x)
    return x * _gain(base, beta), base


@local_response_norm.backward
def _local_response_norm_backward(
    g: Array, x: Array, residuals: Array, radius: int, alpha: float, beta: float, axis: int
) -> Array:
    gain = _gain(residuals, beta)
    return g * gain - 2 * alpha * beta * x * _within(g * (x * gain / residuals), radius, axis)


@local_response_norm.prepare
def _check_the_options(
    x: Spec, radius: Any, bias: Any, alpha: Any, beta: Any, axis: Any
) -> Arguments:
    n = x.shape[axis := one_axis(axis, x.ndim)]
    radius = min(count("radius", radius), n) if type(n) is int else count("radius", radius)
    numbers = dict(bias=real("bias", bias), alpha=real("alpha", alpha), beta=real("beta", beta))
    return numbers | dict(radius=radius, axis=axis)


def _gain(base: Array, beta: float) -> Array:
    """The two usual powers are roots, which are far quicker."""
    root = lax.rsqrt(base := jnp.where(jnp.isinf(base), jnp.nan, base))
    return root if beta == 0.5 else root * jnp.sqrt(root) if beta == 0.75 else base**-beta


@local_response_norm.beats_jax(Thresholds("0.10.2", "0.12.2", fewest_elements=2**15))
def _is_large(x: Array, fewest_elements: int) -> bool:
    return x.size >= fewest_elements


@dispatched("local_response_norm")
def _within(x: Array, radius: int, axis: int) -> Array:
    """Sum the neighbours. This is its own transpose."""
    window = [2 * radius + 1 if a == axis else 1 for a in range(x.ndim)]
    wide = _with_margins(x, radius, axis)
    return lax.reduce_window(wide, np.zeros((), x.dtype), lax.add, window, None, "VALID")


_SIZES = Thresholds("0.10.2", "0.12.2", largest_radius=8)
unrolled = Implementation(
    "unrolled",
    "Adds a few neighbours as slices.",
    needs_whole_arrays=False,
    is_faster=lambda call: call.radius <= _SIZES.largest_radius,
    thresholds=_SIZES,
    beats_jax=never,
    samples=[
        Sample("local_response_norm", normal(1024, 64), r, bias=2, alpha=0.1) for r in (2, 24)
    ],
)


@_within.implement(unrolled)
def _by_slices(x: Array, radius: int, axis: int) -> Array:
    wide, n = materialize_if_large(lambda: _with_margins(x, radius, axis), x), x.shape[axis]
    first, *rest = (lax.slice_in_dim(wide, i, i + n, axis=axis) for i in range(2 * radius + 1))
    return sum(rest, first)


def _with_margins(x: Array, radius: int, axis: int) -> Array:
    return padded(x, [(radius, radius) if a == axis else (0, 0) for a in range(x.ndim)])
