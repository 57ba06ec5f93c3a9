"""The steps of a normal form, and the arrays that hold them."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxops.core.types import Shape
from jaxops.rewriting.compat import Atom, Equation


@dataclasses.dataclass(eq=False)
class Node:
    """One step. Its operands' axes are numbered as its own, and then those that it reduces."""

    op: str
    shape: Shape
    dtype: Any
    operands: Sequence["Term"] = ()
    reduced: Shape = ()
    value: float | None = None  # of a "number"
    equation: Equation = None  # its own, which may lie inside a call
    made_by: Equation = None  # that, or the outermost call around it
    held_in: tuple[Atom, "Term"] | None = None  # a variable of the outermost jaxpr, if any is it
    is_shared: bool = False


class Term(NamedTuple):
    """An array that holds a node. Each axis of the node is one of its `axes`, or has length 1."""

    node: Node
    axes: tuple[int | None, ...]

    @classmethod
    def of(cls, node: Node) -> "Term":
        return cls(node, tuple(None if n == 1 else i for i, n in enumerate(node.shape)))

    def moved(self, places: Any) -> "Term":
        return Term(self.node, tuple(None if a is None else places[a] for a in self.axes))

    @property
    def operands(self) -> list["Term"]:
        """Those of a node that reduces nothing, in this array's axes."""
        return [operand.moved(self.axes) for operand in self.node.operands]


def number(value: Any, dtype: Any) -> Term:
    with np.errstate(all="ignore"):
        return Term.of(Node("number", (), dtype, value=float(np.array(value).astype(dtype))))
