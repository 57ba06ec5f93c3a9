"""ND4J's encodings of arithmetic, casts and special functions."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.precision import is_inexact
from jaxops.graph.recipes.math import divide_as_in_c, divide_or_zero, floored_quotient
from jaxops.nd4j.convention import FORMS, Call, as_if, dtype_of, number_for, synonyms, translator
from jaxops.nd4j.encoding import Rest, encoded, reduced_axes
from jaxops.ops.index.gather import where
from jaxops.ops.math.arithmetic import add, divide, fmod, mod, multiply, subtract
from jaxops.ops.math.casting import astype, in_dtype
from jaxops.ops.math.elementary import log, square
from jaxops.ops.math.identities import ensure, identity
from jaxops.ops.math.logic import greater, isfinite, isnan
from jaxops.ops.math.rounding import round, sign
from jaxops.ops.math.special import digamma
from jaxops.ops.reduce import reductions
from jaxops.ops.shape.concatenation import stack
from jaxops.ops.shape.reshaping import broadcast_to, reshape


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
    remainder_scalar="remainder", set_scalar="assign", setvalorless_scalar="assign",
    and_scalar="and", or_scalar="or", xor_scalar="xor", not_scalar="not",
    eps_scalar="eps",
)  # fmt: skip


@translator.entry(*_WITH_A_SCALAR)
def _with_a_scalar(call: Call) -> Array:
    """With the targ as the second operand."""
    (x,), (value,) = call.take("inputs", "x"), call.take("targs", "scalar")
    return as_if(_WITH_A_SCALAR[call.name], [x, number_for(x, value)])


@translator.entry("reversesubtract", "reversedivide")
def _with_operands_swapped(call: Call) -> Array:
    """`subtract` or `divide`, with the operands swapped."""
    return as_if(call.name.removeprefix("reverse"), call.take("inputs", "x y")[::-1])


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
    """`x / y`, or 0 where `y` is 0."""
    return divide_or_zero(*call.take("inputs", "x y"))


@translator.entry("mod")
def _mod(call: Call) -> Array:
    """Floats take the divisor's sign, and integers the dividend's."""
    x, y = call.arrays("x y")
    return (mod if is_inexact(x) else fmod)(x, y)


@translator.entry("identity_n")
def _identity_n(call: Call) -> list[Array]:
    """Its inputs."""
    return [identity(x) for x in call.inputs]


@translator.entry("noop")
def _noop(call: Call) -> list[Array]:
    """True, whatever it is given."""
    return [identity(True)]


@translator.entry("assign")
def _assign(call: Call) -> Array:
    """Give the new value. A graph is pure, so the variable keeps its own."""
    old, new = call.take("inputs", "old new")
    shape = jnp.broadcast_shapes(np.shape(old), np.shape(new))
    return in_dtype(broadcast_to(new, shape), jnp.result_type(old))


encoded("floordiv")(floored_quotient)
translator.directly(
    "sin", "cos", "tan", "asin", "acos", "atan", "tf_atan2", "sinh", "cosh", "asinh", "acosh",
    "atanh", "expm1", "floor", "ceil", "rint", "fmod", "isnan", "isinf",
    "lgamma", "polygamma", "igamma", "igammac", "betainc", "zeta",
    "abs", "add", "realdiv", "equals", "erf", "erfc", "exp", "greater",
    "greater_equal", "identity", "isfinite", "less", "less_equal", "log", "log1p", "boolean_and",
    "boolean_not", "boolean_or", "maximum", "minimum", "floormod", "multiply", "neg", "not_equals",
    "Pow", "Reciprocal", "rsqrt", "sqrt", "square", "squaredsubtract", "stop_gradient", "subtract",
    "truncatediv",
)  # fmt: skip


@encoded("set", "copy", "old_assign")
def _overwrite(old: Array, new: Array | None = None) -> Array:
    """The last input, in the shape and dtype of the first."""
    return as_if("assign", [old, old if new is None else new])


_CASTS = dict(
    to_double="float64", to_float32="float32", to_float16="float16", to_int32="int32",
    to_int64="int64", to_uint32="uint32", to_uint64="uint64",
)  # fmt: skip


@encoded(*_CASTS)
def _to_a_named_dtype(x: Array, *, op: str) -> Array:
    return astype(x, jax.dtypes.canonicalize_dtype(_CASTS[op]))


@encoded("digamma")
def _digamma(x: Array) -> Array:
    """`inf` at the poles."""
    return where((x <= 0) & (x == jnp.floor(x)), np.inf, digamma(x))


@encoded("remainder")
def _remainder(x: Array, y: Array) -> Array:
    """IEEE's: what is left of `x` by the nearest multiple of `y`."""
    rest, size = fmod(x, y), abs(y)
    is_odd = abs(fmod(x, 2 * size)) >= size
    is_past = (abs(rest) > size - abs(rest)) | ((abs(rest) == size - abs(rest)) & is_odd)
    return jnp.where(is_past, rest - jnp.sign(rest) * size, rest)


