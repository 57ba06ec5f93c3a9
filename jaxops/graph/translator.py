"""Matching a format's nodes with the functions that run them."""

import functools
import inspect
import typing
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, TypeVar

import numpy as np

from jaxops.core import registry
from jaxops.core.op import Op
from jaxops.graph.nodes import Subgraph, Translation
from jaxops.graph.support import missing_op

F = TypeVar("F", bound=Callable[..., Any])


class Translator:
    """One format's table. A node runs only through an entry, since a shared name proves nothing.

    A user's translation comes first, then a user's op with that name, then the library's entry.

    Args:
        framework: The format's key among an op's foreign names.
        is_moot: Says of an attribute's name and value that an entry need not take it.
    """

    def __init__(
        self, framework: str, is_moot: Callable[[str, Any], bool] = lambda name, value: False
    ) -> None:
        self.framework, self._is_moot = framework, is_moot
        self.library: dict[str, Callable[..., Any]] = {}
        self.users: dict[str, Callable[..., Any]] = {}
        self.bounded: set[str] = set()  # entries whose integers are positions or counts
        self.drawing: set[str] = set()  # entries that take a key first
        self.wiring: dict[str, Any] = {}  # the part that a name plays in flat control flow
        self.refused: dict[str, str] = {}  # why, for the names that will never have an entry

    def entry(self, *names: str) -> Callable[[F], F]:
        """Return a decorator for the library's translation of `names`."""
        return functools.partial(_file, self.library, names)

    def users_entry(self, *names: str) -> Callable[[F], F]:
        return functools.partial(_file, self.users, names)

    def directly(self, *names: str) -> None:
        """Enter the ops with these names, which take the node's inputs and mean the same."""
        for name in names:
            self.entry(name)(self.op(name))

    def op(self, name: str) -> Op[..., Any]:
        """Return the library's op with this name in the format."""
        return registry.library.named[self.framework][name]

    def find(self, name: str) -> Callable[..., Any] | None:
        users_op = registry.users.named[self.framework].get(name)
        return self.users.get(name) or users_op or self.library.get(name)

    def unbound(self, name: str) -> Translation:
        """Return the function for a node that has no named attributes, or what is missing."""
        if not (function := self.find(name)):
            return Translation(None, (missing_op(name, self.refused.get(name)),))
        is_ours = function is self.library.get(name)
        op = registry.library.named[self.framework].get(name) if is_ours else function
        is_bounded = (is_ours and name in self.bounded) or (isinstance(op, Op) and not op.overflows)
        return Translation(
            function, may_overflow=not is_bounded, draws=is_ours and name in self.drawing
        )

    def bound(self, name: str, attributes: Mapping[str, Any], **facts: Any) -> Translation:
        """The same, with the attributes, and any `facts` that it asks for, as its keywords."""
        if not (function := (translation := self.unbound(name)).run):
            return translation
        taken = {} if isinstance(function, Op) else _keywords_of(function)
        given, missing = {**attributes, **facts, "op": name}, []
        for key, value in attributes.items():
            if key in taken:
                if not _allows(taken[key].annotation, value):
                    missing.append(f"{name} with {key}={value!r}")
            elif not self._is_moot(key, value):
                missing.append(f"{name} with the attribute {key}")
        absent = [key for key, p in taken.items() if p.default is p.empty and key not in given]
        missing += [f"{name} without the attribute {key}" for key in absent]
        run = functools.partial(function, **{key: given[key] for key in taken if key in given})
        calls = [key for key in taken if isinstance(given.get(key), Subgraph)]
        for key in taken:
            if type(many := given.get(key)) is tuple and many and isinstance(many[0], Subgraph):
                calls += (names := [f"{key} {k}" for k in range(len(many))])
                run = functools.partial(_with_a_tuple, run, key, names)
        return translation._replace(run=run, missing=tuple(missing), calls=tuple(calls))


def _with_a_tuple(run: Any, key: str, names: list[str], /, *inputs: Any, **bodies: Any) -> Any:
    """A node names each of its subgraphs, but an attribute can list several."""
    many = tuple(map(bodies.pop, names))
    return run(*inputs, **bodies, **{key: many})


def _file(table: dict[str, Callable[..., Any]], names: tuple[str, ...], function: F) -> F:
    for name in names:
        if registry.place_of(table.get(name, function)) != registry.place_of(function):
            raise ValueError(f"{name} has a translation already")
        table[name] = function
    return function


@functools.cache
def _keywords_of(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    parameters = inspect.signature(function, eval_str=True).parameters
    return {name: p for name, p in parameters.items() if p.kind is p.KEYWORD_ONLY}


def _allows(annotation: Any, value: Any) -> bool:
    """A `Literal` lists the supported values, and `Annotated` may carry a test for them."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Annotated:
        return all(test(value) for test in arguments[1:] if callable(test))
    return origin is not Literal or (not isinstance(value, np.ndarray) and value in arguments)
