"""Bad values: an error when concrete, a marker when traced, the error again under `checked`."""

import contextlib
import functools
import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.compat import Tracer
from jaxops.core.errors import calling_line
from jaxops.core.precision import computable, is_inexact
from jaxops.core.sharding import call_sharded


class Requirement(NamedTuple):
    """Something that must be true of the values in some operands.

    Attributes:
        values: The operands in question.
        holds: Takes them as JAX arrays and returns a boolean. For a verdict on each example, it
            may return an array that broadcasts against the op's results and gradients. Last
            axes of length 1 are dropped for one that has fewer axes, as a loss has.
        fault: Takes them as NumPy arrays and describes the first bad value, or returns `None`.
    """

    values: tuple[Any, ...]
    holds: Callable[..., Array]
    fault: Callable[..., str | None]


def all_of(*requirements: Requirement | None) -> Requirement | None:
    """Join requirements into one, which describes the first that fails."""
    parts = [requirement for requirement in requirements if requirement]
    if len(parts) < 2:
        return next(iter(parts), None)

    def ask(question: str, values: Sequence[Any]) -> Iterator[Any]:
        left = iter(values)
        return (getattr(p, question)(*itertools.islice(left, len(p.values))) for p in parts)

    return Requirement(
        tuple(value for part in parts for value in part.values),
        lambda *values: functools.reduce(jnp.logical_and, ask("holds", values)),
        lambda *values: next(filter(None, ask("fault", values)), None),
    )


def verify(requirement: Requirement) -> None:
    """Raise `ValueError` unless the concrete values meet the requirement."""
    if fault := requirement.fault(*map(np.asarray, requirement.values)):
        raise ValueError(fault)


def verdict(requirement: Requirement) -> Array:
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


# Callbacks run on XLA's threads, so compiled code has to carry the address of the block that it
# reports to. Each open block rents the lowest free mailbox: blocks that overlap in time never
# share one, and blocks that follow each other reuse the same compiled code.
_mailbox = jax.make_user_context(None)
_faults: dict[int, str | None] = {}
_renting = threading.Lock()


@contextlib.contextmanager
def checked() -> Iterator[None]:
    """Turn bad traced values into the `ValueError` that concrete ones raise.

    Use it around jitted calls, as a context or a decorator. The first fault is raised when the
    block ends, and names the line that called the op. Functions compile once more, with a host
    callback for each check.

    >>> with jo.checked():
    ...     _ = jax.jit(jo.invert_permutation)(jnp.array([2, 0, 0]))
    Traceback (most recent call last):
    ValueError: invert_permutation: p[2] is 0, a repeat; a permutation holds each of 0 to 2 once
    (called at ...)
    """
    if isinstance(jax.lax.iota(np.int32, 1), Tracer):
        raise RuntimeError("checked() cannot raise from compiled code; put it around the jit call")
    with _renting:
        mailbox = next(number for number in itertools.count() if number not in _faults)
        _faults[mailbox] = None
    try:
        with _mailbox(mailbox):
            yield
    finally:
        try:
            jax.effects_barrier()
        finally:
            with _renting:
                fault = _faults.pop(mailbox)
    if fault:
        raise ValueError(fault)


def line_to_report() -> str | None:
    """Inside `checked`, return the line of the caller's code that is being traced."""
    return None if _mailbox.value is None else calling_line()


def report(name: str, requirement: Requirement, line: str | None) -> None:
    """Inside `checked`, send the traced values to the host, where a fault can be described."""
    if _mailbox.value is not None:
        deliver = functools.partial(_deliver, _mailbox.value, name, line, requirement.fault)
        values = jax.lax.stop_gradient(requirement.values)
        jax.debug.callback(deliver, *_worst_example(verdict(requirement).all(), *values))


def _deliver(
    mailbox: int, name: str, line: Any, describe: Callable[..., Any], ok: Array, *values: Array
) -> None:
    if not ok and (fault := describe(*map(np.asarray, values))):
        with _renting:
            if mailbox in _faults and _faults[mailbox] is None:
                _faults[mailbox] = f"{name}: {fault} (called at {line})"


@jax.custom_batching.custom_vmap
def _worst_example(ok: Array, *values: Array) -> tuple[Array, ...]:
    """Under `vmap`, pick one failing example: JAX would unroll a callback for each of them."""
    return ok, *values


@_worst_example.def_vmap
def _pick_worst_example(
    size: int, batched: Sequence[bool], ok: Array, *values: Array
) -> tuple[tuple[Array, ...], tuple[bool, ...]]:
    def pick(x: Array) -> Array:
        worst = jnp.arange(size) == (jnp.argmin(ok) if batched[0] and size else 0)
        # A masked sum, since indexing is ambiguous where the batch is sharded explicitly.
        return x.sum(0, x.dtype, where=jnp.expand_dims(worst, range(1, x.ndim)))

    picked = [pick(x) if mapped else x for x, mapped in zip(values, batched[1:], strict=True)]
    return _worst_example(ok.all(), *picked), (False,) * len(batched)
