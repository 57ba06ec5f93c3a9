"""Scaled dot-product attention."""

import functools
from collections.abc import Callable
from typing import Any, TypeAlias, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.decorator import op
from jaxops.core.errors import describe
from jaxops.core.types import Arguments, ArrayLike, Shape, Spec
from jaxops.ops.common.batching import in_every_example
from jaxops.ops.common.floats import real_floats
from jaxops.ops.common.promotion import require_broadcasts, require_mask
from jaxops.ops.common.sums import sum_copies
from jaxops.ops.nn.attention_heads import Heads, MaskAndBias, over_heads, query_by_query
from jaxops.ops.nn.stable_softmax import probabilities_or_zeros

Gradients: TypeAlias = tuple[Array, tuple[Array, Array], Array | None]


@op(
    family="nn",
    arrays=("query", "key", "value", "mask", "bias", "scale"),
    differentiable=("query", "key", "value", "bias", "scale"),
    upcast=True,
    linear="value",
)
def attention(
    query: ArrayLike,
    key: ArrayLike,
    value: ArrayLike,
    *,
    mask: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    scale: ArrayLike | None = None,
    is_causal: bool = False,
) -> Array:
    """Return `softmax(scale * query @ key.T + bias) @ value`, for each head.

    The arrays are `[batch, length, heads, depth]`, or all lack the batch. With fewer heads than
    `query`, each of `key` and `value` serves a run of them. `scale` defaults to `depth ** -0.5`.

    `mask` and `bias` broadcast to `[batch, heads, queries, keys]`. A query sees the keys where
    `mask` is true and, with `is_causal`, only those up to its own position. A bias of `-inf` hides
    a key too. A query that sees no key gives zeros. A NaN or an infinity passes only between a
    query and the keys and values that it sees, in the result and in the gradients.

    >>> value = jnp.array([2.0, 6.0]).reshape(2, 1, 1)
    >>> jo.attention(0 * value, 0 * value, value, is_causal=True).ravel()
    Array([2., 4.], dtype=float32)
    """
    heads, masking = _arranged(query, key, value, mask, bias, scale, is_causal)
    y = over_heads(_attend, heads, masking)[0]
    if masking.may_hide:
        is_finite = in_every_example(jnp.isfinite(y.sum()))
        y = _kept_if(is_finite, y, lambda: query_by_query(_attend_apart, heads, masking)[0])
    return _like(query, y)


def _attend(heads: Heads, masking: MaskAndBias) -> tuple[Array, None, None]:
    return _weights(heads, masking) @ heads.value, None, None


def _weights(heads: Heads, masking: MaskAndBias) -> Array:
    return probabilities_or_zeros(masking.applied_to(heads.query @ heads.key.mT))


def _attend_backward(heads: Heads, masking: MaskAndBias) -> Gradients:
    """The weights are found again, since they are far larger than all that they come from."""
    weights, g = _weights(heads, masking), heads.cotangent
    dweights = lax.optimization_barrier(g @ heads.value.mT)  # slow if fused into the sum
    dscores = weights * (dweights - (weights * dweights).sum(-1, keepdims=True))
    return (
        dscores @ heads.key,
        (dscores.mT @ heads.query, weights.mT @ g),
        masking.if_biased(dscores),
    )


def _attend_apart(heads: Heads, masking: MaskAndBias) -> tuple[Array, None, None]:
    """The same, leaving out the hidden pairs: their weight of 0 times NaN would be NaN."""
    masking = masking.with_bias_as_mask()
    return _product(_weights(heads, masking), heads.value, masking.visible()), None, None


def _attend_apart_backward(heads: Heads, masking: MaskAndBias) -> Gradients:
    masking = masking.with_bias_as_mask()
    weights, g = _weights(heads, masking), heads.cotangent
    shown = jnp.broadcast_to(cast(Array, masking.visible()), weights.shape)
    # A bad value's NaN is put in afterwards: forward mode would multiply it by the hidden zeros.
    is_good = jnp.isfinite(heads.value).all(-1, keepdims=True)
    dweights = g @ jnp.where(is_good, heads.value, 0).mT
    dweights = jnp.where(shown, dweights, 0) * jnp.where(shown & ~is_good.mT, jnp.nan, 1)
    dscores = weights * (dweights - (weights * dweights).sum(-1, keepdims=True))
    dscores = jnp.where(shown, dscores, 0)
    by_key = _product(dscores.mT, heads.query, shown.mT), _product(weights.mT, g, shown.mT)
    return _product(dscores, heads.key, shown), by_key, masking.if_biased(dscores)


def _product(a: Array, b: Array, shown: Any) -> Array:
    """Return `a @ b` over the entries of `a` that are shown. With one query, the terms are few."""
    return jnp.where(shown[..., None], a[..., None] * b[..., None, :, :], 0).sum(-2)


