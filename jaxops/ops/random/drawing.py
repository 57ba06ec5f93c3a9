"""What every draw needs: one key, a shape and a dtype."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxops.core.attributes import array_dtype, countable, integers
from jaxops.core.errors import describe
from jaxops.core.precision import is_narrow
from jaxops.core.types import Arguments, Shape, Spec
from jaxops.ops.common.fitting import require_broadcasts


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


def examples(*values: float) -> Callable[[Shape, np.dtype[Any]], list[np.ndarray]]:
    """Return an op's `examples`: an array of each of the values, and a key."""
    return lambda shape, dtype: [
        *(np.full(shape, x, dtype) for x in values),
        np.zeros(2, np.uint32),
    ]
