"""Singular matrices, repeated values, and matrices that are not finite."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxops as jo
from tests.case import floats, normal
from tests.helpers import assert_close
from tests.sampling import thorough

linalg = jo.linalg


def cofactors(a):
    def minor(i, j):
        return np.linalg.det(np.delete(np.delete(np.float64(a), i, 0), j, 1))

    return np.reshape([(-1) ** (i + j) * minor(i, j) for i, j in np.ndindex(a.shape)], a.shape)


def test_det_has_its_gradient_where_it_is_zero_or_out_of_range():
    gradient, dense = jax.jit(jax.grad(linalg.det)), normal(4, 4)
    diagonals = [0, 2, 3, 4], [2, 3, 4, 0], [0, 0, 3, 4], [1e10] * 4, [1e-10] * 4
    for a in *map(np.diag, floats(diagonals)), np.eye(4, k=1), dense[[0, 1, 2, 1]]:
        expected = cofactors(a)
        size = abs(expected).max()
        np.testing.assert_allclose(gradient(floats(a)), expected, 1e-4, 1e-5 * size)


@pytest.mark.thorough
def test_repeated_singular_values_spoil_only_a_gradient_that_reads_their_vectors():
    a, weights = np.diag(floats([3, 1, 1])), normal(3, 3)

    def kept(a, rank):
        u, s, vh = linalg.svd(a)
        return ((u[:, :rank] * s[:rank]) @ vh[:rank] * weights).sum()

    def by_numpy(a):
        u, s, vh = np.linalg.svd(a)
        return (s[0] * np.outer(u[:, 0], vh[0]) * weights).sum()

    assert_close(jax.grad(lambda a: linalg.svd(a)[1].sum())(a), np.eye(3))
    steps = 1e-6 * np.eye(9).reshape(3, 3, 3, 3)
    slopes = [[(by_numpy(a + h) - by_numpy(a - h)) / 2e-6 for h in row] for row in steps]
    assert_close(jax.grad(kept)(a, 1), np.array(slopes))
    assert np.isnan(jax.grad(kept)(a, 3)).any()
    du, ds, _ = jax.jvp(linalg.svd, [a], [weights])[1]
    assert np.isnan(du).any() and np.isfinite(ds).all()


@pytest.mark.thorough
@pytest.mark.parametrize("op", [linalg.eigh, linalg.eig])
def test_the_sum_of_repeated_eigenvalues_is_the_trace(op):
    assert_close(jax.grad(lambda a: op(a)[0].sum().real)(jnp.eye(3)), np.eye(3))


@pytest.mark.thorough
def test_lstsq_gives_the_shortest_solution_and_its_gradient():
    b, weights = normal(2), normal(3)

    def of(solve):
        return jax.jit(jax.value_and_grad(lambda a, b: solve(a, b) @ weights, (0, 1)))

    ours, by_pinv = of(lambda a, b: linalg.lstsq(a, b).x), of(lambda a, b: jnp.linalg.pinv(a) @ b)
    for a in normal(2, 3), floats([[1, 2, 3], [0, 0, 0]]):
        assert_close(ours(a, b), by_pinv(a, b))


@pytest.mark.thorough
def test_vectors_that_are_not_unique_have_no_gradient():
    for function in linalg.svd, lambda a: linalg.qr(a, "complete"):
        with pytest.raises(NotImplementedError, match="has no gradient"):
            jax.grad(lambda a, function=function: function(a)[0].sum())(normal(3, 2))


@pytest.mark.parametrize(
    "name",
    [
        thorough(name, unless=name == "svd")
        for name in ("svd", "eig", "eigh", "sqrtm", "inv", "det")
    ],
)
def test_a_matrix_that_is_not_finite_spoils_only_itself(name):
    good = floats([[2, 1], [1, 3]])
    batch = np.stack([good, good + floats([[np.nan, 0], [0, 0]]), good * floats(np.inf)])
    op = getattr(linalg, name)
    for ys, alone in zip(*map(jax.tree.leaves, (op(batch), op(good))), strict=True):
        assert_close(ys[0], alone)
        assert not np.isfinite(ys[1]).all() and not np.isfinite(ys[2]).all()


@pytest.mark.thorough
def test_sqrtm_marks_a_matrix_with_no_real_root():
    roots = linalg.sqrtm(floats([[[-1, 0], [0, 4]], [[0, 1], [0, 0]], [[0, 0], [0, 0]]]))
    assert np.isnan(roots[:2]).all() and not roots[2].any()


@pytest.mark.parametrize("rows", [5000, pytest.param(500_000, marks=pytest.mark.thorough)])
def test_the_rank_of_a_long_matrix(rows):
    steps, ones = np.arange(rows, dtype=np.float32), np.ones(rows, np.float32)
    a, b = np.stack([ones, steps], 1), 7 + 30 * steps / rows
    np.testing.assert_allclose(jo.linalg.lstsq(a, b).x, [7, 30 / rows], 1e-2)
    repeated = jo.linalg.lstsq(np.stack([ones, ones], 1), 4 * ones)
    assert repeated.rank == 1 and np.allclose(repeated.x, 2, 1e-2)


@pytest.mark.thorough
def test_the_rank_of_a_wide_matrix():
    assert jo.linalg.lstsq(np.ones((2, 100_000), np.float32), np.ones(2, np.float32)).rank == 1


def test_singular_values_alone_take_no_room_for_vectors():
    values = jax.jit(lambda a: jo.linalg.svd(a, compute_uv=False))
    compiled = values.lower(a := np.ones((4000, 2), np.float32)).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < 10 * a.nbytes
