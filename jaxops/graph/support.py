"""Saying what a graph needs that jaxops lacks."""

import re
from collections.abc import Iterable

from jaxops.graph.nodes import ARGUMENT, Node, Translation

_VARIABLES = re.compile(r"var(iable(v2)?|handleop)|readvariableop", re.IGNORECASE)


class UnsupportedOpError(NotImplementedError):
    """A model needs ops, attribute values or dtypes that jaxops lacks.

    The message lists all of them. `graph.unsupported` gives that list without raising, and each
    format's `translates` adds an op.
    """


def require_key(key: object) -> None:
    if key is None:
        raise UnsupportedOpError(
            "it draws random numbers; pass key=jax.random.key(...), or --seed to `jaxops run`"
        )


def missing_from(nodes: Iterable[Node], translations: Iterable[Translation]) -> list[str]:
    """Describe each thing that is missing once, with the first node that needs it."""
    users: dict[str, list[str]] = {}
    for node, translation in zip(nodes, translations, strict=True):
        for what in translation.missing:
            users.setdefault(what, []).append(node.name)
    return [
        f"{what}, in node {names[0]!r}" + (f" and {len(names) - 1} more" if names[1:] else "")
        for what, names in sorted(users.items())
    ]


def translated(node: Node) -> Translation:
    if node.translate:
        return node.translate()
    is_typed = node.type.dtype or node.op == ARGUMENT
    return Translation(None, () if is_typed else ("a dtype that JAX lacks, such as strings",))


def missing_op(op: str, reason: str | None = None) -> str:
    if _VARIABLES.fullmatch(op):
        reason = "a variable; freeze the graph"
    return f"the op {op} ({reason})" if reason else f"the op {op}"
