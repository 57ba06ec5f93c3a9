"""The incomplete gamma and beta functions: a density times a continued fraction.

XLA's own lose their digits as the parameters grow, and have no derivative for most of them.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

MOST_TERMS = 2**14  # enough for parameters of about 1e8
STIRLING_FROM = 10


class Tails(NamedTuple):
    """The chances below and above a point, and the first one's slope in each parameter."""

    lower: Array
    upper: Array
    slopes: list[Array]


def gamma_tails(a: Array, x: Array, with_slopes: bool = False) -> Tails:
    is_valid = (a >= 0) & (x >= 0) & ~((a == x) & ((a == 0) | jnp.isinf(a)))
    is_inside = (a > 0) & (x > 0) & jnp.isfinite(a) & jnp.isfinite(x)
    is_low = jnp.where(is_inside, x < jnp.maximum(a, 0.5), x < a)
    a, x = jnp.where(is_inside, a, 1), jnp.where(is_inside, x, 1)

    def term(n: Array, a: Array) -> Array:
        """Each fraction is divided through, so that its denominators are 1."""
        high = n / (x - a + (2 * n - 1)) * ((a - n) / (x - a + (2 * n + 1)))
        return jnp.where(is_low, _alternating(n, a) * (x / (a + n)), high)

    first = jnp.where(is_low, a, x - a + 1)
    log_front = _log_density(a, x, jnp.log(x)) - jnp.log(first)
    matters = is_inside & (log_front > 2 * np.log(jnp.finfo(x.dtype).tiny))
    fraction, growth = _continued_fraction(term, [a], matters, with_slopes)
    rates = [
        (jnp.log(x) - lax.digamma(a + 1) + jnp.where(is_low, 0, 1 / first) - each, a, ~is_low)
        for each in growth
    ]
    log_tail = jnp.where(matters, log_front - jnp.log(fraction), -jnp.inf)
    return _tails(log_tail, rates, is_low, is_valid)


def gamma_density(a: Array, x: Array) -> Array:
    is_inside = (a > 0) & (x > 0) & jnp.isfinite(a) & jnp.isfinite(x)
    safe = jnp.where(is_inside, x, 1)
    inside = jnp.exp(_log_density(jnp.where(is_inside, a, 1), safe, jnp.log(safe)) - jnp.log(safe))
    at_an_end = jnp.where(x == 0, _at_zero(a, 1), 0)
    return jnp.where(is_inside, inside, jnp.where((a >= 0) & (x >= 0), at_an_end, jnp.nan))


def beta_tails(a: Array, b: Array, x: Array, with_slopes: bool = False) -> Tails:
    is_valid, is_inside = _beta_domain(a, b, x)
    is_low = jnp.where(is_inside, x < (a + 1) / (a + b + 2), x == 0)
    a, b, x = (jnp.where(is_inside, each, 0.5) for each in (a, b, x))
    near, y = jnp.where(is_low, a, b), jnp.where(is_low, x, 1 - x)

    def term(n: Array, a: Array, b: Array) -> Array:
        near, far, m = jnp.where(is_low, a, b), jnp.where(is_low, b, a), n // 2
        return _alternating(n, near) * (
            jnp.where(n % 2 == 1, near + far + m, far - m) * y / (near + n)
        )

    fraction, growth = _continued_fraction(term, [a, b], is_inside, with_slopes)
    log_tail = _log_beta_density(a, b, x) - jnp.log(near) - jnp.log(fraction)
    shared = lax.digamma(a + b + 1) - 1 / (a + b)
    rates = [
        (log + shared - lax.digamma(own + 1) - each, own, is_far)
        for own, log, is_far, each in zip(
            (a, b), (jnp.log(x), jnp.log1p(-x)), (~is_low, is_low), growth, strict=False
        )
    ]
    return _tails(jnp.where(is_inside, log_tail, -jnp.inf), rates, is_low, is_valid)


def beta_density(a: Array, b: Array, x: Array) -> Array:
    is_valid, is_inside = _beta_domain(a, b, x)
    at_an_end = jnp.where(x == 0, _at_zero(a, b), _at_zero(b, a))
    a, b, x = (jnp.where(is_inside, each, 0.5) for each in (a, b, x))
    inside = jnp.exp(_log_beta_density(a, b, x) - jnp.log(x) - jnp.log1p(-x))
    return jnp.where(is_inside, inside, jnp.where(is_valid, at_an_end, jnp.nan))


def _beta_domain(a: Array, b: Array, x: Array) -> tuple[Array, Array]:
    is_valid = (a > 0) & (b > 0) & jnp.isfinite(a + b) & (x >= 0) & (x <= 1)
    return is_valid, is_valid & (x > 0) & (x < 1)


def _at_zero(a: Array, height: Any) -> Array:
    """Return the limit of `height * x ** (a - 1)`."""
    return jnp.where(a == 1, height, jnp.where((a < 1) & (a > 0), jnp.inf, 0))


