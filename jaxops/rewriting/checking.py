"""Giving a plain `x[i]` jaxops' contract for an index out of range, which JAX would clamp."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.checks import Requirement, poison, report, verify
from jaxops.core.compat import Tracer
from jaxops.core.flags import usual_promotion
from jaxops.rewriting.compat import Equation
from jaxops.rewriting.sources import called_through, came_through, line_in_a_library, line_of
from jaxops.rewriting.steps import Step, bind

NAME = "x[i]"


def with_checked_index(equation: Equation) -> Step | None:
    """Return the step that checks the equation's indices, if it is a plain `x[i]`."""
    if equation.primitive.name not in ("gather", "dynamic_slice") or not _is_plain(equation):
        return None
    line, params = line_of(equation) or line_in_a_library(equation), equation.params
    sizes = params["slice_sizes"]

    def checked_slice(x: Array, *starts: Array) -> list[Array]:
        y = bind(equation, params, x, *starts)[0]
        return [_checked(y, jnp.stack(starts), range(x.ndim), x.shape, sizes, line, None)]

    def checked_gather(x: Array, indices: Array) -> list[Array]:
        # The value is the same, but without "clip" the gradient would drop the marked rows.
        y = bind(equation, params | dict(mode=lax.GatherScatterMode.CLIP), x, indices)[0]
        numbers = params["dimension_numbers"]
        within = numbers.offset_dims if came_through("vmap", equation) else None
        return [_checked(y, indices, numbers.start_index_map, x.shape, sizes, line, within)]

    is_gather = equation.primitive.name == "gather"
    return Step(equation, equation.invars, checked_gather if is_gather else checked_slice)


def _is_plain(equation: Equation) -> bool:
    """The equation cannot tell: `x[i]` gives the same ones as `lax.dynamic_slice` and `"clip"`."""
    calls = called_through(equation)
    return calls[:1] == ["__getitem__"] or calls[:2] == ["op", "_getitem"]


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

    def inside(starts: Any, lengths: Any) -> Any:
        lasts = lengths - np.array([sizes[axis] for axis in axes], np.int32)
        return (starts >= 0) & (starts <= lasts)

    def fault(starts: np.ndarray, lengths: np.ndarray) -> str | None:
        for *place, column in np.argwhere(~inside(starts, lengths))[:1]:
            i, n, axis = int(starts[*place, column]), int(lengths[column]), axes[column]
            return (
                f"an index is {i - n if i < 0 else i}, but must be from {-n} to {n - sizes[axis]}"
                f" on an axis of length {n}"
            )
        return None

    known = [shape[axis] for axis in axes]
    lengths = (np if all(type(n) is int for n in known) else jnp).array(known, np.int32)
    requirement = Requirement((starts, lengths), lambda *values: inside(*values).all(), fault)
    if not isinstance(starts, Tracer) and not isinstance(lengths, Tracer):
        try:
            verify(requirement)
        except ValueError as error:
            raise ValueError(f"{NAME}: {error} (called at {line})") from None
        return y
    with usual_promotion():
        report(NAME, requirement, line)
        ok = inside(starts, lengths).all(-1)
        return poison(ok.all() if slice_axes is None else jnp.expand_dims(ok, slice_axes), y)
