"""Dropout."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.checks import Requirement
from jaxops.core.decorator import op
from jaxops.core.errors import describe
from jaxops.core.precision import computable, upcast
from jaxops.core.types import Arguments, ArrayLike, Shape, Spec
from jaxops.ops.common.bounds import is_a_chance
from jaxops.ops.common.floats import as_float
from jaxops.ops.random.arguments import hashed_bits, require_one_key


@op(
    family="nn",
    arrays=("x", "key", "rate"),
    differentiable=("x", "rate"),
    linear="x",
    nd4j=("dropout_inverted", "dropout"),
    onnx="Dropout",
)
def dropout(key: ArrayLike, x: ArrayLike, rate: ArrayLike) -> Array:
    """Zero each element with a chance of `rate`, and divide the rest by `1 - rate`.

    The mask depends only on the key and the shape, on any device and under any sharding. It differs
    from that of `jax.random.bernoulli`. For inference, leave the call out.

    Args:
        key: A JAX random key.
        x: An array of any shape.
        rate: A scalar from 0 to 1, which may be traced.

    Returns:
        Floats in the shape of `x`. A dropped element is 0, even if it was NaN.

    Gradient:
        The cotangent is masked and scaled in the same way. `rate` has a gradient through the scale.

    Raises:
        ValueError: If `rate` is not one number from 0 to 1. Under `jit`, a bad traced value makes a
            float result NaN instead.
        TypeError: If `key` is not a random key.

    Examples:
        >>> jo.dropout(jax.random.key(0), jnp.ones(6), 0.5)
        Array([0., 2., 0., 2., 2., 2.], dtype=float32)
    """
    x = as_float(x)
    return _thinned(upcast(x), _kept(key, x, rate), rate).astype(computable(x.dtype))


@dropout.backward
def _dropout_backward(g: Array, key: Array, x: Array, rate: Array) -> tuple[Array, Array]:
    kept, g = _kept(key, g, rate), upcast(g)
    slopes = _thinned(_thinned(upcast(as_float(x)), kept, rate), kept, rate)
    return _thinned(g, kept, rate), (jnp.where(kept, g, 0) * slopes).sum()


def _thinned(x: Array, kept: Array, rate: Array) -> Array:
    share = jnp.where(rate == 1, 1, 1 - upcast(rate)).astype(x.real.dtype)
    return jnp.where(kept, x / share, 0)


def _kept(key: Array, x: Array, rate: Array) -> Array:
    least = (rate.astype(np.float32) * 2.0**32).astype(np.uint32)
    return (hashed_bits(key, x) >= least) & (rate < 1)


@dropout.prepare
def _one_key_and_one_rate(key: Spec, rate: Spec) -> Arguments:
    require_one_key(key)
    if rate.ndim or rate.dtype.kind in "bc":
        raise ValueError(f"rate must be one real number, got {describe(rate)}")
    return {}


@dropout.requires
def _rate_is_a_chance(rate: Array) -> Requirement:
    return is_a_chance("rate", rate)


@dropout.examples
def _half(shape: Shape, dtype: np.dtype[Any]) -> tuple[Any, ...]:
    return np.ones(shape, dtype), np.zeros(2, np.uint32), np.float32(0.5)
