"""ND4J's random ops, which draw from the call's key. A seed among the arguments is not used.

A legacy op fills an array that ND4J gives it, so here its shape is the iargs.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.attributes import countable, one_axis
from jaxops.core.errors import describe
from jaxops.core.values import constant, scalar
from jaxops.nd4j.convention import dtype_of, synonyms, translator
from jaxops.nd4j.encoding import Rest, encoded
from jaxops.ops.index.gather import gather, where
from jaxops.ops.math.casting import in_dtype
from jaxops.ops.math.elementary import exp, log
from jaxops.ops.math.identities import ensure
from jaxops.ops.nn.dropout import dropout
from jaxops.ops.random.continuous import exponential, gamma, normal, truncated_normal, uniform
from jaxops.ops.random.discrete import bernoulli, binomial, categorical, permutation, poisson
from jaxops.ops.shape.slicing import slice

_FLOAT = np.dtype(np.float32)


@encoded("distribution_uniform")
def _uniform(
    *, key: Array, shape: Rest, low: float = 0, high: float = 1, dtype: Any = _FLOAT
) -> Array:
    if not jnp.issubdtype(dtype, jnp.integer):
        return uniform(key, shape, dtype, low, high)
    drawn = jax.random.randint(key, countable(*shape), low, high, dtype)
    return ensure(jnp.less(low, high), drawn, message="the range must rise")


@encoded("randomuniform")
def _uniform_of_a_shape(
    shape: Array,
    *ends: Array,
    key: Array,
    type: int = 5,
    seed: int = 0,
    low: float = 0,
    high: float = 1,
    dtype: Any = None,
) -> Array:
    """The ends may be inputs."""
    dtype = dtype or jax.dtypes.canonicalize_dtype(dtype_of(type))
    first, last = (in_dtype(jnp.reshape(end, ()), dtype) for end in ends or (low, high))
    return _uniform(key=key, shape=constant("shape", shape), low=first, high=last, dtype=dtype)


@encoded("distribution_gaussian", "distribution_lognormal", "distribution_truncated")
def _normal(
    *, op: str, key: Array, shape: Rest, mean: float = 0, stddev: float = 1, dtype: Any = _FLOAT
) -> Array:
    """The truncated one is cut at two deviations."""
    if op == "distribution_truncated":
        noise = truncated_normal(key, -2, 2, shape, dtype)
        return ensure(
            jnp.greater_equal(stddev, 0), mean + stddev * noise, message="stddev is negative"
        )
    y = normal(key, shape, dtype, mean=mean, stddev=stddev)
    return exp(y) if op == "distribution_lognormal" else y


@encoded("random_normal")
def _normal_of_a_shape(
    shape: Array, *, key: Array, mean: float = 0, stddev: float = 1, dtype: Any = _FLOAT
) -> Array:
    return normal(key, constant("shape", shape), dtype, mean=mean, stddev=stddev)


@encoded("distribution_bernoulli")
def _bernoulli(*, key: Array, shape: Rest, p: float = 0.5, dtype: Any = _FLOAT) -> Array:
    return _as_numbers(bernoulli(key, p, shape), p, dtype)


@encoded("random_bernoulli")
def _bernoulli_of_a_shape(
    shape: Array, *, key: Array, p: float = 0.5, dtype: Any = _FLOAT
) -> Array:
    return _as_numbers(bernoulli(key, p, constant("shape", shape)), p, dtype)


@encoded("distribution_binomial", "distribution_binomial_ex")
def _binomial(
    chances: Array | None = None,
    *,
    key: Array,
    shape: Rest,
    trials: float,
    p: float = 0.5,
    dtype: Any = _FLOAT,
) -> Array:
    """With `chances`, one draw for each."""
    chance = p if chances is None else chances
    return _as_numbers(
        binomial(key, trials, chance, shape if chances is None else None), chance, dtype
    )


def _as_numbers(drawn: Array, p: Any, dtype: Any) -> Array:
    """A flag cannot carry the mark of a bad chance, and a cast would hide that of a count."""
    return ensure(jnp.greater_equal(p, 0) & jnp.less_equal(p, 1), in_dtype(drawn, dtype))


@encoded("random_exponential")
def _exponential(
    shape: Array, *, key: Array, unused: Rest, rate: float, dtype: Any = _FLOAT
) -> Array:
    return exponential(key, constant("shape", shape), dtype, rate=rate)


@encoded("random_gamma")
def _gamma(
    shape: Array, a: Array, rate: Array | None = None, *, key: Array, seed: int = 0
) -> Array:
    """The parameters' shape comes after the one given."""
    each = jnp.broadcast_shapes(a.shape, () if rate is None else rate.shape)
    y = gamma(key, a, constant("shape", shape) + each, jnp.result_type(a, float))
    return y if rate is None else ensure(rate > 0, y / rate, message="the rate must be above 0")


