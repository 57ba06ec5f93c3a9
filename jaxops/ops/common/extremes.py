"""Finding the largest elements. NaN is the largest of all, and the first wins a tie."""

import math
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.compat import CPU_EXTREMES_SKIP_NAN
from jaxops.core.precision import widened
from jaxops.core.sharding import on_one_device
from jaxops.ops.common.platforms import by_platform, on_stored

REPEAT_UP_TO = 3  # values of k for which a pass for each beats XLA's CPU top-k
SHORT_ROW = 256  # the longest for which it does
LONGEST_ROW = 2**24  # whose positions float32 counts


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
    return on_stored(lambda x: _first(x, extreme(x, axes, keepdims=True), axes), x)


def _first(x: Array, extreme: Array, axes: tuple[int, ...], eligible: Any = True) -> Array:
    places = positions(x.shape, axes)
    n = places.size
    # XLA's CPU reductions are quickest on floats, and many times quicker than its argmax.
    places = places.astype(np.float32) if type(n) is int and n < LONGEST_ROW else places
    # Selecting keeps JAX 0.10 from writing out the broadcast of a reduction in full.
    extreme = jnp.where(extreme != extreme, highest(x.dtype), extreme)
    ranks = jnp.where(x != x, places - n, jnp.where(x == extreme, places, n))
    best = jnp.where(eligible, ranks, n).min(axes, keepdims=True, initial=n).astype(int)
    return jnp.where(best < 0, best + n, best)


def top_indices(x: Array, k: int) -> Array:
    """Return the positions of the `k` largest elements along the last axis, largest first."""
    x = widened(x)

    n, axis = x.shape[-1], x.ndim - 1
    is_short = x.dtype.kind == "f" and 0 < k <= REPEAT_UP_TO and type(n) is int and n <= SHORT_ROW
    # XLA orders floats by their bits, which would part the two zeros and the two NaNs.
    keys = x if x.dtype.kind != "f" else jnp.where(x == 0, 0, jnp.where(x != x, jnp.nan, x))

    def by_top_k() -> Array:
        # Without the barrier, a slice of the results turns XLA's top-k into a full sort.
        return lax.optimization_barrier(lax.top_k(keys, k))[1]

    def by_repeating() -> Array:
        return on_stored(lambda x: _by_repeating(x, k), x)

    if not on_one_device(x):  # XLA's top-k would gather the whole batch onto each device
        if is_short:
            return by_repeating()
        return jnp.argsort(keys, axis, descending=True)[..., :k].astype(np.int32)
    if not is_short:
        return by_top_k()
    return by_platform(x, one_cpu=by_repeating, default=by_top_k)


def _by_repeating(x: Array, k: int) -> Array:
    axes, found = (x.ndim - 1,), []
    left = jnp.ones(x.shape, bool)
    for _ in range(k):
        best = jnp.where(left, x, -jnp.inf).max(axes, keepdims=True)
        found.append(_first(x, best, axes, left))
        left &= positions(x.shape, axes) != found[-1]
    return jnp.concatenate(found, -1).astype(np.int32)
