"""Attention: a product, scaled and perhaps masked, whose softmax weighs a second product."""

import dataclasses
import math
import os
from collections.abc import Hashable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.ops.nn.attention import attention
from jaxops.rewriting.compat import Atom, Equation, Literal
from jaxops.rewriting.masks import Named, factors, known_of
from jaxops.rewriting.sites import NO_GAIN, Flow, Rewrite, Site, Verdict
from jaxops.rewriting.table import rewrites

# The op gains by skipping the future, or by never holding all the scores.
HEAD_FROM, CAUSAL_FROM, ANY_FROM = 2**18, 2**22, 2**23  # scores in one head, and in all
Axes = tuple[Hashable, ...]
DEPTH = "depth"  # the other axes are named by their places in the weights


@rewrites("dot_general")
def _attention(site: Site, *, dimension_numbers: Any, **_: Any) -> Verdict:
    flow, (summed, shared) = site.flow, dimension_numbers
    side = int(not _softmax(site.equation.invars[0], flow))
    weights, value = site.equation.invars[side], site.equation.invars[1 - side]
    if not (softmax := _softmax(weights, flow)):
        return None
    (scores, key_axis, chain), shape, batch = softmax, weights.aval.shape, [*shared[side]]
    free = [axis for axis in range(len(shape)) if axis not in (*batch, key_axis)]
    if [*summed[side]] != [key_axis] or not free or value.aval.ndim != len(batch) + 2:
        return None
    names = dict(zip([*shared[1 - side], *summed[1 - side]], [*batch, key_axis], strict=True))
    value = Named(value, tuple(names.get(axis, DEPTH) for axis in range(value.aval.ndim)))
    found = _Scores(Named(scores, tuple(range(len(shape)))), chain)
    if not (pair := found.go_back(flow, batch, key_axis)):
        return None

    query_axis = max(free, key=shape.__getitem__)  # the others are heads that share their keys
    masks = [(mask, known_of(mask, flow, query_axis, key_axis)) for mask in found.masks(flow)]
    is_causal = any(known.hides_the_future for _, known in masks)
    left = [m for m, known in masks if not (known.shows_the_past if is_causal else known.shows_all)]
    arrays = [*pair, value, *left]
    dtypes = {each.atom.aval.dtype for each in arrays[:3]} | {site.result.dtype, scores.aval.dtype}
    products = site.equation, found.chain[-1]
    if len(dtypes) > 1 or not all(_is_plain(each.params["precision"]) for each in products):
        return "it mixes precisions"
    if found.fill > -0.5 * float(jnp.finfo(site.result.dtype).max):
        return "a hidden key may keep some weight"
    is_large = math.prod(shape) >= (CAUSAL_FROM if is_causal and not left else ANY_FROM)
    if not is_large or shape[query_axis] * shape[key_axis] < HEAD_FROM or site.result.dtype.itemsize < 4:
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


def _is_plain(precision: Any) -> bool:
    """A CPU takes no notice of these, but it does of a named algorithm."""
    return precision is None or isinstance(precision, tuple)


def _softmax(atom: Atom, flow: Flow) -> tuple[Atom, int, list[Equation]] | None:
    """Return the input, the axis and the equations of the `jax.nn.softmax` that makes `atom`."""
    if call := flow.private_producer(atom, "custom_jvp_call"):
        inside, rule = Flow(call.params["call_jaxpr"]), call.params["jvp_jaxpr_fun"].debug_info
        found = _softmax(inside.jaxpr.outvars[0], inside)
        is_jaxs = os.path.join(os.path.dirname(jax.__file__), "") in rule.func_src_info
        is_whole = found and inside.jaxpr.invars == [found[0]]
        return (call.invars[0], found[1], [call]) if found and is_whole and is_jaxs else None
    chain: list[Equation] = []

    def operands(atom: Atom, primitive: str) -> Sequence[Atom]:
        equation = None if atom is None else flow.producer(atom, primitive)
        chain.extend([equation] if equation else [])
        return equation.invars if equation else [None, None]

    powers, total = operands(atom, "div")
    summed = operands(operands(total, "broadcast_in_dim")[0], "reduce_sum")[0]
    x, largest = operands(operands(powers, "exp")[0], "sub")
    largest = operands(operands(largest, "stop_gradient")[0] or largest, "broadcast_in_dim")[0]
    floor, largest = operands(largest, "max")
    searched = operands(largest, "reduce_max")[0]
    if x is None or summed is not powers or searched is not x or _number(floor) != -math.inf:
        return None
    axes = {tuple(each.params["axes"]) for each in chain if "axes" in each.params}
    (axis, *others), kept = axes.pop(), [e for e in chain if "broadcast_dimensions" in e.params]
    rest = [a for a in range(x.aval.ndim) if a != axis]
    is_kept = all([*each.params["broadcast_dimensions"]] == rest for each in kept)
    return (x, int(axis), chain) if is_kept and not axes and not others else None


