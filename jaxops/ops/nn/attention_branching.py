"""Attention in float32, which starts again, query by query, if a hidden NaN might have spread."""

import functools
from collections.abc import Callable
from typing import Any, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.implementation import Implementation, never
from jaxops.core.samples import Sample, normal
from jaxops.ops.common.batching import in_every_example
from jaxops.ops.common.fusion import with_materialized
from jaxops.ops.nn import attention_plain
from jaxops.ops.nn.attention_block import BY_KEY, BY_PAIR, BY_QUERY, Block, summed_like
from jaxops.ops.nn.attention_masking import Masking
from jaxops.ops.nn.attention_plain import Attended, Gradients, Heads
from jaxops.ops.nn.softcap import through_the_cap
from jaxops.ops.nn.stable_softmax import probabilities_or_zeros

branching = Implementation(
    "branching",
    "Works in float32, and guards against a hidden NaN only once it has seen one.",
    needs_whole_arrays=False,
    beats_jax=never,
    samples=[Sample("attention", *[normal(8, 64, 4, 32)] * 3, is_causal=True)],
)


@attention_plain.attend.implement(branching)
def _attend(heads: Heads, scale: Array, masking: Masking) -> Attended:
    return with_nan_hidden(at_once(heads, scale, masking), scale, masking)


def at_once(heads: Heads, scale: Array, masking: Masking) -> Attended:
    query, key, value = heads.widened(scale)
    weights, top, total = _weights(masking.scores(query @ key.mT))
    return Attended(masking.thinned(weights) @ value, heads, top, total)


def with_nan_hidden(found: Attended, scale: Array, masking: Masking) -> Attended:
    if not masking.may_hide:
        return found
    is_finite = in_every_example(jnp.isfinite(found.y.sum()))
    y = _kept_if(is_finite, found.y, lambda: _attend_apart(found.heads.widened(scale), masking))
    return found._replace(y=y)


@attention_plain.attend_backward.implement(branching)
def _attend_backward(
    g: Array, heads: Heads, scale: Array, masking: Masking, saved: Attended
) -> Gradients:
    heads = heads.widened(scale)
    if not masking.may_hide:
        return gradients(g, heads, masking)
    is_finite = cannot_spread(heads, saved.y)
    # Outside the branch, XLA shares the weights with the forward pass. Transposed for forward
    # mode, the select keeps out their NaN.
    found = gradients(jnp.where(is_finite & (saved.total != 0), g, 0), heads, masking)
    return _kept_if(is_finite, found, lambda: gradients_apart(g, heads, masking))


def cannot_spread(heads: Heads, y: Array) -> Array:
    """Say that no hidden pair holds a NaN. Squares, since a product of huge numbers is infinite."""
    return in_every_example(jnp.isfinite(y.sum() + sum((x * x).sum() for x in heads)))


def gradients(g: Array, heads: Heads, masking: Masking) -> Gradients:
    """Here and below, the heads are `widened`."""
    query, key, value = heads
    weights = _weights(masking.scores(products := query @ key.mT))[0]
    dweights = lax.optimization_barrier(masking.thinned(g @ value.mT))  # slow if fused into the sum
    dscores = weights * (dweights - (weights * dweights).sum(-1, keepdims=True))
    dproducts = through_the_cap(dscores, products, masking.softcap)
    dbias = None if masking.bias is None else summed_like(masking.bias, dscores)
    return Gradients(dproducts @ key, dproducts.mT @ query, masking.thinned(weights).mT @ g, dbias)


def _weights(scores: Array) -> tuple[Array, Array, Array]:
    return with_materialized(probabilities_or_zeros, scores)


def _kept_if(is_finite: Array, found: Any, again: Callable[[], Any]) -> Any:
    """The results pass as vectors, or XLA would copy them into the slow branch's layout."""
    flat = functools.partial(jax.tree.map, jnp.ravel)
    chosen = lax.cond(is_finite, lambda found: found, lambda _: flat(again()), flat(found))
    return jax.tree.map(lambda y, like: y.reshape(like.shape), chosen, found)


def _attend_apart(heads: Heads, masking: Masking) -> Array:
    """Leave out the hidden pairs, whose weight of 0 times NaN would be NaN."""
    query, key, value = heads

    def one_query(y: Array, block: Block, own: Masking) -> Array:
        weights = _weights(own.scores(block.read(query, BY_QUERY) @ key.mT))[0]
        return block.write(y, _product(own.thinned(weights), value, own.visible()), BY_QUERY)

    zeros = jnp.zeros_like(query, shape=(*query.shape[:3], value.shape[3]))
    return _query_by_query(one_query, zeros, heads, masking)


@jax.jit  # traced once for all implementations
def gradients_apart(g: Array, heads: Heads, masking: Masking) -> Gradients:
    _, key, value = heads
    # A bad value's NaN is put in afterwards: forward mode would multiply it by the hidden zeros.
    is_good = jnp.isfinite(value).all(-1, keepdims=True)
    value = jnp.where(is_good, value, 0)

    def one_query(totals: Gradients, block: Block, own: Masking) -> Gradients:
        query, dy = block.read(heads.query, BY_QUERY), block.read(g, BY_QUERY)
        weights = _weights(own.scores(products := query @ key.mT))[0]
        shown = jnp.broadcast_to(cast(Array, own.visible()), weights.shape)
        dweights = jnp.where(shown, own.thinned(dy @ value.mT), 0)
        dweights *= jnp.where(shown & ~is_good.mT, jnp.nan, 1)
        dscores = weights * (dweights - (weights * dweights).sum(-1, keepdims=True))
        dscores = jnp.where(shown, dscores, 0)
        dproducts = through_the_cap(dscores, jnp.where(shown, products, 0), own.softcap)
        return Gradients(
            block.write(totals.query, _product(dproducts, key, shown), BY_QUERY),
            block.add(totals.key, _product(dproducts.mT, query, shown.mT), BY_KEY),
            block.add(totals.value, _product(own.thinned(weights).mT, dy, shown.mT), BY_KEY),
            None if totals.bias is None else block.add(totals.bias, dscores, BY_PAIR),
        )

    return _query_by_query(one_query, Gradients.zeros(heads, masking), heads, masking)


def _product(a: Array, b: Array, shown: Any) -> Array:
    """Return `a @ b` over the entries of `a` that are shown. With one query, the terms are few."""
    shown = shown[..., None]
    return jnp.where(shown, a[..., None] * jnp.where(shown, b[..., None, :, :], 0), 0).sum(-2)


def _query_by_query(step: Callable[..., Any], carry: Any, heads: Heads, masking: Masking) -> Any:
    """Fold `step` in one short loop, which is slow to run but quick to compile."""
    batch, count, queries, keys = heads.shape

    def advance(carry: Any, i: Array) -> Any:
        block = Block((0, 0, i, 0), (batch, count, 1, keys))
        return step(carry, block, block.of(masking).with_bias_as_mask()), None

    return carry if queries == 0 else lax.scan(advance, carry, lax.iota(np.int32, queries))[0]
