"""Following each stored tensor to where it meets a model's data.

A format says what part each input of an op plays. Whatever is computed from stored tensors alone,
such as a transposed or rescaled kernel, hands its uses back to them.
"""

import collections
import enum
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TypeAlias

from jaxops.graph.nodes import INPUT, Node, Subgraph, Tensor, origin


class Use(enum.Enum):
    """What is done with a tensor."""

    MOVED = enum.auto()  # its values only change places, or dtype
    UNREAD = enum.auto()  # only its shape or dtype counts, or it is a shape
    DISCRETE = enum.auto()  # it is compared or rounded, or is an index or a condition
    LAYER = enum.auto()  # a kernel, a bias, a norm's scale or a slope
    TABLE = enum.auto()  # looked up
    ADDED = enum.auto()
    SUBTRACTED = enum.auto()
    FACTOR = enum.auto()
    DIVISOR = enum.auto()
    JOINED = enum.auto()  # set beside the data, or in its place
    STATE = enum.auto()  # a loop starts from it
    EXPONENT = enum.auto()
    SETTING = enum.auto()
    STATISTIC = enum.auto()
    ROOT = enum.auto()
    SINE = enum.auto()
    COSINE = enum.auto()
    ANGLES = enum.auto()
    QUANTISED = enum.auto()  # rounded to integers, or read back from them
    SOFTMAX = enum.auto()
    OTHER = enum.auto()
    # These follow from what surrounds a use.
    MULTIPLIED = enum.auto()  # by the data or by another stored tensor
    ON_SCORES = enum.auto()  # added to what a softmax then reads
    ON_AN_INPUT = enum.auto()  # before anything else has worked on it, and ahead of a layer
    AFTER_CENTRING = enum.auto()
    LONE_BIAS = enum.auto()  # of a layer with one output


# For each op, the use of each input. The last stands for all further inputs.
Parts: TypeAlias = Mapping[str, Sequence[Use]]

_ARITHMETIC = {Use.ADDED, Use.SUBTRACTED, Use.FACTOR, Use.DIVISOR}
_GOING_ON = {*_ARITHMETIC, Use.MOVED, Use.TABLE, Use.JOINED, Use.ROOT, Use.SOFTMAX, Use.OTHER}


def parts(table: Mapping[str, str]) -> Parts:
    """Read a table from lists of uses to lists of ops, each written with spaces."""
    return {
        op: [Use[use.upper()] for use in uses.split()]
        for uses, ops in table.items()
        for op in ops.split()
    }


