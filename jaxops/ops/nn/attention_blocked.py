"""Attention in blocks of scores that stay in the cache, skipping those that are wholly hidden.

The forward pass keeps a running maximum and total for each query, as FlashAttention does.
"""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.implementation import Call, Implementation, Thresholds
from jaxops.core.primitive import with_derivatives_of
from jaxops.core.samples import Sample, flags, integers, normal
from jaxops.core.types import Shape
from jaxops.ops.common import extremes
from jaxops.ops.common.batching import in_every_example
from jaxops.ops.common.blocks import even_size, largest_divisor
from jaxops.ops.common.fusion import with_materialized
from jaxops.ops.common.overflow import HEADROOM
from jaxops.ops.nn import attention_branching as branching
from jaxops.ops.nn import attention_plain
from jaxops.ops.nn.attention_block import BY_KEY, BY_PAIR, BY_QUERY, Block
from jaxops.ops.nn.attention_masking import Masking
from jaxops.ops.nn.attention_plain import Attended, Gradients, Heads
from jaxops.ops.nn.softcap import through_the_cap

_SIZES = Thresholds(
    "0.10.2",
    "0.12.2",
    fewest_scores=2**16,  # in one head
    side=512,  # queries and keys in a block, unless smaller ones let more be skipped
    side_if_sparse=256,  # in a window or segments, or under a mask
    fewest_causal_blocks=4,  # along a side
    fewest_at_once=2**18,  # scores in a block, of all its heads: fewer leave a thread idle
    most_at_once=3 * 2**17,
    scores_to_rewrite=2**18,
    all_scores_to_rewrite=2**23,  # or half as many, if the mask is only causal
    depth_to_rewrite=32,  # twice that needs four times the scores, unless it is causal
)
_BY_QUERY_LAST, _BY_KEY_LAST = (0, 1, None, 2), (0, 1, None, 3)


def _saves_more_than_it_repeats(call: Call) -> bool:
    """The rule repeats a product, which is costly in deep heads, but holds few of the scores."""
    shape, fewest = call.heads.shape, _SIZES.all_scores_to_rewrite
    if call.masking.last is None:
        fewest *= max(call.heads.query.shape[3] / _SIZES.depth_to_rewrite, 1) ** 2
    elif call.masking.mask is None:
        fewest /= 2
    return math.prod(shape[2:]) >= _SIZES.scores_to_rewrite and math.prod(shape) >= fewest


blocked = Implementation(
    "blocked",
    "Takes blocks of scores that stay in the cache, and skips those that are wholly hidden.",
    is_faster=lambda call: math.prod(call.heads.shape[2:]) >= _SIZES.fewest_scores,
    thresholds=_SIZES,
    beats_jax=_saves_more_than_it_repeats,
    samples=[
        Sample("attention", *[normal(8, 64, 4, 32)] * 3),
        Sample(
            "attention",
            normal(2, 601, 2, 16),
            *[normal(2, 700, 1, 16)] * 2,
            bias=normal(2, 1, 700),
            is_causal="end",
            key_lengths=integers(2, below=700),
            window=(200, 0),
            softcap=3.0,
            dropout_mask=flags(601, 700),
            dropout_rate=0.5,
        ),
    ],
)


@attention_plain.attend.implement(blocked)
def _attend(heads: Heads, scale: Array, masking: Masking) -> Attended:
    found = with_derivatives_of("attention", branching.at_once, _by_blocks, heads, scale, masking)
    return branching.with_nan_hidden(found, scale, masking)


def _by_blocks(heads: Heads, scale: Array, masking: Masking) -> Attended:
    heads = with_materialized(Heads, *heads)  # the rule must find the very same scores
    query, key, value = heads.widened(scale)
    # The values are summed before the weights are divided by their total.
    unit = jnp.where((value * value).sum((2, 3), keepdims=True) < jnp.inf, 1, HEADROOM)
    value /= unit

    def add_keys(carry: Any, block: Block, own: Masking) -> Any:
        y, top, total = (block.read(x, BY_QUERY) for x in carry)
        scores = own.scores(block.read(query, BY_QUERY) @ block.read(key, BY_KEY).mT)
        new_top = jnp.maximum(top, scores.max(-1, keepdims=True))
        powers, fading = jnp.exp(scores - new_top), jnp.exp(top - new_top)
        y = y * fading + own.thinned(powers) @ block.read(value, BY_KEY)
        parts = y, new_top, total * fading + powers.sum(-1, keepdims=True)
        return tuple(block.write(x, part, BY_QUERY) for x, part in zip(carry, parts, strict=True))

    y, zeros = (jnp.zeros((*query.shape[:3], n), query.dtype) for n in (value.shape[3], 1))
    start = y, zeros + jnp.finfo(y.dtype).min, zeros
    y, top, total = _over_blocks(add_keys, start, heads.shape, masking)
    return Attended(y / jnp.where(total == 0, 1, total) * unit, heads, top, total)


@attention_plain.attend_backward.implement(blocked)
def _attend_backward(
    g: Array, heads: Heads, scale: Array, masking: Masking, saved: Attended
) -> Gradients:
    def at_once(g: Array, heads: Heads, masking: Masking, saved: Attended) -> Gradients:
        return branching.gradients(g, heads, masking)

    def quickly() -> Gradients:
        return with_derivatives_of("attention", at_once, _gradients, g, heads, masking, saved)

    heads = heads.widened(scale)
    if not masking.may_hide:
        return quickly()
    is_finite = branching.cannot_spread(heads, saved.y)
    return lax.cond(is_finite, quickly, lambda: branching.gradients_apart(g, heads, masking))


