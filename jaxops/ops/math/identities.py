"""Ops that pass values on unchanged: always, as constants, or on a condition."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.checks import Requirement
from jaxops.core.decorator import op
from jaxops.core.errors import first_element
from jaxops.core.types import ArrayLike


@op(
    family="math",
    exported=False,
    linear="x",
    overflows=False,
    nd4j="identity",
    tensorflow=("Identity", "Snapshot"),
    onnx="Identity",
)
def identity(x: ArrayLike) -> Array:
    """Return `x`.

    Args:
        x: An array of any shape.

    Returns:
        An array like `x`.

    Gradient:
        The cotangent.

    Raises:
        TypeError: If `x` is not an array of numbers.

    Examples:
        >>> jo.get_op("identity")([1, 2])
        Array([1, 2], dtype=int32)
    """
    return x


@op(
    family="math",
    differentiable=(),
    overflows=False,
    nd4j="stop_gradient",
    tensorflow="StopGradient",
)
def stop_gradient(x: ArrayLike) -> Array:
    """Return `x` as a constant, through which no derivative flows.

    Args:
        x: An array of any shape.

    Returns:
        An array like `x`.

    Gradient:
        Zero, in both modes.

    Raises:
        TypeError: If `x` is not an array of numbers.

    Examples:
        >>> float(jax.grad(lambda x: x * jo.stop_gradient(x))(3.0))
        3.0
    """
    return x


@op(
    family="math",
    arrays=("condition", "x"),
    differentiable="x",
    linear="x",
    nd4j="Assert",
    tensorflow="Assert",
)
def ensure(condition: ArrayLike, x: ArrayLike = 0.0, *, message: str = "") -> Array:
    """Return `x`, provided that all of `condition` holds.

    Use it to check your own traced values as the ops check theirs. Under `jit` the check is tied to
    the result, so use the result in place of `x`.

    Args:
        condition: Booleans of any shape.
        x: An array of any shape.
        message: Text to add to the error.

    Returns:
        An array like `x`.

    Gradient:
        `x` gets the cotangent.

    Raises:
        ValueError: If an element of `condition` is false. Under `jit`, a bad traced value makes a
            float result NaN instead.

    Examples:
        >>> jo.ensure([True, False], 5.0, message="the rate must be positive")
        Traceback (most recent call last):
        ValueError: ensure: condition[1] is False: the rate must be positive
    """
    return x


@ensure.requires
def _condition_holds(condition: Array, message: str) -> Requirement:
    def fault(condition: np.ndarray) -> str | None:
        bad = first_element("condition", condition, condition == 0)
        return f"{bad}: {message}" if bad and message else bad

    return Requirement((condition,), jnp.all, fault)


@identity.backward
@ensure.backward
def _pass_back(g: Array) -> Array:
    return g
