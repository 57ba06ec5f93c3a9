"""A linear recurrence by `lax.associative_scan`, alone or as Mamba's layer."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxops.ops.nn.linear_recurrence import linear_recurrence
from jaxops.ops.nn.selective_scan import selective_scan
from jaxops.rewriting.associative_scan import recurrence_at, states
from jaxops.rewriting.labelled import Group, LabelledArray, ungrouped
from jaxops.rewriting.match import NOT_FLOATS, Candidate, MatchResult, Rewrite
from jaxops.rewriting.patterns import Match, pattern
from jaxops.rewriting.table import rewrites


@rewrites("add", any_dtype=True)
def _linear_recurrence(candidate: Candidate, **_: Any) -> MatchResult:
    if not (found := recurrence_at(candidate.equation, candidate.def_use)):
        return None
    if not jnp.issubdtype(candidate.result.dtype, jnp.inexact):
        return NOT_FLOATS
    a, b, axis = found
    return Rewrite("linear_recurrence", lambda a, b: linear_recurrence(a, b, axis=axis), [a, b])


def _by_einsum(h: Array, c: Array) -> Array:
    return jnp.einsum("tcs,ts->tc", h, c)


def _by_sum(h: Array, c: Array) -> Array:
    return (h * c[:, None]).sum(-1)


@pattern(
    u="step channel",
    delta="step channel",
    a="channel state",
    b="step state",
    c="step state",
    read=[_by_einsum, _by_sum],
    behind="linear_recurrence",
    near=1,
)
def _selective_scan(
    u: Array, delta: Array, a: Array, b: Array, c: Array, read: Callable[..., Array]
) -> Array:
    return read(states(jnp.exp(delta[..., None] * a), (delta * u)[..., None] * b[:, None]), c)


@rewrites(_selective_scan)
def _as_selective_scan(match: Match) -> MatchResult:
    ((node, labels),) = match.steps("linear_recurrence")
    found = node.equation is node.made_by and recurrence_at(node.equation, match.candidate.def_use)
    if not found or (time := labels[found.axis]) not in match.axes["step"]:
        return None
    batch = tuple(label for label in match.axes["step"] if label != time)
    groups = batch, (time,), match.axes["channel"], match.axes["state"]
    operands = [match[name] for name in ("u", "delta", "a", "b", "c")]
    return match.rewrite("selective_scan", _by_selective_scan, operands, groups=groups)


def _by_selective_scan(*arrays: LabelledArray, groups: tuple[Group, ...]) -> LabelledArray:
    (u, delta, a, b, c), (batch, time, channels, state) = arrays, groups
    by_channel = [x.grouped(batch, time, channels) for x in (u, delta)]
    by_state = [x.grouped(batch, time, state) for x in (b, c)]
    y, _ = selective_scan(by_channel[0], by_channel[1], a.grouped(channels, state), *by_state)
    return ungrouped(y, batch, time, channels)