def _gradients(g: Array, heads: Heads, masking: Masking, saved: Attended) -> Gradients:
    query, key, value = heads
    g = jnp.where(saved.total == 0, 0, g / saved.total)
    by_query = query, g, saved.top, saved.total, (g * saved.y).sum(-1, keepdims=True)
    transposed = query.mT, g.mT  # XLA would otherwise transpose each block of scores

    def add_block(totals: Gradients, block: Block, own: Masking) -> Gradients:
        query, g, top, total, average = (block.read(x, BY_QUERY) for x in by_query)
        query_t, g_t = (block.read(x, _BY_QUERY_LAST) for x in transposed)
        keys = block.read(key, BY_KEY)
        powers = jnp.exp(own.scores(products := query @ keys.mT) - top)
        dweights = own.thinned(g @ block.read(value, BY_KEY).mT)
        # At a weight of 1, the difference would be nothing but the rounding of two sums.
        dscores = jnp.where(powers == total, 0, powers) * (dweights - average)
        dproducts = through_the_cap(dscores, products, own.softcap)
        return Gradients(
            block.add(totals.query, dproducts @ keys, BY_QUERY),
            block.add(totals.key, query_t @ dproducts, _BY_KEY_LAST),
            block.add(totals.value, g_t @ own.thinned(powers), _BY_KEY_LAST),
            None if totals.bias is None else block.add(totals.bias, dscores, BY_PAIR),
        )

    zeros = Gradients.zeros(Heads(query, key.mT, value.mT), masking)
    found = _over_blocks(add_block, zeros, heads.shape, masking)
    return found._replace(key=found.key.mT, value=found.value.mT)


def _over_blocks(step: Callable[..., Any], carry: Any, shape: Shape, masking: Masking) -> Any:
    """Fold `step(carry, block, masking)` over the blocks in which some query may see some key."""
    sizes = _sizes(shape, masking)
    is_hidden = in_every_example(~_may_see(masking, shape, sizes))
    order = jnp.argsort(is_hidden.ravel()).astype(np.int32)

    def advance(i: Array, carry: Any) -> Any:
        places = jnp.unravel_index(order[i], is_hidden.shape)
        corner = [place * size for place, size in zip(places, sizes, strict=True)]
        # A last block is moved back to fit, and hides the pairs that it shares with the one before.
        block = Block(tuple(map(jnp.minimum, corner, np.subtract(shape, sizes).tolist())), sizes)
        own = block.of(masking)
        if shape[2] % sizes[2] or shape[3] % sizes[3]:
            is_new = block.starts[2] + lax.iota(np.int32, sizes[2])[:, None] >= corner[2]
            is_new &= own.positions >= corner[3]
            own = dataclasses.replace(own, mask=is_new if own.mask is None else is_new & own.mask)
        return step(carry, block, own)

    return lax.fori_loop(0, (~is_hidden).sum(), advance, carry)


def _sizes(shape: Shape, masking: Masking) -> Shape:
    """Cut the lengths evenly, and fill the block with as many heads and sequences as divide."""
    batch, heads, queries, keys = shape
    side = _side(shape, masking)
    sizes = [
        even_size(queries, side * max(1, side // keys)),
        even_size(keys, side * max(1, side // queries)),
    ]
    for count in heads, batch:
        sizes.insert(0, largest_divisor(count, _SIZES.most_at_once // math.prod(sizes)))
    return tuple(sizes)


def _side(shape: Shape, masking: Masking) -> int:
    def by_query(x: Any) -> bool:
        return x is not None and x.ndim > 1 and x.shape[-2] > 1

    side = _SIZES.side
    if by_query(masking.first) or by_query(masking.mask) or masking.segments:
        side = _SIZES.side_if_sparse
    if by_query(masking.last):
        side = min(side, max(shape[3] // _SIZES.fewest_causal_blocks, _SIZES.side_if_sparse // 2))
    return max(side, math.isqrt(_SIZES.fewest_at_once // math.prod(shape[:2])))


def _may_see(masking: Masking, shape: Shape, sizes: Shape) -> Array:
    """Return a flag for each block, which is false only if all its pairs are hidden."""

    def of_each_block(combine: Any, identity: Any, x: Array) -> Array:
        x = jnp.expand_dims(x, range(len(shape) - x.ndim))
        window = np.minimum(x.shape, sizes).tolist()
        padding = [(0, -n % size) for n, size in zip(x.shape, window, strict=True)]
        return lax.reduce_window(x, identity(x.dtype), combine, window, window, padding)

    least = functools.partial(of_each_block, lax.min, extremes.highest)
    most = functools.partial(of_each_block, lax.max, extremes.lowest)
    sees = jnp.ones([math.ceil(n / size) for n, size in zip(shape, sizes, strict=True)], bool)
    if masking.first is not None:
        sees &= most(masking.positions) >= least(masking.first)
    if masking.last is not None:
        sees &= least(masking.positions) <= most(masking.last)
    if masking.segments:
        of_queries, of_keys = masking.segments
        sees &= (least(of_queries) <= most(of_keys)) & (least(of_keys) <= most(of_queries))
    return sees if masking.mask is None else sees & most(masking.mask)
