"""Rotary position embeddings."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.attributes import positive_or_none, real
from jaxops.core.decorator import op
from jaxops.core.errors import describe
from jaxops.core.precision import computable, upcast
from jaxops.core.types import Arguments, ArrayLike, Spec
from jaxops.ops.common.floats import real_float
from jaxops.ops.common.fusion import materialize_if_large
from jaxops.ops.common.promotion import require_broadcasts


@op(family="nn", arrays=("x", "positions"), linear="x")
def rotary_embedding(
    x: ArrayLike,
    positions: ArrayLike | None = None,
    *,
    base: float = 10000.0,
    interleaved: bool = False,
) -> Array:
    """Rotate pair `i` of each head's features by the angle `position * base ** (-2 * i / depth)`.

    The angles are right to 1e-6 at any position that int32 holds, whatever the dtype of `x`.

    Args:
        x: `[batch, length, heads, depth]`, with an even depth. The batch may be missing.
        positions: Integers or floats that broadcast to `[batch, length]`; by default they count
            from 0.
        base: The base of the angles' frequencies.
        interleaved: Whether pair `i` is features `2 * i` and `2 * i + 1`. If not, it is `i` and
            `i + depth / 2`, as in Llama.

    Returns:
        An array like `x`.

    Gradient:
        The cotangent is rotated back. Positions that are floats have a gradient too.

    Raises:
        ValueError: If the shapes do not match, or the depth is odd or symbolic.
        TypeError: If `x` or `positions` is complex.

    Examples:
        >>> jo.rotary_embedding(jnp.array([[[1.0, 0.0]]]), [1_000_000])
        Array([[[ 0.93675..., -0.34999...]]], dtype=float32)
    """
    x = real_float("x", x)
    y = _rotated(upcast(x), _angles(upcast(x), positions, base), interleaved)
    return y.astype(computable(x.dtype))


@rotary_embedding.backward
def _rotary_embedding_backward(
    g: Array, x: Array, positions: Array | None, base: float, interleaved: bool
) -> tuple[Array, Array]:
    g = upcast(g)
    dx = _rotated(g, -_angles(g, positions, base), interleaved)
    (u, v), (du, dv) = (_pairs(each, interleaved) for each in (x.astype(g.dtype), dx))
    return dx, ((u * dv - v * du) * _frequencies(x, base).astype(g.dtype)).sum((-2, -1))


def _rotated(x: Array, angles: Array, interleaved: bool) -> Array:
    # Or XLA would find them again for each head and sequence.
    cos, sin = materialize_if_large(lambda: jnp.stack([jnp.cos(angles), jnp.sin(angles)]), x)
    u, v = _pairs(x, interleaved)
    halves = [u * cos - v * sin, v * cos + u * sin]
    return jnp.stack(halves, -1).reshape(x.shape) if interleaved else jnp.concatenate(halves, -1)


def _pairs(x: Array, interleaved: bool) -> list[Array]:
    return [x[..., ::2], x[..., 1::2]] if interleaved else jnp.split(x, 2, -1)


def _frequencies(x: Array, base: float) -> np.ndarray:
    return base ** (-np.arange(0, x.shape[-1], 2) / x.shape[-1])


def _angles(x: Array, positions: Array | None, base: float) -> Array:
    """Count the angles in 2 ** -32 of a turn, so that int32 drops the whole turns exactly."""
    positions = jnp.arange(x.shape[-3]) if positions is None else upcast(positions)
    positions, frequencies = positions[..., None, None], _frequencies(x, base)
    whole, unit = positions.astype(np.int32), 2 * np.pi / 2**32
    steps, rest = np.divmod(frequencies % (2 * np.pi), unit)
    counted = whole * steps.astype(np.int64).astype(np.int32)
    between = (positions - whole.astype(positions.dtype)).astype(x.dtype)
    return (
        counted.astype(x.dtype) * unit
        + whole.astype(x.dtype) * rest.astype(x.dtype)
        + between * frequencies.astype(x.dtype)
    )


@rotary_embedding.prepare
def _check_the_arguments(x: Spec, positions: Spec | None, base: Any) -> Arguments:
    if x.ndim not in (3, 4) or type(x.shape[-1]) is not int or x.shape[-1] % 2:
        raise ValueError(
            f"x is {describe(x)}, but must be [batch, length, heads, depth], with an even depth"
            " that is not symbolic"
        )
    if positions is not None:
        if positions.dtype.kind in "bc":
            raise TypeError(f"positions must be real numbers, got {positions.dtype}")
        require_broadcasts("positions", positions, x.shape[:-2])
    return dict(base=positive_or_none("base", real("base", base)))
