"""Picking the largest elements."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.attributes import count
from jaxops.core.decorator import op
from jaxops.core.dispatcher import dispatched
from jaxops.core.errors import describe
from jaxops.core.implementation import Call, Implementation, Thresholds, always, never
from jaxops.core.index_ranges import IndexRange
from jaxops.core.precision import upcast_with_ties
from jaxops.core.samples import Sample, normal
from jaxops.core.types import ArrayLike, Axis, Shape
from jaxops.ops.common import rows
from jaxops.ops.common.extremes import first_to_attain, positions, top_indices
from jaxops.ops.common.fusion import with_materialized


@op(
    family="reduce",
    arrays="x",
    overflows=False,
    exact="x",
    nd4j="top_k",
    tensorflow=("TopKV2", "TopK"),
    onnx="TopK",
)
def top_k(x: ArrayLike, k: Axis) -> tuple[Array, Array]:
    """Return the `k` largest elements along the last axis, largest first, and their indices.

    NaN counts as the largest. Among ties, as between 0.0 and -0.0, the lower index comes first.

    Args:
        x: `[..., n]`.
        k: A static number from 0 to `n`.

    Returns:
        The values and their integer indices, each `[..., k]`.

    Gradient:
        The cotangent goes to the elements that were picked.

    Raises:
        ValueError: If `k` is out of range, or `x` is a scalar or complex.

    Examples:
        >>> jo.top_k([1, 9, 4, 9], 3)
        (Array([9, 9, 4], dtype=int32), Array([1, 3, 2], dtype=int32))
    """
    if not x.ndim or count("k", k) > x.shape[-1] or jnp.iscomplexobj(x):
        raise ValueError(f"cannot pick {k} real numbers along the last axis of {describe(x)}")
    indices = _top_indices(upcast_with_ties(x), int(k))
    return rows.take(x, indices, "clip", x.ndim - 1, x.ndim - 1), indices


@top_k.backward
def _top_k_backward(g: tuple[Array, Array], x: Array, out: tuple[Array, Array]) -> Array:
    return _put_back(g[0], out[1], x.shape)


top_k.index_range(lambda x: (None, IndexRange(np.shape(x)[-1])))


@dispatched("top_k")
def _top_indices(x: Array, k: int) -> Array:
    # XLA orders floats by their bits, which would part the two zeros and the two NaNs.
    keys = x if x.dtype.kind != "f" else jnp.where(x == 0, 0, jnp.where(x != x, jnp.nan, x))
    return top_indices(keys, k)


@dispatched("top_k")
def _put_back(dy: Array, indices: Array, shape: Shape) -> Array:
    return rows.total(dy, indices, shape, "clip", dy.ndim - 1, dy.ndim - 1).astype(dy.dtype)


_SIZES = Thresholds("0.10.2", "0.12.2", most_picked=3, longest_row=256, fewest_to_rewrite=2**15)


def _picks_few_of_few(call: Call) -> bool:
    length = call.x.shape[-1]
    return call.k <= _SIZES.most_picked and type(length) is int and length <= _SIZES.longest_row


unrolled = Implementation(
    "unrolled",
    "Makes a pass over the row for each of a few elements.",
    needs_whole_arrays=False,
    supports=lambda call: (call.k > 0 and call.dtype.kind == "f") or "it picks some floats",
    is_faster=_picks_few_of_few,
    thresholds=_SIZES,
    beats_jax=lambda call: call.x.size >= _SIZES.fewest_to_rewrite,
    samples=[Sample("top_k", normal(2048, 64), 2), Sample("top_k", normal(128, 1024), 6)],
)


@_top_indices.implement(unrolled)
def _pass_by_pass(x: Array, k: int) -> Array:
    def pick(x: Array) -> Array:
        axes, found = (x.ndim - 1,), []
        left = jnp.ones(x.shape, bool)
        for _ in range(k):
            best = jnp.where(left, x, -jnp.inf).max(axes, keepdims=True)
            found.append(first_to_attain(x, best, axes, left))
            left &= positions(x.shape, axes) != found[-1]
        return jnp.concatenate(found, -1).astype(np.int32)

    return with_materialized(pick, x)


@_put_back.implement(
    unrolled,
    supports=always,
    is_faster=lambda call: call.dy.shape[-1] <= _SIZES.most_picked,
    beats_jax=never,
)
def _by_selects(dy: Array, indices: Array, shape: Shape) -> Array:
    places, dx = lax.broadcasted_iota(np.int32, shape, dy.ndim - 1), jnp.zeros(shape, dy.dtype)
    for i in range(dy.shape[-1]):
        dx = jnp.where(places == indices[..., i, None], dy[..., i, None], dx)
    return dx
