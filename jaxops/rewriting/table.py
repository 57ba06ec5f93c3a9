"""The table of rewrites, each for a pattern or for a single primitive."""

import collections
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

from jaxops.rewriting.match import Candidate, MatchResult, Rewrite
from jaxops.rewriting.patterns import Pattern
from jaxops.rewriting.replacement import Arrays, Replacement, why_unsupported

F = TypeVar("F", bound=Callable[..., MatchResult])

# Most of these belong to no layer, so `explain` has nothing to say of one that cannot be examined.
EVERYDAY = {"add", "dot_general", "jit", "reduce_sum", "reshape", "scan"}
# Other rewrites gain by an op's rule, which a backward pass that is already written will not run.
IN_A_BACKWARD_PASS = {
    "conv_general_dilated",
    "ragged_dot_general",
    "random_bits",
    "select_and_scatter_add",
}


class Entry(NamedTuple):
    rewrite: Callable[..., MatchResult]
    arrays: Arrays


PRIMITIVES: dict[str, list[Entry]] = collections.defaultdict(list)
PATTERNS: dict[Pattern, Entry] = {}


def rewrites(
    *targets: Pattern | str, any_batch: bool = False, any_dtype: bool = False
) -> Callable[[F], F]:
    """Enter a function that takes a pattern's `Match`, or a primitive's `Candidate` and parameters.

    It meets only real arrays of known shapes, whole on one device. With `any_batch`, their first
    axis may be symbolic or sharded. With `any_dtype`, they may be complex numbers or keys.
    """

    def enter(rewrite: F) -> F:
        for target in targets:
            if isinstance(target, Pattern):
                PATTERNS[target] = Entry(rewrite, Arrays(any_batch, any_dtype))
            else:
                PRIMITIVES[target].append(Entry(rewrite, Arrays(any_batch, any_dtype)))
        return rewrite

    return enter


def consult(candidate: Candidate) -> Replacement | str | None:
    """Return the first rewrite that can be used and pays, or else the first reason."""
    reason = None
    for result, arrays in _results(candidate):
        outcome = (
            Replacement.of(candidate, result, arrays) if isinstance(result, Rewrite) else result
        )
        if isinstance(outcome, Replacement):
            return outcome
        reason = reason or outcome
    return reason


def near_miss(candidate: Candidate) -> str | None:
    return next(filter(None, (pattern.near_miss(candidate) for pattern in PATTERNS)), None)


def _results(candidate: Candidate) -> Iterator[tuple[MatchResult, Arrays]]:
    """Patterns come first, since each takes in more than its last step."""
    equation, name = candidate.equation, candidate.equation.primitive.name
    atoms = [*equation.invars, *equation.outvars]
    if candidate.place.in_a_backward_pass and name not in IN_A_BACKWARD_PASS:
        return
    for pattern, (rewrite, arrays) in PATTERNS.items():
        for match in pattern.matches(candidate):
            yield why_unsupported(atoms, *arrays) or _asked(rewrite, match), arrays
    for rewrite, arrays in PRIMITIVES.get(name, ()):
        if reason := why_unsupported(atoms, *arrays):
            yield None if name in EVERYDAY else reason, arrays
        else:
            yield _asked(rewrite, candidate, **equation.params), arrays


def _asked(
    rewrite: Callable[..., MatchResult], subject: object, /, **params: object
) -> MatchResult:
    try:
        return rewrite(subject, **params)
    except ValueError as error:  # JAX takes windows and sizes that the ops refuse
        return str(error)
