"""A norm by statistics that are given."""

from typing import Any

import numpy as np
from jax import Array, lax

from jaxops.core.decorator import op
from jaxops.core.implementation import Thresholds
from jaxops.core.parameters import Ambiguity
from jaxops.core.types import Arguments, ArrayLike, Ints, Shape, Spec
from jaxops.core.values import plain_number
from jaxops.ops.common.floats import real_floats
from jaxops.ops.common.sums import sums
from jaxops.ops.nn.norm_weights import (
    Gradients,
    affine,
    along,
    checked_axes,
    other_axes,
)

_OR_DIM = Ambiguity(
    "variance",
    lambda given: (
        bool(plain_number(given["variance"])) and not given.keys() & {"scale", "epsilon", "axis"}
    ),
    "a standard deviation, square it too; for PyTorch's p and dim, divide by linalg.vector_norm",
)


@op(
    family="nn", arrays=("x", "mean", "variance", "scale", "bias"), upcast=True, ambiguous=[_OR_DIM]
)
def normalize(
    x: ArrayLike,
    mean: ArrayLike,
    variance: ArrayLike,
    scale: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    *,
    axis: Ints = -1,
    epsilon: float = 1e-5,
) -> Array:
    """Normalise each channel along `axis` by given statistics, as a batch norm does in inference.

    Args:
        x: An array with its channels along `axis`.
        mean: The mean of each channel, in the shape of the axes that `axis` names.
        variance: The variance of each channel, likewise.
        scale: Multiplies the result. It has the shape of the axes that `axis` names.
        bias: Is added last, and has that shape too.
        axis: The axis or axes of the channels.
        epsilon: It is added to the variance, under the root.

    Returns:
        `(x - mean) / sqrt(variance + epsilon) * scale + bias`, in the shape of `x`.

    Gradient:
        All five arrays have one.

    Raises:
        ValueError: If a weight has the wrong shape, an axis is out of range, or `epsilon` is
            negative.
        TypeError: If an array is complex, or a plain number is given by position where another
            library takes a size.

    Examples:
        >>> jo.normalize([[5.0, 5.0]], [1.0, 2.0], [4.0, 1.0], epsilon=0)
        Array([[2., 3.]], dtype=float32)
    """
    x, mean, variance, scale, bias = real_floats(
        x=x, mean=mean, variance=variance, scale=scale, bias=bias
    )
    half, gain = _by_statistics(x, mean, variance, axis, epsilon)
    return affine(half, 2 * gain, scale, bias, axis)


@normalize.backward
def _normalize_backward(
    g: Array,
    x: Array,
    mean: Array,
    variance: Array,
    scale: Array | None,
    axis: Shape,
    epsilon: float,
) -> Gradients:
    half, gain = _by_statistics(x, mean, variance, axis, epsilon)
    batch, slope = other_axes(axis, x.ndim), gain * along(scale, axis, x.ndim, 1)
    dscale, dbias = sums([g * (half * (2 * gain)), g], batch)
    by_channel = -dbias * slope, -dscale * slope * gain / 2, dscale, dbias
    return g * slope, *(each.squeeze(batch) for each in by_channel)


def _by_statistics(x: Array, mean: Array, variance: Array, axes: Any, epsilon: float) -> Any:
    """Return half of the distance from the mean, which cannot overflow, and the gain."""
    mean, variance = (along(each, axes, x.ndim, 0) for each in (mean, variance))
    return x / 2 - mean / 2, lax.rsqrt(variance / 1 + epsilon)


@normalize.beats_jax(Thresholds("0.10.2", "0.12.2", fewest_elements=2**17))
def _is_large_with_channels_last(x: Array, axis: Shape, fewest_elements: int) -> bool:
    """Autodiff keeps more arrays as large as `x`."""
    return x.size >= fewest_elements and axis == (x.ndim - 1,)


@normalize.examples
def _unit_statistics(shape: Shape, dtype: np.dtype[Any]) -> tuple[np.ndarray, ...]:
    return np.ones(shape, dtype), np.zeros(shape[-1], dtype), np.ones(shape[-1], dtype)


@normalize.prepare
def _match_the_statistics(
    x: Spec, mean: Spec, variance: Spec, scale: Any, bias: Any, axis: Any, epsilon: Any
) -> Arguments:
    return checked_axes(x, axis, epsilon, mean=mean, variance=variance, scale=scale, bias=bias)
