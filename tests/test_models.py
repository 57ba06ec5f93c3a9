"""Ops as they are used: after one another, in one compiled program."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jaxops as jo
from tests.case import floats, ints, normal
from tests.helpers import INT32_MARKER, compilations, raises_when_run


def plain_conv(x, kernel, strides=1, padding="SAME"):
    layout = "NHWC", "HWIO", "NHWC"
    return lax.conv_general_dilated(x, kernel, (strides,) * 2, padding, dimension_numbers=layout)


def plain_pool(x):
    frame = (0, 0), (1, 1), (1, 1), (0, 0)
    return lax.reduce_window(x, -np.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), frame)


def our_pool(x):
    return jo.max_pool(x, 3, 2, padding=1)


def resnet_loss(xp, conv, pool, relu, rsqrt, params, x):
    def layer(name, x, strides=1):
        kernel, scale = params[name]
        x = conv(x, kernel, strides, padding="SAME")
        x = xp.subtract(x, xp.mean(x, (0, 1, 2)))
        return xp.multiply(x, scale * rsqrt(xp.mean(xp.square(x), (0, 1, 2)) + 1e-5))

    x = pool(relu(layer("stem", x)))
    x = relu(xp.add(x, layer("second", relu(layer("first", x)))))
    return xp.mean(xp.square(x - 1))


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-10), (np.float32, 1e-4)])
@pytest.mark.thorough
def test_a_resnets_gradient_is_plain_jaxs(dtype, tolerance):
    shapes = dict(stem=(5, 5, 3, 32), first=(3, 3, 32, 32), second=(3, 3, 32, 32))
    params = {
        name: (normal(*shape, dtype=dtype, seed=i) / 9, 1 + normal(32, dtype=dtype, seed=i) / 9)
        for i, (name, shape) in enumerate(shapes.items())
    }
    ours = partial(resnet_loss, jo, jo.conv, our_pool, jo.relu, jo.rsqrt)
    theirs = partial(resnet_loss, jnp, plain_conv, plain_pool, jax.nn.relu, lax.rsqrt)
    with jax.enable_x64(dtype == np.float64):
        x = normal(4, 24, 24, 3, dtype=dtype)
        gradients = [jax.tree.leaves(jax.jit(jax.grad(f))(params, x)) for f in (ours, theirs)]
    for a, b in zip(*gradients, strict=True):
        assert np.linalg.norm(np.subtract(a, b)) < tolerance * np.linalg.norm(b)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (our_pool, plain_pool),
        (partial(jo.max, axis=2), partial(jnp.max, axis=2)),
        (partial(jo.min, axis=-1), partial(jnp.min, axis=-1)),
        (lambda x: jo.top_k(x, 2)[0], lambda x: lax.top_k(x, 2)[0]),
        (partial(jo.maximum, y=0.1), partial(jnp.maximum, 0.1)),
        (lambda x: jo.scatter_max(x, [3, 2, 1, 0], x), lambda x: jnp.maximum(x, x[::-1])),
        (lambda x: x * jo.argmax(x, -1, keepdims=True), lambda x: x * x.argmax(-1, keepdims=True)),
    ],
)
@pytest.mark.thorough
def test_a_winner_after_centring(ours, theirs):
    def gradient(op):
        return jax.grad(lambda x: (op(x - x.mean((0, 1, 2))) ** 2).sum())

    x = normal(4, 24, 24, 64)
    expected = gradient(theirs)(x)  # step by step, so that nothing is fused
    assert np.linalg.norm(jax.jit(gradient(ours))(x) - expected) < 1e-5 * np.linalg.norm(expected)


def test_a_bad_permutation_never_ends_as_a_plausible_answer():
    repeated = ints([0, 0, 1, 2])
    rows = jax.jit(lambda p: jo.gather(floats([10, 20, 30, 40]), jo.invert_permutation(p)))
    with jo.unchecked():
        assert np.isnan(rows(repeated)).all()
        assert (jax.jit(jo.invert_permutation)(repeated) == INT32_MARKER).all()
    for erasing in jo.sum, jo.argmax, jo.relu:
        with raises_when_run("a repeat"):
            int(jax.jit(lambda p, erasing=erasing: erasing(jo.invert_permutation(p)))(repeated))


def test_a_bad_label_marks_its_own_example():
    @jax.jit
    def everything(logits, labels):
        loss = partial(jo.sparse_softmax_cross_entropy, labels=labels)
        total = jax.grad(lambda logits: loss(logits).sum())
        return loss(logits), total(logits)[:, 0], jax.jvp(loss, (logits,), (logits,))[1]

    results = everything(jnp.zeros((3, 3)), ints([0, -100, 1]))
    expected = [np.log(3), np.nan, np.log(3)], [-2 / 3, np.nan, 1 / 3], [0, np.nan, 0]
    np.testing.assert_allclose(results, expected, 1e-6)


def temporary_bytes(function, *specs):
    return jax.jit(function).lower(*specs).compile().memory_analysis().temp_size_in_bytes


def spec(*shape, dtype=np.float32):
    return jax.ShapeDtypeStruct(shape, dtype)


@pytest.mark.parametrize("channels", [3, 16])
def test_gradients_for_each_example_copy_out_no_patches(channels):
    def for_each(conv):
        gradient = jax.grad(lambda x, k: (conv(x, k, padding="SAME") ** 2).sum(), (0, 1))
        shapes = spec(256, 1, 64, 64, channels), spec(7, 7, channels, 16)
        return temporary_bytes(jax.vmap(gradient, (0, None)), *shapes)

    assert for_each(jo.conv) <= 2 * for_each(plain_conv)


def test_a_tied_table_has_one_gradient():
    def tied(look_up):
        gradient = jax.grad(lambda w, i: (look_up(w, i) @ w.T).sum())
        return temporary_bytes(gradient, spec(50000, 768), spec(32, dtype=np.int32))

    assert tied(jo.gather) <= 2 * tied(lambda w, i: w[i])


@pytest.mark.parametrize(
    "cut",
    [
        lambda x, i: jo.slice(x, [i], [4]),
        lambda x, i: jo.strided_slice(x, np.s_[i : i + 4]),
        lambda x, i: jo.strided_slice(x, i),
        lambda x, i: jo.gather(x, i),
    ],
)
def test_a_new_index_compiles_nothing(cut):
    x = jnp.arange(100.0)
    pullback = jax.grad(lambda x, i: cut(x, i).sum())
    cut(x, 1), pullback(x, 1)
    with compilations() as events:
        results = [(cut(x, i), pullback(x, i)) for i in range(2, 20)]
    assert not events
    assert [np.ravel(y)[0] for y, _ in results] == list(range(2, 20))
