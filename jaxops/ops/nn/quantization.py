"""Rounding floats to the levels of a narrow integer, for training with quantisation."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.attributes import integer
from jaxops.core.checks import Requirement
from jaxops.core.decorator import op
from jaxops.core.types import Arguments, ArrayLike, Shape, Spec
from jaxops.ops.common.bounds import below
from jaxops.ops.common.division import rounded_quotient
from jaxops.ops.common.floats import real_floats
from jaxops.ops.common.promotion import require_broadcasts


@op(
    family="nn",
    upcast=True,
    nd4j=("fake_quant_with_min_max_vars", "fake_quant_with_min_max_vars_per_channel"),
    tensorflow=(
        "FakeQuantWithMinMaxVars",
        "FakeQuantWithMinMaxVarsPerChannel",
        "FakeQuantWithMinMaxArgs",
    ),
)
def fake_quantize(
    x: ArrayLike, min: ArrayLike, max: ArrayLike, *, bits: int = 8, narrow_range: bool = False
) -> Array:
    """Round `x` to the levels of a narrow integer, for training with quantisation.

    There are `2 ** bits` even levels from `min` to `max`, moved a little so that one of them is 0.

    Args:
        x: An array of any shape.
        min: The lowest level, which broadcasts with `x`.
        max: The highest level, likewise.
        bits: The width of the integer, from 2 to 16.
        narrow_range: Whether to use one level fewer.

    Returns:
        Floats in the shape of `x`.

    Gradient:
        The true derivative is 0, so the rule is TensorFlow's straight-through estimate. Within the
        levels the cotangent goes to `x`, and outside them to the nearer bound.

    Raises:
        ValueError: If `min` is not below `max`, or `bits` is out of range. Under `jit`, a bad
            traced value makes a float result NaN instead.
        TypeError: If an array is complex.

    Examples:
        >>> jo.fake_quantize([-1, 1.4, 9], 0, 3, bits=2)
        Array([0., 1., 3.], dtype=float32)
    """
    x, min, max = real_floats(x=x, min=min, max=max)
    low, high, step = _levels(min, max, bits, narrow_range)
    return (
        jnp.floor(
            (jnp.clip(x, low, high) - low) * rounded_quotient(jnp.ones_like(step), step) + 0.5
        )
        * step
        + low
    )


@fake_quantize.backward
def _straight_through(
    g: Array, x: Array, min: Array, max: Array, bits: int, narrow_range: bool
) -> tuple[Array, ...]:
    min, max = real_floats(min=min, max=max)
    low, high, _ = _levels(min, max, bits, narrow_range)
    return tuple(jnp.where(where, g, 0) for where in ((x >= low) & (x <= high), x < low, x > high))


def _levels(min: Array, max: Array, bits: int, narrow_range: bool) -> tuple[Array, Array, Array]:
    first, last = int(narrow_range), 2**bits - 1
    # A true division, as TensorFlow's is: a half here decides where every level lies.
    step = rounded_quotient(
        max - min, lax.optimization_barrier(jnp.full_like(max - min, last - first))
    )
    below_zero = rounded_quotient(min, lax.optimization_barrier(step))
    zero = jnp.floor(jnp.clip(first - below_zero, first, last) + 0.5)
    return (first - zero) * step, (last - zero) * step, step


@fake_quantize.prepare
def _check_the_bounds(x: Spec, min: Spec, max: Spec, bits: Any) -> Arguments:
    if not 2 <= integer("bits", bits) <= 16:
        raise ValueError(f"bits must be from 2 to 16, got {bits}")
    require_broadcasts("min", min, x.shape)
    require_broadcasts("max", max, x.shape)
    return {}


@fake_quantize.requires
def _bounds_rise(min: Array, max: Array) -> Requirement:
    return below("min", min, "max", max)


@fake_quantize.examples
def _from_zero_to_six(shape: Shape, dtype: np.dtype[Any]) -> list[np.ndarray]:
    return [np.ones(shape, dtype), np.zeros((), dtype), np.full((), 6, dtype)]
