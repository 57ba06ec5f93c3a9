"""Running products and their Jacobian, in plain floats where those cannot leave their range."""

import jax
import jax.numpy as jnp
from jax import Array

from jaxops.core.op import op
from jaxops.ops.kernels import products, running, scaled
from jaxops.ops.kernels.platforms import with_shortcut
from jaxops.ops.kernels.scaled import Scaled


def values(x: Array, axis: int, reverse: bool) -> Array:
    def plain() -> Array:
        return running.products(x, axis, reverse)

    def with_exponents() -> Array:
        return scaled.value(running.scan(scaled.multiply, scaled.split(x), axis, reverse))

    if not jnp.issubdtype(x.dtype, jnp.inexact):
        return plain()
    return with_shortcut(x, lambda: _is_moderate(x, axis), plain, with_exponents)


def gradient(x: Array, g: Array, axis: int, reverse: bool) -> Array:
    return _times_jacobian(x, g, axis=axis, reverse=reverse, transposed=True)


@op
def _times_jacobian(x: Array, v: Array, *, axis: int, reverse: bool, transposed: bool) -> Array:
    """An op, since the exponents depend on `v`, which hides from JAX that this is linear in it."""

    def compose(f: tuple[Scaled, Scaled], then: tuple[Scaled, Scaled]) -> tuple[Scaled, Scaled]:
        return scaled.multiply(f[0], then[0]), scaled.add(scaled.multiply(f[1], then[0]), then[1])

    def recurrence(a: Array, b: Scaled, reverse: bool) -> Scaled:
        return running.scan(compose, (scaled.split(a), b), axis, reverse)[1]

    def with_exponents() -> Array:
        before = products.earlier(x, axis, reverse)
        if not transposed:
            return scaled.value(recurrence(x, scaled.multiply(before, scaled.split(v)), reverse))
        later = recurrence(running.shifted(x, 0, axis, not reverse), scaled.split(v), not reverse)
        return scaled.value(scaled.multiply(before, later))

    return with_shortcut(
        x,
        lambda: _is_moderate(x, axis) & _is_moderate(v, ()),
        lambda: _in_plain_floats(x, v, axis, reverse, transposed),
        with_exponents,
    )


@_times_jacobian.backward
def _times_jacobian_backward(
    g: Array, x: Array, v: Array, axis: int, reverse: bool, transposed: bool
) -> tuple[Array, Array]:
    (dx,) = jax.vjp(lambda x: _in_plain_floats(x, v, axis, reverse, transposed), x)[1](g)
    return dx, _times_jacobian(x, g, axis=axis, reverse=reverse, transposed=not transposed)


def _in_plain_floats(x: Array, v: Array, axis: int, reverse: bool, transposed: bool) -> Array:
    before = running.products(running.shifted(x, 1, axis, reverse), axis, reverse)
    if not transposed:
        return running.recurrence(x, before * v, axis, reverse)
    factors = running.shifted(x, 0, axis, not reverse)  # the one after each
    return before * running.recurrence(factors, v, axis, not reverse)


def _is_moderate(x: Array, axes: int | tuple[()]) -> Array:
    """Say whether every product along `axes` keeps to half of the range."""
    return scaled.span(x, axes) < -jnp.finfo(x.dtype).minexp / 2