def _alternating(n: Array, a: Array) -> Array:
    """The factor that the lower fractions' terms share. The first is -1, however small `a` is."""
    return jnp.where(
        n == 1, -1, jnp.where(n % 2 == 1, -(a + n // 2), n // 2) / (a + jnp.maximum(n - 1, 1))
    )


def _tails(
    log_tail: Array, rates: Sequence[tuple[Array, ...]], is_low: Array, is_valid: Array
) -> Tails:
    """Take the logarithm of the smaller tail, and its slope in each parameter.

    A slope is `rate + 1 / parameter` where the flag is set. The tail may underflow in proportion.
    """
    log_tail = jnp.where(is_valid, jnp.minimum(log_tail, 0), jnp.nan)
    tail, rest = jnp.exp(log_tail), -jnp.expm1(log_tail)
    slopes = [
        tail * jnp.where(tail == 0, 0, rate)
        + jnp.where(has_pole, jnp.exp(log_tail - jnp.log(own)), 0)
        for rate, own, has_pole in rates
    ]
    return Tails(
        jnp.where(is_low, tail, rest),
        jnp.where(is_low, rest, tail),
        [jnp.where(is_low, slope, -slope) for slope in slopes],
    )


def _log_density(a: Array, x: Array, log_x: Array) -> Array:
    """Return `log(x ** a * exp(-x) / gamma(a))`, whose terms nearly cancel for a large `a`."""
    large = jnp.maximum(a, STIRLING_FROM)
    t = (x - large) / large
    deviance = t - jnp.where(t > -0.5, jnp.log1p(jnp.maximum(t, -0.5)), log_x - jnp.log(large))
    series = jnp.array([1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12], a.dtype)
    stirling = jnp.log(large / (2 * np.pi)) / 2 - jnp.polyval(series, (1 / large) ** 2) / large
    plain = a * log_x - x + jnp.log(a) - lax.lgamma(jnp.minimum(a, STIRLING_FROM) + 1)
    return jnp.where(a < STIRLING_FROM, plain, stirling - large * deviance)


def _log_beta_density(a: Array, b: Array, x: Array) -> Array:
    """Return `log(x ** a * (1 - x) ** b / beta(a, b))`."""
    n, log_n = a + b, jnp.log(a + b)
    of_a, of_b, of_n = _log_density(
        jnp.stack([a, b, n]),
        n * jnp.stack([x, 1 - x, 1 + 0 * x]),
        log_n + jnp.stack([jnp.log(x), jnp.log1p(-x), 0 * x]),
    )
    return of_a + of_b - of_n


def _continued_fraction(
    term: Callable[..., Array], parameters: Sequence[Array], matters: Array, with_slopes: bool
) -> tuple[Array, list[Array]]:
    """Return `1 + term(1) / (1 + term(2) / ...)` and its logarithm's slopes, by Lentz's method.

    The slopes have to converge too: for a whole parameter, the fraction itself ends early.
    """
    ones, info = jnp.ones_like(parameters[0]), jnp.finfo(parameters[0].dtype)

    def away_from_zero(x: Array) -> Array:
        return jnp.where(x == 0, info.eps**2, x)

    def ratios(n: Array, c: Array, d: Array, *parameters: Array) -> tuple[Array, Array]:
        t = term(n, *parameters)
        return away_from_zero(1 + t / c), 1 / away_from_zero(1 + t * d)

    def step(state: Any) -> Any:
        n, is_open, fraction, pair, derivatives, before = state
        given, change, moved = (n, *pair, *parameters), 0 * ones, []
        pair = ratios(*given)
        for i, (total, *own) in enumerate(derivatives):
            direction = [ones * (i == j) for j in range(len(parameters))]
            dc, dd = jax.jvp(ratios, given, (0 * n, *own, *direction))[1]
            rate = jnp.where(is_open, dc / pair[0] + dd / pair[1], 0)
            moved.append((total + rate, dc, dd))
            change += abs(rate) / (abs(total) + 1 / (1 + parameters[i]))
        ratio = jnp.where(is_open, pair[0] * pair[1], 1)
        # The odd and the even terms differ in size, so one small step proves nothing.
        has_moved = abs(ratio - 1) + change > 2 * info.eps
        return n + 1, is_open & (has_moved | before), fraction * ratio, pair, moved, has_moved

    zeros = [(0 * ones,) * 3] * (len(parameters) * with_slopes)
    _, is_open, fraction, _, derivatives, _ = lax.while_loop(
        lambda state: state[1].any() & (state[0] < MOST_TERMS),
        step,
        (jnp.ones((), ones.dtype), matters, ones, (ones, 0 * ones), zeros, matters),
    )
    return jnp.where(is_open, jnp.nan, fraction), [total for total, *_ in derivatives]
