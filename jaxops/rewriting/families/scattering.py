"""Writing rows at indices, where autodiff spends most on finding which write counted."""

from typing import Any

from jax import Array, lax

from jaxops.ops.index.scatter import scatter_max, scatter_min, scatter_update
from jaxops.rewriting.sites import LARGE, NO_GAIN, Rewrite, Site, Verdict
from jaxops.rewriting.table import rewrites

OPS = {"scatter": scatter_update, "scatter-max": scatter_max, "scatter-min": scatter_min}


@rewrites(*OPS)
def _rows(
    site: Site, *, dimension_numbers: Any, mode: Any, unique_indices: bool, **params: Any
) -> Verdict:
    (x, indices, updates), op = site.types, OPS[site.equation.primitive.name]
    window = tuple(range(indices.ndim - 1, updates.ndim))
    is_by_row = dimension_numbers == lax.ScatterDimensionNumbers(window, (0,), (0,))
    if not is_by_row or updates.shape[indices.ndim - 1 :] != x.shape[1:] or not site.is_on_floats:
        return None
    if op is scatter_update and params["update_jaxpr"] is not None:  # as `.at[i].apply` has
        return None
    is_narrow = op is scatter_update and x.size < 32 * x.shape[0]
    if unique_indices or is_narrow or updates.size < max(LARGE, x.size // 4):
        return NO_GAIN
    out_of_range: Any = "clip" if mode == lax.GatherScatterMode.CLIP else "zero"

    def by_rows(x: Array, indices: Array, updates: Array) -> Array:
        return op(x, indices[..., 0], updates, out_of_range=out_of_range)

    return Rewrite(op.__name__, by_rows)
