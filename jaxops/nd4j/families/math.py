"""ND4J's encodings of the elementwise ops."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.nd4j.convention import Call, as_if, dtype_of, number_for, translator
from jaxops.ops.math.arithmetic import divide_as_in_c
from jaxops.ops.math.casting import in_dtype
from jaxops.ops.math.identities import ensure, identity
from jaxops.ops.shape.reshaping import broadcast_to


@translator.entry("divide")
def _divide(call: Call) -> Array:
    return divide_as_in_c(*call.take("inputs", "x y"))


@translator.entry("cast", "bitcast")
def _to_a_dtype(call: Call) -> Array:
    return translator.op(call.name)(*call.take("inputs", "x"), dtype_of(call.iarg("dtype")))


@translator.entry("Assert")
def _assert(call: Call) -> Array:
    if not call.inputs:
        raise TypeError("needs a condition as its first input")
    return ensure(call.inputs[0])


_WITH_A_SCALAR = dict(
    add_scalar="add", sub_scalar="subtract", mul_scalar="multiply", div_scalar="divide",
    rsub_scalar="reversesubtract", rdiv_scalar="reversedivide", pow="Pow", max_scalar="maximum",
    scalar_min="minimum", equals_scalar="equals", notequals_scalar="not_equals",
    greaterthan_scalar="greater", greaterthanorequal_scalar="greater_equal",
    lessthan_scalar="less", lessthanorequal_scalar="less_equal",
)  # fmt: skip


@translator.entry("and", "or", "not")
def _logic(call: Call) -> Array:
    targs = call.targs if any(call.targs) else ()  # they name the value that is false
    return as_if(f"boolean_{call.name}", call.inputs, call.iargs, targs, call.bargs)


@translator.entry(*_WITH_A_SCALAR)
def _with_a_scalar(call: Call) -> Array:
    (x,), (value,) = call.take("inputs", "x"), call.take("targs", "scalar")
    return as_if(_WITH_A_SCALAR[call.name], [x, number_for(x, value)])


@translator.entry("reversesubtract", "reversedivide")
def _with_operands_swapped(call: Call) -> Array:
    return as_if(call.name.removeprefix("reverse"), call.take("inputs", "x y")[::-1])


@translator.entry("identity_n")
def _identity_n(call: Call) -> list[Array]:
    return [identity(x) for x in call.inputs]


@translator.entry("noop")
def _noop(call: Call) -> list[Array]:
    return [identity(True)]


@translator.entry("assign")
def _assign(call: Call) -> Array:
    """Give the new value. A graph is pure, so the variable keeps its own."""
    old, new = call.take("inputs", "old new")
    shape = jnp.broadcast_shapes(np.shape(old), np.shape(new))
    return in_dtype(broadcast_to(new, shape), jnp.result_type(old))


translator.directly(
    "sin", "tf_atan2",
    "abs", "add", "realdiv", "equals", "erf", "erfc", "exp", "floordiv", "greater",
    "greater_equal", "identity", "isfinite", "less", "less_equal", "log", "log1p", "boolean_and",
    "boolean_not", "boolean_or", "maximum", "minimum", "floormod", "multiply", "neg", "not_equals",
    "Pow", "Reciprocal", "rsqrt", "sqrt", "square", "squaredsubtract", "stop_gradient", "subtract",
    "truncatediv",
)  # fmt: skip
