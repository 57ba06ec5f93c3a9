"""A query that sees no key, as in a batch that is padded on the left."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from tests.case import normal
from tests.graph.writing import const, node, placeholder
from tests.onnx.building import Node, Traced, loaded
from tests.onnx.test_structure import parsed
from tests.sampling import thorough

SEES = np.tri(3, dtype=bool) & [False, True, True]
BIAS = np.where(SEES, 0, -np.inf).astype(np.float32)


def with_gradient(f, x):
    y, pull_back = jax.vjp(f, x)
    return y, pull_back(normal(*y.shape, seed=5))[0]


def assert_alike(f, reference, x):
    got, wanted = jax.jit(lambda x: [with_gradient(g, x) for g in (f, reference)])(x)
    for pair in zip(got, wanted, strict=True):
        np.testing.assert_allclose(*pair, 1e-4, 1e-5, equal_nan=False)


def weights(scores):
    """JAX's own, on the two queries that see a key."""
    return jnp.pad(jax.nn.softmax(scores[1:] + BIAS[1:]), [(1, 0), (0, 0)])


@pytest.mark.parametrize("opset", [23, thorough(24)])
@pytest.mark.parametrize("mask", [Traced(SEES), thorough(BIAS)], ids=["flags", "bias"])
@pytest.mark.thorough
def test_onnxs_attention(mask, opset, tmp_path):
    x = normal(3, 4)
    run = Node("Attention", opset, *[x[None, None]] * 3, mask).function(tmp_path)
    assert_alike(
        lambda x: run(dict.fromkeys(["x0", "x1", "x2"], x[None, None]))[0][0, 0],
        lambda x: weights(x @ x.T / 2) @ x,
        x,
    )


@pytest.mark.thorough
def test_a_soft_cap_does_not_show_the_hidden_keys(tmp_path):
    x = normal(3, 4)
    run = Node("Attention", 23, *[x[None, None]] * 3, SEES, softcap=1.5).function(tmp_path)
    assert_alike(
        lambda x: run(dict.fromkeys(["x0", "x1", "x2"], x[None, None]))[0][0, 0],
        lambda x: weights(1.5 * jnp.tanh(x @ x.T / 3)) @ x,
        x,
    )


def test_onnxs_softmax_with_zeros_in_place_of_nan(tmp_path):
    model = parsed(
        f"""bias = Constant<value=float[3, 3]{{{", ".join(map(str, BIAS.flat))}}}>()
        zero = Constant<value_float=0.0>() scores = Add(x, bias) p = Softmax(scores)
        blind = IsNaN(p) y = Where(blind, zero, p)"""
    )
    run = loaded(model, tmp_path, {})
    assert_alike(lambda x: run({"x": x})[0], weights, normal(3, 3))


def test_tensorflows_softmax_with_zeros_in_place_of_nan(load):
    f = load(
        placeholder("x", 3, 3),
        const("bias", BIAS),
        const("zero", 0),
        node("scores", "AddV2", "x", "bias"),
        node("p", "Softmax", "scores"),
        node("blind", "IsNan", "p"),
        node("y", "SelectV2", "blind", "zero", "p"),
    ).function("y")
    assert_alike(lambda x: f({}, {"x": x})["y"], weights, normal(3, 3))
