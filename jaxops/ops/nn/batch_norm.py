"""Norms whose moments are the same throughout a channel, and so fold into its scale and bias."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxops.core.attributes import integer, one_axis
from jaxops.core.decorator import op
from jaxops.core.errors import describe
from jaxops.core.types import Arguments, ArrayLike, Axis, Ints, Shape, Spec
from jaxops.ops.common.axes import number_along
from jaxops.ops.common.half_products import factors_and_terms
from jaxops.ops.common.moments import Moments, moments
from jaxops.ops.common.sums import sums
from jaxops.ops.nn.norm_weights import (
    AFFINE,
    OR_SHAPE,
    Gradients,
    along,
    checked_axes,
    match_the_features,
    other_axes,
)


@op(family="nn", arrays=AFFINE, upcast="sums", ambiguous=[OR_SHAPE])
def batch_norm(
    x: ArrayLike,
    scale: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    *,
    axis: Ints = -1,
    epsilon: float = 1e-5,
) -> tuple[Array, Array, Array]:
    """Normalise each channel along `axis` over all the other axes, as in training.

    You keep the running averages yourself, and give them to `normalize` for inference.

    Args:
        x: An array with its channels along `axis`.
        scale: Multiplies the result. It has the shape of the axes that `axis` names.
        bias: Is added last, and has that shape too.
        axis: The axis or axes of the channels.
        epsilon: It is added to the variance, under the root.

    Returns:
        `(y, mean, variance)`. `y` has the shape of `x`, and the statistics have that of the
        channels. The variance is divided by the count, and not by one less.

    Gradient:
        `x`, `scale` and `bias` have one. It flows through all three results.

    Raises:
        ValueError: If a weight has the wrong shape, an axis is out of range, or `epsilon` is
            negative.
        TypeError: If an array is complex, or a plain number is given by position where another
            library takes a size.

    Examples:
        >>> y, mean, variance = jo.batch_norm([[1.0, 10.0], [3.0, 30.0]])
        >>> mean, variance
        (Array([ 2., 20.], dtype=float32), Array([  1., 100.], dtype=float32))
    """
    return _batch_norm(x, scale, bias, axis, epsilon)[0]


@batch_norm.forward_pass
def _batch_norm(
    x: Array, scale: Array | None, bias: Array | None, axis: Any, epsilon: float
) -> tuple[tuple[Array, Array, Array], Moments]:
    (x,), (scale, bias) = factors_and_terms(dict(x=x), scale=scale, bias=bias)
    found = moments(x, batch := other_axes(axis, x.ndim), epsilon)
    y = _by_channel(x, found, scale, bias, axis, epsilon)
    return (y, found.mean_of_x.squeeze(batch), found.variance_of_x.squeeze(batch)), found


@batch_norm.backward
def _batch_norm_backward(
    g: tuple[Array, ...],
    x: Array,
    scale: Array | None,
    residuals: Moments,
    axis: Shape,
    epsilon: float,
) -> Gradients:
    found, batch = residuals, other_axes(axis, x.ndim)
    dy, (dmean, dvariance) = g[0], (jnp.expand_dims(each, batch) for each in g[1:])
    count, gain = number_along(x, batch), found.gain(epsilon)
    slope = gain * along(scale, axis, x.ndim, 1) * found.unit
    dscale, dbias = _affine_gradients(dy, x, found, gain, batch)
    shift = (dmean - dbias * slope) / count
    # The count joins a small unit first: forward mode takes these steps in the opposite order.
    spread = dvariance * (2 / count / jnp.minimum(found.unit, 1)) / jnp.maximum(found.unit, 1)
    stretch = spread - dscale * gain * slope / count
    dx = dy * slope + _line(found.offsets_again(x), found.rest, stretch, shift)
    return dx, dscale.squeeze(batch), dbias.squeeze(batch)


@op(
    family="nn",
    arrays=AFFINE,
    upcast="sums",
    linear="scale bias",
    ambiguous=[OR_SHAPE],
    onnx="GroupNormalization",
)
def group_norm(
    x: ArrayLike,
    groups: Axis,
    scale: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    *,
    axis: Axis = -1,
    epsilon: float = 1e-5,
) -> Array:
    """Normalise each example over runs of its channels, and over its other axes.

    Args:
        x: `[batch, ..., channels]`, or with the channels along `axis`.
        groups: The number of runs. With one for each channel, this is an instance norm.
        scale: `[channels]`, which multiplies the result.
        bias: `[channels]`, which is added last.
        axis: The axis of the channels.
        epsilon: It is added to the variance, under the root.

    Returns:
        Floats in the shape of `x`.

    Gradient:
        `x`, `scale` and `bias` have one.

    Raises:
        ValueError: If `groups` does not divide the channels, a weight has the wrong shape, or
            `axis` is the batch.
        TypeError: If an array is complex, or a plain number is given by position where another
            library takes a size.

    Examples:
        >>> jo.group_norm([[1.0, 3.0, 50.0, 10.0]], 2, epsilon=0)
        Array([[-1.,  1.,  1., -1.]], dtype=float32)
    """
    return _group_norm(x, groups, scale, bias, axis, epsilon)[0]


@group_norm.forward_pass
def _group_norm(
    x: Array, groups: Any, scale: Array | None, bias: Array | None, axis: Any, epsilon: float
) -> tuple[Array, Moments]:
    (x,), (scale, bias) = factors_and_terms(dict(x=x), scale=scale, bias=bias)
    (channel,) = axis
    members = tuple(a for a in range(1, x.ndim + 1) if a != channel)
    by_group = moments(_in_groups(x, groups, channel), members, epsilon)
    found = Moments(*(_for_each_member(each, x, channel) for each in by_group))
    return _by_channel(x, found, scale, bias, axis, epsilon), found


@group_norm.backward
def _group_norm_backward(
    g: Array,
    x: Array,
    groups: int,
    scale: Array | None,
    residuals: Moments,
    axis: Shape,
    epsilon: float,
) -> Gradients:
    found, (channel,), space = residuals, axis, other_axes((0, *axis), x.ndim)
    gain, scales = found.gain(epsilon), along(scale, axis, x.ndim, 1)
    dscale, dbias = _affine_gradients(g, x, found, gain, space)

    def group_mean(totals: Array) -> Array:
        mean = _in_groups(totals * scales, groups, channel).mean(channel + 1, keepdims=True)
        return _for_each_member(mean, x, channel) / number_along(x, space)

    explained = _line(
        found.offsets_again(x), found.rest, gain * group_mean(dscale), group_mean(dbias)
    )
    dx = (g * scales - explained) * (gain * found.unit)
    return dx, dscale.sum((0, *space)), dbias.sum((0, *space))


batch_norm.prepare(match_the_features)


@group_norm.prepare
def _match_the_groups(
    x: Spec, groups: Any, scale: Any, bias: Any, axis: Any, epsilon: Any
) -> Arguments:
    if one_axis(axis, x.ndim) == 0:
        raise ValueError(f"axis is {axis}, but axis 0 of {describe(x)} is the batch")
    if integer("groups", groups) < 1 or x.shape[axis] % groups:
        raise ValueError(f"cannot split {x.shape[axis]} channels into {groups} groups")
    return checked_axes(x, axis, epsilon, scale=scale, bias=bias)


def _in_groups(x: Array, groups: int, axis: int) -> Array:
    return x.reshape(*x.shape[:axis], groups, x.shape[axis] // groups, *x.shape[axis + 1 :])


def _for_each_member(by_group: Array, x: Array, axis: int) -> Array:
    return jnp.repeat(by_group.squeeze(axis + 1), x.shape[axis] // by_group.shape[axis], axis)


def _by_channel(
    x: Array, found: Moments, scale: Array | None, bias: Array | None, axes: Any, epsilon: float
) -> Array:
    slope = found.gain(epsilon) * along(scale, axes, x.ndim, 1)
    return _line(found.offsets(x), found.rest, slope, along(bias, axes, x.ndim, 0))


def _line(offsets: Array, rest: Array, slope: Array, height: Any) -> Array:
    """Return `(offsets - rest) * slope + height`, in one multiply-add for each element."""
    return offsets * slope + (height - rest * slope)


def _affine_gradients(g: Array, x: Array, found: Moments, gain: Array, axes: Shape) -> Any:
    moment, total = sums([g * found.offsets_again(x), g], axes)
    return (moment - found.rest * total) * gain, total
