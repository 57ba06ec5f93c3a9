"""What attention's queries see, and what is done to their scores."""

import dataclasses
import functools
import operator
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxops.ops.nn.softcap import capped


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Masking:
    """Each array broadcasts to `[batch, heads, queries, keys]`, and is sliced along with that.

    Attributes:
        positions: Those of the keys.
        first, last: The positions between which each query may see, both included.
        segments: The queries' ids and the keys'.
        kept: The weights that dropout keeps.
    """

    positions: Array
    first: Array | None
    last: Array | None
    segments: tuple[Array, Array] | None
    mask: Array | None
    bias: Array | None
    kept: Array | None
    softcap: float | None = dataclasses.field(metadata=dict(static=True))

    @property
    def may_hide(self) -> bool:
        return bool(jax.tree.leaves([self.first, self.last, self.segments, self.mask, self.bias]))

    def visible(self) -> Array | None:
        return _all_of(
            None if self.first is None else self.positions >= self.first,
            None if self.last is None else self.positions <= self.last,
            self.segments and self.segments[0] == self.segments[1],
            self.mask,
        )

    def with_bias_as_mask(self) -> "Masking":
        if self.bias is None:
            return self
        return dataclasses.replace(self, mask=_all_of(self.mask, self.bias != -jnp.inf))

    def scores(self, products: Array) -> Array:
        scores = capped(products, self.softcap)
        scores = scores if self.bias is None else scores + self.bias
        return scores if (shown := self.visible()) is None else jnp.where(shown, scores, -jnp.inf)

    def thinned(self, weights: Array) -> Array:
        return weights if self.kept is None else jnp.where(self.kept, weights, 0)


def _all_of(*flags: Any) -> Array | None:
    given = [each for each in flags if each is not None]
    return functools.reduce(operator.and_, given) if given else None
