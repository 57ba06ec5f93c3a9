"""Finding an op by its name in another framework."""

import difflib
from collections.abc import Callable, Iterable
from typing import Any

from jaxops.core.definition import FRAMEWORKS, known_framework
from jaxops.core.errors import NoOpNameFoundError
from jaxops.core.op import Op


def place_of(function: Callable[..., Any]) -> tuple[str, str | None]:
    """Say where a function is defined. Running a notebook cell again then replaces its own."""
    return function.__module__, getattr(function, "__qualname__", None)


class Catalogue:
    """Some ops, among which no foreign name serves two."""

    def __init__(self) -> None:
        self.ops: dict[Any, Op[..., Any]] = {}
        self.named: dict[str, dict[str, Op[..., Any]]] = {name: {} for name in FRAMEWORKS}

    def add(self, op: Op[..., Any]) -> None:
        replaced = self.ops.get(place_of(op))
        for framework, named in self.named.items():
            for name in op.names_in(framework):
                if (owner := named.get(name)) and owner is not replaced:
                    raise ValueError(
                        f"the {framework} name {name!r} already belongs to {owner.name}"
                    )
        self.ops[place_of(op)] = op
        for framework, named in self.named.items():
            for name in replaced.names_in(framework) if replaced else ():
                named.pop(name, None)
            named.update(dict.fromkeys(op.names_in(framework), op))


# Apart, so that a name which the library gains later takes nothing from a user who had it first.
library, users = Catalogue(), Catalogue()


def register(op: Op[..., Any]) -> None:
    """List `op` if it is the library's own or has a foreign name."""
    if op.family:
        library.add(op)
    elif any(map(op.names_in, FRAMEWORKS)):
        users.add(op)


def list_ops() -> list[Op[..., Any]]:
    """Return the library's ops, and those of yours that have a foreign name.

    Returns:
        A list of `Op`, ordered by name.

    Examples:
        >>> jo.reverse in jo.list_ops()
        True
    """
    return sorted([*library.ops.values(), *users.ops.values()], key=lambda op: op.name)


def get_op(name: str, framework: str = "nd4j") -> Op[..., Any]:
    """Return an op by its name in another library. An op of yours comes first.

    Args:
        name: The name in that library.
        framework: `"nd4j"`, `"tensorflow"` or `"onnx"`.

    Returns:
        The op, which takes its own Python arguments.

    Raises:
        NoOpNameFoundError: If no op has that name.
        ValueError: If `framework` is unknown.

    Examples:
        >>> jo.get_op("ReverseV2", "tensorflow")
        <op reverse>
    """
    named = library.named[known_framework(framework)] | users.named[framework]
    if name not in named:
        raise NoOpNameFoundError(f"no op has the {framework} name {name!r}{suggest(name, named)}")
    return named[name]


def suggest(name: str, known: Iterable[str]) -> str:
    """Finish the message about an unknown name with the nearest known ones."""
    spellings = {each.lower(): each for each in reversed([*known])}
    near = [repr(spellings[each]) for each in difflib.get_close_matches(name.lower(), spellings)]
    return f"; did you mean {' or '.join(near)}?" if near else ""


def callee(op: Op[..., Any]) -> str:
    """Spell the op as it is reached from `jaxops`."""
    if op.family and op.exported:
        return f"{op.namespace}.{op.name}" if op.namespace else op.name
    framework = next(filter(op.names_in, FRAMEWORKS))
    arguments = [op.name_in(framework), *[framework] * (framework != "nd4j")]
    return f"get_op({', '.join(map(repr, arguments))})"


def point_to(name: str) -> str:
    """Finish the message about a name that `jaxops` lacks, if an op has it somewhere else."""
    ops = [op for op in library.ops.values() if op.name == name]
    ops += [named[name] for named in library.named.values() if name in named]
    return f"; see jaxops.{callee(ops[0])}" if ops else ""
