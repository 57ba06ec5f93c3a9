"""ND4J's logic, and its numbered conditions."""

import jax.numpy as jnp
from jax import Array

from jaxops.nd4j.convention import number_for, synonyms
from jaxops.nd4j.encoding import encoded, one_of
from jaxops.ops.index.gather import where
from jaxops.ops.math.logic import (
    equal,
    greater,
    greater_equal,
    less,
    less_equal,
    logical_and,
    logical_not,
    logical_or,
    logical_xor,
    not_equal,
)


@encoded("and", "or", "xor", "not")
def _logic(x: Array, y: Array | None = None, *, op: str, false: float = 0.0) -> Array:
    """Of two inputs, `not` says where they differ."""
    if false:
        raise ValueError("only 0 can be the value that is false")
    if op == "not" and y is None:
        return logical_not(x)
    return {"and": logical_and, "or": logical_or, "xor": logical_xor, "not": not_equal}[op](x, y)


@encoded("eps")
def _is_close(x: Array, y: Array, *, epsilon: float = 1e-5) -> Array:
    """`abs(x - y) <= epsilon`."""
    return less_equal(abs(x - y), epsilon) | equal(x, y)


_OF_FIRST_ELEMENTS = dict(
    eq_scalar=equal, neq_scalar=not_equal, gt_scalar=greater, gte_scalar=greater_equal,
    lt_scalar=less, lte_scalar=less_equal,
)  # fmt: skip


@encoded(*_OF_FIRST_ELEMENTS)
def _compare_the_first(x: Array, y: Array, *, op: str) -> Array:
    """One boolean, from the first element of each."""
    if not x.size or not y.size:
        raise ValueError("an empty array has no first element")
    return _OF_FIRST_ELEMENTS[op](x.ravel()[0], y.ravel()[0])


@encoded("is_numeric_tensor")
def _is_numeric(x: Array) -> Array:
    """Whether the dtype is not boolean."""
    return jnp.asarray(x.dtype != bool)


def matches(x: Array, value: float, epsilon: float, mode: float) -> Array:
    size, distance = abs(x), abs(x - value)
    return one_of(
        "mode",
        mode,
        *(distance <= epsilon, distance > epsilon, x < value, x > value, x <= value, x >= value),
        *(size < value, size > value, jnp.isinf(x), x != x, size == value, x != value),
        *(size >= value, size <= value, jnp.isfinite(x), ~jnp.isfinite(x)),
    )


@encoded("match_condition_transform")
def _match(x: Array, *, value: float, epsilon: float, mode: float) -> Array:
    """Where `x` meets the [condition](nd4j.md#conditions)."""
    return jnp.asarray(matches(x, value, epsilon, mode))


@encoded("cas", "car")
def _replace(
    x: Array,
    y: Array | None = None,
    *,
    op: str,
    value: float,
    replacement: float,
    epsilon: float,
    mode: float,
) -> Array:
    """`y` or the replacement, where the [condition](nd4j.md#conditions) holds. `cas` tests `y`."""
    tested = y if op == "cas" and y is not None else x
    new = number_for(x, replacement) if y is None else y
    return where(matches(tested, value, epsilon, mode), new, x)


synonyms(
    boolean_not="bool_not", eq_scalar="Equals", equals="equal", neq_scalar="NotEquals notequals",
    gte_scalar="GreaterOrEquals greaterOrEquals", lte_scalar="LessOrEquals lessorequals",
)  # fmt: skip
