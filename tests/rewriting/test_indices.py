"""`check_indices`."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jaxops as jo
from tests.helpers import assert_same, raises_when_run
from tests.sampling import thorough

TABLE = jnp.arange(12.0).reshape(4, 3)
with_a_jvp, with_a_vjp = jax.custom_jvp(lambda x, i: x[i]), jax.custom_vjp(lambda x, i: x[i])
with_a_jvp.defjvp(lambda primals, tangents: (primals[0][primals[1]], 3 * tangents[0][primals[1]]))
with_a_vjp.defvjp(lambda x, i: (x[i], i), lambda i, g: (jnp.zeros((4, 3)).at[i].add(3 * g), None))
INDEXINGS = dict(
    row=lambda x, i: x[i[0]],
    rows=lambda x, i: x[i],
    columns=lambda x, i: x.T[:, i],
    pairs=lambda x, i: x[i, 0 * i],
    in_a_scan=lambda x, i: lax.scan(lambda _, i: (None, x[i]), None, i)[1],
    in_a_checkpoint=lambda x, i: jax.checkpoint(lambda i: x[i])(i),
    in_a_custom_jvp=lambda x, i: with_a_jvp(x, i),
    in_a_custom_vjp=lambda x, i: with_a_vjp(x, i),
    for_a_platform=lambda x, i: lax.platform_dependent(cpu=lambda: x[i], default=lambda: x[i]),
    rows_at=lambda x, i: x.at[i].get(),
    row_at=lambda x, i: x.at[i[0]].get(),
    in_a_vmap=lambda x, i: jax.vmap(lambda i: x[i])(i),
)
each_indexing = pytest.mark.parametrize(
    "index",
    [
        thorough(index, id=name, unless=name in ("row", "in_a_vmap", "in_a_custom_vjp"))
        for name, index in INDEXINGS.items()
    ],
)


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
    is_in_a_rule = any(name.startswith("with_a") for name in index.__code__.co_names)
    line = f"test_indices.py:{(with_a_jvp.fun if is_in_a_rule else index).__code__.co_firstlineno}"
    with (
        pytest.raises(ValueError, match=rf"is {bad}, but must be from -4 to 3.*{line}"),
        jo.checked(),
    ):
        jax.jit(checking(index))(TABLE, i)


@each_indexing
def test_an_eager_call_raises(index):
    with pytest.raises(ValueError, match=r"x\[i\]: an index is 9.*test_indices.py"):
        checking(index)(TABLE, jnp.array([9]))


@pytest.mark.parametrize("dtype", [int, bool])
def test_integers_and_booleans_raise_under_jit(dtype):
    f = jax.jit(checking(INDEXINGS["in_a_scan"]))
    assert_same(f(table := TABLE.astype(dtype), jnp.array([-1])), table[3:])
    with raises_when_run(r"x\[i\]: an index is 9.*test_indices.py"):
        f(table, jnp.array([9])).block_until_ready()


@pytest.mark.thorough
def test_keys_and_unsigned_indices_are_checked():
    f, keys = checking(INDEXINGS["row"]), jax.random.split(jax.random.key(0))
    assert f(keys, jnp.array([1])) == keys[1]
    for x, i in (keys, jnp.array([2])), (TABLE, jnp.array([2**32 - 1], np.uint32)):
        with pytest.raises(ValueError, match="an index is"):
            f(x, i)


@pytest.mark.parametrize("name", ["rows", thorough("row"), thorough("pairs")])
def test_a_64_bit_index_does_not_wrap(name):
    f, far = checking(INDEXINGS[name]), np.array([2**32 + 1])
    with pytest.raises(ValueError, match="4294967297"):
        f(TABLE, far)
    with jax.enable_x64(True):
        assert_same(f(TABLE, jnp.array([-1])), INDEXINGS[name](TABLE, jnp.array([-1])))
        with pytest.raises(ValueError, match="must be from -4 to 3"):
            f(TABLE, jnp.array(far))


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
        lambda x, i: jax.vmap(lambda i: x.at[i].get(mode="clip"))(i),
        lambda x, i: x.at[i].get(mode="fill", fill_value=7),
        lambda x, i: jnp.take(x, i, 0, mode="clip"),
        lambda x, i: lax.dynamic_slice_in_dim(x, i[0], 2),
    ],
)
def test_asking_to_clip_or_fill_is_no_fault(index):
    with jo.checked():
        assert_same(jax.jit(checking(index))(TABLE, jnp.array([9])), index(TABLE, jnp.array([9])))
