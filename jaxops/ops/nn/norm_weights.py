"""The scale and the bias of a norm: checking their shapes, and applying them."""

from typing import Any, TypeAlias

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.attributes import distinct_axes, real
from jaxops.core.errors import describe
from jaxops.core.parameters import Ambiguity
from jaxops.core.types import Arguments, Shape, Spec
from jaxops.core.values import as_array, holds_tracer, plain_number

Gradients: TypeAlias = tuple[Array | None, ...]


AFFINE = "x", "scale", "bias"


def _could_be_a_shape(given: Arguments) -> bool:
    scale = given["scale"]
    if not isinstance(scale, list | tuple):
        return plain_number(scale) == "i"
    if not all(plain_number(n) == "i" for n in scale):
        return False
    return holds_tracer(scale) or tuple(scale) == np.shape(as_array("x", given["x"]))[-len(scale) :]


OR_SHAPE = Ambiguity(
    "scale",
    _could_be_a_shape,
    "the sizes of the features, leave it out, and name their axes in axis=...",
)


def match_the_features(x: Spec, scale: Any, bias: Any, axis: Any, epsilon: Any) -> Arguments:
    return checked_axes(x, axis, epsilon, scale=scale, bias=bias)


def checked_axes(x: Spec, axis: Any, epsilon: Any, **by_feature: Spec | None) -> Arguments:
    axes = tuple(sorted(distinct_axes(axis, x.ndim)))
    shape = tuple(x.shape[a] for a in axes)
    for name, array in by_feature.items():
        if array is not None and array.shape not in (shape, ()):
            raise ValueError(
                f"{name} is {describe(array)}, but must have shape {list(shape)}, that of"
                f" {describe(x)} along axis {axis}"
            )
    return dict(axis=axes, epsilon=real("epsilon", epsilon, least=0))


def other_axes(axes: Shape, rank: int) -> Shape:
    return tuple(axis for axis in range(rank) if axis not in axes)


def along(by_feature: Array | None, axes: Shape, rank: int, default: int) -> Any:
    if by_feature is None:
        return default
    return jnp.expand_dims(by_feature, other_axes(axes, rank)) if by_feature.ndim else by_feature


def affine(
    centred: Array, gain: Array, scale: Array | None, bias: Array | None, axes: Any
) -> Array:
    return centred * gain * along(scale, axes, centred.ndim, 1) + along(bias, axes, centred.ndim, 0)
