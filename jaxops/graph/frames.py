"""Turning the flat control flow of TensorFlow 1 and SameDiff into loops and conditionals.

There, a switch sends a value down one of two sides, and the other is dead up to a merge. A loop's
variable goes through an enter, a merge with its next value, a switch, and an exit. So each tensor
has guards: the frames that it lies in and the sides that it lies on. They mark out the subgraphs.
"""

import collections
import dataclasses
import functools
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import jax.numpy as jnp
import numpy as np

from jaxops.core.values import holds_tracer
from jaxops.graph import branches, loops
from jaxops.graph.nodes import (
    DEEPEST,
    Node,
    Subgraph,
    Tensor,
    Translation,
    in_order,
    origin,
    require_within_limits,
    subgraph,
)

Kind: TypeAlias = Literal["switch", "merge", "enter", "exit", "next", "test"]
Guards: TypeAlias = frozenset[tuple[Any, Any]]  # a condition and a side, or "frame" and its name


class Role(NamedTuple):
    kind: Kind
    frame: Hashable = None  # which an enter leads into
    sides: int | None = None  # of a switch on an index, the last of which is its default


def structured(nodes: Sequence[Node], roles: Mapping[int, Role]) -> list[Node]:
    """Return the nodes, each in its place, and after them one for each loop and conditional."""
    return _Structuring(nodes, roles).finished() if roles else list(nodes)


