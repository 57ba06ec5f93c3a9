"""ND4J's encodings of the ops on bits."""

import jax.numpy as jnp
from jax import Array, lax

from jaxops.nd4j.convention import Call, translator
from jaxops.ops.math.bits import bitwise_xor
from jaxops.ops.math.casting import bitcast, in_dtype
from jaxops.ops.math.logic import greater


@translator.entry("shift_bits", "rshift_bits")
def _shift(call: Call) -> Array:
    """As on x86, the count wraps at 32, or at 64 for such an `x`."""
    x, count = call.arrays("x count")
    return translator.op(call.name)(x, in_dtype(count & (8 * max(x.itemsize, 4) - 1), x.dtype))


@translator.entry("cyclic_shift_bits", "cyclic_rshift_bits")
def _rotate(call: Call) -> Array:
    x, count = call.arrays("x count")
    bits, last = _unsigned(x), 8 * x.itemsize - 1
    left = (count if call.name == "cyclic_shift_bits" else -count) & last
    left, right = (each.astype(bits.dtype) for each in (left, -left & last))
    return bitcast(bits << left | bits >> right, x.dtype)


@translator.entry("bits_hamming_distance")
def _count_differing_bits(call: Call) -> Array:
    return lax.population_count(_unsigned(bitwise_xor(*call.arrays("x y")))).sum(dtype=int)


def _unsigned(x: Array) -> Array:
    if x.dtype.kind not in "iu":
        raise TypeError(f"takes integers, got {x.dtype}")
    return bitcast(x, f"u{x.itemsize}")


@translator.entry("compare_and_bitpack")
def _compare_and_pack(call: Call) -> Array:
    x, threshold = call.arrays("x threshold")
    if not x.ndim or x.shape[-1] % 8 or threshold.size != 1:
        raise ValueError("takes a last axis whose length is a multiple of 8, and one threshold")
    return jnp.packbits(x if x.dtype == bool else greater(x, threshold.reshape(())), -1)


translator.directly("bitwise_and", "bitwise_or", "bitwise_xor", "toggle_bits")
translator.entry("boolean_xor")(bitwise_xor)
