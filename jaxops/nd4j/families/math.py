"""ND4J's encodings of the arithmetic, plumbing and reduction ops."""

from typing import Any

import numpy as np
from jax import Array

from jaxops.core.attributes import axis_set
from jaxops.core.parameters import constant, scalar
from jaxops.core.registry import get_op
from jaxops.nd4j.convention import Call, dtype_of, translates
from jaxops.ops.index.gathering import gather
from jaxops.ops.math.arithmetic import divide_as_in_c
from jaxops.ops.math.casting import ensure, in_dtype
from jaxops.ops.reduce.selection import top_k
from jaxops.ops.shape.reordering import reverse, transpose
from jaxops.ops.shape.reshaping import reshape

_ALL_AXES = 2**31 - 1


@translates("divide")
def _divide(call: Call) -> Array:
    return divide_as_in_c(*call.take("inputs", "x y"))


@translates("cast", "bitcast")
def _to_a_dtype(call: Call) -> Array:
    return get_op(call.name)(*call.take("inputs", "x"), dtype_of(call.iarg("dtype")))


@translates("Assert")
def _assert(call: Call) -> Array:
    if not call.inputs:
        raise TypeError("needs a condition as its first input")
    return ensure(call.inputs[0])


def _input_and_axes(call: Call, listed: tuple[int, ...]) -> tuple[Any, tuple[int, ...]]:
    """No axes means all of them."""
    x, given = call.take("inputs", "x axes", listed)
    axes = constant("axes", given)
    return x, axis_set(None if axes in ((), (_ALL_AXES,)) else axes, np.ndim(x))


@translates(
    *(f"reduce_{how}" for how in ("sum", "mean", "prod", "max", "min")),
    *("all", "any", "argmax", "argmin"),
)
def _reduce(call: Call) -> Array:
    (keepdims,) = call.take("bargs", "keepdims", *call.take("targs", "keepdims", False))
    x, axes = _input_and_axes(call, call.iargs)
    y = get_op(call.name)(x, axes, keepdims=bool(keepdims))
    keeps_dtype = call.name in ("reduce_sum", "reduce_prod") and hasattr(x, "dtype")
    return in_dtype(y, x.dtype) if keeps_dtype and x.dtype.kind in "iu" else y


@translates("cumsum", "cumprod")
def _scan(call: Call) -> Array:
    if len(call.iargs) < 2:
        raise TypeError(f"iargs must be [exclusive, reverse, axes...]; got {len(call.iargs)}")
    (x, axes), op = _input_and_axes(call, call.iargs[2:]), get_op(call.name)
    options = dict(exclusive=call.iargs[0] == 1, reverse=call.iargs[1] == 1)
    if len(axes) == 1:
        return op(x, axes[0], **options)
    # Several axes are scanned as one, in row-major order.
    order = [axis for axis in range(np.ndim(x)) if axis not in axes] + list(axes)
    moved = transpose(x, order)
    kept = moved.shape[: moved.ndim - len(axes)]
    merged = reshape(moved, (*kept, int(np.prod(moved.shape[len(kept) :]))))
    return transpose(reshape(op(merged, -1, **options), moved.shape), np.argsort(order))


@translates("top_k")
def _top_k(call: Call) -> list[Array]:
    x, k = call.take("inputs", "x k", call.iargs[:1] or 1)
    values, indices = top_k(x, k := scalar("k", k))
    if not call.take("bargs", "sorted", True)[0]:  # they then keep the order that they have in x
        last = indices.ndim - 1
        indices = reverse(top_k(indices, k)[0], last)
        values = gather(x, indices, last, batch_dims=last)
    return [values, indices]
