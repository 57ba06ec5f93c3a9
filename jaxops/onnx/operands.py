"""Reading the inputs and attributes that decide a shape."""

from typing import Any

import numpy as np

from jaxops.core.errors import NotStaticError
from jaxops.core.values import constant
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