@encoded("random_poisson")
def _poisson(shape: Array, rate: Array, *, key: Array, seed: int = 0) -> Array:
    """The rate's shape comes after the one given."""
    counts = poisson(key, rate, constant("shape", shape) + rate.shape)
    return ensure(counts >= 0, in_dtype(counts, rate.dtype))


@encoded("random_multinomial")
def _multinomial(
    logits: Array, samples: Array, *, key: Array, axis: int = -1, type: int = 10
) -> Array:
    """The samples take the place of the axis of classes."""
    axis = one_axis(axis, logits.ndim)
    shape = scalar("samples", samples), *logits.shape[:axis], *logits.shape[axis + 1 :]
    return in_dtype(jnp.moveaxis(categorical(key, logits, axis, shape), 0, axis), dtype_of(type))


@encoded("choice")
def _choice(source: Array, chances: Array, *, key: Array, shape: Rest) -> Array:
    """Elements of `source`, with those chances."""
    if source.size != chances.size:
        raise ValueError(f"{describe(source)} needs a chance for each element, got {chances.size}")
    return gather(source.ravel(), categorical(key, log(chances.ravel()), shape=shape))


@encoded("random_shuffle")
def _shuffle(x: Array, *, key: Array, seeds: Rest) -> Array:
    return permutation(key, x)


@encoded("random_crop")
def _crop(x: Array, shape: Array, *, key: Array, seed: int = 0) -> Array:
    """A box of that shape, from any place where it fits."""
    sizes = constant("shape", shape)
    if len(sizes) != x.ndim or not all(0 <= k <= n for k, n in zip(sizes, x.shape, strict=True)):
        raise ValueError(f"{list(sizes)} does not fit {describe(x)}")
    return slice(x, jax.random.randint(key, [x.ndim], 0, np.subtract(x.shape, sizes) + 1), sizes)


@encoded("dropout", "dropout_inverted")
def _dropout(
    x: Array, mask_shape: Array | None = None, *, key: Array, seed: int = 0, keep: float
) -> Array:
    """Its number is the chance to keep."""
    if mask_shape is None:
        return dropout(key, x, 1 - keep)
    return x * dropout(
        key, jnp.ones(countable(*constant("mask_shape", mask_shape)), x.dtype), 1 - keep
    )


@encoded("legacy_dropout")
def _unscaled_dropout(x: Array, *, key: Array, keep: float) -> Array:
    """What `SDNN.dropout` saves as a legacy `dropout`, which does not rescale."""
    return _merge(jnp.zeros_like(x), x, key=key, p=keep)


@encoded("alpha_dropout")
def _alpha_dropout(
    x: Array, *, key: Array, keep: float, a: float, dropped: float, b: float
) -> Array:
    """`a * x + b`, with `dropped` in place of what is not kept."""
    return a * _merge(jnp.full_like(x, dropped), x, key=key, p=keep) + b


@encoded("probablistic_merge")
def _merge(x: Array, y: Array, *, key: Array, p: float) -> Array:
    """`y` with a chance of `p`, and else `x`."""
    return _as_numbers(where(bernoulli(key, p, x.shape), y, x), p, jnp.result_type(x, y))


synonyms(random_normal="randomnormal")
translator.refused |= dict.fromkeys(
    ["get_seed", "set_seed"], "jaxops has no global generator; pass a JAX key"
)
