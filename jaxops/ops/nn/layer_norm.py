"""Norms over the features of each example."""

from typing import Any

from jax import Array

from jaxops.core.decorator import op
from jaxops.core.types import Arguments, ArrayLike, Ints, Shape, Spec
from jaxops.ops.common.half_products import factors_and_terms
from jaxops.ops.common.moments import Moments, mean_product, moments, weighted_mean
from jaxops.ops.nn.norm_weights import (
    AFFINE,
    OR_SHAPE,
    Gradients,
    affine,
    along,
    checked_axes,
    match_the_features,
    other_axes,
)


@op(
    family="nn",
    arrays=AFFINE,
    upcast="sums",
    linear="scale bias",
    ambiguous=[OR_SHAPE],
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

    The variance stays accurate however far the mean is from 0, and no square overflows.

    Args:
        x: An array with its features along `axis`.
        scale: Multiplies the result. It has the shape of the axes that `axis` names.
        bias: Is added last, and has that shape too.
        axis: The axis or axes to normalise over.
        epsilon: It is added to the variance, under the root.

    Returns:
        Floats in the shape of `x`.

    Gradient:
        `x`, `scale` and `bias` have one. That of `x` flows through the mean and the variance too.

    Raises:
        ValueError: If a weight has the wrong shape, an axis is out of range, or `epsilon` is
            negative.
        TypeError: If an array is complex, or a plain number is given by position where another
            library takes a size.

    Examples:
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
    ambiguous=[OR_SHAPE],
    onnx="RMSNormalization",
)
def rms_norm(
    x: ArrayLike, scale: ArrayLike | None = None, *, axis: Ints = -1, epsilon: float = 1e-5
) -> Array:
    """Divide `x` by its root mean square along `axis`, and then scale it. No square overflows.

    Args:
        x: An array with its features along `axis`.
        scale: Multiplies the result. It has the shape of the axes that `axis` names.
        axis: The axis or axes to normalise over.
        epsilon: It is added to the mean square, under the root.

    Returns:
        Floats in the shape of `x`.

    Gradient:
        `x` and `scale` have one.

    Raises:
        ValueError: If a weight has the wrong shape, an axis is out of range, or `epsilon` is
            negative.
        TypeError: If an array is complex, or a plain number is given by position where another
            library takes a size.

    Examples:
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


layer_norm.prepare(match_the_features)


@rms_norm.prepare
def _match_the_scale(x: Spec, scale: Any, axis: Any, epsilon: Any) -> Arguments:
    return checked_axes(x, axis, epsilon, scale=scale)


def _by_feature(
    x: Array, found: Moments, scale: Array | None, bias: Array | None, axes: Any, epsilon: float
) -> Array:
    return affine(found.offsets(x) - found.rest, found.gain(epsilon), scale, bias, axes)


def _across_features(
    g: Array,
    x: Array,
    scale: Array | None,
    found: Moments,
    axes: Shape,
    epsilon: float,
    centre: bool,
) -> Gradients:
    gain, scales = found.gain(epsilon), along(scale, axes, x.ndim, 1)
    y = (found.offsets_again(x) - found.rest) * gain
    if centre:
        stretch, shift = (weighted_mean(each, scale, axes) for each in (g * y, g))
        dx = (g * scales - shift - y * stretch) * (gain * found.unit)
    else:
        stretch = mean_product(x, g, scale, found, gain, axes, epsilon)
        dx = (g * scales - y * stretch) * (gain * found.unit)
    return dx, (g * y).sum(other_axes(axes, x.ndim)), g.sum(other_axes(axes, x.ndim))
