"""TensorFlow's random ops. Without a key, the plain ones give what their seeds give first."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.values import constant, scalar
from jaxops.graph.recipes.index import at_once
from jaxops.graph.support import require_key
from jaxops.graphdef import philox
from jaxops.graphdef.translation import translator
from jaxops.ops.index.gather import gather
from jaxops.ops.math.casting import in_dtype
from jaxops.ops.math.identities import ensure
from jaxops.ops.random.continuous import gamma, normal, truncated_normal, uniform
from jaxops.ops.random.discrete import categorical, permutation, poisson

_INT64 = np.dtype(np.int64)


def _seeds(seed: int, seed2: int) -> tuple[int, int]:
    if not (seed or seed2):  # TensorFlow then picks its own
        require_key(None)
    return seed, seed2


@translator.entry("RandomUniform", "RandomStandardNormal")
def _standard(
    key: Any, shape: Array, *, op: str, dtype: Any, seed: int = 0, seed2: int = 0
) -> Array:
    sizes, is_uniform = constant("shape", shape), op == "RandomUniform"
    if key is not None:
        return (uniform if is_uniform else normal)(key, sizes, dtype)
    draw = philox.uniform if is_uniform else philox.normal
    return draw(_seeds(seed, seed2), math.prod(sizes), dtype).reshape(sizes)


@translator.entry("RandomUniformInt")
def _integers(
    key: Any, shape: Array, low: Array, high: Array, *, seed: int = 0, seed2: int = 0
) -> Array:
    """Integers from `minval` up to `maxval`."""
    sizes, unsigned = constant("shape", shape), f"u{low.dtype.itemsize}"
    if key is not None:
        y = jax.random.randint(key, sizes, low, high, low.dtype)
    else:
        drawn = philox.bits(_seeds(seed, seed2), math.prod(sizes), low.dtype).reshape(sizes)
        y = low + (drawn % jnp.subtract(high, low).astype(unsigned)).astype(low.dtype)
    return ensure(low < high, y, message="minval must be below maxval") if y.size else y


@translator.entry("RandomShuffle")
def _shuffle(key: Any, x: Array, *, seed: int = 0, seed2: int = 0) -> Array:
    if x.size < 2:
        return x
    if key is not None:
        return permutation(key, x)
    with at_once():
        drawn = philox.words(_seeds(seed, seed2), len(x) - 1).tolist()
    return gather(x, philox.permutation(drawn))


@translator.entry("TruncatedNormal")
def _truncated(key: Any, shape: Array, *, dtype: Any, seed: int = 0, seed2: int = 0) -> Array:
    require_key(key)
    return truncated_normal(key, -2, 2, constant("shape", shape), dtype)


@translator.entry("RandomGamma")
def _gamma(key: Any, shape: Array, alpha: Array, *, seed: int = 0, seed2: int = 0) -> Array:
    require_key(key)
    return gamma(key, alpha, (*constant("shape", shape), *alpha.shape), alpha.dtype)


@translator.entry("RandomPoissonV2")
def _poisson(
    key: Any, shape: Array, rate: Array, *, dtype: Any = _INT64, seed: int = 0, seed2: int = 0
) -> Array:
    require_key(key)
    return in_dtype(poisson(key, rate, (*constant("shape", shape), *rate.shape)), dtype)


@translator.entry("Multinomial")
def _multinomial(
    key: Any, logits: Array, n: Array, *, output_dtype: Any = _INT64, seed: int = 0, seed2: int = 0
) -> Array:
    require_key(key)
    shape = scalar("num_samples", n), len(logits)
    return in_dtype(categorical(key, lax.stop_gradient(logits), -1, shape).T, output_dtype)


translator.drawing |= {
    "RandomUniform", "RandomStandardNormal", "RandomUniformInt", "RandomShuffle", "TruncatedNormal",
    "RandomGamma", "RandomPoissonV2", "Multinomial",
}  # fmt: skip
translator.bounded |= {"RandomShuffle", "Multinomial"}
