"""Dense layers, and `lax.ragged_dot` with the two products in its gradient."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxops.ops.common.batching import in_every_example
from jaxops.ops.common.floats import contract
from jaxops.ops.linalg.grouped_matmul import all_fit, grouped_matmul
from jaxops.ops.linalg.matmul import matmul
from jaxops.rewriting.match import (
    NOT_FLOATS,
    OWN_PRECISION,
    Candidate,
    MatchResult,
    Rewrite,
    has_its_own_precision,
)
from jaxops.rewriting.table import rewrites


@rewrites("dot_general")
def _dense(
    candidate: Candidate, *, dimension_numbers: Any, precision: Any, **_: Any
) -> MatchResult:
    """Only a kernel's gradient gains, and only if it is a sum over several axes."""
    ((features, inputs), batch), (x, kernel) = dimension_numbers, candidate.types
    rows = x.ndim - len(features)
    if candidate.place.outside_grad:
        return None
    is_dense = rows > 1 and not any(map(len, batch)) and [*features] == [*range(rows, x.ndim)]
    if not (
        is_dense and candidate.is_on_floats and x.dtype == kernel.dtype == candidate.result.dtype
    ):
        return None
    shape = candidate.result.shape

    def by_matmul(x: Array, kernel: Array) -> Array:
        matrix = jnp.moveaxis(kernel, inputs, range(len(inputs)))
        x = x.reshape(*shape[:rows], -1)
        return matmul(x, matrix.reshape(x.shape[-1], -1), precision=precision).reshape(shape)

    return Rewrite("matmul", by_matmul)


@rewrites("ragged_dot_general")
def _ragged_dot(
    candidate: Candidate, *, ragged_dot_dimension_numbers: Any, group_offset: Any, **_: Any
) -> MatchResult:
    numbers, result = ragged_dot_dimension_numbers, candidate.result
    summed, batch = numbers.dot_dimension_numbers
    axes = [*summed[0], *summed[1]], [*numbers.rhs_group_dimensions]
    if not candidate.is_on_floats:
        return NOT_FLOATS
    if has_its_own_precision(candidate.equation):
        return OWN_PRECISION
    is_by_rows = candidate.types[0].ndim == 2 and [*numbers.lhs_ragged_dimensions] == [0]
    if not is_by_rows or any(map(len, batch)) or group_offset is not None or axes not in _FORMS:
        return "jaxops has no such product"
    dtype = jnp.result_type(result.dtype, *(each.dtype for each in candidate.types[:2]))

    def by_groups(x: Array, other: Array, sizes: Array) -> Array:
        x, other = x.astype(dtype), other.astype(dtype)
        if axes == _FORMS[2]:
            pullback = jax.vjp(lambda k: _like_jax(x, k, sizes), jnp.zeros(result.shape, dtype))[1]
            return pullback(other)[0]
        return _like_jax(x, other.mT if axes == _FORMS[1] else other, sizes)

    return Rewrite("grouped_matmul" + ", gradient" * (axes == _FORMS[2]), by_groups)


# The axes that are summed, and that of the groups: by kernels, by transposed ones, and by rows.
_FORMS: tuple[Any, ...] = ([1, 1], [0]), ([1, 2], [0]), ([0, 0], [])


def _like_jax(x: Array, kernels: Array, sizes: Array) -> Array:
    """On a CPU, JAX takes any sizes, and lets a NaN in one kernel reach the rows of all."""
    holds = all_fit(sizes, len(x)) & jnp.isfinite(lax.stop_gradient(kernels).sum())
    return lax.cond(in_every_example(holds), grouped_matmul, _by_formula, x, kernels, sizes)


@jax.checkpoint  # whose memory is set aside even where it does not run
def _by_formula(x: Array, kernels: Array, sizes: Array) -> Array:
    @jax.checkpoint
    def add_group(y: Array, group: tuple[Array, ...]) -> Any:
        (kernel, start, end), rows = group, jnp.arange(len(x))[:, None]
        return y + contract(
            "ri,io->ro", jnp.where((start <= rows) & (rows < end), x, 0), kernel
        ), None

    zeros = jnp.zeros((len(x), kernels.shape[2]), jnp.promote_types(x.dtype, "float32"))
    y, _ = lax.scan(add_group, zeros, (kernels, sizes.cumsum() - sizes, sizes.cumsum()))
    return y.astype(x.dtype)
