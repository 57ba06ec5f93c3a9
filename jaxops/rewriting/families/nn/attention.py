"""Attention: a product, scaled and perhaps masked, whose softmax weighs a second product."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.rewriting.families.nn import masks
from jaxops.rewriting.families.nn.attention_call import AttentionCall
from jaxops.rewriting.match import MatchResult
from jaxops.rewriting.patterns import Match, pattern
from jaxops.rewriting.table import rewrites


def _softmax_by_hand(x: Array) -> Array:
    powers = jnp.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


@pattern(
    q="batch query depth",
    k="batch key depth",
    v="batch key width",
    mask="batch query key?",
    scale=float,
    fill=float,
    softmax=[jax.nn.softmax, _softmax_by_hand],
    hide=[masks.unmasked, masks.selected, masks.added, masks.multiplied],
    near=3,
)
def _attention(
    q: Array,
    k: Array,
    v: Array,
    mask: Array,
    scale: Array,
    fill: Array,
    softmax: Callable[..., Array],
    hide: Callable[..., Array],
) -> Array:
    return softmax(hide(q @ k.mT * scale, mask, fill)) @ v


@rewrites(_attention)
def _as_attention(match: Match) -> MatchResult:
    hide, dtype = match.options["hide"], match.result.node.dtype
    mask = [] if hide is masks.unmasked else [match["mask"]]
    fill = match.number("fill") if mask else -math.inf
    if any(
        each.node.equation.params["precision"] != _default_precision()
        for each in match.steps("dot_general")
    ):
        return "it asks for a precision of its own"
    if dtype.itemsize < 4:
        return "the op would multiply its half types in float32"
    if not fill < 10 * masks.underflows_below(dtype):
        return "a hidden key may keep some weight"
    if hide is masks.multiplied and not masks.is_discrete(mask[0]):
        return "its mask holds floats, which may have a gradient"

    # Of the axes that only the queries have, the shorter are heads that share their keys.
    sharing = sorted(match.axes["query"], key=lambda label: label.length)
    queries, keys, batch = tuple(sharing[-1:]), match.axes["key"], match.axes["batch"]
    is_causal, factors = masks.taken_apart(match, mask, queries, keys)
    call = AttentionCall(
        batch[:-1],
        batch[-1:],
        tuple(sharing[:-1]),
        queries,
        keys,
        match.axes["depth"],
        match.axes["width"],
        match.number("scale"),
        fill,
        hide,
        is_causal,
    )
    operands = [match["q"], match["k"], match["v"], *factors, *mask * call.needs_a_check(dtype)]
    return match.rewrite("attention, causal" if is_causal else "attention", call, operands)


def _default_precision() -> Any:
    """Return the precision of a product that asks for none, as those in the op do."""
    (product,) = jax.make_jaxpr(lambda x: lax.dot(x, x))(np.ones(1, np.float32)).eqns
    return product.params["precision"]
