"""Running nodes in order.

A node whose inputs are all concrete is computed at once, under `jit` too, so shapes and axes that
a graph works out stay static. It runs the same ops as any other.
"""

import collections
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxops.core.compat import Tracer
from jaxops.core.errors import NotStaticError, describe
from jaxops.core.parameters import as_array, holds_tracer, is_jax_array, without_wrapping
from jaxops.graph.nodes import INPUT, Node, Tensor, TensorType, Translation
from jaxops.graph.support import UnsupportedOpError
from jaxops.ops.common.fitting import cast_to, survives
from jaxops.ops.math.identities import ensure

_TURN_ON = "set jax_enable_x64, or call inside `with jax.enable_x64(True)`"


def run(
    nodes: Sequence[Node],
    steps: Mapping[int, Translation],
    given: Mapping[Tensor, Any],
    wanted: Sequence[Tensor],
    max_bytes: int,
    key: Any,
) -> list[Any]:
    if unfed := [nodes[i] for i in steps if nodes[i].op == INPUT and not nodes[i].translate]:
        raise ValueError(f"feeds lacks {', '.join(f'{n.name!r} ({n.type})' for n in unfed)}")
    readers = collections.Counter([*wanted, *(t for i in steps for t in nodes[i].inputs)])
    values, checks = dict(given), []

    def take(tensor: Tensor) -> Any:
        if tensor not in values:
            raise ValueError(f"{nodes[tensor.node]} has no result number {tensor.position}")
        readers[tensor] -= 1
        return values[tensor] if readers[tensor] else values.pop(tensor)

    for i, step in steps.items():
        node, operands = nodes[i], [take(tensor) for tensor in nodes[i].inputs]
        if step.draws:
            if key is None:
                raise UnsupportedOpError(
                    f"{node} draws random numbers; pass key=jax.random.key(...)"
                )
            operands = [jax.random.fold_in(key, i), *operands]
        results = _call(node, step, operands, max_bytes) if step.run else [node.value]
        checks += [y for y in results if node.is_check and isinstance(y, Tracer)]
        for position, y in enumerate(results):
            if readers[tensor := Tensor(i, position)] and tensor not in given:
                values[tensor] = y
    results = [_as_result(nodes[tensor.node], take(tensor)) for tensor in wanted]
    for mark in checks:
        results = [ensure(mark == 0, y, message="an assertion failed") for y in results]
    return results


def fitted(name: str, value: Any, declared: TensorType) -> Any:
    """Return a fed value in the dtype that the file declares, if it has the declared shape."""
    x = as_array(name, value)
    x = x if is_jax_array(x) else np.asarray(x)
    if declared.shape is not None:
        sizes = zip(declared.shape, x.shape, strict=False)
        if x.ndim != len(declared.shape) or any(n not in (None, own) for n, own in sizes):
            raise ValueError(f"{name!r} is {describe(x)}, but the graph takes {declared}")
    if declared.dtype is None:  # host floats then get JAX's own width, as in any other call
        return x.astype(jax.dtypes.canonicalize_dtype(x.dtype)) if x.dtype.kind in "fc" else x
    if is_jax_array(x):
        _require_room(repr(name), declared.dtype)
        dtype = jax.dtypes.canonicalize_dtype(declared.dtype)
        return x if x.dtype == dtype else _converted(name, x, dtype)
    return _converted(name, x, declared.dtype)


def _converted(name: str, x: Any, dtype: np.dtype[Any]) -> Any:
    y = cast_to(dtype, repr(name), x)
    if dtype.kind not in "biu" or np.can_cast(x.dtype, dtype):
        return y
    fits = survives(x, dtype)
    if isinstance(x, Tracer):
        return ensure(fits, y, message=f"{name!r} does not fit {dtype}")
    if not np.all(fits):
        raise ValueError(f"{name!r} holds values that {dtype} cannot")
    return y


def _as_result(node: Node, y: Any) -> jax.Array:
    _require_room(str(node), y.dtype)
    return jnp.asarray(without_wrapping(str(node), y))


def is_narrowed(dtype: Any) -> bool:
    return (
        dtype is not None
        and jax.dtypes.canonicalize_dtype(dtype, allow_extended_dtype=True) != dtype
    )


def _require_room(what: str, dtype: Any) -> None:
    if is_narrowed(dtype) and dtype.kind in "fc":
        raise UnsupportedOpError(f"{what} holds {dtype}, which JAX would round; {_TURN_ON}")


def _require_no_loss(node: Node, operands: list[Any], may_overflow: bool) -> None:
    """Refuse to trace in 32 bits what the file computes in 64, unless the result is the same."""
    if node.type.dtype is not None and node.type.dtype.kind == "f":
        # The result would round a known number anyway.
        operands = [x for x in operands if isinstance(x, Tracer) or x.ndim]
    for dtype in node.type.dtype, *(x.dtype for x in operands):
        _require_room(str(node), dtype)
    if is_narrowed(dtype := node.type.dtype) and may_overflow:
        narrow = jax.dtypes.canonicalize_dtype(dtype)
        if not (node.op.lower() == "cast" and np.can_cast(operands[0].dtype, narrow)):
            raise UnsupportedOpError(f"{node} is {dtype}, which JAX would wrap; {_TURN_ON}")


def _call(node: Node, step: Translation, operands: list[Any], limit: int) -> list[Any]:
    function: Any = step.run
    try:
        if not holds_tracer(operands):
            return _fold(node, function, operands, limit)
        _require_no_loss(node, operands, step.may_overflow)
        return _within(limit, _as_list(function(*operands)))
    except NotStaticError as error:
        raise UnsupportedOpError(
            f"{node} needs a shape, an axis or a count that depends on traced values. Call without"
            f" jit, or close over the feeds that decide it. ({error})"
        ) from error
    except UnsupportedOpError:
        raise
    except NotImplementedError as error:
        raise UnsupportedOpError(f"{node} needs what jaxops lacks: {error}") from error
    except TypeError as error:
        raise TypeError(f"{node}: {error}") from error
    except (ValueError, LookupError, ArithmeticError, AttributeError) as error:
        raise ValueError(f"{node}: {error}") from error  # a damaged attribute can be anything


def _fold(node: Node, function: Callable[..., Any], operands: list[Any], limit: int) -> list[Any]:
    """Compute on concrete values. 64-bit results are exact, and stay on the host."""
    is_wide = any(map(is_narrowed, [node.type.dtype, *(x.dtype for x in operands)]))
    with jax.enable_x64(is_wide or jax.enable_x64.value):
        # What each result will take is asked first, so that no size in a file is trusted.
        _within(limit, jax.eval_shape(lambda: _as_list(function(*operands))))
        with jax.ensure_compile_time_eval():
            results = _as_list(function(*operands))
    return [np.asarray(y) if is_narrowed(y.dtype) else y for y in results]


def _as_list(results: Any) -> list[Any]:
    return list(results) if isinstance(results, list | tuple) else [results]


def _within(limit: int, results: list[Any]) -> list[Any]:
    for y in results:
        if type(size := np.size(y)) is int and size * jnp.result_type(y).itemsize > limit:
            raise ValueError(
                f"the result, {describe(y)}, is past the limit of {limit} bytes; raise max_bytes"
            )
    return results
