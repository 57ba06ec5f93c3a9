"""Draws of floats, each a function of its parameters and of noise, and so with a gradient.

The noise has `dtype`, and the result is promoted with the parameters. With no `shape`, there is one
draw for each of the broadcast parameters.
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import DTypeLike

from jaxops.core.decorator import op
from jaxops.core.precision import upcast
from jaxops.core.sharding import call_sharded
from jaxops.core.types import Arguments, ArrayLike, Ints, Spec
from jaxops.ops.common.bounds import below, each_is, not_negative, positive
from jaxops.ops.common.fast_path import with_fast_path
from jaxops.ops.common.floats import between
from jaxops.ops.common.overflow import quotient, times
from jaxops.ops.math.incomplete import gamma_density, gamma_tails
from jaxops.ops.random import tails
from jaxops.ops.random.arguments import apart, examples, of_floats, waiting_times, working
from jaxops.ops.random.threefry import draw

_random: Any = dict(family="random", namespace="random")
TINY_SHAPE = 2**-10  # of a gamma distribution


@op(
    **_random,
    arrays=("minval", "maxval", "key"),
    differentiable=("minval", "maxval"),
    nd4j=("distribution_uniform", "randomuniform"),
)
def uniform(
    key: ArrayLike,
    shape: Ints | None = None,
    dtype: DTypeLike = float,
    minval: ArrayLike = 0.0,
    maxval: ArrayLike = 1.0,
) -> Array:
    """Draw evenly from `minval` up to `maxval`, which is never reached unless they are equal.

    Args:
        key: A JAX random key.
        shape: The shape of the result; by default, that of the parameters.
        dtype: The float dtype of the noise, which is then promoted with the parameters.
        minval: The lower bound, which broadcasts to `shape`.
        maxval: The upper bound, likewise.

    Returns:
        Floats of that shape.

    Gradient:
        Both bounds have one, with the noise held fixed.

    Raises:
        ValueError: If `minval` is above `maxval`, or they do not broadcast to `shape`. Under `jit`,
            a bad traced value makes a float result NaN instead.
        TypeError: If an array is complex, or `key` is not a random key or `dtype` is not a float
            type.

    Examples:
        >>> jo.random.uniform(jax.random.key(0), 2, maxval=10)
        Array([9.47..., 9.78...], dtype=float32)
    """
    return _spread(key, shape, dtype, minval, maxval)[0]


@uniform.forward_pass
def _spread(
    key: Array, shape: Any, dtype: Any, minval: Array, maxval: Array
) -> tuple[Array, Array]:
    share = draw(jax.random.uniform, key, shape, working(dtype))
    low, high = upcast(minval), upcast(maxval)
    y = _rounded(jnp.maximum(between(low, high, 1 - share, share), low), dtype, minval, maxval)
    return jnp.where(upcast(y) >= high, _instead_of(high, low, y.dtype), y), share


def _instead_of(high: Array, low: Array, dtype: Any) -> Array:
    """Return the value for the draws that round to the upper end, as many do in a half type.

    The lower end lacks as many if the floats are evenly spaced. Otherwise they would swamp it.
    """
    top, bottom = (lax.stop_gradient(end).astype(dtype) for end in (high, low))
    last, second = jnp.nextafter(top, bottom), jnp.nextafter(bottom, top)
    is_even = upcast(second) - upcast(bottom) >= upcast(top) - upcast(last)
    return jnp.where(is_even, low.astype(dtype), last)


@uniform.backward
def _uniform_backward(g: Array, residuals: Array) -> tuple[Array, Array]:
    return upcast(g) * (1 - residuals), upcast(g) * residuals


@op(
    **_random,
    arrays=("mean", "stddev", "key"),
    differentiable=("mean", "stddev"),
    nd4j=("distribution_gaussian", "random_normal"),
)
def normal(
    key: ArrayLike,
    shape: Ints | None = None,
    dtype: DTypeLike = float,
    *,
    mean: ArrayLike = 0.0,
    stddev: ArrayLike = 1.0,
) -> Array:
    """Draw from a normal distribution.

    Args:
        key: A JAX random key.
        shape: The shape of the result; by default, that of the parameters.
        dtype: The float dtype of the noise, which is then promoted with the parameters.
        mean: The mean, which broadcasts to `shape`.
        stddev: The standard deviation, likewise.

    Returns:
        Floats of that shape.

    Gradient:
        `mean` gets the cotangent, and `stddev` gets it times the noise.

    Raises:
        ValueError: If `stddev` is negative, or a parameter does not broadcast to `shape`. Under
            `jit`, a bad traced value makes a float result NaN instead.
        TypeError: If an array is complex, or `key` is not a random key or `dtype` is not a float
            type.

    Examples:
        >>> jo.random.normal(jax.random.key(0), mean=jnp.array([0.0, 100.0]))
        Array([  1.62..., 102.02...], dtype=float32)
    """
    return _shifted(key, shape, dtype, mean, stddev)[0]


@normal.forward_pass
def _shifted(key: Array, shape: Any, dtype: Any, mean: Array, stddev: Array) -> tuple[Array, Array]:
    noise = draw(jax.random.normal, key, shape, working(dtype))
    return _rounded(upcast(mean) + upcast(stddev) * noise, dtype, mean, stddev), noise


@normal.backward
def _normal_backward(g: Array, residuals: Array) -> tuple[Array, Array]:
    return g, upcast(g) * residuals


@op(
    **_random,
    arrays=("lower", "upper", "key"),
    differentiable=("lower", "upper"),
    nd4j="distribution_truncated",
)
def truncated_normal(
    key: ArrayLike,
    lower: ArrayLike,
    upper: ArrayLike,
    shape: Ints | None = None,
    dtype: DTypeLike = float,
) -> Array:
    """Draw from a standard normal distribution, between `lower` and `upper`.

    An interval keeps its spread even if it is very narrow, or lies far out in a tail.

    Args:
        key: A JAX random key.
        lower: The lower bound, which broadcasts to `shape`. It may be `-inf`.
        upper: The upper bound, likewise. It may be `inf`.
        shape: The shape of the result; by default, that of the parameters.
        dtype: The float dtype of the noise, which is then promoted with the parameters.

    Returns:
        Floats of that shape.

    Gradient:
        Both bounds have one, with the noise held fixed.

    Raises:
        ValueError: If `lower` is not below `upper`, or they do not broadcast to `shape`. Under
            `jit`, a bad traced value makes a float result NaN instead.
        TypeError: If an array is complex, or `key` is not a random key or `dtype` is not a float
            type.

    Examples:
        >>> jo.random.truncated_normal(jax.random.key(0), 8, np.inf, 2)
        Array([8.35..., 8.46...], dtype=float32)
    """
    return _truncated(key, lower, upper, shape, dtype)[0]


@truncated_normal.forward_pass
def _truncated(key: Array, lower: Array, upper: Array, shape: Any, dtype: Any) -> tuple[Array, Any]:
    """Return also each draw's distances from the two bounds, which have more digits than it has."""
    share = draw(jax.random.uniform, key, shape, working(dtype))
    share += jnp.finfo(share.dtype).eps / 2  # neither 0 nor 1
    low, high = (
        x.astype(jnp.result_type(share, upcast(lower), upcast(upper))) for x in (lower, upper)
    )
    # Seen from the bound that is nearer to 0, an interval below 0 is the mirror of one above.
    is_mirrored, width = high < 0, high - low
    start, part = jnp.where(is_mirrored, -high, low), jnp.where(is_mirrored, 1 - share, share)
    is_far = start > tails.far_from(start.dtype)
    is_hard = is_far | (width < tails.narrow_below(start.dtype))

    def usually() -> tuple[Array, ...]:
        y = _quantile(jnp.where(is_hard, 0, low), jnp.where(is_hard, 1, high), share)
        return y, y - low, y - high

    def always() -> tuple[Array, ...]:
        is_narrow = is_hard & ~is_far
        far = tails.in_a_far_tail(jnp.where(is_far, start, 1), jnp.where(is_far, width, 1), part)
        narrow = tails.in_a_narrow_interval(
            jnp.where(is_narrow, start, 0), jnp.where(is_narrow, width, 0), part
        )
        t = jnp.where(is_far, far, narrow).clip(0, width)
        ways = zip((high - t, width - t, -t), (low + t, t, t - width), usually(), strict=True)
        return tuple(jnp.where(is_hard, jnp.where(is_mirrored, a, b), c) for a, b, c in ways)

    y, *distances = with_fast_path(share, lambda: ~is_hard.any(), usually, always)
    y = jnp.clip(y, low, high)
    # An infinite bound has no density, and neither has one this far off.
    return _rounded(y, dtype, lower, upper), (y, share, [d.clip(-1e3, 1e3) for d in distances])


