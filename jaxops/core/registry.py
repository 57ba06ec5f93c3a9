"""Finding an op by its name in another framework."""

from __future__ import annotations

import difflib
import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from jaxops.core.errors import NoOpNameFoundError

if TYPE_CHECKING:
    from jaxops.core.op import Op

F = TypeVar("F", bound=Callable[..., Any])

FRAMEWORKS = ("nd4j", "tensorflow", "onnx")

# Keyed by where an op is defined, so that running a notebook cell again replaces its op.
_ops: dict[tuple[str, str], Op[..., Any]] = {}


def known_framework(framework: str) -> str:
    if framework not in FRAMEWORKS:
        raise ValueError(f"framework must be one of {', '.join(FRAMEWORKS)}, got {framework!r}")
    return framework


def register(op: Op[..., Any]) -> None:
    """List `op` if it is the library's own or has a foreign name. No name serves two ops."""
    place = (op.__module__, op.__qualname__)
    for framework in FRAMEWORKS:
        for name in op.names_in(framework):
            owner = _named_in(framework).get(name)
            if owner and owner is not _ops.get(place):
                raise ValueError(f"the {framework} name {name!r} already belongs to {owner.name}")
    is_own = op.__module__.startswith("jaxops.") and not op.name.startswith("_")
    if is_own or any(map(op.names_in, FRAMEWORKS)):
        _ops[place] = op
        _named_in.cache_clear()


def translating(table: dict[str, Any], names: tuple[str, ...]) -> Callable[[F], F]:
    """Return a decorator that files a function under `names`, which no other may have."""

    def place(function: Any) -> tuple[str, str | None]:
        return function.__module__, getattr(function, "__qualname__", None)

    def file(function: F) -> F:
        for name in names:
            if place(table.get(name, function)) != place(function):
                raise ValueError(f"{name} has a translation already")
            table[name] = function
        return function

    return file


@functools.cache
def _named_in(framework: str) -> dict[str, Op[..., Any]]:
    return {name: op for op in _ops.values() for name in op.names_in(framework)}


def find_op(name: str, framework: str) -> Op[..., Any] | None:
    return _named_in(framework).get(name)


def list_ops() -> list[Op[..., Any]]:
    """Return the registered ops, ordered by name.

    >>> jo.reverse in jo.list_ops()
    True
    """
    return sorted(_ops.values(), key=lambda op: op.name)


def get_op(name: str, framework: str = "nd4j") -> Op[..., Any]:
    """Return the op that `"nd4j"`, `"tensorflow"` or `"onnx"` calls `name`.

    >>> jo.get_op("ReverseV2", "tensorflow")
    <op reverse>
    """
    named = _named_in(known_framework(framework))
    if name not in named:
        raise NoOpNameFoundError(f"no op has the {framework} name {name!r}{suggest(name, named)}")
    return named[name]


def suggest(name: str, known: dict[str, Any]) -> str:
    """Finish the message about an unknown name with the nearest known ones."""
    spellings = {each.lower(): each for each in reversed(known)}
    near = [repr(spellings[each]) for each in difflib.get_close_matches(name.lower(), spellings)]
    return f"; did you mean {' or '.join(near)}?" if near else ""
