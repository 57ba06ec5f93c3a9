"""Permutations, held as arrays of positions."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.attributes import one_axis
from jaxops.core.checks import Assured, Requirement, poison
from jaxops.core.decorator import op
from jaxops.core.dispatcher import dispatched
from jaxops.core.errors import describe, first_element
from jaxops.core.implementation import Implementation
from jaxops.core.index_ranges import IndexRange, permutes
from jaxops.core.samples import Sample, permutations
from jaxops.core.traced_checks import report
from jaxops.core.types import Arguments, ArrayLike, Axis, Shape, Spec
from jaxops.ops.common import rows


@op(
    family="index",
    overflows=False,
    nd4j=("invert_permutation", "InvertPermutation"),
    tensorflow="InvertPermutation",
)
def invert_permutation(p: ArrayLike, axis: Axis | None = None) -> Array:
    """Return the permutation that undoes `p`, so that `out[p[i]] = i`, in linear time.

    Args:
        p: A permutation of 0 to `n - 1`, as integers or whole-number floats. Its shape is `[n]`,
            `[1, n]` or `[n, 1]`, unless you give `axis`.
        axis: With this, `p` may have any shape, and holds a permutation along this axis for each
            position on the others.

    Returns:
        The inverse, in the shape and dtype of `p`.

    Gradient:
        An integer `p` has none. A float `p` has ND4J's rule, which is not a derivative: the
        cotangent is itself inverted as a permutation. A cotangent of zeros gives zeros, and any
        other that is not a permutation gives NaN. Forward mode gives zeros.

    Raises:
        ValueError: If a value is repeated, out of range or fractional, the shape is none of those,
            or the dtype cannot hold `n - 1` exactly. Under `jit`, a bad traced value makes a float
            result NaN instead.
        TypeError: If `p` holds booleans or complex numbers.

    Examples:
        >>> jo.invert_permutation([3, 4, 0, 2, 1])
        Array([2, 4, 3, 0, 1], dtype=int32)
    """
    return _inverse(p, one_axis(axis, p.ndim)).astype(p.dtype)


@invert_permutation.backward
def _invert_permutation_backward(g: Array, axis: int) -> Array:
    unused = (g == 0).all(axis, keepdims=True)
    identity = jax.lax.broadcasted_iota(g.dtype, g.shape, axis)
    requirement = _permutation("gradient", jnp.where(unused, identity, g), axis)
    ok = requirement.holds(*requirement.values)
    report("invert_permutation", requirement)
    return poison(ok, jnp.where(unused, 0, _inverse(g, axis)).astype(g.dtype))


@invert_permutation.prepare
def _find_permutation_axis(p: Spec, axis: int | None) -> Arguments:
    shape = p.shape
    if axis is None:
        if len(shape) != 1 and not (len(shape) == 2 and 1 in shape):
            raise ValueError(
                f"p must have shape [n], [1, n] or [n, 1], got {list(shape)}; for a batch of"
                " permutations, give axis"
            )
        axis = 1 if len(shape) == 2 and shape[0] == 1 else 0
    axis = one_axis(axis, len(shape))
    _require_room(p.dtype, shape[axis])
    return dict(axis=axis)


@invert_permutation.requires
def _p_is_a_permutation(p: Array, axis: int) -> Requirement:
    return _permutation("p", p, axis)


@invert_permutation.index_range
def _gives_a_permutation(p: Array, axis: int) -> IndexRange | None:
    is_whole = jnp.issubdtype(p.dtype, jnp.integer)  # a float's marker raises nothing
    return IndexRange(p.shape[axis], axis) if is_whole else None


@invert_permutation.examples
def _identity_permutations(shape: Shape, dtype: np.dtype[Any]) -> tuple[np.ndarray]:
    axis = 0 if len(shape) == 2 and shape[1] == 1 else one_axis(-1, len(shape))
    _require_room(dtype, shape[axis])
    return (np.indices(shape)[axis].astype(dtype),)


@op(family="index", indices="perm", linear="x", overflows=False)
def apply_permutation(
    x: ArrayLike, perm: ArrayLike, axis: Axis = 0, *, inverse: bool = False
) -> Array:
    """Reorder `x` along an axis by a permutation, which is validated.

    Args:
        x: An array with `n` elements along `axis`.
        perm: `[n]` integers, or a batch of permutations that lines up with the leading axes of `x`,
            as `[batch, n]` does with `[batch, n, features]` for `axis=1`.
        axis: The axis to reorder.
        inverse: Whether to undo the permutation instead.

    Returns:
        `x[perm]` along `axis`, in the shape of `x`.

    Gradient:
        The cotangent is reordered the other way. That is a gather, where autodiff would scatter and
        add.

    Raises:
        ValueError: If `perm` is not a permutation, or its shape does not line up with `x`. Under
            `jit`, a bad traced value makes a float result NaN instead.
        TypeError: If `perm` does not hold integers.

    Examples:
        >>> jo.apply_permutation([10, 20, 30], [2, 0, 1])
        Array([30, 10, 20], dtype=int32)
    """
    return _permute(x, perm, int(axis), inverse)


@apply_permutation.backward
def _apply_permutation_backward(g: Array, perm: Array, axis: int, inverse: bool) -> Array:
    return _permute(g, perm, axis, not inverse)


@apply_permutation.prepare
def _line_up(x: Spec, perm: Spec, axis: int) -> Arguments:
    axis = one_axis(axis, x.ndim)
    shape = (1,) * axis + perm.shape if perm.ndim == 1 else perm.shape
    broadcasts = all(size in (1, n) for size, n in zip(shape, x.shape, strict=False))
    if not (axis < len(shape) <= x.ndim and shape[axis] == x.shape[axis] and broadcasts):
        raise ValueError(
            f"perm is {describe(perm)}, but to permute axis {axis} of {describe(x)} it must have"
            f" shape [{x.shape[axis]}], or line up with the axes of x as far as that one"
        )
    _require_room(perm.dtype, x.shape[axis])
    return dict(axis=axis)


@apply_permutation.requires
def _perm_is_a_permutation(x: Array, perm: Array, axis: int) -> Requirement:
    requirement = _permutation("perm", perm, 0 if perm.ndim == 1 else axis)

    def each_holds(perm: Array) -> Array:
        return jnp.expand_dims(requirement.holds(perm), range(perm.ndim, x.ndim))

    return requirement._replace(holds=each_holds)


@apply_permutation.examples
def _reversed_rows(shape: Shape, dtype: np.dtype[Any]) -> tuple[np.ndarray, np.ndarray]:
    return np.ones(shape, dtype), np.arange(shape[0], dtype=np.int32)[::-1]


def _permute(x: Array, perm: Array, axis: int, inverse: bool) -> Array:
    if perm.ndim == 1:
        return rows.take(x, _inverse(perm, 0) if inverse else perm, "clip", axis)
    return rows.take_along(x, _inverse(perm, axis) if inverse else perm, axis)


@op(family="index", differentiable=(), overflows=False)
def is_permutation(p: ArrayLike, axis: Axis = -1) -> Array:
    """Say whether `p` holds each of 0 to `n - 1` once, for each vector along `axis`.

    Args:
        p: Integers or floats, with `n` elements along `axis`.
        axis: The axis along which the vectors lie.

    Returns:
        Booleans in the shape of `p`, less that axis.

    Gradient:
        None. The result is booleans.

    Raises:
        ValueError: If `axis` is out of range.
        TypeError: If `p` holds booleans or complex numbers.

    Examples:
        >>> jo.is_permutation([[1, 0], [1, 1]])
        Array([ True, False], dtype=bool)
    """
    if p.dtype.kind in "bc":
        raise TypeError(f"p must hold integers or floats, got {p.dtype}")
    axis = one_axis(axis, p.ndim)
    return _permutation("p", p, axis).holds(p).squeeze(axis)


def _require_room(dtype: np.dtype[Any], n: int) -> None:
    """Refuse a dtype that cannot hold every position below `n`."""
    if jnp.issubdtype(dtype, jnp.integer):
        largest = jnp.iinfo(dtype).max
    elif jnp.issubdtype(dtype, jnp.floating):
        largest = 2 ** (jnp.finfo(dtype).nmant + 1)
    else:
        raise TypeError(f"p must hold integers or whole-number floats, got {dtype}")
    if jax.export.is_symbolic_dim(n):
        return
    if n >= 2**31:
        raise ValueError(f"there are {n} positions, but they are counted in int32")
    if n - 1 > largest:
        raise ValueError(
            f"there are {n} positions, but {dtype} counts exactly only up to {largest}; use a wider"
            " dtype"
        )


def _inverse(p: Array, axis: int) -> Array:
    """Invert along `axis`. A position that no valid entry of `p` names is left at -1."""
    n = p.shape[axis]
    if jnp.issubdtype(p.dtype, jnp.floating):
        p = jnp.where(p == jnp.floor(p), p, -1)
    if p.itemsize > 4:  # JAX would wrap the indices to 32 bits
        p = jnp.where((p >= 0) & (p < n), p, n)

    return jnp.moveaxis(_inverse_of_rows(jnp.moveaxis(p.astype(np.int32), axis, -1)), -1, axis)


@dispatched("apply_permutation invert_permutation is_permutation")
def _inverse_of_rows(p: Array) -> Array:
    order = jax.lax.broadcasted_iota(np.int32, p.shape, p.ndim - 1)
    return jnp.vectorize(_write, signature="(n),(n)->(n)")(p, order)


flat = Implementation(
    "flat",
    "Inverts a batch of permutations in one scatter, not row by row.",
    supports=lambda call: (
        (call.p.ndim > 1 and call.p.size < 2**31) or "it takes a batch that int32 can count"
    ),
    samples=[Sample("invert_permutation", permutations(256, 256), axis=1)],
)


@_inverse_of_rows.implement(flat)
def _in_one_scatter(p: Array) -> Array:
    order = jax.lax.broadcasted_iota(np.int32, p.shape, p.ndim - 1)
    starts = jnp.arange(p.size, dtype=np.int32).reshape(p.shape) - order
    places = jnp.where((p >= 0) & (p < p.shape[-1]), starts + p, -1)
    return _write(places.ravel(), order.ravel()).reshape(p.shape)


def _write(places: Array, values: Array) -> Array:
    slots = jnp.full_like(places, -1).at[places]
    return slots.set(values, mode="drop", wrap_negative_indices=False)


def _permutation(name: str, p: Array, axis: int) -> Requirement:
    """Require a permutation along `axis`. XLA shares the scatter with an op that inverts `p`."""

    def holds(p: Array) -> Array:
        """On a CPU, a sum of floats is far quicker than a minimum of integers."""
        return (_inverse(p, axis) < 0).astype(np.float32).sum(axis, keepdims=True) == 0

    kind = Assured if permutes(p, axis) else Requirement
    return kind((p,), holds, functools.partial(_permutation_fault, name, axis))


def _permutation_fault(name: str, axis: int, p: np.ndarray) -> str | None:
    n = p.shape[axis]
    if p.ndim == 1 and n <= 64 and sorted(p.tolist()) == list(range(n)):
        return None  # for so few values, NumPy's overhead would cost more than the op
    rule = f"a permutation holds each of 0 to {n - 1} once"
    with np.errstate(invalid="ignore"):
        positions = p.astype(np.intp)
    if fault := first_element(name, p, (positions != p) | (positions < 0) | (positions >= n)):
        return f"{fault}; {rule}"
    seen = np.zeros(p.shape, bool)
    np.put_along_axis(seen, positions, True, axis)
    if seen.all():
        return None
    order = positions.argsort(axis, kind="stable")
    ranked = np.take_along_axis(positions, order, axis)
    repeated = np.empty(p.shape, bool)
    np.put_along_axis(repeated, order, np.diff(ranked, axis=axis, prepend=-1) == 0, axis)
    return f"{first_element(name, p, repeated)}, a repeat; {rule}"
