"""Means and variances that keep their digits far from zero, and their range at any size."""

import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxops.core.dispatcher import dispatched
from jaxops.core.precision import upcast
from jaxops.ops.common import scaled
from jaxops.ops.common.fast_path import with_fast_path
from jaxops.ops.common.masks import number_shown, only
from jaxops.ops.common.sums import sums, weighted_sum

QUICK_UP_TO = 2.0**40  # a variance, or its reciprocal; a rule multiplies by that


class Moments(NamedTuple):
    """Those of `x * unit`, with the axes of `x`. The mean is `pivot + rest`, which has more digits.

    The unit is a power of two, and 1 unless the squares of `x` are out of range.
    """

    unit: Array
    pivot: Array
    rest: Array
    variance: Array

    @property
    def mean_of_x(self) -> Array:
        return (self.pivot + self.rest) / self.unit

    @property
    def variance_of_x(self) -> Array:
        return _at_least_zero(self.variance / self.unit) / self.unit

    def gain(self, epsilon: float) -> Array:
        floor = _at_least_zero(math.sqrt(epsilon) * self.unit)
        return lax.rsqrt(self.variance + floor * floor)

    def offsets(self, x: Array) -> Array:
        return x * self.unit - self.pivot

    def offsets_again(self, x: Array) -> Array:
        """The same, spelt so that XLA does not store the forward pass's for a rule."""
        return -(self.pivot - x * self.unit)


def _at_least_zero(x: Array) -> Array:
    """This also keeps XLA from squaring a unit, as a barrier would, but within one kernel."""
    return jnp.where(x < 0, 0, x)


# A model asks for the same shapes many times, and `jit` traces each only once.
@functools.partial(jax.jit, static_argnames=("axes", "epsilon", "centre"))
def moments(
    x: Array, axes: tuple[int, ...], epsilon: float, centre: bool = True, where: Array | None = None
) -> Moments:
    """Measure `x` along `axes`. Without `centre`, the mean is taken to be 0."""
    return measured(x, axes, epsilon, centre, where)


@dispatched("batch_norm group_norm layer_norm rms_norm std var")
def measured(
    x: Array, axes: tuple[int, ...], epsilon: float, centre: bool, where: Array | None
) -> Moments:
    constant = lax.stop_gradient(x := only(where, upcast(x)))
    ones = jnp.ones_like(x, shape=[1 if a in axes else n for a, n in enumerate(x.shape)])

    def about(unit: Array, pivot: Any) -> Moments:
        if not centre:
            return Moments(unit, 0 * ones, 0 * ones, *means([jnp.square(x * unit)], axes, where))
        offsets = only(where, x * unit - pivot)
        rest, square = means([offsets, offsets * offsets], axes, where)
        return Moments(unit, pivot, rest, square - rest * rest)

    def carefully() -> Moments:
        low = constant.min(axes, keepdims=True, initial=jnp.inf, where=where)
        high = constant.max(axes, keepdims=True, initial=-jnp.inf, where=where)
        size = jnp.maximum(jnp.maximum(-low, high), math.sqrt(epsilon))
        unit = scaled.power_of_two(-scaled.split(size).exponent, x.dtype)
        if centre:  # equal values leave epsilon alone under the root, where it must not underflow
            unit = jnp.where(low == high, 1, unit)
        return about(unit, jnp.where(low == high, low, *means([constant * unit], axes, where)))

    quick = about(ones, *means([constant], axes, where))
    square = quick.variance + epsilon
    is_sound = (square > 1 / QUICK_UP_TO) & (square < QUICK_UP_TO) & (quick.rest**2 <= square)
    return with_fast_path(x, is_sound.all, lambda: quick, carefully)


def means(terms: list[Array], axes: tuple[int, ...], where: Array | None = None) -> list[Array]:
    """The terms that `where` leaves out are zeros already."""
    count = number_shown(terms[0], axes, where)
    count = count if where is None else jnp.maximum(count, 1)
    return [total / count for total in sums(terms, axes)]


def weighted_mean(x: Array, weights: Array | None, axes: tuple[int, ...]) -> Array:
    """`weights` has the shape of the axes."""
    if weights is None or not weights.ndim:
        return x.mean(axes, keepdims=True) * (1 if weights is None else weights)
    return jnp.expand_dims(weighted_sum(x, weights, axes), axes) / weights.size


@dispatched("rms_norm")
def mean_product(
    x: Array,
    g: Array,
    weights: Array | None,
    found: Moments,
    gain: Array,
    axes: tuple[int, ...],
    epsilon: float,
) -> Array:
    """Return the weighted mean of `g` times the normalised `x`, which was not centred."""
    return weighted_mean(g * ((found.offsets_again(x) - found.rest) * gain), weights, axes)
