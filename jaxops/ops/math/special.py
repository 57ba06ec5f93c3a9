"""The gamma function and its kin, under SciPy's names. Outside its domain, each gives NaN."""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.checks import Requirement
from jaxops.core.decorator import op
from jaxops.core.types import ArrayLike, Shape
from jaxops.ops.common.bounds import each_is
from jaxops.ops.common.fast_path import with_fast_path
from jaxops.ops.common.floats import real_float, real_floats
from jaxops.ops.common.overflow import is_normal, times, times_ratio
from jaxops.ops.math import incomplete

TERMS = 12  # of the zeta series, before the rest is taken as an integral
BERNOULLI = 1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6


@op(family="math", upcast=True, nd4j="lgamma", tensorflow="Lgamma")
def gammaln(x: ArrayLike) -> Array:
    """Return the logarithm of the magnitude of the gamma function.

    Args:
        x: An array of any shape.

    Returns:
        Floats in the shape of `x`, which are `inf` at 0 and at the negative integers.

    Gradient:
        `g * digamma(x)`.

    Raises:
        TypeError: If `x` is complex.

    Examples:
        >>> jo.gammaln([0, 5]).round(3)
        Array([  inf, 3.178...], dtype=float32)
    """
    x = real_float("x", x)
    return jnp.where((x == 1) | (x == 2), 0, lax.lgamma(x))


@gammaln.backward
def _gammaln_backward(g: Array, x: Array) -> Array:
    return g * digamma(x)


@op(family="math", upcast=True, nd4j="digamma", tensorflow="Digamma")
def digamma(x: ArrayLike) -> Array:
    """Return the derivative of `gammaln`.

    Args:
        x: An array of any shape.

    Returns:
        Floats in the shape of `x`, which are `-inf` at 0 and NaN at the negative integers.

    Gradient:
        `g * polygamma(1, x)`.

    Raises:
        TypeError: If `x` is complex.

    Examples:
        >>> jo.digamma([0, 1]).round(3)
        Array([  -inf, -0.577...], dtype=float32)
    """
    x = real_float("x", x)
    # Near 0, a step of the recurrence keeps the digits that XLA's reflection would lose.
    is_small = abs(x) < 0.5
    return lax.digamma(jnp.where(is_small, x + 1, x)) - jnp.where(is_small, 1 / x, 0)


@digamma.backward
def _digamma_backward(g: Array, x: Array) -> Array:
    return g * zeta(2, x)


@op(family="math", differentiable="x", upcast=True, nd4j="polygamma", tensorflow="Polygamma")
def polygamma(n: ArrayLike, x: ArrayLike) -> Array:
    """Return the `n`-th derivative of `digamma`.

    Args:
        n: Whole numbers from 0, which broadcast with `x`.
        x: An array of any shape.

    Returns:
        Floats of the broadcast shape, which are NaN outside the function's domain.

    Gradient:
        `x` gets `g * polygamma(n + 1, x)`. `n` has none.

    Raises:
        ValueError: If the shapes do not broadcast, or `n` is negative or fractional. Under `jit`, a
            bad traced value makes a float result NaN instead.
        TypeError: If an array is complex.

    Examples:
        >>> jo.polygamma(1, [1, -20.5]).round(3)
        Array([1.645..., 9.822...], dtype=float32)
    """
    n, x = _alike(n=n, x=x)
    s = jnp.maximum(n, 1) + 1
    log_factorial, series = gammaln(s), zeta(s, x)
    size = jnp.exp(log_factorial) * series
    # For a high order, the factorial overflows or the series underflows before their product does.
    is_far = (x > 0) & (x < jnp.inf) & ~(is_normal(series) & is_normal(size))

    def in_units_of_x() -> Array:
        q = jnp.where(is_far, x, 1)
        log_size = log_factorial - s * jnp.log(q) + jnp.log(_series(s, q, q)[0])
        return jnp.where(is_far, jnp.exp(log_size), size)

    found = with_fast_path(x, lambda: ~is_far.any(), lambda: size, in_units_of_x)
    return jnp.where(n == 0, digamma(x), jnp.where(n % 2 == 1, found, -found))


@polygamma.backward
def _polygamma_backward(g: Array, n: Array, x: Array) -> Array:
    return g * polygamma(n + 1, x)


