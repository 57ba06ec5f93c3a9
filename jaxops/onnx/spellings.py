"""Recognising a layer that an exporter spelled out in several nodes.

A pattern is written as calls of ONNX ops, with `|` between alternatives. A name stands for any
tensor, and the same one each time; with a star, the input may be absent. The layer's function takes
those tensors by name, unless it starts with `_`, and the nodes' attributes as keywords. It gives
`None` if their shapes or values make them something else, and then the nodes run as they are.
"""

import ast
import collections
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from jaxops.core.values import holds_tracer
from jaxops.graph import x64
from jaxops.graph.evaluation import Body
from jaxops.graph.nodes import Node, Shortcut, Tensor, Translation
from jaxops.graph.translator import F
from jaxops.onnx.translation import Operator, translator

_COMMUTING = "Add", "Mul"
_PATTERNS = collections.defaultdict[str, list[tuple[ast.expr, Callable[..., Any]]]](list)


class _Match(NamedTuple):
    tensors: Mapping[str, Tensor] = {}
    nodes: frozenset[int] = frozenset()


def spelled_as(*patterns: str) -> Callable[[F], F]:
    """Enter a layer's function. For any node, the first pattern that fits is used."""

    def enter(function: F) -> F:
        for pattern in patterns:
            tree: Any = ast.parse(pattern, mode="eval").body
            _PATTERNS[tree.func.id].append((tree, function))
        return function

    return enter


class Matcher:
    """Looks among the nodes of one graph or body, whose `operators` it has by their places."""

    def __init__(self, nodes: Sequence[Node], operators: Mapping[int, Operator]) -> None:
        self._nodes, self._operators = nodes, operators

    def shortcut_to(self, place: int) -> Shortcut | None:
        root = self._operators[place]
        for pattern, function in _PATTERNS.get(root.op, ()):
            for match in self._matches(pattern, Tensor(place), _Match()):
                operators = [
                    self._operators[i] for i in match.nodes if not self._changes_nothing(i)
                ]
                if (attributes := _keywords(function, root, operators)) is not None:
                    tensors = {n: t for n, t in match.tensors.items() if not n.startswith("_")}
                    ops = {self._operators[i].op for i in match.nodes}
                    layer = functools.partial(function, **attributes)
                    translate = functools.partial(_translated, layer, [*tensors], ops)
                    inputs, inside = (*tensors.values(),), match.nodes - {place}
                    return Shortcut(inputs, inside, root.results, translate)
        return None

    def _changes_nothing(self, i: int) -> bool:
        node = self._nodes[i]
        if node.op != "Cast" or len(node.inputs) != 1 or node.inputs[0].position:
            return node.passes_on and len(node.inputs) == 1
        return node.type.dtype is not None and node.type == self._nodes[node.inputs[0].node].type

    def _matches(self, pattern: Any, tensor: Tensor, match: _Match) -> Iterator[_Match]:
        i = tensor.node
        if isinstance(pattern, ast.Name):
            if match.tensors.get(pattern.id, tensor) == tensor:
                yield match._replace(tensors={**match.tensors, pattern.id: tensor})
        elif isinstance(pattern, ast.NamedExpr):
            for named in self._matches(pattern.target, tensor, match):
                yield from self._matches(pattern.value, tensor, named)
        elif isinstance(pattern, ast.BinOp):
            for each in pattern.left, pattern.right:
                yield from self._matches(each, tensor, match)
        elif (operator := self._operators.get(i)) and not tensor.position:
            inputs, match = self._nodes[i].inputs, match._replace(nodes=match.nodes | {i})
            if self._changes_nothing(i):
                if len(match.nodes) < 64:  # which bounds the recursion
                    yield from self._matches(pattern, inputs[0], match)
            elif operator.op == pattern.func.id:
                places = operator.in_their_places(inputs)
                for order in (places, places[::-1]) if operator.op in _COMMUTING else (places,):
                    yield from self._all_match(pattern.args, order, match)

    def _all_match(
        self, patterns: Sequence[Any], tensors: Sequence[Tensor | None], match: _Match
    ) -> Iterator[_Match]:
        if not patterns:
            yield from [] if tensors else [match]
            return
        first, is_optional = patterns[0], isinstance(patterns[0], ast.Starred)
        if tensors and tensors[0] is not None:
            for found in self._matches(first.value if is_optional else first, tensors[0], match):
                yield from self._all_match(patterns[1:], tensors[1:], found)
        elif is_optional:
            yield from self._all_match(patterns[1:], tensors[1:], match)


def _keywords(
    function: Callable[..., Any], root: Operator, operators: list[Operator]
) -> dict[str, Any] | None:
    """Return the attributes, if the function takes them all and nodes of one op agree on them."""
    parameters = inspect.signature(function).parameters.values()
    taken = {each.name for each in parameters if each.kind is each.KEYWORD_ONLY}
    by_op = {each.op: each.attributes for each in operators}
    attributes = {name: value for each in by_op.values() for name, value in each.items()}
    if any(each.faults or repr(each.attributes) != repr(by_op[each.op]) for each in operators):
        return None
    facts = {name: getattr(root, name) for name in taken & {"opset", "results"}}
    return attributes | facts if attributes.keys() <= taken else None


def _translated(layer: Callable[..., Any], names: list[str], ops: set[str]) -> Translation:
    is_ours = all(translator.find(op) is translator.library.get(op) for op in ops)

    def run(*inputs: Any, spelled: Body) -> Any:
        are_arrays = all(hasattr(x, "dtype") for x in inputs)
        floats = {x.dtype for x in inputs if are_arrays and x.dtype.kind not in "biu"}
        is_usual = len(floats) == 1 and not any(x64.is_narrowed(d) or d.kind == "c" for d in floats)
        applies = is_ours and is_usual and holds_tracer(inputs)
        y = layer(**dict(zip(names, inputs, strict=True))) if applies else None
        return spelled(*inputs) if y is None else y

    return Translation(run, calls=("spelled",))
