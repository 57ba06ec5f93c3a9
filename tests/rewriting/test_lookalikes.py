"""Code that resembles a layer, and must keep its own values and its own precision."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jaxops as jo
from tests.helpers import assert_same
from tests.rewriting.comparing import assert_unchanged, normal, ops_in, reasons_in
from tests.sampling import thorough

pytestmark = pytest.mark.usefixtures("at_any_size")


def called(name, f):
    f.__name__ = f.__qualname__ = name
    return jax.jit(f)


@pytest.mark.parametrize(
    ("f", "shapes"),
    [
        (lambda x, a, b, c: (x - a) * b + c, [(6, 1), (1, 4), (1, 4), (1, 4)]),
        (lambda x: lax.broadcast_in_dim(x, (3, 3, 2), (1, 0)).reshape(3, 6), [(3, 3)]),
        (lambda x: lax.broadcast_in_dim(x, (3, 2, 2), (0, 1)).reshape(3, 4), [(3, 1)]),
        (called("_pad", lambda x, y: jnp.concatenate([x[None], y], 1)), [(3,), (1, 2)]),
        (called("_linspace", lambda x, y: None), [(), ()]),
        (called("_resize", lambda x: (x, x)), [(4,)]),
        (called("mish", lambda x: x * jnp.tanh(x)), [(4,)]),
    ],
)
def test_it_is_left_alone(f, shapes):
    args = [normal(*shape, seed=i) for i, shape in enumerate(shapes)]
    assert not ops_in(f, *args)
    assert_unchanged(f, *args, order=0)


def test_what_the_op_refuses_is_left_with_its_reason():
    def stretched(x):
        return jax.image.resize(x, (2**23,), "nearest")

    (reason,) = reasons_in(stretched, jax.ShapeDtypeStruct((8,), np.float32))
    assert reason.startswith("resize: ")


def test_mish_at_the_ends_of_its_range():
    x = jnp.array([-np.inf, -3e38, -200, 0, 200, 3e38, np.inf, np.nan])
    assert ops_in(jax.nn.mish, x) == {"mish"}
    np.testing.assert_allclose(jo.accelerate(jax.nn.mish)(x), jax.nn.mish(x), 1e-6)


@pytest.mark.parametrize("pick", [jnp.argmax, thorough(jnp.argmin), thorough(jnp.argsort)])
def test_ties_that_rounding_to_bfloat16_makes_are_ties(pick):
    def f(x):
        return pick(jnp.tanh(x), 1)

    x = 3 * normal(64, 64, dtype=jnp.bfloat16)
    assert ops_in(f, x)
    assert_same(jax.jit(jo.accelerate(f))(x), f(x))


def convolution(window, groups=1, spacing=1):
    def f(x):
        kernel, numbers = x[0, :window, :window, : 8 // groups, None], ("NHWC", "HWIO", "NHWC")
        options = (spacing,) * 2, None, numbers, groups, 1, "highest"
        return lax.conv_general_dilated(x, kernel.repeat(8, -1), (1, 1), [(1, 1)] * 2, *options)

    return f


def attention(x):
    weights = jax.nn.softmax(jnp.einsum("bqhd,bkhd->bhqk", x, x, precision="highest"))
    return jnp.einsum("bhqk,bkhd->bqhd", weights, x, precision="highest")


@pytest.mark.parametrize(
    "f",
    [
        convolution(1),
        *map(thorough, [convolution(3), convolution(3, 2), convolution(3, spacing=2), attention]),
    ],
)
def test_every_product_keeps_the_precision_that_it_asked_for(f):
    with jax.default_matmul_precision(None):
        step = jax.jit(jax.value_and_grad(jo.accelerate(lambda x: f(x).var())))
        lines = step.lower(normal(2, 6, 6, 8)).as_text().splitlines()
    products = [x for x in lines if "stablehlo.dot_general" in x or "stablehlo.convolution" in x]
    assert products and [line for line in products if "HIGHEST" not in line] == []
