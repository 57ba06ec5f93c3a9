"""Whether the installed JAX needs each workaround. On a failure, move that version or drop it."""

import jax
import jax.extend
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from jaxops.core import compat

on_a_cpu = pytest.mark.skipif(jax.default_backend() != "cpu", reason="it is about the CPU")


def compiled(function, *shapes):
    specs = [jax.ShapeDtypeStruct(shape, np.float32) for shape in shapes]
    return jax.jit(function).lower(*specs).compile()


@on_a_cpu
def test_extremes_skip_nan():
    x = np.ones((4096, 64), np.float32)
    x[:, 7] = np.nan
    assert (not np.isnan(jnp.max(x, 1)).all()) == compat.CPU_EXTREMES_SKIP_NAN


@on_a_cpu
def test_fusion_crosses_barriers():
    program = compiled(lambda x: jnp.sin(lax.optimization_barrier(x * x + x)), (64,)).as_text()
    assert (program.count(" fusion(") == 1) == compat.CPU_FUSES_ACROSS_BARRIERS


@on_a_cpu
def test_convolution_is_slow():
    """It is until XLA hands the convolution to YNNPACK."""

    def conv(x, kernel):
        return lax.conv_general_dilated(
            x, kernel, (1, 1), "VALID", None, None, ("NHWC", "HWIO", "NHWC")
        )

    program = compiled(conv, (64, 12, 12, 20), (5, 5, 20, 64)).as_text()
    assert ("ynn" not in program) == compat.CPU_CONVOLUTION_IS_SLOW


def test_the_primitive_class():
    assert compat.Primitive is jax.extend.core.Primitive


def test_telling_what_is_mapped():
    def probe(x, y):
        assert (compat.is_mapped(x + y), compat.is_mapped(2 * y)) == (True, False)

    jax.eval_shape(jax.vmap(probe, (0, None)), np.ones(2), np.ones(2))