def _number(atom: Atom) -> float | None:
    return float(atom.val) if isinstance(atom, Literal) and not atom.aval.shape else None


@dataclasses.dataclass
class _Scores:
    """What is found on the way from the softmax back to the first product."""

    at: Named
    chain: list[Equation]
    scale: float = 1.0
    mask: Named | None = None
    fill: float = -math.inf

    def masks(self, flow: Flow) -> list[Named]:
        return factors(self.mask, flow) if self.mask else []

    def go_back(self, flow: Flow, batch: list[int], key_axis: int) -> list[Named] | None:
        """Return the query and the key."""
        while equation := flow.producer(self.at.atom):
            self.chain.append(equation)
            name, (x, *others) = equation.primitive.name, equation.invars or [None]
            if name == "dot_general":
                return self._factors(equation, batch, key_axis)
            if name == "transpose":
                self.at = self.at.before(equation)
            elif name in ("mul", "div") and (by := _number(others[0])) and math.isfinite(by):
                self.at, self.scale = Named(x, self.at.axes), self.scale * (by if name == "mul" else 1 / by)
            elif name != "jit" or self.mask or self.scale != 1 or not self._unmask(equation):
                break
        return None

    def _unmask(self, call: Equation) -> bool:
        """Go back through a `jnp.where(mask, scores, number)`."""
        inside = Flow(call.params["jaxpr"])
        choice = inside.producer(inside.jaxpr.outvars[0], "select_n") if call.outvars[1:] == [] else None
        if not choice or len(choice.invars) != 3 or len(call.invars) != 3 or call.effects:
            return False
        mask, fill, scores = (Named(atom, self.at.axes[: atom.aval.ndim]) for atom in choice.invars)
        while step := inside.producer(fill.atom, "broadcast_in_dim", "convert_element_type"):
            fill = Named(step.invars[0], ())
        while step := inside.producer(scores.atom, "transpose"):
            scores = scores.before(step)
        mask, *others = factors(mask, inside)
        number = _number(call.invars[2])
        if others or [mask.atom, scores.atom, fill.atom] != inside.jaxpr.invars or number is None:
            return False
        self.mask, self.at = Named(call.invars[0], mask.axes), Named(call.invars[1], scores.axes)
        with np.errstate(over="ignore"):
            self.fill = float(np.array(number).astype(scores.atom.aval.dtype))
        return not math.isnan(number)

    def _factors(self, product: Equation, batch: list[int], key_axis: int) -> list[Named] | None:
        summed, shared = product.params["dimension_numbers"]
        leading, rest = self.at.axes[: len(shared[0])], iter(self.at.axes[len(shared[0]) :])
        if len(summed[0]) != 1 or {*leading} != {*batch}:
            return None
        pair = []
        for atom, depth, axes in zip(product.invars, summed, shared, strict=True):
            names = dict(zip([*axes, *depth], [*leading, DEPTH], strict=True))
            free = {axis: next(rest) for axis in range(atom.aval.ndim) if axis not in names}
            pair.append(Named(atom, tuple((names | free)[axis] for axis in range(atom.aval.ndim))))
        query, key = sorted(pair, key=lambda each: key_axis in each.axes)
        return [query, key] if len(key.axes) == len(batch) + 2 else None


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
    is_nan_if_blind: bool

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
            blind = jnp.nan if self.is_nan_if_blind else v.mean(1, keepdims=True)
            y = jnp.where(mask.any(-1).mT[..., None], y, blind)
        y = jnp.where(jnp.isfinite(v).all(1, keepdims=True) | ~jnp.isfinite(y), y, jnp.nan)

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
        return jnp.broadcast_to(x, sum(shapes, [])).reshape([*map(math.prod, shapes)])
