"""The ops that sequence models spend their time in, beside plain JAX and PyTorch."""

import importlib.util
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

import jaxops as jo
from benchmarks import layers
from benchmarks.measuring import Contender, memory_of
from benchmarks.peers import work as peers
from benchmarks.rows import Mode, Rival, Row, integers, normal, size

DROPOUT_RATE, WINDOW = 0.1, 256


def _row(work: str, key: str, inputs: Callable[[], list[Any]], ours: Any, rival: Rival) -> Row:
    """`key` names the same work in `peers/with_torch.py`."""
    in_torch = [peers.rival("PyTorch", key)] if "PyTorch" in peers.PEERS else []
    return Row(work, Mode.BOTH, inputs, ours, [rival, *in_torch])


def _stacked(conv: Any, x: Array, kernels: Array) -> Array:
    return lax.scan(lambda x, kernel: (conv(x, kernel), None), x, kernels)[0]


def _same(x: Array, kernel: Array) -> Array:
    return lax.conv_general_dilated(x, kernel, (1, 1), "SAME", None, None, ("NHWC", "HWIO", "NHWC"))


def associative(a: Array, b: Array) -> Array:
    return lax.associative_scan(lambda p, q: (p[0] * q[0], q[0] * p[1] + q[1]), (a, b), axis=1)[1]


def mamba(u: Array, delta: Array, a: Array, b: Array, c: Array) -> Array:
    h = associative(jnp.exp(delta[..., None] * a), (delta * u)[..., None] * b[:, :, None])
    return jnp.einsum("blcs,bls->blc", h, c)


def _of_mamba() -> list[np.ndarray]:
    delta, a = abs(normal(2, 512, 256, seed=1)) / 10, -abs(normal(256, 16))
    return [normal(2, 512, 256), delta, a, normal(2, 512, 16, seed=2), normal(2, 512, 16, seed=3)]


def _experts(work: str, sizes: np.ndarray) -> Row:
    return _row(
        f"`grouped_matmul`, 3,072 rows, 192 to 384, {work}",
        "grouped_matmul",
        lambda: [normal(3072, 192), normal(len(sizes), 192, 384), sizes.astype(np.int32)],
        jo.grouped_matmul,
        Rival("`lax.ragged_dot`", lax.ragged_dot),
    )


def by_optax(x: Array, kernel: Array, labels: Array) -> Array:
    import optax

    return optax.softmax_cross_entropy_with_integer_labels(x @ kernel, labels).mean()


def _head(features: int, classes: int) -> Row:
    return _row(
        f"`linear_cross_entropy`, 1,024 rows, {features} wide, {classes:,} classes",
        "linear_cross_entropy",
        lambda: [
            normal(1024, features),
            normal(features, classes, seed=1) / 16,
            integers(classes, 1024),
        ],
        jo.linear_cross_entropy,
        Rival("Optax", by_optax),
    )


def _attention(
    work: str, key: str, shape: tuple[int, ...], more: Any, ours: Any, theirs: Any
) -> Row:
    return _row(
        f"`attention`, {work}, {size(*shape)}",
        key,
        lambda: [*(normal(*shape, seed=seed) for seed in range(3)), *more()],
        ours,
        Rival("the formula" if key == "dropped" else "`nn.dot_product_attention`", theirs),
    )


def _padding_and_dropout() -> list[np.ndarray]:
    shown = np.arange(1024) < np.reshape([1024, 960, 900, 800], (4, 1, 1, 1))
    return [shown, np.random.default_rng(0).random((4, 4, 1024, 1024), np.float32) >= DROPOUT_RATE]


def _with_dropout(q: Array, k: Array, v: Array, mask: Array, kept: Array) -> Array:
    scores = jnp.einsum("bqhd,bkhd->bhqk", q / q.shape[3] ** 0.5, k)
    weights = jax.nn.softmax(jnp.where(mask, scores, -jnp.inf))
    return jnp.einsum("bhqk,bkhd->bqhd", jnp.where(kept, weights / (1 - DROPOUT_RATE), 0), v)


def _in_segments(q: Array, k: Array, v: Array, ids: Array) -> Array:
    return jax.nn.dot_product_attention(q, k, v, mask=ids[:, None, :, None] == ids[:, None, None])


def rotated(x: Array) -> Array:
    angles = jnp.arange(x.shape[1])[:, None, None] * 1e4 ** (-jnp.arange(0, 64, 2) / 64)
    (u, v), cos, sin = jnp.split(x, 2, -1), jnp.cos(angles), jnp.sin(angles)
    return jnp.concatenate([u * cos - v * sin, v * cos + u * sin], -1).astype(x.dtype)


_random, _in_jax = np.random.default_rng(0), jax.nn.dot_product_attention
_HEADS = [_head(128, 50_257), _head(768, 8192)] if importlib.util.find_spec("optax") else []

