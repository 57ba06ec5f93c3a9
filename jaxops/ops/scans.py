"""Running totals along an axis. They keep the dtype, and half types accumulate in float32."""

from collections.abc import Callable

from jax import Array

from jaxops.core.attributes import one_axis
from jaxops.core.op import op
from jaxops.core.precision import widened
from jaxops.core.types import Arguments, ArrayLike, Axis, Spec
from jaxops.ops.kernels import running


@op(arrays="x", nd4j="cumsum", tensorflow="Cumsum", onnx="CumSum")
def cumsum(x: ArrayLike, axis: Axis, *, exclusive: bool = False, reverse: bool = False) -> Array:
    """Return the running sums along `axis`, from its end if `reverse`.

    `exclusive` leaves each element out of its own sum. An infinity or a NaN reaches only the sums
    that include it. The gradient is the running sum in the other direction.

    >>> jo.cumsum([1, 2, 3], 0, exclusive=True, reverse=True)
    Array([5, 3, 0], dtype=int32)
    """
    return _accumulating(x, lambda x: running.sums(x, int(axis), exclusive, reverse))


@cumsum.backward
def _cumsum_backward(g: Array, axis: int, exclusive: bool, reverse: bool) -> Array:
    return running.sums(widened(g), axis, exclusive, not reverse)


@op(arrays="x", nd4j="cumprod", tensorflow="Cumprod")
def cumprod(x: ArrayLike, axis: Axis, *, exclusive: bool = False, reverse: bool = False) -> Array:
    """Return the running products along `axis`, with the options of `cumsum`.

    The gradient divides by nothing, so it is right at zeros and where a product underflows.

    >>> jax.grad(lambda x: jo.cumprod(x, 0).sum())(jnp.array([2.0, 0.0, 3.0]))
    Array([1., 8., 0.], dtype=float32)
    """
    return _accumulating(x, lambda x: _products(x, int(axis), exclusive, reverse))


@cumprod.backward
def _cumprod_backward(g: Array, x: Array, axis: int, exclusive: bool, reverse: bool) -> Array:
    g, x = widened(g), widened(x)
    g = running.shifted(g, 0, axis, not reverse) if exclusive else g
    # The factor after each; an exclusive product never reaches the last one.
    factors = running.shifted(x, 1, axis, reverse) if exclusive else x
    for _ in range(1 + exclusive):
        factors = running.shifted(factors, 0, axis, not reverse)
    return _products(x, axis, True, reverse) * running.recurrence(factors, g, axis, not reverse)


@cumsum.prepare
@cumprod.prepare
def _find_the_axis(x: Spec, axis: int, exclusive: bool, reverse: bool) -> Arguments:
    return dict(axis=one_axis(axis, x.ndim), exclusive=bool(exclusive), reverse=bool(reverse))


def _accumulating(x: Array, scan: Callable[[Array], Array]) -> Array:
    x = x.astype(int) if x.dtype == bool else x
    return scan(widened(x)).astype(x.dtype)


def _products(x: Array, axis: int, exclusive: bool, reverse: bool) -> Array:
    inclusive = running.products(x, axis, reverse)
    return running.shifted(inclusive, 1, axis, reverse) if exclusive else inclusive
