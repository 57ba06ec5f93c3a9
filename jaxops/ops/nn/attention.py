"""Scaled dot-product attention."""

from typing import Any, Literal

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.attributes import count, flag, fraction, positive_or_none
from jaxops.core.checks import Requirement
from jaxops.core.decorator import op
from jaxops.core.errors import describe
from jaxops.core.precision import upcast
from jaxops.core.types import Arguments, ArrayLike, Shape, Spec
from jaxops.ops.common import rows
from jaxops.ops.common.bounds import in_range
from jaxops.ops.common.half_products import factors_and_terms
from jaxops.ops.common.promotion import require_broadcasts, require_mask
from jaxops.ops.common.sums import sum_copies
from jaxops.ops.nn.attention_masking import Masking
from jaxops.ops.nn.attention_plain import Attended, Heads, attend, attend_backward

WIDEST_WINDOW = 2**30  # so that int32 holds the positions at its ends


@op(
    family="nn",
    arrays=(
        *("query", "key", "value", "mask", "bias", "scale"),
        *("key_lengths", "segment_ids", "dropout_mask"),
    ),
    differentiable=("query", "key", "value", "bias", "scale"),
    indices="key_lengths",
    upcast="sums",
    linear="value",
)
def attention(
    query: ArrayLike,
    key: ArrayLike,
    value: ArrayLike,
    *,
    mask: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    scale: ArrayLike | None = None,
    is_causal: bool | Literal["end"] = False,
    key_lengths: ArrayLike | None = None,
    segment_ids: ArrayLike | None = None,
    window: tuple[int | None, int | None] | None = None,
    softcap: float | None = None,
    dropout_mask: ArrayLike | None = None,
    dropout_rate: float = 0.0,
) -> Array:
    """Return `softmax(scale * query @ key.T + bias) @ value`, for each head.

    A query sees the keys that no option hides, and gives zeros if it sees none. A NaN or an
    infinity passes only between a query and the keys and values that it sees, in the result and in
    the gradients. On a GPU or TPU, if any option hides keys, a query that sees such a value gives
    NaN throughout.

    Args:
        query: `[batch, queries, heads, depth]`. The three arrays may all lack the batch.
        key: `[batch, keys, key_heads, depth]`. With fewer heads than `query`, each serves a run of
            the query's heads.
        value: `[batch, keys, key_heads, value_depth]`.
        mask: Booleans that broadcast to `[batch, heads, queries, keys]`, true for a key that is
            seen.
        bias: Floats that broadcast likewise, and are added to the scores. `-inf` hides a key.
        scale: A scalar; by default `depth ** -0.5`.
        is_causal: Hide the keys after each query. With `True`, the first query stands at the first
            key. With `"end"`, as for a cache, the last query stands at the last key within
            `key_lengths`.
        key_lengths: `[batch]`. The keys past these are hidden.
        segment_ids: `[batch, length]` integers. A query sees only the keys with its own id.
        window: How many keys a query sees `(before, after)` its own. `None` is all on that side.
        softcap: Turns each score into `softcap * tanh(score / softcap)`, before the bias.
        dropout_mask: Booleans that broadcast like `mask`, true for the weights to keep.
        dropout_rate: The kept weights are divided by `1 - dropout_rate`.

    Returns:
        `[batch, queries, heads, value_depth]`.

    Gradient:
        `query`, `key`, `value`, `bias` and `scale` have one. On a CPU, its memory grows with the
        length and not with its square. Forward mode and second derivatives hold all the scores.

    Raises:
        ValueError: If the shapes do not match, a length is out of range, or `dropout_rate` has no
            mask. Under `jit`, a bad length gives NaN instead.
        TypeError: If an array is complex, or a mask, `bias`, `segment_ids`, `window` or `is_causal`
            is of the wrong type.

    Examples:
        >>> value = jnp.array([2.0, 6.0, 8.0]).reshape(3, 1, 1)
        >>> jo.attention(0 * value, 0 * value, value, window=(1, 0)).ravel()
        Array([2., 4., 7.], dtype=float32)
    """
    hiding = mask, bias, is_causal, key_lengths, segment_ids, window
    return _attention(query, key, value, *hiding, scale, softcap, dropout_mask, dropout_rate)[0]


