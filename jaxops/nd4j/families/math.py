"""ND4J's encodings of the elementwise ops."""

import functools
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.precision import is_inexact
from jaxops.nd4j.convention import Call, as_if, dtype_of, number_for, translator
from jaxops.ops.math.arithmetic import (
    divide,
    divide_as_in_c,
    divide_or_zero,
    fmod,
    mod,
    multiply,
    subtract,
)
from jaxops.ops.math.bits import bitwise_xor
from jaxops.ops.math.casting import bitcast, in_dtype
from jaxops.ops.math.elementary import log, square
from jaxops.ops.math.identities import ensure, identity
from jaxops.ops.math.logic import greater, isnan, logical_xor
from jaxops.ops.math.rounding import round, sign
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
    lessthan_scalar="less", lessthanorequal_scalar="less_equal", fmod_scalar="fmod",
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


@translator.entry("xor")
def _xor(call: Call) -> Array:
    if any(call.targs):
        raise ValueError("only 0 can be the value that is false")
    return logical_xor(*call.take("inputs", "x y"))


@translator.entry("round")
def _round_halves_outward(call: Call) -> Array:
    (x,) = call.arrays("x")
    return round(jnp.where(abs(fmod(x, 1)) == 0.5, x + sign(x) / 2, x)) if is_inexact(x) else x


@translator.entry("sign")
def _sign(call: Call) -> Array:
    (x,) = call.arrays("x")
    return sign(jnp.where(isnan(x), 0, x))


@translator.entry("step")
def _step(call: Call) -> Array:
    (x,), (cutoff,) = call.arrays("x"), call.take("targs", "cutoff", 0.0)
    return in_dtype(greater(x, cutoff), x.dtype)


@translator.entry("cube")
def _cube(call: Call) -> Array:
    (x,) = call.arrays("x")
    return multiply(square(x), x)


@translator.entry("oneminus")
def _one_minus(call: Call) -> Array:
    (x,) = call.arrays("x")
    return subtract(1, x)


@translator.entry("timesoneminus")
def _times_one_minus(call: Call) -> Array:
    (x,) = call.arrays("x")
    return multiply(x, subtract(1, x))


@translator.entry("log_x")
def _log_to_a_base(call: Call) -> Array:
    return divide(log(*call.arrays("x")), log(*call.take("targs", "base")))


@translator.entry("replace_nans")
def _replace_nans(call: Call) -> Array:
    (x,), (value,) = call.arrays("x"), call.take("targs", "value")
    return jnp.where(isnan(x), number_for(x, value), x)


@translator.entry("divide_no_nan")
def _divide_no_nan(call: Call) -> Array:
    return divide_or_zero(*call.take("inputs", "x y"))


@translator.entry("mod")
def _mod(call: Call) -> Array:
    """Floats take the divisor's sign, and integers the dividend's."""
    x, y = call.arrays("x y")
    return (mod if is_inexact(x) else fmod)(x, y)


@translator.entry("shift_bits", "rshift_bits")
def _shift(call: Call) -> Array:
    """As on x86, the count wraps at 32, or at 64 for such an `x`."""
    x, count = call.arrays("x count")
    return translator.op(call.name)(x, in_dtype(count & (8 * max(x.itemsize, 4) - 1), x.dtype))


@translator.entry("cyclic_shift_bits", "cyclic_rshift_bits")
def _rotate(call: Call) -> Array:
    x, count = call.arrays("x count")
    bits, last = _unsigned(x), 8 * x.itemsize - 1
    left = (count if call.name == "cyclic_shift_bits" else -count) & last
    left, right = (each.astype(bits.dtype) for each in (left, -left & last))
    return bitcast(bits << left | bits >> right, x.dtype)


@translator.entry("bits_hamming_distance")
def _count_differing_bits(call: Call) -> Array:
    return lax.population_count(_unsigned(bitwise_xor(*call.arrays("x y")))).sum(dtype=int)


def _unsigned(x: Array) -> Array:
    if x.dtype.kind not in "iu":
        raise TypeError(f"takes integers, got {x.dtype}")
    return bitcast(x, f"u{x.itemsize}")


@translator.entry("compare_and_bitpack")
def _compare_and_pack(call: Call) -> Array:
    x, threshold = call.arrays("x threshold")
    if not x.ndim or x.shape[-1] % 8 or threshold.size != 1:
        raise ValueError("takes a last axis whose length is a multiple of 8, and one threshold")
    return jnp.packbits(x if x.dtype == bool else greater(x, threshold.reshape(())), -1)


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


def _under_the_name(name: str, call: Call) -> Any:
    return as_if(name, call.inputs, call.iargs, call.targs, call.bargs)


translator.directly(
    "sin", "cos", "tan", "asin", "acos", "atan", "tf_atan2", "sinh", "cosh", "asinh", "acosh",
    "atanh", "expm1", "floor", "ceil", "rint", "fmod", "isnan", "isinf", "bitwise_and",
    "bitwise_or", "bitwise_xor", "toggle_bits",
    "abs", "add", "realdiv", "equals", "erf", "erfc", "exp", "floordiv", "greater",
    "greater_equal", "identity", "isfinite", "less", "less_equal", "log", "log1p", "boolean_and",
    "boolean_not", "boolean_or", "maximum", "minimum", "floormod", "multiply", "neg", "not_equals",
    "Pow", "Reciprocal", "rsqrt", "sqrt", "square", "squaredsubtract", "stop_gradient", "subtract",
    "truncatediv",
)  # fmt: skip
translator.entry("boolean_xor")(bitwise_xor)

# ND4J's synonyms for its own names.
for alias, name in dict(
    BitCast="bitcast", Cast="cast", Div="divide", Floor="floor", Log1p="log1p", Mul="multiply",
    RDiv="reversedivide", RealDiv="realdiv", RSub="reversesubtract", StopGradient="stop_gradient",
    Sub="subtract", linear="identity", squareddifference="squaredsubtract", sub="subtract",
).items():  # fmt: skip
    translator.entry(alias)(functools.partial(_under_the_name, name))
