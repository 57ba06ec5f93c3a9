"""Running attention over its heads: all at once, or on a CPU in blocks that stay in the cache."""

import functools
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.ops.common.fusion import by_platform
from jaxops.ops.common.pad_and_crop import padded

BLOCK = 128  # queries
BLOCKS_FROM = 2**16  # scores in one head
MOST_HEADS_AT_ONCE = 3  # one alone leaves a thread idle
MOST_STAGES = 4  # numbers of keys that causal blocks may take, each of which is compiled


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


def over_heads(step: BlockFunction, heads: Heads, masking: MaskAndBias) -> tuple[Any, Any, Any]:
    """Return `step(heads, sight)`, for arrays that lead with the batch and the heads."""
    leading, pairs = heads.query.shape[:2], masking.queries * masking.keys
    if type(pairs) is not int or pairs < BLOCKS_FROM or 0 in leading:
        return step(heads, masking)

    def one_head(item: tuple[Array, Heads]) -> Any:
        place = divmod(item[0], leading[1])
        mask, bias = (x if x is None else _picked(x, place) for x in masking[:2])
        return _by_blocks(step, item[1], masking._replace(mask=mask, bias=bias))

    def a_few_at_a_time() -> Any:
        flat = jax.tree.map(lambda x: lax.collapse(x, 0, 2), heads)
        count = len(flat.query)
        together = max(n for n in range(1, MOST_HEADS_AT_ONCE + 1) if count % n == 0)
        found = lax.map(one_head, (lax.iota(np.int32, count), flat), batch_size=together)
        return jax.tree.map(lambda y: y.reshape(*leading, *y.shape[1:]), found)

    return by_platform(heads.query, one_cpu=a_few_at_a_time, default=lambda: step(heads, masking))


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


def _picked(x: Array, place: tuple[Array, Array]) -> Array:
    for i in place:  # an axis of length 1 clamps the index, and so broadcasts
        x = lax.dynamic_index_in_dim(x, i, keepdims=False, allow_negative_indices=False)
    return x


def _by_blocks(step: BlockFunction, head: Heads, masking: MaskAndBias) -> tuple[Any, Any, Any]:
    """Go through the queries in stages, each of which leaves out the keys that it cannot see."""
    blocks, is_causal = masking.queries // BLOCK, masking.first is not None
    stages = MOST_STAGES if is_causal else 1
    bounds = {blocks * i // stages * BLOCK for i in range(stages + 1)} | {masking.queries}
    found = []
    for start, stop in itertools.pairwise(sorted(bounds)):
        keys = min(stop, masking.keys) if is_causal else masking.keys
        found.append(_stage(step, head, masking, range(start, stop, BLOCK), keys))
    by_query, by_key, by_pair = zip(*found, strict=True)
    return (
        jax.tree.map(lambda *ys: jnp.concatenate(ys), *by_query),
        jax.tree.map(lambda *ys: functools.reduce(jnp.add, ys), *by_key),
        jax.tree.map(lambda *ys: jnp.concatenate(ys), *by_pair),
    )


def _stage(step: BlockFunction, head: Heads, masking: MaskAndBias, starts: range, keys: int) -> Any:
    size, later = min(BLOCK, starts.stop - starts.start), (0, masking.keys - keys)

    def block(start: Any, query: Array, cotangent: Any) -> Any:
        def part(x: Array) -> Array:
            return lax.dynamic_slice_in_dim(x, start, min(size, len(x)))[:, :keys]

        mask, bias = jax.tree.map(part, masking[:2])
        own = MaskAndBias(mask, bias, None if masking.first is None else start, size, keys)
        return step(Heads(query, head.key[:keys], head.value[:keys], cotangent), own)

    def add_block(totals: Any, item: Any) -> Any:
        by_query, by_key, by_pair = block(*item)
        return jax.tree.map(jnp.add, totals, by_key), (by_query, by_pair)

    rows = jax.tree.map(lambda x: x[starts.start : starts.stop], (head.query, head.cotangent))
    if len(starts) == 1:
        by_query, by_key, by_pair = block(np.int32(starts.start), *rows)
    else:
        cut = jax.tree.map(lambda x: x.reshape(len(starts), size, x.shape[1]), rows)
        zeros = jnp.zeros_like(head.key[:keys]), jnp.zeros_like(head.value[:keys])
        by_key, stacked = lax.scan(
            add_block, None if head.cotangent is None else zeros, (np.array(starts, np.int32), *cut)
        )
        by_query, by_pair = jax.tree.map(lambda y: lax.collapse(y, 0, 2), stacked)
    return (
        by_query,
        jax.tree.map(lambda y: padded(y, [later, (0, 0)]), by_key),
        jax.tree.map(lambda y: padded(y, [(0, 0), later]), by_pair),
    )
