"""Unchanged models, with their state, random keys and other leaves. Gradients agree in float64."""

import importlib
import os

import jax
import jax.numpy as jnp
import pytest
from flax import linen

import jaxops as jo
from tests.rewriting.comparing import assert_near, normal, ops_in

pytestmark = [pytest.mark.thorough, pytest.mark.usefixtures("x64", "at_any_size")]


def images():
    return normal(4, 12, 12, 3, dtype=float)


def assert_same_step(loss, *args, ops, step=None, tolerance=1e-8):
    """The loss gives the state too. Each gradient is relative to the largest of them all."""
    step = step or (lambda f: jax.jit(jax.value_and_grad(f, has_aux=True)))
    assert ops_in(loss, *args) >= ops
    (ours, our_gradients), (theirs, gradients) = (
        step(f)(*args) for f in (jo.accelerate(loss), loss)
    )
    assert_near(ours, theirs, tolerance)
    assert_near(flat(our_gradients), flat(gradients), tolerance)


def flat(tree):
    return jnp.concatenate([leaf.ravel() for leaf in jax.tree.leaves(tree)])


class MobileBlock(linen.Module):
    @linen.compact
    def __call__(self, x, _):
        y = x
        for width, size, groups in (16, 1, 1), (16, 3, 16), (8, 1, 1):
            y = linen.Conv(width, (size, size), feature_group_count=groups)(y)
            y = linen.relu6(linen.BatchNorm(False, param_dtype=float)(y))
        return x + y, None


class Net(linen.Module):
    @linen.compact
    def __call__(self, x):
        x = linen.Conv(8, (3, 3), padding="REFLECT")(x)
        x = linen.max_pool(x, (3, 3), (2, 2), "SAME")
        stacked = dict(variable_axes=dict(params=0, batch_stats=0), split_rngs=dict(params=True))
        x, _ = linen.scan(linen.remat(MobileBlock), **stacked, length=2)()(x, None)
        x = linen.Dropout(0.3, deterministic=False)(linen.avg_pool(x, (2, 2), (2, 2)))
        tokens = x.reshape(len(x), 9, 8)
        mask = linen.make_causal_mask(tokens[..., 0])
        return linen.MultiHeadDotProductAttention(2)(tokens, mask=mask)


def test_linen():
    x, key = images(), jax.random.key(0)
    state = jax.tree.map(lambda x: x.astype(float), jax.jit(Net().init)(key, x))

    def loss(params, statistics, x, key):
        variables = dict(params=params, batch_stats=statistics)
        y, state = Net().apply(variables, x, rngs=dict(dropout=key), mutable="batch_stats")
        return (y**2).mean(), state

    ops = {"conv, input recomputed", "normalize", "max_pool", "avg_pool", "attention, causal"}
    assert_same_step(loss, state["params"], state["batch_stats"], x, key, ops=ops)


@pytest.fixture
def nnx():
    try:
        return importlib.import_module("flax.nnx")
    except ImportError as error:
        if jax.__version__ == "0.10.2":  # where CI counts on it
            raise
        pytest.skip(f"NNX does not run on this JAX: {error}")


def nnx_loss(model, x):
    return (model(x) ** 2).mean()


def train(nnx, transform, model):
    step = nnx.jit(nnx.value_and_grad(transform(nnx_loss)))
    return [step(model, images()) for _ in range(2)]


def train_on_states(nnx, transform, model):
    design, *states = nnx.split(model, nnx.Param, ...)
    loss = transform(lambda *states: nnx_loss(nnx.merge(design, *states, copy=True), images()))
    return jax.jit(jax.grad(loss))(*states)


def only_read(nnx, transform, model):
    model.eval()
    return jax.grad(transform(nnx_loss), 1)(model, images())


def call_and_switch(nnx, transform, model):
    call = transform(model)
    in_training = call(images()), call(images())
    model.eval()
    return in_training, call(images())


@pytest.mark.parametrize("use", [train, train_on_states, only_read, call_and_switch])
def test_nnx(nnx, use):
    def results_and_state(transform):
        options = dict(rngs=nnx.Rngs(0), param_dtype=float)
        tied = nnx.Conv(3, 3, (3, 3), feature_group_count=3, **options)
        model = nnx.Sequential(
            tied,
            nnx.BatchNorm(3, **options),
            nnx.Dropout(0.3, rngs=nnx.Rngs(1)),
            tied,
            lambda x: nnx.max_pool(x, (2, 2), (2, 2)),
        )
        nnx.update(model, jax.tree.map(jnp.float64, nnx.state(model, nnx.BatchStat)))
        assert ops_in(nnx_loss, model, images()) >= {"conv", "max_pool"}
        found = use(nnx, transform, model)
        return flat([found, nnx.state(model, nnx.BatchStat), nnx.state(model, nnx.RngCount)])

    assert_near(results_and_state(jo.accelerate), results_and_state(lambda f: f), 1e-8)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_equinox():
    import equinox as eqx

    keys = jax.random.split(jax.random.key(0), 4)
    model, state = eqx.nn.make_with_state(eqx.nn.Sequential)(
        [
            eqx.nn.Conv2d(3, 6, 3, padding=1, groups=3, key=keys[0]),
            eqx.nn.BatchNorm(6, "batch", mode="batch"),
            eqx.nn.Lambda(jax.nn.relu),
            eqx.nn.Conv2d(6, 4, 1, key=keys[1]),
            eqx.nn.MaxPool2d(2, 2),
            eqx.nn.Dropout(0.3),
            eqx.nn.AvgPool2d(2, 2),
        ]
    )

    def loss(model, state, x, keys):
        apply = jax.vmap(lambda x, key: model(x, state, key=key), 0, (0, None), "batch")
        y, state = apply(x, keys)
        return (y**2).mean(), state

    assert_same_step(
        loss,
        model,
        state,
        images().transpose(0, 3, 1, 2),
        keys,
        ops={"conv", "max_pool", "depthwise_conv"},
        step=lambda f: eqx.filter_jit(eqx.filter_value_and_grad(f, has_aux=True)),
    )


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.filterwarnings("ignore:.*x64_mode")  # which would switch 64 bits on for every test
def test_keras(monkeypatch, tmp_path):
    monkeypatch.setattr(
        os, "environ", os.environ | dict(KERAS_BACKEND="jax", KERAS_HOME=str(tmp_path))
    )
    import keras
    from keras import layers

    keras.utils.set_random_seed(0)
    wide = dict(dtype="float64")
    model = keras.Sequential(
        [
            keras.Input((12, 12, 3), **wide),
            layers.SeparableConv2D(8, 3, padding="same", **wide),
            layers.BatchNormalization(**wide),
            layers.Activation("silu", **wide),
            layers.DepthwiseConv2D(5, 2, "same", **wide),
            layers.Dropout(0.3, **wide),
            layers.MaxPooling2D(2, 1, **wide),
            layers.AveragePooling2D(2, padding="same", **wide),
        ]
    )

    def loss(weights, state, x):
        y, state = model.stateless_call(weights, state, x, training=True)
        return (y**2).mean(), state

    variables = model.trainable_variables, model.non_trainable_variables
    values = [[variable.value for variable in each] for each in variables]
    assert_same_step(loss, *values, images(), ops={"conv", "conv, input recomputed", "max_pool"})