@polygamma.requires
def _order_is_a_count(n: Array) -> Requirement:
    return each_is("n", n, lambda n: (n >= 0) & (n == n.round()), "a whole number from 0")


@polygamma.examples
def _first_order(shape: Shape, dtype: np.dtype[Any]) -> tuple[np.ndarray, np.ndarray]:
    return np.ones(shape, dtype), np.full(shape, 2, dtype)


@op(family="math", upcast=True, nd4j="zeta", tensorflow="Zeta")
def zeta(s: ArrayLike, q: ArrayLike) -> Array:
    """Return Hurwitz's zeta function, the sum of `(q + k) ** -s` over all `k` from 0.

    Args:
        s: The exponents, which are at least 1.
        q: The offsets, which broadcast with `s`. They may be negative where `s` is whole.

    Returns:
        Floats of the broadcast shape, which are NaN outside the function's domain.

    Gradient:
        Both arrays have one. Where `q` is negative, that of `s` is NaN.

    Raises:
        ValueError: If the shapes do not broadcast.
        TypeError: If an array is complex.

    Examples:
        >>> jo.zeta(2, [1, 0]).round(3)
        Array([1.645...,   inf], dtype=float32)
    """
    s, q = _alike(s=s, q=q)

    def reflected() -> Array:
        """The terms below 0 are those of two other series, with their signs changed."""
        is_negative = q < 0
        past, short = jnp.where(is_negative, q - jnp.floor(q), q), jnp.ceil(q) - q
        above, near, far = _from_zero(s[None], jnp.stack([past, short, 1 - q]))
        below = jnp.where(s % 2 == 0, near - far, jnp.where(s % 2 == 1, far - near, jnp.nan))
        return above + jnp.where(is_negative, below, 0)

    return with_fast_path(q, (q >= 0).all, lambda: _from_zero(s, q), reflected)


@zeta.backward
def _zeta_backward(g: Array, s: Array, q: Array) -> tuple[Array, Array]:
    s, q = _alike(s=s, q=q)
    return g * _series(s, q, 1)[1], times(g, jnp.where(s < 1, jnp.nan, -s), zeta(s + 1, q))


def _from_zero(s: Array, q: Array) -> Array:
    """XLA's function is right for a `q` above 0. Far below, it sums too few terms."""
    s, q = jnp.broadcast_arrays(s, q)
    return jnp.where((s >= 1) & ((q == 0) | (q == jnp.inf)), 1 / abs(q), lax.zeta(s, q))


def _series(s: Array, q: Array, unit: Any) -> tuple[Array, Array]:
    """Return the sum and its slope in `s`, times `unit ** s`, by Euler and Maclaurin's formula."""
    bases = q + jnp.expand_dims(jnp.arange(TERMS, dtype=q.dtype), range(1, q.ndim + 1))
    terms = (bases / unit) ** -s
    end = q + TERMS
    rest, slope = 1 / (s - 1) + 0.5 / end, -1 / (s - 1) ** 2
    rising, harmonic = s / end / end, 1 / s
    for j, number in enumerate(BERNOULLI, 1):
        term = number / math.factorial(2 * j) * rising
        rest, slope = rest + term, slope + term * harmonic
        rising *= (s + (2 * j - 1)) / end * ((s + 2 * j) / end)
        harmonic += 1 / (s + (2 * j - 1)) + 1 / (s + 2 * j)
    size = jnp.where(s < 1, jnp.nan, unit * (end / unit) ** (1 - s))
    rest, slope = (jnp.where(size == 0, 0, size * y) for y in (rest, slope - jnp.log(end) * rest))
    return terms.sum(0) + rest, slope - jnp.where(terms == 0, 0, terms * jnp.log(bases)).sum(0)


@op(family="math", upcast=True, nd4j="igamma", tensorflow="Igamma")
def gammainc(a: ArrayLike, x: ArrayLike) -> Array:
    """Return the regularised lower incomplete gamma function, which is the gamma CDF.

    Args:
        a: The positive shape parameters.
        x: Numbers from 0, which broadcast with `a`.

    Returns:
        Floats of the broadcast shape, which are NaN outside the function's domain.

    Gradient:
        Both arrays have one.

    Raises:
        ValueError: If the shapes do not broadcast.
        TypeError: If an array is complex.

    Examples:
        >>> jo.gammainc(2, [1, 40]).round(3)
        Array([0.264..., 1.   ...], dtype=float32)
    """
    return incomplete.gamma_tails(*_alike(a=a, x=x)).lower


