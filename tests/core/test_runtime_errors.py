"""Bad traced values where the result is integers or booleans, whose marker would be erased."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import AxisType, NamedSharding

import jaxops as jo
from tests.case import ints, normal
from tests.helpers import INT32_MARKER, assert_same, mesh_of, raises_when_run
from tests.sampling import thorough

TABLE = ints([40, 10, 30, 20])
GOOD, BAD = ints([3, 0, 1, 1]), ints([3, 0, 4, 1])


def look_up(i):
    return jo.gather(TABLE, i)


def callbacks(function, *args):
    return jax.jit(function).lower(*args).as_text().count("custom_call @xla_ffi_python")


def while_loop(f, i):
    def step(state):
        return state[0] + 1, state[1] + f(i[state[0]])

    return lax.while_loop(lambda state: state[0] < len(i), step, (0, 0))[1]


def weighted(f, i):
    return lambda w: (jnp.sin(w) * f(i)).sum()


USES = dict(
    compared=lambda f, i: f(i) > 15,
    as_an_index=lambda f, i: jnp.arange(50.0)[f(i)],
    scan=lambda f, i: lax.map(f, i).argmax(),
    while_loop=while_loop,
    cond=lambda f, i: lax.cond(i[0] > 0, f, jnp.abs, i),
    vmap=lambda f, i: jax.vmap(jax.vmap(f), 1)(i.reshape(2, 2)),
    grad=lambda f, i: jax.grad(weighted(f, i))(jnp.ones(4)),
    hessian=lambda f, i: jax.hessian(weighted(f, i))(jnp.ones(4)),
    checkpoint=lambda f, i: jax.grad(jax.checkpoint(weighted(f, i)))(jnp.ones(4)),
    grad_of_scan=lambda f, i: jax.grad(
        lambda w: lax.scan(lambda w, i: (jnp.sin(w) * f(i), None), w, i)[0]
    )(0.5),
    accelerate=lambda f, i: jo.accelerate(f)(i),
)


@pytest.mark.parametrize(
    "name", [thorough(name, unless=name in ("compared", "vmap", "grad")) for name in USES]
)
def test_the_error_comes_through(name):
    ours = jax.jit(lambda i: USES[name](look_up, i))
    assert_same(ours(GOOD), jax.jit(lambda i: USES[name](jnp.array(TABLE).take, i))(GOOD))
    with raises_when_run(r"gather: indices\S* is 4, but must be from 0 to 3 .*runtime_errors\.py"):
        ours(BAD).block_until_ready()


def test_booleans_raise_too():
    flags = jax.jit(lambda i: jo.gather(TABLE > 15, i))
    assert_same(flags(GOOD), (TABLE > 15)[GOOD])
    with raises_when_run("is 4"):
        flags(BAD).block_until_ready()


def test_a_batch_has_one_callback_which_describes_the_example_at_fault():
    f = jax.vmap(jax.vmap(jo.floor_divide, (0, None)), (None, 0))
    assert callbacks(f, GOOD, GOOD) == 1
    with raises_when_run(r"floor_divide: y is 0.*jo\.unchecked\(\)"):
        jax.jit(f)(TABLE, GOOD).block_until_ready()


def test_a_branch_that_is_not_taken_raises_only_under_vmap_and_names_the_way_out():
    def guarded(i, look_up=look_up):
        return lax.cond(i < 4, look_up, lambda i: 0, i)

    assert jax.jit(guarded)(4) == 0
    batched_within = jax.vmap(lambda n, i: lax.cond(n < 4, look_up, lambda i: 0, i), (None, 0))
    assert_same(jax.jit(batched_within)(4, BAD), 0 * BAD)
    with raises_when_run(r"jo\.unchecked\(\)"):
        jax.jit(jax.vmap(guarded))(BAD).block_until_ready()
    marking = jax.jit(jax.vmap(lambda i: guarded(i, jo.unchecked()(look_up))))
    assert_same(marking(BAD), ints([20, 40, 0, 10]))


def test_a_loop_of_no_steps_does_not_raise():
    f = jax.jit(lambda n, i: lax.fori_loop(0, n, lambda _, total: total + look_up(i), 0))
    assert (f(0, 4), f(2, 3)) == (0, 40)


CANNOT_BE_BAD = dict(
    floats=lambda x, i: jo.gather(x, i),
    unused=lambda x, i: [look_up(i), x][1],
    a_list=lambda x, i: jo.gather(i, [2, 0]),
    a_constant=lambda x, i: jo.gather(i, jnp.array([2, 0])),
    a_range=lambda x, i: jo.gather(i, jnp.arange(3)),
    a_divisor=lambda x, i: jo.mod(i, 3),
    clipped=lambda x, i: jo.gather(TABLE, i, out_of_range="clip"),
    filled=lambda x, i: jo.gather(TABLE, i, out_of_range="zero"),
    argsort=lambda x, i: jo.apply_permutation(i, jo.invert_permutation(jo.argsort(x))),
    argmax=lambda x, i: jo.one_hot(jo.argmax(x), 4, dtype=np.int32),
    argmin=lambda x, i: jax.vmap(lambda x: look_up(jo.argmin(x)))(x[None]),
    top_k=lambda x, i: look_up(jo.top_k(x, 2)[1]),
    arange=lambda x, i: jo.gather(i, jo.arange(3)),
)


@pytest.mark.parametrize("name", CANNOT_BE_BAD)
def test_no_callback_is_compiled_where_none_is_needed(name):
    assert callbacks(CANNOT_BE_BAD[name], normal(4), GOOD) == 0


def test_indices_that_an_op_made_are_trusted_no_further_than_it_promises():
    assert callbacks(lambda p: look_up(jo.invert_permutation(p)), GOOD) == 1
    for f, x in [
        (lambda x: look_up(jo.argmax(x)), np.arange(5.0)),
        (lambda x: jo.invert_permutation(jo.argsort(x, 0), 1), np.ones((2, 2))),
        (lambda p: look_up(jo.unchecked()(jo.invert_permutation)(p)), GOOD),
        (lambda i: jo.gather(i, jnp.arange(5)), GOOD),
    ]:
        with raises_when_run("(gather|invert_permutation): "):
            jax.jit(f)(x).block_until_ready()


def test_an_exported_function_marks():
    f = jax.jit(lambda p: look_up(jo.invert_permutation(p)))
    exported = jax.export.export(f)(GOOD)
    assert_same(exported.call(ints([1, 2, 3, 0])), ints([20, 40, 10, 30]))
    assert (exported.call(GOOD) == INT32_MARKER).all()
    with raises_when_run("a repeat"):
        f(GOOD).block_until_ready()


@pytest.mark.thorough
@pytest.mark.parametrize("axis_type", [AxisType.Auto, AxisType.Explicit])
def test_every_device_of_a_mesh_raises_so_that_none_is_left_waiting(axis_type):
    total = jax.jit(lambda i: look_up(i).sum())
    with jax.set_mesh(mesh := mesh_of(axis_type)):
        good, bad = jax.device_put((GOOD, BAD), NamedSharding(mesh, jax.P("d")))
        assert total(good) == TABLE[GOOD].sum()
        with raises_when_run(r"indices\[2\] is 4"):
            total(bad).block_until_ready()


def test_a_shard_raises_and_logs(caplog):
    mesh = mesh_of(AxisType.Auto)
    f = jax.jit(jax.shard_map(look_up, mesh=mesh, in_specs=jax.P("d"), out_specs=jax.P("d")))
    assert_same(f(GOOD), TABLE[GOOD])
    with raises_when_run(r"indices\[0\] is 4"):
        f(BAD).block_until_ready()
    assert "indices[0] is 4" in caplog.text
