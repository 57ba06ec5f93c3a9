"""A graph as the readers hand it over, and the order in which its nodes can run."""

import dataclasses
import graphlib
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

INPUT = "input"  # the op of a node that has to be fed
ARGUMENT = "argument"  # and of one that a subgraph's caller sets

DEEPEST = 16  # levels of loops, conditionals and calls
MOST_NODES = 2**20  # in a subgraph, with each of its calls written out


class TensorType(NamedTuple):
    """What a file declares of an input. `None` stands for a size, or a shape, that is free."""

    shape: tuple[int | None, ...] | None
    dtype: np.dtype[Any] | None

    def __repr__(self) -> str:
        sizes = (
            ["..."] if self.shape is None else ["?" if n is None else str(n) for n in self.shape]
        )
        return f"{self.dtype or 'unsupported'}[{', '.join(sizes)}]"

    def allows(self, shape: Sequence[Any]) -> bool:
        if self.shape is None:
            return True
        sizes = zip(self.shape, shape, strict=False)
        return len(shape) == len(self.shape) and all(n in (None, own) for n, own in sizes)


class Tensor(NamedTuple):
    node: int  # a position in the graph's list
    position: int = 0  # among that node's results


class Translation(NamedTuple):
    """How to run a node: a function of its inputs, or else what is missing.

    Attributes:
        may_overflow: Its integer results can be far larger than its operands.
        draws: It takes a key first, or `None` if the caller gave none.
        is_seeded: Without a key it gives a first draw, which a loop would wrongly repeat.
        calls: The node's subgraphs that it takes, by keyword, as functions.
    """

    run: Callable[..., Any] | None
    missing: tuple[str, ...] = ()
    may_overflow: bool = True
    draws: bool = False
    is_seeded: bool = False
    calls: tuple[str, ...] = ()


@dataclasses.dataclass(frozen=True, eq=False)
class Subgraph:
    """A branch, a loop's test or body, or a function. Its nodes lie in the graph's one list.

    Attributes:
        checks: Nodes that run though no result reads them.
        members: The nodes that run in it. All else that they read is an argument or `captured`.
        awaited: The nodes outside it that must run first.
        depth: How many levels of subgraphs it is, with those inside it.
        size: How many nodes it has, with those inside it.
    """

    arguments: tuple[Tensor, ...]
    results: tuple[Tensor, ...]
    checks: tuple[int, ...]
    members: frozenset[int]
    captured: tuple[Tensor, ...]
    awaited: tuple[int, ...]
    depth: int
    size: int


class Shortcut(NamedTuple):
    """A layer that a node and some before it spell out, and that one op may compute.

    Attributes:
        inside: Those earlier nodes. If one of them is fed, the shortcut is not taken.
        translate: Gives a function of the `inputs`, which also gets the nodes as `spelled`.
    """

    inputs: tuple[Tensor, ...]
    inside: frozenset[int]
    results: int
    translate: Callable[[], Translation]


@dataclasses.dataclass(frozen=True, eq=False)
class Node:
    """An op or, without `translate`, a stored `value` or an input to be fed.

    Attributes:
        after: Nodes that must run first, though their results are not read.
        translate: Asked when a function is made, so a user can add a translation after loading.
        type: Of the first result, as far as the file declares it.
        is_check: It fails on a false condition. Traced, that reaches every output.
        passes_on: Each of its results is its first input.
        is_inner: It lies in a loop or a conditional of a flat graph, so is no likely output.
        is_gate: Values enter such a loop or conditional through it, and outputs cannot.
        is_made: A reader made it, or it lies in a function. Its name is not the graph's.
    """

    name: str
    op: str
    inputs: tuple[Tensor, ...] = ()
    after: tuple[int, ...] = ()
    translate: Callable[[], Translation] | None = None
    value: np.ndarray | None = None
    type: TensorType = TensorType(None, None)  # noqa: RUF009, it is immutable
    is_check: bool = False
    passes_on: bool = False
    is_inner: bool = False
    is_gate: bool = False
    is_made: bool = False
    subgraphs: Mapping[str, Subgraph] = dataclasses.field(default_factory=dict)
    shortcut: Shortcut | None = None

    def __str__(self) -> str:
        return f"node {self.name!r} ({self.op})"

    @property
    def reads(self) -> tuple[Tensor, ...]:
        return (*self.inputs, *(t for inner in self.subgraphs.values() for t in inner.captured))

    @property
    def awaits(self) -> tuple[int, ...]:
        return (*self.after, *(i for inner in self.subgraphs.values() for i in inner.awaited))


