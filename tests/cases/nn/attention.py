"""The references go through one query at a time."""

import numpy as np
from scipy.special import softmax

import jaxops as jo
from tests.case import BadValue, Case, Refusal, floats, ints, normal


def attention(
    query,
    key,
    value,
    mask=True,
    bias=0,
    scale=None,
    is_causal=False,
    key_lengths=None,
    segment_ids=None,
    window=(None, None),
    softcap=None,
    dropout_mask=True,
    dropout_rate=0,
):
    q, k, v = (x.reshape(-1, *x.shape[-3:]) for x in (query, key, value))
    (batch, queries, heads, depth), keys = q.shape, k.shape[1]
    mask, bias, kept = (
        np.broadcast_to(x, (batch, heads, queries, keys)) for x in (mask, bias, dropout_mask)
    )
    lengths = np.broadcast_to(keys if key_lengths is None else key_lengths, batch)
    before, after = (np.inf if side is None else side for side in window)
    y = np.zeros((batch, queries, heads, v.shape[3]))
    for b, i, h in np.ndindex(batch, queries, heads):
        ahead = np.arange(keys) - (i + lengths[b] - queries if is_causal == "end" else i)
        seen = mask[b, h, i] & (np.arange(keys) < lengths[b])
        seen &= (-before <= ahead) & (ahead <= (0 if is_causal else after))
        if segment_ids is not None:
            ids = segment_ids.reshape(batch, keys)[b]
            seen &= ids == ids[i]
        shared = h * k.shape[2] // heads
        scores = k[b, seen, shared] @ q[b, i, h] * (depth**-0.5 if scale is None else scale)
        scores = softcap * np.tanh(scores / softcap) if softcap else scores
        if seen.any():
            weights = softmax(scores + bias[b, h, i, seen]) * kept[b, h, i, seen]
            y[b, i, h] = weights @ v[b, seen, shared] / (1 - dropout_rate)
    return y.reshape(*query.shape[:-1], -1)


def rotary_embedding(x, positions=None, base=10000.0, interleaved=False):
    half = x.shape[-1] // 2
    first, second = (
        (np.s_[..., ::2], np.s_[..., 1::2])
        if interleaved
        else (np.s_[..., :half], np.s_[..., half:])
    )
    positions = np.arange(x.shape[-3]) if positions is None else np.float64(positions)
    turned = (x[first] + 1j * x[second]) * np.exp(
        1j * positions[..., None, None] / base ** (np.arange(half) / half)
    )
    y = np.empty(x.shape)
    y[first], y[second] = turned.real, turned.imag
    return y


heads = query, key, value = normal(4, 3, 2, 5), normal(4, 6, 2, 5), normal(4, 6, 2, 7)
unbatched = normal(3, 4, 2), normal(3, 2, 2), normal(3, 2, 2, seed=1)
mask = np.array([[1, 1, 0, 1, 0, 0], [0] * 6, [1] * 5 + [0]], bool)
lengths, x = ints([6, 0, 2, 4]), normal(4, 3, 2, 6)

CASES = [
    Case(jo.attention, attention, *heads, is_causal=True),
    Case(jo.attention, attention, *heads, mask=mask, bias=normal(2, 3, 6), scale=floats(0.3)),
    Case(jo.attention, attention, *unbatched),
    Case(jo.attention, attention, *heads, is_causal="end", key_lengths=lengths, window=(2, None)),
    Case(
        jo.attention,
        attention,
        *unbatched,
        segment_ids=ints([7, 7, -1]),
        bias=normal(3),
        softcap=1.5,
        dropout_mask=normal(4, 3, 3) > -0.5,
        dropout_rate=0.25,
    ),
    Case(jo.rotary_embedding, rotary_embedding, x),
    Case(jo.rotary_embedding, rotary_embedding, x, ints([10**6, -3, 2**31 - 1]), interleaved=True),
    Case(
        jo.rotary_embedding,
        rotary_embedding,
        x[0],
        floats([0.5, -1.25, 7.1]),
        base=3,
        fixed="positions",
    ),
]

REFUSALS = [
    Refusal(jo.attention, ValueError, "do not match", query, key, query),
    Refusal(jo.attention, ValueError, "3 heads", normal(4, 3, 3, 5), key, value),
    Refusal(jo.attention, TypeError, "mask must hold booleans", *heads, mask=floats(mask)),
    Refusal(jo.attention, TypeError, "give booleans as mask", *heads, bias=mask),
    Refusal(jo.attention, ValueError, "does not broadcast", *heads, mask=mask.T),
    Refusal(jo.attention, TypeError, "or else 'end'", *heads, is_causal="start"),
    Refusal(jo.attention, TypeError, "must be a pair", *heads, window=2),
    Refusal(jo.attention, ValueError, "window must be at least 0", *heads, window=(-1, 0)),
    Refusal(jo.attention, ValueError, "softcap must be above 0", *heads, softcap=0),
    Refusal(jo.attention, ValueError, "needs a dropout_mask", *heads, dropout_rate=0.1),
    Refusal(jo.attention, ValueError, "from 0 to 1", *heads, dropout_mask=mask, dropout_rate=2),
    Refusal(jo.attention, TypeError, "must hold booleans", *heads, dropout_mask=floats(mask)),
    Refusal(jo.attention, ValueError, "the batch's shape", *heads, key_lengths=lengths[:1]),
    Refusal(jo.attention, ValueError, "of both query", *heads, segment_ids=ints([[0] * 3] * 4)),
    Refusal(jo.attention, TypeError, "must hold integers", *unbatched, segment_ids=normal(3)),
    BadValue(jo.attention, r"key_lengths\[0\] is 7", *heads, key_lengths=lengths + 1),
    Refusal(jo.rotary_embedding, ValueError, "an even depth", query),
    Refusal(jo.rotary_embedding, ValueError, "does not broadcast", x, lengths),
    Refusal(jo.rotary_embedding, ValueError, "base must be above 0", x, base=-2),
    Refusal(jo.rotary_embedding, TypeError, "must be real", x + 1j),
]
