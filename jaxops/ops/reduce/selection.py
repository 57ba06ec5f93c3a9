"""Picking the largest elements."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.attributes import count
from jaxops.core.decorator import op
from jaxops.core.errors import describe
from jaxops.core.index_ranges import IndexRange
from jaxops.core.precision import upcast_with_ties
from jaxops.core.sharding import on_one_device
from jaxops.core.types import ArrayLike, Axis
from jaxops.ops.common import rows
from jaxops.ops.common.extremes import first_to_attain, positions
from jaxops.ops.common.fusion import by_platform, with_materialized

REPEAT_UP_TO = 3  # values of k for which a pass for each beats XLA's CPU top-k
SHORT_ROW = 256  # the longest for which it does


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
    The gradient goes to the elements that were picked.

    >>> jo.top_k([1, 9, 4, 9], 3)
    (Array([9, 9, 4], dtype=int32), Array([1, 3, 2], dtype=int32))
    """
    if not x.ndim or count("k", k) > x.shape[-1] or jnp.iscomplexobj(x):
        raise ValueError(f"cannot pick {k} real numbers along the last axis of {describe(x)}")
    indices = _top_indices(x, int(k))
    return rows.take(x, indices, "clip", x.ndim - 1, x.ndim - 1), indices


@top_k.backward
def _top_k_backward(g: tuple[Array, Array], x: Array, out: tuple[Array, Array], k: int) -> Array:
    dy, indices, axis = g[0], out[1], x.ndim - 1
    if not 0 < k <= REPEAT_UP_TO:
        return rows.total(dy, indices, x.shape, "clip", axis, axis)
    places = lax.broadcasted_iota(np.int32, x.shape, axis)
    dx = jnp.zeros(x.shape, dy.dtype)
    for i in range(k):
        dx = jnp.where(places == indices[..., i, None], dy[..., i, None], dx)
    return dx


top_k.index_range(lambda x: (None, IndexRange(np.shape(x)[-1])))


def _top_indices(x: Array, k: int) -> Array:
    """Return the positions of the `k` largest elements along the last axis, largest first."""
    x = upcast_with_ties(x)

    n, axis = x.shape[-1], x.ndim - 1
    is_short = x.dtype.kind == "f" and 0 < k <= REPEAT_UP_TO and type(n) is int and n <= SHORT_ROW
    # XLA orders floats by their bits, which would part the two zeros and the two NaNs.
    keys = x if x.dtype.kind != "f" else jnp.where(x == 0, 0, jnp.where(x != x, jnp.nan, x))

    def by_top_k() -> Array:
        # Without the barrier, a slice of the results turns XLA's top-k into a full sort.
        return lax.optimization_barrier(lax.top_k(keys, k))[1]

    def by_repeating() -> Array:
        return with_materialized(lambda x: _by_repeating(x, k), x)

    if not on_one_device(x):  # XLA's top-k would gather the whole batch onto each device
        if is_short:
            return by_repeating()
        return jnp.argsort(keys, axis, descending=True)[..., :k].astype(np.int32)
    if not is_short:
        return by_top_k()
    return by_platform(x, one_cpu=by_repeating, default=by_top_k)


def _by_repeating(x: Array, k: int) -> Array:
    axes, found = (x.ndim - 1,), []
    left = jnp.ones(x.shape, bool)
    for _ in range(k):
        best = jnp.where(left, x, -jnp.inf).max(axes, keepdims=True)
        found.append(first_to_attain(x, best, axes, left))
        left &= positions(x.shape, axes) != found[-1]
    return jnp.concatenate(found, -1).astype(np.int32)
