"""Giving a plain `x[i]` jaxops' contract for an index out of range, which JAX would clamp."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.checks import Requirement, poison, verify
from jaxops.core.flags import usual_promotion
from jaxops.core.precision import is_inexact
from jaxops.core.traced_checks import Check, is_checked
from jaxops.core.types import Shape
from jaxops.core.values import holds_tracer
from jaxops.ops.common import rows
from jaxops.rewriting.compat import Equation
from jaxops.rewriting.interpreter import Instruction, bind
from jaxops.rewriting.source_info import (
    called_through,
    came_through,
    is_called_bare,
    line_in_a_library,
    line_of,
)

NAME = "x[i]"


def with_checked_index(equation: Equation) -> Instruction | None:
    """Return the step that checks the equation's indices, if it is part of a plain `x[i]`."""
    name, params = equation.primitive.name, equation.params
    if name not in ("gather", "dynamic_slice", "convert_element_type") or not _is_plain(equation):
        return None
    if name == "convert_element_type":
        return _without_wrapping(equation)
    line, sizes = line_of(equation) or line_in_a_library(equation), params["slice_sizes"]

    def checked_slice(x: Array, *starts: Array) -> list[Array]:
        y = bind(equation, params, x, *starts)[0]
        return [_checked(y, jnp.stack(starts), range(x.ndim), x.shape, sizes, line, None)]

    def checked_gather(x: Array, indices: Array) -> list[Array]:
        # The value is the same, but without "clip" the gradient would drop the marked rows.
        y = bind(equation, params | dict(mode=lax.GatherScatterMode.CLIP), x, indices)[0]
        numbers = params["dimension_numbers"]
        within = numbers.offset_dims if came_through("vmap", equation) else None
        return [_checked(y, indices, numbers.start_index_map, x.shape, sizes, line, within)]

    return Instruction(
        equation, equation.invars, checked_gather if name == "gather" else checked_slice
    )


def marked_like(call: Equation, checked_body: Callable[..., list[Array]]) -> Instruction:
    """Check a function that has its own rule by running a copy of it, so that the rule stays."""
    if call.effects:
        raise NotImplementedError(
            "check_indices cannot look into a function that has both a rule of its own and side"
            f" effects (called at {line_of(call) or line_in_a_library(call)}); use jo.gather there"
        )

    def marked(y: Array, copy: Array) -> Array:
        if is_inexact(y):
            return poison(~(jnp.isnan(copy) & ~jnp.isnan(lax.stop_gradient(y))), y)
        return copy

    def both(*arrays: Array) -> list[Array]:
        ys, copies = bind(call, call.params, *arrays), checked_body(*lax.stop_gradient(arrays))
        with usual_promotion():
            return [*map(marked, ys, copies)]

    return Instruction(call, call.invars, both)


def _is_plain(equation: Equation) -> bool:
    """The equation cannot tell: `x[i]` gives the same ones as `lax.dynamic_slice` and `"clip"`."""
    calls = called_through(equation)
    if calls[:2] == ["get", "rewriting_take"]:
        is_promised = equation.params.get("mode") == lax.GatherScatterMode.PROMISE_IN_BOUNDS
        return (is_promised and "_dynamic_slice" not in calls) or is_called_bare(equation)
    return calls[:1] in (["__getitem__"], ["_getitem"]) or calls[:2] == ["op", "_getitem"]


def _without_wrapping(cast: Equation) -> Instruction | None:
    """JAX narrows an index before it reads, and 2**32 + 1 would then pass for 1."""
    source, target = cast.invars[0].aval.dtype, cast.outvars[0].aval.dtype
    if {getattr(each, "kind", "") for each in (source, target)} - {*"iu"}:
        return None
    if np.can_cast(source, target):
        return None
    has, fits = np.iinfo(source), np.iinfo(target)
    low, high = source.type(max(has.min, fits.min)), source.type(min(has.max, fits.max))
    return Instruction(cast, cast.invars, lambda i: bind(cast, cast.params, jnp.clip(i, low, high)))


def _checked(
    y: Array,
    starts: Array,
    axes: Sequence[int],
    shape: Sequence[int],
    sizes: Sequence[int],
    line: str,
    slice_axes: Sequence[int] | None,
) -> Array:
    """Mark all of `y`, or only the slices at fault if told the `slice_axes`.

    `starts` has a column for each of the `axes`. JAX has added the length to a negative one.
    """
    if jnp.issubdtype(y.dtype, jax.dtypes.prng_key):
        bits = _checked(jax.random.key_data(y), starts, axes, shape, sizes, line, None)
        return jax.random.wrap_key_data(bits, impl=jax.random.key_impl(y))
    if starts.dtype.kind == "u":  # beside a signed length, it would wrap
        starts = rows.positions(starts, 0)
    operands = starts, [shape[axis] for axis in axes], [sizes[axis] for axis in axes]
    is_known = all(type(n) is int for n in (*shape, *sizes)) and not holds_tracer(starts)
    if is_known and not is_checked():
        try:
            verify(_in_range(operands))
        except ValueError as error:
            raise ValueError(f"{NAME}: {error} (called at {line})") from None
        return y
    return _CHECK.enforce(operands, _marked(y, operands, slice_axes), line)


@jax.jit(static_argnums=2)  # which also keeps its constants out of a checkpoint's jaxpr
def _marked(y: Array, operands: Any, slice_axes: Shape | None) -> Array:
    with usual_promotion():
        starts, lengths, sizes = map(jnp.asarray, operands)
        ok = _is_inside(starts, lengths, sizes).all(-1)
        return poison(ok.all() if slice_axes is None else jnp.expand_dims(ok, slice_axes), y)


def _is_inside(starts: Any, lengths: Any, sizes: Any) -> Any:
    return (starts >= 0) & (starts <= lengths - sizes)


def _in_range(operands: Any) -> Requirement:
    def fault(starts: np.ndarray, lengths: np.ndarray, sizes: np.ndarray) -> str | None:
        for *place, column in np.argwhere(~_is_inside(starts, lengths, sizes))[:1]:
            i, n = int(starts[*place, column]), int(lengths[column])
            return (
                f"an index is {i - n if i < 0 else i}, but must be from {-n} to"
                f" {n - sizes[column]} on an axis of length {n}"
            )
        return None

    values = tuple(map(jnp.asarray, operands))
    return Requirement(values, lambda *values: _is_inside(*values).all(), fault)


_CHECK = Check(NAME, _in_range)
