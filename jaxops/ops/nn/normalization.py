"""Norms: each gives `(x - mean) / sqrt(variance + epsilon) * scale + bias`, over its own axes."""

from typing import Any, TypeAlias

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.attributes import distinct_axes, integer, one_axis, real
from jaxops.core.decorator import op
from jaxops.core.errors import describe
from jaxops.core.implementation import Thresholds
from jaxops.core.parameters import Ambiguity
from jaxops.core.types import Arguments, ArrayLike, Axis, Ints, Shape, Spec
from jaxops.core.values import as_array, holds_tracer, plain_number
from jaxops.ops.common.axes import number_along
from jaxops.ops.common.floats import real_floats
from jaxops.ops.common.half_products import factors_and_terms
from jaxops.ops.common.moments import Moments, mean_product, moments, weighted_mean
from jaxops.ops.common.sums import sums

Gradients: TypeAlias = tuple[Array | None, ...]
AFFINE = "x", "scale", "bias"


def _could_be_a_shape(given: Arguments) -> bool:
    scale = given["scale"]
    if not isinstance(scale, list | tuple):
        return plain_number(scale) == "i"
    if not all(plain_number(n) == "i" for n in scale):
        return False
    return holds_tracer(scale) or tuple(scale) == np.shape(as_array("x", given["x"]))[-len(scale) :]


_OR_SHAPE = Ambiguity(
    "scale",
    _could_be_a_shape,
    "the sizes of the features, leave it out, and name their axes in axis=...",
)
_OR_DIM = Ambiguity(
    "variance",
    lambda given: (
        bool(plain_number(given["variance"])) and not given.keys() & {"scale", "epsilon", "axis"}
    ),
    "a standard deviation, square it too; for PyTorch's p and dim, divide by linalg.vector_norm",
)


@op(
    family="nn",
    arrays=AFFINE,
    upcast="sums",
    linear="scale bias",
    ambiguous=[_OR_SHAPE],
    onnx="LayerNormalization",
)
def layer_norm(
    x: ArrayLike,
    scale: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    *,
    axis: Ints = -1,
    epsilon: float = 1e-5,
) -> Array:
    """Give `x` a mean of 0 and a variance of 1 along `axis`, then scale it and add the bias.

    `scale` and `bias` have the shape of the axes named. The variance keeps its digits far from
    zero, and no square leaves the range.

    >>> jo.layer_norm([3000, 3000.5, 3001, 3001.5], epsilon=0)
    Array([-1.3416..., -0.4472...,  0.4472...,  1.3416...], dtype=float32)
    """
    return _layer_norm(x, scale, bias, axis, epsilon)[0]


@layer_norm.forward_pass
def _layer_norm(
    x: Array, scale: Array | None, bias: Array | None, axis: Any, epsilon: float
) -> tuple[Array, Moments]:
    (x,), (scale, bias) = factors_and_terms(dict(x=x), scale=scale, bias=bias)
    found = moments(x, axis, epsilon)
    return _by_feature(x, found, scale, bias, axis, epsilon), found


@layer_norm.backward
def _layer_norm_backward(
    g: Array, x: Array, scale: Array | None, residuals: Moments, axis: Shape, epsilon: float
) -> Gradients:
    return _across_features(g, x, scale, residuals, axis, epsilon, centre=True)


@op(
    family="nn",
    arrays=("x", "scale"),
    upcast="sums",
    linear="scale",
    ambiguous=[_OR_SHAPE],
    onnx="RMSNormalization",
)
def rms_norm(
    x: ArrayLike, scale: ArrayLike | None = None, *, axis: Ints = -1, epsilon: float = 1e-5
) -> Array:
    """Divide `x` by its root mean square along `axis`, then scale it as `layer_norm` does.

    >>> jo.rms_norm([3e20, 4e20])
    Array([0.8485..., 1.1313...], dtype=float32)
    """
    return _rms_norm(x, scale, axis, epsilon)[0]


@rms_norm.forward_pass
def _rms_norm(x: Array, scale: Array | None, axis: Any, epsilon: float) -> tuple[Array, Moments]:
    (x,), (scale,) = factors_and_terms(dict(x=x), scale=scale)
    found = moments(x, axis, epsilon, centre=False)
    return _by_feature(x, found, scale, None, axis, epsilon), found


