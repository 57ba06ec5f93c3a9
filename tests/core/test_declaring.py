import inspect
import pydoc
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxops as jo
from tests.helpers import assert_same, compilations, counting, pull_back, residual_bytes


@jo.op
def times(x, y, *, scale=1):
    return scale * x * y


@times.backward
def _times_backward(g, x, y, scale):
    return scale * g * y, scale * g * x


def test_reverse_mode_runs_the_rule_and_not_autodiff():
    @jo.op
    def double(x):
        return 2 * x

    @double.backward
    def _not_the_derivative(g):
        return 7 * g

    ones = jnp.ones(3)
    assert jax.grad(double)(1.0) == 7
    assert jax.jit(jax.grad(jax.checkpoint(double)))(1.0) == 7
    assert_same(jax.grad(lambda x: jax.vmap(double)(x).sum())(ones), 7 * ones)
    assert jax.jvp(double, (1.0,), (1.0,))[1] == 7
    assert jax.grad(jax.grad(lambda x: double(x) ** 2))(1.0) == 2 * 7 * 7
    assert "_not_the_derivative" in str(jax.make_jaxpr(double)(1.0))


def test_reverse_mode_runs_the_rule_as_written_without_transposing_it():
    @jo.op
    def clip_gradient(x):
        return x

    clip_gradient.backward(lambda g: g.clip(-1, 1))
    assert jax.grad(lambda x: 5 * clip_gradient(x))(1.0) == 1


def test_a_new_rule_replaces_the_compiled_one():
    @jo.op
    def same(x):
        return x

    same.backward(lambda g: 2 * g)
    assert jax.grad(same)(1.0) == 2
    same.backward(lambda g: 3 * g)
    assert jax.grad(same)(1.0) == 3


def test_gradients_are_summed_over_broadcast_axes():
    x, y = counting((2, 1, 3)), counting((4, 1))
    expected = jax.grad(lambda x, y: (x * y).sum(), (0, 1))(x, y)
    jax.tree.map(assert_same, jax.grad(lambda x, y: times(x, y).sum(), (0, 1))(x, y), expected)


def test_gradients_take_the_dtype_of_their_operand():
    half = jax.grad(times)(jnp.bfloat16(2), jnp.float32(3))
    real = pull_back(lambda x: times(x, 2 + 3j), jnp.float32(1), jnp.complex64(1))
    assert_same(half, jnp.bfloat16(3))
    assert_same(real, np.float32(2))


def test_only_the_arrays_that_the_rule_reads_are_kept():
    x, y = counting((100,)), counting((1,))
    assert residual_bytes(lambda x: times(x, y), x) == y.nbytes
    assert residual_bytes(times, x, y) == x.nbytes + y.nbytes


def test_several_results_some_of_them_integers():
    @jo.op
    def largest(x):
        return x.max(), x.argmax()

    @largest.backward
    def _largest_backward(g, x, out):
        return jnp.zeros_like(x).at[out[1]].set(g[0])

    x = jnp.array([1.0, 5.0, 2.0])
    for jacobian in jax.jacrev, jax.jacfwd:
        assert jacobian(lambda x: largest(x)[0])(x).tolist() == [0, 1, 0]


def test_an_op_with_no_differentiable_input_has_zero_gradient():
    @jo.op(differentiable=())
    def constant(x):
        return x * x

    assert jax.grad(lambda x: x * constant(x))(3.0) == 9


def test_a_missing_rule_is_an_error_and_not_a_zero():
    unfinished = jo.op(lambda x: x)
    assert unfinished(1.0) == 1
    with pytest.raises(NotImplementedError, match="no backward rule"):
        jax.grad(unfinished)(1.0)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (lambda g: g, "one gradient for each of x, y"),
        (lambda g: (g, 0.0), "gave a float for y; give an array or None"),
        (lambda g: (g, g.sum()), r"shape \(\) for y, which has shape \(3,\)"),
    ],
)
def test_a_malformed_rule_is_named(rule, message):
    plus = jo.op(lambda x, y: x + y)
    plus.backward(rule)
    with pytest.raises(TypeError, match=message) as refusal:
        jax.grad(lambda x: plus(x, x).sum())(jnp.ones(3))
    assert str(refusal.value).count("<lambda>") == 1


def test_an_error_says_which_arguments_are_arrays():
    with pytest.raises(TypeError, match=r"traces x, y, and holds .*\(arrays=...\)"):
        jax.grad(lambda scale: times(1.0, 2.0, scale=scale))(3.0)
    with pytest.raises(TypeError, match="traces x, n, and holds"):
        jo.op(lambda x, n: jnp.repeat(x, n))(jnp.ones(2), 2)


def test_misspelt_names_fail_at_declaration():
    with pytest.raises(TypeError, match="cotangent are matched by name: 'z' is not one of x, out"):
        jo.op(lambda x: x).backward(lambda g, z: g)
    with pytest.raises(TypeError, match="'z' is not one of x"):
        jo.op(arrays="z")(lambda x: x)
    with pytest.raises(TypeError, match="passed by name"):
        jo.op(lambda *xs: xs)


