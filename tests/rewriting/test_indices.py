"""`check_indices`."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jaxops as jo
from tests.helpers import assert_same

TABLE = jnp.arange(12.0).reshape(4, 3)
INDEXINGS = dict(
    row=lambda x, i: x[i[0]],
    rows=lambda x, i: x[i],
    columns=lambda x, i: x.T[:, i],
    pairs=lambda x, i: x[i, 0 * i],
    in_a_scan=lambda x, i: lax.scan(lambda _, i: (None, x[i]), None, i)[1],
    in_a_vmap=lambda x, i: jax.vmap(lambda i: x[i])(i),
)
each_indexing = pytest.mark.parametrize("index", INDEXINGS.values(), ids=list(INDEXINGS))


def checking(f):
    return jo.accelerate(f, check_indices=True)


@each_indexing
def test_indices_in_range_change_nothing(index):
    def both(f):
        return jax.jit(jax.value_and_grad(lambda x, i: (f(x, i) ** 2).sum()))(
            TABLE, jnp.array([-4, 3, -1])
        )

    jax.tree.map(assert_same, both(checking(index)), both(index))


@each_indexing
@pytest.mark.parametrize("bad", [4, -5])
def test_an_index_out_of_range_is_marked_or_named(index, bad):
    i = jnp.array([bad, 1])
    assert np.isnan(jax.jit(checking(index))(TABLE, i)).any()
    line = f"test_indices.py:{index.__code__.co_firstlineno}"
    with (
        pytest.raises(ValueError, match=rf"is {bad}, but must be from -4 to 3.*{line}"),
        jo.checked(),
    ):
        jax.jit(checking(index))(TABLE, i)


def test_an_eager_call_raises():
    with pytest.raises(ValueError, match=r"x\[i\]: an index is 9.*test_indices.py"):
        checking(INDEXINGS["rows"])(TABLE, jnp.array([9]))


def test_the_mark_reaches_the_gradient():
    gradient = jax.grad(checking(lambda x, i: (x[i] ** 2).sum()))
    assert np.isnan(jax.jit(gradient)(TABLE, jnp.array([9]))).any()


def test_unless_asked_a_bad_index_gives_what_it_gave():
    assert_same(jo.accelerate(INDEXINGS["rows"])(TABLE, jnp.array([9])), TABLE[3:])


@pytest.mark.parametrize(
    "index",
    [
        lambda x, i: x.at[i].get(mode="clip"),
        lambda x, i: x.at[i[0]].get(mode="clip"),
        lambda x, i: x.at[i].get(mode="fill", fill_value=7),
        lambda x, i: jnp.take(x, i, 0, mode="clip"),
        lambda x, i: lax.dynamic_slice_in_dim(x, i[0], 2),
    ],
)
def test_asking_to_clip_or_fill_is_no_fault(index):
    with jo.checked():
        assert_same(jax.jit(checking(index))(TABLE, jnp.array([9])), index(TABLE, jnp.array([9])))
