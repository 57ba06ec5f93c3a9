"""What every draw needs: one key, a shape and a dtype."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.attributes import array_dtype, countable, integers
from jaxops.core.errors import describe
from jaxops.core.precision import is_narrow
from jaxops.core.types import Arguments, Shape, Spec
from jaxops.ops.common.fusion import materialize_if_large
from jaxops.ops.common.hashing import mixed
from jaxops.ops.common.promotion import require_broadcasts
from jaxops.ops.random.threefry import draw


def require_one_key(key: Spec) -> None:
    is_typed = jnp.issubdtype(key.dtype, jax.dtypes.prng_key)
    if key.ndim != (0 if is_typed else 1) or not (is_typed or key.dtype == np.uint32):
        raise TypeError(f"key must be one key from jax.random.key, got {describe(key)}")


def shape_of_draws(key: Spec, shape: Any, **parameters: Spec) -> Arguments:
    """With no shape, there is one draw for each of the broadcast parameters."""
    require_one_key(key)
    if shape is None:
        shape = jnp.broadcast_shapes(*(x.shape for x in parameters.values()))
    shape = countable(*integers("shape", shape, least=0))
    for name, x in parameters.items():
        require_broadcasts(name, x, shape)
        if x.dtype.kind == "c":
            raise TypeError(f"{name} must be real, got {x.dtype}")
    return dict(shape=shape)


def of_floats(key: Spec, shape: Any, dtype: Any, **parameters: Spec) -> Arguments:
    if not jnp.issubdtype(dtype := array_dtype(dtype), jnp.floating):
        raise TypeError(f"dtype must be a float type, got {dtype}")
    return shape_of_draws(key, shape, **parameters) | dict(dtype=dtype)


def working(dtype: Any) -> Any:
    """Half types are drawn in float32, so that their tails are not cut off."""
    return np.float32 if is_narrow(dtype) else dtype


def apart(key: Array) -> Array:
    """Return a key for further noise, which a caller who splits or folds `key` will not meet."""
    return jax.random.fold_in(key, np.uint32(0x9E3779B9))


def hashed_bits(key: Array, x: Array) -> Array:
    """Hash each position in `x` with two words of the key: a few products, unlike Threefry."""
    lead = next(a for a in range(x.ndim + 1) if _can_count(x.shape[a:]))
    words = materialize_if_large(lambda: jax.random.bits(key, (2, *x.shape[:lead]), np.uint32), x)
    first, second = jnp.expand_dims(words, range(1 + lead, 1 + x.ndim))
    place = jnp.zeros(x.shape, np.uint32)
    for axis in range(lead, x.ndim):
        place = place * jnp.uint32(x.shape[axis]) + lax.broadcasted_iota(np.uint32, x.shape, axis)
    return mixed(mixed(place + first) ^ second)


def _can_count(shape: Shape) -> bool:
    return type(size := math.prod(shape)) is not int or size <= 2**32


def uniform_in_two_parts(key: Array, shape: Shape, dtype: Any) -> tuple[Array, Array]:
    """Return JAX's uniform draw, a multiple of epsilon, and 32 further bits, from 0 to epsilon."""
    coarse = draw(jax.random.uniform, key, shape, dtype)
    fine = hashed_bits(apart(key), coarse).astype(dtype) + 0.5
    return coarse, fine * (float(jnp.finfo(dtype).eps) * 2.0**-32 * (1 - 2.0**-23))


def waiting_times(key: Array, shape: Shape, dtype: Any) -> Array:
    """Return minus the logarithm of a uniform draw, with its digits near 0 too."""
    coarse, fine = uniform_in_two_parts(key, shape, dtype)
    below_one = lax.optimization_barrier(1 - coarse) - fine  # or XLA might add the parts first
    return -jnp.log1p(-jnp.minimum(below_one, 1 - jnp.finfo(dtype).epsneg))


def examples(*values: float) -> Callable[[Shape, np.dtype[Any]], list[np.ndarray]]:
    """Return an op's `examples`: an array of each of the values, and a key."""
    return lambda shape, dtype: [
        *(np.full(shape, x, dtype) for x in values),
        np.zeros(2, np.uint32),
    ]
