"""Linear systems, inverses and determinants. Each rule reuses the forward pass's factors."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.compat import max_dim, min_dim
from jaxops.core.decorator import op
from jaxops.core.errors import describe
from jaxops.core.types import Arguments, ArrayLike, Shape, Spec
from jaxops.ops.common.batching import in_every_example
from jaxops.ops.common.floats import as_float, as_floats, real_float, real_floats
from jaxops.ops.common.overflow import is_normal
from jaxops.ops.linalg import matrices
from jaxops.ops.linalg.matrices import TRAITS, diagonal_of, dot, under
from jaxops.ops.reduce import products


class Factors(NamedTuple):
    """The rows of a square matrix, in `order`, are the product of the two `packed` triangles."""

    packed: Array
    swaps: Array
    order: Array

    @classmethod
    def of(cls, a: Array) -> "Factors":
        return cls(*lax.linalg.lu(a))

    def solve(self, b: Array) -> Array:
        packed, b = matrices.with_one_batch(self.packed, b)
        b = _rows_in(self.order, b)
        return under(packed, under(packed, b, lower=True, unit_diagonal=True))

    def solve_transposed(self, b: Array) -> Array:
        b = under(self.packed, b, transpose_a=True)
        b = under(self.packed, b, lower=True, unit_diagonal=True, transpose_a=True)
        return _rows_in(jnp.argsort(self.order), b)

    def inverse(self) -> Array:
        return self.solve(jnp.eye(self.packed.shape[-1], dtype=self.packed.dtype))

    def sign(self) -> Array:
        """That of the permutation."""
        parity = (self.swaps != jnp.arange(self.swaps.shape[-1])).sum(-1) % 2
        return (1 - 2 * parity).astype(self.packed.dtype)

    def determinant(self) -> Array:
        return self.sign() * products.product(diagonal_of(self.packed), (self.packed.ndim - 2,))


def _rows_in(order: Array, b: Array) -> Array:
    order = jnp.broadcast_to(order, b.shape[:-1])[..., None]
    return jnp.take_along_axis(b, order, -2, mode="promise_in_bounds")


@op(**TRAITS, linear="b", nd4j="solve", tensorflow="MatrixSolve")
def solve(a: ArrayLike, b: ArrayLike) -> Array:
    """Return the `x` for which `a @ x` is `b`.

    Args:
        a: `[..., n, n]`.
        b: One vector `[n]`, or matrices `[..., n, k]`. The batch axes broadcast with those of `a`.

    Returns:
        `[..., n]` or `[..., n, k]`. A singular matrix gives infinities or NaN, as in JAX.

    Gradient:
        `b` gets `db = solve(a.mT, g)` and `a` gets `-db @ x.mT`, from the forward pass's factors.

    Raises:
        ValueError: If `a` is not square, or `b` does not match it.

    Examples:
        >>> jo.linalg.solve([[2, 0], [0, 4]], [2, 2])
        Array([1. , 0.5], dtype=float32)
    """
    return _solved(a, b)[0]


@solve.forward_pass
def _solved(a: Array, b: Array) -> tuple[Array, tuple[Factors, Array]]:
    a, b = as_floats(a, b)
    factors = Factors.of(a)
    x = factors.solve(_as_columns(b, b))
    return _as_given(x, b), (factors, x)


@solve.backward
def _solve_backward(g: Array, b: Array, residuals: tuple[Factors, Array]) -> tuple[Array, Array]:
    factors, x = residuals
    db = factors.solve_transposed(_as_columns(g, b))
    return -dot(db, x.mT), _as_given(db, b)


@op(**TRAITS, linear="b", nd4j="triangular_solve", tensorflow="MatrixTriangularSolve")
def solve_triangular(
    a: ArrayLike, b: ArrayLike, *, lower: bool = False, unit_diagonal: bool = False
) -> Array:
    """Return the `x` for which `a @ x` is `b`, reading only one triangle of `a`.

    Args:
        a: `[..., n, n]`.
        b: One vector `[n]`, or matrices `[..., n, k]`. The batch axes broadcast with those of `a`.
        lower: Whether to read the lower triangle, and not the upper.
        unit_diagonal: Whether to take the diagonal as ones, without reading it.

    Returns:
        `[..., n]` or `[..., n, k]`.

    Gradient:
        That of `solve`. The elements that are not read get 0.

    Raises:
        ValueError: If `a` is not square, or `b` does not match it.

    Examples:
        >>> jo.linalg.solve_triangular([[2, 9], [2, 4]], [2, 4], lower=True)
        Array([1. , 0.5], dtype=float32)
    """
    a, b = as_floats(a, b)
    return _as_given(under(a, _as_columns(b, b), lower=lower, unit_diagonal=unit_diagonal), b)


@solve_triangular.backward
def _solve_triangular_backward(
    g: Array, a: Array, b: Array, out: Array, lower: bool, unit_diagonal: bool
) -> tuple[Array, Array]:
    a, g, x = a.astype(g.dtype), _as_columns(g, b), _as_columns(out, b)
    db = under(a, g, lower=lower, unit_diagonal=unit_diagonal, transpose_a=True)
    da, k = -dot(db, x.mT), int(unit_diagonal)
    return jnp.tril(da, -k) if lower else jnp.triu(da, k), _as_given(db, b)


class LeastSquares(NamedTuple):
    x: Array
    residuals: Array
    rank: Array
    singular_values: Array


@op(**TRAITS, nd4j="lstsq", tensorflow="MatrixSolveLs")
def lstsq(a: ArrayLike, b: ArrayLike) -> LeastSquares:
    """Return the shortest `x` that brings `a @ x` nearest to `b`.

    A singular value counts as 0 if it is below the largest one, times the dtype's epsilon, times
    the longer side of `a` or twice the shorter, whichever is less.

    Args:
        a: `[..., m, n]`.
        b: One vector `[m]`, or matrices `[..., m, k]`.

    Returns:
        The named tuple `(x, residuals, rank, singular_values)`, as in JAX. `x` is `[..., n]` or
        `[..., n, k]`, and `residuals` is the sum of the squared errors.

    Gradient:
        Both arrays have one, which holds the rank fixed.

    Raises:
        ValueError: If `b` does not have the rows of `a`.
        TypeError: If an array is complex.

    Examples:
        >>> jo.linalg.lstsq([[1], [1]], [1, 3]).x.round(3)
        Array([2.], dtype=float32)
    """
    return _fitted(a, b)[0]


@lstsq.forward_pass
def _fitted(a: Array, b: Array) -> tuple[LeastSquares, tuple[Array, ...]]:
    a, b = real_floats(a=a, b=b)
    a = matrices.with_one_batch(a, _as_columns(b, b))[0]
    u, s, vh = matrices.if_finite(_svd_that_shows_the_rank, a)
    counts = ~_are_lost(s, min_dim(max_dim(*a.shape[-2:]), 2 * s.shape[-1]))
    inverse = dot(vh.mT * (counts / jnp.where(counts, s, 1))[..., None, :], u.mT)
    x = dot(inverse, _as_columns(b, b))
    errors = _as_columns(b, b) - dot(a, x)
    fit = LeastSquares(_as_given(x, b), (errors * errors).sum(-2), counts.sum(-1), s)
    return fit, (u, vh, inverse, x, errors)


def _are_lost(s: Array, roundings: Any) -> Array:
    return s <= jnp.finfo(s.dtype).eps * roundings * s[..., :1]


def _svd_that_shows_the_rank(a: Array) -> tuple[Array, ...]:
    """Along a long side, roundings add up to more than a small singular value.

    Turned by the vectors first found, the matrix has small columns, which keep their own digits.
    """
    u, s, vh = lax.linalg.svd(a, full_matrices=False)

    def again() -> tuple[Array, ...]:
        is_wide = type(a.shape[-1]) is type(a.shape[-2]) is int and a.shape[-1] > a.shape[-2]
        left, values, right = lax.linalg.svd(
            dot(u.mT, a) if is_wide else dot(a, vh.mT), full_matrices=False
        )
        return (dot(u, left), values, right) if is_wide else (left, values, dot(right, vh))

    longest = max_dim(*a.shape[-2:])
    if type(a.size) is int and longest <= 2 * s.shape[-1]:
        return u, s, vh
    return lax.cond(in_every_example(~_are_lost(s, longest).any()), lambda: (u, s, vh), again)


@lstsq.backward
def _lstsq_backward(
    g: LeastSquares, a: Array, b: Array, residuals: tuple[Array, ...]
) -> tuple[Array, Array]:
    (u, vh, inverse, x, errors), dx = residuals, _as_columns(g.x, b)
    pulled = dot(inverse.mT, dx)
    db = pulled + 2 * errors * g.residuals[..., None, :]
    outside = dx - dot(a.mT, pulled)
    da = dot(errors, dot(inverse, pulled).mT) + dot(inverse.mT, x, outside.mT) - dot(db, x.mT)
    return da + dot(u * g.singular_values[..., None, :], vh), _as_given(db, b)


def _as_columns(x: Array, b: Array) -> Array:
    return x[..., None] if b.ndim == 1 else x


def _as_given(x: Array, b: Array) -> Array:
    return x[..., 0] if b.ndim == 1 else x


@lstsq.prepare
def _match_the_rows(a: Spec, b: Spec) -> Arguments:
    matrices.is_a_matrix(a)
    if not b.ndim or b.shape[-min(b.ndim, 2)] != a.shape[-2]:
        raise ValueError(f"b is {describe(b)}, but needs the rows of a, {describe(a)}")
    return {}


@solve.prepare
@solve_triangular.prepare
def _match_the_system(a: Spec, b: Spec) -> Arguments:
    return matrices.is_square(a) | _match_the_rows(a, b)


@op(**TRAITS, nd4j="matrix_inverse", tensorflow="MatrixInverse")
def inv(a: ArrayLike) -> Array:
    """Return the inverse of each matrix.

    Args:
        a: `[..., n, n]`.

    Returns:
        `[..., n, n]`. A singular matrix gives infinities or NaN, as in JAX.

    Gradient:
        `-y.mT @ g @ y.mT`, where `y` is the inverse.

    Raises:
        ValueError: If `a` is not a square matrix, or a batch of them.

    Examples:
        >>> jo.linalg.inv([[2, 0], [0, 4]]).tolist()
        [[0.5, 0.0], [0.0, 0.25]]
    """
    return Factors.of(as_float(a)).inverse()


@inv.backward
def _inv_backward(g: Array, out: Array) -> Array:
    return -dot(out.mT, g, out.mT)


@op(**TRAITS, nd4j="matrix_determinant", tensorflow="MatrixDeterminant", onnx="Det")
def det(a: ArrayLike) -> Array:
    """Return the determinant of each matrix.

    Args:
        a: `[..., n, n]`.

    Returns:
        `[...]`.

    Gradient:
        The cotangent times the matrix of cofactors, which is right at a singular matrix too.

    Raises:
        ValueError: If `a` is not a square matrix, or a batch of them.

    Examples:
        >>> jax.grad(jo.linalg.det)(jnp.diag(jnp.array([0.0, 2, 3, 4]))).diagonal()
        Array([24.,  0.,  0.,  0.], dtype=float32)
    """
    return _determinant(a)[0]


@det.forward_pass
def _determinant(a: Array) -> tuple[Array, Factors]:
    factors = Factors.of(as_float(a))
    return factors.determinant(), factors


@det.backward
def _det_backward(g: Array, a: Array, out: Array, residuals: Factors) -> Array:
    def by_singular_values() -> Array:
        """This divides by nothing, but costs a second factorisation."""
        u, s, vh = matrices.if_finite(lax.linalg.svd, a)
        sign = Factors.of(dot(u, vh)).determinant()[..., None]
        others = products.others(s, (s.ndim - 1,), jnp.ones_like(s[..., :1]))
        return dot(u * (sign / abs(sign) * others).conj()[..., None, :], vh).conj()

    cofactors = out[..., None, None] * residuals.inverse().mT
    is_sound = in_every_example(is_normal(out).all() & jnp.isfinite(cofactors).all())
    return g[..., None, None] * lax.cond(is_sound, lambda: cofactors, by_singular_values)


class SignAndLog(NamedTuple):
    sign: Array
    logabsdet: Array


@op(**TRAITS, nd4j=("log_matrix_determinant", "logdet"), tensorflow="LogMatrixDeterminant")
def slogdet(a: ArrayLike) -> SignAndLog:
    """Return the sign of each matrix's determinant, and the logarithm of its magnitude.

    Args:
        a: `[..., n, n]`.

    Returns:
        The named tuple `(sign, logabsdet)`, each `[...]`. A singular matrix gives 0 and `-inf`.

    Gradient:
        The cotangent of `logabsdet` times `inv(a).mT`. It is not finite at a singular matrix.

    Raises:
        ValueError: If `a` is not a square matrix, or a batch of them.
        TypeError: If `a` is complex.

    Examples:
        >>> jo.linalg.slogdet([[0, 1], [1, 0]])
        SignAndLog(sign=Array(-1., dtype=float32), logabsdet=Array(0., dtype=float32))
    """
    return _sign_and_log(a)[0]


@slogdet.forward_pass
def _sign_and_log(a: Array) -> tuple[SignAndLog, Factors]:
    factors = Factors.of(real_float("a", a))
    pivots = diagonal_of(factors.packed)
    sign = factors.sign() * jnp.sign(lax.stop_gradient(pivots)).prod(-1)
    return SignAndLog(sign, jnp.log(abs(pivots)).sum(-1)), factors


@slogdet.backward
def _slogdet_backward(g: SignAndLog, residuals: Factors) -> Array:
    return g.logabsdet[..., None, None] * residuals.inverse().mT


def _a_system(shape: Shape, dtype: np.dtype[Any]) -> list[np.ndarray]:
    return [*matrices.well_conditioned(shape, dtype), np.ones(shape[-2], dtype)]


_op: Any
for _op in solve, solve_triangular, lstsq:
    _op.examples(_a_system)
for _op in inv, det, slogdet:
    _op.prepare(matrices.is_square)
    _op.examples(matrices.well_conditioned)
