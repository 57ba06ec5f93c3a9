"""Arrays whose axes have labels, so that a rewrite need not know their layout."""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import jax.numpy as jnp
from jax import Array, lax

from jaxops.rewriting.compat import Atom
from jaxops.rewriting.terms import Node, Term


class Label(NamedTuple):
    number: int
    length: int


Labels: TypeAlias = tuple[Label | None, ...]  # an axis of length 1 has none
Group: TypeAlias = tuple[Label, ...]


class LabelledArray(NamedTuple):
    array: Array
    labels: Labels

    def grouped(self, *groups: Group) -> Array:
        """Give the array one axis for each group, of length 1 if it varies along none of it."""
        own = [*filter(None, self.labels)]
        x = self.array.reshape([label.length for label in own])
        order = [label for group in groups for label in group]
        x = x.transpose([own.index(label) for label in order if label in own])
        x = x.reshape([label.length if label in own else 1 for label in order])
        shapes = [[a.length if {*group} & {*own} else 1 for a in group] for group in groups]
        x = jnp.broadcast_to(x, [n for shape in shapes for n in shape])
        return x.reshape([*map(math.prod, shapes)])

    def like(self, labels: Labels) -> Array:
        """Lay the array out to broadcast against one with these labels."""
        if labels == self.labels:
            return self.array
        return self.grouped(*((label,) if label else () for label in labels))


def ungrouped(x: Array, *groups: Group) -> LabelledArray:
    labels = tuple(label for group in groups for label in group)
    return LabelledArray(x.reshape([label.length for label in labels]), labels)


class Operand(NamedTuple):
    """A node of the normal form, with a label for each of its axes."""

    node: Node
    labels: Labels

    def holding(self, term: Term) -> "Operand":
        """Return the term's node, given that these labels are those of the term's array."""
        return Operand(term.node, term.moved(self.labels).axes)  # type: ignore[arg-type]

    def factors(self, op: str, depth: int = 4) -> list["Operand"]:
        """Split the steps of one kind, such as `and`, into their operands."""
        if self.node.op != op or not depth:
            return [self]
        return [x for term in self.node.operands for x in self.holding(term).factors(op, depth - 1)]


def _power(x: Array, exponent: float) -> Array:
    if exponent == -0.5:
        return lax.rsqrt(x)
    return x ** (int(exponent) if exponent % 1 == 0 else exponent)


# The nodes that the normal form makes up, and that no variable need hold.
_COMPUTED: dict[str, Callable[..., Array]] = {
    "number": jnp.asarray,
    "mul": lambda *factors: functools.reduce(jnp.multiply, factors),
    "pow": _power,
    "not": jnp.logical_not,
    "and": jnp.logical_and,
}


def is_readable(node: Node) -> bool:
    """Say whether a node can be had from the variables of the outermost jaxpr."""
    if node.held_in or node.value is not None:
        return True
    has_an_exponent = node.op != "pow" or node.operands[1].node.value is not None
    return (
        node.op in _COMPUTED and has_an_exponent and all(is_readable(t.node) for t in node.operands)
    )


@dataclasses.dataclass(frozen=True)
class Expression:
    """How to get an operand from some arrays. It holds no part of a jaxpr, and can key a cache."""

    op: str | int  # or the position of an array
    labels: Labels
    operands: tuple["Expression | float", ...] = ()

    @classmethod
    def of(cls, operand: Operand, atoms: list[Atom]) -> "Expression":
        """Add the variables that it reads to `atoms`."""
        node = operand.node
        if node.value is not None:
            return cls("number", (), (node.value,))
        if not node.held_in:
            parts = (
                cls.of(x, atoms) if x.node.value is None else x.node.value
                for x in map(operand.holding, node.operands)
            )
            return cls(node.op, operand.labels, tuple(parts))
        var, term = node.held_in
        atoms.append(var)
        labels = dict(zip(term.axes, operand.labels, strict=True))
        return cls(len(atoms) - 1, tuple(map(labels.get, range(var.aval.ndim))))

    def __call__(self, arrays: Sequence[Array]) -> LabelledArray:
        if isinstance(self.op, int):
            return LabelledArray(jnp.asarray(arrays[self.op]), self.labels)
        parts = (x(arrays).like(self.labels) if callable(x) else x for x in self.operands)
        y = _COMPUTED[self.op](*parts)
        return LabelledArray(
            y, tuple(a if n != 1 else None for a, n in zip(self.labels, y.shape, strict=True))
        )
