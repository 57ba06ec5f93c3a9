"""Integers and half types, in the floats that they are computed in."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.precision import is_narrow
from jaxops.core.types import Precision


def as_totals(x: Array) -> Array:
    """Return booleans and narrow integers in the dtype that `jnp.sum` gives them."""
    if x.dtype.kind not in "biu":
        return x
    dtype = jnp.result_type(jnp.uint if x.dtype.kind == "u" else int)
    return x.astype(dtype) if x.itemsize < 4 else x


def as_float(x: Array) -> Array:
    """Return integers and booleans as the floats that `jnp` would promote them to."""
    return x if jnp.issubdtype(x.dtype, jnp.inexact) else x / 1


def as_floats(*arrays: Array) -> list[Array]:
    """Promote the arrays to one dtype, as true division does. Weak types stay weak."""
    dtype, is_weak = jax.dtypes.result_type(*arrays, return_weak_type_flag=True)
    if not jnp.issubdtype(dtype, jnp.inexact):
        dtype = (jnp.zeros((), dtype) / 1).dtype
    return [x * 1.0 if is_weak and dtype.kind == "f" else x.astype(dtype) for x in arrays]


def between(low: Array, high: Array, rest: Array, share: Array) -> Array:
    """Go a `share` of the way from `low` to `high`. `rest` is `1 - share`.

    Two products cannot overflow, but between near ends their roundings outweigh the step.
    """
    are_near = abs(high - low) < jnp.minimum(abs(low), abs(high))
    step = jnp.where(are_near, high - low, 0)
    y = jnp.where(are_near, low + step * share, low * rest + high * share)
    return jnp.where(low == high, low, y)


def rounded_into(y: Array, low: float, high: float) -> Array:
    """Take back a rounding that left the function's range. NaN and the derivatives stay."""
    is_outside = (y < low) | (y > high)
    return y - lax.stop_gradient(jnp.where(is_outside, y - y.clip(low, high), 0))


def contract(subscripts: str, *operands: Array, precision: Precision = None) -> Array:
    """Multiply half types as they are, which accelerators do quickly, and add in float32."""
    sums = np.float32 if is_narrow(jnp.result_type(*operands)) else None
    return jnp.einsum(subscripts, *operands, precision=precision, preferred_element_type=sums)


def real_float(name: str, x: Array) -> Array:
    """Return `x` as floats, for an op that has no meaning for complex numbers."""
    if jnp.iscomplexobj(x):
        raise TypeError(f"{name} must be real, got {x.dtype}")
    return as_float(x)


def real_floats(**arrays: Any) -> list[Any]:
    """Promote real arrays, and lists of them, to one float dtype. `None` stays."""
    given = [real_float(name, x) for name, tree in arrays.items() for x in jax.tree.leaves(tree)]
    dtype = jnp.result_type(*given)
    return jax.tree.map(lambda x: x.astype(dtype), list(arrays.values()))
