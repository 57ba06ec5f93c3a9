"""At sizes that take tiles, beside a product for each group in float64."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jaxops as jo
from tests.case import ints, normal
from tests.helpers import assert_as_in_float64, assert_same
from tests.ops.test_fast_paths import assert_close, derivatives

pytestmark = pytest.mark.thorough

each_way = pytest.mark.parametrize("name", ["plain", "tiled"])
X, KERNELS = normal(1003, 24), normal(6, 24, 40)
UNEVEN = ints([1, 0, 600, 256, 65, 70])


def by_group(x, kernels, sizes):
    *runs, rest = jnp.split(x, np.cumsum(sizes))
    return jnp.concatenate([*map(jnp.matmul, runs, kernels), 0 * rest @ kernels[0]])


@pytest.mark.parametrize(
    "sizes", [UNEVEN, ints([0] * 6), ints([0] * 5 + [1003]), ints([1000, 1, 0, 1, 1, 0])], ids=str
)
def test_uneven_and_empty_groups(sizes):
    with jo.prefer("tiled"):
        assert_as_in_float64(
            jo.grouped_matmul, lambda *xs: by_group(*xs[:2], sizes), X, KERNELS, sizes
        )


@each_way
@pytest.mark.parametrize("spoilt", ["x", "kernels", "g"])
def test_a_nan_stays_in_its_own_group(name, spoilt):
    clean = dict(x=X, kernels=KERNELS, g=normal(1003, 40))
    given = clean | {spoilt: clean[spoilt].copy()}
    # In the fourth group, and in an empty one or past the last.
    given[spoilt][[3, 1] if spoilt == "kernels" else [601, 856, 992]] = np.nan

    def everything(function, x, kernels, g):
        y, pullback = jax.vjp(lambda *xs: function(*xs, UNEVEN), x, kernels)
        return y, *pullback(g)

    with jo.prefer(name):
        found = everything(jo.grouped_matmul, **given)
    for ours, theirs, own in zip(
        found, everything(by_group, **clean), [np.s_[601:857], np.s_[601:857], 3], strict=True
    ):
        assert_close(np.delete(ours, own, 0), np.delete(theirs, own, 0), 1e-3)
    assert np.isnan(found[2 if spoilt == "g" else 0]).any()


@each_way
def test_each_example_of_a_vmap_has_its_own_sizes(name):
    sizes = np.stack([UNEVEN, UNEVEN[::-1] // 9])

    def ours(x, kernels):
        with jo.prefer(name):
            return jax.vmap(jo.grouped_matmul, (None, None, 0))(x, kernels, sizes)

    def theirs(x, kernels):
        return jnp.stack([by_group(x, kernels, each) for each in sizes])

    assert_close(derivatives(ours, X, KERNELS), derivatives(theirs, X, KERNELS), 1e-3)


@each_way
def test_integers_and_half_types(name):
    x, kernels = ints(X * 9), ints(KERNELS * 9)
    with jo.prefer(name):
        assert_same(jo.grouped_matmul(x, kernels, UNEVEN), lax.ragged_dot(x, kernels, UNEVEN))
        assert_as_in_float64(
            jo.grouped_matmul,
            lambda *xs: by_group(*xs[:2], UNEVEN),
            *(X.astype(jnp.bfloat16), KERNELS.astype(jnp.bfloat16), UNEVEN),
            tolerance=0.01,
        )


@pytest.mark.parametrize("rows, groups", [(0, 2), (3, 0)])
def test_no_rows_or_no_groups(rows, groups):
    arrays = X[:rows], KERNELS[:groups]
    y, pullback = jax.vjp(lambda *xs: jo.grouped_matmul(*xs, np.zeros(groups, int)), *arrays)
    assert y.shape == (rows, 40) and not any(map(np.any, (y, *pullback(y + 1))))
