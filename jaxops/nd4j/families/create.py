"""ND4J's encodings of the ops that make new arrays."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.values import as_array, constant, scalar
from jaxops.nd4j.convention import Call, as_if, dtype_of, number_for, synonyms, translator
from jaxops.nd4j.encoding import Rest, encoded
from jaxops.ops.common.extremes import highest, lowest
from jaxops.ops.create.fills import eye, full, meshgrid, tri
from jaxops.ops.create.ranges import arange, linspace
from jaxops.ops.shape.reshaping import reshape


@translator.entry("lin_space", "linspace")
def _lin_space(call: Call) -> Array:
    if call.inputs:
        start, second, num = (
            jnp.squeeze(x) if np.ndim(x) else x for x in call.take("inputs", "start stop num")
        )
        dtype = jnp.result_type(start)
    else:
        (start, second), (num,) = call.take("targs", "start step"), call.take("iargs", "num")
        dtype = np.dtype(np.float32)
    (is_stop,) = call.take("bargs", "second_is_stop", bool(call.inputs))
    dtype = call.dtype(dtype)
    if is_stop:
        return linspace(start, second, num, dtype=dtype)
    return linspace(start, num=num, step=second, dtype=dtype)


@translator.entry("linspace_random")
def _linspace_random(call: Call) -> Array:
    # ND4J fills an output array, and so takes no length; here the length is the integer argument.
    call.take("inputs", "")
    start, stop, step = call.take("targs", "start stop step", 0)
    (num,) = call.take("iargs", "num")
    return linspace(start, None if step else stop, num, step=step or None, dtype=call.dtype(None))


@translator.entry("range")
def _range(call: Call) -> Array:
    kind = "inputs" if call.inputs else "iargs" if call.iargs else "targs"
    start, stop, step = call.take(kind, "start stop step", None, 1)
    dtype = jnp.result_type(start) if call.inputs else int if call.iargs else float
    start, step = scalar("start", start), scalar("step", step)
    return arange(
        start, None if stop is None else scalar("stop", stop), step, dtype=call.dtype(dtype)
    )


@translator.entry("eye")
def _eye(call: Call) -> Array:
    sizes = constant("the shape", call.inputs) or call.iargs
    sizes = sizes[1:] if sizes[:1] in [(-ord("c"),), (-ord("f"),)] else sizes
    if not sizes:
        raise TypeError("needs the number of rows, as an input or an iarg")
    (code,) = call.take("targs", "dtype", 5)
    return eye(*sizes[:2], batch_shape=sizes[2:], dtype=dtype_of(code))


@translator.entry("tri")
def _tri(call: Call) -> Array:
    return tri(*call.take("iargs", "rows columns k", None, 0), dtype=np.float32)


def _fill_value(call: Call) -> Any:
    if call.targs:
        return float(*call.take("targs", "value"))
    return call.iarg("value")


@translator.entry("fill")
def _fill(call: Call) -> Array:
    shape, value = call.take("inputs", "shape value", None)
    value = _fill_value(call) if value is None else value
    return full(constant("shape", shape), value)


@translator.entry("fill_as")
def _fill_as(call: Call) -> Array:
    like, value = call.take("inputs", "like value", None)
    like = as_array("like", like)
    value = number_for(like, _fill_value(call) if value is None else value)
    return full(np.shape(like), value, dtype=jnp.result_type(like))


@translator.entry("meshgrid")
def _meshgrid(call: Call) -> list[Array]:
    vectors = [reshape(x, np.size(x)) for x in call.inputs]
    return meshgrid(vectors, indexing="xy" if call.iarg("is_xy", 1) else "ij")


@translator.entry("zeroslike", "oneslike")
def _constant_like(call: Call) -> Array:
    """`zeros_as` or `ones_as`."""
    targs = call.targs if any(call.targs) else ()
    return as_if(call.name.replace("like", "_as"), call.inputs, call.iargs, targs, call.bargs)


translator.directly("ones_as", "zeros_as")


@encoded("create")
def _create(
    shape: Array,
    *,
    order: int,
    type: int,
    again: Rest,
    zeroed: bool = False,
    repeated: bool = False,
) -> Array:
    """Zeros, whatever the flag says. SameDiff saves each argument twice."""
    return full(constant("shape", shape), 0, dtype=jax.dtypes.canonicalize_dtype(dtype_of(type)))


@encoded("min_max_datatype")
def _limit(*, type: int, is_greatest: int) -> Any:
    """The least float is the smallest positive normal one."""
    dtype = jnp.dtype(dtype_of(type))
    if jnp.issubdtype(dtype, jnp.floating):
        return np.array(jnp.finfo(dtype).max if is_greatest else jnp.finfo(dtype).tiny, dtype)
    return np.array(highest(dtype) if is_greatest else lowest(dtype), dtype)


synonyms(fill_as="fill_like filllike", zeros_as="zeros_like")
