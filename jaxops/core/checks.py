"""What an op requires of its values, and the marker that a result gets if they are bad."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.precision import computable, is_inexact
from jaxops.core.sharding import call_sharded


class Requirement(NamedTuple):
    """A condition on the values of an op's arrays, as `Op.requires` takes it.

    Attributes:
        values: The arrays in question.
        holds: A function that takes them as JAX arrays, and returns a boolean. To judge each
            example apart, it may return booleans that broadcast against the op's results and
            gradients. Their last axes of length 1 are dropped for a result with fewer axes, such as
            a loss.
        fault: A function that takes them as NumPy arrays, and describes the first bad value or
            returns `None`.

    Examples:
        >>> @jo.op(differentiable=())
        ... def root(x):
        ...     return jnp.sqrt(x)
        >>> @root.requires
        ... def is_not_negative(x):
        ...     def fault(x):
        ...         return f"x has {x.min()}" if (x < 0).any() else None
        ...
        ...     return jo.Requirement((x,), lambda x: (x >= 0).all(), fault)
        >>> root(-1.0)
        Traceback (most recent call last):
        ValueError: root: x has -1.0
    """

    values: tuple[Any, ...]
    holds: Callable[..., Array]
    fault: Callable[..., str | None]


class Assured(Requirement):
    """One that the op which made the values has seen to, so that no error is compiled for it."""


def all_of(*requirements: Requirement | None) -> Requirement | None:
    """Join requirements into one, which describes the first that fails."""
    parts = [requirement for requirement in requirements if requirement]
    if len(parts) < 2:
        return next(iter(parts), None)

    def ask(question: str, values: Sequence[Any]) -> Iterator[Any]:
        left = iter(values)
        return (getattr(p, question)(*itertools.islice(left, len(p.values))) for p in parts)

    kind = Assured if all(isinstance(part, Assured) for part in parts) else Requirement
    return kind(
        tuple(value for part in parts for value in part.values),
        lambda *values: functools.reduce(jnp.logical_and, ask("holds", values)),
        lambda *values: next(filter(None, ask("fault", values)), None),
    )


def verify(requirement: Requirement) -> None:
    """Raise `ValueError` unless the concrete values meet the requirement."""
    if fault := requirement.fault(*map(np.asarray, requirement.values)):
        raise ValueError(fault)


def is_valid(requirement: Requirement) -> Array:
    """Return whether the traced values meet the requirement."""
    return call_sharded(requirement.holds, *jax.lax.stop_gradient(requirement.values))


def poison(ok: Array, y: Array) -> Array:
    """Return `y` where `ok`, and elsewhere a value that nobody could take for a result."""
    ok = jnp.squeeze(ok, tuple(range(y.ndim, ok.ndim)))
    if is_inexact(y):
        # Multiplying is linear, so derivatives are marked too; selecting keeps good values exact.
        return jnp.where(ok, y, y * jnp.where(ok, 1, jnp.nan).astype(computable(y.dtype)))
    if jnp.issubdtype(y.dtype, jnp.signedinteger):
        return jnp.where(ok, y, jnp.array(jnp.iinfo(y.dtype).min, y.dtype))
    if jnp.issubdtype(y.dtype, jnp.unsignedinteger):
        return jnp.where(ok, y, jnp.array(jnp.iinfo(y.dtype).max, y.dtype))
    return y


def poison_gradients(
    ok: Array, rule: Callable[[Any], list[Array]], g: Any, operands: Sequence[Any]
) -> list[Array]:
    """Return `rule(g)`, the gradients for the `operands`, marked where not `ok`."""
    sizes = [sum(x.size for x in jax.tree.leaves(tree)) for tree in (g, operands)]
    if ok.ndim or any(type(size) is not int for size in sizes) or sizes[0] >= sizes[1]:
        return [poison(ok, gradient) for gradient in rule(g)]
    # XLA adds a few rows into a table's other gradients in place, unless a select comes between.
    marker = jnp.where(ok, -0.0, jnp.nan)
    gradients = rule(jax.tree.map(lambda y: poison(ok, y) if is_inexact(y) else y, g))
    return [gradient + marker.astype(gradient.dtype) for gradient in gradients]
