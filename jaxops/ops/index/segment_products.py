"""Products of the rows that share a segment, for the scatters that multiply and divide."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.ops.common import cumulative, rows, scaled
from jaxops.ops.common.batching import in_every_example
from jaxops.ops.common.fusion import with_materialized
from jaxops.ops.common.scaled import Scaled


def unless_repeated(
    segments: Array, num_segments: Any, alone: Callable[[], Any], together: Callable[[], Any]
) -> Any:
    """Call `alone` if no segment has two rows, and otherwise `together`. -1 is no segment."""
    if segments.size in (0, 1):
        return alone()
    sizes = rows.total(jnp.ones((), np.int32), segments, (num_segments,), "zero")
    return lax.cond(in_every_example((sizes < 2).all()), alone, together)


def products(factors: Array, segments: Array, num_segments: Any) -> tuple[Scaled, Scaled]:
    """Return each segment's product, and for each row that of the others in its segment."""
    shape, row = factors.shape, factors.shape[segments.ndim :]
    order = jnp.argsort(segments.ravel())
    runs = segments.ravel()[order]
    column = jnp.expand_dims(runs, range(1, 1 + len(row)))
    ranked = jnp.where(column < 0, 1, factors.reshape(segments.size, *row)[order])
    fractions, exponents = with_materialized(lambda x: scaled.balanced(x, 0), ranked)
    before, after = (_earlier_in_run(fractions, column, reverse) for reverse in (False, True))

    last = jnp.where(runs == cumulative.shifted(runs, -1, 0, True), -1, runs)
    ones = jnp.ones_like(factors, shape=(num_segments, *row))
    totals = Scaled(
        rows.combine("set", ones, last, before * fractions, "zero"),
        rows.total(exponents, runs, ones.shape, "zero"),
    )
    rest = before * after, rows.take(totals.exponent, runs, "zero") - exponents
    return totals, Scaled(*(x.at[order].set(x, unique_indices=True).reshape(shape) for x in rest))


def _earlier_in_run(factors: Array, runs: Array, reverse: bool) -> Array:
    def join(left: tuple[Array, Array], right: tuple[Array, Array]) -> tuple[Array, Array]:
        return jnp.where(left[1] == right[1], left[0], 1) * right[0], right[1]

    follows = runs == cumulative.shifted(runs, -1, 0, reverse)
    previous = jnp.where(follows, cumulative.shifted(factors, 1, 0, reverse), 1)
    return cumulative.scan(join, (previous, runs), 0, reverse)[0]
