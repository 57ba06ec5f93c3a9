"""Decoding SameDiff's FlatBuffer into plain records. Fields are read by their slot numbers."""

import struct
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from jaxops.core.errors import blaming
from jaxops.graph.files import Budget, optional, unreadable
from jaxops.nd4j.arrays import assemble
from jaxops.nd4j.convention import DTYPES

EXPECTED = "a SameDiff graph saved as one FlatBuffer, by SameDiff.save or asFlatFile"

Id = tuple[int, int]  # a node's number, and a position among its results

# The slot and the type of each numeric property that is read.
_PROPERTIES = {
    **dict.fromkeys(["length", "shape"], (2, "<i8")),
    **dict.fromkeys(["eps", "realMin", "cutOff", "k"], (3, "<f8")),
    **dict.fromkeys(["keepDims", "biasCorrected"], (5, "?")),
}


class Layout(NamedTuple):
    """Where an array's bytes lie in the file, and how."""

    span: range
    info: list[int]
    big_endian: bool


class FlatVariable(NamedTuple):
    id: Id
    name: str
    dtype: int
    shape: list[int] | None
    value: np.ndarray | None
    layout: Layout | None
    kind: int
    after: list[str]


class FlatNode(NamedTuple):
    id: int
    name: str
    op: str
    family: int
    inputs: list[Id]
    outputs: list[str]
    targs: list[float]
    iargs: list[int]
    bargs: list[bool]
    axes: list[int]
    scalar: np.ndarray | None
    dtypes: list[int]
    properties: dict[str, list[Any]]  # those that the arguments lack
    after: list[str]


class FlatGraph(NamedTuple):
    variables: list[FlatVariable]
    nodes: list[FlatNode]
    losses: list[str]


def decode(data: bytes, budget: Budget) -> FlatGraph:
    graph = _Table(_File(data), 0)
    return FlatGraph(
        [_variable(each, budget) for each in graph.tables(1)],
        [_node(each, budget) for each in graph.tables(2)],
        graph.strings(6),
    )


def _variable(table: "_Table", budget: Budget) -> FlatVariable:
    name = table.string(1)
    with blaming(f"variable {name!r}"):
        value, layout = _array(table.table(4), budget)
        return FlatVariable(
            id=_id(table.table(0)),
            name=name,
            dtype=table.number(2, "Int8"),
            shape=table.numbers(3, "<i8") if table.has(3) else None,
            value=value,
            layout=layout,
            kind=table.number(6, "Int8"),
            after=table.strings(7),
        )


def _node(table: "_Table", budget: Budget) -> FlatNode:
    name = table.string(1)
    with blaming(f"node {name!r}"):
        return FlatNode(
            id=table.number(0, "Int32"),
            name=name,
            op=table.string(16),
            family=table.number(2, "Int8"),
            inputs=[_id(pair) for pair in table.tables(6)],
            outputs=table.strings(15),
            targs=table.numbers(8, "<f8"),
            iargs=table.numbers(9, "<i8"),
            bargs=table.numbers(10, "?"),
            axes=table.numbers(11, "<i4"),
            scalar=_array(table.table(18), budget)[0],
            dtypes=table.numbers(22, "i1"),
            properties={
                key: p.strings(6) if key == "dataType" else p.numbers(*_PROPERTIES[key])
                for p in table.tables(4)
                if (key := p.string(0)) in (*_PROPERTIES, "dataType")
            },
            after=table.strings(19) + table.strings(20),
        )


def _id(pair: "_Table | None") -> Id:
    return (pair.number(0, "Int32"), pair.number(1, "Int32")) if pair else (0, 0)


def _array(table: "_Table | None", budget: Budget) -> tuple[np.ndarray | None, Layout | None]:
    """Return neither for a dtype that JAX lacks, such as strings."""
    if table is None or (code := table.number(2, "Int8")) not in DTYPES:
        return None, None
    span, info = table.vector(1, 1), table.numbers(0, "<i8")
    big_endian = table.number(3, "Int8") == 1
    value = assemble(info, table.at(span), jnp.dtype(DTYPES[code]), big_endian, budget)
    return value, Layout(span, info, big_endian)


class _File:
    """The library trusts every offset and length, so each read goes through here."""

    def __init__(self, data: bytes) -> None:
        self.library, self.data = optional("flatbuffers", "samediff"), data
        self._left = 4 * len(data)  # offsets can point at the same bytes again and again

    def read(self, function: Any, *args: Any) -> Any:
        try:
            return function(*args)
        except (struct.error, TypeError) as error:
            raise self._unreadable() from error

    def claim(self, start: int, size: int) -> None:
        self._left -= size
        if start + size > len(self.data) or self._left < 0:
            raise self._unreadable()

    def _unreadable(self) -> ValueError:
        return unreadable("a binary FlatBuffer, it does not parse", EXPECTED)


class _Table:
    def __init__(self, file: _File, pointer: int) -> None:
        self._file, self._table = file, file.library.Table(file.data, 0)
        self._table.Pos = file.read(self._table.Indirect, pointer)

    def _offset(self, slot: int) -> int:
        return self._file.read(self._table.Offset, 4 + 2 * slot)

    def has(self, slot: int) -> bool:
        return bool(self._offset(slot))

    def number(self, slot: int, kind: str) -> int:
        flags = getattr(self._file.library.number_types, f"{kind}Flags")
        return self._file.read(self._table.GetSlot, 4 + 2 * slot, 0, flags)

    def table(self, slot: int) -> "_Table | None":
        return _Table(self._file, self._table.Pos + self._offset(slot)) if self.has(slot) else None

    def _places(self, offset: int, size: int) -> range:
        """Return where each item lies, for the vector that `offset` from this table points to."""
        start, count = (
            self._file.read(f, offset) for f in (self._table.Vector, self._table.VectorLen)
        )
        self._file.claim(start, count * size)
        return range(start, start + count * size, size)

    def vector(self, slot: int, size: int) -> range:
        return self._places(self._offset(slot), size) if self.has(slot) else range(0)

    def at(self, span: range) -> bytes:
        return self._file.data[span.start : span.stop]

    def bytes(self, slot: int, size: int = 1) -> bytes:
        return self.at(self.vector(slot, size))

    def numbers(self, slot: int, dtype: str) -> list[Any]:
        return np.frombuffer(self.bytes(slot, np.dtype(dtype).itemsize), dtype).tolist()

    def string(self, slot: int) -> str:
        return self.bytes(slot).decode(errors="replace")

    def tables(self, slot: int) -> list["_Table"]:
        return [_Table(self._file, place) for place in self.vector(slot, 4)]

    def strings(self, slot: int) -> list[str]:
        spans = [self._places(place - self._table.Pos, 1) for place in self.vector(slot, 4)]
        return [self.at(span).decode(errors="replace") for span in spans]
