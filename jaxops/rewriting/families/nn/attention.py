"""Attention: a product, perhaps biased or masked, whose softmax weighs a second product."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from jaxops.rewriting.families.nn import masks
from jaxops.rewriting.families.nn.attention_call import AttentionCall
from jaxops.rewriting.match import OWN_PRECISION, MatchResult, has_its_own_precision
from jaxops.rewriting.patterns import Match, pattern
from jaxops.rewriting.table import rewrites


def _softmax_by_hand(x: Array) -> Array:
    powers = jnp.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def _selected(weights: Array, kept: Array, gain: Array) -> Array:
    return jnp.where(kept, weights * gain, 0)


def _multiplied(weights: Array, kept: Array, gain: Array) -> Array:
    return weights * kept * gain


@pattern(
    q="batch query depth",
    k="batch key depth",
    v="batch key width",
    mask="batch query key?",
    bias="batch query key?",
    kept="batch query key?",
    scale=float,
    fill=float,
    gain=float,
    has_a_bias=[False, True],
    drop=[None, _selected, _multiplied],
    softmax=[jax.nn.softmax, _softmax_by_hand],
    hide=[masks.unmasked, masks.selected, masks.added, masks.multiplied],
    near=3,
    may_widen=True,
    behind="exp",
)
def _attention(
    q: Array,
    k: Array,
    v: Array,
    mask: Array,
    bias: Array,
    kept: Array,
    scale: Array,
    fill: Array,
    gain: Array,
    has_a_bias: bool,
    drop: Callable[..., Array] | None,
    softmax: Callable[..., Array],
    hide: Callable[..., Array],
) -> Array:
    scores = q @ k.mT * scale
    weights = softmax(hide(scores + bias if has_a_bias else scores, mask, fill))
    return (drop(weights, kept, gain) if drop else weights) @ v


@rewrites(_attention)
def _as_attention(match: Match) -> MatchResult:
    hide, drop, dtype = match.options["hide"], match.options["drop"], match.result.node.dtype
    mask = [] if hide is masks.unmasked else [match["mask"]]
    bias, kept = (
        [match["bias"]] if match.options["has_a_bias"] else [],
        [match["kept"]] if drop else [],
    )
    fill = match.number("fill") if mask else -math.inf
    products = [each.node.equation for each in match.steps("dot_general")]
    if dtype != jnp.bfloat16 and any(map(has_its_own_precision, products)):  # none is finer there
        return OWN_PRECISION
    if dtype == jnp.float16:
        return "its scores may overflow float16, and the op's do not"
    if not fill < 10 * masks.underflows_below(dtype):
        return "a hidden key may keep some weight"
    if hide is masks.multiplied and not masks.is_discrete(mask[0]):
        return "its mask holds floats, which may have a gradient"
    if drop is _multiplied and not masks.holds_flags(kept[0]):
        return "its weights are multiplied by floats, and not by dropout's flags"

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
        bool(bias),
        match.number("gain") if drop else None,
    )
    given = [*bias, *kept, *factors, *mask * call.needs_a_check(dtype)]
    operands = [match["q"], match["k"], match["v"], *given]
    return match.rewrite("attention, causal" if is_causal else "attention", call, operands)