def _pulled(heads: Heads, masking: MaskAndBias) -> Any:
    if not masking.may_hide:
        return over_heads(_attend_backward, heads, masking)
    # Squares, since a product of huge numbers is infinite too.
    is_finite = in_every_example(jnp.isfinite(sum((x * x).sum() for x in heads[:3])))
    # Outside the branch, XLA shares the weights with the forward pass. Transposed for forward
    # mode, the select keeps out their NaN.
    g = jnp.where(is_finite, heads.cotangent, 0)
    found = over_heads(_attend_backward, heads._replace(cotangent=g), masking)
    return _kept_if(
        is_finite, found, lambda: query_by_query(_attend_apart_backward, heads, masking)
    )


def _kept_if(is_finite: Array, found: Any, again: Callable[[], Any]) -> Any:
    """This branches on every platform, since finding the results `again` takes many times as long.

    They pass as vectors, or XLA would copy them all into the layout that the slow branch likes.
    """
    flat = functools.partial(jax.tree.map, jnp.ravel)
    chosen = lax.cond(is_finite, lambda found: found, lambda _: flat(again()), flat(found))
    return jax.tree.map(lambda y, like: y.reshape(like.shape), chosen, found)


@attention.backward
def _attention_backward(
    g: Array,
    query: Array,
    key: Array,
    value: Array,
    mask: Array | None,
    bias: Array | None,
    scale: Array | None,
    is_causal: bool,
) -> tuple[Array, ...]:
    heads, masking = _arranged(query, key, value, mask, bias, scale, is_causal)
    heads = heads._replace(cotangent=masking.queries_that_see(_by_head(g)))
    dquery, by_key, dscores = _pulled(heads, masking)
    dkey, dvalue = (
        sum_copies(d.reshape(d.shape[0], key.shape[-2], -1, *d.shape[2:]), [2]) for d in by_key
    )
    dscale = (dquery * masking.with_bias_as_mask().queries_that_see(_by_head(query))).sum()
    gradients = dquery * _scale(query, scale), dkey, dvalue
    return *(_like(query, each) for each in gradients), dscores, dscale


def _arranged(
    query: Array, key: Array, value: Array, mask: Any, bias: Any, scale: Any, is_causal: bool
) -> tuple[Heads, MaskAndBias]:
    query, key, value, bias, scale = real_floats(
        query=query, key=key, value=value, bias=bias, scale=scale
    )
    mask, bias = (x if x is None else jnp.expand_dims(x, range(4 - x.ndim)) for x in (mask, bias))
    masking = MaskAndBias(mask, bias, 0 if is_causal else None, query.shape[-3], key.shape[-3])
    copies = query.shape[-2] // key.shape[-2]
    key, value = (masking.keys_that_are_seen(_by_head(x).repeat(copies, 1)) for x in (key, value))
    return Heads(
        masking.queries_that_see(_by_head(query)) * _scale(query, scale), key, value
    ), masking


def _scale(query: Array, scale: Array | None) -> Any:
    return jnp.asarray(query.shape[-1] * 1.0) ** -0.5 if scale is None else scale


def _by_head(x: Array) -> Array:
    return (x if x.ndim == 4 else x[None]).swapaxes(1, 2)


def _like(query: Array, by_head: Array) -> Array:
    return by_head.swapaxes(1, 2) if query.ndim == 4 else by_head[0].swapaxes(0, 1)


@attention.prepare
def _match_the_shapes(
    query: Spec, key: Spec, value: Spec, mask: Any, bias: Any, scale: Any
) -> Arguments:
    if not (
        query.ndim == key.ndim
        and query.ndim in (3, 4)
        and key.shape[:-1] == value.shape[:-1]
        and (query.shape[:-3], query.shape[-1]) == (key.shape[:-3], key.shape[-1])
    ):
        raise ValueError(
            f"query is {describe(query)}, key {describe(key)} and value {describe(value)}, which"
            " do not match as [batch, length, heads, depth]"
        )
    *batch, queries, heads, _ = query.shape
    if not key.shape[-2] or heads % key.shape[-2]:
        raise ValueError(f"query has {heads} heads, which the {key.shape[-2]} of key do not divide")
    scores = (*(batch or [1]), heads, queries, key.shape[-3])
    if mask is not None:
        require_mask("mask", mask, scores)
    if bias is not None:
        if bias.dtype == np.bool_:
            raise TypeError("bias is added to the scores; give booleans as mask")
        require_broadcasts("bias", bias, scores)
    if scale is not None and scale.ndim:
        raise ValueError(f"scale must be one number, got {describe(scale)}")
    return {}


@attention.examples
def _self_attention(shape: Shape, dtype: np.dtype[Any]) -> list[np.ndarray]:
    return [np.ones(shape, dtype)] * 3
