"""The places where plain JAX indexes silently and wrongly, and the awkward points of each rule."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import jaxops as jo
from jaxops.ops.index import group_ranks
from tests.case import floats, ints, normal
from tests.helpers import assert_same, counting, dtypes, pull_back, residual_bytes

X = floats([1, 2, 3])

# Each reads or writes X at one index, and is linear in X.
INDEXED = dict(
    gather=lambda x, i, **kw: jo.gather(x, i, **kw),
    gather_nd=lambda x, i, **kw: jo.gather_nd(x, i[..., None], **kw),
    scatter_add=lambda x, i, **kw: jo.scatter_add(x, i, x[0], **kw),
    scatter_update=lambda x, i, **kw: jo.scatter_update(x, i, x[0], **kw),
    scatter_max=lambda x, i, **kw: jo.scatter_max(x, i, 9 * x[0], **kw),
    scatter_mul=lambda x, i, **kw: jo.scatter_mul(x, i, 2, **kw),
    scatter_nd=lambda x, i, **kw: jo.scatter_nd(i[..., None], x[0], 3, **kw),
    scatter_nd_add=lambda x, i, **kw: jo.scatter_nd_add(x, i[..., None], x[0], **kw),
    segment_sum=lambda x, i, **kw: jo.segment_sum(x[0], i, 3, **kw),
    one_hot=lambda x, i, **kw: jo.one_hot(i, 3, on=x[0], **kw),
)
each_indexed = pytest.mark.parametrize("function", INDEXED.values(), ids=INDEXED)


@each_indexed
def test_a_host_index_out_of_range_is_an_error_whatever_its_width(function):
    for index in np.int32(3), np.int8(-1), np.int64(2**32 + 1), np.uint64(2**63), np.uint8(255):
        with pytest.raises(ValueError, match=f"is {index}, but must be from 0 to 2"):
            function(X, np.array(index))


@each_indexed
@pytest.mark.thorough
def test_zero_and_clip_have_one_answer_in_both_modes(function):
    def jacobians(index, out_of_range):
        def of_x(x):
            return function(x, np.array(index), out_of_range=out_of_range)

        return jax.jit(lambda x: (of_x(x), jax.jacfwd(of_x)(x), jax.jacrev(of_x)(x)))(X)

    for mode in "zero", "clip":
        value, forward, reverse = jacobians(2**32 + 1, mode)
        assert_same(forward, reverse)
        assert_same(value, np.asarray(forward) @ X)
    assert_same(value, function(X, np.array(2)))


@each_indexed
def test_a_wide_traced_index_does_not_wrap(function, x64):
    assert np.isnan(jax.jit(function)(X, np.array(2**32 + 1))).all()


def test_reading_past_the_end():
    def gradient(mode):
        return jax.grad(lambda x: jo.gather(x, 3, out_of_range=mode))(X).tolist()

    assert (jo.gather(X, 3, out_of_range="zero"), gradient("zero")) == (0, [0, 0, 0])
    assert (jo.gather(X, 3, out_of_range="clip"), gradient("clip")) == (3, [0, 0, 1])
    for transform in jax.grad, jax.jacfwd:
        assert np.isnan(jax.jit(transform(jo.gather))(X, 3)).all()


def test_bad_ids_that_are_masked_out_leave_a_finite_gradient():
    def loss(table, scale, ids):
        rows = jo.gather(table, ids, out_of_range="zero")
        return jo.where(ids < 3, rows * scale, 0).sum()

    table, scale = jax.jit(jax.grad(loss, (0, 1)))(X, 2.0, ints([1, 7]))
    assert (table.tolist(), scale) == ([0, 2, 0], 2)


def test_a_python_index_past_64_bits_is_refused():
    with pytest.raises((TypeError, ValueError), match=r"^gather: indices"):
        jo.gather(X, 2**70)


def test_many_indices_are_checked_on_the_device():
    with pytest.raises(ValueError, match=r"indices\[4999\] is 3"):
        jo.gather(X, jnp.zeros(5000, int).at[-1].set(3))


SAME_ROW = np.zeros(3000, np.int32)
COPIES = dict(
    gather=lambda x: jo.gather(x, SAME_ROW),
    gather_nd=lambda x: jo.gather_nd(x, SAME_ROW[:, None]),
    repeat=lambda x: jo.repeat(x, 3000, 0),
    repeat_each=lambda x: jo.repeat(x[[0, 0], ...], (3000, 0), 0),
    tile=lambda x: jo.tile(x, 3000),
    broadcast_to=lambda x: jo.broadcast_to(x, 3000),
    full=lambda x: jo.full(3000, x),
    where=lambda x: jo.where(SAME_ROW == 0, x, x),
    pad=lambda x: jo.pad(x[:0], (3000, 0), value=x[0]),
    meshgrid=lambda x: jo.meshgrid([x, jnp.ones(3000, x.dtype)])[0],
    scatter_add=lambda x: jo.scatter_add(jnp.zeros(1, x.dtype), SAME_ROW, x),
    dispatch=lambda x: jo.dispatch(x, jo.group_by(SAME_ROW[None], 1)),
)


@pytest.mark.parametrize("copy", COPIES.values(), ids=COPIES)
@pytest.mark.thorough
def test_half_precision_gradients_accumulate_in_float32(copy):
    x = jnp.ones(1, jnp.bfloat16)
    assert_same(jax.jit(jax.grad(lambda x: copy(x).sum()))(x), jnp.full(1, 3008, x.dtype))


@pytest.mark.thorough
def test_half_precision_sums_accumulate_in_float32():
    ones = jnp.ones(3000, jnp.bfloat16)
    for total in (
        jo.segment_sum(ones, SAME_ROW, 1),
        jo.scatter_add(0 * ones[:1], SAME_ROW, ones),
        jo.scatter_nd(SAME_ROW[:, None], ones, 1),
        jo.combine(ones, jo.group_by(SAME_ROW[None], 1)),
    ):
        assert_same(total, jnp.full(1, 3008, ones.dtype))


def gradients(scatter, x, indices, updates):
    pair = jax.grad(lambda x, u: scatter(x, ints(indices), u).sum(), (0, 1))
    return [g.tolist() for g in jax.jit(pair)(floats(x), floats(updates))]


@pytest.mark.thorough
def test_scatter_gradients_at_repeats_zeros_and_ties():
    assert gradients(jo.scatter_update, [1, 1], [0, 0], [5, 6]) == [[0, 1], [0, 1]]
    assert gradients(jo.scatter_mul, [2, 1], [0, 0, 0], [5, 0, 3]) == [[0, 1], [0, 30, 0]]
    assert gradients(jo.get_op("scatter_div"), [8], [0, 0], [2, 4]) == [[1 / 8], [-1 / 2, -1 / 4]]
    assert gradients(jo.scatter_max, [3, 0], [0, 1, 1], [3, 2, 2]) == [[0.5, 0], [0.5, 0.5, 0.5]]
    assert gradients(jo.scatter_min, [3], [0, 0], [3, 4]) == [[0.5], [0.5, 0]]


def test_a_stitched_row_that_is_overwritten_gets_no_gradient():
    def stitch(data):
        return jo.dynamic_stitch([[2, 0], [2]], data)

    assert stitch([X[:2], X[2:]]).tolist() == [2, 0, 3]
    assert [g.tolist() for g in pull_back(stitch, [X[:2], X[2:]], 10 * X)] == [[0, 10], [30]]


@pytest.mark.thorough
def test_shapes_that_depend_on_data_work_eagerly_and_ask_for_a_size_under_jit():
    def round_trip(x, ids):
        places = jo.dynamic_partition(np.arange(3), ids, 3)
        return jo.dynamic_stitch(places, jo.dynamic_partition(x, ids, 3))

    ids = ints([2, 0, 2])
    assert [part.tolist() for part in jo.dynamic_partition(X, ids, 3)] == [[2], [], [1, 3]]
    assert_same(round_trip(X, ids), X)
    assert jax.grad(lambda x: round_trip(x, ids) @ X)(X).tolist() == X.tolist()
    with pytest.raises(TypeError, match="give a static size"):
        jax.jit(round_trip)(X, ids)
    with pytest.raises(TypeError, match="give a static width"):
        jax.jit(jo.sequence_mask)(ids)


def test_reverse_sequence_leaves_the_padding_and_marks_only_the_bad_sequence():
    x = floats([[1, 2, 3, 8, 9]] * 2)
    with pytest.raises(ValueError, match=r"lengths\[1\] is 7"):
        jo.reverse_sequence(x, [3, 7])
    assert_same(
        jax.jit(jo.reverse_sequence)(x, ints([3, 7])), floats([[3, 2, 1, 8, 9], [np.nan] * 5])
    )


def test_the_gradient_of_a_false_permutation_is_refused():
    gradient = jax.grad(lambda x, perm: jo.apply_permutation(x, perm).sum())
    with pytest.raises(ValueError, match="a repeat"):
        gradient(X, [2, 0, 0])
    assert np.isnan(jax.jit(gradient)(X, ints([2, 0, 0]))).all()


def test_only_indices_are_kept_for_the_backward_pass():
    x, perm = normal(64, 32), np.arange(64, dtype=np.int32)[::-1]
    for function in jo.gather, jo.apply_permutation, lambda x, i: jo.scatter_add(x, i, x):
        ours = residual_bytes(lambda x, f=function: f(x, perm), x)
        assert ours <= residual_bytes(lambda x: x[perm], x)


@settings(max_examples=20)
@given(st.data(), hnp.array_shapes(min_side=1, max_side=3), dtypes)
def test_gather_matches_numpy(data, shape, dtype):
    x, axis = counting(shape, dtype), data.draw(st.integers(-len(shape), len(shape) - 1))
    index_shapes = hnp.array_shapes(min_dims=0, max_dims=2, min_side=0, max_side=3)
    kinds = st.sampled_from([np.int8, np.uint32, np.int64])
    indices = data.draw(hnp.arrays(kinds, index_shapes, elements=st.integers(0, shape[axis] - 1)))
    assert_same(jo.gather(x, indices, axis), x.take(indices, axis))


@pytest.mark.parametrize("name", ["plain", "counting"])
def test_ranks_count_the_earlier_items_of_a_group(name):
    ranks = jo.prefer(name)(group_ranks.ranks_in_group)
    ids = np.random.default_rng(0).integers(0, 5, 200, np.int32)
    expected = [(ids[:i] == group).sum() for i, group in enumerate(ids)]
    assert jax.jit(ranks, static_argnums=1)(ids, 6).tolist() == expected
