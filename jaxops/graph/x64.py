"""The file's dtypes, while JAX has its 64-bit types off.

A concrete 64-bit value stays on the host. A traced int64 is held in 32 bits, and a node that could
overflow them works in 64 and then checks its result. A traced float64 is refused.
"""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxops.core.compat import Tracer
from jaxops.core.errors import describe
from jaxops.core.values import as_array, is_jax_array, without_wrapping
from jaxops.graph.nodes import Node, TensorType
from jaxops.graph.support import UnsupportedOpError
from jaxops.ops.common.promotion import cast_to, survives
from jaxops.ops.math.identities import ensure

TURN_ON = "set jax_enable_x64, or call inside `with jax.enable_x64(True)`"


def is_narrowed(dtype: Any) -> bool:
    return (
        dtype is not None
        and jax.dtypes.canonicalize_dtype(dtype, allow_extended_dtype=True) != dtype
    )


def fitted(name: str, value: Any, declared: TensorType) -> Any:
    """Return a fed value in the dtype that the file declares, if it has the declared shape."""
    x = as_array(name, value)
    x = x if is_jax_array(x) else np.asarray(x)
    if not declared.allows(x.shape):
        raise ValueError(f"{name!r} is {describe(x)}, but the graph takes {declared}")
    if declared.dtype is None:  # host floats then get JAX's own width, as in any other call
        return x.astype(jax.dtypes.canonicalize_dtype(x.dtype)) if x.dtype.kind in "fc" else x
    if not is_jax_array(x):
        return _converted(name, x, declared.dtype)
    _require_room(repr(name), declared.dtype)
    if is_narrowed(declared.dtype) and not isinstance(x, Tracer):
        return _converted(name, np.asarray(x), declared.dtype)
    dtype = jax.dtypes.canonicalize_dtype(declared.dtype)
    return x if x.dtype == dtype else _converted(name, x, dtype)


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


def for_jax(what: str, y: Any) -> Any:
    """Return `y` in the width that JAX holds it in, if that loses nothing."""
    _require_room(what, y.dtype)
    if is_jax_array(y):
        return y
    return without_wrapping(what, np.asarray(y)).astype(jax.dtypes.canonicalize_dtype(y.dtype))


def _require_room(what: str, dtype: Any) -> None:
    if is_narrowed(dtype) and dtype.kind in "fc":
        raise UnsupportedOpError(f"{what} holds {dtype}, which JAX would round; {TURN_ON}")


def require_traceable(node: Node, operands: Sequence[Any], declared: Sequence[Any]) -> None:
    """Refuse to trace in 32 bits what needs 64. `declared` has the dtypes of the node's inputs."""
    if node.op.lower() == "bitcast" and any(map(is_narrowed, [node.type.dtype, *declared])):
        raise UnsupportedOpError(f"it needs 64 traced bits; {TURN_ON}")
    if node.type.dtype is not None and node.type.dtype.kind == "f":
        # The result would round a known number anyway.
        operands = [x for x in operands if isinstance(x, Tracer) or x.ndim]
    for dtype in node.type.dtype, *(x.dtype for x in operands):
        _require_room("it", dtype)


def needs_64_bits(node: Node, may_overflow: bool, operands: Sequence[Any]) -> bool:
    """Say whether a traced node's result, or a number that it is given, can pass 32 bits."""
    if may_overflow and is_narrowed(node.type.dtype):
        return True
    if any(x.dtype.kind not in "biu" for x in operands):
        return False
    wide = (x for x in operands if is_narrowed(x.dtype))
    return any((x != x.astype(jax.dtypes.canonicalize_dtype(x.dtype))).any() for x in wide)


def in_64_bits(function: Callable[..., list[Any]], operands: Any) -> tuple[list[Any], Any]:
    """Run an integer node exactly. Return its results in 32 bits, and whether they fit."""

    def widened(x: Any) -> Any:
        if not is_jax_array(x):
            return x
        is_short = x.dtype in (np.int32, np.uint32)
        return x.astype(f"{x.dtype.kind}8") if is_short else jax.lax.stop_gradient(x)

    def narrowed(y: Any) -> Any:
        if not is_jax_array(y) or y.dtype not in (np.int64, np.uint64):
            return y
        short = y.astype(f"{y.dtype.kind}4")
        fits.append(jnp.all(short.astype(y.dtype) == y))
        return short

    fits: list[Any] = [True]
    with jax.enable_x64(True):
        results = jax.tree.map(narrowed, function(*jax.tree.map(widened, operands)))
    return results, jnp.array(fits).all()
