"""The lengths of vectors whose powers, or whose lengths themselves, may be out of range."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxops.ops.common import extremes
from jaxops.ops.common.fast_path import with_fast_path
from jaxops.ops.common.overflow import quotient, times_ratio
from jaxops.ops.common.scaled import ordinary_size


class Length(NamedTuple):
    """`multiple * unit`. The unit is a constant, and 1 unless a power is out of range."""

    multiple: Array
    unit: Array

    @property
    def value(self) -> Array:
        return self.multiple * self.unit

    def direction(self, x: Array) -> Array:
        """Divide `x` by its length. Zeros stay zeros."""
        return self.divided(x)

    def along(self, x: Array, g: Array, axes: tuple[int, ...]) -> Array:
        """Sum `g` times the direction of `x`. XLA would first write that out."""
        return with_fast_path(
            x,
            (self.unit == 1).all,
            lambda: (g * x).sum(axes, keepdims=True) * self._inverse,
            lambda: (g * self.direction(x)).sum(axes, keepdims=True),
        )

    def divided(self, g: Array, factor: Any = 1) -> Array:
        """Return `g * factor` over the length, or `g * factor` if that is 0."""
        return times_ratio(g, factor, self.unit, self._inverse)

    @property
    def _inverse(self) -> Array:
        return 1 / jnp.where(self.multiple == 0, 1, self.multiple)


def length(x: Array, axes: tuple[int, ...], order: float = 2) -> Length:
    """Return the norm of a finite `order` other than 0, and keep the axes."""

    def total(x: Array) -> Array:
        if order == 2 and not jnp.iscomplexobj(x):
            return (x * x).sum(axes, keepdims=True)
        return (abs(x) ** order).sum(axes, keepdims=True)

    def root(total: Array) -> Array:
        is_zero = (total == 0) & (order > 0)
        safe = jnp.where(is_zero, 1, total)
        return jnp.where(is_zero, 0, jnp.sqrt(safe) if order == 2 else safe ** (1 / order))

    def in_units() -> Length:
        extreme, initial = (jnp.max, 0) if order > 0 else (jnp.min, extremes.highest(plain.dtype))
        unit = ordinary_size(extreme(abs(x), axes, keepdims=True, initial=initial))
        return Length(root(total(quotient(x, unit))), unit)

    plain = total(x)
    is_sound = (plain > math.sqrt(jnp.finfo(x.dtype).tiny)) & jnp.isfinite(plain)
    return with_fast_path(
        x, is_sound.all, lambda: Length(root(plain), jnp.ones_like(plain)), in_units
    )


def length_of_all(arrays: Sequence[Array]) -> Length:
    """Return the length of all the arrays' elements together."""
    parts = [length(x, tuple(range(x.ndim))) for x in arrays]
    multiples, units = (jnp.stack([y.reshape(()) for y in ys]) for ys in zip(*parts, strict=True))
    unit = ordinary_size(jnp.where(multiples == 0, 0, units).max())
    shares = multiples * quotient(
        jnp.where((multiples == 0) | jnp.isinf(multiples), unit, units), unit
    )
    return Length(length(shares, (0,)).value[0], unit)
