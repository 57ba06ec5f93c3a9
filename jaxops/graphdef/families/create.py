"""TensorFlow's ops that make new arrays."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.attributes import number_of_results
from jaxops.core.values import constant, scalar
from jaxops.graphdef.translation import translator
from jaxops.ops.create.ranges import arange, linspace
from jaxops.ops.shape.concatenation import concatenate


@translator.entry("Range")
def _range(start: Array, stop: Array, step: Array) -> Array:
    ends = scalar("start", start), scalar("limit", stop), scalar("delta", step)
    return arange(*ends, dtype=jnp.result_type(start))


@translator.entry("LinSpace")
def _lin_space(start: Array, stop: Array, num: Array) -> Array:
    return linspace(start, stop, scalar("num", num), dtype=jnp.result_type(start))


translator.directly("Fill", "OnesLike", "ZerosLike")


@translator.entry("RaggedRange")
def _ragged_range(
    starts: Array, stops: Array, steps: Array, *, Tsplits: Any = np.int64
) -> list[Any]:
    """Where each range starts, and all the ranges end to end."""
    ends = np.broadcast_arrays(*(np.ravel(constant("the ends", x)) for x in (starts, stops, steps)))
    if len(ends[0]):
        number_of_results("the number of ranges", len(ends[0]))
    rows = [
        arange(*row, dtype=jnp.result_type(starts))
        for row in zip(*(x.tolist() for x in ends), strict=True)
    ]
    return [np.cumsum([0, *map(len, rows)], dtype=Tsplits), concatenate(rows or [starts[:0]])]