def subgraph(
    nodes: Sequence[Node],
    arguments: Iterable[Tensor],
    results: Iterable[Tensor],
    is_inside: Callable[[Tensor], bool],
    checks: Iterable[int] = (),
) -> Subgraph:
    """Gather the nodes that make `results`, back to the arguments and to what is not inside."""
    arguments, results, checks = tuple(arguments), tuple(results), tuple(checks)
    bound, members = {t.node for t in arguments}, set[int]()
    captured, awaited = set[Tensor](), set[int]()
    pending = [*((t, True) for t in results), *((Tensor(i), False) for i in checks)]
    while pending:
        tensor, is_read = pending.pop()
        if tensor.node in bound or tensor.node in members:
            continue
        if is_inside(tensor):
            members.add(tensor.node)
            node = nodes[tensor.node]
            pending += [
                *((t, True) for t in node.reads),
                *((Tensor(i), False) for i in node.awaits),
            ]
        elif is_read:
            captured.add(tensor)
        else:
            awaited.add(tensor.node)
    depth, size = 1, len(members)
    for i in members:
        for inner in nodes[i].subgraphs.values():
            depth, size = max(depth, inner.depth + 1), size + inner.size
            require_within_limits(str(nodes[i]), depth, size)
    outside = tuple(sorted(captured)), tuple(sorted(awaited))
    return Subgraph(arguments, results, checks, frozenset(members), *outside, depth, size)


def require_within_limits(what: str, depth: int, size: int = 0) -> None:
    if depth > DEEPEST:
        raise ValueError(
            f"{what} nests loops, conditionals and calls past the limit of {DEEPEST} levels"
        )
    if size > MOST_NODES:
        raise ValueError(
            f"{what}, with its calls written out, passes the limit of {MOST_NODES} nodes"
        )


def origin(nodes: Sequence[Node], tensor: Tensor, given: Container[Tensor] = ()) -> Tensor:
    """Follow a tensor back through the nodes that only pass it on."""
    while tensor not in given and nodes[tensor.node].passes_on and nodes[tensor.node].inputs:
        tensor = nodes[tensor.node].inputs[0]
    return tensor


def needed(
    nodes: Sequence[Node],
    wanted: Iterable[Tensor],
    given: Container[Tensor] = (),
    within: Container[int] | None = None,
) -> list[int]:
    """Return the nodes that make the `wanted` tensors from the `given` ones, in running order."""

    def makers(tensors: Iterable[Tensor]) -> list[int]:
        return [t.node for t in tensors if t not in given and (within is None or t.node in within)]

    earlier: dict[int, list[int]] = {}
    pending = makers(wanted)
    while pending:
        if (i := pending.pop()) not in earlier:
            earlier[i] = makers([*nodes[i].reads, *map(Tensor, nodes[i].awaits)])
            pending += earlier[i]
    return in_order(nodes, earlier)


def in_order(nodes: Sequence[Node], earlier: Mapping[int, Iterable[int]]) -> list[int]:
    try:
        return list(graphlib.TopologicalSorter(earlier).static_order())
    except graphlib.CycleError as error:
        names = [repr(nodes[i].name) for i in error.args[1]]
        raise ValueError(
            f"a cycle runs through {' -> '.join(names[:8])}{' ...' * (len(names) > 8)}"
        ) from None
