from fractions import Fraction
from math import trunc

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxops as jo
from jaxops.ops.create.spacing import tiled
from tests.case import floats, ints
from tests.helpers import assert_same, compilations, residual_bytes

FLOATS = [np.float16, jnp.bfloat16, np.float32, np.float64]
nums = st.sampled_from([2, 3, 50, 1000])
LONG_FROM = tiled.thresholds.fewest_points
many = settings(max_examples=200)  # few sizes, so few compilations


def test_integers_are_exact_where_jnp_is_not():
    assert jo.linspace(0, 41, 42, dtype=int).tolist() == list(range(42))
    for ends in (20000001, 20000005), (20000001.0, 20000005.0), ints([20000001, 20000005]):
        assert jo.linspace(*ends, 5, dtype=np.int32).tolist() == list(range(20000001, 20000006))


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32])
@pytest.mark.parametrize(("start", "stop"), [(-6, 0), (0, 49), (53, -50), (0, 2 * LONG_FROM - 1)])
@pytest.mark.thorough
def test_whole_numbers_stay_whole(x64, start, stop, dtype):
    expected = np.arange(min(start, stop), max(start, stop) + 1)[:: 1 if start < stop else -1]
    got = jo.linspace(float(start), float(stop), len(expected), dtype=dtype)
    assert_same(got, expected.astype(dtype))
    both = jo.linspace(np.full(2, float(start)), float(stop), len(expected), dtype=dtype)
    assert_same(both[:, 1], got)


def test_70000_float16_points_are_finite_and_rounded_once():
    assert_same(jo.linspace(0, 1, 70_000, dtype=np.float16), np.linspace(0, 1, 70_000, dtype="f2"))


@pytest.mark.parametrize("dtype", [np.float16, jnp.bfloat16])
def test_a_point_just_past_a_tie_is_not_rounded_twice(dtype):
    eps = float(jnp.finfo(dtype).eps)
    assert float(jo.linspace(1, 1 + eps + 2e-12, 3, dtype=dtype)[1]) == 1 + eps


@many
@given(st.sampled_from(FLOATS), nums, st.data())
@pytest.mark.thorough
def test_floats_have_exact_ends_and_are_monotonic_and_correctly_rounded(dtype, num, data):
    info = jnp.finfo(dtype)
    sizes = st.floats(float(info.tiny) * 2**12 / float(info.eps), float(info.max)) | st.just(0.0)
    start, stop = (data.draw(sizes) * data.draw(st.sampled_from([1, -1])) for _ in range(2))
    with jax.enable_x64(dtype == np.float64):
        y = np.asarray(jo.linspace(start, stop, num, dtype=dtype))
    assert_same(y[[0, -1]], np.array([start, stop]).astype(dtype))
    y = y.astype(np.float64)
    assert (y[1:] >= y[:-1]).all() if start <= stop else (y[1:] <= y[:-1]).all()
    noise = Fraction(max(abs(start), abs(stop))) * Fraction(2) ** -49
    for i in range(0, num, 7):
        exact = Fraction(start) + (Fraction(stop) - Fraction(start)) * i / (num - 1)
        assert abs(Fraction(y[i]) - exact) <= abs(exact) * Fraction(float(info.eps)) / 2 + noise


@many
@given(st.sampled_from([LONG_FROM - 1, LONG_FROM, LONG_FROM + 1]), st.data())
def test_long_ranges_on_both_sides_of_the_threshold(num, data):
    ends = st.floats(width=32, allow_nan=False, allow_infinity=False, allow_subnormal=False)
    start, stop = data.draw(ends), data.draw(ends)
    y = np.asarray(jo.linspace(start, stop, num))
    assert (y[0], y[-1]) == (start, stop)
    assert (y[1:] >= y[:-1]).all() if start <= stop else (y[1:] <= y[:-1]).all()
    noise = max(abs(start), abs(stop)) * 2e-15 + 2e-38  # XLA flushes subnormal numbers
    np.testing.assert_allclose(y, np.linspace(start, stop, num), rtol=6e-8, atol=noise)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("num", [2, 3, 5])
def test_no_overflow_between_the_largest_ends(x64, dtype, num):
    top = float(jnp.finfo(dtype).max)
    y = np.asarray(jo.linspace(-top, top, num, dtype=dtype), np.float64)
    np.testing.assert_allclose(y / top, np.linspace(-1, 1, num), rtol=1e-15)


