"""Writing rows at indices, where autodiff spends most on finding which write counted."""

from typing import Any

from jax import Array, lax

from jaxops.ops.index.scatter import scatter_max, scatter_min, scatter_update
from jaxops.rewriting.match import Candidate, MatchResult, Rewrite
from jaxops.rewriting.table import rewrites

OPS = {"scatter": scatter_update, "scatter-max": scatter_max, "scatter-min": scatter_min}


@rewrites(*OPS)
def _rows(
    candidate: Candidate, *, dimension_numbers: Any, mode: Any, unique_indices: bool, **params: Any
) -> MatchResult:
    (x, indices, updates), op = candidate.types, OPS[candidate.equation.primitive.name]
    window = tuple(range(indices.ndim - 1, updates.ndim))
    is_by_row = dimension_numbers == lax.ScatterDimensionNumbers(window, (0,), (0,))
    if (
        not is_by_row
        or updates.shape[indices.ndim - 1 :] != x.shape[1:]
        or not candidate.is_on_floats
    ):
        return None
    if op is scatter_update and params["update_jaxpr"] is not None:  # as `.at[i].apply` has
        return None
    if unique_indices:
        return "its indices are unique, so autodiff need not find which write counted"
    out_of_range: Any = "clip" if mode == lax.GatherScatterMode.CLIP else "zero"

    def by_rows(x: Array, indices: Array, updates: Array) -> Array:
        return op(x, indices[..., 0], updates, out_of_range=out_of_range)

    return Rewrite(op.__name__, by_rows)