class Flow:
    """The uses of a graph's tensors, through its calls, conditionals and loops."""

    def __init__(self, nodes: Sequence[Node], parts: Parts) -> None:
        self._nodes = nodes
        self._readers = collections.defaultdict[Tensor, list[tuple[Tensor, Use]]](list)
        self._sources = collections.defaultdict[Tensor, list[tuple[Tensor, Use]]](list)
        self._states: set[Tensor] = set()  # what a loop changes from step to step
        self._looped: set[int] = set()
        for i, node in enumerate(nodes):
            for name, inner in node.subgraphs.items():
                self._enter(i, name, inner)
            uses = parts.get(node.op, [Use.MOVED if node.passes_on else Use.OTHER])
            for k, tensor in enumerate(() if node.subgraphs else node.inputs):
                self._link(tensor, Tensor(i), uses[min(k, len(uses) - 1)])
        inputs = {Tensor(i) for i, node in enumerate(nodes) if node.op == INPUT}
        looped = {tensor for tensor in self._readers if tensor.node in self._looped}
        every = set(Use) - {Use.UNREAD}
        self._data = _closure(inputs | self._states | looped, self._readers, every)
        self._inputs = self._untouched(inputs)
        self._before_a_layer = self._leading_to(Use.LAYER, every)
        self._scores = self._leading_to(Use.SOFTMAX, {Use.MOVED, Use.ADDED})
        turning = {Use.MOVED, Use.JOINED, Use.FACTOR}
        self._angles = self._leading_to(Use.SINE, turning) & self._leading_to(Use.COSINE, turning)

    @functools.cached_property
    def uses(self) -> Mapping[int, set[Use]]:
        """The uses of each node that does not depend on the data."""
        ends = collections.defaultdict[Use, set[Tensor]](set)
        for tensor in self._readers.keys() - self._data:
            for result, use in self._readers[tensor]:
                for end in self._ends(result, use):
                    ends[end].add(tensor)
        found = collections.defaultdict[int, set[Use]](set)
        for i, node in enumerate(self._nodes):
            if node.value is not None and Tensor(i) not in self._readers:  # it may be an output
                found[i].add(Use.OTHER)
        for end, tensors in ends.items():
            # A root is that of a variance only if nothing but an epsilon comes in between.
            through = {Use.MOVED, Use.ADDED} if end is Use.ROOT else _GOING_ON
            for tensor in _closure(tensors, self._sources, through, self._is_known):
                found[tensor.node].add(end)
        return found

    def reaching(self, is_wanted: Callable[[Node], bool]) -> set[int]:
        """Return the nodes whose values some wanted node passes on, with those nodes."""
        wanted = {Tensor(i) for i, node in enumerate(self._nodes) if is_wanted(node)}

        def passes_on(tensor: Tensor) -> bool:
            node = self._nodes[tensor.node]
            return node.passes_on or not node.inputs or tensor in wanted

        passing = {t: sources for t, sources in self._sources.items() if passes_on(t)}
        return {tensor.node for tensor in _closure(wanted, passing, {Use.MOVED})}

    def _is_known(self, tensor: Tensor) -> bool:
        return tensor not in self._data

    def _link(self, tensor: Tensor, result: Tensor, use: Use) -> None:
        """Only the results of a node with subgraphs are told apart."""
        tensor = tensor if self._nodes[tensor.node].subgraphs else Tensor(tensor.node)
        self._readers[tensor].append((result, use))
        self._sources[result].append((tensor, use))

    def _enter(self, i: int, name: str, inner: Subgraph) -> None:
        if name == "cond":  # a loop's test decides no value
            return
        # A condition or a count comes first, and may be absent.
        for given, own in zip(self._nodes[i].inputs[::-1], inner.arguments[::-1], strict=False):
            self._link(given, own, Use.MOVED)
        if name == "body":
            arguments = set(inner.arguments)
            self._states |= arguments - {origin(self._nodes, t, arguments) for t in inner.results}
            self._looped.add(i)
        else:
            for k, tensor in enumerate(inner.results):
                self._link(tensor, Tensor(i, k), Use.MOVED)

    def _leading_to(self, use: Use, through: set[Use]) -> set[Tensor]:
        read = (t for t, readers in self._readers.items() if any(u is use for _, u in readers))
        return _closure(read, self._sources, through)

    def _untouched(self, inputs: set[Tensor]) -> set[Tensor]:
        """Return the inputs, and what moving them or arithmetic with stored tensors gives."""
        through = {*_ARITHMETIC, Use.MOVED, Use.JOINED}
        near = _closure(inputs, self._readers, through)
        return near - _closure(self._data - near, self._readers, through)

    def _ends(self, result: Tensor, use: Use) -> Iterator[Use]:
        is_product = use in (Use.LAYER, Use.FACTOR)
        if use is Use.FACTOR:
            yield Use.MULTIPLIED
        if result in self._states:
            yield Use.STATE
        elif use in (Use.SINE, Use.COSINE) or (is_product and result in self._angles):
            yield Use.ANGLES
        elif result in self._data:
            yield Use.OTHER if use is Use.MOVED else use
            if use in _ARITHMETIC:
                yield from self._surroundings(result, use)
        elif use not in _GOING_ON or use is Use.ROOT:
            yield use
        elif result not in self._readers:  # it is an output
            yield Use.OTHER

    def _surroundings(self, result: Tensor, use: Use) -> Iterator[Use]:
        data = (t for t, _ in self._sources[result][:2] if t in self._data)
        before = [source for t in data for source in self._sources.get(t, [])[:3]]
        if result in self._inputs and result in self._before_a_layer:
            yield Use.ON_AN_INPUT
            if any(u is Use.SUBTRACTED and self._is_known(t) for t, u in before):
                yield Use.AFTER_CENTRING
        if use is Use.ADDED and result in self._scores:
            yield Use.ON_SCORES
        for tensor, part in before if use is Use.ADDED else ():
            kernel = self._nodes[origin(self._nodes, tensor).node].value
            if part is Use.LAYER and kernel is not None and 1 in kernel.shape:
                yield Use.LONE_BIAS


def _closure(
    first: Iterable[Tensor],
    links: Mapping[Tensor, list[tuple[Tensor, Use]]],
    through: set[Use],
    is_allowed: Callable[[Tensor], bool] = lambda tensor: True,
) -> set[Tensor]:
    found = set(first)
    pending = list(found)
    while pending:
        for tensor, use in links.get(pending.pop(), ()):
            if use in through and tensor not in found and is_allowed(tensor):
                found.add(tensor)
                pending.append(tensor)
    return found