def _quantile(low: Array, high: Array, share: Array) -> Array:
    from jax.scipy.special import ndtri  # slow to import

    left, right = (
        a * (1 - share) + b * share for a, b in zip(_tails(low), _tails(high), strict=True)
    )
    return jnp.clip(jnp.where(left < right, 1, -1) * ndtri(jnp.minimum(left, right)), low, high)


def _tails(x: Array) -> tuple[Array, Array]:
    """Return the chances that a standard normal variable is below `x`, and above it."""
    small = lax.erfc(jnp.where(x < 0, -x, x) * 0.5**0.5) / 2
    return jnp.where(x < 0, small, 1 - small), jnp.where(x < 0, 1 - small, small)


@truncated_normal.backward
def _truncated_normal_backward(g: Array, residuals: Any) -> tuple[Array, Array]:
    """Each bound moves a draw by the ratio of their densities."""
    y, share, distances = residuals
    to_low, to_high = (jnp.exp(d * (y - d / 2)) for d in distances)
    return upcast(g) * ((1 - share) * to_low), upcast(g) * (share * to_high)


@op(**_random, arrays=("rate", "key"), differentiable="rate", nd4j="random_exponential")
def exponential(
    key: ArrayLike, shape: Ints | None = None, dtype: DTypeLike = float, *, rate: ArrayLike = 1.0
) -> Array:
    """Draw from an exponential distribution, whose mean is `1 / rate`.

    Args:
        key: A JAX random key.
        shape: The shape of the result; by default, that of the parameters.
        dtype: The float dtype of the noise, which is then promoted with the parameters.
        rate: The rate, which broadcasts to `shape`.

    Returns:
        Floats of that shape.

    Gradient:
        `rate` has one, with the noise held fixed.

    Raises:
        ValueError: If `rate` is not positive, or does not broadcast to `shape`. Under `jit`, a bad
            traced value makes a float result NaN instead.
        TypeError: If an array is complex, or `key` is not a random key or `dtype` is not a float
            type.

    Examples:
        >>> jo.random.exponential(jax.random.key(0), 2)
        Array([2.95..., 3.84...], dtype=float32)
    """
    return _waited(key, shape, dtype, rate)[0]


