"""Running a cell along a sequence, for ND4J's recurrent forms that no op covers."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.graph.traced_body import scan
from jaxops.ops.index.sequences import sequence_mask
from jaxops.ops.math.casting import in_dtype


def unrolled(
    cell: Callable[[Any, Array], tuple[Any, Any]],
    state: Any,
    x: Array,
    lengths: Any = None,
    reverse: bool = False,
) -> tuple[Any, Any]:
    """Scan `cell(state, x)` over time-first `x`, and return the outputs and the last state.

    Past its length a sequence gives zeros, and keeps its state; one of length 0 ends in zeros.
    """
    live = (
        None if lengths is None else sequence_mask(in_dtype(lengths, np.int32), len(x)).T[..., None]
    )

    def step(state: Any, item: tuple[Array, Any]) -> tuple[Any, Any]:
        x, is_live = item
        if is_live is None:
            return cell(state, x)
        new, y = cell(state, jnp.where(is_live, x, 0))
        kept = jax.tree.map(lambda new, old: jnp.where(is_live, new, old), new, state)
        return kept, jax.tree.map(lambda y: jnp.where(is_live, y, 0), y)

    types = jax.eval_shape(cell, state, jax.ShapeDtypeStruct(x.shape[1:], x.dtype))[0]
    state = jax.tree.map(lambda y, like: jnp.asarray(y, like.dtype), state, types)
    state, ys = scan(step, state, (x, live), reverse=reverse)
    return ys, ended(state, lengths)


def ended(state: Any, lengths: Any) -> Any:
    if lengths is None:
        return state
    return jax.tree.map(lambda y: jnp.where(lengths[:, None] == 0, 0, y), state)


def zeros_for(x: Array, units: int) -> Array:
    """Return a first state for time-first `x`."""
    return jnp.zeros((x.shape[1], units), x.dtype)
