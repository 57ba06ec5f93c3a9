"""The norms and activations that exporters spell out, for which an op holds less."""

import math
from collections.abc import Callable
from typing import Any

from jax import Array

from jaxops.onnx.families.nn.normalization import over_the_last_axes
from jaxops.onnx.operands import Ints, are_numbers, is_the_last, number_in
from jaxops.onnx.spellings import spelled_as
from jaxops.ops.nn.activations import gelu, silu
from jaxops.ops.nn.layer_norm import layer_norm, rms_norm


def _divided(x: str, root: str) -> list[str]:
    return [f"Div({x}, {root})", f"Mul({x}, Reciprocal({root}) | Div(one, {root}))"]


def _root_mean_square(x: str) -> str:
    return f"Sqrt(Add(ReduceMean(Pow({x}, two) | Mul({x}, {x}), *over), epsilon))"


_CENTRED = _divided("_c := Sub(x, ReduceMean(x, *mean_over))", _root_mean_square("_c"))
_UNCENTRED = _divided("x", _root_mean_square("x"))


@spelled_as(
    f"Add(Mul({' | '.join(_CENTRED)}, scale), bias)",
    f"Mul({' | '.join(_CENTRED)}, scale)",
    *_CENTRED,
)
def _layer_norm(
    x: Array,
    scale: Any = None,
    bias: Any = None,
    mean_over: Any = None,
    *,
    axes: Ints = (),
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
    **parts: Any,
) -> Array | None:
    epsilon = _epsilon_of(x, axes, keepdims, **parts)
    if epsilon is None or not is_the_last(axes if mean_over is None else mean_over, x):
        return None
    return _affine(layer_norm, x, [scale, bias], epsilon)


@spelled_as(f"Mul({' | '.join(_UNCENTRED)}, scale)", *_UNCENTRED)
def _rms_norm(
    x: Array,
    scale: Any = None,
    *,
    axes: Ints = (),
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
    **parts: Any,
) -> Array | None:
    epsilon = _epsilon_of(x, axes, keepdims, **parts)
    return None if epsilon is None else _affine(rms_norm, x, [scale], epsilon)


def _affine(
    norm: Callable[..., Array], x: Array, affine: list[Any], epsilon: float
) -> Array | None:
    if not (given := [each for each in affine if each is not None]):
        return norm(x, epsilon=epsilon)
    if any(each.dtype != x.dtype for each in given):
        return None
    return over_the_last_axes(norm, x, given, -1, epsilon).astype(x.dtype)


def _epsilon_of(
    x: Array,
    axes: Ints,
    keepdims: int,
    epsilon: Array,
    over: Any = None,
    one: Any = None,
    two: Any = None,
) -> float | None:
    """Return it, if the rest is a norm of the last axis."""
    if not (x.ndim and keepdims and is_the_last(axes if over is None else over, x)):
        return None
    number = number_in(epsilon, x) or 0
    return number if 0 < number < math.inf and are_numbers(x, (one, 1), (two, 2)) else None


def _gated(gate: str) -> list[str]:
    factors = ("x", "half", gate), ("x", gate, "half"), ("half", gate, "x")
    return [f"Mul(Mul({a}, {b}), {c})" for a, b, c in factors]


@spelled_as(*_gated("Add(Erf(Div(x, root) | Mul(x, inverse)), one)"))
def _gelu(x: Array, half: Any, one: Any, root: Any = None, inverse: Any = None) -> Array | None:
    is_it = are_numbers(x, (half, 0.5), (one, 1), (root, 2**0.5), (inverse, 0.5**0.5))
    return gelu(x, approximate=False) if is_it else None


_CUBE = "Pow(x, three) | Mul(Mul(x, x), x)"


@spelled_as(*_gated(f"Add(Tanh(Mul(Add(x, Mul({_CUBE}, cubic)), slope)), one)"))
def _tanh_gelu(
    x: Array, half: Any, one: Any, cubic: Any, slope: Any, three: Any = None
) -> Array | None:
    numbers = (half, 0.5), (one, 1), (three, 3), (cubic, 0.044715), (slope, (2 / math.pi) ** 0.5)
    return gelu(x, approximate=True) if are_numbers(x, *numbers) else None


@spelled_as("Mul(x, Sigmoid(x))")
def _silu(x: Array) -> Array:
    return silu(x)
