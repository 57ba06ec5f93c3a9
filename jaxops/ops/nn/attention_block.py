"""A block of attention's scores, and the parts of other arrays that go with it."""

from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxops.core.types import Shape
from jaxops.ops.nn.attention_masking import Masking

# For each axis of an array, the axis of `[batch, heads, queries, keys]` that it lies along.
Axes: TypeAlias = tuple[int | None, ...]
BY_PAIR, BY_QUERY, BY_KEY = (0, 1, 2, 3), (0, 1, 2, None), (0, 1, 3, None)


class Block(NamedTuple):
    starts: tuple[Any, ...]
    sizes: Shape

    def read(self, x: Array, axes: Axes) -> Array:
        """An axis of length 1 clamps its index, and so broadcasts."""
        pairs = zip(_last(axes, x), x.shape, strict=True)
        sizes = [n if axis is None or n == 1 else self.sizes[axis] for axis, n in pairs]
        return lax.dynamic_slice(x, self._corner(x, axes), sizes, allow_negative_indices=False)

    def write(self, x: Array, part: Array, axes: Axes) -> Array:
        return lax.dynamic_update_slice(
            x, part, self._corner(x, axes), allow_negative_indices=False
        )

    def add(self, x: Array, part: Array, axes: Axes) -> Array:
        return self.write(x, self.read(x, axes) + summed_like(x, part), axes)

    def of(self, masking: Masking) -> Masking:
        return jax.tree.map(lambda x: self.read(x, BY_PAIR), masking)

    def _corner(self, x: Array, axes: Axes) -> list[Array]:
        return [jnp.int32(0 if axis is None else self.starts[axis]) for axis in _last(axes, x)]


def summed_like(x: Array, gradient: Array) -> Array:
    gradient = gradient.sum(range(gradient.ndim - x.ndim))
    return gradient.sum([axis for axis, n in enumerate(x.shape) if n == 1], keepdims=True)


def _last(axes: Axes, x: Array) -> Axes:
    """A bias keeps its own rank, since XLA would copy all of its gradient to reshape it."""
    return axes[len(axes) - x.ndim :]
