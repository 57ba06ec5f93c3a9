"""ND4J's encodings of the ops that make new arrays."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.nd4j.convention import Call, translates
from jaxops.ops.ranges import linspace


@translates("lin_space", "linspace")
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
    if is_stop:
        return linspace(start, second, num, dtype=dtype)
    return linspace(start, num=num, step=second, dtype=dtype)


@translates("linspace_random")
def _linspace_random(call: Call) -> Array:
    # ND4J fills an output array, and so takes no length; here the length is the integer argument.
    call.take("inputs", "")
    (start, stop, step), (num,) = (
        call.take("targs", "start stop step", 0),
        call.take("iargs", "num"),
    )
    return linspace(start, num=num, step=step) if step else linspace(start, stop, num)
