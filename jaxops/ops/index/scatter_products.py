"""Multiplying and dividing the rows of an array by updates."""

import jax.numpy as jnp
from jax import Array

from jaxops.core.decorator import op
from jaxops.core.precision import computable, upcast
from jaxops.core.types import ArrayLike
from jaxops.ops.common import rows, scaled
from jaxops.ops.common.bounds import OutOfRange
from jaxops.ops.common.fusion import with_materialized
from jaxops.ops.common.overflow import quotient_gradients
from jaxops.ops.common.scaled import Scaled
from jaxops.ops.index.gather import copies
from jaxops.ops.index.scatter import every_row, per_row, scatter, spread, writes_fit
from jaxops.ops.index.segment_products import products, unless_repeated
from jaxops.ops.math.arithmetic import divide


@op(family="index", indices="indices", linear="x", nd4j="scatter_mul", tensorflow="ScatterMul")
def scatter_mul(
    x: ArrayLike, indices: ArrayLike, updates: ArrayLike, *, out_of_range: OutOfRange = "error"
) -> Array:
    """Multiply the row `x[indices[i]]` by `updates[i]`.

    The updates of a repeated index all count, and their partial products never overflow.

    Args:
        x: `[rows, ...]`, the array to write into. It is not changed.
        indices: Integers of any shape, each a row of `x`.
        updates: An array that broadcasts to the shape of `x[indices]`. It is cast to the dtype of
            `x`.
        out_of_range: What an index that is negative or too large does. `"error"` refuses it,
            `"zero"` drops its update, and `"clip"` writes to the nearest row.

    Returns:
        A new array in the shape and dtype of `x`.

    Gradient:
        Each factor gets the cotangent times the product of the others. Nothing is divided, so this
        is right at zeros.

    Raises:
        ValueError: If an index is out of range, the shapes do not match, or the dtype of `x` cannot
            hold an integer update. Under `jit`, a bad traced value makes a float result NaN
            instead.
        TypeError: If `indices` does not hold integers, or floats would be written into integers.

    Examples:
        >>> jo.scatter_mul([1, 1, 1], [1, 1], [5, 6])
        Array([ 1, 30,  1], dtype=int32)
    """
    if not jnp.issubdtype(x.dtype, jnp.inexact):
        return scatter("multiply", x, indices, updates, out_of_range)
    targets, factors = _as_factors(x, indices, updates, out_of_range)
    x_rows = _read(x, targets)
    new_rows = unless_repeated(
        targets,
        x.shape[0],
        lambda: x_rows * factors,
        lambda: scaled.times(x_rows, _products(x, targets, factors)[0]),
    )
    return _written(x, targets, new_rows)


@scatter_mul.backward
def _scatter_mul_backward(
    g: Array, x: Array, indices: Array, updates: Array, out_of_range: str
) -> tuple[Array, Array]:
    targets, factors = _as_factors(x, indices, updates, out_of_range)
    g_rows, x_rows = _read(g, targets), _read(x, targets)

    def together() -> tuple[Array, Array]:
        totals, others = _products(x, targets, factors)
        slopes = scaled.multiply(scaled.split(x_rows), others)
        return scaled.times(g_rows, totals), scaled.times(g_rows, slopes)

    dx_rows, dupdates = unless_repeated(
        targets, x.shape[0], lambda: (g_rows * factors, g_rows * x_rows), together
    )
    return _written(g, targets, dx_rows), dupdates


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
    """Divide the row `x[indices[i]]` by `updates[i]`.

    Args:
        x: `[rows, ...]` floats, the array to write into. It is not changed.
        indices: Integers of any shape, each a row of `x`.
        updates: An array that broadcasts to the shape of `x[indices]`. It is cast to the dtype of
            `x`.
        out_of_range: What an index that is negative or too large does. `"error"` refuses it,
            `"zero"` drops its update, and `"clip"` writes to the nearest row.

    Returns:
        A new array in the shape and dtype of `x`.

    Gradient:
        That of the quotient, for `x` and for every update of a repeated index.

    Raises:
        ValueError: If an index is out of range, the shapes do not match, or the dtype of `x` cannot
            hold an integer update. Under `jit`, a bad traced value makes a float result NaN
            instead.
        TypeError: If `indices` does not hold integers, or `x` does not hold floats.

    Examples:
        >>> jo.get_op("scatter_div")([1.0, 8.0], [1, 1], [2, 2])
        Array([1., 2.], dtype=float32)
    """
    if not jnp.issubdtype(x.dtype, jnp.inexact):
        raise TypeError(f"x must hold floats, got {x.dtype}")
    targets, factors = _as_factors(x, indices, updates, out_of_range)
    x_rows = _read(x, targets)

    def together() -> Array:
        divisors = _products(x, targets, factors)[0]
        return scaled.value(scaled.divide(with_materialized(scaled.split, x_rows), divisors))

    new_rows = unless_repeated(targets, x.shape[0], lambda: divide(x_rows, factors), together)
    return _written(x, targets, new_rows)


@scatter_div.backward
def _scatter_div_backward(
    g: Array, x: Array, indices: Array, updates: Array, out_of_range: str
) -> tuple[Array, Array]:
    targets, factors = _as_factors(x, indices, updates, out_of_range)
    g_rows, x_rows = _read(g, targets), _read(x, targets)

    def together() -> tuple[Array, Array]:
        totals, others = _products(x, targets, factors)
        top, own = (with_materialized(scaled.split, each) for each in (x_rows, factors))
        slopes = scaled.divide(scaled.divide(top, scaled.multiply(own, others)), own)
        inverse = Scaled(1 / totals.fraction, -totals.exponent)
        return scaled.times(g_rows, inverse), scaled.times(-g_rows, slopes)

    dx_rows, dupdates = unless_repeated(
        targets, x.shape[0], lambda: quotient_gradients(g_rows, x_rows, factors), together
    )
    return _written(g, targets, dx_rows), dupdates


for _scatter in scatter_mul, scatter_div:
    _scatter.requires(writes_fit)
    _scatter.examples(every_row)


def _as_factors(x: Array, indices: Array, updates: Array, out_of_range: str) -> tuple[Array, Array]:
    """Return the row that each update lands on, and the updates. One that is dropped becomes 1."""
    computable(x.dtype)
    targets = rows.landing(indices, x.shape[0], out_of_range)
    return targets, jnp.where(per_row(targets < 0, x), 1, upcast(spread(x, indices, updates)))


def _read(x: Array, targets: Array) -> Array:
    return copies(upcast(x), targets, "zero")


def _written(x: Array, targets: Array, new_rows: Array) -> Array:
    winners = rows.last_writes(targets, x.shape[0], "zero")
    return rows.combine("set", x, winners, new_rows, "zero")


def _products(x: Array, targets: Array, factors: Array) -> tuple[Scaled, Scaled]:
    """Return each row's product in the place of its last update, and that of each update's others.

    So nothing is as large as `x`, which may have far more rows than are written.
    """
    totals, others = products(factors, rows.last_places(targets, x.shape[0]), targets.size)
    return Scaled(*(each.reshape(factors.shape) for each in totals)), others
