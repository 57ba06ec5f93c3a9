"""Attention a few heads at a time, in blocks of queries that stay in the cache."""

import functools
import itertools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.implementation import Call, Implementation, Thresholds
from jaxops.core.samples import Sample, normal
from jaxops.ops.common.pad_and_crop import padded
from jaxops.ops.nn.attention_heads import BlockFunction, Heads, MaskAndBias, over_heads

_SIZES = Thresholds(
    "0.10.2",
    "0.12.2",
    fewest_scores=2**16,  # in one head
    block=128,  # queries
    most_heads_at_once=3,  # one alone leaves a thread idle
    most_stages=4,  # numbers of keys that causal blocks may take, each of which is compiled
    scores_to_rewrite=2**18,
    all_scores_to_rewrite=2**23,  # or half as many, if the mask is only causal
)


def _saves_more_than_it_repeats(call: Call) -> bool:
    """The rule finds the weights again, but skips the future and never holds all the scores."""
    masking, heads = call.masking, math.prod(call.heads.query.shape[:2])
    scores, share = (
        masking.queries * masking.keys,
        1 + (masking.first is not None and masking.mask is None),
    )
    return (
        scores >= _SIZES.scores_to_rewrite
        and share * heads * scores >= _SIZES.all_scores_to_rewrite
    )


blocked = Implementation(
    "blocked",
    "Takes blocks of queries that stay in the cache, and skips the keys in their future.",
    is_faster=lambda call: call.masking.queries * call.masking.keys >= _SIZES.fewest_scores,
    thresholds=_SIZES,
    beats_jax=_saves_more_than_it_repeats,
    samples=[
        Sample("attention", *[normal(8, 64, 4, 32)] * 3),
        Sample("attention", *[normal(1, 700, 2, 32)] * 3, bias=normal(2, 1, 700), is_causal=True),
    ],
)


@over_heads.implement(blocked)
def _a_few_heads_at_a_time(step: BlockFunction, heads: Heads, masking: MaskAndBias) -> Any:
    leading = heads.query.shape[:2]

    def one_head(item: tuple[Array, Heads]) -> Any:
        place = divmod(item[0], leading[1])
        mask, bias = (x if x is None else _picked(x, place) for x in masking[:2])
        return _by_blocks(step, item[1], masking._replace(mask=mask, bias=bias))

    flat, count = jax.tree.map(lambda x: lax.collapse(x, 0, 2), heads), math.prod(leading)
    together = max(n for n in range(1, _SIZES.most_heads_at_once + 1) if count % n == 0)
    found = lax.map(one_head, (lax.iota(np.int32, count), flat), batch_size=together)
    return jax.tree.map(lambda y: y.reshape(*leading, *y.shape[1:]), found)


def _picked(x: Array, place: tuple[Array, Array]) -> Array:
    for i in place:  # an axis of length 1 clamps the index, and so broadcasts
        x = lax.dynamic_index_in_dim(x, i, keepdims=False, allow_negative_indices=False)
    return x


def _by_blocks(step: BlockFunction, head: Heads, masking: MaskAndBias) -> tuple[Any, Any, Any]:
    """Go through the queries in stages, each of which leaves out the keys that it cannot see."""
    blocks, is_causal = masking.queries // _SIZES.block, masking.first is not None
    stages = _SIZES.most_stages if is_causal else 1
    bounds = {blocks * i // stages * _SIZES.block for i in range(stages + 1)} | {masking.queries}
    found = []
    for start, stop in itertools.pairwise(sorted(bounds)):
        keys = min(stop, masking.keys) if is_causal else masking.keys
        found.append(_stage(step, head, masking, range(start, stop, _SIZES.block), keys))
    by_query, by_key, by_pair = zip(*found, strict=True)
    return (
        jax.tree.map(lambda *ys: jnp.concatenate(ys), *by_query),
        jax.tree.map(lambda *ys: functools.reduce(jnp.add, ys), *by_key),
        jax.tree.map(lambda *ys: jnp.concatenate(ys), *by_pair),
    )


def _stage(step: BlockFunction, head: Heads, masking: MaskAndBias, starts: range, keys: int) -> Any:
    size, later = min(_SIZES.block, starts.stop - starts.start), (0, masking.keys - keys)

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
