"""Attention on all the scores at once, with no branch, and with products in the arrays' type."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxops.core.dispatcher import dispatched
from jaxops.core.precision import upcast
from jaxops.ops.common.fusion import with_materialized
from jaxops.ops.common.half_products import product
from jaxops.ops.common.masks import only
from jaxops.ops.nn.attention_block import summed_like
from jaxops.ops.nn.attention_masking import Masking
from jaxops.ops.nn.softcap import through_the_cap
from jaxops.ops.nn.stable_softmax import probabilities_or_zeros


class Heads(NamedTuple):
    """Each is `[batch, heads, length, depth]`, and may have a half type."""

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

    def widened(self, scale: Array) -> "Heads":
        """Return one for each query, with no half type, and with the query scaled."""
        return Heads(upcast(self.query) * scale, *map(upcast, self[1:])).one_for_each_query()


class Attended(NamedTuple):
    """The result and its inputs. A weight is `exp(score - top) / total`, or 0 if the total is."""

    y: Array
    heads: Heads
    top: Array
    total: Array


class Gradients(NamedTuple):
    """The first is that of the scaled query. The next two are for each head of the query."""

    query: Array
    key: Array
    value: Array
    bias: Array | None

    @classmethod
    def zeros(cls, heads: Heads, masking: Masking) -> "Gradients":
        return cls(*jax.tree.map(lambda x: jnp.zeros_like(upcast(x)), (*heads, masking.bias)))


@dispatched("attention")
def attend(heads: Heads, scale: Array, masking: Masking) -> Attended:
    masking = masking.with_bias_as_mask()
    (_, _, value), _, weights, top, total = _weights(heads, scale, masking)
    return Attended(product(masking.thinned(weights), value), heads, top, total)


@dispatched("attention")
def attend_backward(
    g: Array, heads: Heads, scale: Array, masking: Masking, saved: Attended
) -> Gradients:
    """The weights are found again, since they are far larger than all that they come from."""
    masking = masking.with_bias_as_mask()
    (query, key, value), products, weights, _, _ = _weights(heads, scale, masking)
    average, shown = _summed_products(g, saved.y), masking.visible()
    if shown is not None:  # a query passes on the NaN in its weights, and nothing more
        is_finite = jnp.isfinite(saved.y[..., :1]).all(-1, keepdims=True)
        counts = is_finite & shown.any(-1, keepdims=True)
        g, average = only(counts, g), only(counts, average)
    dweights = masking.thinned(product(g := g.astype(value.dtype), value.mT).astype(value.dtype))
    # At a weight of 1, the difference would be nothing but the rounding of two sums.
    dscores = upcast(jnp.where(weights == 1, 0, weights)) * only(shown, dweights - average)
    dproducts = through_the_cap(dscores, only(shown, products), masking.softcap)
    return Gradients(
        product(dproducts, key),
        product(dproducts.mT, query) * scale,
        product(masking.thinned(weights).mT, g),
        None if masking.bias is None else summed_like(masking.bias, dscores),
    )


def _weights(heads: Heads, scale: Array, masking: Masking) -> tuple[Any, ...]:
    """Return the heads as they are multiplied, the scaled products, the weights, top and total."""

    def of_stored(products: Array, bias: Array | None, *spoilers: Array) -> tuple[Array, ...]:
        # A sum comes last, so that every reader rounds alike, and the scores need no storing.
        products = sum(spoilers, products * scale)
        own = dataclasses.replace(masking, bias=bias)
        weights, top, total = probabilities_or_zeros(own.scores(products))
        return products, only(own.visible(), weights).astype(heads.value.dtype), top, total

    heads, spoilers = heads.one_for_each_query(), [jnp.zeros((), scale.dtype)]
    if masking.may_hide:
        # A weight of 0 would not hide a NaN, so it moves into the scores, where a mask does.
        query, pairs = lax.stop_gradient((heads.query, jnp.concatenate(heads[1:], -1)))
        of_queries, of_keys = (_summed_products(x, jnp.zeros_like(x)) for x in (query, pairs))
        heads = Heads(*(jnp.where(jnp.isfinite(x), x, 0) for x in heads))
        spoilers = [of_queries, of_keys.mT]
    products = product(heads.query, heads.key.mT)
    return heads, *with_materialized(of_stored, products, masking.bias, *spoilers)


def _summed_products(x: Array, y: Array) -> Array:
    """Sum along the depth, in the caller's order of axes, which spares XLA a transpose."""
    return (upcast(x.swapaxes(1, 2)) * y.swapaxes(1, 2)).sum(-1, keepdims=True).swapaxes(1, 2)
