"""The five core ops in ND4J's encoding. Expected values are those of ND4J's own tests."""

import jax
import numpy as np
import pytest

import jaxops as jo
from jaxops.nd4j import call
from tests.case import floats, ints
from tests.helpers import assert_same, counting

A = counting((2, 3, 4)) + 1


def runs(*ends):
    """Count up or down by one between each pair of ends."""
    pairs = zip(ends[::2], ends[1::2], strict=True)
    return [i for a, b in pairs for i in (range(a, b + 1) if a < b else range(a, b - 1, -1))]


@pytest.mark.parametrize(
    ("p", "expected"),
    [
        (floats([[5, 2, 7, 4, 6, 3, 1, 0]]), floats([[7, 6, 1, 5, 3, 0, 4, 2]])),
        (floats([[1, 2, 0, 4, 6, 3, 5, 7]]), floats([[2, 0, 1, 5, 3, 6, 4, 7]])),
        (ints([3, 4, 0, 2, 1]), ints([2, 4, 3, 0, 1])),
    ],
)
def test_invert_permutation(p, expected):
    assert_same(call("invert_permutation", [p]), expected)


@pytest.mark.parametrize(
    ("axes", "expected"),
    [
        ([], runs(1, 24)),
        ([0, 1, 2], runs(24, 1)),
        ([0], runs(13, 24, 1, 12)),
        ([1], runs(9, 12, 5, 8, 1, 4, 21, 24, 17, 20, 13, 16)),
        ([2], runs(4, 1, 8, 5, 12, 9, 16, 13, 20, 17, 24, 21)),
        ([0, 1], runs(21, 24, 17, 20, 13, 16, 9, 12, 5, 8, 1, 4)),
        ([0, 2], runs(16, 13, 20, 17, 24, 21, 4, 1, 8, 5, 12, 9)),
        ([2, 1], runs(12, 1, 24, 13)),
    ],
)
def test_reverse(axes, expected):
    assert call("reverse", [A], axes).ravel().tolist() == expected


def test_an_axis_input_wins_over_the_integer_arguments():
    assert call("reverse_v2", [ints([1, 2, 3]), ints(0)], [1]).tolist() == [3, 2, 1]
    assert jax.jit(lambda a: call("reverse", [ints([1, 2]), a]))(ints([0])).tolist() == [2, 1]


def test_rollaxis():
    x = np.zeros((3, 4, 5, 6))
    assert call("rollaxis", [x], [3]).shape == (6, 3, 4, 5)
    assert call("rollaxis", [x], [3, 1]).shape == (3, 6, 4, 5)


def test_size_at():
    assert_same(call("size_at", [np.zeros((10, 20, 30))], [1]), np.int64(20))


def test_lin_space_from_inputs_takes_the_dtype_of_start():
    assert_same(call("lin_space", [floats(1), floats(12), ints(23)]), 1 + counting(23) / 2)
    assert_same(call("lin_space", [ints([-5]), ints([0]), ints([3])]), ints([-5, -2, 0]))
    assert_same(call("lin_space", [ints(9), ints(-2), ints(3)], bargs=[False]), ints([9, 7, 5]))


def test_lin_space_from_float_arguments_reads_a_step_unless_told_otherwise():
    assert_same(call("lin_space", [], [3], [1.0, 5.0]), floats([1, 6, 11]))
    assert_same(call("lin_space", [], [3], [1.0, 5.0], [True]), floats([1, 3, 5]))


def test_linspace_random_reads_a_zero_step_as_none():
    assert_same(call("linspace_random", [], [5], [1.0, 5.0, 0.0]), floats([1, 2, 3, 4, 5]))
    by_step = call("linspace_random", [], [10], [-0.9, -0.9, 0.3])
    np.testing.assert_allclose(by_step, -0.9 + 0.3 * np.arange(10), atol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (("size_at", [A]), TypeError, r"ND4J's size_at: iargs must be \[axis\]; got 0"),
        (("reverse", []), TypeError, r"inputs must be \[x, axes\], the last 1 optional; got 0"),
        (("reverse", A), TypeError, "inputs must be a list of arrays"),
        (("invert_permutation", [A], [1]), TypeError, "takes only inputs"),
        (("revers", [A]), jo.NoOpNameFoundError, "did you mean 'reverse'"),
    ],
)
def test_bad_encodings(arguments, error, message):
    with pytest.raises(error, match=message):
        call(*arguments)
