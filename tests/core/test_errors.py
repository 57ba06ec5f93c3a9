"""What an error names, and where its traceback ends."""

import traceback

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxops as jo
from tests.sampling import thorough


def files_in_the_traceback(call):
    with pytest.raises((TypeError, ValueError)) as caught:
        call()
    return [frame.filename for frame in traceback.extract_tb(caught.tb)]


def mismatched(x):
    return jo.matmul(x, jnp.ones((5, 2))).sum()


@pytest.mark.parametrize(
    "call",
    [
        lambda: mismatched(jnp.ones((2, 3))),
        lambda: jax.jit(jax.grad(mismatched))(jnp.ones((2, 3))),
        lambda: jo.accelerate(mismatched)(jnp.ones((2, 3))),
        lambda: jo.gather([1.0], [4]),
        lambda: jo.group_by([4], 2),
    ],
)
def test_a_traceback_ends_at_the_users_line_or_just_past_it(call):
    assert __file__ in files_in_the_traceback(call)[-2:]


def test_a_users_own_op_keeps_its_frames():
    @jo.op
    def refusing(x):
        raise ValueError("never")

    assert files_in_the_traceback(lambda: refusing(1.0))[-1] == __file__


def test_jaxs_flag_brings_every_frame_back():
    before = jax.config.jax_traceback_filtering
    jax.config.update("jax_traceback_filtering", "off")
    try:
        assert __file__ not in files_in_the_traceback(lambda: jo.gather([1.0], [4]))[-3:]
    finally:
        jax.config.update("jax_traceback_filtering", before)


def variance(x):
    return jo.rms_norm(x).var()


def slope_times(x):
    return jax.vjp(jo.sqrt, x)[1](x)


@pytest.mark.parametrize(
    ("function", "x", "culprit"),
    [
        (jax.grad(variance), [np.nan, 1], "rms_norm"),
        thorough(jax.jit(jax.grad(variance)), [np.nan, 1], "rms_norm"),
        thorough(jax.hessian(variance), [np.nan, 1], "rms_norm"),
        thorough(jax.value_and_grad(lambda x: jo.matmul(x, x)), [np.nan, 1], "matmul"),
        (slope_times, [0.0], "the gradient of sqrt"),
        thorough(jax.vmap(slope_times), [0.0], "the gradient of sqrt"),
    ],
)
def test_debug_nans_names_the_op_under_a_derivative(function, x, culprit):
    x = jnp.array(x)
    with jax.debug_nans(True), pytest.raises(FloatingPointError, match=f"in {culprit}"):
        function(x)
