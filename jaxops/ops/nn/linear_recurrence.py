"""A recurrence of the first order, as in linear RNNs, state-space models and discounted sums."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.attributes import one_axis
from jaxops.core.compat import min_dim
from jaxops.core.decorator import op
from jaxops.core.dispatcher import dispatched
from jaxops.core.errors import describe
from jaxops.core.implementation import Implementation
from jaxops.core.samples import Sample, normal
from jaxops.core.types import Arguments, ArrayLike, Axis, Spec
from jaxops.ops.common.cumulative import shifted
from jaxops.ops.common.floats import as_floats
from jaxops.ops.common.promotion import require_broadcasts
from jaxops.ops.nn.inplace_scan import scan_in_place


@op(family="nn", arrays=("b", "a", "initial"), upcast=True, linear="b initial")
def linear_recurrence(
    a: ArrayLike,
    b: ArrayLike,
    *,
    axis: Axis = 0,
    initial: ArrayLike | None = None,
    reverse: bool = False,
) -> Array:
    """Return every `h[t] = a[t] * h[t - 1] + b[t]` along `axis`, in real or complex numbers.

    Args:
        a: The factors, which broadcast with `b`.
        b: The terms, with the steps along `axis`.
        axis: The axis of the steps, in the broadcast shape.
        initial: The state before the first step, which broadcasts to that shape less the axis.
            Without it, the first state is the first `b`, and the first `a` is not read.
        reverse: Whether to run from the end, so that `h[t] = a[t] * h[t + 1] + b[t]`.

    Returns:
        All the states, in the broadcast shape.

    Gradient:
        All three arrays have one, from the same recurrence run the other way.

    Raises:
        ValueError: If the shapes do not broadcast, or `axis` is out of range.

    Examples:
        >>> jo.linear_recurrence(0.5, [1, 1, 1], initial=4)
        Array([3.  , 2.5 , 2.25], dtype=float32)
    """
    along = int(axis)
    return states(*_arranged(a, b, initial, along), along, reverse)


@linear_recurrence.backward
def _linear_recurrence_backward(
    g: Array, a: Array, initial: Array | None, out: Array, axis: int, reverse: bool
) -> tuple[Array, Array, Array | None]:
    a, g, initial = _arranged(a, g, initial, axis)
    dh = adjoints(a, g, axis, reverse)
    if initial is None:
        # Not `0 * dh`, which an infinite cotangent would turn to NaN.
        return (
            dh,
            jnp.where(_is_first(dh, axis, reverse), 0, dh * shifted(out, 0, axis, reverse)),
            None,
        )
    dinitial = (_first(a, axis, reverse) * _first(dh, axis, reverse)).sum(axis)
    return dh, dh * before(out, initial, axis, reverse), dinitial


def _arranged(a: Array, b: Array, initial: Array | None, axis: int) -> tuple[Array, Array, Any]:
    """Give them one dtype, `a` the rank of the result, and the others their whole shapes."""
    dtype = as_floats(*jax.tree.leaves([a, b, initial]))[0].dtype
    shape = jnp.broadcast_shapes(a.shape, b.shape)
    if initial is not None:
        initial = jnp.broadcast_to(initial.astype(dtype), shape[:axis] + shape[axis + 1 :])
    a = jnp.expand_dims(a.astype(dtype), range(len(shape) - a.ndim))
    return a, jnp.broadcast_to(b.astype(dtype), shape), initial


@dispatched("linear_recurrence selective_scan")
def states(a: Array, b: Array, initial: Array | None, axis: int, reverse: bool) -> Array:
    if initial is not None:
        carried = _first(a, axis, reverse) * jnp.expand_dims(initial, axis)
        b = jnp.where(_is_first(b, axis, reverse), b + carried, b)
    length = b.shape[axis]
    if type(length) is not int:  # a tree needs its length
        return _step_by_step(a, b, None, axis, reverse)
    a = jnp.broadcast_to(a, (*a.shape[:axis], length, *a.shape[axis + 1 :]))
    return lax.associative_scan(_joined, (a, b), reverse, axis)[1]


def _joined(earlier: tuple[Array, Array], later: tuple[Array, Array]) -> tuple[Array, Array]:
    """A product of many factors may overflow where no state does, as when the states are 0."""
    factor = jnp.where(jnp.isinf(later[0]) & (earlier[1] == 0), 0, later[0])
    return earlier[0] * later[0], factor * earlier[1] + later[1]


@dispatched("linear_recurrence selective_scan")
def adjoints(a: Array, g: Array, axis: int, reverse: bool) -> Array:
    """Return the whole gradient of each state, given the part `g` that is not through the next."""
    following = a if a.shape[axis] == 1 else shifted(a, 0, axis, not reverse)
    return states.plain(following, g, None, axis, not reverse)


def before(h: Array, initial: Array, axis: int, reverse: bool) -> Array:
    """Return the state that each step started from."""
    earlier = shifted(h, 0, axis, reverse)
    return jnp.where(_is_first(h, axis, reverse), jnp.expand_dims(initial, axis), earlier)


def _first(x: Array, axis: int, reverse: bool) -> Array:
    """Return the first step, if there is one, and keep the axis."""
    length = x.shape[axis]
    count = min_dim(length, 1)
    return lax.slice_in_dim(x, *((length - count, length) if reverse else (0, count)), axis=axis)


def _is_first(x: Array, axis: int, reverse: bool) -> Array:
    shape = [n if each == axis else 1 for each, n in enumerate(x.shape)]
    return lax.broadcasted_iota(np.int32, shape, axis) == (x.shape[axis] - 1 if reverse else 0)


sequential = Implementation(
    "sequential",
    "Takes one step after another, in one pass over the arrays, where a tree makes many.",
    samples=[
        Sample("linear_recurrence", *[normal(8, 200, 64, std=0.5)] * 2, axis=1, initial=normal(64)),
        Sample("linear_recurrence", normal(2, std=0.5), normal(2000, 2), reverse=True),
    ],
)


@states.implement(sequential)
def _step_by_step(a: Array, b: Array, initial: Array | None, axis: int, reverse: bool) -> Array:
    def step(a: Array, h: Array, b: Array, is_first: Array) -> tuple[Array, Array]:
        h = (jnp.where(is_first, 0, a) if initial is None else a) * h + b
        return h, h

    return _scanned(step, a, b, initial, axis, reverse)


@adjoints.implement(sequential)
def _adjoints_step_by_step(a: Array, g: Array, axis: int, reverse: bool) -> Array:
    def step(a: Array, through_the_next: Array, g: Array, _: Array) -> tuple[Array, Array]:
        return a * (dh := through_the_next + g), dh

    return _scanned(step, a, g, None, axis, not reverse)


def _scanned(
    step: Callable[..., Any], a: Array, b: Array, initial: Array | None, axis: int, reverse: bool
) -> Array:
    def advance(constant: Array | None, state: Array, b: Array, item: Any) -> Any:
        return step(item[0] if constant is None else constant, state, b, item[1])

    constant, varying = (a.squeeze(axis), None) if a.shape[axis] == 1 else (None, a)
    if initial is None:
        initial = jnp.zeros_like(b, shape=b.shape[:axis] + b.shape[axis + 1 :])
    items = varying, _is_first(b, axis, reverse)
    return scan_in_place(advance, constant, initial, b, items, reverse, axis)[1]


@linear_recurrence.prepare
def _match_the_shapes(a: Spec, b: Spec, axis: Any, initial: Spec | None) -> Arguments:
    if any(
        1 not in sizes and sizes[0] != sizes[1]
        for sizes in zip(a.shape[::-1], b.shape[::-1], strict=False)
    ):
        raise ValueError(f"a is {describe(a)} and b is {describe(b)}, which do not broadcast")
    shape = jnp.broadcast_shapes(a.shape, b.shape)
    axis = one_axis(axis, len(shape))
    if initial is not None:
        require_broadcasts("initial", initial, shape[:axis] + shape[axis + 1 :])
    return dict(axis=axis)
