"""Questions about an array's shape, answered at trace time."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.attributes import one_axis
from jaxops.core.op import op
from jaxops.core.parameters import refuse_wrapping
from jaxops.core.types import ArrayLike, Axis


@op(arrays="x", staged_by="as_array", nd4j="size_at")
def size_at(x: ArrayLike, axis: Axis, *, as_array: bool = False) -> Any:
    """Return the length of `x` along `axis`.

    The answer is a NumPy int64, so it can be used as a shape inside `jit`; a symbolic size from
    `jax.export` is returned as it is. With `as_array`, the op is staged like any other and gives
    a JAX integer. The gradient is zeros like `x`.

    >>> jax.jit(lambda x: jnp.arange(jo.size_at(x, -1)))(jnp.zeros((2, 3)))
    Array([0, 1, 2], dtype=int32)
    """
    shape = np.shape(x)
    size = shape[one_axis(axis, len(shape))]
    if as_array:
        refuse_wrapping("the size", size)
        return jnp.asarray(size, int)
    return size if jax.export.is_symbolic_dim(size) else np.int64(size)


@size_at.backward
def _size_at_backward(g: Array, x: Array) -> Array:
    return jnp.zeros_like(x)
