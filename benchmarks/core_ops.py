"""The five core ops, with validation on."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

import jaxops as jo
from benchmarks.rows import Mode, Rival, Row, normal, permutations, size

N = 1_000_000


def _scatter_in_numpy(p: np.ndarray) -> np.ndarray:
    out = np.empty_like(p)
    out[p] = np.arange(len(p), dtype=p.dtype)
    return out


def _scatter(p: Array) -> Array:
    return jnp.zeros_like(p).at[p].set(jnp.arange(len(p)))


def _ends() -> list[np.float32]:
    return [np.float32(-2.5), np.float32(7)]


def _tiny(name: str, ours: Callable[..., Any], label: str, theirs: Callable[..., Any]) -> Row:
    """Time an eager call on 16 values, beside its own counterpart and beside `jnp.flip`."""
    rivals = {label: Rival(label, theirs)}
    rivals["`jnp.flip`"] = Rival("`jnp.flip`", jnp.flip, same_result=theirs is jnp.flip)
    return Row(f"`{name}`, 16", Mode.EAGER, lambda: [permutations(16)], ours, [*rivals.values()])


_linspace = Rival("`jnp.linspace`", partial(jnp.linspace, num=N))

ROWS = [
    *(
        Row(
            f"`invert_permutation`, {size(N)}",
            mode,
            lambda: [permutations(N)],
            jo.invert_permutation,
            [
                Rival("`jnp.argsort`", jnp.argsort),
                Rival("NumPy's scatter, unchecked", _scatter_in_numpy, mode=Mode.NUMPY),
                Rival("`.at[].set`, unchecked", _scatter),
            ],
        )
        for mode in (Mode.FORWARD, Mode.EAGER)
    ),
    Row(
        f"`invert_permutation`, {size(1000, 1000)}",
        Mode.FORWARD,
        lambda: [permutations(1000, 1000)],
        partial(jo.invert_permutation, axis=1),
        [Rival("`jnp.argsort`", jnp.argsort), Rival("`.at[].set`, unchecked", jax.vmap(_scatter))],
    ),
    Row(
        f"`linspace`, {size(N)}",
        Mode.FORWARD,
        _ends,
        partial(jo.linspace, num=N),
        [
            _linspace,
            Rival("`np.linspace`", partial(np.linspace, num=N), mode=Mode.NUMPY),
        ],
    ),
    Row(f"`linspace`, {size(N)}", Mode.BOTH, _ends, partial(jo.linspace, num=N), [_linspace]),
    *(
        Row(
            f"`reverse.inplace`, {size(*shape)} (64 MB)",
            Mode.IN_PLACE,
            lambda shape=shape: [normal(*shape)],
            jo.reverse.inplace,
            [
                Rival("`jnp.flip`", jnp.flip, mode=Mode.FORWARD),
                Rival("`jnp.flip`, donated", jax.jit(jnp.flip, donate_argnums=0)),
                Rival("`np.flip`, copied", lambda x: np.flip(x).copy(), mode=Mode.NUMPY),
            ],
        )
        for shape in [(2**24,), (4097, 4095)]
    ),
    *(
        Row(
            f"`{ours.name}`, {size(64, 128, 128)}",
            mode,
            lambda: [normal(64, 128, 128)],
            partial(ours, axis=2),
            [Rival(f"`jnp.{theirs.__name__}`", partial(theirs, axis=2))],
        )
        for ours, theirs in [(jo.reverse, jnp.flip), (jo.rollaxis, jnp.rollaxis)]
        for mode in (Mode.FORWARD, Mode.BOTH)
    ),
    _tiny("reverse", jo.reverse, "`jnp.flip`", jnp.flip),
    _tiny("rollaxis", lambda x: jo.rollaxis(x, 0), "`jnp.rollaxis`", lambda x: jnp.rollaxis(x, 0)),
    _tiny("invert_permutation", jo.invert_permutation, "`jnp.argsort`", jnp.argsort),
    _tiny(
        "linspace",
        lambda _: jo.linspace(0.0, 1.0, 16),
        "`jnp.linspace`",
        lambda _: jnp.linspace(0.0, 1.0, 16),
    ),
    _tiny("size_at", lambda x: jo.size_at(x, 0), "`jnp.size`", lambda x: jnp.size(x, 0)),
]


def _at_a_scale(times: int) -> list[Row]:
    n, shape = times * N, (times * 64, 128, 128)
    return [
        Row(
            f"`invert_permutation`, {size(n)}",
            Mode.FORWARD,
            lambda: [permutations(n)],
            jo.invert_permutation,
            [Rival("`jnp.argsort`", jnp.argsort)],
        ),
        *(
            Row(
                f"`{ours.name}`, {size(*shape)}",
                Mode.BOTH,
                lambda: [normal(*shape)],
                partial(ours, axis=2),
                [Rival(f"`jnp.{theirs.__name__}`", partial(theirs, axis=2))],
            )
            for ours, theirs in [(jo.reverse, jnp.flip), (jo.rollaxis, jnp.rollaxis)]
        ),
        Row(
            f"`linspace`, {size(n)}",
            Mode.BOTH,
            _ends,
            partial(jo.linspace, num=n),
            [Rival(_linspace.label, partial(jnp.linspace, num=n))],
        ),
        Row(
            f"`size_at`, {size(n)}",
            Mode.EAGER,
            lambda: [normal(n)],
            partial(jo.size_at, axis=0),
            [Rival("`jnp.size`", partial(jnp.size, axis=0))],
        ),
    ]


GROWN = [
    dataclasses.replace(row, usual=usual)
    for usual, row in zip(_at_a_scale(1), _at_a_scale(10), strict=True)
]
