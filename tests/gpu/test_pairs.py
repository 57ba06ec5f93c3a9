"""`linspace` and `arange` as a TPU finds them, beside exact fractions."""

from fractions import Fraction
from math import trunc

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxops as jo
from tests.gpu.imitating import forcing
from tests.helpers import assert_same

pytestmark = pytest.mark.device
many = settings(max_examples=200)
traced = jax.jit(jo.linspace, static_argnames=("num", "endpoint", "dtype"))


@pytest.fixture(autouse=True, scope="module")
def _in_pairs():
    with forcing("in_pairs"):
        yield


@many
@given(
    st.lists(
        st.floats(width=32, allow_nan=False, allow_infinity=False, allow_subnormal=False),
        min_size=2,
        max_size=2,
    )
)
def test_floats_have_exact_ends_and_are_rounded_once(ends):
    (start, stop), y = ends, np.asarray(traced(*np.float32(ends), 1000), np.float64)
    assert (y[0], y[-1]) == (start, stop)
    assert (y[1:] >= y[:-1]).all() if start <= stop else (y[1:] <= y[:-1]).all()
    noise = Fraction(max(abs(start), abs(stop))) / 2**42 + Fraction(2) ** -126
    for i in range(0, 1000, 7):
        exact = Fraction(start) + (Fraction(stop) - Fraction(start)) * i / 999
        assert abs(Fraction(y[i]) - exact) <= abs(exact) / 2**24 + noise


@many
@given(st.sampled_from([np.int32, np.uint32]), st.data())
def test_integers_are_exact(dtype, data):
    start, stop = (data.draw(st.integers(np.iinfo(dtype).min, np.iinfo(dtype).max)) for _ in "ab")
    expected = [trunc(start + Fraction((stop - start) * i, 999)) for i in range(1000)]
    assert traced(dtype(start), dtype(stop), 1000, dtype=dtype).tolist() == expected


def test_plain_numbers_keep_their_digits():
    def ranges():
        return [
            jo.linspace(-0.3, 0.9, 5),
            jo.linspace(np.array([0.1, 1e-3]), 1 / 3, 7),
            jo.arange(0.1, 700, 0.3),
            jo.linspace(20000001.0, 20000005.0, 5, dtype=int),
            jo.linspace(-2.5, 46.5, 50, dtype=int),
            jo.linspace(127, step=-51, num=6, dtype=np.int8),
        ]

    expected = [
        np.float32([-0.3, 0, 0.3, 0.6, 0.9]),
        np.float32(np.linspace([0.1, 1e-3], 1 / 3, 7)),
        np.float32(0.1 + 0.3 * np.arange(2333)),
        np.arange(20000001, 20000006, dtype=np.int32),
        np.int32(np.arange(-2.5, 47)),
        np.int8([127, 76, 25, -26, -77, -128]),
    ]
    jax.tree.map(assert_same, jax.jit(ranges)(), expected)


def test_integers_that_do_not_fit_are_marked():
    with jo.unchecked():
        top = jax.jit(lambda stop: jo.linspace(0, stop, 2, dtype=np.int8)[1])
        assert [int(top(np.float32(stop))) for stop in (127.9, 128)] == [127, -128]


@pytest.mark.parametrize("values", [[-7, 0, 3, 4, 9, 25], [5, 5], [-(2**31), -1, 0, 2**31 - 1]])
def test_a_histogram_of_integers(values):
    counts, edges = jo.histogram(np.int32(values), 8)
    assert counts.tolist() == np.histogram(values, 8)[0].tolist()
    assert_same(edges, np.float32(np.histogram(values, 8)[1]))
