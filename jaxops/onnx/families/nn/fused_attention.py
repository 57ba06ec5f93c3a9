"""The attention layers that onnxruntime's optimiser writes, as its CPU kernels run them.

A cache is `[batch, heads, length, depth]`.
"""

from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.errors import describe
from jaxops.onnx.families.nn.attention import after, merged_heads, rotate, split_heads
from jaxops.onnx.operands import Ints, values_of
from jaxops.onnx.translation import translator
from jaxops.ops.linalg.matmul import matmul
from jaxops.ops.math.arithmetic import add
from jaxops.ops.math.identities import ensure
from jaxops.ops.nn.attention import attention

_FILL = -10000.0


@translator.entry("com.microsoft.RotaryEmbedding")
def _rotate(
    x: Array,
    positions: Array,
    cos: Array,
    sin: Array,
    *,
    interleaved: int = 0,
    is_packed_batching: Literal[0] = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
    scale: Literal[1] = 1,
) -> Array:
    """A single position is that of the first token."""
    if positions.ndim < 2:
        positions = positions.reshape(1, 1) + np.arange(x.shape[-2], dtype=np.int32)
    heads = num_heads if rotary_embedding_dim else x.shape[-1] // (2 * cos.shape[-1])
    options = dict(interleaved=interleaved, rotary_embedding_dim=rotary_embedding_dim)
    used = slice(rotary_embedding_dim // 2 or None)
    return rotate(x, cos[:, used], sin[:, used], positions, num_heads=heads, **options)


@translator.entry("com.microsoft.Attention")
def _self_attention(
    x: Array,
    kernel: Array,
    bias: Array | None = None,
    mask: Array | None = None,
    past: Array | None = None,
    scores_bias: Array | None = None,
    past_length: Array | None = None,
    *,
    results: int,
    num_heads: int,
    do_rotary: Literal[0] = 0,
    mask_filter_value: float = _FILL,
    past_present_share_buffer: Literal[0] = 0,
    qkv_hidden_sizes: Ints = (),
    rotary_embedding_dim: int = 0,
    scale: float = 0.0,
    unidirectional: int = 0,
) -> list[Array]:
    """One product gives the queries, keys and values. Its cache stacks the last two."""
    widths = qkv_hidden_sizes or (kernel.shape[1] // 3,) * 3
    projected = lax.split(jnp.asarray(matmul(x, kernel)), widths, 2)
    inputs: Any = *projected, bias, mask, scores_bias, *(() if past is None else past)
    y, *present = _multi_head(
        *inputs,
        results=3,
        num_heads=num_heads,
        mask_filter_value=mask_filter_value,
        scale=scale,
        unidirectional=unidirectional,
    )
    return [y] if results == 1 else [y, jnp.stack(present)]


@translator.entry("com.microsoft.MultiHeadAttention")
def _multi_head(
    query: Array,
    key: Array | None = None,
    value: Array | None = None,
    bias: Array | None = None,
    mask: Array | None = None,
    scores_bias: Array | None = None,
    past_key: Array | None = None,
    past_value: Array | None = None,
    *others: Array | None,
    results: int,
    num_heads: int,
    mask_filter_value: float = _FILL,
    scale: float = 0.0,
    unidirectional: int = 0,
) -> list[Array]:
    """Keys and values of four axes are a cache, and already have their bias."""
    if key is None or value is None or others or results > 3:
        raise NotImplementedError("packed inputs, a shared cache, or the scores as a result")
    if bias is not None:
        width = query.shape[-1]
        query = add(query, bias[:width])
        if key.ndim == 3:
            key, value = add(key, bias[width : 2 * width]), add(value, bias[2 * width :])
    query, key, value = (split_heads(x, num_heads) for x in (query, key, value))
    new = key.shape[1]
    key, value = after(past_key, key), after(past_value, value)
    (batch, queries), keys = query.shape[:2], key.shape[1]
    if (shown := _shown(mask, batch, keys)) is not None:
        filled = jnp.where(shown, np.float32(0), np.float32(mask_filter_value))
        scores_bias = filled if scores_bias is None else add(scores_bias, filled)
    if (is_causal := bool(unidirectional) and queries > 1) and new != queries:
        raise NotImplementedError("unidirectional, with more or fewer new keys than queries")
    y = attention(
        query, key, value, bias=scores_bias, scale=scale or None, is_causal=is_causal and "end"
    )
    return [merged_heads(y).astype(query.dtype), key.swapaxes(1, 2), value.swapaxes(1, 2)][:results]


def _shown(mask: Array | None, batch: int, keys: int) -> Any:
    """A vector has each row's end, and then perhaps each row's start."""
    if mask is None or mask.shape in ((1, 1), (batch, 1)):
        return None
    if mask.shape in ((batch,), (2 * batch,)):
        ends, places = mask.reshape(-1, batch, 1, 1, 1), np.arange(keys)
        return (places < ends[0]) & (places >= (ends[1] if len(ends) > 1 else 0))
    if mask.ndim not in (2, 3):
        raise NotImplementedError(f"a mask of {describe(mask)}")
    return (mask[:, None] if mask.ndim == 3 else mask[:, None, None]) > 0


@translator.entry("com.microsoft.GroupQueryAttention")
def _grouped(
    query: Array,
    key: Array | None,
    value: Array | None,
    past_key: Array | None,
    past_value: Array | None,
    lasts: Array,
    longest: Array,
    cos: Array | None = None,
    sin: Array | None = None,
    positions: Array | None = None,
    bias: Array | None = None,
    *others: Array | None,
    num_heads: int,
    kv_num_heads: int,
    causal: Literal[1] = 1,
    do_rotary: int = 0,
    local_window_size: int = -1,
    qk_output: Literal[0] = 0,
    rotary_interleaved: int = 0,
    scale: float = 0.0,
    smooth_softmax: Literal[-1, 0] = -1,
    softcap: float = 0.0,
) -> list[Array]:
    """Writes the new keys into the cache, up to each row's last position. A prompt starts it."""
    if others:
        raise NotImplementedError("attention sinks, a quantised cache, norms or padded queries")
    if key is None or value is None:
        packed = jnp.asarray(split_heads(query, num_heads + 2 * kv_num_heads))
        query, key, value = lax.split(packed, (num_heads, kv_num_heads, kv_num_heads), 2)
    else:
        query = split_heads(query, num_heads)
        key, value = split_heads(key, kv_num_heads), split_heads(value, kv_num_heads)
    new, total = query.shape[1], values_of("total_sequence_length", longest).item()
    room = max(total, 0 if past_key is None else past_key.shape[2])
    lengths, is_prompt = lasts.reshape(len(query)) + 1, new == total
    starts: Any = np.zeros(len(query), np.int32) if is_prompt else lengths - new
    query = ensure((starts >= 0).all(), query, message="seqlens_k is less than the new tokens need")
    if do_rotary:
        if cos is None or sin is None:
            raise ValueError("do_rotary needs cos_cache and sin_cache")
        if positions is None or is_prompt:  # a prompt counts on from the first that is given
            first = starts[:, None] if positions is None else positions[:1, :1]
            positions = first + np.arange(new, dtype=np.int32)
        options = dict(interleaved=rotary_interleaved, rotary_embedding_dim=2 * cos.shape[-1])
        query, key = (
            rotate(x.swapaxes(1, 2), cos, sin, positions, **options).swapaxes(1, 2)
            for x in (query, key)
        )
    present = [_written(past_key, key, starts, room), _written(past_value, value, starts, room)]
    if not is_prompt:
        key, value = (x[:, :, :total].swapaxes(1, 2) for x in present)
    y = attention(
        query,
        key,
        value,
        bias=bias,
        scale=scale or None,
        is_causal=True if is_prompt else "end",
        key_lengths=lengths,
        window=(local_window_size - 1, None) if local_window_size > 0 else None,
        softcap=softcap or None,
    )
    return [merged_heads(y), *present]


def _written(past: Array | None, new: Array, starts: Any, room: int) -> Array:
    """Return a cache of each row's past, then the new entries, and then zeros."""
    new = new.swapaxes(1, 2)
    past = new[:, :, :0] if past is None else past
    cache = jnp.pad(past, [(0, 0), (0, 0), (0, room - past.shape[2]), (0, 0)])
    cache = jnp.where(np.arange(room)[:, None] < starts[:, None, None, None], cache, 0)
    return jax.vmap(lax.dynamic_update_slice_in_dim, (0, 0, 0, None))(cache, new, starts, 1)
