"""Turning ONNX's graphs and functions into one list of nodes."""

import collections
import dataclasses
import functools
from collections.abc import Iterable, Iterator, Mapping, MutableMapping, Sequence
from typing import Any

import numpy as np

from jaxops.core.errors import blaming
from jaxops.graph.nodes import (
    ARGUMENT,
    INPUT,
    Node,
    Subgraph,
    Tensor,
    TensorType,
    in_order,
    require_within_limits,
    subgraph,
)
from jaxops.onnx import layouts, schemas
from jaxops.onnx.decoding import Tensors, declared_type, graphs_in, qualified
from jaxops.onnx.spellings import Matcher
from jaxops.onnx.translation import DEFINED, DTYPE_ATTRIBUTES, DTYPES, Operator, translate

_LISTED_CONSTANTS = dict(value_float="f4", value_floats="f4", value_int="i8", value_ints="i8")


@dataclasses.dataclass(frozen=True)
class Scope:
    """What the nodes of one graph or function can refer to. An absent argument is `None`."""

    names: MutableMapping[str, Any]
    opsets: Mapping[str, int]
    attributes: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    depth: int = 0


class Builder:
    """Holds a model's `nodes`, and the `names` of its outermost tensors."""

    def __init__(self, model: Any, tensors: Tensors) -> None:
        self._tensors, self._dtypes = tensors, dict[Tensor, Any]()
        self._functions = {_key(f.domain, f.name, f): f for f in model.functions}
        self._images: set[Tensor] = set()
        self._sizes: dict[Any, int] = {}
        self.nodes: list[Node] = []
        self.names: dict[str, Tensor] = {}
        self._size_of(model.graph.node, ())
        scope = Scope(self.names, _opsets(model))
        self._add_stored(model.graph, scope)
        for value in model.graph.input:
            if value.name not in self.names:  # old files list their weights as inputs too
                self._add(Node(value.name, INPUT, type=declared_type(value)), [value.name], scope)
        self._add_all(model.graph.node, scope)
        self._found([value.name for value in model.graph.output], scope, "the graph")
        self._name_inner_initializers(model.graph)

    def _name_inner_initializers(self, graph: Any) -> None:
        """One in a branch or a body can be trained too, unless another tensor has its name."""
        inner = {t.name for each in graphs_in(graph) for t in each.initializer} - self.names.keys()
        places = [i for i, n in enumerate(self.nodes) if n.op == "initializer" and n.name in inner]
        counts = collections.Counter(self.nodes[i].name for i in places)
        for i in places:
            if counts[name := self.nodes[i].name] == 1:
                self.nodes[i] = dataclasses.replace(self.nodes[i], is_made=False)
                self.names[name] = Tensor(i)

    def _size_of(self, protos: Iterable[Any], callers: tuple[Any, ...]) -> int:
        """Count nodes with their calls written out, before any is."""
        size = 0
        for proto in _with_inner_nodes(protos):
            if (key := _key(proto.domain, proto.op_type, proto)) in self._functions:
                if key in callers:
                    raise ValueError(f"{_describe(proto)} calls the function that it lies in")
                require_within_limits(_describe(proto), len(callers) + 1)
                if key not in self._sizes:
                    self._sizes[key] = self._size_of(self._functions[key].node, (*callers, key))
                size += self._sizes[key]
                require_within_limits(_describe(proto), 0, size)
            size += bool(callers)
        return size

    def _add(
        self, node: Node, names: Sequence[str], scope: Scope, dtypes: Sequence[Any] = ()
    ) -> None:
        place, own = len(self.nodes), getattr(scope.names, "maps", [scope.names])[0]
        self.nodes.append(dataclasses.replace(node, is_made=not node.translate and scope.depth > 0))
        for position, name in enumerate(names):
            if name in own:
                raise ValueError(f"two tensors are called {name!r}")
            if name:
                own[name] = Tensor(place, position)
            formal = dtypes or [node.type.dtype]  # the last formal result can be repeated
            self._dtypes[Tensor(place, position)] = formal[min(position, len(formal) - 1)]

    def _add_stored(self, graph: Any, scope: Scope) -> None:
        for tensor in graph.initializer:
            value = self._tensors.array(tensor, detach=not scope.depth)
            self._add(_stored(tensor.name, "initializer", value), [tensor.name], scope)
        for sparse in graph.sparse_initializer:
            name, value = sparse.values.name, self._tensors.dense(sparse)
            self._add(_stored(name, "initializer", value), [name], scope)

    def _add_all(self, protos: Sequence[Any], scope: Scope) -> None:
        """The format wants nodes in running order, but its runtimes do not."""
        makers = {name: i for i, proto in enumerate(protos) for name in proto.output if name}
        earlier = {
            i: [
                makers[n]
                for inner in _with_inner_nodes([proto])
                for n in inner.input
                if n in makers
            ]
            for i, proto in enumerate(protos)
        }
        order: Iterable[int] = earlier
        if any(j >= i for i, others in earlier.items() if not _graphs(protos[i]) for j in others):
            order = in_order([Node(_name(proto), proto.op_type) for proto in protos], earlier)
        operators = {}
        for i in order:
            if operator := self._add_node(protos[i], scope):
                operators[len(self.nodes) - 1] = operator
        matcher = Matcher(self.nodes, operators)
        for i in operators:
            if shortcut := matcher.shortcut_to(i):
                self.nodes[i] = dataclasses.replace(self.nodes[i], shortcut=shortcut)

    def _add_node(self, proto: Any, scope: Scope) -> Operator | None:
        op, given = qualified(proto.domain, proto.op_type), _attributes(proto, scope)
        inputs = self._found(proto.input, scope, _describe(proto))
        while inputs and inputs[-1] is None:
            inputs.pop()
        dtypes = [self._dtypes.get(tensor) for tensor in inputs]
        if scope.depth or _graphs(proto):
            require_within_limits(_describe(proto), scope.depth + bool(_graphs(proto)))
        with blaming(_describe(proto)):
            attributes = {
                name: self._inner_graph(a.g, scope)
                if a.HasField("g")
                else self._tensors.attribute(a)
                for name, a in given.items()
            }
            if op == "Constant":
                self._add(
                    _stored(_name(proto, True), op, _constant(attributes)), proto.output, scope
                )
                return None
            domain = "" if proto.domain == "ai.onnx" else proto.domain
            opset = scope.opsets.get(domain, 1 if domain else 0)
            if not opset:
                raise ValueError("the file names no opset for it")
            schema = schemas.schema_of(proto.op_type, domain, opset)
            function = self._functions.get(_key(proto.domain, proto.op_type, proto))
            if function is None and op in DEFINED:
                whole = type(proto)(op_type=proto.op_type, domain=domain, output=proto.output)
                whole.input.extend(
                    name if t else "" for name, t in zip(proto.input, inputs, strict=False)
                )
                whole.attribute.extend(_named(name, a) for name, a in given.items())
                function = schemas.definition(schema, whole, opset, dtypes)
            results = schemas.result_dtypes(schema, attributes, dtypes)
            subgraphs = {k: v for k, v in attributes.items() if isinstance(v, Subgraph)}
            if function is not None:
                subgraphs["definition"] = self._call(function, proto, given, inputs, scope)
        if (
            inner := subgraphs.get("definition")
            or subgraphs.get("then_branch")
            or subgraphs.get("body")
        ):
            results = [self._dtypes.get(tensor) for tensor in inner.results[op == "Loop" :]]
        faults = [
            f"{op} with ONNX's dtype number {code}"
            for name in DTYPE_ATTRIBUTES
            if type(code := attributes.get(name)) is int and code and code not in DTYPES
        ]
        faults += [f"{op} of opset {opset}"] * (not domain and schemas.is_too_new(schema, opset))
        present = tuple(tensor is not None for tensor in inputs)
        if is_image := layouts.gives_images(op, not self._images.isdisjoint(inputs)):
            self._images.add(Tensor(len(self.nodes)))
        operator = Operator(
            op,
            opset,
            attributes,
            present,
            len(proto.output),
            subgraphs.get("definition"),
            (*faults,),
            is_image,
        )
        node = Node(
            _name(proto),
            op,
            tuple(filter(None, inputs)),
            translate=functools.partial(translate, operator),
            type=TensorType(None, next(iter(results), None)),
            passes_on=op == "Identity",
            subgraphs=subgraphs,
        )
        self._add(node, proto.output, scope, results)
        return operator

    def _inner_graph(self, graph: Any, outer: Scope) -> Subgraph:
        names = collections.ChainMap[str, Any]({}, outer.names)
        scope = dataclasses.replace(outer, names=names, depth=outer.depth + 1)
        first = len(self.nodes)
        for value in graph.input:
            self._add(Node(value.name, ARGUMENT, type=declared_type(value)), [value.name], scope)
        arguments = [*map(Tensor, range(first, len(self.nodes)))]
        self._add_stored(graph, scope)
        self._add_all(graph.node, scope)
        return self._ending_in([value.name for value in graph.output], arguments, first, scope)

    def _call(
        self, function: Any, proto: Any, given: Mapping[str, Any], inputs: list[Any], outer: Scope
    ) -> Subgraph:
        """Each call gets its own nodes, since it brings its own attributes."""
        attributes = {a.name: a for a in function.attribute_proto} | dict(given)
        scope = Scope({}, {**outer.opsets, **_opsets(function)}, attributes, outer.depth + 1)
        if len(inputs) > len(function.input) or len(proto.output) > len(function.output):
            raise ValueError("it has more inputs or outputs than its function")
        first, passed = len(self.nodes), dict(zip(function.input, inputs, strict=False))
        for name in function.input:
            if tensor := passed.get(name):
                declared = TensorType(None, self._dtypes.get(tensor))
                self._add(Node(name, ARGUMENT, type=declared), [name], scope)
            else:
                scope.names[name] = None
        arguments = [*map(Tensor, range(first, len(self.nodes)))]
        self._add_all(function.node, scope)
        # An output that the node leaves out may not be made at all.
        pairs = list(zip(function.output, proto.output, strict=False))
        stand_in = next((formal for formal, name in pairs if name), "")
        wanted = [formal if name else stand_in for formal, name in pairs]
        return self._ending_in(wanted, arguments, first, scope)

    def _ending_in(
        self, names: list[str], arguments: list[Tensor], first: int, scope: Scope
    ) -> Subgraph:
        if None in (results := self._found(names, scope, "its subgraph")):
            raise ValueError("its subgraph returns a value that is absent")
        return subgraph(self.nodes, arguments, results, lambda tensor: tensor.node >= first)

    def _found(self, names: Iterable[str], scope: Scope, reader: str) -> list[Any]:
        for name in names:
            if name and name not in scope.names:
                raise ValueError(f"{reader} reads {name!r}, which does not exist")
        return [scope.names[name] if name else None for name in names]