def test_a_point_that_should_be_zero_is():
    assert jo.linspace(-1, 1, 11)[5] == 0
    assert jo.linspace(-0.3, 0.9, 5)[1] == 0
    assert jo.linspace(-0.9, step=0.3, num=10)[3] == 0


@pytest.mark.parametrize("num", [3, LONG_FROM])
@pytest.mark.parametrize("end", [np.inf, np.nan])
def test_an_end_that_is_not_finite_gives_nan_throughout(end, num):
    assert np.isnan([jo.linspace(0.0, end, num), jo.linspace(-end, 0.0, num)]).all()


@many
@given(st.sampled_from([np.int8, np.uint8, np.int32, np.int64, np.uint64]), nums, st.data())
@pytest.mark.thorough
def test_integers_are_truncated_toward_zero(dtype, num, data):
    ends = st.integers(np.iinfo(dtype).min, np.iinfo(dtype).max)
    start, stop = data.draw(ends), data.draw(ends)
    expected = [trunc(start + Fraction((stop - start) * i, num - 1)) for i in range(num)]
    with jax.enable_x64(np.iinfo(dtype).bits == 64):
        assert jo.linspace(start, stop, num, dtype=dtype).tolist() == expected
        assert traced_linspace(dtype(start), dtype(stop), num, dtype=dtype).tolist() == expected


traced_linspace = jax.jit(jo.linspace, static_argnames=("num", "endpoint", "dtype"))


@pytest.mark.parametrize("function", [jo.linspace, traced_linspace])
def test_only_the_points_need_fit_the_dtype(function):
    assert function(0, 256, 256, endpoint=False, dtype=np.uint8).tolist() == list(range(256))
    assert function(-0.5, 255.5, 2, dtype=np.uint8).tolist() == [0, 255]
    assert function(127, step=-51, num=6, dtype=np.int8).tolist() == [127, 76, 25, -26, -77, -128]


def test_a_long_integer_range_does_not_overflow_inside():
    num = 100_003
    expected = np.arange(num) * (2**31 - 1) // (num - 1)
    assert jo.linspace(0, 2**31 - 1, num, dtype=np.int32).tolist() == expected.tolist()


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
@pytest.mark.parametrize("second", [dict(stop=9), dict(step=9), dict(stop=9, endpoint=False)])
def test_no_points_and_one(dtype, second):
    assert_same(jo.linspace(2, num=0, dtype=dtype, **second), np.zeros(0, dtype))
    assert_same(jo.linspace(2, num=1, dtype=dtype, **second), np.array([2], dtype))


def test_a_step_of_zero_repeats_the_start():
    assert jo.linspace(1.5, step=0, num=3).tolist() == [1.5] * 3


def test_the_default_dtype_follows_the_ends():
    assert jo.linspace(0, 10**30, 2).dtype == np.float32
    assert jo.linspace(ints(0), 1).dtype == np.float32
    assert jo.linspace(jnp.bfloat16(0), 1.0).dtype == jnp.bfloat16
    with jax.enable_x64(True):
        assert jo.linspace(0, 1).dtype == np.float64
        assert jo.linspace(floats(0), 1.0).dtype == np.float32


def test_asking_for_64_bits_while_they_are_off_warns_as_jax_does():
    with pytest.warns(UserWarning, match="float64"):
        assert jo.linspace(0, 1, 17, dtype=np.float64).dtype == np.float32


def test_new_ends_do_not_compile_again():
    jo.linspace(0.0, 1.0, 19)
    with compilations() as events:
        jo.linspace(2.5, 3.5, 19)
    assert not events


def test_plain_numbers_are_constants_and_nothing_is_kept():
    assert jax.grad(lambda x: (x * jo.linspace(0, 1, 5)).sum())(1.0) == 2.5
    assert jax.grad(lambda a, b: jo.linspace(a, b, 5)[1], (0, 1))(0.0, 1.0) == (0.75, 0.25)
    assert residual_bytes(lambda a, b: jo.linspace(a, b, 1000), 0.0, 1.0) == 0


def test_a_half_precision_gradient_is_summed_in_float32():
    gradient = jax.grad(lambda a: jo.linspace(a, 1.0, 6000).sum())(jnp.bfloat16(0))
    assert_same(gradient, jnp.bfloat16(3000))


def test_integers_with_a_symbolic_count():
    def ramp(x):
        return jo.linspace(0, 6, jo.size_at(x, 0), dtype=np.int32)

    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n"), np.float32)
    assert jax.export.export(jax.jit(ramp))(spec).call(jnp.zeros(4)).tolist() == [0, 2, 4, 6]
