"""Tracing a function whose arguments and results are not all arrays."""

import dataclasses
from collections.abc import Callable, Hashable
from typing import Any

import jax
import numpy as np


@jax.tree_util.register_pytree_with_keys_class
@dataclasses.dataclass
class Parted:
    """A pytree whose only leaves are its arrays. JAX compares the rest before it reuses a trace."""

    rest: "Rest"
    arrays: list[Any]

    @classmethod
    def of(cls, tree: Any, is_array: Callable[[Any], bool]) -> "Parted":
        found, structure = jax.tree.flatten_with_path(tree)
        names = tuple(jax.tree_util.keystr(path) for path, leaf in found if is_array(leaf))
        others = tuple(None if is_array(leaf) else leaf for _, leaf in found)
        rest = Rest(structure, tuple(map(_identity, others)), others, names)
        return cls(rest, [leaf for _, leaf in found if is_array(leaf)])

    def whole(self) -> Any:
        arrays = iter(self.arrays)
        leaves = (next(arrays) if leaf is None else leaf for leaf in self.rest.others)
        return jax.tree.unflatten(self.rest.structure, leaves)

    def tree_flatten_with_keys(self) -> tuple[list[tuple[str, Any]], "Rest"]:
        return [*zip(self.rest.names, self.arrays, strict=True)], self.rest

    @classmethod
    def tree_unflatten(cls, rest: "Rest", arrays: Any) -> "Parted":
        return cls(rest, list(arrays))


@dataclasses.dataclass(frozen=True)
class Rest:
    structure: Any
    identities: tuple[Hashable, ...]
    others: tuple[Any, ...] = dataclasses.field(compare=False)  # None in the place of an array
    names: tuple[str, ...] = dataclasses.field(compare=False)  # the arrays', for JAX's errors


def is_traceable(leaf: Any) -> bool:
    if isinstance(leaf, np.ndarray):
        return leaf.dtype.kind in "biufc" or jax.dtypes.issubdtype(leaf.dtype, np.floating)
    return isinstance(leaf, jax.Array | jax.Ref | jax.ShapeDtypeStruct)


def _identity(leaf: Any) -> Any:
    if isinstance(leaf, float | complex | np.generic):
        return type(leaf), repr(leaf)  # 0.0 equals -0.0, and NaN does not equal itself
    try:
        return type(leaf), hash(leaf), leaf
    except TypeError:  # it may have changed since the last call, so it equals nothing
        return object()
