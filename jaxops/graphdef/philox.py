"""The numbers that a seeded TensorFlow op draws first: Philox 4x32, of ten rounds."""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

_MULTIPLIERS = 0xD2511F53, 0xCD9E8D57
_KEY_STEPS = 0x9E3779B9, 0xBB67AE85


def words(seeds: tuple[int, int], n: int) -> Array:
    """The first seed is the key, and the second the upper half of the counter."""
    key, upper = ([seed >> shift & 0xFFFFFFFF for shift in (0, 32)] for seed in seeds)
    blocks = jnp.arange(-(-n // 4), dtype=np.uint32)
    a, b, c, d = blocks, *(jnp.full_like(blocks, np.uint32(word)) for word in (0, *upper))
    for i in range(10):
        k0, k1 = (
            np.uint32((k + i * step) % 2**32) for k, step in zip(key, _KEY_STEPS, strict=True)
        )
        (high0, low0), (high1, low1) = map(_product, (a, c), _MULTIPLIERS)
        a, b, c, d = high1 ^ b ^ k0, low1, high0 ^ d ^ k1, low0
    return jnp.stack([a, b, c, d], 1).ravel()[:n]


def _product(x: Array, m: int) -> tuple[Array, Array]:
    """Return both halves of a 64-bit product, without 64-bit types."""
    (x1, x0), (m1, m0) = (x >> 16, x & 0xFFFF), map(np.uint32, divmod(m, 2**16))
    middle = x1 * m0 + (x0 * m0 >> 16)
    return x1 * m1 + (middle >> 16) + ((middle & 0xFFFF) + x0 * m1 >> 16), x * np.uint32(m)


def bits(seeds: tuple[int, int], n: int, dtype: Any, high_first: bool = False) -> Array:
    """A narrow number takes a whole word's low bits, and a 64-bit one takes two words."""
    if dtype.itemsize < 8:
        return words(seeds, n).astype(f"u{dtype.itemsize}")
    low, high = words(seeds, 2 * n).astype(np.uint64).reshape(n, 2).T[:: -1 if high_first else 1]
    return high << 32 | low


def uniform(seeds: tuple[int, int], n: int, dtype: Any) -> Array:
    """The bits are the mantissa of a number from 1 to 2."""
    drawn, one = bits(seeds, n, dtype, high_first=True), np.ones((), dtype)
    mantissa = drawn & np.array(2 ** jnp.finfo(dtype).nmant - 1, drawn.dtype)
    return lax.bitcast_convert_type(mantissa | one.view(drawn.dtype), dtype) - one


def normal(seeds: tuple[int, int], n: int, dtype: Any) -> Array:
    """By Box and Muller's method, in float32 at the least."""
    u, v = uniform(seeds, n + n % 2, jnp.promote_types(dtype, np.float32)).reshape(-1, 2).T
    radius, angle = jnp.sqrt(-2 * jnp.log(jnp.maximum(u, 1e-7))), 2 * math.pi * v
    pairs = jnp.stack([radius * jnp.sin(angle), radius * jnp.cos(angle)], 1)
    return pairs.ravel()[:n].astype(dtype)


def permutation(drawn: list[int]) -> np.ndarray:
    """Each place in turn swaps with one that is not before it."""
    order = list(range(len(drawn) + 1))
    for i, word in enumerate(drawn):
        j = i + word % (len(order) - i)
        order[i], order[j] = order[j], order[i]
    return np.array(order, np.int32)
