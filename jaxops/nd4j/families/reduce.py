"""ND4J's encodings of the reductions."""

from typing import Any

import numpy as np
from jax import Array

from jaxops.core.attributes import axis_set
from jaxops.core.parameters import constant, scalar
from jaxops.nd4j.convention import Call, translator
from jaxops.ops.index.gathering import gather
from jaxops.ops.math.casting import in_dtype
from jaxops.ops.reduce.selection import top_k
from jaxops.ops.shape.reordering import reverse, transpose
from jaxops.ops.shape.reshaping import reshape

_ALL_AXES = 2**31 - 1


def _input_and_axes(call: Call, listed: tuple[int, ...]) -> tuple[Any, tuple[int, ...]]:
    """No axes means all of them."""
    x, given = call.take("inputs", "x axes", listed)
    axes = constant("axes", given)
    return x, axis_set(None if axes in ((), (_ALL_AXES,)) else axes, np.ndim(x))


@translator.entry(
    *(f"reduce_{how}" for how in ("sum", "mean", "prod", "max", "min")),
    *("all", "any", "argmax", "argmin"),
)
def _reduce(call: Call) -> Array:
    (keepdims,) = call.take("bargs", "keepdims", *call.take("targs", "keepdims", False))
    x, axes = _input_and_axes(call, call.iargs)
    y = translator.op(call.name)(x, axes, keepdims=bool(keepdims))
    keeps_dtype = call.name in ("reduce_sum", "reduce_prod") and hasattr(x, "dtype")
    return in_dtype(y, x.dtype) if keeps_dtype and x.dtype.kind in "iu" else y


@translator.entry("cumsum", "cumprod")
def _scan(call: Call) -> Array:
    if len(call.iargs) < 2:
        raise TypeError(f"iargs must be [exclusive, reverse, axes...]; got {len(call.iargs)}")
    (x, axes), op = _input_and_axes(call, call.iargs[2:]), translator.op(call.name)
    options = dict(exclusive=call.iargs[0] == 1, reverse=call.iargs[1] == 1)
    if len(axes) == 1:
        return op(x, axes[0], **options)
    # Several axes are scanned as one, in row-major order.
    order = [axis for axis in range(np.ndim(x)) if axis not in axes] + list(axes)
    moved = transpose(x, order)
    kept = moved.shape[: moved.ndim - len(axes)]
    merged = reshape(moved, (*kept, int(np.prod(moved.shape[len(kept) :]))))
    return transpose(reshape(op(merged, -1, **options), moved.shape), np.argsort(order))


@translator.entry("top_k")
def _top_k(call: Call) -> list[Array]:
    x, k = call.take("inputs", "x k", call.iargs[:1] or 1)
    values, indices = top_k(x, k := scalar("k", k))
    if not call.take("bargs", "sorted", True)[0]:  # they then keep the order that they have in x
        last = indices.ndim - 1
        indices = reverse(top_k(indices, k)[0], last)
        values = gather(x, indices, last, batch_dims=last)
    return [values, indices]
