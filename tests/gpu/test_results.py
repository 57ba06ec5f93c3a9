"""What matters most on a GPU or TPU. With `--imitate`, a CPU runs the same formulations."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special

import jaxops as jo
from benchmarks import layers, sequences
from jaxops.core.compat import default_platform
from tests.case import normal
from tests.cases import CASES, FIRST_CASES
from tests.gpu.test_lowering import MULTIPLYING
from tests.helpers import assert_as_in_float64, assert_same, value_and_gradient
from tests.ops.nn import test_hidden_keys
from tests.sweep.test_values import check_edges, check_fused, takes_floats
from tests.test_devices import NOT_IN_JAX

pytestmark = [pytest.mark.device, pytest.mark.thorough]

# Each has a formulation of its own there.
DIFFERENT = (
    *(jo.attention, jo.softmax, jo.log_softmax, jo.softmax_cross_entropy, jo.linear_cross_entropy),
    *(jo.sparse_softmax_cross_entropy, jo.layer_norm, jo.rms_norm, jo.batch_norm, jo.group_norm),
    *(jo.var, jo.max_pool, jo.avg_pool, jo.divide, jo.floor_divide, jo.lstm, jo.gru, jo.gather),
)


def each(cases):
    return pytest.mark.parametrize("case", [*cases], ids=lambda case: case.op.name)


def assert_near(actual, expected, tolerance):
    for a, b in zip(*map(jax.tree.leaves, (actual, expected)), strict=True):
        size = np.max(np.abs(np.complex128(b)), initial=0.1, where=np.isfinite(b))
        np.testing.assert_allclose(a, b, tolerance, tolerance * size)


@each(case for case in FIRST_CASES if default_platform() not in NOT_IN_JAX.get(case.op.name, ()))
def test_an_op_at_the_default_precision(case):
    """The values are held to the reference, and a device's gradients to a CPU's."""
    (function, arrays), is_a_cpu = case.split(), default_platform() == "cpu"
    tolerance = 1e-2 if case.op in MULTIPLYING and not is_a_cpu else 1e-4
    with jax.default_matmul_precision(None):
        values, gradients = value_and_gradient(function)(arrays)
    assert_near(values, case.reference(*case.args, **case.kwargs), tolerance)
    if not is_a_cpu:
        with jax.default_device(jax.devices("cpu")[0]):
            assert_near(gradients, value_and_gradient(function)(arrays)[1], tolerance)


@each(case for case in FIRST_CASES if case.op in DIFFERENT and takes_floats(case))
def test_after_fused_arithmetic(case):
    check_fused(case)


@each(case for case in CASES if case.op in DIFFERENT and takes_floats(case))
def test_at_the_edges(case):
    check_edges(case, np.float32, draws=24)


@pytest.mark.parametrize("dtype", [jnp.bfloat16, np.float16])
@each(case for case in FIRST_CASES if case.op in DIFFERENT and case.op in MULTIPLYING)
def test_products_in_a_half_type(case, dtype):
    function, arrays = case.split()
    arrays = jax.tree.map(lambda x: x.astype(dtype) if x.dtype == np.float32 else x, arrays)
    assert_as_in_float64(function, function, arrays, tolerance=4 * float(jnp.finfo(dtype).eps))


@pytest.mark.parametrize("how", ["mask", "bias", "is_causal"])
def test_a_nan_stays_hidden(how):
    test_hidden_keys.test_the_first_half_does_not_see_the_second(6, how)


def test_a_value_that_is_seen_is_not_hidden():
    value = normal(4, 1, 3)
    value[2, 0, 1] = np.inf
    y = jo.attention(normal(4, 1, 3), normal(4, 1, 3), value, is_causal=True)
    assert np.isfinite(y[:, 0, 1]).tolist() == [True, True, False, False]


def test_huge_scores_after_a_scale():
    q, k, v = (normal(64, 2, 24, seed=seed) for seed in range(3))
    weights = special.softmax(np.einsum("qhd,khd->hqk", np.float64(q), k) * 1e20, -1)
    found = jax.jit(lambda q: jo.attention(q * 3e6, k * 7e6, v))(q)
    np.testing.assert_allclose(found, np.einsum("hqk,khd->qhd", weights, v), 1e-6)


def test_an_outlier_in_any_place_costs_a_norm_no_digits():
    x = np.float32(3000 + normal(512, 512) + 1e4 * np.eye(512))
    np.testing.assert_allclose(jo.var(x, 1), np.float64(x).var(1), 3e-6)


def test_exact_multiples_divide_exactly():
    whole, y = np.meshgrid(np.float32(range(1, 4000)), np.float32(range(1, 4000, 7)))
    for divide in jo.divide, jo.floor_divide:
        assert_same(divide(whole * y, y), whole)
        assert_same(divide(3 * (4_200_000 + whole), np.full_like(y, 3)), 4_200_000 + whole)


def test_a_quotient_is_rounded_as_numpy_rounds_it():
    x, y = normal(2**16), normal(2**16, seed=1)
    assert_same(jo.divide(x, y), x / y)


@pytest.mark.parametrize("dtype", [np.int8, np.int32])
def test_integer_convolutions_wrap_as_numpy_does(dtype):
    x, kernel = np.random.default_rng(0).integers(-99, 99, (2, 3, 7, 7)).astype(dtype)
    windows = np.lib.stride_tricks.sliding_window_view(x, 3, 1)[:, ::2]
    assert_same(jo.conv(x, kernel, 2), np.einsum("bwit,tio->bwo", windows, kernel))


def test_accelerate_on_a_head_and_a_recurrent_layer():
    def loss(x, w, u, b, kernel, labels):
        return sequences.by_optax(layers.scanned_lstm(x, w, u, b), kernel, labels)

    shapes = (64, 32, 8), (8, 64), (16, 64), (64,), (16, 2**16)
    arrays = [normal(*shape) / 2 for shape in shapes]
    labels = np.random.default_rng(0).integers(0, 2**16, (64, 32), np.int32)
    both = (jax.jit(jax.value_and_grad(f, range(5))) for f in (jo.accelerate(loss), loss))
    assert_near(*(each(*arrays, labels) for each in both), 1e-4)


def test_a_mean_over_many_rows_does_not_underflow_in_float16():
    x, kernel = normal(2**17, 4, dtype=np.float16) / 64, normal(4, 3, dtype=np.float16)
    labels = np.int32(x[:, :3].argmax(1))
    found = jax.grad(lambda kernel: 1024 * jo.linear_cross_entropy(x, kernel, labels))(kernel)
    slopes = special.softmax(np.float64(x) @ kernel, 1) - np.eye(3)[labels]
    assert_near(np.float64(found), 1024 * np.float64(x).T @ slopes / len(x), 2e-3)