@exponential.forward_pass
def _waited(key: Array, shape: Any, dtype: Any, rate: Array) -> tuple[Array, Array]:
    noise = draw(jax.random.exponential, key, shape, working(dtype))
    y = quotient(noise, rate.astype(jnp.result_type(noise, upcast(rate))))
    return _rounded(y, dtype, rate), noise


@exponential.backward
def _exponential_backward(g: Array, rate: Array, residuals: Array) -> Array:
    mean = 1 / upcast(rate)
    return times(upcast(g), -residuals, mean, mean)


@op(**_random, arrays=("a", "key"), differentiable="a", nd4j="random_gamma")
def gamma(
    key: ArrayLike, a: ArrayLike, shape: Ints | None = None, dtype: DTypeLike = float
) -> Array:
    """Draw from a gamma distribution of shape `a` and rate 1.

    Args:
        key: A JAX random key.
        a: The shape parameter, which broadcasts to `shape`.
        shape: The shape of the result; by default, that of the parameters.
        dtype: The float dtype of the noise, which is then promoted with the parameters.

    Returns:
        Floats of that shape.

    Gradient:
        `a` gets that of the quantile that was drawn, which is right on average.

    Raises:
        ValueError: If `a` is not positive and finite, or does not broadcast to `shape`. Under
            `jit`, a bad traced value makes a float result NaN instead.
        TypeError: If an array is complex, or `key` is not a random key or `dtype` is not a float
            type.

    Examples:
        >>> (jo.random.gamma(jax.random.key(0), 1e6) / 1e6).round(1)
        Array(1., dtype=float32)
    """
    return _accepted(key, a, shape, dtype)[0]


