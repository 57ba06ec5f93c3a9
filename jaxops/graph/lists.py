"""Lists of tensors, as values: TensorFlow's arrays and lists, ND4J's lists, ONNX's sequences."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxops.core.errors import NotStaticError
from jaxops.core.values import constant, holds_tracer, scalar
from jaxops.graph.nodes import TensorType
from jaxops.graph.recipes.shape import cuts_for
from jaxops.ops.index.gather import gather
from jaxops.ops.index.scatter import scatter_update
from jaxops.ops.math.identities import ensure
from jaxops.ops.shape.concatenation import concatenate, split, stack

LONGEST = 2**20


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class TensorList:
    """A list that is never changed: a write returns another.

    Attributes:
        items: A tuple, with `None` where nothing was written; or one array of them all, which is
            what a traced index or a loop needs. An item that was never written reads as zeros.
        element: What is declared of the items, for when none has been written.
        grows: A write past the end lengthens it.
    """

    items: Any
    element: TensorType = dataclasses.field(
        default=TensorType(None, None), metadata=dict(static=True)
    )
    grows: bool = dataclasses.field(default=False, metadata=dict(static=True))

    def __len__(self) -> int:
        return len(self.items)

    @property
    def is_packed(self) -> bool:
        return not isinstance(self.items, tuple)

    def length(self) -> Any:
        return np.asarray(len(self), np.int32)

    def arrays(self) -> list[Any]:
        if self.is_packed:
            return list(self.items)
        blank = self._blank() if any(x is None for x in self.items) else None
        return [blank if x is None else x for x in self.items]

    def stacked(self) -> Any:
        if self.is_packed:
            return self.items
        if any(x is not None for x in self.items):
            return stack(self.arrays())
        blank = self._blank()
        return jnp.zeros((len(self), *blank.shape), blank.dtype)

    def joined(self) -> list[Any]:
        """Return the items end to end, and the length of each."""
        if self.is_packed and len(self) and self.items.ndim > 1:
            n, rows, *rest = self.items.shape
            return [self.items.reshape(n * rows, *rest), np.full(n, rows, np.int64)]
        arrays = self.arrays()
        return [concatenate(arrays), np.array([len(x) for x in arrays], np.int64)]

    def read(self, index: Any) -> Any:
        if holds_tracer(index):
            return _checked(index, len(self), lax.dynamic_index_in_dim(*self._at(index), 0, False))
        item = self.items[self._place(scalar("index", index))]
        return self._blank() if item is None else item

    def gathered(self, indices: Any) -> Any:
        if holds_tracer(indices):
            return gather(self.stacked(), indices)
        places = [*map(self._place, constant("indices", indices))]
        if places == list(range(len(self))):
            return self.stacked()
        if self.is_packed or not places:
            return gather(self.stacked(), np.array(places, np.int32))
        return stack([self.read(i) for i in places])

    def written(self, index: Any, value: Any) -> "TensorList":
        if not holds_tracer(index):
            return self._with({scalar("index", index): value})
        rows, place = self._like(value.shape, value.dtype)._at(index)
        value = _checked(index, len(self), value)
        return TensorList(lax.dynamic_update_index_in_dim(rows, value, place, 0))

    def scattered(self, indices: Any, rows: Any) -> "TensorList":
        if holds_tracer(indices):
            own = self._like(rows.shape[1:], rows.dtype).stacked()
            return TensorList(scatter_update(own, indices, rows))
        places = constant("indices", indices)
        if len(places) != len(rows):
            raise ValueError(f"{len(places)} indices cannot place {len(rows)} items")
        covers = len(rows) == len(self) or (self.grows and len(rows) > len(self))
        if covers and places == tuple(range(len(rows))):
            return TensorList(rows, grows=self.grows)
        return self._with(dict(zip(places, rows, strict=True)))

    def split_from(self, x: Any, lengths: Any) -> "TensorList":
        return self._with(dict(enumerate(split(x, cuts_for(constant("lengths", lengths), len(x))))))

    def packed(self) -> "TensorList":
        """Return it as one array, if it has items and they agree."""
        if self.is_packed or len({(x.shape, x.dtype) for x in self.items if x is not None}) != 1:
            return self
        return TensorList(self.stacked(), grows=self.grows)

    def _with(self, changes: dict[int, Any]) -> "TensorList":
        items = list(self.items)
        if self.grows:
            items += [None] * (require_length(max(changes, default=0) + 1) - len(items))
        longer = dataclasses.replace(self, items=tuple(items))
        for i, value in changes.items():
            items[longer._place(i)] = value
        return dataclasses.replace(self, items=tuple(items))

    def _place(self, index: int) -> int:
        if not 0 <= index < len(self):
            raise ValueError(f"the index is {index}, but the list has {len(self)} items")
        return index

    def _at(self, index: Any) -> tuple[Any, Any]:
        if not (rows := self.packed()).is_packed or not len(self):
            raise NotStaticError("a traced index needs a list whose items have one known shape")
        return rows.items, index.reshape(())

    def _like(self, shape: tuple[int, ...], dtype: Any) -> "TensorList":
        """Return it packed, ready for items of this type at traced places."""
        if self.grows:
            raise NotStaticError("a list that grows needs a known index")
        if not jax.tree.leaves(self):
            return TensorList(jnp.zeros((len(self), *shape), dtype))
        if not (own := self.packed()).is_packed or own.items.shape[1:] != shape:
            raise NotStaticError("a traced index needs a list whose items have one shape")
        return own

    def _blank(self) -> Any:
        if (item := next((x for x in self.items if x is not None), None)) is not None:
            return jnp.zeros_like(item)
        shape, dtype = self.element
        if shape is None or None in shape or dtype is None:
            raise ValueError("nothing was written to the list, so its items have no shape")
        return jnp.zeros(shape, jax.dtypes.canonicalize_dtype(dtype))


def as_list(value: Any) -> TensorList:
    if not isinstance(value, TensorList):
        raise TypeError("takes a list of tensors, and got an array")
    return value


def reserved(length: int, element: TensorType, grows: bool = False) -> TensorList:
    return TensorList((None,) * require_length(length), element, grows)


def require_length(length: int) -> int:
    if not 0 <= length <= LONGEST:
        raise ValueError(f"a list cannot have {length} items; the limit is {LONGEST}")
    return length


def settled(values: Sequence[Any], models: Sequence[Any]) -> list[Any]:
    """Give each list that nothing was written to the type of item that its model has."""

    def settle(x: Any, model: Any) -> Any:
        is_blank = isinstance(x, TensorList) and not jax.tree.leaves(x)
        if is_blank and isinstance(model, TensorList) and model.is_packed:
            zeros = jnp.zeros((len(x), *model.items.shape[1:]), model.items.dtype)
            return TensorList(zeros, grows=x.grows)
        return x

    return [settle(x, model) for x, model in zip(values, models, strict=True)]


def _checked(index: Any, length: int, value: Any) -> Any:
    return ensure((index >= 0) & (index < length), value, message="the index is not in the list")
