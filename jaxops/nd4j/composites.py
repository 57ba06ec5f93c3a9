"""Names that saved graphs use for a special case of an op, or for a few ops together."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.nd4j import convention
from jaxops.nd4j.convention import Call, number_for, translates
from jaxops.ops.linalg.multiplying import bias_add, matmul
from jaxops.ops.math.casting import identity, in_dtype
from jaxops.ops.shape.reshaping import broadcast_to, reshape

_ALIASES = {
    "and": "boolean_and", "or": "boolean_or", "not": "boolean_not", "zeroslike": "zeros_as",
    "oneslike": "ones_as", "stridedslice": "strided_slice",
}  # fmt: skip
_WITH_A_SCALAR = dict(
    add_scalar="add", sub_scalar="subtract", mul_scalar="multiply", div_scalar="divide",
    rsub_scalar="reversesubtract", rdiv_scalar="reversedivide", pow="Pow", max_scalar="maximum",
    scalar_min="minimum", equals_scalar="equals", notequals_scalar="not_equals",
    greaterthan_scalar="greater", greaterthanorequal_scalar="greater_equal",
    lessthan_scalar="less", lessthanorequal_scalar="less_equal",
)  # fmt: skip


@translates(*_ALIASES)
def _alias(call: Call) -> Any:
    targs = call.targs if any(call.targs) else ()  # logic ops name the value that is false
    return convention.call(_ALIASES[call.name], call.inputs, call.iargs, targs, call.bargs)


@translates(*_WITH_A_SCALAR)
def _with_a_scalar(call: Call) -> Array:
    (x,), (value,) = call.take("inputs", "x"), call.take("targs", "scalar")
    return convention.call(_WITH_A_SCALAR[call.name], [x, number_for(x, value)])


@translates("reversesubtract", "reversedivide")
def _with_operands_swapped(call: Call) -> Array:
    return convention.call(call.name.removeprefix("reverse"), call.take("inputs", "x y")[::-1])


@translates("xw_plus_b")
def _dense_layer(call: Call) -> Array:
    x, weights, bias = call.take("inputs", "x weights bias")
    y = matmul(x, weights, transpose_b=call.iarg("transpose_weights", 0) == 1)
    return bias_add(y, reshape(bias, -1))


@translates("identity_n")
def _identity_n(call: Call) -> list[Array]:
    return [identity(x) for x in call.inputs]


@translates("noop")
def _noop(call: Call) -> list[Array]:
    return [identity(True)]


@translates("assign")
def _assign(call: Call) -> Array:
    """Give the new value. A graph is pure, so the variable keeps its own."""
    old, new = call.take("inputs", "old new")
    shape = jnp.broadcast_shapes(np.shape(old), np.shape(new))
    return in_dtype(broadcast_to(new, shape), jnp.result_type(old))