@rms_norm.backward
def _rms_norm_backward(
    g: Array, x: Array, scale: Array | None, residuals: Moments, axis: Shape, epsilon: float
) -> Gradients:
    return _across_features(g, x, scale, residuals, axis, epsilon, centre=False)[:2]


def _across_features(
    g: Array,
    x: Array,
    scale: Array | None,
    found: Moments,
    axes: Shape,
    epsilon: float,
    centre: bool,
) -> Gradients:
    gain, scales = found.gain(epsilon), _along(scale, axes, x.ndim, 1)
    y = (found.offsets_again(x) - found.rest) * gain
    if centre:
        stretch, shift = (weighted_mean(each, scale, axes) for each in (g * y, g))
        dx = (g * scales - shift - y * stretch) * (gain * found.unit)
    else:
        stretch = mean_product(x, g, scale, found, gain, axes, epsilon)
        dx = (g * scales - y * stretch) * (gain * found.unit)
    return dx, (g * y).sum(_others(axes, x.ndim)), g.sum(_others(axes, x.ndim))


@op(family="nn", arrays=AFFINE, upcast="sums", ambiguous=[_OR_SHAPE])
def batch_norm(
    x: ArrayLike,
    scale: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    *,
    axis: Ints = -1,
    epsilon: float = 1e-5,
) -> tuple[Array, Array, Array]:
    """Normalise each channel along `axis` over all the other axes, as in training.

    Returns the result, and the batch's mean and variance, which have gradients too. The variance
    divides by the count, not by one less. `normalize` takes given statistics.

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
    found = moments(x, batch := _others(axis, x.ndim), epsilon)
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
    found, batch = residuals, _others(axis, x.ndim)
    dy, (dmean, dvariance) = g[0], (jnp.expand_dims(each, batch) for each in g[1:])
    count, gain = number_along(x, batch), found.gain(epsilon)
    slope = gain * _along(scale, axis, x.ndim, 1) * found.unit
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
    ambiguous=[_OR_SHAPE],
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
    """Normalise each example in `groups` runs of the channels along `axis`. Axis 0 is the batch.

    `scale` and `bias` have an entry for each channel. A group for each is an instance norm.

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
    found, (channel,), space = residuals, axis, _others((0, *axis), x.ndim)
    gain, scales = found.gain(epsilon), _along(scale, axis, x.ndim, 1)
    dscale, dbias = _affine_gradients(g, x, found, gain, space)

    def group_mean(totals: Array) -> Array:
        mean = _in_groups(totals * scales, groups, channel).mean(channel + 1, keepdims=True)
        return _for_each_member(mean, x, channel) / number_along(x, space)

    explained = _line(
        found.offsets_again(x), found.rest, gain * group_mean(dscale), group_mean(dbias)
    )
    dx = (g * scales - explained) * (gain * found.unit)
    return dx, dscale.sum((0, *space)), dbias.sum((0, *space))


