"""The layers that models are made of, beside the plain JAX that Flax would run."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

import jaxops as jo
from benchmarks.rows import Mode, Rival, Row, near_one, normal, size


def _layer(
    work: str,
    shape: tuple[int, ...],
    weights: Callable[[], list[Any]],
    ours: Callable[..., Any],
    rival: Rival,
    mode: Mode = Mode.BOTH,
    grown: int = 0,
) -> list[Row]:
    """Return a row, and then the same with a tenth and with ten times the axis `grown`."""

    def row(n: int) -> Row:
        own = (*shape[:grown], max(n, 1), *shape[grown + 1 :])
        return Row(f"{work}, {size(*own)}", mode, lambda: [normal(*own), *weights()], ours, [rival])

    n = shape[grown]
    return [row(n), row(n // 10), row(n * 10)]


def _conv(k: int, shape: tuple[int, ...], out: int, stride: int = 1, groups: int = 1) -> list[Row]:
    def theirs(x: Array, kernel: Array) -> Array:
        layout, padding = ("NHWC", "HWIO", "NHWC"), [(k // 2, k // 2)] * 2
        return lax.conv_general_dilated(
            x, kernel, [stride] * 2, padding, None, None, layout, groups
        )

    kind = "depthwise" if groups == out else f"{groups} groups" if groups > 1 else f"to {out}"
    return _layer(
        f"`conv` {k}x{k}, {kind}" + f", stride {stride}" * (stride > 1),
        shape,
        lambda: [normal(k, k, shape[-1] // groups, out)],
        partial(jo.conv, strides=stride, padding=k // 2, groups=groups),
        Rival("`conv_general_dilated`", theirs),
    )


def _standardized(x: Array, axes: Any) -> Array:
    return jax.nn.standardize(x, axes, epsilon=1e-5)


def _in_groups(x: Array) -> Array:
    return _standardized(x.reshape(*x.shape[:3], 8, -1), (1, 2, 4)).reshape(x.shape)


def _norm(name: str, shape: tuple[int, ...], ours: Any, plain: Any) -> list[Row]:
    count = 1 if name == "rms_norm" else 2
    return _layer(
        f"`{name}`",
        shape,
        lambda: [near_one(shape[-1]), normal(shape[-1])][:count],
        ours,
        Rival("the formula", lambda x, scale, bias=0: plain(x) * scale + bias),
    )


def _attention(shape: tuple[int, ...], is_causal: bool) -> Row:
    theirs = partial(jax.nn.dot_product_attention, is_causal=is_causal)
    return Row(
        f"`attention`{', causal' * is_causal}, {size(*shape)}",
        Mode.BOTH,
        lambda: [normal(*shape, seed=seed) for seed in range(3)],
        partial(jo.attention, is_causal=is_causal),
        [Rival("`nn.dot_product_attention`", theirs)],
    )


def scanned_lstm(x: Array, w: Array, u: Array, b: Array) -> Array:
    def step(state: Any, x: Array) -> Any:
        i, f, g, o = jnp.split(x @ w + state[1] @ u + b, 4, 1)
        c = jax.nn.sigmoid(f) * state[0] + jax.nn.sigmoid(i) * jnp.tanh(g)
        h = jax.nn.sigmoid(o) * jnp.tanh(c)
        return (c, h), h

    return lax.scan(step, (jnp.zeros((len(x), len(u)), x.dtype),) * 2, x.swapaxes(0, 1))[
        1
    ].swapaxes(0, 1)


def scanned_gru(x: Array, w: Array, u: Array, b: Array) -> Array:
    def step(h: Array, x: Array) -> Any:
        (xr, xz, xn), (hr, hz, hn) = jnp.split(x @ w + b, 3, 1), jnp.split(h @ u, 3, 1)
        z = jax.nn.sigmoid(xz + hz)
        h = (1 - z) * jnp.tanh(xn + jax.nn.sigmoid(xr + hr) * hn) + z * h
        return h, h

    return lax.scan(step, jnp.zeros((len(x), len(u)), x.dtype), x.swapaxes(0, 1))[1].swapaxes(0, 1)


def _recurrent(op: Any, gates: int, theirs: Any) -> list[Row]:
    return _layer(
        f"`{op.name}`, to 256",
        (32, 100, 128),
        lambda: [normal(*rows, gates * 256, seed=1) / 16 for rows in ([128], [256], [])],
        lambda *arrays: op(*arrays)[0],
        Rival("`lax.scan`", theirs),
    )


def dropout_by_bernoulli(x: Array, key: Array) -> Array:
    return jnp.where(jax.random.bernoulli(key, 0.9, x.shape), x / 0.9, 0)


_SIZES = [
    _conv(3, (8, 24, 24, 144), 144, groups=144),
    _conv(3, (8, 48, 48, 96), 96, stride=2, groups=96),
    _conv(1, (8, 24, 24, 24), 144),
    _conv(3, (8, 3, 3, 512), 512),
    _conv(3, (8, 6, 6, 256), 256),
    _conv(3, (8, 32, 32, 64), 64, groups=8),
    _norm(
        "batch_norm",
        (16, 32, 32, 64),
        lambda *arrays: jo.batch_norm(*arrays)[0],
        partial(_standardized, axes=(0, 1, 2)),
    ),
    _norm("layer_norm", (2048, 512), jo.layer_norm, partial(_standardized, axes=-1)),
    _norm(
        "rms_norm",
        (2048, 512),
        jo.rms_norm,
        lambda x: x * lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-5),
    ),
    _norm("group_norm", (16, 32, 32, 64), lambda x, *w: jo.group_norm(x, 8, *w), _in_groups),
    [
        _attention((4, 512, 4, 64), True),
        _attention((4, 160, 4, 64), True),
        _attention((4, 1600, 4, 64), True),
    ],
    [
        _attention((4, 512, 4, 64), False),
        _attention((32, 50, 4, 64), False),
        _attention((1, 3200, 4, 64), False),
    ],
    _recurrent(jo.lstm, 4, scanned_lstm),
    _recurrent(jo.gru, 3, scanned_gru),
    _layer(
        "`dropout`",
        (1_000_000,),
        lambda: [jax.device_get(jax.random.PRNGKey(0))],
        lambda x, key: jo.dropout(key, x, 0.1),
        Rival("`random.bernoulli`", dropout_by_bernoulli, same_result=False),
    ),
    _layer(
        "`argsort`",
        (1_000_000,),
        list,
        jo.argsort,
        Rival("`jnp.argsort`", jnp.argsort),
        Mode.FORWARD,
    ),
]
ROWS = [first for first, *_ in _SIZES]
SMALLER = [row for _, row, _ in _SIZES]
GROWN = [dataclasses.replace(row, usual=usual) for usual, _, row in _SIZES]
