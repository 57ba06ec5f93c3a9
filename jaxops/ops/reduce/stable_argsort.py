"""The stable order of each row. On a CPU, XLA's sort calls a comparator, which these avoid."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.precision import upcast_with_ties
from jaxops.ops.common.fusion import by_platform

COUNTING_FROM = 2**13  # elements in a row
DIGIT = 16  # bits


def stable_order(x: Array) -> Array:
    """Along the last axis, in int32."""
    keys = _as_integers(lax.stop_gradient(x))

    def plain() -> Array:
        places = lax.broadcasted_iota(np.int32, keys.shape, keys.ndim - 1)
        return lax.sort((keys, places), num_keys=1)[1]

    if keys.itemsize > 4 or not keys.size:
        return plain()
    return by_platform(keys, one_cpu=lambda: _on_a_cpu(keys), default=plain)


def _as_integers(x: Array) -> Array:
    """Return signed integers in the order of `x`, with one zero, and one NaN above the rest."""
    if not jnp.issubdtype(x.dtype, jnp.floating):
        if x.dtype.kind == "u" and x.itemsize >= 4:
            signed = np.dtype(f"i{x.itemsize}")
            return lax.bitcast_convert_type(x, signed) ^ np.iinfo(signed).min
        return x.astype(np.int32) if x.itemsize < 4 else x
    x = upcast_with_ties(x)
    bits = lax.bitcast_convert_type(x, np.dtype(f"i{x.itemsize}"))
    size = bits & (largest := np.iinfo(bits.dtype).max)
    return jnp.where(x != x, largest, jnp.where(bits < 0, -size, size))


@jax.custom_batching.custom_vmap
def _on_a_cpu(keys: Array) -> Array:
    if keys.shape[-1] < COUNTING_FROM:
        return _by_packing(keys)
    return lax.map(_by_counting, lax.collapse(keys, 0, -1)).reshape(keys.shape)


@_on_a_cpu.def_vmap
def _as_more_rows(size: Any, batched: Any, keys: Array) -> tuple[Array, bool]:
    return stable_order(keys), True


def _by_packing(keys: Array) -> Array:
    """Sort one array of integers, each a key above its position."""
    with jax.enable_x64(True):
        places = lax.broadcasted_iota(np.int64, keys.shape, keys.ndim - 1)
        return lax.sort(keys.astype(np.int64) << 32 | places, is_stable=False).astype(np.int32)


def _by_counting(keys: Array) -> Array:
    """A radix sort of one vector: by the low digit, and then by the high one."""

    def moved(x: Array, places: Array) -> Array:
        return (
            jnp.zeros_like(x)
            .at[places]
            .set(x, mode="promise_in_bounds", wrap_negative_indices=False)
        )

    first = _places(keys & (2**DIGIT - 1))
    second = _places(moved((keys >> DIGIT) + 2 ** (DIGIT - 1), first))
    return moved(moved(lax.iota(np.int32, len(keys)), first), second)


def _places(digits: Array) -> Array:
    """Return where a stable sort puts each digit. XLA compiles so small a loop to one function."""
    counts = jnp.zeros_like(digits, shape=2**DIGIT)
    counts = counts.at[digits].add(1, mode="promise_in_bounds", wrap_negative_indices=False)
    starts = counts.cumsum(dtype=np.int32) - counts

    def step(state: Any, digit: Array) -> Any:
        free, last, place = state  # the write comes before the read, or `free` would be copied
        free = lax.dynamic_update_slice(free, place + 1, (last,), allow_negative_indices=False)
        place = lax.dynamic_slice(free, (digit,), (1,), allow_negative_indices=False)
        return (free, digit, place), place[0]

    return lax.scan(step, (starts, starts[0], starts[:1] - 1), digits)[1]
