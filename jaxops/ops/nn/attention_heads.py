"""Attention's arrays by head, what its queries see, and running a function over them."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.dispatcher import dispatched


class Heads(NamedTuple):
    """Each is `[..., length, depth]`."""

    query: Array
    key: Array
    value: Array
    cotangent: Any = None


class MaskAndBias(NamedTuple):
    """What the queries see. `first` is the position of the first, if they see no later key."""

    mask: Array | None
    bias: Array | None
    first: Any
    queries: Any
    keys: Any

    def visible(self) -> Array | None:
        if self.first is None:
            return self.mask
        query, key = (lax.broadcasted_iota(np.int32, self[3:], axis) for axis in (0, 1))
        is_past = key <= query + self.first
        return is_past if self.mask is None else is_past & self.mask

    @property
    def may_hide(self) -> bool:
        return any(each is not None for each in self[:3])

    def with_bias_as_mask(self) -> "MaskAndBias":
        if self.bias is None:
            return self
        shown = self.bias != -jnp.inf
        return self._replace(mask=shown if self.mask is None else shown & self.mask)

    def if_biased(self, dscores: Array) -> Array | None:
        return None if self.bias is None else dscores

    def applied_to(self, scores: Array) -> Array:
        scores = scores if self.bias is None else scores + self.bias
        return scores if (shown := self.visible()) is None else jnp.where(shown, scores, -jnp.inf)

    def queries_that_see(self, x: Array) -> Array:
        """Put zeros in place of the others, since a weight of 0 times NaN is NaN."""
        shown: Any = self.visible()
        return x if self.mask is None else jnp.where(shown.any(-1)[..., None], x, 0)

    def keys_that_are_seen(self, x: Array) -> Array:
        shown: Any = self.visible()
        if self.mask is None and (self.first is None or self.queries == self.keys):
            return x
        return jnp.where(shown.any(-2)[..., None], x, 0)


# It returns what it finds for each query, for each key (summed over the queries) and for each pair.
BlockFunction: TypeAlias = Callable[[Heads, MaskAndBias], tuple[Any, Any, Any]]


@dispatched("attention")
def over_heads(step: BlockFunction, heads: Heads, masking: MaskAndBias) -> tuple[Any, Any, Any]:
    """Return `step(heads, masking)`, for arrays that lead with the batch and the heads."""
    return step(heads, masking)


def query_by_query(step: BlockFunction, heads: Heads, masking: MaskAndBias) -> tuple[Any, Any, Any]:
    """The same in one short loop, which is slow to run but quick to compile."""

    def add_query(totals: Any, item: Any) -> Any:
        i, query, cotangent = item
        mask, bias = jax.tree.map(lambda x: lax.dynamic_slice_in_dim(x, i, 1, -2), masking[:2])
        own = MaskAndBias(mask, bias, None if masking.first is None else i, 1, masking.keys)
        by_query, by_key, by_pair = step(heads._replace(query=query, cotangent=cotangent), own)
        return jax.tree.map(jnp.add, totals, by_key), (by_query, by_pair)

    rows = jax.tree.map(
        lambda x: jnp.moveaxis(x, -2, 0)[..., None, :], (heads.query, heads.cotangent)
    )
    zeros = None if heads.cotangent is None else tuple(map(jnp.zeros_like, heads[1:3]))
    by_key, stacked = lax.scan(add_query, zeros, (lax.iota(np.int32, masking.queries), *rows))
    by_query, by_pair = jax.tree.map(lambda y: jnp.moveaxis(y[..., 0, :], 0, -2), stacked)
    return by_query, by_key, by_pair
