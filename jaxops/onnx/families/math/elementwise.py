"""ONNX's elementwise ops. A result has the dtype of the first operand, unless it is a flag."""

import functools
from typing import Any, Literal

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.compat import Tracer
from jaxops.core.precision import is_inexact, upcast
from jaxops.core.values import holds_tracer
from jaxops.graph.recipes.index import at_once
from jaxops.graph.recipes.math import divide_as_in_c
from jaxops.onnx.translation import dtype_of, translator
from jaxops.ops.index.gather import where
from jaxops.ops.math.arithmetic import add, divide, fmod, mod, power
from jaxops.ops.math.bits import left_shift, right_shift
from jaxops.ops.math.casting import bitcast, in_dtype
from jaxops.ops.math.clipping import clip
from jaxops.ops.math.elementary import erf, expm1, log1p, square
from jaxops.ops.math.logic import greater, isinf
from jaxops.ops.nn.rectifiers import relu6

translator.directly(
    "Abs", "Add", "Ceil", "Exp", "Floor", "Log", "Mul", "Neg", "Reciprocal", "Round", "Sign",
    "Sqrt", "Sub",
    "Sin", "Cos", "Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Asinh", "Acosh", "Atanh",
    "Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "IsNaN", "And", "Or", "Xor", "Not",
    "BitwiseAnd", "BitwiseOr", "BitwiseXor", "BitwiseNot",
)  # fmt: skip
translator.entry("Div")(divide_as_in_c)
translator.entry("Expm1")(expm1)
translator.entry("Log1p")(log1p)


@translator.entry("Erf")
def _erf(x: Array) -> Array:
    return in_dtype(erf(x), x.dtype)


@translator.entry("Max", "Min")
def _extreme(*operands: Array, op: str) -> Array:
    return functools.reduce(translator.op(op), operands)


@translator.entry("Sum")
def _sum(*terms: Array) -> Array:
    return in_dtype(functools.reduce(add, map(upcast, terms)), terms[0].dtype)


@translator.entry("Mean")
def _mean(*terms: Array) -> Array:
    return in_dtype(divide(functools.reduce(add, map(upcast, terms)), len(terms)), terms[0].dtype)


@translator.entry("Mod")
def _mod(x: Array, y: Array, *, fmod: Literal[0, 1] = 0) -> Array:
    """`mod`, or `fmod` if that attribute is set."""
    return _REMAINDERS[fmod](x, y)


_REMAINDERS = mod, fmod


@translator.entry("Pow")
def _pow(x: Array, y: Array) -> Array:
    """The power of an integer is truncated."""
    if not isinstance(y, Tracer) and not y.ndim and y.item() == 2:
        return square(x)
    if is_inexact(x):
        return in_dtype(power(x, y), x.dtype)
    whole = _converted(y, x.dtype)
    exact = where((y < 0) & (jnp.abs(x) != 1), 0, power(x, jnp.abs(whole)))
    if not is_inexact(y):
        return exact
    return where(y == whole, exact, in_dtype(power(in_dtype(x, np.float64), y), x.dtype))


@translator.entry("Clip")
def _clip(
    x: Array, low: Any = None, high: Any = None, *, min: Any = None, max: Any = None
) -> Array:
    if isinstance(x, Tracer) and isinstance(high, np.ndarray) and not is_inexact(x):
        high = np.minimum(high, np.iinfo(x.dtype).max)  # the largest int64 stands for no bound
    low, high = min if low is None else low, max if high is None else high
    if is_inexact(x):  # an absent bound is the largest finite number
        limits = jnp.finfo(x.dtype)
        low, high = limits.min if low is None else low, limits.max if high is None else high
    is_known = not holds_tracer([low, high]) and np.ndim(low) == np.ndim(high) == 0
    is_relu6 = is_known and is_inexact(x) and (np.asarray(low), np.asarray(high)) == (0, 6)
    return relu6(x) if is_relu6 else clip(x, low, high)


@translator.entry("IsInf")
def _is_inf(x: Array, *, detect_negative: int = 1, detect_positive: int = 1) -> Array:
    return isinf(x) & jnp.where(greater(x, 0), bool(detect_positive), bool(detect_negative))


@translator.entry("BitShift")
def _shift(x: Array, y: Array, *, direction: Literal["LEFT", "RIGHT"]) -> Array:
    """A negative count shifts every bit out, as one past the width does."""
    counts = jnp.where(y < 0, 64, y)
    return left_shift(x, counts) if direction == "LEFT" else right_shift(x, counts)


def _converted(x: Any, dtype: Any) -> Any:
    with np.errstate(over="ignore"):
        return in_dtype(x, dtype)


# `saturate` and `round_mode` bear only on 8-bit floats, which are refused.
@translator.entry("Cast")
def _cast(x: Array, *, to: int, saturate: int = 1, round_mode: str = "up") -> Array:
    return _converted(x, dtype_of(to))


@translator.entry("CastLike")
def _cast_like(x: Array, like: Array, *, saturate: int = 1, round_mode: str = "up") -> Array:
    """Casts to the second input's dtype. A constant stays one, even if that input is traced."""
    if isinstance(x, Tracer):
        return _converted(x, like.dtype)
    with at_once():
        return _converted(x, like.dtype)


@translator.entry("BitCast")
def _bitcast(x: Array, *, to: int) -> Array:
    if (dtype := dtype_of(to)).itemsize != x.dtype.itemsize:
        raise NotImplementedError(f"reading {x.dtype} as {dtype}, which has another width")
    if dtype.kind == "b":
        return jnp.not_equal(x, 0)
    return bitcast(in_dtype(x, np.uint8) if x.dtype == bool else x, dtype)


@translator.entry("ai.onnx.ml.Binarizer")
def _binarize(x: Array, *, threshold: float = 0.0) -> Array:
    """1 above the threshold, and 0 elsewhere."""
    return in_dtype(greater(x, threshold), x.dtype)


translator.bounded |= {
    "Clip", "Mod", "Sign", "Erf", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "ai.onnx.ml.Binarizer",
}  # fmt: skip
