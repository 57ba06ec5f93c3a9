"""A matrix product with another kernel for each run of rows, as in a mixture of experts."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_batching import sequential_vmap

from jaxops.core.checks import Requirement, all_of
from jaxops.core.decorator import op
from jaxops.core.dispatcher import dispatched
from jaxops.core.errors import describe, first_element
from jaxops.core.precision import is_inexact, is_narrow
from jaxops.core.types import Arguments, ArrayLike, Shape, Spec
from jaxops.ops.common import rows
from jaxops.ops.common.bounds import traced_if_symbolic
from jaxops.ops.common.promotion import promotable, promoted


@op(family="linalg", indices="group_sizes", linear=("x", "kernels"))
def grouped_matmul(x: ArrayLike, kernels: ArrayLike, group_sizes: ArrayLike) -> Array:
    """Multiply each run of the rows of `x` by its own kernel, as `lax.ragged_dot` does.

    This is the product of a mixture of experts. A NaN stays in its own group. Give it the whole
    batch at once: under `vmap`, it finds the kernels' gradient for each example before it adds them
    up.

    Args:
        x: `[rows, in]`, ordered by group, as `dispatch` gives it.
        kernels: `[groups, in, out]`.
        group_sizes: `[groups]`, the number of rows in each group. They may be traced.

    Returns:
        `[rows, out]`. Rows past the last group are zeros.

    Gradient:
        That of `matmul` within each group, for `x` and `kernels`.

    Raises:
        ValueError: If the shapes do not match, a size is negative, or the sizes add up to more than
            the rows. Under `jit`, a bad traced value makes a float result NaN instead.
        TypeError: If `group_sizes` does not hold integers.

    Examples:
        >>> jo.grouped_matmul(jnp.ones((4, 1)), jnp.array([[[2.0]], [[3.0]]]), [1, 2]).ravel()
        Array([2., 3., 3., 0.], dtype=float32)
    """
    x, kernels = promoted(x, kernels)
    return _products(x, kernels, _fitted(group_sizes, x))


# These two are ops, and each one's rule calls them again, so that no derivative meets their loops.
@op(indices="sizes", linear="x")
def _products(x: Array, kernels: Array, sizes: Array, transposed: bool = False) -> Array:
    return by_group(x, kernels, sizes, transposed)


@op(indices="sizes", linear="g")
def _outer_products(x: Array, g: Array, sizes: Array) -> Array:
    return outer_by_group(x, g, sizes)


@grouped_matmul.backward
def _grouped_matmul_backward(g: Array, x: Array, kernels: Array, group_sizes: Array) -> Any:
    g, x, kernels = promoted(g, x, kernels)
    return _products_backward(g, x, kernels, _fitted(group_sizes, x), False)


@_products.backward
def _products_backward(
    g: Array, x: Array, kernels: Array, sizes: Array, transposed: bool
) -> tuple[Array, Array]:
    dkernels = _outer_products(*((g, x) if transposed else (x, g)), sizes)
    return _products(g, kernels, sizes, not transposed), dkernels


@_outer_products.backward
def _outer_products_backward(d: Array, x: Array, g: Array, sizes: Array) -> tuple[Array, Array]:
    return _products(g, d, sizes, True), _products(x, d, sizes)


@dispatched("grouped_matmul")
def by_group(x: Array, kernels: Array, sizes: Array, transposed: bool) -> Array:
    """JAX's may multiply every kernel by the zeros that it puts in the other groups' rows."""
    kernels = kernels.mT if transposed else kernels
    if not is_inexact(x):
        return _ragged(x, kernels, sizes, _ROWS_BY_KERNELS)
    y = _ragged(x, _finite(kernels), sizes, _ROWS_BY_KERNELS)
    return y + rows.take(_spoilt(kernels).sum(1), _groups(x, sizes), "zero")


@dispatched("grouped_matmul")
def outer_by_group(x: Array, g: Array, sizes: Array) -> Array:
    """Sum the outer products of the rows in each group, as for the gradient of the kernels."""

    def spoilt(y: Array) -> Array:
        return jax.ops.segment_sum(_spoilt(y), _groups(x, sizes), sizes.shape[0])

    y = _ragged(_finite(x), _finite(g), sizes, _ROWS_BY_ROWS)
    return y + spoilt(x)[:, :, None] + spoilt(g)[:, None]


_ROWS_BY_KERNELS = lax.RaggedDotDimensionNumbers((([1], [1]), ([], [])), [0], [0])
_ROWS_BY_ROWS = lax.RaggedDotDimensionNumbers((([0], [0]), ([], [])), [0], [])


def _ragged(a: Array, b: Array, sizes: Array, axes: Any) -> Array:
    @sequential_vmap  # JAX's own rule takes few of the ways to map it
    def product(a: Array, b: Array, sizes: Array) -> Array:
        sums = np.float32 if is_narrow(a.dtype) else None
        return lax.ragged_dot_general(a, b, sizes, axes, preferred_element_type=sums)

    return product(a, b, sizes).astype(a.dtype)


def _finite(x: Array) -> Array:
    return jnp.where(jnp.isfinite(x), x, 0)


def _spoilt(x: Array) -> Array:
    return jnp.where(jnp.isfinite(x), jnp.zeros_like(x), jnp.nan)


def _groups(x: Array, sizes: Array) -> Array:
    """Return the group of each row. Past the last group, that is out of range."""
    return (lax.iota(np.int32, x.shape[0])[:, None] >= sizes.cumsum(dtype=np.int32)).sum(1)


def _fitted(sizes: Array, x: Array) -> Array:
    """Bad sizes, whose results are marked, must not make a loop run long."""
    return jnp.where(all_fit(sizes, x.shape[0]), rows.positions(sizes, x.shape[0]), 0)


def all_fit(sizes: Array, count: Any) -> Array:
    # Each running total is checked, since the last might wrap around into range.
    ends = rows.positions(sizes, count).cumsum()
    return (rows.inside(sizes, count + 1) & rows.inside(ends, count + 1)).all()


@grouped_matmul.prepare
def _match_the_shapes(x: Spec, kernels: Spec, group_sizes: Spec) -> Arguments:
    if x.ndim != 2 or kernels.ndim != 3 or x.shape[1] != kernels.shape[1]:
        raise ValueError(
            f"x is {describe(x)} and kernels {describe(kernels)}, which do not match as [rows, in]"
            " and [groups, in, out]"
        )
    if group_sizes.shape != kernels.shape[:1]:
        raise ValueError(
            f"group_sizes is {describe(group_sizes)}, but needs a size for each of the"
            f" {kernels.shape[0]} kernels"
        )
    return {}


@grouped_matmul.requires
def _sizes_fit(x: Array, kernels: Array, group_sizes: Array) -> Requirement | None:
    count = x.shape[0]

    def fault(sizes: np.ndarray) -> str | None:
        if bad := first_element("group_sizes", sizes, sizes < 0):
            return f"{bad}, but must be at least 0"
        total = sum(sizes.tolist())
        return f"group_sizes add up to {total}, but x has {count} rows" if total > count else None

    values = (traced_if_symbolic(group_sizes, (count,)),)
    fit = Requirement(values, lambda sizes: all_fit(sizes, count), fault)
    return all_of(fit, promotable(x=x, kernels=kernels))


@grouped_matmul.examples
def _one_group(shape: Shape, dtype: np.dtype[Any]) -> list[np.ndarray]:
    return [np.ones(shape, dtype), np.ones((1, shape[1], 2), dtype), np.array(shape[:1], np.int32)]
