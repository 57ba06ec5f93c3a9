"""Working out, once, which nodes run and how."""

import collections
import dataclasses
from collections.abc import Container, Sequence

from jaxops.graph.nodes import Node, Subgraph, Tensor, Translation, needed, origin
from jaxops.graph.support import translated


@dataclasses.dataclass(frozen=True)
class Step:
    place: int
    node: Node
    translation: Translation
    inner: dict[str, "Schedule"]
    sized: list[object] = dataclasses.field(default_factory=list)  # the last call within the limit


@dataclasses.dataclass(frozen=True)
class Schedule:
    """The steps that make `results`.

    Attributes:
        readers: How often each tensor is read, so that it can be let go after the last time.
        sources: For each result that only passes an argument on, which argument that is.
    """

    steps: list[Step]
    results: Sequence[Tensor]
    readers: collections.Counter[Tensor]
    arguments: Sequence[Tensor] = ()
    captured: Sequence[Tensor] = ()
    sources: Sequence[int | None] = ()

    def only(self, results: Sequence[Tensor]) -> "Schedule":
        """Return the part of it that makes other results."""
        readers, steps = collections.Counter(results), list[Step]()
        wanted = {tensor.node for tensor in results}
        for step in reversed(self.steps):
            if step.place in wanted:
                steps.append(step)
                readers.update(step.node.reads)
                wanted.update(tensor.node for tensor in step.node.reads)
        return dataclasses.replace(self, steps=steps[::-1], results=results, readers=readers)


class Planner:
    """Plans for one set of given tensors. `steps` gathers those of every level."""

    def __init__(self, nodes: Sequence[Node], given: Container[Tensor]) -> None:
        self._nodes, self._given = nodes, given
        self._inner: dict[Subgraph, Schedule] = {}
        self.steps: dict[int, Step] = {}

    def plan(self, wanted: Sequence[Tensor], inner: Subgraph | None = None) -> Schedule:
        checks, within = (inner.checks, inner.members) if inner else ((), None)
        order = needed(self._nodes, [*wanted, *map(Tensor, checks)], self._given, within)
        steps = [self._step(i) for i in order]
        reads = (t for step in steps for t in step.node.reads)
        return Schedule(steps, wanted, collections.Counter([*wanted, *reads]))

    def _step(self, i: int) -> Step:
        if i not in self.steps:
            translation = translated(node := self._nodes[i])
            inner = {name: self._plan_of(node.subgraphs[name]) for name in translation.calls}
            self.steps[i] = Step(i, node, translation, inner)
        return self.steps[i]

    def _plan_of(self, inner: Subgraph) -> Schedule:
        if inner not in self._inner:
            places = {tensor: k for k, tensor in enumerate(inner.arguments)}
            self._inner[inner] = dataclasses.replace(
                self.plan(inner.results, inner),
                arguments=inner.arguments,
                captured=inner.captured,
                sources=[places.get(origin(self._nodes, t, self._given)) for t in inner.results],
            )
        return self._inner[inner]


class ShortcutPlanner(Planner):
    """Puts each shortcut in its last node's place. `plain` plans the nodes that it stands for."""

    def __init__(self, nodes: Sequence[Node], given: Container[Tensor]) -> None:
        self.plain, self._spelled, changed = Planner(nodes, given), set[Subgraph](), list(nodes)
        for i, node in enumerate(nodes):
            if node.shortcut and not any(Tensor(k) in given for k in node.shortcut.inside):
                inputs, inside, count, translate = node.shortcut
                results = tuple(Tensor(i, position) for position in range(count))
                spelled = Subgraph(inputs, results, (), inside | {i}, (), (), 1, len(inside) + 1)
                self._spelled.add(spelled)
                changed[i] = dataclasses.replace(
                    node, inputs=inputs, translate=translate, subgraphs=dict(spelled=spelled)
                )
        super().__init__(changed, given)

    def _plan_of(self, inner: Subgraph) -> Schedule:
        return self.plain._plan_of(inner) if inner in self._spelled else super()._plan_of(inner)
