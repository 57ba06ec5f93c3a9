"""Matrix products in half types, which an accelerator multiplies quickly and a CPU slowly."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.dispatcher import dispatched
from jaxops.core.implementation import Implementation, never
from jaxops.core.precision import is_narrow, upcast
from jaxops.core.samples import Sample, normal
from jaxops.ops.common.floats import real_floats

F = TypeVar("F", bound=Callable[..., Any])


def product(a: Array, b: Array) -> Array:
    """Return `a @ b`. If either has a half type, both take that, and the sums float32."""
    if not (narrow := [x.dtype for x in (a, b) if is_narrow(x.dtype)]):
        return a @ b
    return jnp.matmul(a.astype(narrow[0]), b.astype(narrow[0]), preferred_element_type=np.float32)


def factors_and_terms(factors: dict[str, Any], **terms: Any) -> tuple[list[Any], list[Any]]:
    """Promote real arrays to the type of their sums. Factors of a half type stay in that."""
    own = real_floats(**factors)
    wide, *others = real_floats(sums=upcast(own[0]), **terms)
    if wide.dtype != upcast(own[0]).dtype:
        own = jax.tree.map(lambda x: x.astype(wide.dtype), own)
    return own, others


def upcast_on_a_cpu(function: F) -> F:
    """Decorate a function that takes half types for its products, and gives float32."""

    @functools.wraps(function)
    def either(*args: Any) -> Any:
        has_halves = any(map(_is_half, jax.tree.leaves(args)))
        return _called(function, args) if has_halves else function(*args)

    return cast(F, either)


def _is_half(x: Any) -> bool:
    return isinstance(x, jax.Array) and is_narrow(x.dtype)


@dispatched("gru linear_cross_entropy lstm")
def _called(function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    return function(*args)


in_float32 = Implementation(
    "float32",
    "Widens half types once, ahead of the loop that multiplies them.",
    needs_whole_arrays=False,
    beats_jax=never,
    samples=[
        Sample(
            "lstm",
            normal(16, 32, 32, dtype="float16"),
            *[normal(32, 128, std=0.1, dtype="float16")] * 2,
        )
    ],
)


@_called.implement(in_float32)
def _upcast_first(function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    return function(*jax.tree.map(lambda x: upcast(x) if _is_half(x) else x, args))
