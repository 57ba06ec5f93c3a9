"""Numbers held as the sum of two float32s, which have about 46 bits between them.

The sums and products are Knuth's and Dekker's. A fused multiply-add does them no harm.
XLA regroups a sum with a constant, so constants enter through a barrier.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax


class Pair(NamedTuple):
    """`high` is the number rounded to float32."""

    high: Array
    low: Array

    def scaled(self, power_of_two: Any) -> "Pair":
        return Pair(self.high * power_of_two, self.low * power_of_two)


def of(x: Any) -> Pair:
    """Take host numbers of any width, or an array of up to 32 bits."""
    if not isinstance(x, Array):
        with np.errstate(all="ignore"):
            high = np.asarray(x, np.float64).astype(np.float32)
            return Pair(
                *lax.optimization_barrier((high, (x - np.float64(high)).astype(np.float32)))
            )
    if x.dtype.kind not in "iu" or x.itemsize < 4:
        return Pair(
            *lax.optimization_barrier((x.astype(np.float32), jnp.zeros_like(x, np.float32)))
        )
    return _exact_sum((x >> 8 << 8).astype(np.float32), (x & 255).astype(np.float32))


def add(a: Pair, b: Pair) -> Pair:
    high, low = _exact_sum(a.high, b.high)
    return _exact_sum(high, low + (a.low + b.low))


def subtract(a: Pair, b: Pair) -> Pair:
    return add(a, b.scaled(-1))


def multiply(a: Pair, b: Pair) -> Pair:
    (a1, a2), (b1, b2) = _halves(a.high), _halves(b.high)
    middle = _exact_sum(a1 * b2, a2 * b1)
    high, low = _exact_sum(a1 * b1, middle.high)
    return _exact_sum(high, low + (middle.low + a2 * b2 + (a.high * b.low + a.low * b.high)))


def divide(a: Pair, b: Pair) -> Pair:
    """A second step corrects the first, so the device's own division need only be near."""
    first = lax.reduce_precision(a.high / b.high, 8, 22)
    rest = subtract(a, multiply(Pair(first, jnp.zeros_like(first)), b))
    return _exact_sum(first, lax.reduce_precision(rest.high / b.high, 8, 22))


def _exact_sum(a: Array, b: Array) -> Pair:
    total = a + b
    part = total - a
    return Pair(total, (a - (total - part)) + (b - part))


def _halves(x: Array) -> tuple[Array, Array]:
    """Each has at most 12 bits, so that their products are exact."""
    upper = lax.reduce_precision(x, exponent_bits=8, mantissa_bits=11)
    return upper, x - upper
