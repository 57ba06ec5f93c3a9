"""Padding an array."""

from collections.abc import Sequence
from typing import Any, Literal

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.attributes import option, pairs
from jaxops.core.checks import Requirement
from jaxops.core.decorator import op
from jaxops.core.implementation import Thresholds
from jaxops.core.types import Arguments, ArrayLike, Ints, Spec
from jaxops.ops.common.pad_and_crop import cropped
from jaxops.ops.common.promotion import cast_to, representable
from jaxops.ops.shape import mirror_padding

_SKIPPED = dict(reflect=1, symmetric=0)  # how much of the edge a mirror leaves out


@op(
    family="shape",
    arrays=("x", "value"),
    linear="x value",
    overflows=False,
    nd4j=("pad", "mirror_pad"),
    tensorflow=("Pad", "PadV2", "MirrorPad"),
    onnx="Pad",
)
def pad(
    x: ArrayLike,
    widths: Ints | Sequence[Ints],
    *,
    mode: Literal["constant", "reflect", "symmetric"] = "constant",
    value: ArrayLike = 0,
) -> Array:
    """Add elements before and after each axis: a constant, or a mirror image of `x`.

    Args:
        x: An array of any shape.
        widths: A `(before, after)` pair for each axis, or one pair or one count for all.
        mode: `"constant"` adds `value`. `"symmetric"` adds a mirror image that repeats the edge,
            and `"reflect"` one that does not.
        value: The scalar for `"constant"`. It is cast to the dtype of `x`.

    Returns:
        An array with the dtype of `x`, which is longer by the widths.

    Gradient:
        A mirrored border's cotangent is added to the elements that it copies. `value` gets the sum
        of a constant border's.

    Raises:
        ValueError: If a width is negative, a mirror image would need more than one reflection, or
            the dtype cannot hold `value`.
        TypeError: If `value` is a float and `x` holds integers.

    Examples:
        >>> jo.pad([1, 2, 3], (2, 1), mode="reflect")
        Array([3, 2, 1, 2, 3, 2], dtype=int32)
    """
    margins: Any = widths
    if mode == "constant":
        return lax.pad(x, cast_to(x.dtype, "value", value), [(a, b, 0) for a, b in margins])
    return mirror_padding.mirror(x, margins, _SKIPPED[mode]) if np.any(margins) else x


@pad.backward
def _pad_backward(g: Array, x: Array, widths: Any, mode: str) -> tuple[Array, Array | None]:
    if not np.any(widths):
        return g, None
    if mode != "constant":
        return mirror_padding.fold(g, widths, _SKIPPED[mode]), None
    border = jnp.pad(jnp.zeros(x.shape, bool), widths, constant_values=True)
    return cropped(g, widths), jnp.where(border, g, 0)


@pad.prepare
def _fit_the_widths(x: Spec, widths: Any, mode: str, value: Spec) -> Arguments:
    widths = pairs("widths", widths, x.ndim)
    if value.shape:
        raise ValueError(f"value must be a scalar, got shape {list(value.shape)}")
    if option("mode", mode, "constant", "reflect", "symmetric") != "constant":
        for axis, (n, pair) in enumerate(zip(x.shape, widths, strict=True)):
            if any(pair) and max(pair) > n - _SKIPPED[mode]:
                raise ValueError(
                    f"{mode} can add at most {max(n - _SKIPPED[mode], 0)} elements to axis {axis},"
                    f" of length {n}; got {list(pair)}"
                )
    return dict(widths=widths)


@pad.requires
def _value_fits(x: Array, value: Array, mode: str) -> Requirement | None:
    return representable("value", value, x) if mode == "constant" else None


@pad.beats_jax(Thresholds("0.10.2", "0.12.2", fewest_elements=2**15))
def _mirrors_whole_rows(x: Array, widths: Any, mode: str, fewest_elements: int) -> bool:
    return mode != "constant" and x.size >= fewest_elements and bool(np.any(widths[:-1]))
