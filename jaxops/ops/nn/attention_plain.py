"""Attention on all the scores at once, and query by query where a NaN must stay hidden."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.dispatcher import dispatched
from jaxops.ops.nn.attention_block import BY_KEY, BY_PAIR, BY_QUERY, Block, summed_like
from jaxops.ops.nn.attention_masking import Masking
from jaxops.ops.nn.softcap import through_the_cap
from jaxops.ops.nn.stable_softmax import probabilities_or_zeros


class Heads(NamedTuple):
    """Each is `[batch, heads, length, depth]`. The query is scaled already."""

    query: Array
    key: Array
    value: Array

    @property
    def shape(self) -> tuple[Any, ...]:
        """That of the scores."""
        return *self.query.shape[:3], self.key.shape[2]

    def one_for_each_query(self) -> "Heads":
        copies = self.query.shape[1] // self.key.shape[1]
        return Heads(self.query, self.key.repeat(copies, 1), self.value.repeat(copies, 1))


class Attended(NamedTuple):
    """The result and its inputs. A weight is `exp(score - top) / total`, or 0 if the total is."""

    y: Array
    heads: Heads
    top: Array
    total: Array


class Gradients(NamedTuple):
    """Those of the keys and values are for each head of the query."""

    query: Array
    key: Array
    value: Array
    bias: Array | None

    @classmethod
    def zeros(cls, heads: Heads, masking: Masking) -> "Gradients":
        return cls(*jax.tree.map(jnp.zeros_like, (*heads, masking.bias)))


@dispatched("attention")
def attend(heads: Heads, masking: Masking) -> Attended:
    query, key, value = heads.one_for_each_query()
    weights, top, total = probabilities_or_zeros(masking.scores(query @ key.mT))
    return Attended(masking.thinned(weights) @ value, heads, top, total)


@dispatched("attention")
def attend_backward(
    g: Array, heads: Heads, masking: Masking, saved: Attended, is_finite: Array | None
) -> Gradients:
    """`is_finite` says that a hidden pair cannot spread a NaN, and is `None` if none is hidden."""
    if is_finite is None:
        return gradients(g, heads, masking)
    # Outside the branch, XLA shares the weights with the forward pass. Transposed for forward
    # mode, the select keeps out their NaN.
    found = gradients(jnp.where(is_finite & (saved.total != 0), g, 0), heads, masking)
    return kept_if(is_finite, found, lambda: gradients_apart(g, heads, masking))


def gradients(g: Array, heads: Heads, masking: Masking) -> Gradients:
    """The weights are found again, since they are far larger than all that they come from."""
    query, key, value = heads.one_for_each_query()
    weights = probabilities_or_zeros(masking.scores(products := query @ key.mT))[0]
    dweights = lax.optimization_barrier(masking.thinned(g @ value.mT))  # slow if fused into the sum
    dscores = weights * (dweights - (weights * dweights).sum(-1, keepdims=True))
    dproducts = through_the_cap(dscores, products, masking.softcap)
    dbias = None if masking.bias is None else summed_like(masking.bias, dscores)
    return Gradients(dproducts @ key, dproducts.mT @ query, masking.thinned(weights).mT @ g, dbias)


def kept_if(is_finite: Array, found: Any, again: Callable[[], Any]) -> Any:
    """This branches on every platform, since finding the results `again` takes many times as long.

    They pass as vectors, or XLA would copy them all into the layout that the slow branch likes.
    """
    flat = functools.partial(jax.tree.map, jnp.ravel)
    chosen = lax.cond(is_finite, lambda found: found, lambda _: flat(again()), flat(found))
    return jax.tree.map(lambda y, like: y.reshape(like.shape), chosen, found)


def attend_apart(heads: Heads, masking: Masking) -> Array:
    """Leave out the hidden pairs, whose weight of 0 times NaN would be NaN."""
    query, key, value = heads.one_for_each_query()

    def one_query(y: Array, block: Block, own: Masking) -> Array:
        weights = probabilities_or_zeros(own.scores(block.read(query, BY_QUERY) @ key.mT))[0]
        return block.write(y, _product(own.thinned(weights), value, own.visible()), BY_QUERY)

    zeros = jnp.zeros_like(query, shape=(*query.shape[:3], value.shape[3]))
    return _query_by_query(one_query, zeros, heads, masking)


@jax.jit  # traced once for all implementations
def gradients_apart(g: Array, heads: Heads, masking: Masking) -> Gradients:
    _, key, value = heads = heads.one_for_each_query()
    # A bad value's NaN is put in afterwards: forward mode would multiply it by the hidden zeros.
    is_good = jnp.isfinite(value).all(-1, keepdims=True)
    value = jnp.where(is_good, value, 0)

    def one_query(totals: Gradients, block: Block, own: Masking) -> Gradients:
        query, dy = block.read(heads.query, BY_QUERY), block.read(g, BY_QUERY)
        weights = probabilities_or_zeros(own.scores(products := query @ key.mT))[0]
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
