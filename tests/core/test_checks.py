import threading
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxops as jo
from tests.helpers import compilations, raises_when_run

GOOD, BAD = np.array([2, 0, 1], np.int32), np.array([2, 0, 0], np.int32)
MESSAGE = r"invert_permutation: p\[2\] is 0, a repeat"
invert = jax.jit(jo.invert_permutation)


@jo.op(differentiable="x")
def divide(x, n):
    return x / n


@divide.backward
def _divide_backward(g, n):
    return g / n


@divide.requires
def _n_is_positive(n):
    return jo.Requirement((n,), lambda n: n > 0, lambda n: None if n > 0 else f"n is {n}")


def test_a_bad_traced_value_marks_the_result_and_both_derivatives():
    f = jax.jit(divide)
    assert (f(6.0, 2), jax.grad(f)(6.0, 2), jax.jacfwd(f)(6.0, 2)) == (3, 0.5, 0.5)
    assert np.isnan([f(6.0, -2), jax.grad(f)(6.0, -2), jax.jacfwd(f)(6.0, -2)]).all()


def test_masking_the_result_does_not_hide_a_bad_value_from_the_gradient():
    assert np.isnan(jax.grad(jax.jit(lambda x, n: jnp.where(n > 0, divide(x, n), 0)))(6.0, -2))


def test_a_constant_inside_jit_is_checked_at_once():
    with pytest.raises(ValueError, match="divide: n is -2"):
        jax.jit(lambda x: divide(x, -2))(1.0)


def test_good_values_pass_and_a_later_block_starts_clean():
    with pytest.raises(ValueError, match=MESSAGE), jo.checked():
        invert(BAD)
    with compilations() as events, jo.checked():
        assert invert(GOOD).tolist() == [1, 2, 0]
    assert not events


def test_one_function_follows_each_mode_in_turn():
    for _ in range(2):
        assert jo.unchecked()(invert)(BAD)[0] < 0
        with pytest.raises(ValueError, match=f"^{MESSAGE}"):
            jo.checked()(invert)(BAD)
        with raises_when_run(MESSAGE):
            invert(BAD).block_until_ready()


def test_the_innermost_mode_decides():
    with jo.checked():
        assert jax.jit(jo.unchecked()(jo.invert_permutation))(BAD)[0] < 0
    with jo.unchecked(), pytest.raises(ValueError, match=MESSAGE), jo.checked():
        invert(BAD)


def scanned(x, ns):
    return jax.lax.scan(lambda x, n: (divide(x, n), None), x, ns)[0]


def looped(x, n):
    return jax.lax.while_loop(lambda x: x > 1, lambda x: divide(x, n), x)


@pytest.mark.parametrize(
    "function",
    [
        jax.grad(scanned),
        jax.jacfwd(scanned),
        jax.grad(jax.checkpoint(scanned)),
        jax.vmap(looped, (None, 0)),
        jax.vmap(jax.grad(divide), (None, 0)),
        lambda x, ns: jax.vmap(jax.vmap(divide, (None, 0)), (None, 0))(x, jnp.stack([abs(ns), ns])),
    ],
)
def test_checked_sees_through_transforms(function):
    with jo.checked():
        jax.jit(function)(8.0, jnp.array([2, 3, 4]))
    with pytest.raises(ValueError, match="divide: n is -3"), jo.checked():
        jax.jit(function)(8.0, jnp.array([2, -3, 4]))


def test_a_batch_makes_one_callback():
    with jo.checked():
        jaxpr = jax.make_jaxpr(jax.vmap(jo.invert_permutation))(np.tile(GOOD, (1000, 1)))
    assert str(jaxpr).count("debug_callback[") == 1


def test_a_branch_that_is_not_taken_does_not_raise():
    with jo.checked():
        safe = jax.jit(lambda n: jax.lax.cond(n > 0, lambda: divide(1.0, n), lambda: 0.0))
        assert safe(-1) == 0


def test_a_nested_block_keeps_its_own_fault():
    with jo.checked(), pytest.raises(ValueError, match=MESSAGE), jo.checked():
        invert(BAD)


def test_threads_do_not_see_each_others_faults():
    both_inside, both_ran = threading.Barrier(2, timeout=60), threading.Barrier(2, timeout=60)

    @jo.checked()
    def work(p):
        both_inside.wait()
        invert(p).block_until_ready()
        both_ran.wait()

    with ThreadPoolExecutor(2) as pool:
        good, bad = pool.submit(work, GOOD), pool.submit(work, BAD)
    assert good.exception() is None
    assert "a repeat" in str(bad.exception())


def test_checked_names_the_line_that_called_the_op():
    def model(good, bad):
        first = jo.invert_permutation(good)
        return first, jo.invert_permutation(bad)

    line = model.__code__.co_firstlineno + 2
    for transform in jax.jit, jax.vmap:
        with pytest.raises(ValueError, match=rf"test_checks\.py:{line}\)$"), jo.checked():
            transform(model)(GOOD[None], BAD[None])


def test_checked_inside_jit_says_where_it_belongs():
    with pytest.raises(RuntimeError, match="around the jit call"):
        jax.jit(jo.checked()(jo.invert_permutation))(GOOD)
