"""Products of all factors but one, found without dividing, so that zeros do no harm."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.ops.kernels import rows


def others_in_segment(factors: Array, segments: Array, num_segments: Any) -> Array:
    """Return, for each row, the product of the other rows in its segment. -1 is no segment."""
    if not factors.size:
        return factors
    shape, factors, segments = factors.shape, factors.reshape(segments.size, -1), segments.ravel()
    sizes = rows.total(jnp.ones((), np.int32), segments, (num_segments,), "zero")
    return lax.cond((sizes > 1).any(), _by_sorting, _alone, factors, segments).reshape(shape)


def _alone(factors: Array, segments: Array) -> Array:
    return jnp.ones_like(factors)


def _by_sorting(factors: Array, segments: Array) -> Array:
    order = jnp.argsort(segments)
    segments, factors = segments[order, None], jnp.where(segments[:, None] < 0, 1, factors)[order]
    before = _earlier_in_run(factors, segments)
    after = _earlier_in_run(factors[::-1], segments[::-1])[::-1]
    return jnp.empty_like(factors).at[order].set(before * after, unique_indices=True)


def _earlier_in_run(factors: Array, segments: Array) -> Array:
    def join(left: tuple[Array, Array], right: tuple[Array, Array]) -> tuple[Array, Array]:
        return jnp.where(left[1] == right[1], left[0], 1) * right[0], right[1]

    so_far, _ = lax.associative_scan(join, (factors, segments))
    return jnp.pad(
        jnp.where(segments[1:] == segments[:-1], so_far[:-1], 1),
        [(1, 0), (0, 0)],
        constant_values=1,
    )
