"""Binary search."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.dispatcher import dispatched
from jaxops.core.implementation import Implementation
from jaxops.core.samples import Sample, integers
from jaxops.ops.common.rows import take


@dispatched("histogram isin searchsorted")
def places_among(table: Array, x: Array, side: str = "left") -> Array:
    """Search a sorted vector."""
    if type(table.size) is not int:  # JAX's search needs to know the length
        found = jnp.zeros(x.shape, np.int32)
        for bit in reversed(range(31)):
            seen = take(table, found + (2**bit - 1), "clip")
            is_before = (
                ((seen < x) | (x != x)) & (seen == seen)
                if side == "left"
                else (seen <= x) | (x != x)
            )
            found += jnp.where(is_before & (found <= jnp.asarray(table.size) - 2**bit), 2**bit, 0)
        return found
    return jnp.searchsorted(table, x, side, method="scan_unrolled")


loop = Implementation(
    "loop",
    "Halves the range in a loop.",
    platforms=["cpu"],  # elsewhere each step would wait for the host
    samples=[Sample("isin", integers(4096, below=2000), integers(1000, below=2000))],
)


@places_among.implement(loop)
def _in_a_loop(table: Array, x: Array, side: str) -> Array:
    return jnp.searchsorted(table, x, side, method="scan")
