"""ONNX's conditionals, loops and sequences."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.attributes import one_axis
from jaxops.core.values import constant, holds_tracer, scalar
from jaxops.graph import branches
from jaxops.graph.evaluation import Body
from jaxops.graph.lists import TensorList, require_length
from jaxops.graph.loops import Loop
from jaxops.graph.recipes.shape import cuts_for
from jaxops.onnx.translation import translator
from jaxops.ops.math.arithmetic import add
from jaxops.ops.shape.concatenation import concatenate, split, stack, unstack
from jaxops.ops.shape.reordering import reverse

_NO_LIMIT = 2**31 - 1

translator.entry("If")(branches.either)


@translator.entry("Identity")
def _identity(x: Any) -> Any:
    """Its input, which can be a sequence."""
    return x


@translator.entry("Loop")
def _loop(most: Any = None, condition: Any = None, *carried: Any, body: Body) -> list[Any]:
    """The last values of its variables, and each step's further results, stacked.

    As in onnxruntime, the body can stop it even if the node has no condition.
    """
    if most is None or not holds_tracer(most):
        most = _NO_LIMIT if most is None else min(max(scalar("the count", most), 0), _NO_LIMIT)

    def goes_on(values: list[Any]) -> Any:
        return _is_below(values[0], most) & branches.truth(values[1])

    def loop_over(body: Body) -> Loop:
        def step(values: list[Any]) -> list[Any]:
            wanted, *rest = body(*values)
            return [_next(values[0]), wanted.reshape(values[1].shape), *rest]

        sources = body.sources[: len(carried) + 1]
        fixed = {k + 1 for k, source in enumerate(sources) if source == k + 1}
        return Loop(body.run, goes_on, step, fixed, len(body.sources) - len(carried) - 1)

    def counting() -> Loop:
        return loop_over(body.computing_only({0, 1}, first=1))

    first = np.zeros((), np.int64), np.ones((), bool) if condition is None else condition, *carried
    return loop_over(body).finish(first, body.reads_traced_values, counting)[2:]


@translator.entry("Scan")
def _scan(
    *inputs: Any,
    opset: int,
    body: Body,
    num_scan_inputs: int,
    scan_input_axes: tuple[int, ...] = (),
    scan_input_directions: tuple[int, ...] = (),
    scan_output_axes: tuple[int, ...] = (),
    scan_output_directions: tuple[int, ...] = (),
) -> list[Any]:
    """The last state, and each step's further results, stacked."""
    if opset < 9:
        raise NotImplementedError("the batched Scan of opset 8")
    state, sequences = inputs[:-num_scan_inputs], list(inputs[-num_scan_inputs:])
    for k, x in enumerate(sequences):
        x = jnp.moveaxis(x, scan_input_axes[k], 0) if scan_input_axes else x
        sequences[k] = reverse(x, 0) if scan_input_directions and scan_input_directions[k] else x
    if len(lengths := {len(x) for x in sequences}) != 1:
        raise ValueError(f"its inputs differ in length: {sorted(lengths)}")
    (length,) = lengths

    def step(values: list[Any]) -> list[Any]:
        return [_next(values[0]), *body(*values[1:], *(_row(x, values[0]) for x in sequences))]

    fixed = {k + 1 for k, source in enumerate(body.sources[: len(state)]) if source == k}
    collects = len(body.sources) - len(state)
    loop = Loop(body.run, lambda values: _is_below(values[0], length), step, fixed, collects)
    is_traced = body.reads_traced_values or holds_tracer(sequences)
    results = loop.finish([np.zeros((), np.int32), *state], is_traced)[1:]
    for k, y in enumerate(results[len(state) :]):
        y = reverse(y, 0) if scan_output_directions and scan_output_directions[k] else y
        results[len(state) + k] = jnp.moveaxis(y, 0, scan_output_axes[k]) if scan_output_axes else y
    return results


def _is_below(counter: Any, limit: Any) -> Any:
    return counter < limit if holds_tracer([counter, limit]) else np.less(counter, limit)


def _next(counter: Any) -> Any:
    return add(counter, 1) if holds_tracer(counter) else np.asarray(np.asarray(counter) + 1)


def _row(x: Any, i: Any) -> Any:
    if not len(x):  # a loop of no steps is traced only for its shapes
        return np.zeros(x.shape[1:], x.dtype)
    return lax.dynamic_index_in_dim(x, i, 0, False) if holds_tracer(i) else x[int(i)]


@translator.entry("SequenceEmpty", "SequenceConstruct")
def _sequence(*items: Array, dtype: int = 1) -> TensorList:
    """A list of its inputs."""
    return TensorList(items)


@translator.entry("SequenceLength")
def _length(items: TensorList) -> Any:
    """The number of items."""
    return np.asarray(len(items), np.int64)


@translator.entry("SequenceAt")
def _at(items: TensorList, position: Any) -> Array:
    """An item, counted from the end if the position is negative."""
    if holds_tracer(position):
        return items.read(jnp.where(position < 0, position + len(items), position))
    return items.read(_place(position, len(items)))


@translator.entry("SequenceInsert")
def _insert(items: TensorList, item: Array, position: Any = None) -> TensorList:
    """A longer list."""
    arrays, n = items.arrays(), require_length(len(items) + 1) - 1
    arrays.insert(n if position is None else _place(position, n, n), item)
    return TensorList(tuple(arrays))


@translator.entry("SequenceErase")
def _erase(items: TensorList, position: Any = -1) -> TensorList:
    """A shorter list."""
    arrays = items.arrays()
    del arrays[_place(position, len(items))]
    return TensorList(tuple(arrays))


def _place(position: Any, length: int, last: int | None = None) -> int:
    if not -length <= (i := scalar("position", position)) <= (length - 1 if last is None else last):
        raise ValueError(f"the position is {i}, but the sequence has {length} items")
    return i + length if i < 0 else i


@translator.entry("ConcatFromSequence")
def _join(items: TensorList, *, axis: int, new_axis: int = 0) -> Array:
    return (stack if new_axis else concatenate)(items.arrays(), axis)


@translator.entry("SplitToSequence")
def _split(x: Array, sizes: Any = None, *, axis: int = 0, keepdims: int = 1) -> TensorList:
    length = require_length(x.shape[one_axis(axis, x.ndim)])
    if sizes is None and not keepdims:
        return TensorList(tuple(unstack(x, axis)))
    if sizes is not None and sizes.ndim:
        return TensorList(tuple(split(x, cuts_for(constant("sizes", sizes), length), axis)))
    if (size := 1 if sizes is None else scalar("the size", sizes)) < 1:
        raise ValueError(f"the size must be positive, got {size}")
    return TensorList(tuple(split(x, list(range(size, length, size)), axis)))


@translator.entry("OptionalHasElement")
def _has_element(x: Any = None) -> Any:
    """Whether it has an input."""
    return np.asarray(x is not None)


@translator.entry("OptionalGetElement")
def _element(x: Any) -> Any:
    """Its input."""
    return x


translator.bounded |= {"SequenceAt", "SequenceLength", "ConcatFromSequence", "OptionalGetElement"}
