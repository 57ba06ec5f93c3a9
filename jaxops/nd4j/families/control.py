"""ND4J's lists, and the ops that wire its conditionals and loops."""

from collections.abc import Callable
from typing import Any

import numpy as np

from jaxops.core.values import constant, holds_tracer, scalar
from jaxops.graph import lists
from jaxops.graph.lists import TensorList
from jaxops.graph.nodes import TensorType
from jaxops.nd4j.convention import Call, synonyms, translator
from jaxops.nd4j.encoding import as_input

translator.wiring |= {
    "switch": "switch", "Switch": "switch", "if": "switch", "merge": "merge", "enter": "enter",
    "Enter": "enter", "expose": "enter", "exit": "exit", "next_iteration": "next",
    "loop_cond": "test",
}  # fmt: skip
translator.refused["invoke"] = "a saved file does not hold the graph that it calls"

CHANGING = "write_list", "scatter_list", "split_list", "unstack_list", "delete_list"
ARRAYS_TAKEN: dict[str, int] = {}  # by each op on a list, between the list and the flow


@translator.entry("create_list")
def _create(call: Call) -> list[TensorList]:
    """A list that grows, twice: as its handle and as its first flow."""
    size = scalar("size", call.inputs[0]) if call.inputs else 0
    return [lists.reserved(size, TensorType(None, None), grows=True)] * 2


def _on_a_list(name: str, inputs: str = "") -> Callable[[Callable[..., Any]], None]:
    """The list comes first. A flow may come last, and then holds the list as it now is."""

    ARRAYS_TAKEN[name] = len(inputs.split())

    def enter(function: Callable[..., Any]) -> None:
        def entry(call: Call) -> Any:
            handle, *given, flow = call.take("inputs", f"list {inputs} flow", None)
            items = lists.as_list(flow if isinstance(flow, TensorList) else handle)
            arrays = [as_input(name, x) for name, x in zip(inputs.split(), given, strict=True)]
            return function(items, *arrays)

        entry.__doc__ = function.__doc__
        translator.entry(name)(entry)

    return enter


def _or_all(indices: Any, n: int) -> Any:
    is_all = not holds_tracer(indices) and constant("indices", indices) == (-1,)
    return np.arange(n) if is_all else indices


@_on_a_list("write_list", "index item")
def _write(items: TensorList, index: Any, item: Any) -> TensorList:
    """The list with an item put at an index."""
    return items.written(index, item)


@_on_a_list("scatter_list", "indices rows")
def _scatter(items: TensorList, indices: Any, rows: Any) -> TensorList:
    """The list with rows put at indices. `[-1]` means in order."""
    return items.scattered(_or_all(indices, len(rows)), rows)


@_on_a_list("unstack_list", "rows")
def _unstack(items: TensorList, rows: Any) -> TensorList:
    """The list with rows put in order."""
    return items.scattered(np.arange(len(rows)), rows)


@_on_a_list("split_list", "x lengths")
def _split(items: TensorList, x: Any, lengths: Any) -> TensorList:
    """The list with pieces of an array put in order."""
    return items.split_from(x, lengths)


@_on_a_list("delete_list", "index")
def _delete(items: TensorList, index: Any) -> TensorList:
    """The list without an item."""
    arrays = items.arrays()
    del arrays[scalar("index", index)]
    return TensorList(tuple(arrays), grows=True)


@_on_a_list("read_list", "index")
def _read(items: TensorList, index: Any) -> Any:
    """An item."""
    return items.read(index)


def _gather(items: TensorList, indices: Any) -> Any:
    """Items, stacked. `[-1]` means all."""
    return items.gathered(_or_all(indices, len(items)))


_on_a_list("gather_list", "indices")(_gather)
_on_a_list("pick_list", "indices")(_gather)


@_on_a_list("stack_list")
def _join(items: TensorList) -> Any:
    """The items end to end."""
    return items.joined()[0]


@_on_a_list("size_list")
def _size(items: TensorList) -> Any:
    """The number of items."""
    return items.length()


@_on_a_list("clone_list")
def _clone(items: TensorList) -> TensorList:
    """The list."""
    return items


def _both_cases(*verbs: str) -> str:
    return " ".join(f"TensorArray{verb}V3 tensorarray{verb.lower()}v3" for verb in verbs)


synonyms(
    create_list=_both_cases("", "Create"),
    clone_list=_both_cases("Identity"),
    gather_list=_both_cases("Gather"),
    read_list=_both_cases("Read"),
    scatter_list=_both_cases("Scatter"),
    size_list=_both_cases("Size"),
    split_list=_both_cases("Split"),
    stack_list=_both_cases("Concat"),
    write_list=_both_cases("Write"),
)
translator.bounded |= set(ARRAYS_TAKEN)
