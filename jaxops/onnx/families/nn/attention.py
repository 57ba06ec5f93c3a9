"""ONNX's attention, and the rotation of its queries and keys."""

import jax.numpy as jnp
from jax import Array

from jaxops.core.errors import describe
from jaxops.onnx.translation import defined, translator
from jaxops.ops.index.gather import gather

defined("Attention", "LinearAttention")


@translator.entry("RotaryEmbedding")
def rotate(
    x: Array,
    cos: Array,
    sin: Array,
    positions: Array | None = None,
    *,
    interleaved: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
) -> Array:
    """Turns pairs of each head's first features through their position's angles."""
    if x.ndim != 4 and (x.ndim != 3 or num_heads < 1):
        raise ValueError(f"takes four axes, or three and num_heads; got {describe(x)}")
    heads = (
        jnp.asarray(x)
        if x.ndim == 4
        else jnp.reshape(x, (*x.shape[:2], num_heads, x.shape[2] // num_heads))
    )
    cos, sin = (
        jnp.expand_dims(
            table if positions is None else gather(table, positions), 1 if x.ndim == 4 else 2
        )
        for table in (cos, sin)
    )
    n = rotary_embedding_dim or heads.shape[-1]
    if n != 2 * cos.shape[-1]:
        raise ValueError(f"{cos.shape[-1]} angles cannot turn {n} features")
    firsts, seconds = (
        (slice(0, n, 2), slice(1, n, 2)) if interleaved else (slice(n // 2), slice(n // 2, n))
    )
    a, b = heads[..., firsts], heads[..., seconds]
    turned = jnp.stack([cos * a - sin * b, sin * a + cos * b], -1 if interleaved else -2)
    return jnp.concatenate([turned.reshape(*a.shape[:-1], n), heads[..., n:]], -1).reshape(x.shape)


def split_heads(x: Array, heads: int) -> Array:
    """Return `[batch, length, heads, depth]`, from ONNX's layout of three axes or of four."""
    if x.ndim == 4:
        return x.swapaxes(1, 2)
    if x.ndim != 3 or heads < 1 or x.shape[2] % heads:
        raise ValueError(f"{describe(x)} cannot be split into {heads} heads")
    return x.reshape(*x.shape[:2], heads, x.shape[2] // heads)


def merged_heads(x: Array) -> Array:
    return x.reshape(*x.shape[:2], x.shape[2] * x.shape[3])


def after(past: Array | None, new: Array) -> Array:
    """Return `[batch, length, heads, depth]`, with a cache that has its heads first in front."""
    return new if past is None else jnp.concatenate([past.swapaxes(1, 2), new], 1)
