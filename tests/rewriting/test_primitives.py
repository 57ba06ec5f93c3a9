"""Seeded draws of each primitive's parameters, in value, both modes and second order."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from tests.rewriting import drawing
from tests.rewriting.comparing import assert_unchanged, normal, ops_in
from tests.sampling import is_sampled, thorough

pytestmark = pytest.mark.usefixtures("at_any_size")

# How many to draw, and the ops that they must reach between them.
DRAWS = dict(
    convolution=(30, {"conv"}),
    convolution_of_a_norm=(6, {"conv, input recomputed"}),
    pool=(30, {"max_pool", "avg_pool", "depthwise_conv"}),
    running_sum=(6, {"cumsum"}),
    product=(5, {"prod"}),
    position=(8, {"argmax", "argmin"}),
    sort=(12, {"argsort"}),
    top_k=(16, {"top_k"}),
    pad=(20, {"pad"}),
    repeat=(10, {"repeat"}),
    resize=(10, {"image.resize"}),
    scatter=(12, {"scatter_update", "scatter_max", "scatter_min"}),
    mish=(3, {"mish"}),
    linspace=(6, {"linspace"}),
    attention=(16, {"attention", "attention, causal"}),
)
TOLERANCES = dict(float64=1e-10, float32=3e-5, bfloat16=0.1, int32=0)


def drawn(name):
    """Yield functions and their arguments, with 64-bit types on only for float64."""
    for seed in itertools.count():
        rng = np.random.default_rng([seed, len(name)])
        dtype = drawing.one_of(rng, *["float32"] * 4, *["float64"] * 3, "bfloat16", "int32")
        with jax.enable_x64(dtype == "float64"):
            f, shapes = getattr(drawing, name)(rng)
            args = [
                (normal(*x, dtype=float, seed=i) * (9 if dtype == "int32" else 1)).astype(dtype)
                if isinstance(x, tuple)
                else x
                for i, x in enumerate(shapes)
            ]
        yield f, args, dtype


def check(name, f, args, dtype):
    """Return the ops that were used, or `None` if JAX itself refuses the draw."""
    is_coarse = jnp.dtype(dtype).itemsize < 4 or dtype == "int32"  # it has ties and kinks
    # `jax.nn` takes a softmax in float32, whatever it is given.
    tolerance = max(TOLERANCES[dtype], 1e-5 * (name == "attention" or dtype == "int32"))
    with jax.enable_x64(dtype == "float64"):
        try:
            jax.eval_shape(f, *args)
        except (TypeError, ValueError):
            return None
        ops = ops_in(f, *args)
        assert_unchanged(f, *args, order=2 * (bool(ops) and not is_coarse), tolerance=tolerance)
    return ops


@pytest.mark.thorough
@pytest.mark.parametrize("name", DRAWS)
def test_drawn_parameters(name):
    count, expected = DRAWS[name]
    results = (ops for draw in drawn(name) if (ops := check(name, *draw)) is not None)
    used = [*itertools.islice(results, count)]
    assert set().union(*used) >= expected
    assert sum(map(bool, used)) >= count / 4


@pytest.mark.parametrize("name", [thorough(n, unless=is_sampled(n, 6)) for n in DRAWS])
@pytest.mark.thorough
def test_the_first_draw_that_is_rewritten(name):
    assert any(check(name, *draw) for draw in itertools.islice(drawn(name), 8))
