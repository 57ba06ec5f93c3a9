"""Choosing among the implementations of a function, by platform, shapes and preference."""

import dataclasses
import functools
import inspect
import itertools
from collections.abc import Callable, Sequence
from typing import Any, Generic, NamedTuple, ParamSpec, TypeVar

import jax
import numpy as np
from jax import lax

from jaxops.core import choices
from jaxops.core.implementation import PLAIN, Call, Implementation
from jaxops.core.sharding import on_one_device

P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])


class Preferences(NamedTuple):
    """The name that is preferred for every op, and those for single ops."""

    name: str | None = None
    by_op: frozenset[tuple[str, str]] = frozenset()

    def inside(self, op: str) -> "Preferences":
        return self._replace(name=dict(self.by_op).get(op, self.name))


# `Preferences`, or `None`. JAX's caches are keyed on it.
preferences = jax.make_user_context(None)


class _Candidate(NamedTuple):
    declared: Implementation
    implementation: Implementation  # with the changes for this function
    function: Callable[..., Any]
    is_faster: bool | Callable[[], Any]


class Dispatched(Generic[P, R]):
    """A part of some ops, written plainly, for which other implementations may stand in."""

    def __init__(self, plain: Callable[P, R], ops: Sequence[str]) -> None:
        functools.update_wrapper(self, plain)
        self.plain, self.ops = plain, ops
        self.implementations: dict[Implementation, tuple[Implementation, Callable[P, R]]] = {}
        self._signature = inspect.signature(plain)

    def implement(self, implementation: Implementation, **changes: Any) -> Callable[[F], F]:
        """Enter a function of the same parameters. `changes` are to the fields, for it alone."""

        def enter(function: F) -> F:
            own = dataclasses.replace(implementation, **changes)
            self.implementations[implementation] = own, function
            return function

        return enter

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        arguments = self._signature.bind(*args, **kwargs)
        arguments.apply_defaults()
        arrays: list[Any] = [
            x for x in jax.tree.leaves(arguments.args) if isinstance(x, jax.Array | np.ndarray)
        ]
        call = Call(**{"dtype": arrays[0].dtype if arrays else None} | arguments.arguments)
        is_whole = all(on_one_device(x) and type(x.size) is int and x.size for x in arrays)
        preferred = self._preferred()
        candidates = [] if preferred == PLAIN else self._candidates(call, is_whole, preferred)

        def run(candidates: list[_Candidate]) -> R:
            if not candidates:
                return self.plain(*args, **kwargs)
            (declared, implementation, function, is_faster), *others = candidates
            if choices.is_recording():
                gains = implementation.name == preferred or implementation.beats_jax(call)
                # One that runs anywhere has been measured on a CPU.
                is_measured = choices.platform() in (implementation.platforms or ["cpu"])
                choices.record(declared, self.ops, gains and is_measured)

            def tuned() -> R:
                with jax.named_scope(implementation.name):  # for profiles
                    return function(*arguments.args)

            if callable(is_faster):
                return lax.cond(is_faster(), tuned, lambda: run(others))
            return tuned()

        @functools.cache  # JAX traces a function once for all the platforms that share it
        def among(*usable: bool) -> Callable[[], R]:
            return lambda: run([*itertools.compress(candidates, usable)])

        def on(platform: str | None) -> Callable[[], R]:
            return among(*(each.implementation.runs_on(platform) for each in candidates))

        if choices.is_recording():
            choices.visit(self)
            return on(choices.platform())()
        platforms = sorted({p for each in candidates for p in each.implementation.platforms or ()})
        if not platforms:
            return run(candidates)
        return lax.platform_dependent(default=on(None), **{each: on(each) for each in platforms})

    def _preferred(self) -> str | None:
        if (now := preferences.value) is None:
            return None
        # A reader calls its own functions from outside the op that they serve.
        return (now.inside(self.ops[0]) if len(self.ops) == 1 else now).name

    def _candidates(self, call: Call, is_whole: bool, preferred: str | None) -> list[_Candidate]:
        """Return those that are right and pay: the preferred one first, and the rest by name."""
        found = []
        for declared, (each, function) in self.implementations.items():
            if (is_whole or not each.needs_whole_arrays) and each.supports(call) is True:
                is_faster = each.name == preferred or each.is_faster(call)
                found.append(_Candidate(declared, each, function, is_faster))
        found.sort(key=lambda c: (c.implementation.name != preferred, c.implementation.name))
        return [candidate for candidate in found if candidate.is_faster]


DISPATCHED: list[Dispatched[..., Any]] = []


def dispatched(ops: str) -> Callable[[Callable[P, R]], Dispatched[P, R]]:
    """Let a function have implementations. `ops` names the ops that call it, between spaces."""

    def declare(plain: Callable[P, R]) -> Dispatched[P, R]:
        DISPATCHED.append(function := Dispatched(plain, ops.split()))
        return function

    return declare


def implementations() -> dict[Implementation, list[str]]:
    """Return each implementation, with the names of the ops that have it."""
    found: dict[Implementation, set[str]] = {}
    for function in DISPATCHED:
        for implementation in function.implementations:
            found.setdefault(implementation, set()).update(function.ops)
    return {implementation: sorted(ops) for implementation, ops in found.items()}


def names_for(op: str | None) -> tuple[str, ...]:
    """Return the names of an op's implementations, or of every op's."""
    names = {each.name for each, ops in implementations().items() if op is None or op in ops}
    return PLAIN, *sorted(names)
