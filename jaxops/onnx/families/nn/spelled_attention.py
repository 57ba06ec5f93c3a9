"""Attention as exporters spell it out, and as ONNX defines its own op."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.values import holds_tracer
from jaxops.onnx.families.nn.attention import after, merged_heads, split_heads
from jaxops.onnx.operands import are_numbers, is_the_last, number_in
from jaxops.onnx.spellings import spelled_as
from jaxops.ops.common.promotion import broadcasts
from jaxops.ops.nn.attention import attention

_HIDING = -1e30  # no score outweighs it

_PRODUCT = "MatMul(query, key)"
_SCALED = f"{_PRODUCT} | Mul({_PRODUCT}, scale) | Div({_PRODUCT}, divisor)"
_FILLED = f"Where(shown, {_SCALED}, fill) | Where(hidden, fill, {_SCALED})"
_SCORES = f"{_SCALED} | Add({_SCALED}, bias) | {_FILLED}"


@spelled_as(
    f"MatMul(Softmax({_SCORES}), value)",
    f"MatMul(Where(IsNaN(_w), zero, _w := Softmax({_SCORES})), value)",
)
def _attention(
    query: Array,
    key: Array,
    value: Array,
    scale: Any = None,
    divisor: Any = None,
    zero: Any = None,
    *,
    opset: int,
    axis: int | None = None,
    **masks: Any,
) -> Array | None:
    """The arrays are `[batch, heads, length, depth]`, but `key` is transposed."""
    axis = (-1 if opset >= 13 else 1) if axis is None else axis
    if not (query.ndim == key.ndim == value.ndim == 4 and is_the_last(axis, query)):
        return None
    query, key, value = query.swapaxes(1, 2), jnp.moveaxis(key, 3, 1), value.swapaxes(1, 2)
    batch, queries, heads, depth = query.shape
    keys = key.shape[1]
    if key.shape != (batch, keys, heads, depth) or value.shape[:3] != key.shape[:3]:
        return None
    factor, divisor = (1 if x is None else number_in(x, query) for x in (scale, divisor))
    hiding = _hiding((batch, heads, queries, keys), query, **masks)
    is_whole = query.size != 0 and value.size != 0 and query.dtype == key.dtype == value.dtype
    if not (is_whole and factor and divisor and are_numbers(query, (zero, 0))) or hiding is None:
        return None
    y = attention(query, key, value, scale=factor / divisor, **hiding).swapaxes(1, 2)
    if zero is None and (blind := _sees_no_key(**hiding)) is not None:
        return jnp.where(blind, jnp.nan, y)  # as the softmax gives
    return y


@spelled_as("Attention(query, key, value, *mask, *past_key, *past_value)")
def _onnx_attention(
    query: Array,
    key: Array,
    value: Array,
    mask: Any = None,
    past_key: Any = None,
    past_value: Any = None,
    *,
    results: int,
    is_causal: int = 0,
    kv_num_heads: int = 0,
    q_num_heads: int = 0,
    qk_matmul_output_mode: int = 0,
    scale: float | None = None,
    softcap: float = 0.0,
) -> list[Array] | None:
    if results > 3 or (past_key is None) != (past_value is None) or not query.size * value.size:
        return None
    heads = split_heads(query, q_num_heads)
    key, value = split_heads(key, kv_num_heads), split_heads(value, kv_num_heads)
    causal: Any = bool(is_causal) and (past_key is None or "end")
    if causal == "end" and key.shape[1] != heads.shape[1]:
        return None
    key, value = after(past_key, key), after(past_value, value)
    scores = len(heads), heads.shape[2], heads.shape[1], key.shape[1]
    if mask is not None and (mask.shape[-1:] != scores[3:] or not broadcasts(mask.shape, scores)):
        return None
    if mask is not None and mask.dtype not in (np.bool_, query.dtype):
        return None
    hiding = {} if mask is None else {"mask" if mask.dtype == np.bool_ else "bias": mask}
    options: Any = dict(scale=scale, is_causal=causal, softcap=softcap if softcap > 0 else None)
    y = attention(heads, key, value, **options, **hiding)
    y = merged_heads(y) if query.ndim == 3 else y.swapaxes(1, 2)
    return [y, key.swapaxes(1, 2), value.swapaxes(1, 2)][:results]


def _hiding(
    scores: tuple[int, ...],
    query: Array,
    bias: Any = None,
    shown: Any = None,
    hidden: Any = None,
    fill: Any = None,
) -> dict[str, Any] | None:
    """Return the options of `attention` that do the same, if there are any."""
    if bias is not None:
        fits = bias.dtype == query.dtype and broadcasts(bias.shape, scores)
        return _for_a_bias(bias, scores) if fits else None
    if (flags := hidden if shown is None else shown) is None:
        return {}
    number = number_in(fill, query) or 0
    if not (flags.dtype == np.bool_ and broadcasts(flags.shape, scores) and number <= _HIDING):
        return None
    flags = flags if holds_tracer(flags) else np.asarray(flags)  # or `jit` would trace it
    shown = ~flags if shown is None else flags
    return _without_a_mask(shown, scores, dict(mask=shown) if number == -np.inf else None)


def _for_a_bias(bias: Array, scores: tuple[int, ...]) -> dict[str, Any] | None:
    if not holds_tracer(bias):
        known = np.asarray(bias, np.float32)
        if np.all((known == 0) | (known <= _HIDING)):
            return _without_a_mask(known == 0, scores, dict(bias=bias))
    return dict(bias=bias)


def _without_a_mask(
    shown: Any, scores: tuple[int, ...], otherwise: dict[str, Any] | None
) -> dict[str, Any] | None:
    """A known mask that hides nothing, or only the future, need not be passed."""
    if holds_tracer(shown):
        return otherwise
    if np.all(shown):
        return {}
    lower = np.tri(*scores[2:], dtype=np.bool_)
    is_causal = shown.shape[-2:] == lower.shape and np.all(shown == lower)
    return dict(is_causal=True) if is_causal else otherwise


def _sees_no_key(bias: Any = None, mask: Any = None, is_causal: bool = False) -> Array | None:
    hidden = bias == -np.inf if bias is not None else None if mask is None else ~mask
    return None if hidden is None else jnp.atleast_1d(hidden).all(-1, keepdims=True)
