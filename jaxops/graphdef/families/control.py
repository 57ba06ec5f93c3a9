"""TensorFlow's conditionals, loops and calls, and its two kinds of list."""

from typing import Any

import numpy as np
from jax import Array

from jaxops.core.values import constant, holds_tracer, scalar
from jaxops.graph import lists, loops
from jaxops.graph.branches import either, one_of
from jaxops.graph.evaluation import Body
from jaxops.graph.lists import TensorList
from jaxops.graph.nodes import TensorType
from jaxops.graphdef.translation import translator

translator.wiring |= dict(
    Switch="switch",
    _SwitchN="switch",
    Merge="merge",
    Enter="enter",
    Exit="exit",
    NextIteration="next",
    LoopCond="test",
)
translator.entry("While", "StatelessWhile")(loops.while_loop)


@translator.entry("If", "StatelessIf")
def _if(condition: Array, *arguments: Any, then_branch: Body, else_branch: Body) -> list[Any]:
    """One of two branches. An array counts as true unless it is empty."""
    holds = np.asarray(condition.size > 0) if condition.ndim else condition
    return either(holds, *arguments, then_branch=then_branch, else_branch=else_branch)


@translator.entry("Case", "StatelessCase")
def _case(index: Array, *arguments: Any, branches: tuple[Body, ...]) -> list[Any]:
    """The branch at an index, or the last."""
    return one_of(index, branches, arguments)


@translator.entry("PartitionedCall", "StatefulPartitionedCall")
def _call(*arguments: Any, f: Body) -> list[Any]:
    """A call of a function in the file."""
    return f(*arguments)


# An array has a handle and a flow. The flow is threaded through every write, so it holds the list.


@translator.entry("TensorArrayV3")
def _array(
    size: Array, *, dtype: Any, element_shape: Any = None, dynamic_size: bool = False
) -> list[TensorList]:
    """An empty list."""
    return [
        lists.reserved(scalar("size", size), TensorType(element_shape, dtype), dynamic_size)
    ] * 2


_METHODS = dict(
    TensorArrayReadV3=TensorList.read,
    TensorArrayWriteV3=TensorList.written,
    TensorArrayGatherV3=TensorList.gathered,
    TensorArrayScatterV3=TensorList.scattered,
    TensorArrayConcatV3=TensorList.joined,
    TensorArraySplitV3=TensorList.split_from,
    TensorArraySizeV3=TensorList.length,
)


@translator.entry(*_METHODS)
def _on_an_array(
    handle: Any, *inputs: Any, op: str, element_shape: Any = None, element_shape_except0: Any = None
) -> Any:
    """The same on a list."""
    method: Any = _METHODS[op]
    return method(lists.as_list(inputs[-1]), *inputs[:-1])


@translator.entry("TensorArrayCloseV3")
def _close(handle: Any) -> list[Any]:
    """Nothing."""
    return []


def _element(shape: Array, dtype: Any) -> TensorType:
    if holds_tracer(shape) or not shape.ndim:
        return TensorType(None, dtype)
    return TensorType(tuple(None if n < 0 else n for n in constant("the shape", shape)), dtype)


def _knowing(items: Any, shape: Array, dtype: Any) -> TensorList:
    """A read states the items' shape again, and may know more of it."""
    element, items = _element(shape, dtype), lists.as_list(items)
    is_whole = element.shape is not None and None not in element.shape
    return TensorList(items.items, element, items.grows) if is_whole else items


@translator.entry("TensorListReserve")
def _reserve(shape: Array, size: Array, *, element_dtype: Any) -> TensorList:
    """A list of zeros."""
    return lists.reserved(scalar("the size", size), _element(shape, element_dtype))


@translator.entry("EmptyTensorList")
def _empty(shape: Array, most: Array, *, element_dtype: Any) -> TensorList:
    """An empty list."""
    return lists.reserved(0, _element(shape, element_dtype))


@translator.entry("TensorListFromTensor")
def _from_tensor(x: Array, shape: Array) -> TensorList:
    """The rows, as a list."""
    if not x.ndim:
        raise ValueError("a scalar has no rows")
    return TensorList(x)


@translator.entry("TensorListGetItem")
def _get(items: Any, index: Array, shape: Array, *, element_dtype: Any) -> Array:
    """An item."""
    return _knowing(items, shape, element_dtype).read(index)


@translator.entry("TensorListGather")
def _gather(items: Any, indices: Array, shape: Array, *, element_dtype: Any) -> Array:
    """Items, stacked."""
    return _knowing(items, shape, element_dtype).gathered(indices)


@translator.entry("TensorListStack")
def _stack(items: Any, shape: Array, *, element_dtype: Any, num_elements: int = -1) -> Array:
    """All the items, stacked."""
    if num_elements not in (-1, len(items)):
        raise ValueError(f"the list has {len(items)} items, not {num_elements}")
    return _knowing(items, shape, element_dtype).stacked()


@translator.entry("TensorListSetItem")
def _set(
    items: Any, index: Array, item: Array, *, resize_if_index_out_of_bounds: bool = False
) -> TensorList:
    """The list with one item replaced."""
    items = lists.as_list(items)
    return TensorList(items.items, items.element, resize_if_index_out_of_bounds).written(
        index, item
    )


@translator.entry("TensorListScatterIntoExistingList")
def _scatter(items: Any, rows: Array, indices: Array) -> TensorList:
    """The list with items replaced, and longer if need be."""
    items = lists.as_list(items)
    return TensorList(items.items, items.element, not holds_tracer(indices)).scattered(
        indices, rows
    )


@translator.entry("TensorListPushBack")
def _push(items: Any, item: Array) -> TensorList:
    """The list with one more item."""
    return TensorList((*lists.as_list(items).arrays(), item), items.element)


@translator.entry("TensorListLength")
def _length(items: Any) -> Any:
    """The number of items."""
    return lists.as_list(items).length()


@translator.entry("TensorListConcatV2")
def _concat(items: Any, shape: Array, leading_sizes: Array) -> list[Any]:
    """The items end to end, and the length of each."""
    return lists.as_list(items).joined()


translator.bounded |= {n for n in translator.library if n.startswith(("TensorArray", "TensorList"))}
