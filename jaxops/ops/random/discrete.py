"""Draws of flags, counts, classes and orders. With no `shape`, one for each parameter."""

from typing import Any, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.attributes import one_axis
from jaxops.core.checks import Requirement, all_of
from jaxops.core.decorator import op
from jaxops.core.errors import first_element
from jaxops.core.precision import upcast
from jaxops.core.types import Arguments, ArrayLike, Axis, Ints, Spec
from jaxops.ops.common import rows
from jaxops.ops.common.bounds import each_is, is_a_chance
from jaxops.ops.common.floats import as_floats, real_float
from jaxops.ops.random.arguments import (
    examples,
    require_one_key,
    shape_of_draws,
    uniform_in_two_parts,
    waiting_times,
)
from jaxops.ops.random.counts import arrivals, near_the_mean

LARGEST_COUNT = 2**24  # past which the float32 that JAX's samplers work in skips whole numbers
LEAST_MEAN, LARGEST_MEAN = 2**-10, 2**10  # of a count; JAX's samplers are biased outside these
LEAST_VARIANCE = 64  # for a count to be nearly normal

_discrete: Any = dict(family="random", namespace="random", differentiable=(), overflows=False)


@op(**_discrete, arrays=("p", "key"), nd4j=("distribution_bernoulli", "random_bernoulli"))
def bernoulli(key: ArrayLike, p: ArrayLike = 0.5, shape: Ints | None = None) -> Array:
    """Draw booleans that are true with a probability of `p`.

    Args:
        key: A JAX random key.
        p: The probability, which broadcasts to `shape`.
        shape: The shape of the result; by default, that of the parameters.

    Returns:
        Booleans of that shape.

    Gradient:
        None. The result is booleans.

    Raises:
        ValueError: If `p` is not from 0 to 1, or does not broadcast to `shape`. Traced values are
            checked too.
        TypeError: If an array is complex, or `key` is not a random key.

    Examples:
        >>> jo.random.bernoulli(jax.random.key(0), [0, 1])
        Array([False,  True], dtype=bool)
    """
    p = _as_float(p)
    coarse, fine = uniform_in_two_parts(key, cast(Any, shape), p.dtype)
    return fine < p - coarse


@op(
    **_discrete,
    arrays=("n", "p", "key"),
    nd4j=("distribution_binomial", "distribution_binomial_ex"),
)
def binomial(key: ArrayLike, n: ArrayLike, p: ArrayLike, shape: Ints | None = None) -> Array:
    """Draw the number of successes in `n` trials that each have a probability of `p`.

    Args:
        key: A JAX random key.
        n: The number of trials, which broadcasts to `shape`.
        p: The probability, which broadcasts to `shape`.
        shape: The shape of the result; by default, that of the parameters.

    Returns:
        Integers of that shape.

    Gradient:
        None. The result is integers.

    Raises:
        ValueError: If `n` is not a whole number from 0 to `2**24`, or `p` is not from 0 to 1.
            Traced values are checked too.
        TypeError: If an array is complex, or `key` is not a random key.

    Examples:
        >>> jo.random.binomial(jax.random.key(0), 7, [0, 1])
        Array([0, 7], dtype=int32)
    """
    n, p = jnp.nan_to_num(_as_float(n)).clip(0, LARGEST_COUNT), _as_float(p)
    (n, p), size = jnp.broadcast_arrays(*as_floats(n, p)), cast(Any, shape)
    rarer = jnp.nan_to_num(jnp.minimum(p, 1 - p)).clip(0)
    is_usual = (n * jnp.finfo(p.dtype).eps <= 2**-11) & (n * rarer >= LEAST_MEAN)
    is_broad = n * rarer * (1 - rarer) >= LEAST_VARIANCE
    trials = jnp.where(is_usual | is_broad | (rarer == 0), 0, n)
    few = arrivals(key, trials, lambda wait: jnp.floor(wait / abs(jnp.log1p(-rarer))) + 1, size)
    counts = jnp.where(is_broad, near_the_mean(key, n * rarer, rarer, size), few)
    usual = jax.random.binomial(key, jnp.where(is_usual, n, 0), jnp.where(is_usual, p, 0.5), size)
    return jnp.where(
        is_usual, usual.astype(int), jnp.where(p > 0.5, n.astype(int) - counts, counts)
    )


@op(**_discrete, arrays=("lam", "key"), nd4j="random_poisson")
def poisson(key: ArrayLike, lam: ArrayLike, shape: Ints | None = None) -> Array:
    """Draw counts from a Poisson distribution whose mean is `lam`.

    Args:
        key: A JAX random key.
        lam: The mean, which broadcasts to `shape`.
        shape: The shape of the result; by default, that of the parameters.

    Returns:
        Integers of that shape.

    Gradient:
        None. The result is integers.

    Raises:
        ValueError: If `lam` is not from 0 to `2**24`, or does not broadcast to `shape`. Traced
            values are checked too.
        TypeError: If an array is complex, or `key` is not a random key.

    Examples:
        >>> jo.random.poisson(jax.random.key(0), 0, 2)
        Array([0, 0], dtype=int32)
    """
    lam = jnp.nan_to_num(_as_float(lam)).clip(0, LARGEST_COUNT)  # or the sampler might never end
    size, is_rare, is_broad = cast(Any, shape), lam < LEAST_MEAN, lam > LARGEST_MEAN
    usual = jax.random.poisson(key, jnp.where(is_rare | is_broad, 0, lam), size)
    few = arrivals(key, jnp.where(is_rare, lam, 0), lambda wait: wait, size)
    return jnp.where(is_broad, near_the_mean(key, lam, 0, size), usual + few)


