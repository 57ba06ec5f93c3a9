"""Finding the largest elements. NaN is the largest of all, and the first wins a tie."""

import math
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.compat import CPU_EXTREMES_SKIP_NAN
from jaxops.core.sharding import on_one_device
from jaxops.ops.common.fusion import with_materialized

LONGEST_ROW = 2**24  # whose positions float32 counts


def require_order(*arrays: Any) -> None:
    for x in arrays:
        if x is not None and x.dtype.kind == "c":
            raise TypeError(f"{x.dtype} has no order")


def lowest(dtype: Any) -> Any:
    if jnp.issubdtype(dtype, jnp.floating):
        infinity = np.array(-np.inf, dtype)  # NaN in the float8 types that have none
        return infinity if np.isinf(infinity) else np.array(jnp.finfo(dtype).min)
    return np.array(False if dtype == np.bool_ else jnp.iinfo(dtype).min, dtype)


def highest(dtype: Any) -> Any:
    return -lowest(dtype) if jnp.issubdtype(dtype, jnp.floating) else ~lowest(dtype)


def larger(x: Array, y: Array) -> Array:
    """On a CPU, JAX 0.10's own maximum skips NaN when it is fused with a large sum."""
    return jnp.where((x > y) | (x != x), x, y)


def smaller(x: Array, y: Array) -> Array:
    return jnp.where((x < y) | (x != x), x, y)


def keeping_nan(extreme: Array, x: Array, axes: tuple[int, ...]) -> Array:
    """Mend a maximum or minimum over `axes`, which there skips NaN in any large array."""
    if not jnp.issubdtype(x.dtype, jnp.floating) or not CPU_EXTREMES_SKIP_NAN:
        return extreme
    return jnp.where(jnp.isnan(abs(x).sum(axes).reshape(extreme.shape)), jnp.nan, extreme)


def attains(x: Array, extreme: Array) -> Array:
    return (x == extreme) | (x != x)


def positions(shape: tuple[int, ...], axes: tuple[int, ...]) -> Array:
    """Number the elements along `axes` in row-major order, broadcasting along the others."""
    sizes = [n if axis in axes else 1 for axis, n in enumerate(shape)]
    return jnp.arange(math.prod(sizes)).reshape(sizes)


def winner(extreme: Callable[..., Array], x: Array, axes: tuple[int, ...]) -> Array:
    """Return the position of the first NaN along `axes`, or else of the first `extreme` element."""
    return with_materialized(lambda x: first_to_attain(x, extreme(x, axes, keepdims=True), axes), x)


def first_to_attain(x: Array, extreme: Array, axes: tuple[int, ...], eligible: Any = True) -> Array:
    places = positions(x.shape, axes)
    n = places.size
    # XLA's CPU reductions are quickest on floats, and many times quicker than its argmax.
    places = places.astype(np.float32) if type(n) is int and n < LONGEST_ROW else places
    # Selecting keeps JAX 0.10 from writing out the broadcast of a reduction in full.
    extreme = jnp.where(extreme != extreme, highest(x.dtype), extreme)
    ranks = jnp.where(x != x, places - n, jnp.where(x == extreme, places, n))
    best = jnp.where(eligible, ranks, n).min(axes, keepdims=True, initial=n).astype(int)
    return jnp.where(best < 0, best + n, best)


def top_indices(keys: Array, k: int) -> Array:
    """Return the positions of the `k` largest along the last axis, largest first."""
    if not on_one_device(keys):  # XLA's top-k would gather the whole batch onto each device
        return jnp.argsort(keys, -1, descending=True)[..., :k].astype(np.int32)
    # Without the barrier, a slice of the results turns XLA's top-k into a full sort.
    return lax.optimization_barrier(lax.top_k(keys, k))[1]
