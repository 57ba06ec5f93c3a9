"""Around a backward pass that is already written, inside loops, and with no gradient at all."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import linen
from jax import lax

import jaxops as jo
from tests.rewriting.comparing import assert_near, assert_unchanged, normal, ops_in, reasons_in
from tests.sampling import rotating, thorough

FOR_THE_KERNEL = "conv, the kernel's gradient"


def gradient_of(f):
    return lambda *args: jax.grad(lambda *args: jnp.sin(f(*args)).sum(), range(len(args)))(*args)


@pytest.mark.usefixtures("at_any_size")
@pytest.mark.parametrize(
    "strides, padding, gaps, dilation, groups, layout",
    [
        ((2, 2), "SAME", None, None, 4, ("NHWC", "HWIO", "NHWC")),
        thorough((1, 1), "VALID", None, None, 1, ("NCHW", "OIHW", "NCHW")),
        thorough((3, 2), [(4, 0), (-1, 2)], None, (2, 1), 2, ("NHWC", "HWIO", "CNHW")),
        thorough((1, 1), [(1, 2), (2, 2)], (2, 3), None, 2, ("NHWC", "HWIO", "NHWC")),
    ],
)
def test_the_gradients_of_a_convolution(strides, padding, gaps, dilation, groups, layout):
    lengths = dict(N=2, C=4, H=10, W=9), dict(H=3, W=2, I=4 // groups, O=8)
    arrays = [normal(*map(own.get, axes)) for own, axes in zip(lengths, layout, strict=False)]
    f = gradient_of(
        lambda x, k: lax.conv_general_dilated(
            x, k, strides, padding, gaps, dilation, layout, groups
        )
    )
    assert FOR_THE_KERNEL in ops_in(f, *arrays)
    assert_near(jax.jit(jo.accelerate(f))(*arrays), jax.jit(f)(*arrays), 2e-5)


@pytest.mark.usefixtures("at_any_size")
@pytest.mark.parametrize("sign", [1, thorough(-1)])
def test_the_gradient_of_a_pool_with_ties(sign):
    extreme = lax.max if sign > 0 else lax.min
    pool = partial(
        lax.reduce_window, init_value=-sign * np.inf, computation=extreme, padding="SAME"
    )
    f, x = (
        gradient_of(partial(pool, window_dimensions=(1, 3, 3), window_strides=(1, 2, 2))),
        normal(2, 8, 7).round(),
    )
    assert ops_in(f, x) == {"max_pool", "max_pool, gradient"}
    assert_near(jax.jit(jo.accelerate(f))(x), f(x), 2e-6)


@pytest.mark.thorough
@pytest.mark.usefixtures("at_any_size")
def test_the_gradients_of_a_grouped_product():
    f = gradient_of(partial(lax.ragged_dot, group_sizes=jnp.array([2, 0, 6])))
    arrays = normal(9, 4), normal(3, 4, 4)
    assert ops_in(f, *arrays) == {"grouped_matmul", "grouped_matmul, gradient"}
    assert_near(jax.jit(jo.accelerate(f))(*arrays), f(*arrays), 2e-5)


def convolved(x, kernel):
    return lax.conv_general_dilated(x, kernel, (1, 1), "SAME", None, None, ("NHWC", "HWIO", "NHWC"))


def stacked(x, kernels):
    return lax.scan(lambda x, kernel: (jnp.tanh(convolved(x, kernel)), None), x, kernels)[0]


X, KERNELS = normal(2, 24, 24, 8), normal(2, 3, 3, 8, 8) / 8


def test_a_convolution_that_is_left_alone_is_rewritten_in_a_loop():
    assert reasons_in(convolved, X, KERNELS[0]) == {"XLA is as quick at this shape"}
    assert ops_in(stacked, X, KERNELS) == {"conv"}
    assert ops_in(gradient_of(stacked), X, KERNELS) == {"conv", FOR_THE_KERNEL}


@rotating(2)
@pytest.mark.parametrize("f", [stacked, gradient_of(stacked)])
def test_a_loop_gives_what_it_gave(f):
    assert_unchanged(f, X, KERNELS)


@pytest.mark.thorough
def test_a_jitted_step_keeps_its_donation_and_its_lowering():
    @partial(jax.jit, donate_argnums=0)
    def step(kernels, x):
        return kernels - 0.01 * gradient_of(stacked)(x, kernels)[1]

    expected, donated = step(KERNELS + 0, X), KERNELS + 0
    assert_near(jo.accelerate(step)(donated, X), expected, 2e-5)
    assert donated.is_deleted()
    assert jo.accelerate(step).lower(KERNELS, X).compile().memory_analysis().alias_size_in_bytes


def test_explain_says_what_would_be_gained_inside_grad():
    x = jax.ShapeDtypeStruct((8, 56, 56, 64), np.float32)
    norm = linen.BatchNorm(use_running_average=True)
    variables = norm.init(jax.random.key(0), np.ones((1, 64)))
    explanation = jo.accelerate(gradient_of(norm.apply)).explain(variables, x)
    assert "inside grad, it would be normalize" in [row.reason for row in explanation.rows]
    assert explanation.is_outside_grad and "jax.grad(jo.accelerate(loss))" in str(explanation)


def test_an_op_that_gains_only_by_its_rule_waits_for_a_gradient():
    def cpu_program(f):
        return jax.jit(f).trace(normal(4096, 64)).lower(lowering_platforms=("cpu",)).as_text()

    f = jo.accelerate(lambda x: x.prod(1))
    assert "stablehlo.abs" not in cpu_program(f)
    assert "stablehlo.abs" in cpu_program(gradient_of(f))


def test_explain_lists_what_is_costly_and_the_costliest_first():
    def f(x, w):
        y = lax.scan(lambda x, _: (x @ w, None), x, length=10)[0]
        return jnp.fft.fft(y @ w.T).real.sum(1) + 1

    explanation = jo.accelerate(f).explain(*[jax.ShapeDtypeStruct((512, 512), np.float32)] * 2)
    rows, costs = explanation.rows, explanation.costs
    assert [row.was.partition(":")[0] for row in rows] == ["dot_general", "dot_general", "fft"]
    assert costs[0] == pytest.approx(10 * costs[1]) and 0.9 < sum(costs) < 1
    assert "matrix product" in rows[0].reason and "nothing quicker" in rows[2].reason
