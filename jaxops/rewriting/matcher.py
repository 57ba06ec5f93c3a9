"""Finding a pattern in a normal form. The steps are matched first, and then the axes."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from jaxops.core.types import Shape
from jaxops.rewriting.labelled import Group, Label, Labels, Operand, is_readable
from jaxops.rewriting.terms import Node, Term, number

COMMUTE = {"add", "dot_general", "eq"}
CAST, MIXES = "convert_element_type", "it mixes precisions"


class TracedPattern(NamedTuple):
    """A pattern's normal form. Each named axis has a length of its own there."""

    root: Node
    parameters: dict[Node, str]
    axes: dict[int, str]  # by length
    may_lack_axes: set[str]
    options: dict[str, Any]
    may_widen: bool


class Found(NamedTuple):
    """What stands for each node of a pattern, and the labels that stand for each of its axes."""

    operands: dict[Node, Operand]
    axes: dict[str, Group]
    differences: tuple[str, ...]


@dataclasses.dataclass(frozen=True)
class _Progress:
    """A match so far. `reduced` has the labels that each step reduces; `same` pairs equal ones."""

    operands: Mapping[Node, Operand] = dataclasses.field(default_factory=dict)
    reduced: Mapping[Node, Labels] = dataclasses.field(default_factory=dict)
    same: tuple[tuple[Label | None, Label | None], ...] = ()
    differences: tuple[str, ...] = ()

    def differing(self, *differences: str) -> "_Progress":
        return dataclasses.replace(self, differences=(*self.differences, *differences))


def find(pattern: TracedPattern, node: Node, most_differences: int = 0) -> Iterator[Found]:
    """Yield each way in which `node` is the pattern's result, but for so many steps."""
    search = _Search(pattern.root, most_differences, _dtypes(pattern, node))
    matches = search.match(pattern.root, Operand(node, search.labels(node.shape)), _Progress())
    return filter(None, (_with_axes(pattern, progress) for progress in matches))


def _dtypes(pattern: TracedPattern, result: Node) -> set[Any]:
    """Return the dtypes that the steps may have. Float32 has the same range as bfloat16."""
    is_widened = pattern.may_widen and result.dtype == jnp.bfloat16
    return {result.dtype, np.dtype(np.float32)} if is_widened else {result.dtype}


class _Search:
    """Going back from a result, depth first, with a new label for each axis that turns up."""

    def __init__(self, root: Node, most_differences: int, dtypes: set[Any]) -> None:
        self.dtypes = dtypes
        self.root, self.most, self._numbers = root, most_differences, itertools.count()

    def labels(self, lengths: Sequence[int]) -> Labels:
        return tuple(None if n == 1 else Label(next(self._numbers), n) for n in lengths)

    def match(self, wanted: Node, given: Operand, progress: _Progress) -> Iterator[_Progress]:
        if len(progress.differences) > self.most:
            return
        if wanted.operands and given.node.op == CAST != wanted.op:
            before = given.holding(given.node.operands[0])
            if not self.dtypes >= {before.node.dtype, given.node.dtype}:
                progress = progress.differing(
                    *{MIXES} - {*progress.differences}
                )  # casts come in pairs
            yield from self.match(wanted, before, progress)
            return
        if first := progress.operands.get(wanted):
            if first.node is given.node:
                same = zip(first.labels, given.labels, strict=True)
                yield dataclasses.replace(progress, same=(*progress.same, *same))
            return
        progress = dataclasses.replace(progress, operands={**progress.operands, wanted: given})
        value = given.node.value
        if wanted.operands:
            yield from self._step(wanted, given, progress)
        elif wanted.op == "iota":
            yield from [progress] * (given.node.op == "iota")
        elif (wanted.op == "input") == (value is None) and wanted.value in (None, value):
            yield progress

    def _step(self, wanted: Node, given: Operand, progress: _Progress) -> Iterator[_Progress]:
        parts, node = [term.node for term in wanted.operands], given.node
        if wanted.op == "mul":
            yield from self._product(parts, given, progress)
        elif (wanted.op, len(parts)) == (node.op, len(node.operands)):
            reduced = self.labels(node.reduced)
            operands = [*map(Operand(node, given.labels + reduced).holding, node.operands)]
            further = dataclasses.replace(progress, reduced={**progress.reduced, wanted: reduced})
            for order in [operands, operands[::-1]] if node.op in COMMUTE else [operands]:
                yield from self._each(parts, order, further)
        if len(progress.differences) >= self.most or wanted is self.root:
            return
        for term in () if node.reduced else node.operands:
            extra = progress.differing(f"it has an extra `{node.op}`")
            yield from self._step(wanted, given.holding(term), extra)
        if not wanted.reduced:  # this counts twice, or any chain of products would be attention
            yield from self.match(
                parts[0], given, progress.differing(*[f"it has no `{wanted.op}`"] * 2)
            )

    def _product(
        self, parts: list[Node], given: Operand, progress: _Progress
    ) -> Iterator[_Progress]:
        """A number is 1 unless it is there, and an array parameter takes the factors left over."""
        node = given.node
        terms = [*node.operands] if node.op == "mul" else [Term.of(node)]
        parts = sorted(parts, key=lambda part: part.op == "input")
        if any(part.op == "number" for part in parts) and terms[-1].node.value is None:
            terms.append(number(1, node.dtype))
        takes_the_rest = parts[-1].op == "input"
        for chosen in itertools.permutations(range(len(terms)), len(parts) - takes_the_rest):
            factors = [terms[i] for i in chosen]
            rest = [term for i, term in enumerate(terms) if i not in chosen]
            if takes_the_rest and rest:
                factors, rest = [*factors, _product_of(rest, node)], []
            if len(factors) == len(parts):
                further = progress.differing(*["it has an extra `mul`"] * bool(rest))
                yield from self._each(parts, [*map(given.holding, factors)], further)

    def _each(
        self, parts: list[Node], operands: list[Operand], progress: _Progress
    ) -> Iterator[_Progress]:
        if not parts:
            yield progress
            return
        for further in self.match(parts[0], operands[0], progress):
            yield from self._each(parts[1:], operands[1:], further)


