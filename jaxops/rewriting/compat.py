"""The names of JAX for reading a jaxpr. `core` leaves them out, since they are slow to import."""

from typing import Any, TypeAlias

from jax.core import ShapedArray
from jax.extend import source_info_util
from jax.extend.core import ClosedJaxpr, Jaxpr, Literal

__all__ = ["ClosedJaxpr", "Jaxpr", "Literal", "ShapedArray", "source_info_util"]

# JAX's own types for these differ between its versions.
Atom: TypeAlias = Any  # a variable or a literal
Equation: TypeAlias = Any


def opened(jaxpr: Any) -> tuple[Any, list[Any]]:
    """Return a jaxpr and its constants, whether or not this JAX has two classes for it."""
    return getattr(jaxpr, "jaxpr", jaxpr), getattr(jaxpr, "consts", [])


def in_the_form_of(original: Any, closed: Any) -> Any:
    return closed if isinstance(original, ClosedJaxpr) else closed.jaxpr
