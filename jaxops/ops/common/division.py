"""Quotients that are rounded, compared or floored next, and so need their last bit."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.dispatcher import dispatched
from jaxops.core.implementation import ACCELERATORS, Implementation, never
from jaxops.core.samples import Sample, normal
from jaxops.ops.common import pairs


@dispatched("divide fake_quantize floor_divide fmod mod scatter_div truncate_divide")
def rounded_quotient(x: Array, y: Array) -> Array:
    """Return `x / y`, rounded to the nearest float as a CPU rounds it."""
    return x / y


corrected = Implementation(
    "corrected",
    "Corrects a float32 quotient by its remainder, since the device's own is off by an ulp or two.",
    platforms=ACCELERATORS,
    needs_whole_arrays=False,
    supports=lambda call: jnp.result_type(call.x, call.y) == np.float32 or "it takes float32",
    beats_jax=never,
    samples=[Sample("divide", normal(256, 256), normal(256, 256))],
)


@rounded_quotient.implement(corrected)
def _by_its_remainder(x: Array, y: Array) -> Array:
    near = x / y
    a, b = (lax.stop_gradient(each).astype(np.float32) for each in jnp.broadcast_arrays(x, y))
    exact = pairs.divide(pairs.Pair(a, 0 * a), pairs.Pair(b, 0 * b)).high
    # At either end of the range, the remainder is not exact.
    is_sound = jnp.isfinite(exact) & (jnp.minimum(abs(a), abs(exact)) > 2.0**-75)
    quotient = jnp.where(is_sound, exact + (near - lax.stop_gradient(near)), near)
    return near.at[...].set(quotient) if jax.typeof(near).weak_type else quotient  # it stays weak