@gammainc.backward
def _gammainc_backward(g: Array, a: Array, x: Array) -> tuple[Array, Array]:
    a, x = _alike(a=a, x=x)
    return g * incomplete.gamma_tails(a, x, True).slopes[0], g * incomplete.gamma_density(a, x)


@op(family="math", upcast=True, nd4j="igammac", tensorflow="Igammac")
def gammaincc(a: ArrayLike, x: ArrayLike) -> Array:
    """Return `1 - gammainc(a, x)`, accurately for a large `x`.

    Args:
        a: The positive shape parameters.
        x: Numbers from 0, which broadcast with `a`.

    Returns:
        Floats of the broadcast shape, which are NaN outside the function's domain.

    Gradient:
        Both arrays have one.

    Raises:
        ValueError: If the shapes do not broadcast.
        TypeError: If an array is complex.

    Examples:
        >>> f"{jo.gammaincc(2, 40):.3e}"
        '1.742e-16'
    """
    return incomplete.gamma_tails(*_alike(a=a, x=x)).upper


@gammaincc.backward
def _gammaincc_backward(g: Array, a: Array, x: Array) -> tuple[Array, Array]:
    return _gammainc_backward(-g, a, x)


@op(family="math", upcast=True, nd4j="betainc", tensorflow="Betainc")
def betainc(a: ArrayLike, b: ArrayLike, x: ArrayLike) -> Array:
    """Return the regularised incomplete beta function, which is the beta CDF.

    Args:
        a: The first shape parameters, which are positive.
        b: The second, likewise.
        x: Numbers from 0 to 1. All three arrays broadcast.

    Returns:
        Floats of the broadcast shape, which are NaN outside the function's domain.

    Gradient:
        All three arrays have one.

    Raises:
        ValueError: If the shapes do not broadcast.
        TypeError: If an array is complex.

    Examples:
        >>> jo.betainc(2, 2, [0, 0.5, 1]).round(3)
        Array([0. , 0.5, 1. ], dtype=float32)
    """
    return incomplete.beta_tails(*_alike(a=a, b=b, x=x)).lower


@betainc.backward
def _betainc_backward(g: Array, a: Array, b: Array, x: Array) -> tuple[Array, ...]:
    a, b, x = _alike(a=a, b=b, x=x)
    slopes = *incomplete.beta_tails(a, b, x, True).slopes, incomplete.beta_density(a, b, x)
    return tuple(g * slope for slope in slopes)


@betainc.examples
def _in_the_middle(shape: Shape, dtype: np.dtype[Any]) -> list[np.ndarray]:
    return [np.full(shape, value, dtype) for value in (2, 3, 0.5)]


@op(family="math", upcast=True, linear="x")
def xlogy(x: ArrayLike, y: ArrayLike) -> Array:
    """Return `x * log(y)`, which is 0 where `x` is 0.

    Args:
        x: An array of any shape.
        y: An array that broadcasts with `x`.

    Returns:
        Floats of the broadcast shape, which are NaN outside the function's domain.

    Gradient:
        `x` gets `g * log(y)`. `y` gets `g * x / y`, or 0 where `x` is 0.

    Raises:
        ValueError: If the shapes do not broadcast.
        TypeError: If an array is complex.

    Examples:
        >>> jo.xlogy([0, 2], [0, 1])
        Array([0., 0.], dtype=float32)
    """
    x, y = _alike(x=x, y=y)
    return jnp.where((x == 0) & (y == y), 0, x * jnp.log(y))


@xlogy.backward
def _xlogy_backward(g: Array, x: Array, y: Array) -> tuple[Array, Array]:
    x, y = _alike(x=x, y=y)
    return g * jnp.log(y), times_ratio(g, x, jnp.where((x == 0) & (y == 0), 1, y))


def _alike(**arrays: Any) -> list[Any]:
    return [*jnp.broadcast_arrays(*real_floats(**arrays))]
