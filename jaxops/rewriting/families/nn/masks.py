"""The ways to write attention's mask, and what a constant one is seen to hide."""

import functools
import math
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxops.rewriting.labelled import Group, LabelledArray, Operand
from jaxops.rewriting.patterns import Match


def unmasked(scores: Array, mask: Array, fill: Any) -> Array:
    return scores


def selected(scores: Array, mask: Array, fill: Any) -> Array:
    return jnp.where(mask, scores, fill)


def added(scores: Array, mask: Array, fill: Any) -> Array:
    return scores + jnp.where(mask, 0, fill)


def multiplied(scores: Array, mask: Array, fill: Any) -> Array:
    return scores + (1 - mask) * fill


def underflows_below(dtype: Any) -> float:
    """Return how far a score must lie below the largest for its weight to be exactly 0."""
    return math.log(jnp.finfo(dtype).smallest_subnormal) - 1


def is_discrete(mask: Operand) -> bool:
    node = mask.node
    return node.op == "convert_element_type" and node.operands[0].node.dtype.kind in "biu"


def holds_flags(mask: Operand) -> bool:
    return is_discrete(mask) and mask.node.operands[0].node.dtype == bool


class MaskFacts(NamedTuple):
    """Each is false for a mask that is not constant."""

    shows_all: bool = False
    shows_the_past: bool = False
    hides_the_future: bool = False


def taken_apart(
    match: Match, masks: list[Operand], queries: Group, keys: Group
) -> tuple[bool, list[Operand]]:
    """Say whether the masks are causal, and return their factors that hide anything else."""
    factors = [factor for mask in masks for factor in mask.factors("and")]
    facts = [MaskFacts(*match.facts(f, functools.partial(_facts, queries, keys))) for f in factors]
    is_causal = any(each.hides_the_future for each in facts)
    is_idle = [each.shows_the_past if is_causal else each.shows_all for each in facts]
    return is_causal, [factor for factor, idle in zip(factors, is_idle, strict=True) if not idle]


def _facts(queries: Group, keys: Group, mask: LabelledArray) -> list[Array]:
    others = [(label,) for label in mask.labels if label and label not in queries + keys]
    shown = mask.grouped(*others, queries, keys) != 0
    if 1 in shown.shape[-2:]:
        return [shown.all(), shown.all()]
    is_past = jnp.tri(shown.shape[-2], shown.shape[-1], dtype=bool)
    return [shown.all(), (shown | ~is_past).all(), (~shown | is_past).all()]
