"""The stable order of each row. On a CPU, XLA's sort calls a comparator, which these avoid."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.dispatcher import dispatched
from jaxops.core.implementation import Call, Implementation, Thresholds
from jaxops.core.precision import upcast_with_ties
from jaxops.core.samples import Sample, normal

_SIZES = Thresholds("0.10.2", "0.12.2", radix_from_length=2**13, fewest_to_rewrite=2**15)
DIGIT = 16  # bits


def stable_order(x: Array) -> Array:
    """Along the last axis, in int32."""
    return _order(_as_integers(lax.stop_gradient(x)))


@dispatched("argsort isin median percentile quantile sort unique")
def _order(keys: Array) -> Array:
    places = lax.broadcasted_iota(np.int32, keys.shape, keys.ndim - 1)
    return lax.sort((keys, places), num_keys=1)[1]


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


def _with_the_batch_as_rows(sort: Callable[[Array], Array]) -> Callable[[Array], Array]:
    batched = jax.custom_batching.custom_vmap(sort)
    batched.def_vmap(lambda size, _, keys: (batched(keys) if size else keys, True))
    return batched


def _has_narrow_keys(call: Call) -> bool | str:
    return call.keys.itemsize <= 4 or "the keys have 64 bits"


packed = Implementation(
    "packed",
    "Sorts one array of integers, each a key above its position.",
    supports=_has_narrow_keys,
    is_faster=lambda call: call.keys.shape[-1] < _SIZES.radix_from_length,
    thresholds=_SIZES,
    beats_jax=lambda call: call.keys.size >= _SIZES.fewest_to_rewrite,
    samples=[Sample("sort", normal(64, 1024)), Sample("argsort", normal(2, 2**15))],
)
radix = dataclasses.replace(
    packed,
    name="radix",
    summary="Sorts each row by counting its low digits, and then its high ones.",
    is_faster=lambda call: call.keys.shape[-1] >= _SIZES.radix_from_length,
)


@_order.implement(packed)
@_with_the_batch_as_rows
def _by_packing(keys: Array) -> Array:
    with jax.enable_x64(True):
        places = lax.broadcasted_iota(np.int64, keys.shape, keys.ndim - 1)
        return lax.sort(keys.astype(np.int64) << 32 | places, is_stable=False).astype(np.int32)


@_order.implement(radix)
@_with_the_batch_as_rows
def _row_by_row(keys: Array) -> Array:
    return lax.map(_by_counting, lax.collapse(keys, 0, -1)).reshape(keys.shape)


def _by_counting(keys: Array) -> Array:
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
