"""Running totals along an axis.

Integers of under 32 bits are widened, as in `sum`, and half types accumulate in float32.
"""

from typing import Any

from jax import Array

from jaxops.core.attributes import one_axis
from jaxops.core.decorator import op
from jaxops.core.types import Arguments, ArrayLike, Axis, Spec
from jaxops.ops.common import cumulative
from jaxops.ops.common.floats import as_totals
from jaxops.ops.reduce import running_products


@op(
    family="reduce",
    arrays="x",
    upcast=True,
    linear="x",
    nd4j="cumsum",
    tensorflow="Cumsum",
    onnx="CumSum",
)
def cumsum(x: ArrayLike, axis: Axis, *, exclusive: bool = False, reverse: bool = False) -> Array:
    """Return the running sums along an axis.

    Half types are added in float32. An infinity or a NaN reaches only the sums that include it.

    Args:
        x: An array with at least one axis.
        axis: The axis to run along.
        exclusive: Whether to leave each element out of its own result.
        reverse: Whether to run from the end.

    Returns:
        An array in the shape of `x`. Integers have at least 32 bits.

    Gradient:
        The running sums of the cotangent, in the other direction.

    Raises:
        ValueError: If `axis` is out of range.
        TypeError: If `axis` is not a static integer.

    Examples:
        >>> jo.cumsum([1, 2, 3], 0, exclusive=True, reverse=True)
        Array([5, 3, 0], dtype=int32)
    """
    return cumulative.sums(as_totals(x), int(axis), exclusive, reverse)


@cumsum.backward
def _cumsum_backward(g: Array, axis: int, exclusive: bool, reverse: bool) -> Array:
    return cumsum(g, axis, exclusive=exclusive, reverse=not reverse)


@op(family="reduce", arrays="x", upcast=True, nd4j="cumprod", tensorflow="Cumprod", onnx="CumProd")
def cumprod(x: ArrayLike, axis: Axis, *, exclusive: bool = False, reverse: bool = False) -> Array:
    """Return the running products along an axis.

    Each product that fits the dtype comes out, even if an earlier one overflows.

    Args:
        x: An array with at least one axis.
        axis: The axis to run along.
        exclusive: Whether to leave each element out of its own result.
        reverse: Whether to run from the end.

    Returns:
        An array in the shape of `x`. Integers have at least 32 bits.

    Gradient:
        It is found without dividing, so it is right at zeros.

    Raises:
        ValueError: If `axis` is out of range.
        TypeError: If `axis` is not a static integer.

    Examples:
        >>> jax.grad(lambda x: jo.cumprod(x, 0).sum())(jnp.array([2.0, 0.0, 3.0]))
        Array([1., 8., 0.], dtype=float32)
    """
    along: Any = axis
    x = cumulative.shifted(x, 1, along, reverse) if exclusive else x
    return running_products.values(as_totals(x), along, reverse)


@cumprod.backward
def _cumprod_backward(g: Array, x: Array, axis: int, exclusive: bool, reverse: bool) -> Array:
    x = cumulative.shifted(x, 1, axis, reverse) if exclusive else x
    dx = running_products.gradient(x, g, axis, reverse)
    return cumulative.shifted(dx, 0, axis, not reverse) if exclusive else dx


@cumsum.prepare
@cumprod.prepare
def _find_the_axis(x: Spec, axis: int, exclusive: bool, reverse: bool) -> Arguments:
    return dict(axis=one_axis(axis, x.ndim), exclusive=bool(exclusive), reverse=bool(reverse))
