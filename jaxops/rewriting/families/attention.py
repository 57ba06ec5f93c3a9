"""Attention: a product, scaled and perhaps masked, whose softmax weighs a second product."""

import dataclasses
import math
from collections.abc import Hashable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.types import Shape
from jaxops.ops.common.fusion import in_every_example
from jaxops.ops.nn.attention import attention
from jaxops.rewriting.families.masks import Named, known_of
from jaxops.rewriting.families.scores import DEPTH, Scores, softmax_behind
from jaxops.rewriting.sites import NO_GAIN, Rewrite, Site, Verdict
from jaxops.rewriting.table import rewrites

# The op gains by skipping the future, or by never holding all the scores.
HEAD_FROM, CAUSAL_FROM, ANY_FROM = 2**18, 2**22, 2**23  # scores in one head, and in all
Axes = tuple[Hashable, ...]


@rewrites("dot_general")
def _attention(site: Site, *, dimension_numbers: Any, **_: Any) -> Verdict:
    flow, (summed, shared) = site.flow, dimension_numbers
    side = int(not softmax_behind(site.equation.invars[0], flow))
    weights, value = site.equation.invars[side], site.equation.invars[1 - side]
    if not (softmax := softmax_behind(weights, flow)):
        return None
    (scores, key_axis, chain), shape, batch = softmax, weights.aval.shape, [*shared[side]]
    free = [axis for axis in range(len(shape)) if axis not in (*batch, key_axis)]
    if [*summed[side]] != [key_axis] or not free or value.aval.ndim != len(batch) + 2:
        return None
    names = dict(zip([*shared[1 - side], *summed[1 - side]], [*batch, key_axis], strict=True))
    value = Named(value, tuple(names.get(axis, DEPTH) for axis in range(value.aval.ndim)))
    found = Scores(Named(scores, tuple(range(len(shape)))), chain)
    if not (pair := found.go_back(flow, batch, key_axis)):
        return None

    query_axis = max(free, key=shape.__getitem__)  # the others are heads that share their keys
    masks = [(mask, known_of(mask, flow, query_axis, key_axis)) for mask in found.masks(flow)]
    is_causal = any(known.hides_the_future for _, known in masks)
    left = [m for m, known in masks if not (known.shows_the_past if is_causal else known.shows_all)]
    arrays = [*pair, value, *left]
    dtypes = {each.atom.aval.dtype for each in arrays[:3]} | {site.result.dtype, scores.aval.dtype}
    products = site.equation, found.chain[-1]
    if len(dtypes) > 1:
        return "it mixes precisions"
    if any(each.params["precision"] != _default_precision() for each in products):
        return "it asks for a precision of its own"
    if found.fill > -0.5 * float(jnp.finfo(site.result.dtype).max):
        return "a hidden key may keep some weight"
    is_large = math.prod(shape) >= (CAUSAL_FROM if is_causal and not left else ANY_FROM)
    if (
        not is_large
        or shape[query_axis] * shape[key_axis] < HEAD_FROM
        or site.result.dtype.itemsize < 4
    ):
        return NO_GAIN
    layer = _Layer(
        shape,
        (tuple(batch[:-1]), query_axis, (*batch[-1:], *(a for a in free if a != query_axis))),
        key_axis,
        tuple(each.axes for each in arrays),
        (*batch, *free, DEPTH) if side == 0 else (*batch, DEPTH, *free),
        found.scale,
        is_causal,
        found.fill == -math.inf,
    )
    name = "attention, causal" if is_causal else "attention"
    return Rewrite(name, layer, [each.atom for each in arrays], found.chain, variant=layer)


def _default_precision() -> Any:
    """Return the precision of a product that asks for none, as those in the op do."""
    (product,) = jax.make_jaxpr(lambda x: lax.dot(x, x))(np.ones(1, np.float32)).eqns
    return product.params["precision"]


def _meets_a_hidden_nan(hidden: Array, is_bad: Array, shape: Shape) -> Array:
    """Say where a weight of 0 multiplies a value that is not finite."""

    def in_a_column(is_bad: Array) -> Array:
        return (hidden & is_bad.mT[:, :, None]).any(-1).mT

    def found() -> Array:
        columns = lax.map(in_a_column, jnp.moveaxis(is_bad, -1, 0))
        return jnp.broadcast_to(jnp.moveaxis(columns, 0, -1), shape)

    is_clean = in_every_example(~is_bad.any())
    return lax.cond(is_clean, lambda: jnp.zeros_like(is_bad, shape=shape), found)


@dataclasses.dataclass(frozen=True)
class _Layer:
    """The op, between the layouts that the equations have."""

    lengths: tuple[int, ...]
    roles: tuple[Axes, int, Axes]  # the batch's axes, the queries' and the heads'
    key_axis: int
    layouts: tuple[Axes, ...]
    result: Axes
    scale: float
    is_causal: bool
    nan_if_fully_masked: bool

    def __call__(self, *arrays: Array) -> Array:
        (batch, queries, heads), keys = self.roles, self.key_axis
        query, key, value, *masks = zip(arrays, self.layouts, strict=True)
        key_heads = tuple(axis for axis in heads if axis in key[1])
        q = self._grouped(*query, batch, (queries,), heads, (DEPTH,))
        k, v = (self._grouped(*x, batch, (keys,), key_heads, (DEPTH,)) for x in (key, value))
        mask = None
        for x, axes in masks:
            shown = self._grouped(jnp.asarray(x) != 0, axes, batch, heads, (queries,), (keys,))
            mask = shown if mask is None else mask & shown
        y = attention(q, k, v, mask=mask, scale=self.scale, is_causal=self.is_causal)

        # The op is kinder than the equations, which give a weight to every value.
        v = v.repeat(q.shape[2] // v.shape[2], 2)
        if mask is not None:
            mask = mask & jnp.tri(q.shape[1], k.shape[1], dtype=bool) if self.is_causal else mask
            blind = jnp.nan if self.nan_if_fully_masked else v.mean(1, keepdims=True)
            y = jnp.where(mask.any(-1).mT[..., None], y, blind)
            hidden = ~mask if self.nan_if_fully_masked else ~mask & mask.any(-1, keepdims=True)
            y = jnp.where(_meets_a_hidden_nan(hidden, ~jnp.isfinite(v), y.shape), jnp.nan, y)
        elif self.is_causal:
            places = lax.broadcasted_iota(np.int32, v.shape, 1)
            last = jnp.where(jnp.isfinite(v), -1, places).max(1, keepdims=True)
            y = jnp.where(last > lax.broadcasted_iota(np.int32, y.shape, 1), jnp.nan, y)

        order: list[Any] = [*batch, queries, *heads]
        y = y.reshape(*(self.lengths[axis] for axis in order), -1)
        return y.transpose([[*order, DEPTH].index(axis) for axis in self.result])

    def _grouped(self, x: Array, axes: Axes, *groups: Axes) -> Array:
        """Give `x` one axis for each group of names, of length 1 if it varies along none."""
        has = dict(zip(axes, x.shape, strict=True))
        order = [axis for group in groups for axis in group]
        x = x.transpose([axes.index(axis) for axis in order if axis in has])
        x = x.reshape([has.get(axis, 1) for axis in order])
        whole = dict[Hashable, int](enumerate(self.lengths)) | {DEPTH: has.get(DEPTH, 1)}
        shapes = [
            [whole[axis] if any(has.get(a, 1) > 1 for a in group) else 1 for axis in group]
            for group in groups
        ]
        x = jnp.broadcast_to(x, [n for shape in shapes for n in shape])
        return x.reshape([*map(math.prod, shapes)])