def test_signature_and_help_are_the_functions_own():
    assert str(inspect.signature(times)) == "(x, y, *, scale=1)"
    assert re.search(r"rollaxis\(x, axis, start=0\)", pydoc.plain(pydoc.render_doc(jo.rollaxis)))


@pytest.mark.parametrize(
    ("args", "kwargs", "message"),
    [
        ((1,), {}, "missing a required argument: 'y'"),
        ((1, 2, 3), {}, "too many positional"),
        ((1, 2), dict(x=1), "multiple values"),
        ((1, 2), dict(scales=1), "unexpected keyword argument 'scales'"),
        (("one", 2), {}, "x must be an array of numbers or booleans, got 'one'"),
        ((1, None), {}, "y must be an array of numbers or booleans, got None"),
        ((1, 2), dict(scale={}), "scale must be hashable"),
    ],
)
def test_bad_calls(args, kwargs, message):
    with pytest.raises(TypeError, match=f"^times: .*{message}"):
        times(*args, **kwargs)


def test_lists_numpy_arrays_and_scalars_are_accepted():
    assert times([1, 2], np.int32(3)).tolist() == [3, 6]
    assert times(y=range(2), x=np.ones(2)).tolist() == [0, 1]
    assert jax.grad(lambda a: times([a, 2 * a], 3).sum())(1.0) == 9
    assert times(jnp.ones(1, jnp.bfloat16), 2.0).dtype == jnp.bfloat16


def test_host_integers_are_never_wrapped():
    with pytest.raises(ValueError, match=r"x\[1\] is 4294967297, which does not fit int32"):
        jo.reverse(np.array([0, 2**32 + 1]))
    with jax.enable_x64(True):
        assert jo.reverse(np.array([0, 2**32 + 1])).tolist() == [2**32 + 1, 0]


def test_a_traced_attribute_is_named_with_the_way_out():
    with pytest.raises(TypeError, match=r"rollaxis: axis must be known .* static_argnames"):
        jax.jit(jo.rollaxis)(jnp.ones((2, 3)), 1)
    assert jax.jit(jo.rollaxis, static_argnames="axis")(jnp.ones((2, 3)), 1).shape == (3, 2)


def test_all_spellings_of_an_attribute_share_one_compilation():
    x, as_array = jnp.ones((7, 11, 13)), jnp.array([1])
    with compilations() as events:
        for axis in 1, -2, [1], (1,), np.int64(1), np.array([1, 1]), as_array:
            jo.reverse(x, axis)
            jo.reverse(axis=axis, x=x)
    assert len(events) == 1


def test_a_repeated_call_is_not_traced_again():
    traces = []

    @jo.op
    def counted(x, sizes=()):
        traces.append(sizes)
        return x

    for sizes in [1, 2], (1, 2), np.array([1, 2]), [1, 2]:
        counted(jnp.ones(2), sizes)
    assert traces == [(1, 2)]


def test_equal_attributes_of_different_types_are_not_confused():
    assert [times(1, 1, scale=scale).dtype for scale in (1, 1.0)] == [np.int32, np.float32]
    assert [np.signbit(times(1, 1, scale=zero)) for zero in (0.0, -0.0)] == [False, True]
    jo.reverse([1], (0,))
    with pytest.raises(TypeError):
        jo.reverse([1], (0.0,))


def test_infer_computes_nothing():
    huge = jax.ShapeDtypeStruct((10**6, 10**6, 3), jnp.bfloat16)
    assert jo.rollaxis.infer(huge, axis=2) == jax.ShapeDtypeStruct((3, 10**6, 10**6), jnp.bfloat16)
    assert jo.size_at.infer(huge, 0) == jax.ShapeDtypeStruct((), np.int64)
    assert jo.linspace.infer(0, 1, num=10**9).shape == (10**9,)
    with pytest.raises(ValueError, match="reverse: axis is 3"):
        jo.reverse.infer(huge, axis=3)


def test_ops_run_with_jit_disabled():
    with jax.disable_jit():
        assert jax.grad(lambda x: times(x, [1.0, 2.0]).sum())(1.0) == 3
        assert jo.invert_permutation([1, 2, 0]).tolist() == [2, 0, 1]
        assert jo.linspace(0, 1, 3).tolist() == [0, 0.5, 1]


def test_a_forward_pass_hands_its_residuals_to_the_rule():
    @jo.op
    def cube(x):
        return x**3

    @cube.forward_pass
    def _by_way_of_the_square(x):
        return x**2 * x, dict(square=x**2)

    @cube.backward
    def _three_squares(g, residuals):
        return 3 * g * residuals["square"]

    jo.testing.check_op(cube, [np.float32([1, -2])], reference=lambda x: x**3)
    assert jax.tree.leaves(jax.vjp(cube, 3.0)[1]) == [9]