@attention.forward_pass
def _attention(
    query: Array,
    key: Array,
    value: Array,
    mask: Any,
    bias: Any,
    is_causal: Any,
    key_lengths: Any,
    segment_ids: Any,
    window: Any,
    scale: Any,
    softcap: float | None,
    dropout_mask: Any,
    dropout_rate: float,
) -> tuple[Array, tuple[Attended, Masking, Array]]:
    heads, bias, scale = _promoted(query, key, value, bias, scale)
    ids = None if segment_ids is None else jnp.atleast_2d(segment_ids)
    masking = Masking(
        _positions(heads, 3),
        *_range_in_sight(heads, is_causal, key_lengths, window),
        None if ids is None else (ids[:, None, :, None], ids[:, None, None, :]),
        mask,
        bias,
        dropout_mask,
        softcap,
    )
    found = attend(heads, scale, masking)
    return _like(query, found.y * _gain(dropout_rate)), (found, masking, scale)


@attention.backward
def _attention_backward(
    g: Array, query: Array, dropout_rate: float, residuals: tuple[Attended, Masking, Array]
) -> tuple[Array | None, ...]:
    saved, masking, scale = residuals
    heads = saved.heads
    found = attend_backward(_by_head(g) * _gain(dropout_rate), heads, scale, masking, saved)
    shared = heads.key.shape[1]
    dkey, dvalue = (
        sum_copies(d.reshape(d.shape[0], shared, d.shape[1] // shared, *d.shape[2:]), [2])
        for d in (found.key, found.value)
    )
    # A query that is not finite has a gradient of NaN, or else of 0 because it sees nothing.
    dscale = (found.query * jnp.where(jnp.isfinite(heads.query), heads.query, 0)).sum()
    gradients = found.query * scale, dkey, dvalue
    return *(_like(query, each) for each in gradients), found.bias, dscale


def _range_in_sight(
    heads: Heads, is_causal: Any, key_lengths: Array | None, window: Any
) -> tuple[Array | None, Array | None]:
    """Return the positions of the first and the last key that each query may see, if bounded."""
    (*_, queries, keys), own = heads.shape, _positions(heads, 2)
    ends = None if key_lengths is None else rows.positions(key_lengths, keys).reshape(-1, 1, 1, 1)
    if is_causal == "end":
        own += (keys if ends is None else ends) - queries
    before, after = window or (None, None)
    last = own if is_causal else None if after is None else own + min(after, WIDEST_WINDOW)
    if ends is not None:
        last = ends - 1 if last is None else jnp.minimum(last, ends - 1)
    return None if before is None else own - min(before, WIDEST_WINDOW), last


def _positions(heads: Heads, axis: int) -> Array:
    shape = [n if each == axis else 1 for each, n in enumerate(heads.shape)]
    return lax.broadcasted_iota(np.int32, shape, axis)


def _promoted(query: Any, key: Any, value: Any, bias: Any, scale: Any) -> tuple[Heads, Any, Array]:
    """A bias of a half type stays so too, since it may be as large as the scores."""
    scale = jnp.asarray(query.shape[-1] * 1.0) ** -0.5 if scale is None else scale
    factors = dict(query=query, key=key, value=value)
    arrays, (wide, scale) = factors_and_terms(factors, bias=bias, scale=scale)
    stays = bias is None or upcast(bias).dtype == wide.dtype
    return Heads(*map(_by_head, arrays)), bias if stays else wide, scale


def _gain(dropout_rate: float) -> float:
    return 0 if dropout_rate == 1 else 1 / (1 - dropout_rate)


def _by_head(x: Array) -> Array:
    return (x if x.ndim == 4 else x[None]).swapaxes(1, 2)


def _like(query: Array, by_head: Array) -> Array:
    return by_head.swapaxes(1, 2) if query.ndim == 4 else by_head[0].swapaxes(0, 1)


@attention.prepare
def _check_the_arguments(
    query: Spec,
    key: Spec,
    value: Spec,
    mask: Any,
    bias: Any,
    scale: Any,
    is_causal: Any,
    key_lengths: Any,
    segment_ids: Any,
    window: Any,
    softcap: Any,
    dropout_mask: Any,
    dropout_rate: Any,
) -> Arguments:
    scores = _shape_of_the_scores(query, key, value)
    for name, flags in dict(mask=mask, dropout_mask=dropout_mask).items():
        if flags is not None:
            require_mask(name, flags, scores)
    if bias is not None:
        if bias.dtype == np.bool_:
            raise TypeError("bias is added to the scores; give booleans as mask")
        require_broadcasts("bias", bias, scores)
    if scale is not None and scale.ndim:
        raise ValueError(f"scale must be one number, got {describe(scale)}")
    if key_lengths is not None and key_lengths.shape != query.shape[:-3]:
        raise ValueError(
            f"key_lengths is {describe(key_lengths)}, but must have the batch's shape,"
            f" {list(query.shape[:-3])}"
        )
    if segment_ids is not None:
        _check_the_segments(segment_ids, query, key)
    if fraction("dropout_rate", dropout_rate) and dropout_mask is None:
        raise ValueError("a dropout_rate needs a dropout_mask, as from jaxops.random.bernoulli")
    return dict(
        is_causal=_checked_alignment(is_causal),
        window=window if window is None else _checked_window(window),
        softcap=positive_or_none("softcap", softcap),
    )


def _shape_of_the_scores(query: Spec, key: Spec, value: Spec) -> Shape:
    if not (
        query.ndim == key.ndim
        and query.ndim in (3, 4)
        and key.shape[:-1] == value.shape[:-1]
        and (query.shape[:-3], query.shape[-1]) == (key.shape[:-3], key.shape[-1])
    ):
        raise ValueError(
            f"query is {describe(query)}, key {describe(key)} and value {describe(value)}, which"
            " do not match as [batch, length, heads, depth]"
        )
    *batch, queries, heads, _ = query.shape
    if not key.shape[-2] or heads % key.shape[-2]:
        raise ValueError(f"query has {heads} heads, which the {key.shape[-2]} of key do not divide")
    return *(batch or [1]), heads, queries, key.shape[-3]


def _check_the_segments(segment_ids: Spec, query: Spec, key: Spec) -> None:
    if segment_ids.dtype.kind not in "iu":
        raise TypeError(f"segment_ids must hold integers, got {segment_ids.dtype}")
    if not segment_ids.shape == query.shape[:-2] == key.shape[:-2]:
        raise ValueError(
            f"segment_ids is {describe(segment_ids)}, but must be [batch, length] of both query,"
            f" {describe(query)}, and key, {describe(key)}"
        )


def _checked_alignment(is_causal: Any) -> bool | str:
    if isinstance(is_causal, str) and is_causal != "end":
        raise TypeError(f"is_causal must be True or False, or else 'end', got {is_causal!r}")
    return is_causal if is_causal == "end" else flag("is_causal", is_causal)


def _checked_window(window: Any) -> tuple[int | None, ...]:
    if type(window) is not tuple or len(window) != 2:
        raise TypeError(
            f"window must be a pair (before, after), got {window!r}. The last n keys, with the"
            " query's own, are (n - 1, 0)"
        )
    return tuple(side if side is None else count("window", side) for side in window)


@attention.requires
def _lengths_fit(key: Array, key_lengths: Array | None) -> Requirement | None:
    return None if key_lengths is None else in_range("key_lengths", key_lengths, key.shape[-3] + 1)


@attention.examples
def _self_attention(shape: Shape, dtype: np.dtype[Any]) -> list[np.ndarray]:
    return [np.ones(shape, dtype)] * 3
