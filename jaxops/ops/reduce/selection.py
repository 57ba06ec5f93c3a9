"""Picking the largest elements."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.attributes import count
from jaxops.core.declaring import op
from jaxops.core.errors import describe
from jaxops.core.types import ArrayLike, Axis
from jaxops.ops.common import extremes, rows


@op(
    family="reduce",
    arrays="x",
    overflows=False,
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
    indices = extremes.top_indices(x, int(k))
    return rows.take(x, indices, "clip", x.ndim - 1, x.ndim - 1), indices


@top_k.backward
def _top_k_backward(g: tuple[Array, Array], x: Array, out: tuple[Array, Array], k: int) -> Array:
    dy, indices, axis = g[0], out[1], x.ndim - 1
    if not 0 < k <= extremes.REPEAT_UP_TO:
        return rows.total(dy, indices, x.shape, "clip", axis, axis)
    places = lax.broadcasted_iota(np.int32, x.shape, axis)
    dx = jnp.zeros(x.shape, dy.dtype)
    for i in range(k):
        dx = jnp.where(places == indices[..., i, None], dy[..., i, None], dx)
    return dx
