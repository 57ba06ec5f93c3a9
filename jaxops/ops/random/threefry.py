"""The bits of JAX's default generator, with its rounds written out.

On a CPU, JAX runs the rounds as a loop over whole arrays. Written out, they fuse into one pass.
Threefry is from Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3".
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax import Array, lax

from jaxops.core.compat import threefry_with
from jaxops.core.dispatcher import dispatched
from jaxops.core.implementation import Call, Implementation, Thresholds
from jaxops.core.samples import Sample, key
from jaxops.core.types import Shape
from jaxops.ops.common.fusion import materialize_if_large

_ROTATIONS = (13, 15, 26, 6), (17, 29, 16, 24)
_PARITY = np.uint32(0x1BD11BDA)


@dispatched(
    "bernoulli binomial categorical exponential gamma normal poisson truncated_normal uniform"
)
def draw(sampler: Callable[..., Array], key: Array, shape: Shape, dtype: Any) -> Array:
    """Call one of the samplers of `jax.random`."""
    return sampler(key, shape, dtype)


def stored_bits(key: Array, shape: Shape, dtype: Any) -> Array:
    """For readers that are not ours. XLA would run the rounds again in each of them."""
    bits = functools.partial(draw, jax.random.bits, key, shape, dtype)
    return materialize_if_large(bits, lax.iota(np.int8, math.prod(shape)))


def _is_threefry(call: Call) -> bool | str:
    is_default = (
        jax.random.key_impl(call.key) == "threefry2x32" and jax.threefry_partitionable.value
    )
    if not is_default:
        return "the key is not of JAX's default kind"
    size = math.prod(call.shape)
    return (type(size) is int and size < 2**32) or "32 bits cannot count the draws"


_SIZES = Thresholds("0.10.2", "0.12.2", fewest_draws=2**12, fewest_to_rewrite=2**15)
unrolled = Implementation(
    "unrolled",
    "Writes out the rounds of JAX's generator, which then fuse. The bits are the same.",
    supports=_is_threefry,
    is_faster=lambda call: math.prod(call.shape) >= _SIZES.fewest_draws,
    thresholds=_SIZES,
    beats_jax=lambda call: math.prod(call.shape) >= _SIZES.fewest_to_rewrite,
    samples=[Sample("random.uniform", key(), [16]), Sample("random.normal", key(), [512, 512])],
)


@draw.implement(unrolled)
def _with_unrolled_rounds(sampler: Any, key: Array, shape: Shape, dtype: Any) -> Array:
    return sampler(
        jax.random.wrap_key_data(jax.random.key_data(key), impl=threefry_with(_bits)), shape, dtype
    )


def _bits(words: Array, width: int, shape: Shape) -> Array:
    """Encrypt the position of each draw, in five groups of four rounds."""
    schedule = words[0], words[1], words[0] ^ words[1] ^ _PARITY
    x, y = schedule[0], lax.iota(np.uint32, math.prod(shape)).reshape(shape) + schedule[1]
    for group in range(1, 6):
        for r in _ROTATIONS[(group - 1) % 2]:
            x += y
            y = (y << np.uint32(r) | y >> np.uint32(32 - r)) ^ x
        x, y = x + schedule[group % 3], y + (schedule[(group + 1) % 3] + np.uint32(group))
    if width == 64:
        return x.astype(np.uint64) << np.uint64(32) | y.astype(np.uint64)
    return (x ^ y).astype(f"uint{width}")
