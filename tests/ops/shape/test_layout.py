import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import jaxops as jo
from tests.case import floats, ints
from tests.helpers import assert_same, counting, pull_back, shapes


def assert_like_numpy(ours, theirs, shape):
    """For an op that copies elements: the gradient counts, with weights, where each one went."""
    sources = theirs(counting(shape, int) + 1)
    g = counting(sources.shape) + 1
    assert_same(ours(counting(shape) + 1), sources.astype(np.float32))
    totals = np.bincount(np.ravel(sources), g.ravel(), np.prod(shape, dtype=int) + 1)
    assert_same(pull_back(ours, counting(shape), g), floats(totals[1:]).reshape(shape))


@settings(max_examples=25)
@given(st.data(), shapes)
@pytest.mark.thorough
def test_strided_slice_matches_numpy(data, shape):
    index = data.draw(hnp.basic_indices(shape, allow_newaxis=True))
    assert_like_numpy(lambda x: jo.strided_slice(x, index), lambda x: x[index], shape)


@settings(max_examples=20)
@given(st.data(), hnp.array_shapes(max_side=4), st.sampled_from(["reflect", "symmetric"]))
@pytest.mark.thorough
def test_mirror_pad_matches_numpy(data, shape, mode):
    room = [st.integers(0, n - (mode == "reflect")) for n in shape]
    widths = [data.draw(st.tuples(width, width)) for width in room]
    assert_like_numpy(
        lambda x: jo.pad(x, widths, mode=mode), lambda x: np.pad(x, widths, mode), shape
    )


@pytest.mark.parametrize("copies", [0, 1, 3, 30])
def test_copies_on_both_sides_of_unrolling(copies):
    assert_like_numpy(lambda x: jo.repeat(x, copies, 1), lambda x: x.repeat(copies, 1), (2, 3))
    assert_like_numpy(lambda x: jo.tile(x, copies), lambda x: np.tile(x, copies), (2, 3))


def test_a_traced_box_that_does_not_fit_is_marked_and_not_shifted():
    x, box = floats([1, 2, 3, 4]), jax.jit(lambda x, begin: jo.slice(x, begin, [2]))
    assert box(x, ints([2])).tolist() == [3, 4]
    assert jax.grad(lambda x: box(x, ints([1])).sum())(x).tolist() == [0, 1, 1, 0]
    for begin in 3, -1:
        assert np.isnan(box(x, ints([begin]))).all()


@pytest.mark.parametrize("shift", [np.int8(-128), np.uint32(2**32 - 1), np.int32(-(2**31))])
def test_a_traced_shift_does_not_wrap(shift):
    def roll(x):
        return jax.jit(jo.roll)(x, shift)

    assert_like_numpy(roll, lambda x: np.roll(x, int(shift)), (7,))


def test_a_python_integer_that_the_dtype_cannot_hold_is_refused():
    pixels = np.zeros(2, np.uint8)
    assert jo.pad(pixels, (1, 0), value=255).tolist() == [255, 0, 0]
    with pytest.raises(ValueError, match="value is -1, which uint8 cannot hold"):
        jo.pad(pixels, 1, value=-1)


def test_ranges_are_exact():
    assert_same(jo.arange(1, 1.3, 0.1), floats([1, 1.1, 1.2]))
    assert_same(jo.arange(20_000_001, 20_000_003), ints([20_000_001, 20_000_002]))
    assert_same(jo.arange(3.0, dtype=int), ints([0, 1, 2]))
    assert_same(jo.arange(4095, dtype=jnp.float16), np.arange(4095).astype(np.float16))
    assert jo.arange(2, 2).shape == (0,)


def test_shape_queries_are_usable_as_shapes_under_jit():
    @jax.jit
    def zeros(x):
        shape = jo.get_op("broadcast_dynamic_shape")(jo.get_op("shape_of")(x), [5, 1, 1])
        return jnp.zeros((*shape, jo.get_op("size")(x), jo.get_op("rank")(x)))

    assert zeros(counting((2, 3))).shape == (5, 2, 3, 6, 2)


@pytest.mark.thorough
def test_a_symbolic_batch_exports():
    def model(x, ids, lengths):
        x = jo.pad(jo.reverse_sequence(x, lengths), [(0, 0), (1, 1)], mode="reflect")
        x = jo.repeat(jo.strided_slice(jo.gather(x, ids), np.s_[:, 1:]), 2, 1)
        return (jo.reshape(jo.concatenate([x, x], 1), -1) ** 2).sum()

    args = counting((2, 3)), ints([1, 1]), ints([2, 3])
    specs = jax.export.symbolic_args_specs(args, ("b, 3", "b", "b"))
    exported = jax.export.export(jax.jit(jax.grad(model)))(*specs)
    assert_same(exported.call(*args), jax.grad(model)(*args))
