"""ONNX's random ops. It specifies no stream, so a `seed` is passed over and a key decides."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.compat import Tracer
from jaxops.core.errors import describe
from jaxops.core.values import scalar
from jaxops.graph.support import require_key
from jaxops.onnx.operands import Ints
from jaxops.onnx.translation import dtype_of, translator
from jaxops.ops.math.casting import in_dtype
from jaxops.ops.nn.dropout import dropout
from jaxops.ops.random.continuous import normal, uniform
from jaxops.ops.random.discrete import bernoulli, categorical

_FLOAT, _INT32 = 1, 6


def _like(x: Array | None, shape: Ints, dtype: int | None) -> tuple[Ints, Any]:
    """Return the shape and the dtype to draw: those of the input, if the op has one."""
    own = dtype_of(_FLOAT) if x is None else x.dtype
    wanted = own if dtype is None else dtype_of(dtype)
    return shape if x is None else x.shape, jax.dtypes.canonicalize_dtype(wanted)


@translator.entry("RandomNormal", "RandomNormalLike")
def _normal(
    key: Any,
    x: Array | None = None,
    *,
    shape: Ints = (),
    dtype: int | None = None,
    mean: float = 0.0,
    scale: float = 1.0,
    seed: float | None = None,
) -> Array:
    require_key(key)
    return normal(key, *_like(x, shape, dtype), mean=mean, stddev=scale)


@translator.entry("RandomUniform", "RandomUniformLike")
def _uniform(
    key: Any,
    x: Array | None = None,
    *,
    shape: Ints = (),
    dtype: int | None = None,
    low: float = 0.0,
    high: float = 1.0,
    seed: float | None = None,
) -> Array:
    require_key(key)
    return uniform(key, *_like(x, shape, dtype), low, high)


@translator.entry("Bernoulli")
def _bernoulli(key: Any, p: Array, *, dtype: int | None = None, seed: float | None = None) -> Array:
    require_key(key)
    return in_dtype(bernoulli(key, p), p.dtype if dtype is None else dtype_of(dtype))


@translator.entry("Multinomial")
def _multinomial(
    key: Any, logits: Array, *, dtype: int = _INT32, sample_size: int = 1, seed: float | None = None
) -> Array:
    require_key(key)
    if logits.ndim != 2:
        raise ValueError(f"takes a row of logits for each example, got {describe(logits)}")
    return in_dtype(categorical(key, logits, shape=(sample_size, len(logits))).T, dtype_of(dtype))


@translator.entry("Dropout")
def _dropout(
    key: Any,
    x: Array,
    ratio_input: Array | None = None,
    training: Array | None = None,
    *,
    opset: int,
    results: int,
    ratio: float = 0.5,
    seed: int | None = None,
) -> list[Array]:
    """Its input, unless `training_mode` is set."""
    rate = ratio if ratio_input is None else ratio_input
    is_training = training is not None and scalar("training_mode", training)
    drops = is_training and (isinstance(rate, Tracer) or scalar("ratio", rate) != 0)
    if drops:
        require_key(key)

    def thinned(x: Array) -> Array:
        return dropout(key, x, rate) if drops else x

    if results == 1:
        return [thinned(x)]
    kept = thinned(jnp.ones(x.shape, np.float32)) != 0  # one key gives one mask
    return [thinned(x), kept if opset >= 10 else in_dtype(kept, x.dtype)]


translator.drawing |= {
    "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike", "Bernoulli",
    "Multinomial", "Dropout",
}  # fmt: skip
translator.bounded |= {"Bernoulli", "Multinomial"}