@op(**_discrete, arrays=("logits", "key"), nd4j=("random_multinomial", "choice"))
def categorical(
    key: ArrayLike, logits: ArrayLike, axis: Axis = -1, shape: Ints | None = None
) -> Array:
    """Draw classes with the probabilities `softmax(logits, axis)`.

    Args:
        key: A JAX random key.
        logits: An array with the classes along `axis`.
        axis: The axis of the classes.
        shape: The shape of the result; by default, that of `logits` less that axis.

    Returns:
        Integers of that shape.

    Gradient:
        None. The result is integers.

    Raises:
        ValueError: If there is no class, a logit is NaN or `inf`, or all of a row's are `-inf`.
            Traced values are checked too.
        TypeError: If an array is complex, or `key` is not a random key.

    Examples:
        >>> jo.random.categorical(jax.random.key(0), [-np.inf, 0], shape=2)
        Array([1, 1], dtype=int32)
    """
    logits, along = _as_float(logits), cast(int, axis)
    # Beside a large logit, the noise would be rounded away.
    logits -= logits.max(along, keepdims=True)
    # The noise is laid out as JAX's, whose coarse draws would never let a very rare class win.
    size, classes = cast(Any, shape), logits.shape[along]
    along += len(size) + 1 - logits.ndim
    waits = waiting_times(key, (*size[:along], classes, *size[along:]), logits.dtype)
    return jnp.argmax(logits - jnp.log(waits), along)


@op(
    family="random",
    namespace="random",
    arrays=("x", "key"),
    differentiable="x",
    linear="x",
    overflows=False,
    nd4j="random_shuffle",
)
def permutation(key: ArrayLike, x: ArrayLike, axis: Axis = 0) -> Array:
    """Shuffle the slices of `x` along an axis.

    Args:
        key: A JAX random key.
        x: An array with at least one axis.
        axis: The axis to shuffle.

    Returns:
        An array like `x`.

    Gradient:
        Each slice gets the cotangent of the place that it moved to.

    Raises:
        ValueError: If `axis` is out of range.
        TypeError: If `key` is not a random key.

    Examples:
        >>> jo.random.permutation(jax.random.key(1), jnp.arange(4))
        Array([3, 2, 0, 1], dtype=int32)
    """
    return _shuffled(key, x, axis)[0]


@permutation.forward_pass
def _shuffled(key: Array, x: Array, axis: Any) -> tuple[Array, Array]:
    order = jax.random.permutation(key, x.shape[axis])
    return rows.take(x, order, "clip", axis), order


@permutation.backward
def _permutation_backward(g: Array, residuals: Array, axis: int) -> Array:
    undoing = rows.combine("set", residuals, residuals, jnp.arange(residuals.size), "clip")
    return rows.take(g, undoing, "clip", axis)


@permutation.prepare
def _find_the_axis(key: Spec, x: Spec, axis: Any) -> Arguments:
    require_one_key(key)
    return dict(axis=one_axis(axis, x.ndim))


@categorical.prepare
def _one_draw_for_each_row(key: Spec, logits: Spec, axis: Any, shape: Any) -> Arguments:
    axis = one_axis(axis, logits.ndim)
    if logits.shape[axis] == 0:
        raise ValueError("there are no classes to draw from")
    each = Spec(logits.shape[:axis] + logits.shape[axis + 1 :], logits.dtype)
    return shape_of_draws(key, shape, logits=each) | dict(axis=axis)


@categorical.requires
def _some_class_has_a_chance(logits: Array, axis: int) -> Requirement:
    def is_bad(logits: Any) -> Any:
        return ~(logits < np.inf) | (logits == -np.inf).all(axis, keepdims=True)

    def fault(logits: np.ndarray) -> str | None:
        bad = first_element("logits", logits, is_bad(logits))
        return bad and f"{bad}, which leaves no chances"

    return Requirement((logits,), lambda logits: ~is_bad(logits).any(), fault)


@binomial.requires
def _trials_and_a_chance(n: Array, p: Array) -> Requirement | None:
    is_whole = each_is("n", n, lambda n: n == n.round(), "whole")
    return all_of(_countable("n", n), is_whole, is_a_chance("p", p))


def _countable(name: str, value: Array) -> Requirement:
    def fits(x: Any) -> Any:
        return (x >= 0) & (x.astype(np.float32) <= LARGEST_COUNT)

    return each_is(name, value, fits, f"from 0 to {LARGEST_COUNT}")


def _as_float(x: Array) -> Array:
    return upcast(real_float("a parameter", x))


bernoulli.prepare(lambda key, shape, p: shape_of_draws(key, shape, p=p))
binomial.prepare(lambda key, shape, n, p: shape_of_draws(key, shape, n=n, p=p))
poisson.prepare(lambda key, shape, lam: shape_of_draws(key, shape, lam=lam))

bernoulli.requires(lambda p: is_a_chance("p", p))
poisson.requires(lambda lam: _countable("lam", lam))

binomial.examples(examples(1, 1))
for _op in bernoulli, poisson, categorical, permutation:
    _op.examples(examples(1))