ROWS = [
    _row(
        "`conv` 3x3 inside `scan`, 4 steps on 8 x 32 x 32 x 64",
        "stacked_conv",
        lambda: [normal(8, 32, 32, 64), normal(4, 3, 3, 64, 64) / 24],
        partial(_stacked, partial(jo.conv, padding="SAME")),
        Rival("`conv_general_dilated`", partial(_stacked, _same)),
    ),
    _experts("16 uneven groups", _random.multinomial(3072, _random.dirichlet([2] * 16))),
    _experts("1 of 16 groups", np.eye(16)[5] * 3072),
    _row(
        "`selective_scan`, 2 x 512 x 256, 16 states",
        "selective_scan",
        _of_mamba,
        lambda *arrays: jo.selective_scan(*arrays)[0],
        Rival("`associative_scan`", mamba),
    ),
    _row(
        "`linear_recurrence`, 8 x 1,000 x 512",
        "linear_recurrence",
        lambda: [normal(8, 1000, 512, seed=1) / 2, normal(8, 1000, 512)],
        partial(jo.linear_recurrence, axis=1),
        Rival("`associative_scan`", associative),
    ),
    *_HEADS,
    _attention(
        "a learned bias",
        "biased",
        (4, 1024, 4, 32),
        lambda: [normal(1, 4, 1024, 1024)],
        lambda q, k, v, bias: jo.attention(q, k, v, bias=bias),
        _in_jax,
    ),
    _attention(
        "padding and dropout",
        "dropped",
        (4, 1024, 4, 32),
        _padding_and_dropout,
        lambda q, k, v, mask, kept: jo.attention(
            q, k, v, mask=mask, dropout_mask=kept, dropout_rate=DROPOUT_RATE
        ),
        _with_dropout,
    ),
    _attention(
        f"a window of {WINDOW}",
        "windowed",
        (1, 4096, 4, 32),
        list,
        partial(jo.attention, window=(WINDOW - 1, 0)),
        partial(_in_jax, local_window_size=(WINDOW - 1, 0)),
    ),
    _attention(
        f"segments of {WINDOW}",
        "packed",
        (1, 4096, 4, 32),
        lambda: [np.arange(4096, dtype=np.int32)[None] // WINDOW],
        lambda q, k, v, ids: jo.attention(q, k, v, segment_ids=ids),
        _in_segments,
    ),
    _attention(
        "causal",
        "attention",
        (1, 2048, 4, 32),
        list,
        partial(jo.attention, is_causal=True),
        partial(_in_jax, is_causal=True),
    ),
    _row(
        "`lstm`, 32 x 128 x 256, to 256",
        "lstm",
        lambda: [
            normal(32, 128, 256),
            *(normal(*n, 1024, seed=1) / 16 for n in ([256], [256], [])),
        ],
        lambda *arrays: jo.lstm(*arrays)[0],
        Rival("`lax.scan`", layers.scanned_lstm),
    ),
    _row(
        "`rotary_embedding`, 8 x 512 x 8 x 64",
        "rotary_embedding",
        lambda: [normal(8, 512, 8, 64)],
        jo.rotary_embedding,
        Rival("the formula", rotated),
    ),
]

LENGTHS = 2048, 20_480


def _memory_row(work: str, arrays: Callable[[int], dict[str, Any]], **options: Any) -> Row:
    """`arrays` gives a shape and a dtype for each further array, at a length."""

    def inputs(n: int) -> list[Any]:
        more = {name: jax.ShapeDtypeStruct(*each) for name, each in arrays(n).items()}
        return [*[jax.ShapeDtypeStruct((1, n, 4, 32), np.float32)] * 3, more]

    def ours(q: Array, k: Array, v: Array, more: dict[str, Array]) -> Array:
        return jo.attention(q, k, v, **more, **options)

    return Row(f"`attention`, {work}", Mode.MEMORY, inputs, ours, [])


MEMORY = [
    _memory_row("no option", lambda n: {}),
    _memory_row("causal, in a window", lambda n: {}, is_causal=True, window=(WINDOW - 1, 0)),
    _memory_row("a cache", lambda n: dict(key_lengths=((1,), np.int32)), is_causal="end"),
    _memory_row("segments", lambda n: dict(segment_ids=((1, n), np.int32))),
    _memory_row("a mask", lambda n: dict(mask=((n, n), bool))),
    _memory_row(
        "a learned bias and a softcap", lambda n: dict(bias=((4, n, n), np.float32)), softcap=50
    ),
    _memory_row(
        "dropout", lambda n: dict(dropout_mask=((4, n, n), bool)), dropout_rate=DROPOUT_RATE
    ),
]


def measure_memory(row: Row, rounds: int) -> list[Contender]:
    return [memory_of(row.ours, row.inputs(n)) for n in LENGTHS]
