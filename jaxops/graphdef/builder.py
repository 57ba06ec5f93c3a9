"""Turning TensorFlow's nodes and functions into one list of nodes."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from jaxops.graph.frames import Role, structured
from jaxops.graph.nodes import (
    ARGUMENT,
    INPUT,
    Node,
    Subgraph,
    Tensor,
    TensorType,
    require_within_limits,
    subgraph,
)
from jaxops.graphdef.decoding import ForeignType, FunctionDef, FunctionName, NodeDef
from jaxops.graphdef.translation import translate, translator

_RESULT_TYPES = (
    "dtype DstT out_type output_type output_dtype Tout type element_dtype Tparams T Tidx"
)
_COMPARISONS = "Equal NotEqual Greater GreaterEqual Less LessEqual IsFinite IsNan IsInf All Any"

# A function names a node's results, and the file does not give their order.
_NORM = "y batch_mean batch_variance reserve_space_1 reserve_space_2 reserve_space_3"
_CELL = "i cs f o ci co h"
NAMED_RESULTS = dict(
    BlockLSTM=_CELL, LSTMBlockCell=_CELL, GRUBlockCell="r u c h",
    FusedBatchNorm=_NORM, FusedBatchNormV2=_NORM, FusedBatchNormV3=_NORM,
    ListDiff="out idx", Unique="y idx", UniqueWithCounts="y idx count",
    LogMatrixDeterminant="sign log_abs_determinant", Lu="lu p", Qr="q r", Svd="s u v",
    SelfAdjointEigV2="e v", MaxPoolWithArgmax="output argmax",
    NonMaxSuppressionV4="selected_indices valid_outputs",
    NonMaxSuppressionV5="selected_indices selected_scores valid_outputs",
    RaggedRange="rt_nested_splits rt_dense_values",
    SoftmaxCrossEntropyWithLogits="loss backprop",
    SparseSoftmaxCrossEntropyWithLogits="loss backprop",
    TensorArrayV3="handle flow", TensorArrayConcatV3="value lengths",
    TensorListConcatV2="tensor lengths", TopK="values indices", TopKV2="values indices",
)  # fmt: skip


class Builder:
    """Holds a graph's `nodes`, and the `places` of its outermost ones."""

    def __init__(self, records: Sequence[NodeDef], functions: Mapping[str, FunctionDef]) -> None:
        self._functions, self._built = functions, dict[str, Subgraph]()
        self.nodes: list[Any] = []
        self.places = self._add(records, ())
        roles = {
            i: Role(kind, str(record.attributes.get("frame_name")), _sides(record))
            for i, record in enumerate(records)
            if (kind := translator.wiring.get(record.op))
        }
        self.nodes = structured(self.nodes, roles)

    def _add(self, records: Sequence[NodeDef], callers: tuple[str, ...]) -> dict[str, int]:
        first, places = len(self.nodes), dict[str, int]()
        for i, record in enumerate(records, first):
            if places.setdefault(record.name, i) != i:
                raise ValueError(f"two nodes are called {record.name!r}")
        self.nodes += [None] * len(records)  # the functions that they call go after them
        find = functools.partial(_find, records, places, first)
        for i, record in enumerate(records, first):
            if record.op in self._functions:
                call = dict(f=FunctionName(record.op))
                record = record._replace(op="PartitionedCall", attributes=call)
            if callers:
                record = record._replace(name=f"{callers[-1]}/{record.name}")
            self.nodes[i] = self._node(record, find, callers)
        return places

    def _node(self, record: NodeDef, find: Callable[..., Tensor], callers: tuple[str, ...]) -> Node:
        name, op, attributes = record.name, record.op, dict(record.attributes)
        inputs = tuple(find(each, name) for each in record.inputs if each[:1] != "^")
        after = tuple(find(each, name).node for each in record.inputs if each[:1] == "^")
        if op == "Const":
            if isinstance(value := attributes.get("value"), ForeignType):
                return Node(name, op, after=after)
            if not isinstance(value, np.ndarray):
                raise ValueError(f"node {name!r} (Const) has no tensor as its value")
            declared = TensorType(value.shape, value.dtype)
            return Node(name, op, (), after, None, value, declared, is_made=bool(callers))
        shape = attributes.get("shape") if op.startswith("Placeholder") else None
        declared = TensorType(shape if type(shape) is tuple else None, _result_type(op, attributes))
        if op in ("Placeholder", "PlaceholderV2"):
            is_leftover = name.startswith("unused_control_flow_input")  # of freezing
            return Node(name, INPUT, after=after, type=declared, is_made=is_leftover)
        if op == ARGUMENT and callers:
            return Node(name, op, type=declared)
        subgraphs, called = {}, functools.partial(self._function, f"node {name!r} ({op})", callers)
        for key, value in record.attributes.items():
            if isinstance(value, FunctionName):
                attributes[key] = subgraphs[key] = called(value)
            elif type(value) is tuple and value and all(type(v) is FunctionName for v in value):
                attributes[key] = tuple(map(called, value))
                subgraphs |= {f"{key} {k}": each for k, each in enumerate(attributes[key])}
        is_unordered = bool(callers) and op not in NAMED_RESULTS
        return Node(
            name,
            op,
            inputs[:1] if op == "Assert" else inputs,  # the rest is its message, mostly strings
            after,
            functools.partial(translate, record._replace(attributes=attributes), is_unordered),
            type=declared,
            is_check=op == "Assert",
            passes_on=op == "Identity",
            subgraphs=subgraphs,
        )

    def _function(self, caller: str, callers: tuple[str, ...], name: str) -> Subgraph:
        if name in callers:
            raise ValueError(f"{caller} calls the function {name!r}, which it lies in")
        if name not in self._functions:
            raise ValueError(f"{caller} calls the function {name!r}, which does not exist")
        require_within_limits(caller, len(callers) + 1)
        if name not in self._built:
            function, first = self._functions[name], len(self.nodes)
            arguments = [NodeDef(n, ARGUMENT, [], dict(T=dtype)) for n, dtype in function.arguments]
            records = [*arguments, *function.nodes]
            places = self._add(records, (*callers, name))
            find = functools.partial(_find, records, places, first, reader=name)
            self._built[name] = subgraph(
                self.nodes,
                [Tensor(places[argument.name]) for argument in arguments],
                map(find, function.results),
                lambda tensor: True,
                [find(check).node for check in function.checks],
            )
        require_within_limits(caller, self._built[name].depth)
        return self._built[name]


def _sides(record: NodeDef) -> int | None:
    sides = record.attributes.get("num_outs")
    return sides if type(sides) is int else None


def _find(
    records: Sequence[NodeDef], places: Mapping[str, int], first: int, reference: str, reader: str
) -> Tensor:
    """A graph writes `node:1`, and a function `node:result:0`."""
    name, _, rest = reference.removeprefix("^").partition(":")
    result, _, position = rest.rpartition(":")
    if name in places and (position or "0").isdecimal():
        order = NAMED_RESULTS.get(records[places[name] - first].op, "").split() if result else []
        if not order or result in order:
            return Tensor(places[name], order.index(result) if order else int(position or 0))
    raise ValueError(f"node {reader!r} reads {reference!r}, which does not exist")


def _result_type(op: str, attributes: dict[str, Any]) -> np.dtype[Any] | None:
    if op in _COMPARISONS.split():
        return np.dtype(bool)
    if op == "Rank":
        return np.dtype(np.int32)
    dtype = next((attributes[name] for name in _RESULT_TYPES.split() if name in attributes), None)
    return dtype if isinstance(dtype, np.dtype) else None
