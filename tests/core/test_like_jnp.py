"""What JAX's tools can do with a `jnp` function, since they read its jaxpr."""

import os
import subprocess
import sys
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy.sparse import linalg

import jaxops as jo
from tests.case import floats, normal
from tests.cases import CASES, FIRST_CASES
from tests.helpers import assert_close, assert_same, residual_bytes
from tests.sampling import sampled, thorough
from tests.sweep.comparing import NORMS, is_float


def of_the_group(case, names):
    """Return the case's float results as a function of its float arrays among `names`."""
    function, arrays = case.split()
    own = {
        n: arrays[n]
        for n in names
        if n in arrays and all(map(is_float, jax.tree.leaves(arrays[n])))
    }
    return lambda own: list(filter(is_float, jax.tree.leaves(function(arrays | own)))), own


def like(tree, seed):
    return jax.tree.map(lambda x: normal(*x.shape, dtype=x.dtype, seed=seed), tree)


@pytest.mark.parametrize("case", sampled([case for case in CASES if case.op.linear], 32))
def test_a_linear_op_transposes(case):
    for group in case.op.linear:
        function, own = of_the_group(case, group)
        if own and (g := like(jax.eval_shape(function, own), 1)):
            transposed = jax.jit(jax.linear_transpose(function, own))(g)
            expected = jax.jit(jax.vjp(function, own)[1])(g)
            # A norm's moments are constants here, which XLA folds in one program and not the other.
            jax.tree.map(assert_close if case.op in NORMS else assert_same, transposed, expected)


def takes_any_values(case):
    """A loss, besides, is linear in its weights for some reductions only."""
    is_weighted = case.op.family == "loss" and "weights" in case.op.arrays
    return not (case.fixed or case.positive or is_weighted)


@pytest.mark.parametrize("case", sampled([*filter(takes_any_values, FIRST_CASES)], 64))
def test_an_op_declares_what_it_is_linear_in(case):
    singles = [(name,) for name in case.op.differentiable if case.derivatives]
    for group in {*case.op.linear, *singles, case.op.differentiable * bool(singles)}:
        function, own = of_the_group(case, group)
        a, b = like(own, 1), like(own, 2)
        if own and (ys := function(a)) and any(np.any(y) for y in ys):
            mixed = function(jax.tree.map(lambda a, b: a - 2 * b, a, b))
            is_linear = all(
                np.allclose(y, first - 2 * second, atol=1e-4)
                for y, first, second in zip(mixed, ys, function(b), strict=True)
            )
            is_declared = any(own.keys() <= set(each) for each in case.op.linear)
            assert is_declared if is_linear else group not in case.op.linear, group


def test_what_is_not_linear_has_no_transpose():
    for function in jo.exp, lambda x: jo.multiply(x, x), partial(jo.divide, 1.0):
        with pytest.raises(NotImplementedError, match="is not declared linear"):
            jax.linear_transpose(function, 1.0)(1.0)


@pytest.mark.parametrize("solve", [thorough(linalg.gmres), linalg.bicgstab])
def test_an_iterative_solver_and_its_gradient(solve):
    def total(xp, a, b):
        return solve(lambda x: xp.add(xp.matmul(a, x), xp.roll(x, 1)), b, tol=1e-7)[0].sum()

    given = 5 * np.eye(4, dtype=np.float32) + normal(4, 4) / 4, normal(4)
    ours, theirs = (jax.jit(jax.grad(partial(total, xp), (0, 1)))(*given) for xp in (jo, jnp))
    assert_close(ours, theirs)


def test_an_op_inside_a_users_forward_mode_rule():
    @jax.custom_jvp
    def f(x):
        return jnp.sin(x)[::-1]

    f.defjvps(lambda t, _, x: jo.reverse(jo.multiply(t, jnp.cos(x))))
    x = normal(3)
    assert_close(jax.jacrev(f)(x), np.diag(np.cos(x))[::-1])


@pytest.mark.parametrize(
    "policy", ["dots_saveable", "dots_with_no_batch_dims_saveable", "nothing_saveable"]
)
def test_a_checkpoint_policy_saves_a_product(policy):
    def kept(matmul, *args):
        def model(x, w):
            return jnp.sin(matmul(jnp.sin(matmul(x, w)), w))

        return residual_bytes(
            jax.checkpoint(model, policy=getattr(jax.checkpoint_policies, policy)), *args
        )

    given = normal(7, 5), normal(5, 5)
    assert kept(jo.matmul, *given) == kept(jnp.matmul, *given)


def test_a_result_that_is_not_batched_needs_no_axis():
    def grid(meshgrid, xs, y):
        first, second = jax.vmap(lambda x: tuple(meshgrid([x, y])), out_axes=(0, None))(xs)
        return (first * second**2).sum()

    given = normal(4, 3), normal(2)
    for mode in jax.grad, jax.jacfwd:
        ours = mode(partial(grid, jo.meshgrid), (0, 1))(*given)
        assert_close(ours, mode(partial(grid, lambda v: jnp.meshgrid(*v)), (0, 1))(*given))
    assert jax.vmap(partial(jo.size_at, axis=0, as_array=True), out_axes=None)(given[0]) == 3
    assert_same(jax.vmap(jo.get_op("ones_as"), out_axes=None)(given[0]), floats([1] * 3))


@pytest.mark.skipif(
    "jax_custom_vjp3" not in jax.config.values, reason="this JAX has no such switch"
)
@pytest.mark.thorough
def test_the_new_custom_vjp():
    program = """if True:
        import jax, jax.numpy as jnp, numpy as np, jaxops as jo

        def ours(x, order):
            rows = jo.gather(jo.matmul(x, x), jo.invert_permutation(order))
            return jo.sum(jo.softmax(jo.reverse(rows, 1)) * jo.max(x, 0))

        def theirs(x, order):
            return (jax.nn.softmax((x @ x)[jnp.argsort(order), ::-1]) * x.max(0)).sum()

        given = np.random.default_rng(0).random((3, 3), np.float32), np.int32([2, 0, 1])
        assert jax.config.jax_custom_vjp3 and "ustom" in str(jax.make_jaxpr(ours)(*given))
        for transform in (
            lambda f: f,
            jax.grad,
            lambda f: jax.jit(jax.hessian(jax.checkpoint(f))),
            lambda f: lambda x, order: jax.vmap(jax.grad(f), (0, None))(x[None], order),
        ):
            results = (transform(f)(*given) for f in (ours, theirs))
            np.testing.assert_allclose(*results, 1e-4, 1e-5)
    """
    subprocess.run(
        [sys.executable, "-c", program], check=True, env=os.environ | {"JAX_CUSTOM_VJP3": "1"}
    )