def _product_of(terms: list[Term], whole: Node) -> Term:
    axes = {axis for term in terms for axis in term.axes}
    shape = tuple(n if axis in axes else 1 for axis, n in enumerate(whole.shape))
    return Term.of(Node("mul", shape, whole.dtype, terms)) if terms[1:] else terms[0]


def _with_axes(pattern: TracedPattern, progress: _Progress) -> Found | None:
    """Name each label after the pattern's axis that occurs in just the same places."""
    unified = _unifier(progress.same)
    operands = {node: Operand(x.node, unified(x.labels)) for node, x in progress.operands.items()}
    reduced = {node: unified(labels) for node, labels in progress.reduced.items()}
    every = itertools.chain(*(x.labels for x in operands.values()), *reduced.values())
    names = {label: {*pattern.axes.values()} for label in every if label}

    def narrow(labels: Labels, lengths: Shape, may_lack: bool = False) -> None:
        own = {pattern.axes[n] for n in lengths if n != 1}
        for label, possible in names.items():
            if label in labels:
                possible &= own
            elif not may_lack:
                possible -= own

    def difference(wanted: Node) -> str | None:
        (node, labels), name = operands[wanted], pattern.parameters.get(wanted, wanted.op)
        is_loose = name in pattern.may_lack_axes
        if wanted.reduced:
            narrow(reduced[wanted], wanted.reduced)
        if wanted.op in ("input", "iota") or wanted is pattern.root:
            narrow(labels, wanted.shape, is_loose)
        own = [*filter(None, labels + reduced.get(wanted, ()))]
        if not all(names.values()) or len({*own}) < len(own):
            return f"its `{name}` has other axes"
        if wanted.op == "input" and not is_readable(node):
            return f"its `{name}` is made inside a `jit`"
        allowed = {result.dtype} if wanted.op == "input" else _dtypes(pattern, result)
        is_mixed = wanted.dtype.kind == "f" and node.dtype not in allowed and not is_loose
        return MIXES if is_mixed and MIXES not in progress.differences else None

    result = operands[pattern.root].node
    first, *others = dict.fromkeys([*filter(operands.get, pattern.parameters), *operands])
    found = difference(first)
    if not all(names.values()):  # it is not even near
        return None
    found = found or next(filter(None, map(difference, others)), None)
    axes = {
        name: tuple(sorted(a for a in names if name in names[a])) for name in pattern.axes.values()
    }
    return Found(operands, axes, (*progress.differences, *filter(None, [found])))


def _unifier(same: Iterable[tuple[Label | None, Label | None]]) -> Callable[[Labels], Labels]:
    """Return a function that replaces each label by the first that is the same as it."""
    earlier: dict[Label | None, Label] = {}

    def first(label: Label | None) -> Label | None:
        return first(earlier[label]) if label in earlier else label

    for pair in same:
        if len(labels := sorted({*filter(None, map(first, pair))})) == 2:
            earlier[labels[1]] = labels[0]
    return lambda labels: tuple(map(first, labels))
