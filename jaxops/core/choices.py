"""Learning which implementations a function would use, by tracing it."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax

from jaxops.core.implementation import Implementation
from jaxops.core.precision import is_inexact
from jaxops.core.primitive import replaced


class Choice(NamedTuple):
    """An implementation of some `ops`, or `None` for an op as a whole, and whether it beats JAX."""

    implementation: Implementation | None
    ops: Sequence[str]
    beats_jax: bool


@dataclasses.dataclass(eq=False)
class Recording:
    """The choices made for a platform, and the dispatched functions that were called."""

    platform: str
    in_a_loop: bool = False
    choices: list[Choice] = dataclasses.field(default_factory=list)
    visited: set[Any] = dataclasses.field(default_factory=set)


# No two recordings are equal, so no cache of JAX's can hide a choice from one.
_recording = jax.make_user_context(None)


def is_recording() -> bool:
    return _recording.value is not None


def is_in_a_loop() -> bool:
    """Say whether the call is known to stand in a loop or a branch, where XLA optimises less."""
    return is_recording() and _recording.value.in_a_loop


def platform() -> str:
    return _recording.value.platform


def visit(function: Any) -> None:
    _recording.value.visited.add(function)


def record(implementation: Implementation | None, ops: Sequence[str], beats_jax: bool) -> None:
    _recording.value.choices.append(Choice(implementation, ops, beats_jax))


def recorded(
    function: Callable[..., Any], *types: Any, platform: str, in_a_loop: bool = False
) -> Recording:
    with _recording(recording := Recording(platform, in_a_loop)):
        jax.eval_shape(function, *types)
    return recording


def with_gradient(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return `function` with its backward pass too, for which its results serve as cotangents."""

    def both(*args: Any) -> Any:
        ys, pullback, out = vjp_of_floats(function, *args)
        return out, pullback(ys)

    return both


def vjp_of_floats(function: Callable[..., Any], *args: Any) -> tuple[list[Any], Any, Any]:
    """Return the float results, their pullback to the float arguments, and all the results."""
    leaves, structure = jax.tree.flatten(args)
    floats = [i for i, leaf in enumerate(leaves) if is_inexact(leaf)]

    def results(*changed: Any) -> tuple[list[Any], Any]:
        out = function(*jax.tree.unflatten(structure, replaced(leaves, floats, changed)))
        return [*filter(is_inexact, jax.tree.leaves(out))], out

    return jax.vjp(results, *(leaves[i] for i in floats), has_aux=True)
