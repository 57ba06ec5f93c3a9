"""Activations for which jaxops has a quicker formula."""

import jax
import jax.numpy as jnp
from jax import Array

from jaxops.ops.nn.activations import mish
from jaxops.rewriting.labelled import LabelledArray
from jaxops.rewriting.match import MatchResult
from jaxops.rewriting.patterns import Match, pattern
from jaxops.rewriting.table import rewrites


@pattern(x="any")
def _mish(x: Array) -> Array:
    return x * jnp.tanh(jax.nn.softplus(x))


@rewrites(_mish)
def _as_mish(match: Match) -> MatchResult:
    return match.rewrite("mish", _by_mish, [match["x"]])


def _by_mish(x: LabelledArray) -> LabelledArray:
    y = jnp.where(x.array == -jnp.inf, jnp.nan, mish(x.array))  # the formula multiplies it by 0
    return LabelledArray(y, x.labels)
