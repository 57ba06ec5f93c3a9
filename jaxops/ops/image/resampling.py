"""Making each new pixel along an axis from the old ones at its `sources`, with their `weights`."""

import functools
import math

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.dispatcher import dispatched
from jaxops.core.implementation import Call, Implementation, Thresholds, never
from jaxops.core.samples import Sample, normal
from jaxops.ops.common import rows
from jaxops.ops.common.fast_path import with_fast_path


@dispatched("resize")
def blend(x: Array, axis: int, sources: np.ndarray, weights: np.ndarray) -> Array:
    return _terms(x, axis, sources, weights).sum(axis + 1)


def _terms(x: Array, axis: int, sources: np.ndarray, weights: np.ndarray) -> Array:
    seen = rows.take(x, jnp.asarray(sources, np.int32), "clip", axis)
    weights = weights.reshape(weights.shape + (1,) * (x.ndim - axis - 1))
    return jnp.where(weights != 0, seen * weights.astype(x.real.dtype), 0)


_FEW_TAPS = Thresholds("0.10.2", "0.12.2", most_taps=8)
unrolled = Implementation(
    "unrolled",
    "Gathers and adds a narrow filter's taps one by one.",
    needs_whole_arrays=False,
    is_faster=lambda call: call.sources.shape[1] <= _FEW_TAPS.most_taps,
    thresholds=_FEW_TAPS,
    beats_jax=never,
    samples=[
        Sample("image.resize", normal(4, 32, 32, 16), (48, 64)),
        Sample("image.resize", normal(4, 96, 16), [40], method="lanczos5"),
    ],
)


@blend.implement(unrolled)
def _tap_by_tap(x: Array, axis: int, sources: np.ndarray, weights: np.ndarray) -> Array:
    terms = map(functools.partial(_terms, x, axis), sources.T, weights.T)
    return functools.reduce(jnp.add, terms)


_MATRIX = Thresholds(
    "0.10.2",
    "0.12.2",
    fewest_taps=7,
    most_pixels_for_each_tap=64,
    largest_matrix=2**18,
    fewest_columns=16,  # after the axis; with fewer, a batch of products loses to a transpose
)


def _fills_a_small_matrix(call: Call) -> bool:
    (new, taps), old = call.sources.shape, call.x.shape[call.axis]
    is_dense = taps >= _MATRIX.fewest_taps and old <= _MATRIX.most_pixels_for_each_tap * taps
    return is_dense and old * new <= _MATRIX.largest_matrix


matmul = Implementation(
    "matmul",
    "Applies a wide filter as a matrix, if the image is finite.",
    is_faster=_fills_a_small_matrix,
    thresholds=_MATRIX,
    beats_jax=never,
    samples=[
        Sample("image.resize", normal(4, 128, 128, 3), (32, 32), method="cubic"),
        Sample("image.resize", normal(4, 512, 16), [600]),
    ],
)


@blend.implement(matmul)
def _as_a_matrix(x: Array, axis: int, sources: np.ndarray, weights: np.ndarray) -> Array:
    new, old = len(sources), x.shape[axis]

    def product() -> Array:
        """Its zeros would carry a NaN to every pixel."""
        matrix = np.zeros((new, old), x.real.dtype)
        np.add.at(matrix, (np.arange(new)[:, None], sources.clip(0, old - 1)), weights)
        lines = x.reshape(math.prod(x.shape[:axis]), old, math.prod(x.shape[axis + 1 :]))
        if lines.shape[2] < _MATRIX.fewest_columns:
            return jnp.moveaxis(jnp.tensordot(x, matrix, (axis, 1), precision="highest"), -1, axis)
        y = jnp.matmul(jnp.broadcast_to(matrix, (len(lines), new, old)), lines, precision="highest")
        return y.reshape(*x.shape[:axis], new, *x.shape[axis + 1 :])

    plain = functools.partial(blend.plain, x, axis, sources, weights)
    return with_fast_path(x, lambda: jnp.isfinite(x.sum()), product, plain)
