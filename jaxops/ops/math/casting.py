"""Values in another dtype."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import DTypeLike

from jaxops.core.decorator import op
from jaxops.core.types import Arguments, ArrayLike
from jaxops.core.values import loses_digits


@op(family="math", arrays="x", linear="x", nd4j="cast", tensorflow="Cast", onnx="Cast")
def astype(x: ArrayLike, dtype: DTypeLike) -> Array:
    """Convert `x` to another dtype.

    A float that becomes an integer is truncated and saturates, and NaN gives 0. An integer that is
    narrowed wraps.

    Args:
        x: An array of any shape.
        dtype: The new dtype.

    Returns:
        An array in the shape of `x`.

    Gradient:
        The cotangent, converted back. It flows only between floats.

    Raises:
        TypeError: If `dtype` is not a dtype.

    Examples:
        >>> jo.astype([1.9, -1.9, 300], np.int8)
        Array([  1,  -1, 127], dtype=int8)
    """
    return x.astype(dtype)


@astype.backward
def _astype_backward(g: Array) -> Array:
    return g  # the core restores the dtype


@astype.measure
def _truncate_on_the_host(x: Any, dtype: Any) -> Arguments:
    """By way of float32, 0.99999999 would become 1, and a large whole number another."""
    if not (loses_digits([x]) and jnp.issubdtype(dtype, jnp.integer)):
        return {}
    return dict(x=in_dtype(np.asarray(x), jax.dtypes.canonicalize_dtype(dtype)))


def in_dtype(x: Any, dtype: Any) -> Any:
    """Give a translated op's result the dtype that its framework would, as far as JAX has it."""
    if isinstance(x, np.ndarray | np.generic):  # answered at trace time, and staying so
        if jnp.issubdtype(x.dtype, jnp.floating) and jnp.issubdtype(dtype, jnp.integer):
            with jax.enable_x64(True), jax.ensure_compile_time_eval():  # NumPy would not saturate
                return np.asarray(astype(x, dtype))
        return np.asarray(x).astype(dtype)
    dtype = jax.dtypes.canonicalize_dtype(dtype)
    return x if jnp.result_type(x) == dtype else astype(x, dtype)


def as_summed(total: Array, terms: Any) -> Array:
    """Narrow a total of integers again, for a framework that lets it wrap."""
    dtype = jnp.result_type(terms)
    return in_dtype(total, dtype) if dtype.kind in "iu" and total.dtype.kind in "iu" else total


@op(family="math", arrays="x", differentiable=(), nd4j="bitcast", tensorflow="Bitcast")
def bitcast(x: ArrayLike, dtype: DTypeLike) -> Array:
    """Read the bits of `x` as another dtype.

    Args:
        x: An array of any shape.
        dtype: The new dtype.

    Returns:
        An array in the shape of `x`. A narrower dtype adds a last axis, and a wider one consumes
        it.

    Gradient:
        None.

    Raises:
        ValueError: If the last axis does not hold the bits of one wider element.
        TypeError: If an array is complex, or `dtype` has 64 bits while `jax_enable_x64` is off.

    Examples:
        >>> jo.bitcast(np.float32(1), np.uint8)
        Array([  0,   0, 128,  63], dtype=uint8)
    """
    if jax.dtypes.canonicalize_dtype(dtype) != jnp.dtype(dtype):
        raise TypeError(f"reading bits as {jnp.dtype(dtype)} needs jax_enable_x64")
    return lax.bitcast_convert_type(x, dtype)
