"""Sums whose obvious spelling XLA runs slowly on a CPU."""

import functools
import string
from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.compat import CPU_PRODUCT_OVER_AXES_IS_SLOW
from jaxops.core.dispatcher import dispatched
from jaxops.core.implementation import Call, Implementation, Thresholds, never
from jaxops.core.precision import upcast
from jaxops.core.samples import Sample, normal
from jaxops.core.types import Precision, Shape
from jaxops.ops.common.axes import number_along
from jaxops.ops.common.floats import contract


@dispatched("batch_norm group_norm layer_norm normalize rms_norm std var")
def sums(terms: Sequence[Array], axes: tuple[int, ...]) -> list[Array]:
    """Sum each of the terms, which have one shape, and keep the axes."""
    return [term.sum(axes, keepdims=True) for term in terms]


# XLA unrolls a reduction over so few slabs, and vectorises along the other axes.
_SLABS = Thresholds("0.10.2", "0.12.2", fewest_elements=2**15, most_slabs=8)


def _cut(shape: Shape, axes: tuple[int, ...]) -> tuple[int, int]:
    """Return the most slabs that divide one of the axes, and the first such axis."""
    counts = range(_SLABS.most_slabs, 1, -1)
    return next(((n, a) for n in counts for a in sorted(axes) if shape[a] % n == 0), (1, 0))


slabs = Implementation(
    "slabs",
    "Finds several sums in one pass, by first adding a few slabs of the batch.",
    supports=lambda call: _cut(call.terms[0].shape, call.axes)[0] > 1 or "no axis can be cut",
    is_faster=lambda call: (
        call.terms[0].size >= _SLABS.fewest_elements and call.terms[0].ndim - 1 not in call.axes
    ),
    thresholds=_SLABS,
    beats_jax=never,
    samples=[
        Sample("batch_norm", normal(4, 32, 64), normal(64)),
        Sample("batch_norm", normal(11, 602, 64), normal(64)),
    ],
)


@sums.implement(slabs)
def _by_slabs(terms: Sequence[Array], axes: tuple[int, ...]) -> list[Array]:
    """A plain sum first writes out a term that has a slice or a broadcast in it."""
    shape = terms[0].shape
    count, axis = _cut(shape, axes)
    cut = [term.reshape(*shape[:axis], count, -1, *shape[axis + 1 :]) for term in terms]
    zeros = [np.zeros((), term.dtype) for term in terms]
    parts = lax.reduce(cut, zeros, lambda a, b: list(map(lax.add, a, b)), (axis,))
    return [part.sum(axes, keepdims=True) for part in parts]


@dispatched("layer_norm rms_norm")
def weighted_sum(x: Array, weights: Array, axes: tuple[int, ...]) -> Array:
    """`weights` has the shape of the axes."""
    return (x * lax.broadcast_in_dim(weights, x.shape, axes)).sum(axes)


matmul = Implementation(
    "matmul",
    "Weighs the features by a matrix product, where a sum would first write out its terms.",
    samples=[Sample("rms_norm", normal(1024, 256), normal(256))],
)


@weighted_sum.implement(matmul)
def _by_a_product(x: Array, weights: Array, axes: tuple[int, ...]) -> Array:
    return jnp.tensordot(x, weights, (axes, [*range(len(axes))]), precision="highest")


@dispatched("attention repeat tile")
def sum_copies(x: Array, axes: Sequence[int]) -> Array:
    """Sum over axes that are usually short."""
    return upcast(x).sum(axes)


def _is_large_and_interleaved(call: Call) -> bool:
    return (
        call.x.size >= _COPIES.fewest_to_rewrite
        and number_along(call.x, range(call.axes[-1] + 1, call.x.ndim)) == 1
    )


_COPIES = Thresholds("0.10.2", "0.12.2", most_copies=8, fewest_to_rewrite=2**15)
unrolled = Implementation(
    "unrolled",
    "Adds the gradients of a few copies as slices.",
    is_faster=lambda call: number_along(call.x, call.axes) <= _COPIES.most_copies,
    thresholds=_COPIES,
    beats_jax=_is_large_and_interleaved,
    samples=[
        Sample("repeat", normal(256, 256), 4, 1),
        Sample("repeat", normal(256, 32), 32, 1),
        Sample("tile", normal(128, 128), (2, 3)),
    ],
)


@sum_copies.implement(unrolled)
def _by_slices(x: Array, axes: Sequence[int]) -> Array:
    x = upcast(x)
    for axis in sorted(axes, reverse=True):
        slices = (lax.index_in_dim(x, i, axis, keepdims=False) for i in range(x.shape[axis]))
        x = functools.reduce(jnp.add, slices)
    return x


@dispatched("gru lstm matmul")
def outer_sum(x: Array, g: Array, precision: Precision = None) -> Array:
    """Sum the outer products of the last axes, as for the gradient of a kernel."""
    rows = string.ascii_uppercase[: x.ndim - 1]
    return contract(f"{rows}i,{rows}o->io", x, g, precision=precision)


def _is_large_and_slow_in_xla(call: Call) -> bool:
    is_large = call.x.size * call.g.shape[-1] >= _PRODUCTS.fewest_to_rewrite
    return CPU_PRODUCT_OVER_AXES_IS_SLOW and is_large and sum(n > 1 for n in call.x.shape[:-1]) > 1


_PRODUCTS = Thresholds("0.10.2", "0.12.2", fewest_to_rewrite=2**25)
flat = Implementation(
    "flat",
    "Merges the batch's axes for a kernel's gradient, which spares XLA a transpose.",
    thresholds=_PRODUCTS,
    beats_jax=_is_large_and_slow_in_xla,
    samples=[Sample("matmul", normal(16, 64, 128), normal(128, 96))],
)


@outer_sum.implement(flat)
def _of_matrices(x: Array, g: Array, precision: Precision) -> Array:
    return contract("pi,po->io", *(lax.collapse(y, 0, -1) for y in (x, g)), precision=precision)
