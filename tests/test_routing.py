import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxops as jo
from tests.case import floats, ints, normal
from tests.helpers import raises_when_run

IDS = np.random.default_rng(0).integers(0, 3, (9, 2), np.int32)


def kept_by_a_loop(ids, capacity):
    flat = ids.ravel()
    earlier = [(flat[:i] == group).sum() for i, group in enumerate(flat)]
    return np.reshape(earlier, ids.shape) < capacity


@pytest.mark.parametrize("capacity", [0, 4, 18])
@pytest.mark.thorough
def test_experts_match_the_dense_model(capacity):
    def routed(x, experts, weights, ids):
        plan = jo.group_by(ids, 4, capacity=capacity)
        return jo.combine(jnp.tanh(jo.dispatch(x, plan) @ experts), plan, weights)

    def dense(x, experts, weights, ids):
        each = jnp.tanh(jnp.einsum("td,tkde->tke", x, experts[ids]))
        return (each * (weights * kept_by_a_loop(IDS, capacity))[..., None]).sum(1)

    def value_and_gradients(model):
        loss = jax.value_and_grad(lambda *args: jnp.sin(model(*args)).sum(), (0, 1, 2))
        return jax.tree.leaves(jax.jit(loss)(normal(9, 3), normal(4, 3, 2), normal(9, 2), IDS))

    for ours, theirs in zip(*map(value_and_gradients, (routed, dense)), strict=True):
        np.testing.assert_allclose(ours, theirs, 1e-5, 1e-6)


def test_the_plan_keeps_the_earliest_items():
    plan = jax.jit(lambda ids: jo.group_by(ids, 4, capacity=4))(IDS)
    assert plan.kept.tolist() == kept_by_a_loop(IDS, 4).tolist()
    assert plan.sizes.tolist() == np.bincount(IDS.ravel(), minlength=4).clip(0, 4).tolist()


def test_without_a_capacity_rows_are_sorted_by_group():
    x, plan = normal(9, 3), jo.group_by(IDS[:, 0], 4)
    rows = jo.dispatch(x, plan)
    np.testing.assert_array_equal(rows, x[np.argsort(IDS[:, 0], kind="stable")])
    np.testing.assert_array_equal(jo.combine(rows, plan), x)
    assert plan.kept.all()


def test_dropped_items_and_empty_rows_are_never_read():
    plan = jo.group_by([0, 0], 2, capacity=1)
    y, weights = floats([[3], [np.nan]]), floats([2, np.inf])
    assert jo.combine(y, plan, weights).tolist() == [6, 0]
    dy, dweights = jax.grad(lambda y, w: jo.combine(y, plan, w).sum(), (0, 1))(y, weights)
    assert (dy.tolist(), dweights.tolist()) == ([[2], [0]], [3, 0])


@pytest.mark.thorough
def test_a_bad_id_is_refused_or_marks_all_that_is_routed():
    def round_trip(x, ids):
        plan = jo.group_by(ids, 2, capacity=2)
        return jo.dispatch(x, plan), jo.combine(jnp.ones((2, 2)), plan)

    x, ids = floats([1, 2]), ints([0, 2])
    with pytest.raises(ValueError, match=r"^group_by: .*ids\[1\] is 2"):
        round_trip(x, ids)
    with jo.unchecked():
        assert all(np.isnan(y).all() for y in jax.jit(round_trip)(x, ids))
    for part in range(4):
        with raises_when_run(r"ids\[1\] is 2"):
            np.asarray(jax.jit(lambda ids, k=part: jo.group_by(ids, 2, capacity=2)[k])(ids))
    with pytest.raises(ValueError, match=r"ids\[1\] is 2"), jo.checked():
        jax.jit(round_trip)(x, ids)


def test_shapes_must_fit_the_plan():
    plan = jo.group_by(IDS, 4, capacity=2)
    with pytest.raises(ValueError, match=r"^dispatch: x has shape \[8, 3\]"):
        jo.dispatch(normal(8, 3), plan)
    with pytest.raises(ValueError, match=r"^combine: weights must have the ids' shape"):
        jo.combine(normal(4, 2, 3), plan, normal(9))


@pytest.mark.thorough
def test_routing_maps_over_a_batch_and_takes_no_tokens():
    def round_trip(x, ids):
        plan = jo.group_by(ids, 3, capacity=2)
        return jo.combine(jo.dispatch(x, plan), plan)

    x = normal(2, 9)
    expected = [x[i] * kept_by_a_loop(IDS[:, i], 2) for i in range(2)]
    np.testing.assert_array_equal(jax.vmap(round_trip)(x, IDS.T), expected)
    assert round_trip(normal(0, 5), ints([])).shape == (0, 5)
