"""Running products and their Jacobian, in plain floats where those cannot leave their range."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxops.core.decorator import op
from jaxops.ops.common import cumulative, scaled
from jaxops.ops.common.fast_path import with_fast_path
from jaxops.ops.common.fusion import with_materialized
from jaxops.ops.common.scaled import Scaled


def values(x: Array, axis: int, reverse: bool) -> Array:
    def plain() -> Array:
        return cumulative.products(x, axis, reverse)

    def with_exponents(x: Array) -> Array:
        return _scaled_products(x, axis, reverse, scaled.value)

    if not jnp.issubdtype(x.dtype, jnp.inexact):
        return plain()
    return with_fast_path(
        x,
        lambda: scaled.stays_in_range(x, axis),
        plain,
        lambda: with_materialized(with_exponents, x),
    )


def gradient(x: Array, g: Array, axis: int, reverse: bool) -> Array:
    return _times_jacobian(x, g, axis=axis, reverse=reverse, transposed=True)


@op
def _times_jacobian(x: Array, v: Array, *, axis: int, reverse: bool, transposed: bool) -> Array:
    """An op, since the exponents depend on `v`, which hides from JAX that this is linear in it."""
    return with_fast_path(
        x,
        lambda: scaled.stays_in_range(x, axis, 0.5) & scaled.stays_in_range(v, (), 0.4),
        lambda: _in_plain_floats(x, v, axis, reverse, transposed),
        lambda: with_materialized(partial(_with_exponents, axis, reverse, transposed), x, v),
    )


@_times_jacobian.backward
def _times_jacobian_backward(
    g: Array, x: Array, v: Array, axis: int, reverse: bool, transposed: bool
) -> tuple[Array, Array]:
    (dx,) = jax.vjp(lambda x: _in_plain_floats(x, v, axis, reverse, transposed), x)[1](g)
    return dx, _times_jacobian(x, g, axis=axis, reverse=reverse, transposed=not transposed)


def _in_plain_floats(x: Array, v: Array, axis: int, reverse: bool, transposed: bool) -> Array:
    before = cumulative.products(cumulative.shifted(x, 1, axis, reverse), axis, reverse)
    if not transposed:
        return cumulative.recurrence(x, before * v, axis, reverse)
    factors = cumulative.shifted(x, 0, axis, not reverse)  # the one after each
    return before * cumulative.recurrence(factors, v, axis, not reverse)


def _with_exponents(axis: int, reverse: bool, transposed: bool, x: Array, v: Array) -> Array:
    """The same steps as in plain floats."""

    def compose(f: tuple[Scaled, Scaled], then: tuple[Scaled, Scaled]) -> tuple[Scaled, Scaled]:
        return scaled.multiply(f[0], then[0]), scaled.add(scaled.multiply(f[1], then[0]), then[1])

    def enter(row: tuple[Array, Array, Scaled]) -> tuple[Scaled, Scaled]:
        factor, term = scaled.split(row[0]), scaled.split(row[1])
        return factor, term if transposed else scaled.multiply(row[2], term)

    def leave(so_far: tuple[Scaled, Scaled], row: tuple[Array, Array, Scaled]) -> Array:
        return scaled.value(scaled.multiply(row[2], so_far[1]) if transposed else so_far[1])

    before = _scaled_products(cumulative.shifted(x, 1, axis, reverse), axis, reverse, lambda y: y)
    factors = cumulative.shifted(x, 0, axis, not reverse) if transposed else x
    return cumulative.scan(compose, (factors, v, before), axis, reverse != transposed, enter, leave)


def _scaled_products(x: Array, axis: int, reverse: bool, finish: Callable[[Scaled], Any]) -> Any:
    return cumulative.scan(scaled.multiply, x, axis, reverse, scaled.split, lambda y, _: finish(y))
