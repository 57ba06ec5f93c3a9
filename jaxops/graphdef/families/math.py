"""TensorFlow's elementwise ops."""

import functools
import math
from typing import Any, Literal

import numpy as np
from jax import Array

from jaxops.graph.recipes.math import divide_as_in_c, divide_or_zero, floored_quotient
from jaxops.graphdef.translation import translator
from jaxops.ops.index.gather import where
from jaxops.ops.math.arithmetic import add, squared_difference
from jaxops.ops.math.casting import bitcast, in_dtype
from jaxops.ops.math.identities import ensure
from jaxops.ops.math.logic import isfinite
from jaxops.ops.math.special import polygamma

translator.entry("Div", "RealDiv")(divide_as_in_c)
translator.entry("FloorDiv")(floored_quotient)
translator.entry("DivNoNan")(divide_or_zero)


@translator.entry("Reciprocal", "Inv")
def _reciprocal(x: Array) -> Array:
    return divide_as_in_c(1, x) if x.dtype.kind in "iu" else translator.op("Reciprocal")(x)


@translator.entry("SquaredDifference")
def _squared_difference(x: Array, y: Array) -> Array:
    """For complex numbers, the squared modulus."""
    if x.dtype.kind != "c":
        return squared_difference(x, y)
    return in_dtype(
        squared_difference(x.real, y.real) + squared_difference(x.imag, y.imag), x.dtype
    )


@translator.entry("AddN", "AccumulateNV2")
def _add_n(*terms: Array, shape: Any = None) -> Array:
    return functools.reduce(add, terms)


@translator.entry("LeftShift", "RightShift")
def _shift(x: Array, y: Array, *, op: str) -> Array:
    """TensorFlow clamps the count."""
    return translator.op(op)(x, y.clip(0, 8 * x.dtype.itemsize - 1))


@translator.entry("Equal", "NotEqual")
def _equality(x: Array, y: Array, *, op: str, incompatible_shape_error: bool = True) -> Any:
    """Shapes that do not broadcast can be asked to give one boolean."""
    sizes = zip(x.shape[::-1], y.shape[::-1], strict=False)
    if not incompatible_shape_error and any(m != n and 1 not in (m, n) for m, n in sizes):
        return np.asarray(op == "NotEqual")
    return translator.op(op)(x, y)


@translator.entry("Polygamma")
def _polygamma(n: Array, x: Array) -> Array:
    """NaN for an order that is not a count."""
    is_count = (n >= 0) & (n == n.round())
    return where(is_count, polygamma(where(is_count, n, 0), x), math.nan)


@translator.entry("Cast")
def _cast(x: Array, *, DstT: Any, Truncate: Literal[False] = False) -> Array:
    return in_dtype(x.real if x.dtype.kind == "c" and DstT.kind not in "cb" else x, DstT)


@translator.entry("Bitcast")
def _bitcast(x: Array, *, type: Any) -> Array:
    return bitcast(x, type)


@translator.entry("Assert")
def _assert(condition: Array, *, summarize: int = 3) -> Array:
    return ensure(condition)


@translator.entry("CheckNumerics")
def _check_numerics(x: Array, *, message: str = "") -> Array:
    return ensure(isfinite(x), x, message=message)


@translator.entry("NoOp")
def _no_op() -> list[Array]:
    """Nothing."""
    return []


@translator.entry("Identity", "IdentityN", "DeepCopy")
def _identities(*inputs: Any) -> list[Any]:
    """Its inputs, which can be lists."""
    return list(inputs)


translator.bounded |= {"IdentityN", "DeepCopy"}


translator.directly(
    "Sin", "Cos", "Tan", "Asin", "Acos", "Atan", "Atan2", "Sinh", "Cosh", "Asinh", "Acosh", "Atanh",
    "Expm1", "Floor", "Ceil", "Round", "Rint", "Sign", "Mod", "TruncateMod", "IsNan", "IsInf",
    "Lgamma", "Digamma", "Igamma", "Igammac", "Betainc", "Zeta", "ClipByValue",
    "BitwiseAnd", "BitwiseOr", "BitwiseXor", "Invert",
    "Abs", "Add", "AddV2", "Erf", "Erfc", "Exp", "Greater", "GreaterEqual",
    "Snapshot", "IsFinite", "Less", "LessEqual", "Log", "Log1p", "LogicalAnd", "LogicalNot",
    "LogicalOr", "Maximum", "Minimum", "FloorMod", "Mul", "Neg", "Pow", "Rsqrt", "Sqrt", "Square",
    "StopGradient", "Sub", "TruncateDiv",
)  # fmt: skip
