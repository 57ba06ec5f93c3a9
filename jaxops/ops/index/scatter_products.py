"""Multiplying and dividing the rows of an array by updates."""

import jax.numpy as jnp
from jax import Array

from jaxops.core.decorator import op
from jaxops.core.precision import computable, upcast
from jaxops.core.types import ArrayLike
from jaxops.ops.common import rows, scaled
from jaxops.ops.common.bounds import OutOfRange
from jaxops.ops.common.fusion import with_materialized
from jaxops.ops.common.scaled import Scaled
from jaxops.ops.index.gather import copies
from jaxops.ops.index.scatter import every_row, per_row, scatter, spread, writes_fit
from jaxops.ops.index.segment_products import products, unless_repeated


@op(family="index", indices="indices", linear="x", nd4j="scatter_mul", tensorflow="ScatterMul")
def scatter_mul(
    x: ArrayLike, indices: ArrayLike, updates: ArrayLike, *, out_of_range: OutOfRange = "error"
) -> Array:
    """Multiply the row `x[indices[i]]` by `updates[i]`, as `scatter_add` adds.

    The gradient divides by nothing, so it is right at zeros and for repeated indices.

    >>> jo.scatter_mul([1, 1, 1], [1, 1], [5, 6])
    Array([ 1, 30,  1], dtype=int32)
    """
    if not jnp.issubdtype(x.dtype, jnp.inexact):
        return scatter("multiply", x, indices, updates, out_of_range)
    wide, targets, factors = _as_factors(x, indices, updates, out_of_range)
    return unless_repeated(
        targets,
        x.shape[0],
        lambda: rows.combine("multiply", wide, targets, factors, "zero"),
        lambda: scaled.times(wide, products(factors, targets, x.shape[0])[0]),
    ).astype(x.dtype)


@scatter_mul.backward
def _scatter_mul_backward(
    g: Array, x: Array, indices: Array, updates: Array, out_of_range: str
) -> tuple[Array, Array]:
    x, targets, factors = _as_factors(x, indices, updates, out_of_range)
    g = upcast(g)
    g_rows, x_rows = (copies(each, targets, "zero") for each in (g, x))

    def alone() -> tuple[Array, Array]:
        return g * _in_place_of_ones(x, targets, factors), g_rows * x_rows

    def together() -> tuple[Array, Array]:
        totals, others = products(factors, targets, x.shape[0])
        slopes = scaled.multiply(scaled.split(x_rows), others)
        return scaled.times(g, totals), scaled.times(g_rows, slopes)

    return unless_repeated(targets, x.shape[0], alone, together)


@op(
    family="index",
    exported=False,
    indices="indices",
    linear="x",
    nd4j="scatter_div",
    tensorflow="ScatterDiv",
)
def scatter_div(
    x: ArrayLike, indices: ArrayLike, updates: ArrayLike, *, out_of_range: OutOfRange = "error"
) -> Array:
    """Divide the row `x[indices[i]]` by `updates[i]`, as `scatter_add` adds. `x` holds floats.

    >>> jo.get_op("scatter_div")([1.0, 8.0], [1, 1], [2, 2])
    Array([1., 2.], dtype=float32)
    """
    if not jnp.issubdtype(x.dtype, jnp.inexact):
        raise TypeError(f"x must hold floats, got {x.dtype}")
    wide, targets, factors = _as_factors(x, indices, updates, out_of_range)
    divisors = _products(wide, targets, factors)
    return scaled.value(scaled.divide(with_materialized(scaled.split, wide), divisors)).astype(
        x.dtype
    )


@scatter_div.backward
def _scatter_div_backward(
    g: Array, x: Array, indices: Array, updates: Array, out_of_range: str
) -> tuple[Array, Array]:
    x, targets, factors = _as_factors(x, indices, updates, out_of_range)
    g, divisors = upcast(g), _products(x, targets, factors)
    out = scaled.divide(with_materialized(scaled.split, x), divisors)
    out_rows = Scaled(*(rows.take(each, targets, "zero") for each in out))
    own = with_materialized(scaled.split, jnp.where(per_row(targets < 0, x), 1, factors))
    return (
        scaled.times(g, Scaled(1 / divisors.fraction, -divisors.exponent)),
        scaled.times(-copies(g, targets, "zero"), scaled.divide(out_rows, own)),
    )


for _scatter in scatter_mul, scatter_div:
    _scatter.requires(writes_fit)
    _scatter.examples(every_row)


def _as_factors(
    x: Array, indices: Array, updates: Array, out_of_range: str
) -> tuple[Array, Array, Array]:
    """Return `x`, the row that each update lands on, and the updates, in at least float32."""
    computable(x.dtype)
    targets = rows.landing(indices, x.shape[0], out_of_range)
    return upcast(x), targets, upcast(spread(x, indices, updates))


def _in_place_of_ones(x: Array, targets: Array, factors: Array) -> Array:
    return rows.combine("set", jnp.ones_like(x), targets, factors, "zero")


def _products(x: Array, targets: Array, factors: Array) -> Scaled:
    return unless_repeated(
        targets,
        x.shape[0],
        lambda: with_materialized(scaled.split, _in_place_of_ones(x, targets, factors)),
        lambda: products(factors, targets, x.shape[0])[0],
    )
