import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxops as jo
from jaxops.core.call import CHECK_ON_DEVICE_FROM
from tests.case import floats
from tests.helpers import INT32_MARKER, assert_same, counting, pull_back, shapes

invert = jo.invert_permutation
index_dtypes = st.sampled_from([np.int8, np.uint8, np.int32, np.uint32, jnp.bfloat16, np.float32])


@given(shapes.filter(len), index_dtypes, st.data())
@pytest.mark.thorough
def test_a_batch_along_any_axis_matches_argsort(shape, dtype, data):
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))
    p = np.random.default_rng(0).random(shape).argsort(axis)
    assert_same(invert(p.astype(dtype), axis), p.argsort(axis).astype(dtype))


@given(st.lists(st.integers(-1, 4), min_size=4, max_size=4) | st.permutations(range(4)))
def test_concrete_and_traced_agree_on_what_is_a_permutation(values):
    traced = jo.unchecked()(jax.jit(invert))(jnp.array(values))
    if sorted(values) == [0, 1, 2, 3]:
        assert_same(traced, invert(values))
    else:
        assert (traced == INT32_MARKER).all()
        with pytest.raises(ValueError, match="a permutation holds each of 0 to 3 once"):
            invert(values)


@pytest.mark.parametrize("shape", [(3,), (1, 3), (3, 1)])
def test_vectors_keep_their_shape(shape):
    assert_same(invert(floats([2, 0, 1]).reshape(shape)), floats([1, 2, 0]).reshape(shape))


@pytest.mark.parametrize("shape", [(0,), (1, 0), (0, 1), (1,), (1, 1)])
def test_empty_and_single(shape):
    p = np.zeros(shape, np.int32)
    assert_same(invert(p), p)
    assert_same(jax.jit(invert)(p), p)


@pytest.mark.parametrize(
    ("n", "dtype"), [(128, np.int8), (256, np.uint8), (257, jnp.bfloat16), (2049, np.float16)]
)
def test_the_longest_permutation_that_a_dtype_holds(n, dtype):
    p = np.random.default_rng(0).permutation(n)
    assert_same(jax.jit(invert)(p.astype(dtype)), p.argsort().astype(dtype))
    with pytest.raises(ValueError, match="use a wider dtype"):
        invert(np.zeros(n + 1, dtype))


@pytest.mark.parametrize("n", [65, CHECK_ON_DEVICE_FROM - 1, CHECK_ON_DEVICE_FROM])
@pytest.mark.parametrize("place", [np.asarray, jnp.asarray])
def test_long_permutations_are_checked_on_host_and_device(n, place):
    p = np.random.default_rng(0).permutation(n)
    assert invert(place(p)).tolist() == p.argsort().tolist()
    p[40] = p[7]
    bad = place(p)
    for call in lambda: invert(bad), jax.jit(lambda: invert(bad)):
        with pytest.raises(ValueError, match=rf"p\[40\] is {p[7]}, a repeat"):
            call()


@pytest.mark.parametrize("p", [np.array([0, 2**32 + 1]), np.array([0, 1 + 1e-12])])
def test_host_values_are_checked_before_they_are_narrowed(p):
    with pytest.raises(ValueError, match=rf"p\[1\] is {p[1]}"):
        invert(p)


@pytest.mark.parametrize("dtype", [np.int64, np.uint64, np.float64])
def test_64_bit_values_do_not_wrap_when_traced(x64, dtype):
    assert_same(jax.jit(invert)(np.array([1, 0], dtype)), np.array([1, 0], dtype))
    assert not np.isin(
        jo.unchecked()(jax.jit(invert))(np.array([0, 2**32 + 1], dtype)), [0, 1]
    ).any()


@jo.unchecked()
def test_only_the_bad_permutation_of_a_batch_is_marked():
    p = jnp.array([[1, 2, 0], [2, 0, 0]])
    for function in lambda p: invert(p, 1), jax.vmap(invert):
        assert jax.jit(function)(p).tolist() == [[2, 0, 1], [INT32_MARKER] * 3]


@pytest.mark.parametrize(
    ("g", "expected"),
    [
        ([1, 2, 0], [2, 0, 1]),
        ([0, 0, 0], [0, 0, 0]),
        ([1, 1, 1], [np.nan] * 3),
        ([0.5, 1, 2], [np.nan] * 3),
    ],
)
def test_nd4js_rule_inverts_the_gradient(g, expected):
    assert_same(pull_back(invert, floats([0, 2, 1]), floats(g)), floats(expected))


def test_the_rule_works_on_each_permutation_of_a_batch():
    g = floats([[1, 2, 0], [0, 0, 0], [1, 1, 1]])
    p, expected = np.tile(counting(3), (3, 1)), floats([[2, 0, 1], [0, 0, 0], [np.nan] * 3])
    assert_same(pull_back(lambda p: invert(p, 1), p, g), expected)
    assert_same(pull_back(jax.vmap(invert), p, g), expected)


def test_a_bad_gradient_raises_when_checked():
    with pytest.raises(ValueError, match=r"gradient\[1\] is 1.0, a repeat"), jo.checked():
        jax.grad(lambda p: invert(p).sum())(counting(3))


def test_forward_mode_gives_zeros():
    with jo.checked():
        assert not jax.jacfwd(invert)(counting(3)).any()


def test_an_integer_permutation_has_no_gradient():
    gradient = jax.grad(lambda p: invert(p).astype(float).sum(), allow_int=True)(jnp.arange(3))
    assert gradient.dtype == jax.float0


def test_example_inputs_count_up_as_in_nd4j():
    for shape in (4,), (1, 4), (4, 1):
        assert_same(*invert.example_inputs(shape), counting(shape))