def _in_groups(x: Array, groups: int, axis: int) -> Array:
    return x.reshape(*x.shape[:axis], groups, x.shape[axis] // groups, *x.shape[axis + 1 :])


def _for_each_member(by_group: Array, x: Array, axis: int) -> Array:
    return jnp.repeat(by_group.squeeze(axis + 1), x.shape[axis] // by_group.shape[axis], axis)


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

    >>> jo.normalize([[5.0, 5.0]], [1.0, 2.0], [4.0, 1.0], epsilon=0)
    Array([[2., 3.]], dtype=float32)
    """
    x, mean, variance, scale, bias = real_floats(
        x=x, mean=mean, variance=variance, scale=scale, bias=bias
    )
    half, gain = _by_statistics(x, mean, variance, axis, epsilon)
    return _affine(half, 2 * gain, scale, bias, axis)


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
    batch, slope = _others(axis, x.ndim), gain * _along(scale, axis, x.ndim, 1)
    dscale, dbias = sums([g * (half * (2 * gain)), g], batch)
    by_channel = -dbias * slope, -dscale * slope * gain / 2, dscale, dbias
    return g * slope, *(each.squeeze(batch) for each in by_channel)


def _by_statistics(x: Array, mean: Array, variance: Array, axes: Any, epsilon: float) -> Any:
    """Return half of the distance from the mean, which cannot overflow, and the gain."""
    mean, variance = (_along(each, axes, x.ndim, 0) for each in (mean, variance))
    return x / 2 - mean / 2, lax.rsqrt(variance / 1 + epsilon)


@normalize.beats_jax(Thresholds("0.10.2", "0.12.2", fewest_elements=2**17))
def _is_large_with_channels_last(x: Array, axis: Shape, fewest_elements: int) -> bool:
    """Autodiff keeps more arrays as large as `x`."""
    return x.size >= fewest_elements and axis == (x.ndim - 1,)


@normalize.examples
def _unit_statistics(shape: Shape, dtype: np.dtype[Any]) -> tuple[np.ndarray, ...]:
    return np.ones(shape, dtype), np.zeros(shape[-1], dtype), np.ones(shape[-1], dtype)


@layer_norm.prepare
@batch_norm.prepare
def _match_the_features(x: Spec, scale: Any, bias: Any, axis: Any, epsilon: Any) -> Arguments:
    return _settled(x, axis, epsilon, scale=scale, bias=bias)


@rms_norm.prepare
def _match_the_scale(x: Spec, scale: Any, axis: Any, epsilon: Any) -> Arguments:
    return _settled(x, axis, epsilon, scale=scale)


@group_norm.prepare
def _match_the_groups(
    x: Spec, groups: Any, scale: Any, bias: Any, axis: Any, epsilon: Any
) -> Arguments:
    if one_axis(axis, x.ndim) == 0:
        raise ValueError(f"axis is {axis}, but axis 0 of {describe(x)} is the batch")
    if integer("groups", groups) < 1 or x.shape[axis] % groups:
        raise ValueError(f"cannot split {x.shape[axis]} channels into {groups} groups")
    return _settled(x, axis, epsilon, scale=scale, bias=bias)


@normalize.prepare
def _match_the_statistics(
    x: Spec, mean: Spec, variance: Spec, scale: Any, bias: Any, axis: Any, epsilon: Any
) -> Arguments:
    return _settled(x, axis, epsilon, mean=mean, variance=variance, scale=scale, bias=bias)


def _settled(x: Spec, axis: Any, epsilon: Any, **by_feature: Spec | None) -> Arguments:
    axes = tuple(sorted(distinct_axes(axis, x.ndim)))
    shape = tuple(x.shape[a] for a in axes)
    for name, array in by_feature.items():
        if array is not None and array.shape not in (shape, ()):
            raise ValueError(
                f"{name} is {describe(array)}, but must have shape {list(shape)}, that of"
                f" {describe(x)} along axis {axis}"
            )
    return dict(axis=axes, epsilon=real("epsilon", epsilon, least=0))


def _others(axes: Shape, rank: int) -> Shape:
    return tuple(axis for axis in range(rank) if axis not in axes)


def _along(by_feature: Array | None, axes: Shape, rank: int, default: int) -> Any:
    if by_feature is None:
        return default
    return jnp.expand_dims(by_feature, _others(axes, rank)) if by_feature.ndim else by_feature


def _affine(
    centred: Array, gain: Array, scale: Array | None, bias: Array | None, axes: Any
) -> Array:
    return centred * gain * _along(scale, axes, centred.ndim, 1) + _along(
        bias, axes, centred.ndim, 0
    )


def _by_feature(
    x: Array, found: Moments, scale: Array | None, bias: Array | None, axes: Any, epsilon: float
) -> Array:
    return _affine(found.offsets(x) - found.rest, found.gain(epsilon), scale, bias, axes)


def _by_channel(
    x: Array, found: Moments, scale: Array | None, bias: Array | None, axes: Any, epsilon: float
) -> Array:
    """The same where the moments are each channel's, and so fold into the scale and the bias."""
    slope = found.gain(epsilon) * _along(scale, axes, x.ndim, 1)
    return _line(found.offsets(x), found.rest, slope, _along(bias, axes, x.ndim, 0))


def _line(offsets: Array, rest: Array, slope: Array, height: Any) -> Array:
    """Return `(offsets - rest) * slope + height`, in one multiply-add for each element."""
    return offsets * slope + (height - rest * slope)


def _affine_gradients(g: Array, x: Array, found: Moments, gain: Array, axes: Shape) -> Any:
    moment, total = sums([g * found.offsets_again(x), g], axes)
    return (moment - found.rest * total) * gain, total
