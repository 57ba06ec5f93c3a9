"""Reading the inputs and attributes whose values are needed while tracing."""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.errors import NotStaticError
from jaxops.core.precision import is_inexact
from jaxops.core.values import constant, holds_tracer
from jaxops.graph.evaluation import known

Ints = tuple[int, ...]


def listed(name: str, operand: Any, attribute: Any = None) -> Any:
    """Return the values of an input, or else of the attribute that it replaced."""
    return attribute if operand is None else constant(name, operand)


def values_of(name: str, x: Any) -> np.ndarray:
    """Return an input whose values decide a shape. No gradient flows through them."""
    if (values := known(x)) is None:
        raise NotStaticError(f"the values of {name} are traced")
    return np.asarray(values)


def number_in(x: Any, like: Array) -> float | None:
    """Return the value of a single known number, which broadcasts to `like`."""
    is_known = x is not None and not holds_tracer(x) and x.size == 1 and x.ndim <= like.ndim
    return float(np.asarray(x).reshape(())) if is_known else None


def are_numbers(like: Array, *pairs: tuple[Any, float]) -> bool:
    """Say whether each tensor that is there is its number, as nearly as `like` can hold that."""
    if not is_inexact(like):
        return False
    numbers = ((number_in(x, like), wanted) for x, wanted in pairs if x is not None)
    error = float(jnp.finfo(like.dtype).eps)
    return all(n is not None and math.isclose(n, wanted, rel_tol=error) for n, wanted in numbers)


def is_the_last(axes: Any, x: Array) -> bool:
    return not holds_tracer(axes) and np.ravel(axes).tolist() in ([-1], [x.ndim - 1])
