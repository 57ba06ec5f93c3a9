import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxops as jo
from tests.case import normal
from tests.cases.nn.attention import rotary_embedding
from tests.sampling import thorough


@pytest.mark.parametrize(
    "dtype, positions",
    [
        (np.float32, np.int32([0, 1, 999_999, 10**6, 2**24 + 1, -(2**31)])),
        thorough(np.float32, np.float32([0.25, -7.5, 10**6 + 0.125, 2**24 + 2, 1e-3, 2e9])),
        thorough(jnp.bfloat16, np.arange(10**6, 10**6 + 6)),
        thorough(np.float16, np.uint8([0, 1, 2, 127, 128, 255])),
    ],
)
@pytest.mark.parametrize("base", [10_000, pytest.param(500_000, marks=pytest.mark.thorough)])
def test_angles_keep_their_digits(dtype, positions, base):
    x = np.ones((1, 6, 1, 128), dtype)
    y = jax.jit(lambda x, positions: jo.rotary_embedding(x, positions, base=base))(x, positions)
    assert y.dtype == dtype
    expected = rotary_embedding(np.float64(x), positions, base)
    np.testing.assert_allclose(np.float64(y), expected, float(jnp.finfo(dtype).eps) / 2, 1.5e-6)


@pytest.mark.thorough
def test_float64_keeps_more():
    x, positions = normal(2, 1, 8, dtype=np.float64), np.array([3, 10**6])
    with jax.enable_x64(True):
        y = jo.rotary_embedding(x, positions)
    np.testing.assert_allclose(y, rotary_embedding(x, positions), 0, 1e-9)