@encoded("reversemod")
def _reverse_mod(x: Array, y: Array) -> Array:
    """`fmod(y, x)`, of their whole parts."""
    return fmod(jnp.trunc(y), jnp.trunc(x))


@encoded("axpy")
def _axpy(x: Array, y: Array, a: Array | None = None, *, factor: float = 1.0) -> Array:
    """`x + factor * y`."""
    return add(x, multiply(factor if a is None else a, y))


@encoded("legacy_axpy")
def _legacy_axpy(x: Array, y: Array, *, factor: float) -> Array:
    """`factor * x + y`, which is what a saved legacy `axpy` means."""
    return add(multiply(factor, x), y)


@encoded("amax_pairwise", "amin_pairwise")
def _by_magnitude(x: Array, y: Array, *, op: str) -> Array:
    """The operand whose magnitude is the larger, or the smaller."""
    return where((abs(x) > abs(y) if op == "amax_pairwise" else abs(x) < abs(y)) | isnan(x), x, y)


@encoded("RelativeError")
def _relative_error(x: Array, y: Array) -> Array:
    """`abs(x - y) / (abs(x) + abs(y))`, or 0 for two zeros."""
    return divide_or_zero(abs(x - y), abs(x) + abs(y))


@encoded("BinaryRelativeError", "BinaryMinimalRelativeError")
def _is_far(x: Array, y: Array, *, relative: float = 0.0, absolute: float = 0.0) -> Array:
    """1 where `RelativeError` is above `relative` and the difference is at least `absolute`."""
    errors = _relative_error(x, y)
    return in_dtype(greater(errors, relative) & (abs(x - y) >= absolute), errors.dtype)


@encoded("mergeadd", "mergeavg", "mergemax")
def _merge(first: Array, *others: Array, op: str) -> Array:
    """The sum, the mean or the maximum of arrays of one shape."""
    if any(x.shape != first.shape for x in others):
        raise ValueError("the arrays must share a shape")
    if op == "mergemax":
        return reductions.max(stack([first, *others]), 0)
    total = functools.reduce(add, others, identity(first))
    return total if op == "mergeadd" else divide(total, 1 + len(others))


@encoded("mergemaxindex")
def _merge_max_index(*arrays: Array, type: int = 9) -> Array:
    """Which of the arrays holds the maximum."""
    return in_dtype(reductions.argmax(stack(arrays), 0), dtype_of(type))


@encoded("check_numerics")
def _check_numerics(x: Array, message: Array | None = None) -> Array:
    return ensure(isfinite(x), x, message="every value must be finite")


_BROADCASTS = dict(
    broadcastadd="add", broadcastsub="subtract", broadcastmul="multiply", broadcastdiv="divide",
    broadcastrsub="reversesubtract", broadcastrdiv="reversedivide", broadcastcopy="assign",
    broadcast_max="maximum", broadcast_min="minimum", broadcast_amax="amax_pairwise",
    broadcast_amin="amin_pairwise", broadcast_equalto="equals", broadcast_notequal="not_equals",
    broadcast_greaterthan="greater", broadcast_greaterthanorequal="greater_equal",
    broadcast_lessthan="less", broadcast_lessthanorequal="less_equal",
)  # fmt: skip


@encoded(*_BROADCASTS)
def _along_axes(x: Array, y: Array, *, op: str, axes: Rest) -> Array:
    """With `y` lying along those axes of `x`."""
    named = reduced_axes(x, None, axes)
    return as_if(
        _BROADCASTS[op], [x, reshape(y, [n if a in named else 1 for a, n in enumerate(x.shape)])]
    )


FORMS.update(_WITH_A_SCALAR | _BROADCASTS)
synonyms(
    bitcast="BitCast", cast="Cast", divide="Div", floor="Floor", log1p="Log1p", multiply="Mul",
    reversedivide="RDiv", realdiv="RealDiv", reversesubtract="RSub", stop_gradient="StopGradient",
    subtract="Sub sub", identity="linear", squaredsubtract="squareddifference", Pow="pow_pairwise",
    maximum="max_pairwise", minimum="min_pairwise", betainc="BetaInc betaInc", zeta="Zeta",
    polygamma="PolyGamma polyGamma", mergemax="MergeMax", mergemaxindex="MergeMaxIndex",
    mergeadd="accumulate_n accumulaten add_n addn mergesum",
)  # fmt: skip