class _Structuring:
    def __init__(self, nodes: Sequence[Node], roles: Mapping[int, Role]) -> None:
        self._flat, self._roles, self._nodes = nodes, roles, list(nodes)
        self._guards: dict[int, Guards] = {}
        self._levels: dict[int, int] = {}  # the most merges on a path to the node
        self._exits: dict[Any, list[int]] = collections.defaultdict(list)
        self._variables: dict[Any, list[int]] = collections.defaultdict(list)
        self._merges: dict[Any, list[int]] = collections.defaultdict(list)
        self._sides: dict[Tensor, int] = {}  # for each condition that is an index
        for i, role in roles.items():
            n, least = len(nodes[i].inputs), 1 + (role.kind == "switch")
            if n < least or (n > least and role.kind != "merge"):
                raise ValueError(f"{nodes[i]} cannot have {n} inputs")

    def finished(self) -> list[Node]:
        earlier = {i: self._before(i) for i in range(len(self._flat))}
        for i in in_order(self._flat, earlier):
            level = max((self._levels[j] for j in earlier[i]), default=0)
            self._levels[i] = level + (self._kind(i) == "merge")
            self._place(i)
        # Inner ones come first, since a subgraph gathers what is inside it by then.
        parts: list[tuple[int, Callable[[Any], None], Any]] = [
            *((len(self._guards[own[0]]), self._add_loop, key) for key, own in self._exits.items()),
            *(
                (len(self._guards[own[0]]), self._add_choice, key)
                for key, own in self._merges.items()
            ),
        ]
        for _, add, key in sorted(parts, key=lambda part: -part[0]):
            add(key)
        return self._nodes

    def _kind(self, i: int) -> Kind | None:
        return self._roles[i].kind if i in self._roles else None

    def _before(self, i: int) -> list[int]:
        node = self._flat[i]
        reads = [t.node for t in node.inputs]
        return [
            *node.after,
            *(j for j in reads if (self._kind(i), self._kind(j)) != ("merge", "next")),
        ]

    def _guards_of(self, tensor: Tensor) -> Guards:
        if self._kind(tensor.node) != "switch":
            return self._guards[tensor.node]
        return self._guards[tensor.node] | {(self._condition(tensor.node), tensor.position)}

    def _condition(self, switch: int) -> Tensor:
        return origin(self._flat, self._flat[switch].inputs[1])  # one test can have two names

    def _place(self, i: int) -> None:
        """Find a node's guards, and leave of the plumbing only what passes values on."""
        node, kind = self._flat[i], self._kind(i)
        entering = [t for t in node.inputs if kind != "merge" or self._kind(t.node) != "next"]
        each = [*map(self._guards_of, entering)]
        guards = frozenset().union(*each, *(self._guards[j] for j in node.after))
        changes: dict[str, Any] = dict(
            inputs=node.inputs[:1], passes_on=True, translate=_passing_on
        )
        if kind == "enter":
            guards |= {("frame", self._roles[i].frame)}
        elif kind == "merge" and len(entering) == len(node.inputs):
            guards = self._place_merge(i, each)
        elif kind == "merge":
            if len(node.inputs) != 2 or [self._kind(t.node) for t in entering] != ["enter"]:
                raise ValueError(f"{node} closes a loop that no enter opens")
            self._variables[self._roles[entering[0].node].frame].append(i)
            changes["inputs"] = tuple(entering)
        elif kind == "switch":
            if self._flat[j := node.inputs[1].node].passes_on:
                self._nodes[j] = dataclasses.replace(self._nodes[j], is_inner=True)
            if (sides := self._roles[i].sides) is not None:
                require_within_limits(str(node), 0, sides)
                self._sides[self._condition(i)] = sides
                changes["translate"] = functools.partial(_passing_on, sides)
        elif kind == "exit":
            frame, condition = self._left_by(i)
            guards -= {("frame", frame), (condition, 0)}
            self._exits[frame].append(i)
        require_within_limits(str(node), (len(guards) + 1) // 2 if len(guards) > DEEPEST else 0)
        self._guards[i] = guards
        is_gate = kind == "switch" or (kind == "merge" and len(entering) < len(node.inputs))
        self._nodes[i] = dataclasses.replace(
            node,
            is_inner=node.is_inner or bool(guards) or is_gate,
            is_gate=is_gate,
            **(changes if kind else {}),
        )

    def _place_merge(self, i: int, each: list[Guards]) -> Guards:
        shared, every = frozenset.intersection(*each), frozenset.union(*each)
        parting = {c for c, _ in every - shared if c != "frame"}
        parting = {c for c in parting if self._inputs_by_side(c, each)}
        if len(parting) > 1:  # the others only reach one of its inputs
            parting = {c for c in parting if all(c in dict(guards) for guards in each)}
        if len(parting) != 1:
            self._merges[None, i, None].append(i)
            return shared
        guards = frozenset((c, side) for c, side in every if c not in parting)
        # Merges of one level cannot read each other, so they can share their branches.
        self._merges[*parting, self._levels[i], guards].append(i)
        return guards

    def _inputs_by_side(self, condition: Tensor, each: list[Guards]) -> list[int] | None:
        """One input may lack the guard, as a side that is made only of constants does."""
        sides = range(self._sides.get(condition, 2))
        places = {dict(guards).get(condition): k for k, guards in enumerate(each)}
        if not len(places) == len(each) == len(sides) or not places.keys() <= {*sides, None}:
            return None
        return [places[side if side in places else None] for side in sides]

    def _left_by(self, exit: int) -> tuple[Any, Tensor]:
        switch, side = self._flat[exit].inputs[0]
        merge = self._flat[switch].inputs[0].node if self._kind(switch) == "switch" else -1
        if side or self._kind(merge) != "merge" or not self._nodes[merge].is_gate:
            raise ValueError(f"{self._flat[exit]} leaves a loop that it is not in")
        if any(what == "frame" for what, _ in self._guards[switch] - self._guards[merge]):
            raise ValueError(f"{self._flat[switch]} reads values of different frames")
        return self._roles[self._nodes[merge].inputs[0].node].frame, self._condition(switch)

    def _add_loop(self, frame: Any) -> None:
        def is_inside(tensor: Tensor) -> bool:
            return ("frame", frame) in self._guards[tensor.node]

        exits, merges = self._exits[frame], self._variables[frame]
        if len(conditions := {self._left_by(i)[1] for i in exits}) > 1:
            raise ValueError(f"{self._flat[exits[-1]]} leaves its loop on another condition")
        arguments, places = [*map(Tensor, merges)], {i: k for k, i in enumerate(merges)}
        enters = [self._nodes[self._nodes[i].inputs[0].node] for i in merges]
        nexts = [t for i in merges for t in self._flat[i].inputs if self._kind(t.node) == "next"]
        for enter, tensor in zip(enters, nexts, strict=True):
            if is_inside(enter.inputs[0]) or not is_inside(tensor):
                raise ValueError(f"{self._flat[tensor.node]} and {enter} are in different frames")
        parts = dict(
            cond=subgraph(self._nodes, arguments, conditions, is_inside),
            body=subgraph(self._nodes, arguments, nexts, is_inside),
        )
        switches = (self._flat[self._flat[i].inputs[0].node] for i in exits)
        self._add(
            {i: places[switch.inputs[0].node] for i, switch in zip(exits, switches, strict=True)},
            "loop",
            Translation(loops.while_loop, calls=tuple(parts)),
            inputs=tuple(enter.inputs[0] for enter in enters),
            after=tuple(j for enter in enters for j in enter.after),
            subgraphs=parts,
        )

    def _add_choice(self, key: Any) -> None:
        condition, merges = key[0], self._merges[key]
        places, flat = {i: k for k, i in enumerate(merges)}, [self._flat[i] for i in merges]
        if condition is None:
            missing = Translation(None, ("a merge whose inputs are not the sides of one switch",))
            self._add(places, "merge", missing, inputs=flat[0].inputs)
            return
        taken: list[Any] = [
            self._inputs_by_side(condition, [*map(self._guards_of, merge.inputs)]) for merge in flat
        ]

        def branch(side: int) -> Subgraph:
            def is_inside(tensor: Tensor) -> bool:
                is_own = (
                    self._kind(i := tensor.node) == "switch" and self._condition(i) == condition
                )
                return is_own or (condition, side) in self._guards[i]

            results = (merge.inputs[own[side]] for merge, own in zip(flat, taken, strict=True))
            return subgraph(self._nodes, (), results, is_inside)

        parts = {f"side {side}": branch(side) for side in range(len(taken[0]))}
        choose = functools.partial(_choose, np.array(taken, np.int32), condition in self._sides)
        translation = Translation(choose, calls=tuple(parts))
        place = self._add(places, "conditional", translation, inputs=(condition,), subgraphs=parts)
        for i, k in places.items():  # a merge's second result says which input it took
            inputs = Tensor(place, k), Tensor(place, len(merges) + k)
            self._nodes[i] = dataclasses.replace(self._nodes[i], inputs=inputs, translate=_both)

    def _add(
        self, ends: Mapping[int, int], op: str, translation: Translation, **fields: Any
    ) -> int:
        """Add a node, and have each of the `ends` pass on one of its results."""
        place, name = len(self._nodes), self._flat[next(iter(ends))].name
        translate = functools.partial(Translation, *translation)  # a lambda cannot be pickled
        self._nodes.append(Node(name, op, translate=translate, is_made=True, **fields))
        self._guards[place] = frozenset().union(*(self._guards[i] for i in ends))
        for i, position in ends.items():
            self._nodes[i] = dataclasses.replace(
                self._nodes[i], inputs=(Tensor(place, position),), passes_on=False
            )
        return place


def _choose(taken: np.ndarray, is_index: bool, condition: Any, **sides: Any) -> list[Any]:
    side = condition if is_index else branches.truth(condition).astype(np.int32)
    xp: Any = jnp if holds_tracer(side) else np
    side = xp.where(side < 0, len(sides), side)
    return [*branches.one_of(side, [*sides.values()], ()), *xp.take(taken, side, 1, mode="clip")]


def _passing_on(results: int = 2) -> Translation:
    return Translation(lambda x: [x] * results, may_overflow=False)


def _both() -> Translation:
    return Translation(lambda x, position: [x, position], may_overflow=False)
