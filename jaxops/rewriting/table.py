"""The table of rewrites, each for a pattern or for a single primitive."""

import collections
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

from jaxops.rewriting.match import Candidate, MatchResult, Rewrite
from jaxops.rewriting.patterns import Pattern
from jaxops.rewriting.replacement import Replacement, why_unsupported

F = TypeVar("F", bound=Callable[..., MatchResult])

# Most of these belong to no layer, so `explain` has nothing to say of one that cannot be examined.
EVERYDAY = {"jit", "reshape"}


class Entry(NamedTuple):
    rewrite: Callable[..., MatchResult]
    any_batch: bool


PRIMITIVES: dict[str, list[Entry]] = collections.defaultdict(list)
PATTERNS: dict[Pattern, Entry] = {}


def rewrites(*targets: Pattern | str, any_batch: bool = False) -> Callable[[F], F]:
    """Enter a function that takes a pattern's `Match`, or a primitive's `Candidate` and parameters.

    It meets only arrays of known shapes, whole on one device. With `any_batch`, their first axis
    may be symbolic or sharded.
    """

    def enter(rewrite: F) -> F:
        for target in targets:
            if isinstance(target, Pattern):
                PATTERNS[target] = Entry(rewrite, any_batch)
            else:
                PRIMITIVES[target].append(Entry(rewrite, any_batch))
        return rewrite

    return enter


def consult(candidate: Candidate) -> Replacement | str | None:
    """Return the first rewrite that can be used and pays, or else the first reason."""
    reason = None
    for result, any_batch in _results(candidate):
        outcome = (
            Replacement.of(candidate, result, any_batch) if isinstance(result, Rewrite) else result
        )
        if isinstance(outcome, Replacement):
            return outcome
        reason = reason or outcome
    return reason


def near_miss(candidate: Candidate) -> str | None:
    return next(filter(None, (pattern.near_miss(candidate) for pattern in PATTERNS)), None)


def _results(candidate: Candidate) -> Iterator[tuple[MatchResult, bool]]:
    equation, name = candidate.equation, candidate.equation.primitive.name
    atoms = [*equation.invars, *equation.outvars]
    for rewrite, any_batch in PRIMITIVES.get(name, ()):
        if reason := why_unsupported(atoms, any_batch):
            yield None if name in EVERYDAY else reason, any_batch
        else:
            yield _asked(rewrite, candidate, **equation.params), any_batch
    for pattern, (rewrite, any_batch) in PATTERNS.items():
        for match in pattern.matches(candidate):
            yield why_unsupported(atoms, any_batch) or _asked(rewrite, match), any_batch


def _asked(
    rewrite: Callable[..., MatchResult], subject: object, /, **params: object
) -> MatchResult:
    try:
        return rewrite(subject, **params)
    except ValueError as error:  # JAX takes windows and sizes that the ops refuse
        return str(error)
