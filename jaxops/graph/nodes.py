"""A graph as the readers hand it over, and the order in which its nodes can run."""

import dataclasses
import graphlib
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

INPUT = "input"  # the op of a node that has to be fed


class TensorType(NamedTuple):
    """What a file declares of an input. `None` stands for a size, or a shape, that is free."""

    shape: tuple[int | None, ...] | None
    dtype: np.dtype[Any] | None

    def __repr__(self) -> str:
        sizes = (
            ["..."] if self.shape is None else ["?" if n is None else str(n) for n in self.shape]
        )
        return f"{self.dtype or 'unsupported'}[{', '.join(sizes)}]"


class Tensor(NamedTuple):
    node: int  # a position in the graph's list
    position: int = 0  # among that node's results


class Translation(NamedTuple):
    """How to run a node: a function of its inputs, or else what is missing.

    With `may_overflow`, its integer results can be far larger than its operands. One that `draws`
    random numbers takes a key first.
    """

    run: Callable[..., Any] | None
    missing: tuple[str, ...] = ()
    may_overflow: bool = True
    draws: bool = False


@dataclasses.dataclass(frozen=True, eq=False)
class Node:
    """An op or, without `translate`, a stored `value` or an input to be fed.

    Attributes:
        after: Nodes that must run first, though their results are not read.
        translate: Asked when a function is made, so a user can add a translation after loading.
        type: Of the first result, as far as the file declares it.
        is_check: It fails on a false condition. Traced, it gives NaN, which marks every output.
        closes_loop: Its result flows back to an earlier node, so that is not a cycle.
    """

    name: str
    op: str
    inputs: tuple[Tensor, ...] = ()
    after: tuple[int, ...] = ()
    translate: Callable[[], Translation] | None = None
    value: np.ndarray | None = None
    type: TensorType = TensorType(None, None)  # noqa: RUF009, it is immutable
    is_check: bool = False
    closes_loop: bool = False

    def __str__(self) -> str:
        return f"node {self.name!r} ({self.op})"


def needed(nodes: Sequence[Node], wanted: Iterable[Tensor], given: Collection[Tensor]) -> list[int]:
    """Return the nodes that make the `wanted` tensors from the `given` ones, in running order."""
    earlier: dict[int, list[int]] = {}
    pending = [tensor.node for tensor in wanted if tensor not in given]
    while pending:
        if (i := pending.pop()) not in earlier:
            reads = [tensor.node for tensor in nodes[i].inputs if tensor not in given]
            reads += [j for j in nodes[i].after if Tensor(j) not in given]
            earlier[i] = [j for j in reads if not nodes[j].closes_loop]
            pending += reads
    try:
        return list(graphlib.TopologicalSorter(earlier).static_order())
    except graphlib.CycleError as error:
        names = [repr(nodes[i].name) for i in error.args[1]]
        raise ValueError(
            f"a cycle runs through {' -> '.join(names[:8])}{' ...' * (len(names) > 8)}"
        ) from None
