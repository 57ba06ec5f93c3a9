"""Whether the installed JAX needs each workaround. On a failure, move that version or drop it."""

import re
from pathlib import Path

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


def test_a_supported_jax_still_has_the_slow_convolution():
    """Only the benchmark can show the speed, so this asks whether such a version is supported."""
    oldest = re.search(
        r'"jax>=([\d.]+)"', (Path(__file__).parents[2] / "pyproject.toml").read_text()
    )
    assert tuple(map(int, oldest[1].split("."))) < compat.CPU_CONVOLUTION_IS_QUICK_FROM


def test_the_primitive_class():
    assert compat.Primitive is jax.extend.core.Primitive


def test_telling_what_is_mapped():
    def probe(x, y):
        assert (compat.is_mapped(x + y), compat.is_mapped(2 * y)) == (True, False)

    jax.eval_shape(jax.vmap(probe, (0, None)), np.ones(2), np.ones(2))


@on_a_cpu
def test_a_branch_on_the_platform_is_lowered_for_one_platform():
    def by_platform(x):
        return lax.platform_dependent(x, cpu=jnp.sin, default=jnp.cos)

    program = jax.jit(by_platform).lower(np.float32(1)).as_text()
    assert ("stablehlo.case" in program) == compat.CPU_KEEPS_PLATFORM_BRANCHES
