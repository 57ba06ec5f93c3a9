"""Norms, for which autodiff would keep more arrays as large as the input."""

import math
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxops.ops.nn.local_response import local_response_norm
from jaxops.ops.nn.normalize import normalize
from jaxops.rewriting.labelled import Group, LabelledArray, Labels
from jaxops.rewriting.match import MatchResult
from jaxops.rewriting.patterns import Match, pattern
from jaxops.rewriting.table import rewrites


@pattern(x="batch channel", mean="channel", scale="channel", bias="channel")
def _normalize(x: Array, mean: Array, scale: Array, bias: Array) -> Array:
    return (x - mean) * scale + bias


@rewrites(_normalize)
def _as_normalize(match: Match) -> MatchResult:
    if not (match.axes["batch"] and match.axes["channel"]):
        return None
    operands = [match[name] for name in ("x", "mean", "scale", "bias")]
    return match.rewrite(
        "normalize",
        _normalized,
        operands,
        labels=match.result.labels,
        channels=match.axes["channel"],
    )


def _normalized(
    x: LabelledArray, *by_channel: LabelledArray, labels: Labels, channels: Group
) -> LabelledArray:
    mean, scale, bias = (each.like(channels) for each in by_channel)
    axes = [*map(labels.index, channels)]
    return LabelledArray(
        normalize(x.like(labels), mean, 1, scale, bias, axis=axes, epsilon=0), labels
    )


@pattern(x="any", bias=float, alpha=float, exponent=float, near=1)
def _local_response_norm(x: Array, bias: Array, alpha: Array, exponent: Array) -> Array:
    return (
        x * (bias + alpha * lax.reduce_window(x**2, 0.0, lax.add, (3,), (1,), "SAME")) ** exponent
    )


@rewrites(_local_response_norm)
def _as_local_response_norm(match: Match) -> MatchResult:
    ((total, labels),) = match.steps("reduce_window_sum")
    window, rank = total.equation.params["window_dimensions"], len(labels)
    axis = window.index(size := max(window))
    expected = dict(
        window_dimensions=tuple(size if a == axis else 1 for a in range(rank)),
        padding=tuple((size // 2 * (a == axis),) * 2 for a in range(rank)),
        **dict.fromkeys(["window_strides", "base_dilation", "window_dilation"], (1,) * rank),
    )
    if size % 2 == 0 or any(total.equation.params[name] != expected[name] for name in expected):
        return "its window is not centred along one axis"
    bias, alpha, exponent = map(match.number, ("bias", "alpha", "exponent"))
    if not (0 < bias < math.inf and 0 < alpha < math.inf and math.isfinite(exponent)):
        return "its constants are not positive and finite"
    options = dict(
        labels=labels, radius=size // 2, bias=bias, alpha=alpha, beta=-exponent, axis=axis
    )
    return match.rewrite(
        "local_response_norm", _responses, [match["x"]], _stays_in_range, **options
    )


def _responses(x: LabelledArray, labels: Labels, **options: Any) -> LabelledArray:
    return LabelledArray(local_response_norm(x.like(labels), **options), labels)


def _stays_in_range(x: LabelledArray, alpha: float, bias: float, **_: Any) -> Array:
    """Past it, the formula gives 0 and the op NaN."""
    return jnp.isfinite(max(alpha, 1) * (x.array * x.array).sum() + bias)
