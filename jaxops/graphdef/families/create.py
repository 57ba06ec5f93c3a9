"""TensorFlow's ops that make new arrays."""

import jax.numpy as jnp
from jax import Array

from jaxops.core.parameters import scalar
from jaxops.graphdef.translation import translator
from jaxops.ops.create.ranges import arange, linspace


@translator.entry("Range")
def _range(start: Array, stop: Array, step: Array) -> Array:
    ends = scalar("start", start), scalar("limit", stop), scalar("delta", step)
    return arange(*ends, dtype=jnp.result_type(start))


@translator.entry("LinSpace")
def _lin_space(start: Array, stop: Array, num: Array) -> Array:
    return linspace(start, stop, scalar("num", num), dtype=jnp.result_type(start))


translator.directly("Fill", "OnesLike", "ZerosLike")
