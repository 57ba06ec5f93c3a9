"""Calling `attention` so that it gives what the user's formula gave, which is less kind."""

import dataclasses
import functools
import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.precision import upcast
from jaxops.core.types import Shape
from jaxops.ops.common.batching import in_every_example
from jaxops.ops.nn.attention import attention
from jaxops.rewriting.families.nn import masks
from jaxops.rewriting.labelled import Group, LabelledArray, ungrouped

QUERIES_AT_ONCE = 128  # in the formula, whose memory is set aside even where it does not run


class _Pairs(NamedTuple):
    """Each broadcasts to `[batch, heads, queries, keys]`. `whole` is the mask as it was written."""

    bias: Array | None
    kept: Array | None
    mask: Array | None
    whole: Array | None


@dataclasses.dataclass(frozen=True)
class AttentionCall:
    """It takes the query, key and value, any bias and dropout's flags, and the masks for the op.

    To check those, it takes the whole mask last.
    """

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
    has_a_bias: bool
    gain: float | None  # of the weights that dropout keeps

    def needs_a_check(self, dtype: Any) -> bool:
        """Say whether some scores could outweigh the mask, or a bias could hide keys too."""
        is_selected = self.hide in (masks.unmasked, masks.selected)
        return self.has_a_bias or not is_selected or self.fill > -0.5 * float(jnp.finfo(dtype).max)

    def __call__(
        self, query: LabelledArray, key: LabelledArray, value: LabelledArray, *given: LabelledArray
    ) -> LabelledArray:
        batch, heads = self.batch, self.heads + self.sharing
        q = query.grouped(batch, self.queries, heads, self.depth)
        k = key.grouped(batch, self.keys, self.heads, self.depth)
        v = value.grouped(batch, self.keys, self.heads, self.width)
        rest = [each.grouped(batch, heads, self.queries, self.keys) for each in given]
        is_checked = self.needs_a_check(q.dtype)
        bias = rest.pop(0) if self.has_a_bias else None
        kept = None if self.gain is None else rest.pop(0) != 0
        whole = rest.pop() if is_checked and self.hide is not masks.unmasked else None
        mask = functools.reduce(operator.and_, (x != 0 for x in rest)) if rest else None
        arrays = q, k, v, _Pairs(bias, kept, mask, whole)
        if is_checked:
            holds = in_every_example(self._hides_for_certain(*lax.stop_gradient(arrays)))
            y = lax.cond(holds, lambda: self._by_op(*arrays), lambda: self._by_formula(*arrays))
        else:
            y = self._by_op(*arrays)
        return ungrouped(
            y if self.gain is None else y * self.gain, batch, self.queries, heads, self.width
        )

    def _by_op(self, q: Array, k: Array, v: Array, pairs: _Pairs) -> Array:
        """The op leaves hidden values out, where the formula gives each of them a weight."""
        mask, nan_if_fully_masked = pairs.mask, self.fill == -math.inf
        options: Any = dict(mask=mask, is_causal=self.is_causal)
        if mask is not None:
            mask = mask & jnp.tri(q.shape[1], k.shape[1], dtype=bool) if self.is_causal else mask
            sees = mask.any(-1).mT[..., None]
            if pairs.kept is not None and not nan_if_fully_masked:  # equal weights, then dropout
                q, options = jnp.where(sees, q, 0), dict(mask=mask | ~mask.any(-1, keepdims=True))
        y = attention(
            q, k, v, bias=pairs.bias, scale=self.scale, dropout_mask=pairs.kept, **options
        )
        y, v = y.astype(v.dtype), v.repeat(q.shape[2] // v.shape[2], 2)
        if mask is not None:
            if pairs.kept is None or nan_if_fully_masked:
                y = jnp.where(sees, y, jnp.nan if nan_if_fully_masked else v.mean(1, keepdims=True))
            hidden = ~mask if nan_if_fully_masked else ~mask & mask.any(-1, keepdims=True)
            return jnp.where(_meets_a_hidden_nan(hidden, ~jnp.isfinite(v), y.shape), jnp.nan, y)
        if not self.is_causal:
            return y
        places = lax.broadcasted_iota(np.int32, v.shape, 1)
        last = jnp.where(jnp.isfinite(v), -1, places).max(1, keepdims=True)
        return jnp.where(last > lax.broadcasted_iota(np.int32, y.shape, 1), jnp.nan, y)

    def _hides_for_certain(self, q: Array, k: Array, v: Array, pairs: _Pairs) -> Array:
        """No score is larger than the product of the longest query and the longest key."""
        of_q, of_k = ((upcast(x) ** 2).sum(-1) for x in (q, k))
        largest = jnp.sqrt(of_q.max()) * jnp.sqrt(of_k.max()) * abs(self.scale)
        holds = jnp.isfinite(of_q.sum() + of_k.sum())  # a maximum may skip NaN
        bias, shown = pairs.bias, True if pairs.whole is None else pairs.whole != 0
        if bias is not None:
            holds &= jnp.isfinite(upcast(v).sum()) & (bias < jnp.inf).all()
            shown &= bias > -jnp.inf
            largest += 0 if self.fill == -math.inf else abs(bias).max()
        holds &= self.fill + 2 * largest < masks.underflows_below(q.dtype)
        if self.hide is masks.selected and (
            bias is None or (self.fill > -math.inf and pairs.kept is None)
        ):
            return holds
        holds &= jnp.any(shown, -1).all()  # or the scores themselves would tell the keys apart
        if self.hide is masks.multiplied:
            holds &= jnp.all((pairs.whole == 0) | (pairs.whole == 1))
        return holds

    def _by_formula(self, q: Array, k: Array, v: Array, pairs: _Pairs) -> Array:
        k, v = (x.repeat(q.shape[2] // x.shape[2], 2) for x in (k, v))

        def attend(i: Array) -> Array:
            # The index is clamped, so it broadcasts.
            own = jax.tree.map(lambda x: lax.dynamic_index_in_dim(x, i, 2, keepdims=False), pairs)
            scores = jnp.einsum("bhd,bkhd->bhk", q[:, i], k) * self.scale
            scores = scores if own.bias is None else scores + own.bias
            weights = jax.nn.softmax(self.hide(scores, own.whole, self.fill))
            weights = weights if own.kept is None else weights * own.kept
            return jnp.einsum("bhk,bkhd->bhd", weights, v).astype(v.dtype)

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
