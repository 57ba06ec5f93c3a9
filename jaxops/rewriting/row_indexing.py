"""Finding `x[arange(rows), columns]`, which JAX writes as a gather of single elements."""

import jax.numpy as jnp
from jax import Array, lax

from jaxops.rewriting.compat import Atom, Equation
from jaxops.rewriting.constants import ask_of_constants
from jaxops.rewriting.def_use import DefUse


def columns_of(equation: Equation, def_use: DefUse) -> Atom | None:
    """Return the index into the last axis, if the other indices count through their own axes."""
    if equation.primitive.name != "gather":
        return None
    (x, indices), params = equation.invars, equation.params
    axes, joined = tuple(range(x.aval.ndim)), def_use.producer(indices)
    is_plain = (
        params["mode"] == lax.GatherScatterMode.PROMISE_IN_BOUNDS
        and params["dimension_numbers"] == lax.GatherDimensionNumbers((), axes, axes)
        and indices.aval.shape == (*x.aval.shape[:-1], len(axes))
    )
    if not (is_plain and joined and joined.primitive.name == "concatenate"):
        return None
    *rows, columns = joined.invars
    if any(each.aval.shape != (*x.aval.shape[:-1], 1) for each in joined.invars):
        return None
    return columns if rows and any(ask_of_constants(rows, def_use, _count_their_axes)) else None


def _count_their_axes(*rows: Array) -> list[Array]:
    wanted = (lax.broadcasted_iota("int32", row.shape, axis) for axis, row in enumerate(rows))
    return [jnp.array([*map(jnp.array_equal, rows, wanted)]).all()]
