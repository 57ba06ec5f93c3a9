"""Calling `attention` so that it gives what the user's formula gave, which is less kind."""

import dataclasses
import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.types import Shape
from jaxops.ops.common.batching import in_every_example
from jaxops.ops.nn.attention import attention
from jaxops.rewriting.families.nn import masks
from jaxops.rewriting.labelled import Group, LabelledArray, ungrouped

QUERIES_AT_ONCE = 128  # in the formula, whose memory is set aside even where it does not run


@dataclasses.dataclass(frozen=True)
class AttentionCall:
    """It takes the query, key and value, the masks for the op, and to check it the whole mask."""

    batch: Group
    heads: Group
    sharing: Group  # further heads, which share their keys
    queries: Group
    keys: Group
    depth: Group
    width: Group
    scale: float
    fill: float
    hide: Callable[..., Array]
    is_causal: bool

    def needs_a_check(self, dtype: Any) -> bool:
        """Say whether some scores could outweigh the mask."""
        is_selected = self.hide in (masks.unmasked, masks.selected)
        return not is_selected or self.fill > -0.5 * float(jnp.finfo(dtype).max)

    def __call__(
        self, query: LabelledArray, key: LabelledArray, value: LabelledArray, *given: LabelledArray
    ) -> LabelledArray:
        batch, heads = self.batch, self.heads + self.sharing
        q = query.grouped(batch, self.queries, heads, self.depth)
        k = key.grouped(batch, self.keys, self.heads, self.depth)
        v = value.grouped(batch, self.keys, self.heads, self.width)
        shown = [mask.grouped(batch, heads, self.queries, self.keys) for mask in given]
        if not self.needs_a_check(q.dtype):
            y = self._by_op(q, k, v, *shown)
        else:
            *shown, whole = shown
            holds = in_every_example(self._hides_for_certain(*lax.stop_gradient((q, k, whole))))
            y = lax.cond(
                holds,
                lambda: self._by_op(q, k, v, *shown),
                lambda: self._by_formula(q, k, v, whole),
            )
        return ungrouped(y, batch, self.queries, heads, self.width)

    def _by_op(self, q: Array, k: Array, v: Array, *factors: Array) -> Array:
        """The op leaves hidden values out, where the formula gives each of them a weight."""
        mask = functools.reduce(operator.and_, (x != 0 for x in factors)) if factors else None
        y = attention(q, k, v, mask=mask, scale=self.scale, is_causal=self.is_causal)
        v, nan_if_fully_masked = v.repeat(q.shape[2] // v.shape[2], 2), self.fill == -math.inf
        if mask is not None:
            mask = mask & jnp.tri(q.shape[1], k.shape[1], dtype=bool) if self.is_causal else mask
            otherwise = jnp.nan if nan_if_fully_masked else v.mean(1, keepdims=True)
            y = jnp.where(mask.any(-1).mT[..., None], y, otherwise)
            hidden = ~mask if nan_if_fully_masked else ~mask & mask.any(-1, keepdims=True)
            return jnp.where(_meets_a_hidden_nan(hidden, ~jnp.isfinite(v), y.shape), jnp.nan, y)
        if not self.is_causal:
            return y
        places = lax.broadcasted_iota(np.int32, v.shape, 1)
        last = jnp.where(jnp.isfinite(v), -1, places).max(1, keepdims=True)
        return jnp.where(last > lax.broadcasted_iota(np.int32, y.shape, 1), jnp.nan, y)

    def _hides_for_certain(self, q: Array, k: Array, mask: Array) -> Array:
        """No score is larger than the product of the longest query and the longest key."""
        of_q, of_k = ((x * x).sum(-1) for x in (q, k))
        largest = jnp.sqrt(of_q.max()) * jnp.sqrt(of_k.max()) * abs(self.scale)
        holds = self.fill + 2 * largest < masks.underflows_below(q.dtype)
        holds &= jnp.isfinite(of_q.sum() + of_k.sum())  # a maximum may skip NaN
        if self.hide is masks.selected:
            return holds
        holds &= (mask != 0).any(-1).all()  # or the scores themselves would tell the keys apart
        return holds & ((mask == 0) | (mask == 1)).all() if self.hide is masks.multiplied else holds

    def _by_formula(self, q: Array, k: Array, v: Array, mask: Array) -> Array:
        k, v = (x.repeat(q.shape[2] // x.shape[2], 2) for x in (k, v))

        def attend(i: Array) -> Array:
            scores = jnp.einsum("bhd,bkhd->bhk", q[:, i], k) * self.scale
            own = lax.dynamic_index_in_dim(mask, i, 2, keepdims=False)  # clamped, so it broadcasts
            return jnp.einsum("bhk,bkhd->bhd", jax.nn.softmax(self.hide(scores, own, self.fill)), v)

        places = lax.iota(np.int32, q.shape[1])
        return lax.map(jax.checkpoint(attend), places, batch_size=QUERIES_AT_ONCE).swapaxes(0, 1)


def _meets_a_hidden_nan(hidden: Array, is_bad: Array, shape: Shape) -> Array:
    """Say where a weight of 0 multiplies a value that is not finite."""

    def in_a_column(is_bad: Array) -> Array:
        return (hidden & is_bad.mT[:, :, None]).any(-1).mT

    def found() -> Array:
        columns = lax.map(in_a_column, jnp.moveaxis(is_bad, -1, 0))
        return jnp.broadcast_to(jnp.moveaxis(columns, 0, -1), shape)

    is_clean = in_every_example(~is_bad.any())
    return lax.cond(is_clean, lambda: jnp.zeros_like(is_bad, shape=shape), found)