def _stored(name: str, op: str, value: np.ndarray | None) -> Node:
    if value is None:
        return Node(name, op)
    return Node(name, op, value=value, type=TensorType(value.shape, value.dtype))


def _constant(attributes: Mapping[str, Any]) -> np.ndarray | None:
    if len(attributes) != 1:
        raise ValueError(f"it must have one value, not {len(attributes)}")
    ((kind, value),) = attributes.items()
    if kind in _LISTED_CONSTANTS:
        return np.array(value, _LISTED_CONSTANTS[kind])
    return value if isinstance(value, np.ndarray) else None


def _attributes(proto: Any, scope: Scope) -> dict[str, Any]:
    """Inside a function, an attribute can stand for one of the call's."""
    pairs = (
        (a.name, scope.attributes.get(a.ref_attr_name) if a.ref_attr_name else a)
        for a in proto.attribute
    )
    return {name: attribute for name, attribute in pairs if attribute is not None}


def _named(name: str, attribute: Any) -> Any:
    copy = type(attribute).FromString(attribute.SerializeToString())
    copy.name = name
    return copy


def _graphs(proto: Any) -> list[Any]:
    return [attribute.g for attribute in proto.attribute if attribute.HasField("g")]


def _with_inner_nodes(protos: Iterable[Any]) -> Iterator[Any]:
    for proto in protos:
        yield proto
        for graph in _graphs(proto):
            yield from _with_inner_nodes(graph.node)


def _opsets(owner: Any) -> dict[str, int]:
    return {"" if e.domain == "ai.onnx" else e.domain: e.version for e in owner.opset_import}


def _key(domain: str, name: str, owner: Any) -> tuple[str, str]:
    return qualified(domain, name), owner.overload


def _name(proto: Any, by_result: bool = False) -> str:
    return str(("" if by_result else proto.name) or next(filter(None, proto.output), proto.op_type))


def _describe(proto: Any) -> str:
    return f"node {_name(proto)!r} ({qualified(proto.domain, proto.op_type)})"
