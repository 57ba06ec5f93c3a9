"""Ops that pass values on: unchanged, in another dtype, or on a condition."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import DTypeLike

from jaxops.core.checks import Requirement
from jaxops.core.errors import first_element
from jaxops.core.op import op
from jaxops.core.types import ArrayLike


@op(nd4j="identity", tensorflow=("Identity", "Snapshot"), onnx="Identity")
def identity(x: ArrayLike) -> Array:
    """Return `x`.

    >>> jo.get_op("identity")([1, 2])
    Array([1, 2], dtype=int32)
    """
    return x


@op(differentiable=(), nd4j="stop_gradient", tensorflow="StopGradient")
def stop_gradient(x: ArrayLike) -> Array:
    """Return `x` as a constant, through which no derivative flows.

    >>> float(jax.grad(lambda x: x * jo.stop_gradient(x))(3.0))
    3.0
    """
    return x


@op(arrays="x", nd4j="cast", tensorflow="Cast", onnx="Cast")
def astype(x: ArrayLike, dtype: DTypeLike) -> Array:
    """Convert `x` to `dtype`. A gradient flows only between floats.

    A float that becomes an integer is truncated and saturates, with NaN giving 0. An integer that
    is narrowed wraps.

    >>> jo.astype([1.9, -1.9, 300], np.int8)
    Array([  1,  -1, 127], dtype=int8)
    """
    return x.astype(dtype)


def in_dtype(x: Any, dtype: Any) -> Any:
    """Give a translated op's result the dtype that its framework would, as far as JAX has it."""
    if isinstance(x, np.ndarray | np.generic):  # answered at trace time, and staying so
        return np.asarray(x).astype(dtype)
    dtype = jax.dtypes.canonicalize_dtype(dtype)
    return x if jnp.result_type(x) == dtype else astype(x, dtype)


@op(arrays="x", differentiable=(), nd4j="bitcast", tensorflow="Bitcast")
def bitcast(x: ArrayLike, dtype: DTypeLike) -> Array:
    """Read the bits of `x` as `dtype`. A narrower type adds a last axis, and a wider consumes it.

    >>> jo.bitcast(np.float32(1), np.uint8)
    Array([  0,   0, 128,  63], dtype=uint8)
    """
    if jax.dtypes.canonicalize_dtype(dtype) != jnp.dtype(dtype):
        raise TypeError(f"reading bits as {jnp.dtype(dtype)} needs jax_enable_x64")
    return lax.bitcast_convert_type(x, dtype)


@op(arrays=("condition", "x"), differentiable="x", nd4j="Assert", tensorflow="Assert")
def ensure(condition: ArrayLike, x: ArrayLike = 0.0, *, message: str = "") -> Array:
    """Return `x`, provided that all of `condition` holds. Otherwise it is a bad value.

    Under `jit` that marks the result, so use the result in place of `x`.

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
@astype.backward
@ensure.backward
def _pass_back(g: Array) -> Array:
    return g  # the core restores the dtype
