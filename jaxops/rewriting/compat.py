"""The names of JAX for reading a jaxpr. `core` leaves them out, since they are slow to import."""

from collections.abc import Callable
from typing import Any, TypeAlias

import jax
from jax.core import ShapedArray, Tracer
from jax.extend import source_info_util
from jax.extend.core import ClosedJaxpr, Jaxpr, Literal

from jaxops.core.compat import in_classic_form

__all__ = ["ClosedJaxpr", "Jaxpr", "Literal", "ShapedArray", "source_info_util"]

# JAX's own types for these differ between its versions.
Atom: TypeAlias = Any  # a variable or a literal
Equation: TypeAlias = Any


def in_the_form_of(original: Any, closed: Any) -> Any:
    return closed if isinstance(original, ClosedJaxpr) else closed.jaxpr


def is_traced_by(trace: Any, x: Any) -> bool:
    return issubclass(type(x), Tracer) and x._trace is trace


def jit_like(jitted: Any, function: Callable[..., Any]) -> Any:
    """Return `function` jitted, with the arguments static and donated that `jitted` has so."""
    names = "static_argnums", "static_argnames", "donate_argnums", "donate_argnames"
    return jax.jit(function, **{name: getattr(jitted._jit_info, name) for name in names})


def is_plain_jit(params: dict[str, Any]) -> bool:
    """Say whether a `jit` call asks for no sharding, and so means only what its jaxpr does."""
    shardings = *params["in_shardings"], *params["out_shardings"]
    return all(type(each).__name__ == "UnspecifiedValue" for each in shardings)


def with_params(equation: Equation, changes: dict[str, Any]) -> dict[str, Any]:
    """Return an equation's parameters, with some of those of its classic form changed."""
    if own := equation.params.get("_prim"):
        return dict(_prim=type(own)(**own.params | changes))
    return equation.params | changes


def scan_sizes(equation: Equation) -> tuple[int, int]:
    """Return how many of a `scan`'s operands are constants, and how many are carried."""
    if "num_consts" in equation.params:
        return equation.params["num_consts"], equation.params["num_carry"]
    constants, carried, _ = equation.params["ft_in"].unpack()
    return len(constants), len(carried)


def inner_jaxprs(equation: Equation) -> dict[str, Any]:
    """Return the parameters that are a jaxpr, or a `cond`'s tuple of them."""
    return {
        name: value
        for name, value in in_classic_form(equation)[1].items()
        if isinstance(value, Jaxpr | ClosedJaxpr) or name == "branches"
    }