@gamma.forward_pass
def _accepted(key: Array, a: Array, shape: Any, dtype: Any) -> tuple[Array, Array]:
    safe = jnp.where((a > 0) & jnp.isfinite(a), a, 1)  # or the sampler would never accept
    safe = safe.astype(precise := working(dtype))
    is_tiny, is_huge = safe < TINY_SHAPE, safe * jnp.finfo(precise).eps > 2**-9
    raised = jnp.broadcast_to(jnp.where(is_tiny, safe + 1, safe), shape)
    # Under explicit sharding, JAX's sampler would trace and then fail to compile.
    y = call_sharded(partial(jax.random.gamma, dtype=precise), key, raised, like=jax.typeof(raised))
    # JAX takes this step too, but with noise too coarse for so rare an event as a draw above 0.
    y = jnp.where(is_tiny, y * jnp.exp(-waiting_times(apart(key), shape, precise) / safe), y)
    # Marsaglia and Tsang's proposal is then all but exact, and their test of it all rounding.
    centre = jnp.maximum(safe, 1) - 1 / 3
    t = draw(jax.random.normal, apart(key), shape, precise) * lax.rsqrt(centre) / 3
    y = jnp.where(is_huge, centre + centre * (t * (3 + t * (3 + t))), y)
    return _rounded(y, dtype, a), y


@gamma.backward
def _gamma_backward(g: Array, a: Array, residuals: Array) -> Array:
    a, is_zero = jnp.broadcast_to(a, g.shape).astype(residuals.dtype), residuals == 0
    y = jnp.where(is_zero, 1, residuals)
    slope = -gamma_tails(a, y, True).slopes[0] / gamma_density(a, y)
    return upcast(g) * jnp.where(is_zero, 0, slope)


def _rounded(y: Array, dtype: Any, *parameters: Array) -> Array:
    return y.astype(
        jnp.result_type(dtype, *(x if x.dtype == dtype else upcast(x) for x in parameters))
    )


@uniform.prepare
def _shape_of_uniform(key: Spec, shape: Any, dtype: Any, minval: Spec, maxval: Spec) -> Arguments:
    return of_floats(key, shape, dtype, minval=minval, maxval=maxval)


@normal.prepare
def _shape_of_normal(key: Spec, shape: Any, dtype: Any, mean: Spec, stddev: Spec) -> Arguments:
    return of_floats(key, shape, dtype, mean=mean, stddev=stddev)


@truncated_normal.prepare
def _shape_of_truncated(key: Spec, shape: Any, dtype: Any, lower: Spec, upper: Spec) -> Arguments:
    return of_floats(key, shape, dtype, lower=lower, upper=upper)


exponential.prepare(lambda key, shape, dtype, rate: of_floats(key, shape, dtype, rate=rate))
gamma.prepare(lambda key, shape, dtype, a: of_floats(key, shape, dtype, a=a))

uniform.requires(lambda minval, maxval: below("minval", minval, "maxval", maxval, or_equal=True))
normal.requires(lambda stddev: not_negative("stddev", stddev))
truncated_normal.requires(lambda lower, upper: below("lower", lower, "upper", upper))
exponential.requires(lambda rate: positive("rate", rate))
gamma.requires(lambda a: each_is("a", a, lambda a: (a > 0) & (a < np.inf), "above 0 and finite"))

_op: Any
for _op in uniform, normal, truncated_normal:
    _op.examples(examples(0, 1))
for _op in exponential, gamma:
    _op.examples(examples(1))
