"""Results whose lengths depend on values."""

import jax
import numpy as np
import pytest

import jaxops as jo
from tests.case import floats, normal

x = floats([2, np.nan, 0, -0.0, 2, np.nan, -1])


@pytest.mark.thorough
@pytest.mark.parametrize("equal_nan", [True, False])
@pytest.mark.parametrize("values", [x, x[:0], normal(5, 6).round()])
def test_unique_as_numpy(values, equal_nan):
    ours, theirs = (
        f(values, True, True, True, equal_nan=equal_nan) for f in (jo.unique, np.unique)
    )
    jax.tree.map(np.testing.assert_array_equal, ours, theirs)


def test_the_first_appearance_gets_the_gradient():
    gradient = jax.grad(lambda x: jo.unique(x, sorted=False, size=3) @ floats([1, 2, 3]))
    assert jax.jit(gradient)(floats([7, 5, 7])).tolist() == [1, 2, 0]


@pytest.mark.parametrize("op", [jo.unique, jo.argwhere, jo.nonzero])
def test_a_traced_array_needs_a_size(op):
    with pytest.raises(TypeError, match="give a static size"):
        jax.jit(op)(x)


def test_host_floats_are_counted_as_numpy_counts_them():
    assert jo.argwhere(np.array([1e-60, 0, 1])).tolist() == [[0], [2]]
