"""The types and precisions in what is lowered for an accelerator."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxops as jo
from tests.case import floats
from tests.cases import FIRST_CASES
from tests.helpers import value_and_gradient
from tests.sampling import sampled
from tests.sweep.comparing import on_floats
from tests.test_devices import NOT_IN_JAX, lowered

# Their products have JAX's default precision, which is TF32 on a GPU, and keep to half types.
MULTIPLYING = (
    *(jo.matmul, jo.get_op("Einsum", "tensorflow"), jo.grouped_matmul, jo.linear_cross_entropy),
    *(jo.conv, jo.conv_transpose, jo.depthwise_conv, jo.attention, jo.lstm, jo.gru),
)
CASES = [case for case in FIRST_CASES if case.op.name not in NOT_IN_JAX]


def products(case, platform, dtype):
    function, arrays = case.split()
    arrays = on_floats(lambda x: x.astype(dtype), arrays)
    with jax.default_matmul_precision(None):
        text = lowered(value_and_gradient(function), platform, arrays)
    return re.findall(r"(?:stablehlo\.dot_general|stablehlo\.convolution|chlo\.ragged_dot).*", text)


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
@pytest.mark.parametrize(
    "case", sampled([case for case in CASES if case.op in MULTIPLYING], always=[jo.attention])
)
def test_half_types_stay_half_in_every_product(case, platform):
    found = products(case, platform, jnp.bfloat16)
    operands = {dtype for line in found for dtype in re.findall(r"x(b?f\d+)>[,)]", line)}
    assert operands == {"bf16"}


@pytest.mark.parametrize(
    "case", sampled([case for case in CASES if case.op not in MULTIPLYING], in_ci=2)
)
def test_every_other_product_has_all_its_digits(case):
    assert [line for line in products(case, "cuda", np.float32) if "HIGHEST" not in line] == []


def wide_types(function, arrays):
    text = lowered(value_and_gradient(function), "tpu", arrays)
    text = re.sub(r"dense<[^>]*> : tensor<[\dx]*i64>(?=[,}])", "", text)  # XLA's own attributes
    return {*re.findall(r"tensor<[\dx]*(?:complex<)?(f64|u?i64)", text)}


@pytest.mark.parametrize("case", sampled(CASES, in_ci=2))
def test_no_op_has_64_bits_on_a_tpu(case):
    """JAX's own generator counts its draws in uint64."""
    assert wide_types(*case.split()) <= ({"ui64"} if "key" in case.op.arrays[:3] else set())


@pytest.mark.parametrize(
    "f",
    [
        lambda x: jo.linspace(0.1, 7, 9),
        lambda x: jo.linspace(np.array([0.1, 0.2]), x, 9, dtype=jnp.bfloat16),
        lambda x: jo.linspace(-3, x, 9, dtype=int),
        lambda x: jo.linspace(x.astype(int), 2**31 - 1, 9, dtype=np.int32),
        lambda x: jo.linspace(1j, step=x, num=9),
        lambda x: jo.arange(0.1, 7, 0.3),
        lambda x: jo.arange(-3, 7),
        lambda x: jo.histogram(jnp.arange(9), 4),
        lambda x: jo.histogram(jnp.arange(9), 4, (0.1, 7)),
    ],
)
def test_nor_have_plain_numbers(f):
    assert not wide_types(f, floats(2))
