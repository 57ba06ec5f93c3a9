"""Writing values of one dtype into an array of another."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.checks import Requirement
from jaxops.core.errors import describe, first_element


def cast_to(dtype: Any, name: str, value: Array) -> Array:
    """Give `value` the dtype, which may round a float. `representable` guards the integers."""
    if value.dtype.kind == "c":
        fits = jnp.issubdtype(dtype, jnp.complexfloating)
    else:
        fits = value.dtype.kind in "biu" or jnp.issubdtype(dtype, jnp.inexact)
    if not fits:
        raise TypeError(
            f"{name} is {describe(value)}, which {jnp.dtype(dtype)} cannot hold; cast it first"
        )
    return value.astype(dtype)


def survives(value: Any, dtype: np.dtype[Any]) -> Any:
    """Say which integers, in a NumPy or a JAX array, keep their values in `dtype`."""
    cast = value.astype(dtype)
    return (cast.astype(value.dtype) == value) & ((cast < 0) == (value < 0))


def representable(name: str, value: Any, like: Any) -> Requirement | None:
    """Require that integers keep their values in the dtype of `like`."""
    source, target = jnp.result_type(value), jnp.result_type(like)
    if source.kind not in "iu" or target.kind not in "biu" or np.can_cast(source, target):
        return None

    def fault(value: np.ndarray) -> str | None:
        bad = first_element(name, value, ~survives(value, target))
        return bad and f"{bad}, which {target} cannot hold"

    return Requirement((value,), lambda value: survives(value, target).all(), fault)
