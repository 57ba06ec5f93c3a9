import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxops as jo
from jaxops.ops.shape import flip
from tests.helpers import assert_same, counting, dtypes, pull_back, residual_bytes, shapes


def axis_lists(rank):
    return st.lists(st.integers(-rank, rank - 1), max_size=4) if rank else st.just([])


@given(shapes, dtypes, st.data())
@pytest.mark.thorough
def test_reverse_matches_numpy_with_static_and_traced_axes(shape, dtype, data):
    x, axes = counting(shape, dtype), data.draw(axis_lists(len(shape)))
    expected = np.flip(x, tuple({axis % x.ndim for axis in axes}))
    assert_same(jo.reverse(x, axes), expected)
    assert_same(jax.jit(jo.reverse)(x, np.array(axes, np.int32)), expected)


def test_reverse_of_none_flips_all_and_of_nothing_none():
    x = counting((2, 3))
    assert_same(jo.reverse(x), x[::-1, ::-1])
    assert_same(jo.reverse(x, []), x)
    assert jo.reverse(3.0) == 3


def test_reverse_takes_random_keys():
    keys = jax.random.split(jax.random.key(0), 3)
    assert (jo.reverse(keys) == keys[::-1]).all()


def test_traced_axes_can_be_scalars_lists_and_batches_and_have_a_gradient():
    x = counting((2, 3))
    assert_same(jax.vmap(jo.reverse, (None, 0))(x, jnp.arange(2)), np.stack([x[::-1], x[:, ::-1]]))
    assert_same(jax.jit(lambda a: jo.reverse(x, [a, 1]))(0), x[::-1, ::-1])
    gradient = jax.jit(jax.grad(lambda y, a: (jo.reverse(y, a) * x).sum()))(x, np.uint8(1))
    assert_same(gradient, x[:, ::-1])


def test_a_bad_traced_axis():
    x, reverse = counting((2, 3)), jax.jit(jo.reverse)
    assert np.isnan(reverse(x, 2)).all()
    assert np.isnan(jax.grad(lambda x: reverse(x, -3).sum())(x)).all()
    with pytest.raises(ValueError, match=r"axis\[1\] is 2, but .* rank 2"), jo.checked():
        reverse(x, np.array([0, 2]))
    with pytest.raises(TypeError, match=r"got float32\[\]"):
        reverse(x, 1.0)


@given(st.lists(st.integers(1, 9), min_size=1, max_size=4), st.data())
@pytest.mark.thorough
def test_flipping_by_blocks_matches_numpy(shape, data):
    x, axes = counting(shape), data.draw(st.sets(st.integers(0, len(shape) - 1), min_size=1))
    with pytest.MonkeyPatch.context() as patch, jo.prefer("blocked"):
        patch.setattr(flip.blocked.thresholds, "block_bytes", 20)
        flipped = jax.jit(lambda x: flip.flip_in_place(x, tuple(sorted(axes))))(x)
    assert_same(flipped, np.flip(x, tuple(axes)))


@given(shapes.filter(len), dtypes, st.data())
def test_rollaxis_matches_numpy(shape, dtype, data):
    x, rank = counting(shape, dtype), len(shape)
    axis, start = data.draw(st.integers(-rank, rank - 1)), data.draw(st.integers(-rank, rank))
    assert_same(jo.rollaxis(x, axis, start), np.rollaxis(x, axis, start))


@given(shapes.filter(len), st.data())
def test_the_gradient_of_rollaxis_undoes_it(shape, data):
    x, rank = counting(shape), len(shape)
    axis, start = data.draw(st.integers(-rank, rank - 1)), data.draw(st.integers(-rank, rank))
    g = np.rollaxis(x, axis, start)
    assert_same(pull_back(lambda x: jo.rollaxis(x, axis, start), 0 * x, g), x)


def test_neither_op_keeps_an_array_for_its_gradient():
    x = counting((20, 30))
    assert residual_bytes(jo.reverse, x) == 0
    assert residual_bytes(lambda x: jo.rollaxis(x, 1), x) == 0
