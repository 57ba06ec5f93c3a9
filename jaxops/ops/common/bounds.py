"""Requirements that values are in range, which the ops share."""

from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.attributes import option
from jaxops.core.checks import Assured, Requirement
from jaxops.core.compat import Tracer
from jaxops.core.errors import NotStaticError, describe, first_element
from jaxops.core.index_ranges import is_within
from jaxops.core.types import Shape, Spec
from jaxops.ops.common import rows

OutOfRange: TypeAlias = Literal["error", "zero", "clip"]


def in_range(name: str, indices: Any, size: Any, out_of_range: str = "error") -> Requirement | None:
    """Require `0 <= indices < size`. A tuple of sizes bounds index tuples along the last axis."""
    sizes = size if type(size) is tuple else (size,)
    if option("out_of_range", out_of_range, "error", "zero", "clip") != "error":
        if out_of_range == "clip" and 0 in sizes and indices.size:
            raise ValueError(f"{name} cannot be clipped to an axis of length 0")
        return None

    def holds(indices: Array) -> Array:
        if type(size) is not tuple:
            return rows.inside(indices, size).all()
        return jnp.array(
            [rows.inside(indices[..., i], n).all() for i, n in enumerate(size)], bool
        ).all()

    def fault(indices: np.ndarray) -> str | None:
        outside = (indices < 0) | (indices >= size)
        if not (bad := first_element(name, indices, outside)):
            return None
        limit = sizes[np.argmax(outside) % len(sizes)]
        return f"{bad}, but must be from 0 to {limit - 1}" if limit else f"{bad}, on an empty axis"

    kind = Assured if is_within(indices, size) else Requirement
    return kind((traced_if_symbolic(indices, sizes),), holds, fault)


def traced_if_symbolic(value: Any, sizes: Shape) -> Any:
    """A symbolic size is known only when the code runs, so a check against it has to be traced."""
    if all(type(size) is int for size in sizes) or isinstance(value, Spec | Tracer):
        return value
    return lax.optimization_barrier(value)


def as_data(positions: tuple[Any, ...]) -> Any:
    """Make known positions an array for `prepare` to return, so that new ones compile nothing."""
    fits = all(type(n) is int and n < 2**31 for n in positions)
    return np.array(positions, np.int32) if fits else positions


def concrete(name: str, value: Any, size_name: str) -> np.ndarray:
    """Return the values that decide a result's shape."""
    if isinstance(value, Tracer):
        raise NotStaticError(
            f"the result's shape depends on the values in {name}, which are traced; give a static"
            f" {size_name}"
        )
    return np.asarray(value)


def tuple_sizes(shape: Shape, indices: Any) -> Shape:
    """Return the sizes of the axes that the index tuples in `indices` address."""
    if not indices.ndim or indices.shape[-1] > len(shape):
        raise ValueError(
            f"indices is {describe(indices)}, but its last axis must hold tuples of at most"
            f" {len(shape)} indices, for shape {list(shape)}"
        )
    return shape[: indices.shape[-1]]


def tuples_exist(x: Array, indices: Array, out_of_range: str) -> Requirement | None:
    return in_range("indices", indices, tuple_sizes(np.shape(x), indices), out_of_range)


def each_is(name: str, value: Any, test: Callable[[Any], Any], wanted: str) -> Requirement:
    """Require that `test`, which takes NumPy and JAX arrays alike, holds of every element."""

    def fault(value: np.ndarray) -> str | None:
        bad = first_element(name, value, ~test(value))
        return bad and f"{bad}, but must be {wanted}"

    return Requirement((value,), lambda value: test(value).all(), fault)


def not_negative(name: str, value: Any) -> Requirement:
    return each_is(name, value, lambda x: x >= 0, "at least 0")


def positive(name: str, value: Any) -> Requirement:
    return each_is(name, value, lambda x: x > 0, "above 0")


def is_a_chance(name: str, value: Any) -> Requirement:
    return each_is(name, value, lambda x: (x >= 0) & (x <= 1), "from 0 to 1")


def below(name: str, low: Any, other: str, high: Any, or_equal: bool = False) -> Requirement:
    def rises(low: Any, high: Any) -> Any:
        return low <= high if or_equal else low < high

    def fault(low: np.ndarray, high: np.ndarray) -> str | None:
        low, high = np.broadcast_arrays(low, high)
        bad = first_element(name, low, ~rises(low, high))
        return bad and f"{bad}, but must be {'at most' if or_equal else 'below'} {other}"

    return Requirement((low, high), lambda low, high: rises(low, high).all(), fault)
