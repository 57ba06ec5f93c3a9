"""Type aliases for the signatures of ops."""

from collections.abc import Sequence
from typing import Any, SupportsIndex, TypeAlias

from jax import Array, ShapeDtypeStruct, lax

# `Any` lets callers pass lists, scalars and NumPy arrays, while an op's body, which only ever
# sees JAX arrays, is still checked against `Array`.
ArrayLike: TypeAlias = Array | Any
Axis: TypeAlias = SupportsIndex
Axes: TypeAlias = SupportsIndex | Sequence[SupportsIndex] | None
Ints: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
Precision: TypeAlias = lax.PrecisionLike
Shape: TypeAlias = tuple[int, ...]
Spec = ShapeDtypeStruct

# One call's arguments, by parameter name.
Arguments: TypeAlias = dict[str, Any]
