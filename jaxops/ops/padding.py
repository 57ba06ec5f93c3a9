"""Padding an array."""

import itertools
from collections.abc import Sequence
from typing import Any, Literal

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.attributes import option, pairs
from jaxops.core.checks import Requirement
from jaxops.core.op import op
from jaxops.core.types import Arguments, ArrayLike, Ints, Spec
from jaxops.ops.fitting import cast_to, representable
from jaxops.ops.kernels import rows
from jaxops.ops.kernels.precision import widened

_SKIPPED = dict(reflect=1, symmetric=0)  # how much of the edge a mirror leaves out


@op(
    arrays=("x", "value"),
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

    `widths` is a pair for each axis, or one pair or one count for all. `"symmetric"` repeats the
    edge and `"reflect"` does not; as in ND4J, neither may reflect more than once. The gradient of
    a mirrored border is added to the elements that it copies, and `value` has a gradient too.

    >>> jo.pad([1, 2, 3], (2, 1), mode="reflect")
    Array([3, 2, 1, 2, 3, 2], dtype=int32)
    """
    margins: Any = widths
    if mode == "constant":
        return lax.pad(x, cast_to(x.dtype, "value", value), [(a, b, 0) for a, b in margins])
    for axis, (before, after) in enumerate(margins):
        if before or after:
            last, shift = x.shape[axis] - 1, 1 - _SKIPPED[mode]
            i = jnp.arange(x.shape[axis] + before + after) - before
            sources = jnp.where(i < 0, -i - shift, jnp.where(i > last, 2 * last + shift - i, i))
            x = rows.take(x, sources, "clip", axis)
    return x


@pad.backward
def _pad_backward(g: Array, x: Array, widths: Any, mode: str) -> tuple[Array, Array | None]:
    if mode == "constant":
        crop = [(-before, -after, 0) for before, after in widths]
        border = (
            jnp.pad(jnp.zeros(x.shape, bool), widths, constant_values=True) if x.ndim else False
        )
        return lax.pad(g, np.zeros((), g.dtype), crop), widened(jnp.where(border, g, 0)).sum()
    g, padded = widened(g), [axis for axis, pair in enumerate(widths) if any(pair)]
    for first in range(0, len(padded), 2):  # two axes share one pass; more would make 3**n pieces
        g = _fold(g, {axis: widths[axis] for axis in padded[first : first + 2]}, _SKIPPED[mode])
    return g, None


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


def _fold(g: Array, widths: dict[int, tuple[int, int]], skipped: int) -> Array:
    """Crop the given axes, adding each border and corner onto the elements that it mirrors."""

    def parts(axis: int) -> list[tuple[slice, slice, bool]]:
        """Return where each part lies, where it lands, and whether it is a mirror image."""
        before, after = widths.get(axis, (0, 0))
        n = g.shape[axis] - before - after
        inner = slice(before, before + n), slice(None), False
        left = slice(0, before), slice(skipped, skipped + before), True
        right = slice(before + n, None), slice(n - skipped - after, n - skipped), True
        return [inner] + [left] * (before > 0) + [right] * (after > 0)

    inner, *borders = (
        zip(*box, strict=True) for box in itertools.product(*map(parts, range(g.ndim)))
    )
    folded = g[next(inner)]
    for source, target, mirrored in borders:
        folded = folded.at[target].add(lax.rev(g[source], np.flatnonzero(mirrored).tolist()))
    return folded
